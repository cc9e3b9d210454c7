"""An item's stems as the metrics need them: each read once, with who speaks when."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME, FRAME_S, Samples, active_frames, fit_length, to_samples
from rightvoice.dataset.items import Item
from rightvoice.dataset.manifest import Role
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.spectra import FRAMES_PER_WINDOW, Signal, by_window, frame_blocks
from rightvoice.scoring.metrics.suppression import Mask, Powers

LONG_SILENCE_S = 2.0
# As in scoring diarization: people do not place a label's edges better than this, and a room rings on after them.
LABEL_COLLAR_S = 0.25
# Longer audio is not held whole.
LONGEST_FRAMES = 60_000  # 10 min
_READ_AT_ONCE = 2**20
_FEWEST_SPEECH_FRAMES = 5


@dataclass(frozen=True)
class _InParts:
    """A signal whose parts are made when they are asked for, from their start and stop."""

    length: int
    make: Callable[[int, int], Samples]

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, part: slice, /) -> Samples:
        start, stop, _ = part.indices(self.length)
        return self.make(start, max(start, stop))


class Stems:
    """Powers and activity are per 10 ms frame. A stem that the item does not have is silent.

    A recording can last for hours, so the metrics take each stem as a `Signal`. `audio` and `mixture` hold all of one.
    In a real recording, a side is active only inside its labels. `from_labels` says that those are all there is.
    """

    # The item's frame at which these start.
    _first = 0

    def __init__(self, item: Item) -> None:
        self.item = item
        self.from_labels = not item.has("target")
        self._audio: dict[str, Samples] = {}
        self._last_read: dict[str, tuple[int, Samples]] = {}
        self._power: dict[str, Powers] = {}
        self._labelled: dict[tuple[Role, float], Mask] = {}
        self.length = self._length()
        self.frames = self.length // FRAME

    @property
    def mixture(self) -> Samples:
        return self.audio("mixture")

    def audio(self, stem: str) -> Samples:
        if stem not in self._audio:
            samples = self._read(stem) if self._holds(stem) else np.zeros(self.length, np.float32)
            if stem in self.item.hashes and len(samples) != self.length:
                raise RightVoiceError(
                    self.item.path(stem), "it is not as long as the mixture", "Check the build with `rightvoice verify`"
                )
            self._audio[stem] = fit_length(samples, self.length)
        return self._audio[stem]

    def signal(self, stem: str) -> Signal:
        if self.frames <= LONGEST_FRAMES:
            return self.audio(stem)
        return _InParts(self.length, partial(self._read_part, stem))

    def voice(self, side: Role) -> Signal:
        """A side's stem. In a recording that has none, the nearest thing is the mixture inside the side's labels."""
        if not self.from_labels:
            return self.signal(side)
        inside = np.append(self.labelled(side), False)

        def during_labels(start: int, stop: int) -> Samples:
            kept = np.repeat(inside[start // FRAME : stop // FRAME + 1], FRAME)[start % FRAME :][: stop - start]
            return self._part("mixture", start, stop) * kept

        return _InParts(self.length, during_labels)

    @property
    def others(self) -> Signal:
        """The partner and any bystander that has a stem."""
        if not self.item.has("bystander"):
            return self.signal("partner")
        return _InParts(self.length, lambda *span: self._part("partner", *span) + self._part("bystander", *span))

    def other_voices(self) -> Samples:
        return self.others[:]

    @property
    def background(self) -> Signal | None:
        """A set made elsewhere does not part its background from coding error, so there it is all that is left."""
        if self.item.has("background"):
            return self.signal("background")
        if self.item.separate_background:
            return None
        return _InParts(
            self.length,
            lambda *span: self._part("mixture", *span) - self._part("target", *span) - self.others[slice(*span)],
        )

    def power(self, stem: str) -> Powers:
        if stem not in self._power:
            power = self._power[stem] = np.zeros(self.frames)
            for place, frames in frame_blocks(self.signal(stem)) if self._holds(stem) else ():
                power[place] = np.vecdot(frames, frames) / np.float64(FRAME)
        return self._power[stem]

    def voice_power(self, side: Role) -> Powers:
        return self.power("mixture") * self.labelled(side) if self.from_labels else self.power(side)

    @cached_property
    def target_active(self) -> Mask:
        return self._active("target")

    @cached_property
    def partner_active(self) -> Mask:
        return self._active("partner")

    @cached_property
    def bystander_active(self) -> Mask:
        """The published set has no stem for its bystanders, and says when they speak."""
        return active_frames(self.power("bystander")) if self.item.has("bystander") else self.labelled("bystander")

    @cached_property
    def others_active(self) -> Mask:
        return self.partner_active | self.bystander_active

    @cached_property
    def device_gain(self) -> float:
        """How much more power the voices have in the mixture than in their stems. It is 1 unless those came before."""
        speaking = self.target_active | self.partner_active
        if not (self.item.stems_before_device and speaking.any()):
            return 1.0
        # Any other sound can only raise the ratio.
        if (speaking & ~self.bystander_active).sum() >= FRAMES_PER_WINDOW:
            speaking &= ~self.bystander_active
        voices = self.power("target") + self.power("partner")
        loud = speaking & (voices >= np.median(voices[speaking]))
        return float(np.median(self.power("mixture")[loud] / voices[loud]))

    def labelled(self, side: Role, collar_s: float = 0.0) -> Mask:
        if (side, collar_s) not in self._labelled:
            every = labelled_frames(self.item, side, self._first + self.frames, collar_s)
            self._labelled[side, collar_s] = every[self._first :]
        return self._labelled[side, collar_s]

    def alone(self, side: Role) -> Mask:
        """When a side of a real recording is active, clear of every label of the other's."""
        active = self.target_active if side == "target" else self.others_active
        return active & ~self.labelled("partner" if side == "target" else "target", LABEL_COLLAR_S)

    @cached_property
    def target_distinct(self) -> Mask:
        """When the target is active and its speech is known: without a stem, only where it is alone."""
        return self.alone("target") if self.from_labels else self.target_active

    def _length(self) -> int:
        if self.item.duration_s > LONGEST_FRAMES * FRAME_S:
            return to_samples(self.item.duration_s)
        self._audio["mixture"] = self._read("mixture")
        return len(self.mixture)

    def _holds(self, stem: str) -> bool:
        return self.item.has(stem) and not (self.item.target_absent and stem.startswith("target"))

    def _read(self, stem: str) -> Samples:
        return self.item.audio(stem)

    def _part(self, stem: str, start: int, stop: int) -> Samples:
        return self.signal(stem)[start:stop]

    def _read_part(self, stem: str, start: int, stop: int) -> Samples:
        """The metrics go through a stem in order, so what follows is read too."""
        if not self._holds(stem):
            return np.zeros(stop - start, np.float32)
        first, samples = self._last_read.get(stem, (0, np.zeros(0, np.float32)))
        if start < first or stop > first + len(samples):
            first, count = start, max(stop - start, _READ_AT_ONCE)
            samples = fit_length(self.item.audio(stem, slice(first, first + count)), count)
            self._last_read[stem] = first, samples
        return samples[start - first : stop - first]

    def _active(self, side: Role) -> Mask:
        """Without the labels, crosstalk in a real channel would pass for its own speaker."""
        power = self.voice_power(side)
        return active_frames(power * self.labelled(side) if self.item.labels else power)


