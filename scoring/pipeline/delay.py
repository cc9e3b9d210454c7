"""Finding how late an output is, and undoing that."""

from collections.abc import Sequence

import numpy as np

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, fit_length, frame_power
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.suppression import Powers, power_without_offset

LONGEST_DELAY = SAMPLE_RATE
_TRANSFORM = 2**17
_EXCERPT = _TRANSFORM - 2 * LONGEST_DELAY
_CLEAR_CORRELATION = 0.3


def shifted(samples: Samples, delay_samples: int, length: int) -> Samples:
    """Undo a delay, then pad or trim."""
    lead = min(max(0, -delay_samples), length)
    kept = samples[max(0, delay_samples) :][: length - lead]
    if len(kept) == length:
        return kept
    padded = np.empty(length, dtype=np.float32)
    padded[:lead], padded[lead : lead + len(kept)], padded[lead + len(kept) :] = 0, kept, 0
    return padded


def clear_delay(output: Samples, references: Sequence[Samples]) -> int | None:
    """From one output alone, against the first reference whose waveform it keeps."""
    for reference in references:
        lag, correlation = _waveform_lag(output, reference, frame_power(reference))
        if correlation >= _CLEAR_CORRELATION:
            return lag
    return None


def find_lag(stems: Stems, output: Samples) -> int:
    """The target is asked first: against the mixture, a late copy of the partner would pass for a delay."""
    references = ["mixture"] if stems.item.target_absent else ["target", "mixture"]
    for stem in references:
        lag, correlation = _waveform_lag(output, stems.audio(stem), stems.power(stem))
        if correlation >= _CLEAR_CORRELATION:
            return lag
    power = power_without_offset(fit_length(output, len(stems.mixture)))
    return max((_envelope_lag(power, stems.power(stem)) for stem in references), key=lambda found: found[1])[0]


def _waveform_lag(output: Samples, reference: Samples, power: Powers) -> tuple[int, float]:
    """The peak of the cross-correlation, of either sign, over the 6 s in which the reference is loudest."""
    frames = min(_EXCERPT // FRAME, len(power))
    running = np.concatenate([[0], np.cumsum(power)])
    start = int(np.argmax(running[frames:] - running[: len(running) - frames])) * FRAME
    excerpt = reference[start : start + _EXCERPT]
    around = shifted(output, start - LONGEST_DELAY, _TRANSFORM)
    product = np.fft.rfft(around, norm="ortho") * np.fft.rfft(shifted(excerpt, 0, _TRANSFORM), norm="ortho").conj()
    offset = int(np.argmax(np.abs(np.fft.irfft(product, norm="ortho")[: 2 * LONGEST_DELAY + 1])))
    return offset - LONGEST_DELAY, abs(_cosine(around[offset : offset + len(excerpt)], excerpt))


def _envelope_lag(output: Powers, reference: Powers) -> tuple[int, float]:
    """To the nearest 10 ms, for a system that makes its own waveform."""
    ours, theirs = (np.sqrt(power) - np.sqrt(power).mean() for power in (output, reference))
    reach = LONGEST_DELAY // FRAME
    scores = np.correlate(np.pad(ours, reach), theirs)
    return (int(np.argmax(scores)) - reach) * FRAME, float(scores.max() / (np.linalg.norm(theirs) or 1))


def _cosine(first: Samples, second: Samples) -> float:
    return float(first @ second) / (float(np.linalg.norm(first)) * float(np.linalg.norm(second)) or 1.0)
