"""Which sound a false barge-in is put down to."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME_S, Samples, active_frames, fit_length, to_samples
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.stems import LABEL_COLLAR_S, Stems

Cause = Literal["partner", "bystander", "echo", "noise"]

_JUDGED_S = 0.3
# A VAD finds a voice well under the noise, so a voice is the cause unless it is less of the output than this.
_LEAST_VOICE_SHARE = 0.1
_WINDOW = np.hanning(512)


def causes_in(items: Iterable[Item]) -> tuple[Cause, ...]:
    """A set with no echo must not report that echo causes nothing."""
    return ("partner", *sorted({_bystander_kind(item) for item in items if item.has("bystander")}), "noise")


def cause_at(stems: Stems, output: Samples, start_s: float) -> Cause:
    """The voice that makes up most of the output there, of those that speak. Without stems, the labels say."""
    near = slice(max(0, round((start_s - LABEL_COLLAR_S) / FRAME_S)), round((start_s + _JUDGED_S) / FRAME_S))
    if stems.from_labels:
        return "partner" if stems.labelled("partner")[near].any() else "noise"
    speaking = {"partner": stems.partner_active}
    if stems.item.has("bystander"):
        speaking["bystander"] = active_frames(stems.power("bystander"))
    voices = [name for name, active in speaking.items() if active[near].any()]
    if not voices:
        return "noise"
    piece = slice(to_samples(start_s), to_samples(start_s + _JUDGED_S))
    spoken = [stems.audio(name)[piece] for name in voices]
    shares = _shares(output[piece], [*spoken, stems.mixture[piece] - sum(spoken)])[:-1]
    if shares.sum() < _LEAST_VOICE_SHARE:
        return "noise"
    return "partner" if voices[shares.argmax()] == "partner" else _bystander_kind(stems.item)


def _bystander_kind(item: Item) -> Cause:
    return "echo" if item.row and any(voice.loudspeaker == "echo" for voice in item.row.voices) else "bystander"


def _shares(output: Samples, sources: list[Samples]) -> NDArray[np.float64]:
    """Each source's part of the output's power. Spectra are fitted, so the waveform need not be preserved."""
    powers = np.stack([_cells(source) for source in sources], axis=1)
    # Or the few loudest cells would decide alone.
    weights = 1 / np.sqrt(powers.sum(axis=1) + 1e-12)
    gains = np.linalg.lstsq(powers * weights[:, None], _cells(output) * weights)[0]
    passed = gains.clip(0) * powers.sum(axis=0)
    return passed / (passed.sum() or 1.0)


def _cells(samples: Samples) -> NDArray[np.float64]:
    frames = np.lib.stride_tricks.sliding_window_view(fit_length(samples, to_samples(_JUDGED_S)), len(_WINDOW))
    return np.abs(np.fft.rfft(frames[:: len(_WINDOW) // 2] * _WINDOW)).ravel() ** 2
