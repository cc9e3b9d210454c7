"""Audio in and out, and the level measures that building and scoring share.

Inside the package audio is mono float32 at 16 kHz, with full scale at 1. Levels are dB relative to full scale.
"""

import hashlib
import io
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
import xxhash
from numpy.typing import NDArray

from rightvoice.errors import RightVoiceError
from rightvoice.formats.audio_files import open_audio

Samples = NDArray[np.float32]
Pcm = NDArray[np.int16]

SAMPLE_RATE = 16_000
# Of published sets whose SI-SDR must stay what it is at their own rate: see `doubled`.
NATIVE_RATE = 8_000
FULL_SCALE = 32_768
FRAME_S = 0.01
FRAME = 160
ACTIVE_RANGE_DB = 25.0
AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff")


def to_samples(seconds: float) -> int:
    return round(seconds * SAMPLE_RATE)


def db(power: float) -> float:
    """A power, or a ratio of powers, in dB; zero gives -200."""
    return float(10 * np.log10(max(float(power), 1e-20)))


def amplitude(gain_db: float) -> float:
    return float(10 ** (gain_db / 20))


def resample(samples: Samples, from_rate: int, to_rate: int = SAMPLE_RATE) -> Samples:
    """Change the rate without delay."""
    return samples if from_rate == to_rate else soxr.resample(np.ascontiguousarray(samples), from_rate, to_rate)


def resample_output(
    samples: Samples, from_rate: int, to_rate: int = SAMPLE_RATE, native_rate: int = SAMPLE_RATE
) -> Samples:
    """As `resample`, for audio on its way to or from a system that works above 16 kHz: it keeps the top of the band.

    soxr fades out from 7.3 kHz, and the system would be charged for that. Here soxr only goes to or from 32 kHz, and
    the last octave is crossed with a filter whose round trip is flat up to 8 kHz. It looks 4 ms ahead each way.

    In a set whose `native_rate` is 8 kHz, audio at that rate goes the way that the stems went, and loses nothing.
    """
    if native_rate == NATIVE_RATE and {from_rate, to_rate} == {NATIVE_RATE, SAMPLE_RATE} and len(samples):
        return doubled(samples) if from_rate == NATIVE_RATE else _halved(samples)
    if from_rate == to_rate or min(from_rate, to_rate) != SAMPLE_RATE or not len(samples):
        return resample(samples, from_rate, to_rate)
    even, odd = _octave_filter()
    if from_rate == SAMPLE_RATE:
        at_32k = np.stack([_centred(samples, even), _centred(samples, odd, early=1)], axis=1).ravel()
        return resample(at_32k, 2 * SAMPLE_RATE, to_rate)
    at_32k = resample(samples, from_rate, 2 * SAMPLE_RATE)
    at_32k = fit_length(at_32k, max(2, len(at_32k) + len(at_32k) % 2))
    return (_centred(at_32k[::2], even) + _centred(at_32k[1::2], odd)) / 2


@cache
def _octave_filter() -> tuple[Samples, Samples]:
    """The two phases of a low-pass at 32 kHz. At 8 kHz it is 3 dB down, and the image gives that back."""
    times = np.arange(-128, 129)
    taps = np.sinc(times * 8_065.75 / SAMPLE_RATE) * np.kaiser(len(times), 9.0)
    taps = (2 * taps / taps.sum()).astype(np.float32)
    return taps[::2], taps[1::2]


