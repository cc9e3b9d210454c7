"""Whether audio may hold speech. Whisper makes words up on silence and steady noise, so it is asked only if so.

Silero VAD alone finds nothing in some reverberant telephone-band conversations, and a system that leaked them would
score as silent. So sound that keeps swelling as syllables do counts too: the error to prefer is a needless ASR run.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, amplitude, fit_length, frame_power, speech_level_db

VAD_STEP = 512
_BLOCK = 320 * VAD_STEP
_SPEAKING_LEVEL_DB = -23.0
_MOST_BOOST_DB = 20.0
_SPEECH_PROBABILITY = 0.35
_FEWEST_FRAMES = 3
_SWELL_DB = 6.0
_SWELL_FRAMES = 8
_FEWEST_SWELLING = 10
_FAINT_DB = -50.0
_LOUD_DB = _SPEAKING_LEVEL_DB - 10
_EVEN_LEVEL_DB = _SPEAKING_LEVEL_DB - 3
_MOST_EVENING_DB = 12.0
_SYLLABLE_FRAMES = 10
_TURN_FRAMES = 40


def has_speech(samples: Samples) -> bool:
    """False for silence, dither and steady noise. Apply the system's gain first."""
    if not samples.any():
        return False
    samples = levelled(samples)
    if _swelling_frames(samples, _FAINT_DB).sum() >= _FEWEST_SWELLING:
        return True
    blocks = (samples[start : start + _BLOCK] for start in range(0, len(samples), _BLOCK))
    return bool(sum(_silero_frames(block).sum() for block in blocks) >= _FEWEST_FRAMES)


def speech_probabilities(samples: Samples) -> NDArray[np.float32]:
    """Silero's, one for each `VAD_STEP` samples, at the level that they have."""
    samples = _whole_frames(samples)
    if not samples.any():
        return np.zeros(len(samples) // VAD_STEP, dtype=np.float32)
    # Clipped, as an agent's PCM is. That also makes a copy, and the model writes into what it is given.
    return _model()(samples.clip(-1, 1).astype(np.float32, copy=False)).reshape(-1)


def speech_span_s(samples: Samples, shortest_s: float) -> tuple[float, float] | None:
    """From the first speech to the last, if there is `shortest_s` in all. `samples` are a part of `levelled` audio."""
    frames = np.flatnonzero(_silero_frames(levelled(samples)) | _swelling_frames(samples, _LOUD_DB))
    frame_s = VAD_STEP / SAMPLE_RATE
    return (int(frames[0]) * frame_s, int(frames[-1] + 1) * frame_s) if len(frames) * frame_s >= shortest_s else None


def levelled(samples: Samples) -> Samples:
    """At an ordinary speaking level, if 20 dB of gain gets it there: enough for a faint leak, and not for dither."""
    return samples * np.float32(amplitude(min(_SPEAKING_LEVEL_DB - speech_level_db(samples), _MOST_BOOST_DB)))


def evened(samples: Samples) -> Samples:
    """`levelled` audio with its quiet turns raised towards the loud ones, which Whisper otherwise attends to alone."""
    if len(samples) < FRAME:
        return samples
    nearby = maximum_filter1d(uniform_filter1d(frame_power(samples), _SYLLABLE_FRAMES), 2 * _TURN_FRAMES + 1)
    lacking_db = np.clip(_EVEN_LEVEL_DB - 10 * np.log10(np.maximum(nearby, 1e-20)), 0, _MOST_EVENING_DB)
    gain = 10 ** (uniform_filter1d(lacking_db, _TURN_FRAMES + 1) / 20)
    return (samples * np.interp(np.arange(len(samples)), (np.arange(len(gain)) + 0.5) * FRAME, gain)).astype(np.float32)


def _whole_frames(samples: Samples) -> Samples:
    return fit_length(samples, -(-len(samples) // VAD_STEP) * VAD_STEP)


def _silero_frames(samples: Samples) -> NDArray[np.bool_]:
    return speech_probabilities(samples) > _SPEECH_PROBABILITY


def _swelling_frames(samples: Samples, least_db: float) -> NDArray[np.bool_]:
    """Frames well above the quietest of the last 250 ms. The first difference is measured, so rumble does not count."""
    samples = _whole_frames(samples)
    power = frame_power(np.diff(samples, prepend=samples[:1]), VAD_STEP)
    recent = np.lib.stride_tricks.sliding_window_view(np.pad(power, (_SWELL_FRAMES, 0), "edge"), _SWELL_FRAMES + 1)
    swelling = power > recent.min(axis=1) * 10 ** (_SWELL_DB / 10)
    return swelling & (frame_power(samples, VAD_STEP) > 10 ** (least_db / 10))


@cache
def _model() -> Any:
    from faster_whisper.vad import get_vad_model

    return get_vad_model()
