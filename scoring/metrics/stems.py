"""An item's stems as the metrics need them: each read once, with who speaks when."""

from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, FRAME_S, Samples, active_frames, fit_length
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.activity import frames_of
from rightvoice.scoring.metrics.spectra import WINDOW
from rightvoice.scoring.metrics.suppression import Mask, Powers

FRAMES_PER_WINDOW = WINDOW // FRAME
LONG_SILENCE_S = 2.0
# As in scoring diarization: people do not place a label's edges better than this, and a room rings on after them.
LABEL_COLLAR_S = 0.25
# Calibration looks at a few dozen windows, and would copy hours of audio several times over to find them.
LONGEST_FRAMES = 60_000  # 10 min
_FEWEST_SPEECH_FRAMES = 5

Side = Literal["target", "partner"]


class Stems:
    """Powers and activity are per 10 ms frame. A stem that the item does not have is silent.

    In a real recording, a side is active only inside its labels. `from_labels` says that those are all there is.
    """

    def __init__(self, item: Item) -> None:
        self.item = item
        self.from_labels = not item.has("target")
        self.mixture = self._read("mixture")
        self.frames = len(self.mixture) // FRAME
        self._audio = {"mixture": self.mixture}
        self._power: dict[str, Powers] = {}

    def audio(self, stem: str) -> Samples:
        if stem not in self._audio:
            silent = not self.item.has(stem) or (self.item.target_absent and stem.startswith("target"))
            samples = np.zeros(len(self.mixture), np.float32) if silent else self._read(stem)
            if stem in self.item.hashes and len(samples) != len(self.mixture):
                raise RightVoiceError(
                    self.item.path(stem), "it is not as long as the mixture", "Check the build with `rightvoice verify`"
                )
            self._audio[stem] = fit_length(samples, len(self.mixture))
        return self._audio[stem]

    def power(self, stem: str) -> Powers:
        if stem not in self._power:
            frames = self.audio(stem)[: self.frames * FRAME].reshape(-1, FRAME)
            self._power[stem] = np.vecdot(frames, frames).astype(np.float64) / FRAME
        return self._power[stem]

    @cached_property
    def target_active(self) -> Mask:
        return self._active("target")

    @cached_property
    def partner_active(self) -> Mask:
        return self._active("partner")

    @cached_property
    def others_active(self) -> Mask:
        """When a partner or a bystander speaks."""
        if not self.item.has("bystander"):
            return self.partner_active
        return self.partner_active | active_frames(self.power("bystander"))

    def labelled(self, side: Side, collar_s: float = 0.0) -> Mask:
        return labelled_frames(self.item, side, self.frames, collar_s)

    def alone(self, side: Side) -> Mask:
        """When a side of a real recording is active, clear of every label of the other's."""
        active = self.target_active if side == "target" else self.others_active
        return active & ~self.labelled("partner" if side == "target" else "target", LABEL_COLLAR_S)

    def voice(self, side: Side) -> Samples:
        return self.mixture_during(side) if self.from_labels else self.audio(side)

    def mixture_during(self, side: Side) -> Samples:
        """Silent outside the side's labels: the nearest thing to its stem in a recording that has none."""
        return self.mixture * np.pad(np.repeat(self.labelled(side), FRAME), (0, len(self.mixture) % FRAME))

    def other_voices(self) -> Samples:
        partner = self.audio("partner")
        if not self.item.has("bystander"):
            return partner
        return partner + self.audio("bystander")

    def background(self) -> Samples | None:
        """A set made elsewhere does not part its background from coding error, so there it is all that is left."""
        if self.item.has("background"):
            return self.audio("background")
        return None if self.item.separate_background else self.mixture - self.audio("target") - self.other_voices()

    def _read(self, stem: str) -> Samples:
        return self.item.audio(stem)

    def _active(self, side: Side) -> Mask:
        """Without the labels, crosstalk in a real channel would pass for its own speaker."""
        power = self.power("mixture" if self.from_labels else side)
        return active_frames(power * self.labelled(side) if self.item.labels else power)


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


def labelled_frames(item: Item, side: Side, frames: int, collar_s: float = 0.0) -> Mask:
    return frames_of(((label.start_s, label.end_s) for label in item.labels if label.role == side), frames, collar_s)


def speech_windows(active: Mask) -> Mask:
    """The 200 ms windows that hold at least 50 ms of speech."""
    whole = active[: len(active) // FRAMES_PER_WINDOW * FRAMES_PER_WINDOW]
    return whole.reshape(-1, FRAMES_PER_WINDOW).sum(axis=1) >= _FEWEST_SPEECH_FRAMES


def active_spans(active: Mask, bridge_s: float) -> list[tuple[float, float]]:
    """Stretches of speech in seconds, joined across pauses shorter than `bridge_s`."""
    frames: NDArray[np.intp] = np.flatnonzero(active)
    if not len(frames):
        return []
    breaks = [0, *(np.flatnonzero((np.diff(frames) - 1) * FRAME_S >= bridge_s) + 1), len(frames)]
    return [
        (float(frames[first] * FRAME_S), float((frames[stop - 1] + 1) * FRAME_S)) for first, stop in pairwise(breaks)
    ]
