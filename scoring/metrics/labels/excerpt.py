"""What a real recording is calibrated on."""

import numpy as np

from rightvoice.audio import FRAME, FRAME_S, Samples
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.stems import Side, Stems, labelled_frames
from rightvoice.scoring.metrics.suppression import Mask
from rightvoice.scoring.outputs.find import Source
from rightvoice.scoring.pipeline.calibration_evidence import Evidence, gather_evidence

# Calibration looks at a few dozen windows, and would copy hours of audio several times over to find them.
LONGEST_FRAMES = 60_000  # 10 min


class StemsExcerpt(Stems):
    """The ten minutes in which the target talks most. Without stems, a side's is the mixture while it is labelled."""

    def __init__(self, item: Item) -> None:
        running = np.cumsum(np.append(False, labelled_frames(item, "target", round(item.duration_s / FRAME_S))))
        spoken = running[LONGEST_FRAMES:] - running[:-LONGEST_FRAMES]
        self._first = int(spoken.argmax()) if len(spoken) else 0
        super().__init__(item)

    def cut(self, samples: Samples) -> Samples:
        return samples[self._first * FRAME : (self._first + LONGEST_FRAMES) * FRAME].copy()

    def audio(self, stem: str) -> Samples:
        if self.from_labels and stem in ("target", "partner") and stem not in self._audio:
            self._audio[stem] = self.mixture_during("target" if stem == "target" else "partner")
        return super().audio(stem)

    def labelled(self, side: Side, collar_s: float = 0.0) -> Mask:
        return labelled_frames(self.item, side, self._first + self.frames, collar_s)[self._first :]

    def _read(self, stem: str) -> Samples:
        return self.cut(super()._read(stem))


def evidence_from_recording(item: Item, source: Source, output_digest: str) -> Evidence:
    stems = StemsExcerpt(item)
    output = stems.cut(source.read(item).at_16k())
    return gather_evidence(stems, output, output_digest)
