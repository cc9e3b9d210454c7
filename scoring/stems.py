"""An item's stems as the metrics need them: each read once, with who speaks when."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, FRAME_S, Samples, active_frames, fit_length
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.buffers import reused_array, reused_copy
from rightvoice.scoring.metrics.spectra import WINDOW
from rightvoice.scoring.metrics.suppression import Mask, Powers

FRAMES_PER_WINDOW = WINDOW // FRAME
LONG_SILENCE_S = 2.0
_FEWEST_SPEECH_FRAMES = 5


class Stems:
    """Powers and activity are per 10 ms frame. A stem that the item does not have is silent."""

    def __init__(self, item: Item) -> None:
        self.item = item
        self.mixture = reused_copy(item.audio("mixture"))
        self.frames = len(self.mixture) // FRAME
        self._audio = {"mixture": self.mixture}
        self._power: dict[str, Powers] = {}

    def audio(self, stem: str) -> Samples:
        if stem not in self._audio:
            silent = not self.item.has(stem) or (self.item.target_absent and stem.startswith("target"))
            samples = np.zeros_like(self.mixture) if silent else self.item.audio(stem)
            if stem in self.item.hashes and len(samples) != len(self.mixture):
                raise RightVoiceError(
                    self.item.path(stem), "it is not as long as the mixture", "Check the build with `rightvoice verify`"
                )
            self._audio[stem] = reused_copy(fit_length(samples, len(self.mixture)))
        return self._audio[stem]

    def power(self, stem: str) -> Powers:
        if stem not in self._power:
            frames = self.audio(stem)[: self.frames * FRAME].reshape(-1, FRAME)
            self._power[stem] = np.vecdot(frames, frames).astype(np.float64) / FRAME
        return self._power[stem]

    @cached_property
    def target_active(self) -> Mask:
        return active_frames(self.power("target"))

    @cached_property
    def partner_active(self) -> Mask:
        return active_frames(self.power("partner"))

    @cached_property
    def others_active(self) -> Mask:
        """When a partner or a bystander speaks."""
        if not self.item.has("bystander"):
            return self.partner_active
        return self.partner_active | active_frames(self.power("bystander"))

    def other_voices(self) -> Samples:
        partner = self.audio("partner")
        if not self.item.has("bystander"):
            return partner
        return np.add(partner, self.audio("bystander"), out=reused_array(len(partner)))

    def background(self) -> Samples | None:
        """A set made elsewhere does not part its background from coding error, so there it is all that is left."""
        if self.item.has("background"):
            return self.audio("background")
        return None if self.item.hashes else self.mixture - self.audio("target") - self.other_voices()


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
