"""Which cells of the mixture's spectrogram belong to the target, and which to the other voices.

A voice owns the cells in which it is 20 dB above the other voices and the background. That depends on the item alone.
Spectra are powers, as windows of 200 ms by frames by bins.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.spectra import (
    BINS,
    FRAMES_PER_WINDOW,
    HOP,
    HOPS_PER_WINDOW,
    WINDOW,
    Cells,
    Signal,
    band_power,
    by_window,
)
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.suppression import Mask, Powers

Windows = NDArray[np.intp]

DOMINANCE = 100.0  # 20 dB
FEWEST_CELLS = 10
_LEAST_OWNED_SHARE = 0.1
_QUIET_SHARE = 0.1
_MOST_FLOOR_WINDOWS = 600
# How far an AGC or a codec may raise a voice's cell above its usual level in the mixture.
_DEVICE_SLACK = 4.0  # 6 dB


@dataclass(frozen=True)
class OwnedVoice:
    """A voice in some windows, and all else that sounds there. `usable` is windows by frames."""

    own: Cells
    rest: Cells
    usable: Mask

    def owned(self, rows: Mask, mixture: Cells) -> tuple[Cells, Mask]:
        """For these of the windows, 1 in each cell that the voice owns; and the windows where those are enough."""
        own, rest = self.own[rows], self.rest[rows]
        owned = ((own > DOMINANCE * rest) & self.usable[rows, :, None]).astype(np.float32)
        return owned, (
            (np.einsum("wfb->w", owned) >= FEWEST_CELLS)
            & (total(own, owned) >= _LEAST_OWNED_SHARE * np.einsum("wfb->w", own))
            # A flawless output, which keeps all the rest, must read 3 dB clear of a leak even after coding.
            & (2 * DOMINANCE * total(rest, owned) < total(mixture, owned))
        )


def total(cells: Cells, owned: Cells) -> NDArray[np.float32]:
    return np.einsum("wfb,wfb->w", cells, owned)


def voices_of(stems: Stems) -> Callable[[Windows, Cells], tuple[OwnedVoice, OwnedVoice]]:
    """From some windows, and the mixture's cells there, to the target and the other voices."""
    if stems.from_labels:
        target_alone, others_alone = _by_hop(stems.alone("target")), _by_hop(stems.alone("partner"))
        return partial(_from_labels, _noise_floor(stems.signal("mixture")), target_alone, others_alone)
    if stems.item.stems_before_device:
        return partial(_before_device, stems, _noise_floor(stems.signal("mixture")), _by_hop(stems.bystander_active))
    return partial(_from_stems, stems, _intact_packets(stems.item, stems.length // WINDOW))


def _from_stems(stems: Stems, intact: Mask, windows: Windows, _mixture: Cells) -> tuple[OwnedVoice, OwnedVoice]:
    target, others = _stem_cells(stems, windows)
    background = stems.background
    noise = np.float32(0) if background is None else band_power(background, windows)
    return OwnedVoice(target, others + noise, intact[windows]), OwnedVoice(others, target + noise, intact[windows])


def _from_labels(
    floor: Cells, target_alone: Mask, others_alone: Mask, windows: Windows, mixture: Cells
) -> tuple[OwnedVoice, OwnedVoice]:
    """Where one side talks alone, the mixture is its stem. Nothing is known of the cells in overlap."""
    noise = np.broadcast_to(floor, mixture.shape)
    return OwnedVoice(mixture, noise, target_alone[windows]), OwnedVoice(mixture, noise, others_alone[windows])


def _before_device(
    stems: Stems, floor: Cells, bystander_speaks: Mask, windows: Windows, mixture: Cells
) -> tuple[OwnedVoice, OwnedVoice]:
    """The stems lack the mixture's AGC, band limit and coding, so taking them from it would not leave the background.

    Instead, what the mixture has well above the two voices is a bystander's while one speaks, and otherwise noise. A
    voice is never more than the mixture holds of it, so it owns nothing that the band limit took away.
    """
    target, partner = (cells * np.float32(stems.device_gain) for cells in _stem_cells(stems, windows))
    unexplained = np.maximum(mixture - _DEVICE_SLACK * (target + partner), 0)
    bystander = unexplained * bystander_speaks[windows, :, None]
    noise, others = np.maximum(unexplained - bystander, floor), partner + bystander
    usable = np.ones(mixture.shape[:2], dtype=bool)
    return (
        OwnedVoice(np.minimum(target, mixture), others + noise, usable),
        OwnedVoice(np.minimum(others, mixture), target + noise, usable),
    )


def _stem_cells(stems: Stems, windows: Windows) -> tuple[Cells, Cells]:
    return (
        band_power(stems.signal("target"), windows, _sounding(stems.power("target"), windows)),
        band_power(stems.others, windows, _sounding(stems.power("partner") + stems.power("bystander"), windows)),
    )


def _sounding(power: Powers, windows: Windows) -> Mask:
    """A stem is digital silence for much of an item, and needs no transform there. Spectra reach 6 ms past a window."""
    reached = windows[:, None] * FRAMES_PER_WINDOW + np.arange(-1, FRAMES_PER_WINDOW + 1)
    return (power[reached.clip(0, len(power) - 1)] > 0).any(axis=1)


def _by_hop(frames: Mask) -> Mask:
    return by_window(frames).reshape(-1, HOPS_PER_WINDOW, HOP // FRAME).max(axis=2)


def _intact_packets(item: Item, windows: int) -> Mask:
    """A frame overlaps the packets on both sides of its own, and a decoder needs one to recover."""
    intact = np.ones(windows * HOPS_PER_WINDOW, dtype=bool)
    if item.lost_packets:
        touched = (np.array(item.lost_packets)[:, None] + (-1, 0, 1)).ravel()
        intact[touched[(touched >= 0) & (touched < len(intact))]] = False
    return intact.reshape(windows, HOPS_PER_WINDOW)


def _noise_floor(mixture: Signal) -> Cells:
    """The mean spectrum of the quietest tenth of the frames."""
    count = len(mixture) // WINDOW
    if not count:
        return np.zeros(BINS, dtype=np.float32)
    frames = band_power(mixture, np.arange(0, count, -(-count // _MOST_FLOOR_WINDOWS))).reshape(-1, BINS)
    quietest = np.argsort(frames.sum(axis=1), kind="stable")[: round(len(frames) * _QUIET_SHARE)]
    return frames[quietest].mean(axis=0)
