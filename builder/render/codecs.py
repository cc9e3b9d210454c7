"""Real Opus, AMR-NB and G.711, with lost packets concealed and the codec's delay removed."""

import io
from collections.abc import Sequence
from typing import Any

import av
import numpy as np
import scipy.fft
import soundfile

from rightvoice.audio import SAMPLE_RATE, Samples, from_pcm, resample, to_pcm
from rightvoice.builder.render.portable import convolve, magnitude, product
from rightvoice.dataset.codecs import NARROWBAND_RATE, FfmpegCodec, codec_named
from rightvoice.dataset.manifest import PACKET_S
from rightvoice.errors import RightVoiceError

PHASE_TAPS = 1024
LEAST_COHERENCE = 0.05


def require_codec(name: str) -> None:
    ffmpeg = codec_named(name).ffmpeg
    if ffmpeg is None:
        return
    try:
        av.Codec(ffmpeg.name, "w")
        av.Codec(ffmpeg.name, "r")
    except ValueError:
        raise RightVoiceError(
            f"av {av.__version__}",
            f"it was built without {ffmpeg.name}, and no other codec may stand in for {name}",
            "Install the wheel that rightvoice pins: pip install --only-binary av av==18.1.0",
        ) from None


def transmit(samples: Samples, name: str, bitrate_bps: int | None = None, lost: Sequence[int] = ()) -> Samples:
    """What the far end hears: as long as `samples`, and aligned with them."""
    codec = codec_named(name)
    if not (codec.ffmpeg or codec.companding):
        return samples
    # Two spare packets flush what the codec holds back.
    packet = round(PACKET_S * SAMPLE_RATE)
    sent = resample(np.pad(samples, (0, -len(samples) % packet + 2 * packet)), SAMPLE_RATE, codec.sample_rate)
    if not codec.ffmpeg:
        return resample(_g711(sent, name, lost), codec.sample_rate)[: len(samples)]
    require_codec(name)
    received = _through_ffmpeg(sent, codec.sample_rate, codec.ffmpeg, bitrate_bps or 0, set(lost))
    return _in_phase(received[codec.ffmpeg.delay_samples :][: len(samples)], samples)


def _in_phase(received: Samples, sent: Samples) -> Samples:
    """Removes the part of the delay that depends on frequency, with an all-pass filter.

    Both codecs begin with a high-pass filter that turns the phase of a voice's lowest harmonics. Nobody can hear that,
    but it shifts the voice by several samples, and SI-SDR would charge every system for it.
    """
    window = np.hanning(PHASE_TAPS).astype(np.float32)
    spectra = [
        scipy.fft.rfft(each[: len(each) // PHASE_TAPS * PHASE_TAPS].reshape(-1, PHASE_TAPS) * window)
        for each in (sent, received)
    ]
    cross = product(spectra[0], spectra[1].conj()).sum(axis=0, dtype=np.complex128)
    # Where little of the waveform survives, this real term wins and the phase is left alone.
    cross += LEAST_COHERENCE * (magnitude(spectra[0]) * magnitude(spectra[1])).sum(axis=0, dtype=np.float64)
    cross[cross == 0] = 1
    kernel = np.roll(scipy.fft.irfft(cross * (1 / magnitude(cross))), PHASE_TAPS // 2) * window
    return convolve(received, kernel.astype(np.float32), PHASE_TAPS // 2)


def _through_ffmpeg(samples: Samples, rate: int, codec: FfmpegCodec, bitrate_bps: int, lost: set[int]) -> Samples:
    encoder, decoder = _context(codec, "w", rate), _context(codec, "r", rate)
    encoder.bit_rate, encoder.options = bitrate_bps, dict(codec.options)
    frame = av.AudioFrame.from_ndarray(to_pcm(samples)[None], format="s16", layout="mono")
    frame.sample_rate, frame.pts = rate, 0
    decoded = []
    for number, packet in enumerate([*encoder.encode(frame), *encoder.encode(None)]):
        payload = codec.lost_frame(bytes(packet)) if number in lost else bytes(packet)
        decoded += [bytes(each.planes[0])[: 2 * each.samples] for each in decoder.decode(av.Packet(payload))]
    return resample(from_pcm(np.frombuffer(b"".join(decoded), dtype=np.int16)), decoder.sample_rate)


def _context(codec: FfmpegCodec, mode: Any, rate: int) -> Any:
    context: Any = av.CodecContext.create(codec.name, mode)
    context.sample_rate, context.layout, context.format, context.thread_count = rate, "mono", "s16", 1
    return context


def g711_round_trip(samples: Samples, name: str) -> Samples:
    options = {"samplerate": NARROWBAND_RATE, "format": "RAW", "subtype": codec_named(name).companding}
    coded = io.BytesIO()
    # libsndfile's A-law table has no entry for -32768.
    soundfile.write(coded, np.maximum(to_pcm(samples), -32767), **options)
    coded.seek(0)
    return from_pcm(soundfile.read(coded, dtype="int16", channels=1, **options)[0])


def _g711(samples: Samples, name: str, lost: Sequence[int]) -> Samples:
    decoded = g711_round_trip(samples, name)
    packet = round(PACKET_S * NARROWBAND_RATE)
    numbers = np.array(sorted(lost), dtype=int)
    for burst in np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1) if len(numbers) else ():
        _repeat_pitch(decoded, int(burst[0]) * packet, (int(burst[-1]) + 1) * packet)
    return decoded


def _repeat_pitch(samples: Samples, start: int, end: int) -> None:
    """After G.711 Appendix I: repeat the last pitch period, fade it from 10 ms to nothing at 60 ms, blend back in."""
    window, shortest, longest, blend = 160, 40, 120, 32
    history = np.pad(samples[max(0, start - window - longest) : start], (max(0, window + longest - start), 0))
    earlier = np.lib.stride_tricks.sliding_window_view(history[:-shortest].astype(np.float64), window)
    likeness = earlier @ history[-window:] / np.sqrt(np.square(earlier).sum(axis=1) + 1e-12)
    period = longest - int(np.argmax(likeness))
    cycle = history[-period:].copy()
    # Its end turns into what came before its start, so that the repeats join without a click.
    join = period // 4
    rise = np.linspace(0, 1, join, dtype=np.float32)
    cycle[-join:] += rise * (history[-period - join : -period] - cycle[-join:])
    length = min(end + blend, len(samples)) - start
    filler = np.resize(cycle, length) * np.clip(1.2 - np.arange(length) / 400, 0, 1)
    real = np.clip((np.arange(length) - (end - start)) / blend, 0, 1)
    samples[start : start + length] = filler * (1 - real) + samples[start : start + length] * real
