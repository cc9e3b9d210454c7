"""The floor and the ceiling of every report. Unlike a system, a control may read the answers."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rightvoice.audio import Samples, fit_length, to_samples
from rightvoice.dataset.items import Build, Item
from rightvoice.system_info import HEADSET, IDEAL_MASK

_HOP = 256
# The root of a 32 ms Hann window: applied on the way in and on the way out, its overlapping halves sum to one.
_WINDOW = np.sin(np.pi * np.arange(2 * _HOP) / (2 * _HOP)).astype(np.float32)


def mixture(item: Item) -> Samples:
    return item.audio("mixture")


def silence(item: Item) -> Samples:
    return np.zeros_like(item.audio("mixture"))


def oracle(item: Item) -> Samples:
    return item.audio("target")


def ideal_mask(item: Item) -> Samples:
    """A ceiling that a real system can approach: it only turns the mixture's cells down, and keeps their phases."""
    return ratio_masked(item.audio("mixture"), item.audio("target"))


def headset(item: Item) -> Samples:
    """A real recording's ceiling: the target's close microphone, as loud as the mixture while they talk alone."""
    mixed = item.audio("mixture")
    if item.target_absent:
        return np.zeros_like(mixed)
    close = fit_length(item.audio(HEADSET), len(mixed))
    talks = {role: np.zeros(len(mixed), dtype=bool) for role in ("target", "partner")}
    for label in item.labels:
        talks[label.role][to_samples(label.start_s) : to_samples(label.end_s)] = True
    alone = talks["target"] & ~talks["partner"]
    chosen = alone if alone.any() else talks["target"]
    wanted, own = (float(np.linalg.norm(samples[chosen])) for samples in (mixed, close))
    return close * np.float32(wanted / own if own else 1)


def ratio_masked(samples: Samples, wanted: Samples, floor: float = 0.0) -> Samples:
    """`samples` under the ideal ratio mask, `sqrt(|wanted|² / (|wanted|² + |the rest|²))`, held at `floor` or above."""
    spectra, kept = _stft(samples), _stft(fit_length(wanted, len(samples)))
    kept_power = np.abs(kept) ** 2
    total = np.maximum(kept_power + np.abs(spectra - kept) ** 2, np.finfo(np.float32).tiny)
    spectra *= np.maximum(np.sqrt(kept_power / total), floor)
    frames = np.fft.irfft(spectra, norm="ortho") * _WINDOW
    return (frames[1:, :_HOP] + frames[:-1, _HOP:]).ravel()[: len(samples)].astype(np.float32, copy=False)


def _stft(samples: Samples) -> NDArray[np.complex64]:
    padded = np.pad(samples, (_HOP, _HOP + -len(samples) % _HOP))
    frames = sliding_window_view(padded, 2 * _HOP)[::_HOP] * _WINDOW
    return np.fft.rfft(frames, norm="ortho").astype(np.complex64, copy=False)


CONTROLS: dict[str, Callable[[Item], Samples]] = {
    "mixture": mixture,
    "silence": silence,
    "oracle": oracle,
    IDEAL_MASK: ideal_mask,
    HEADSET: headset,
}


def why_no_control(build: Build, name: str) -> str | None:
    """Why the set cannot have this control, if it cannot."""
    present = [item for item in build if not item.target_absent]
    if name == HEADSET and not (present and all(item.has(HEADSET) for item in present)):
        return "it needs each target's close microphone, which this set does not have"
    if name in ("oracle", IDEAL_MASK) and not build.has_stems:
        return "it needs the target's clean stem, and these recordings have none"
    return None