class StemsExcerpt(Stems):
    """The ten minutes in which the target talks most, to calibrate on. Without stems, a side's is its `voice`."""

    def __init__(self, item: Item) -> None:
        running = np.cumsum(np.append(False, labelled_frames(item, "target", round(item.duration_s / FRAME_S))))
        spoken = running[LONGEST_FRAMES:] - running[:-LONGEST_FRAMES]
        self._first = int(spoken.argmax()) if len(spoken) else 0
        self._span = slice(self._first * FRAME, (self._first + LONGEST_FRAMES) * FRAME)
        super().__init__(item)
        for side in ("target", "partner") if self.from_labels else ():
            self._audio[side] = self.voice(side)[:]

    def cut(self, samples: Samples) -> Samples:
        return samples[self._span]

    def _length(self) -> int:
        self._audio["mixture"] = self._read("mixture")
        return len(self.mixture)

    def _holds(self, stem: str) -> bool:
        return stem in self._audio or super()._holds(stem)

    def _read(self, stem: str) -> Samples:
        return self.item.audio(stem, self._span if self.item.duration_s > LONGEST_FRAMES * FRAME_S else None)


def emitted_span(length: int, delay_samples: int) -> slice:
    """A delayed system has not yet put out the item's last samples, and would be marked down for them alone."""
    return slice(max(0, -delay_samples), max(0, length - max(0, delay_samples)))


def labelled_frames(item: Item, side: Role, frames: int, collar_s: float = 0.0) -> Mask:
    return frames_of(((one.start_s, one.end_s) for one in item.segments if one.role == side), frames, collar_s)


def speech_windows(active: Mask) -> Mask:
    """The 200 ms windows that hold at least 50 ms of speech."""
    return by_window(active).sum(axis=1) >= _FEWEST_SPEECH_FRAMES


def frames_of(spans: Iterable[tuple[float, float]], frames: int, collar_s: float = 0.0) -> Mask:
    """The frames of some spans in seconds, each widened on both sides by the collar.

    >>> frames_of([(0.0, 0.01), (0.04, 0.05)], 8, collar_s=0.01).astype(int)
    array([1, 1, 0, 1, 1, 1, 0, 0])
    """
    mask = np.zeros(frames, dtype=bool)
    for start_s, end_s in spans:
        mask[max(0, round((start_s - collar_s) / FRAME_S)) : max(0, round((end_s + collar_s) / FRAME_S))] = True
    return mask


def active_spans(active: Mask, bridge_s: float) -> list[tuple[float, float]]:
    """Stretches of speech in seconds, joined across pauses shorter than `bridge_s`."""
    frames: NDArray[np.intp] = np.flatnonzero(active)
    if not len(frames):
        return []
    breaks = [0, *(np.flatnonzero((np.diff(frames) - 1) * FRAME_S >= bridge_s) + 1), len(frames)]
    return [
        (float(frames[first] * FRAME_S), float((frames[stop - 1] + 1) * FRAME_S)) for first, stop in pairwise(breaks)
    ]