def _centred(samples: Samples, taps: Samples, early: int = 0) -> Samples:
    return np.convolve(samples, taps)[(len(taps) - 1) // 2 + early :][: len(samples)]


def doubled(samples: Samples) -> Samples:
    """Twice the rate, by Fourier interpolation along the first axis.

    Every second sample is the original's, and no band is lost, so ratios of energies stay as they were. An ordinary
    resampler fades out from 3.7 kHz, and so forgives whatever a system does there.

    >>> doubled(np.float32([0, 1, 0, -1]))[::2].round(3) + 0
    array([ 0.,  1.,  0., -1.], dtype=float32)
    """
    spectrum = np.fft.rfft(samples.astype(np.float64), axis=0)
    if len(samples) % 2 == 0:
        spectrum[-1] /= 2
    return (2 * np.fft.irfft(spectrum, 2 * len(samples), axis=0)).astype(np.float32)


def _halved(samples: Samples) -> Samples:
    """The inverse of `doubled`. Whatever lies above the lower rate's band is dropped."""
    length = -(-len(samples) // 2)
    spectrum = np.fft.rfft(samples.astype(np.float64), 2 * length)[: length // 2 + 1]
    return np.fft.irfft(spectrum, 2 * length)[::2].astype(np.float32)


def fit_length(samples: Samples, length: int) -> Samples:
    """Trim the end, or pad it with zeros."""
    return samples[:length] if len(samples) >= length else np.pad(samples, (0, length - len(samples)))


def as_samples(audio: object, subject: str) -> Samples:
    """Mono float32 from an array, a list or a torch tensor on any device. Signed integers are taken as PCM.

    >>> as_samples(np.array([[16384, -32768]], dtype=np.int16), "the output")
    array([ 0.5, -1. ], dtype=float32)
    """
    remedy = "Return one channel of floats, with full scale at 1"
    try:
        array = np.asarray(_without_tensors(audio))
    except (ValueError, TypeError, RuntimeError):  # ragged or endlessly nested lists, sparse tensors
        array = np.asarray(None)
    if array.ndim == 0 or array.dtype.kind not in "fi":
        raise RightVoiceError(subject, f"it is {type(audio).__name__}, not an array of samples", remedy)
    if sum(size > 1 for size in array.shape) > 1:
        raise RightVoiceError(subject, f"its shape is {array.shape}, not one channel", remedy)
    if array.dtype in (np.int16, np.int32):
        array = array / -float(np.iinfo(array.dtype).min)
    with np.errstate(over="ignore"):
        samples = np.ascontiguousarray(array, dtype=np.float32).reshape(-1)
    if not np.isfinite(samples).all():
        raise RightVoiceError(subject, "it holds NaN or infinity", "Look for a division by zero on silent input")
    return samples


def _without_tensors(audio: Any) -> object:
    if hasattr(audio, "detach"):
        tensor = audio.detach().cpu()
        return (tensor.float() if tensor.is_floating_point() else tensor).numpy()
    if isinstance(audio, list | tuple):
        return [each if type(each) is float else _without_tensors(each) for each in audio]
    return audio


def read_channels(path: Path) -> tuple[Samples, int]:
    """A file as it is: frames by channels, and its rate."""
    with open_audio(path) as file:
        return file.read(), file.rate


def read_pcm(path: Path) -> Pcm | None:
    """`None` unless the file holds exactly 16-bit values, mono at 16 kHz, in whatever format."""
    with open_audio(path) as file:
        if (file.rate, file.channels) != (SAMPLE_RATE, 1):
            return None
        if (stored := file.read_pcm()) is not None:
            return stored[:, 0]
        samples = file.read()[:, 0]
    pcm = to_pcm(np.nan_to_num(samples).clip(-1, 1))
    return pcm if np.array_equal(from_pcm(pcm), samples) else None


def read_audio(path: Path) -> Samples:
    """A source or build file as mono at 16 kHz. Systems' outputs are checked further in `scoring`."""
    samples, rate = read_channels(path)
    return resample(samples[:, 0] if samples.shape[1] == 1 else samples.mean(axis=1), rate)


def to_pcm(samples: Samples) -> Pcm:
    return np.clip(np.rint(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def from_pcm(pcm: Pcm) -> Samples:
    return np.multiply(pcm, np.float32(1 / FULL_SCALE), dtype=np.float32)


def write_pcm(path: Path, pcm: Pcm, file_format: str = "WAV") -> None:
    # Through a Python file, a full disk is an OSError that says so; libsndfile reports only "System error".
    buffer = io.BytesIO()
    soundfile.write(buffer, pcm, SAMPLE_RATE, subtype="PCM_16", format=file_format)
    path.write_bytes(buffer.getbuffer())


def pcm_hash(pcm: Pcm) -> str:
    """SHA-256 of the little-endian 16-bit samples, whatever container holds them."""
    return hashlib.sha256(np.ascontiguousarray(pcm, dtype="<i2").data).hexdigest()


def samples_hash(samples: Samples) -> str:
    """Of the exact floats, and fast: for cache keys."""
    return xxhash.xxh3_128_hexdigest(np.ascontiguousarray(samples).data)


def frame_power(samples: Samples, frame: int = FRAME) -> NDArray[np.float64]:
    """Mean square of each whole frame."""
    frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
    return np.einsum("ij,ij->i", frames, frames, dtype=np.float64) / frame


def active_frames(power: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Frames within 25 dB of the loud ones, in a signal that holds one voice.

    "Loud" is the 95th percentile of the frames within 40 dB of the peak, so it does not depend on how much is silence.
    """
    if not power.any():
        return np.zeros(len(power), dtype=bool)
    loud = np.percentile(power[power > power.max() * 1e-4], 95)
    return power > loud * 10 ** (-ACTIVE_RANGE_DB / 10)


def speech_level_db(samples: Samples) -> float:
    """The level while the voice is active; -200 for silence."""
    return active_level_db(frame_power(samples))


def active_level_db(power: NDArray[np.float64]) -> float:
    """As `speech_level_db`, from the power of each frame."""
    active = active_frames(power)
    return db(power[active].mean() if active.any() else 0.0)
