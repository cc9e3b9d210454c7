"""The peer for building: the script one would first write, with image sources for rooms and ffmpeg for codecs.

It renders every step of a build's own plans, with Opus at the same complexity. It still does less than rightvoice: lost
packets become zeros, gain control is one formula, the codec's delay stays, and nothing is planned, measured or hashed.
"""

import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyroomacoustics as pra
import soundfile
import soxr
from scipy import ndimage, signal

from rightvoice.builder.render.device import LOUDSPEAKERS
from rightvoice.dataset.codecs import TELEPHONE_HZ, codec_named
from rightvoice.dataset.manifest import BackgroundLayer, Enrollment, Phrase, Rir, Row, SimulatedRir

RATE = 16_000
FFMPEG = {
    "opus": ("ogg", "-c:a libopus -application voip -compression_level 5"),
    "amr_nb": ("amr", "-ar 8000 -c:a libopencore_amrnb"),
    "g711_ulaw": ("wav", "-ar 8000 -c:a pcm_mulaw"),
    "g711_alaw": ("wav", "-ar 8000 -c:a pcm_alaw"),
}


@dataclass(frozen=True)
class Folders:
    utterances: dict[str, Path]
    rooms: Path
    noise: Path
    out: Path


def read(path: Path) -> np.ndarray:
    samples, rate = soundfile.read(path, always_2d=True, dtype="float32")
    return soxr.resample(samples[:, 0], rate, RATE)


def at_level(samples: np.ndarray, level_db: float) -> np.ndarray:
    return samples * 10 ** (level_db / 20) / (np.sqrt(np.mean(samples**2)) + 1e-9)


def speak(phrases: list[Phrase], length: int, folders: Folders) -> np.ndarray:
    track = np.zeros(length)
    sources = {name: read(folders.utterances[name]) for name in {phrase.utterance for phrase in phrases}}
    for phrase in phrases:
        cut = sources[phrase.utterance][round(phrase.source_start_s * RATE) : round(phrase.source_end_s * RATE)]
        start = round(phrase.start_s * RATE)
        track[start : start + len(cut)] += cut * signal.windows.tukey(len(cut), 0.05) * 10 ** (phrase.gain_db / 20)
    return track


def impulse_response(response: Rir, folders: Folders) -> np.ndarray:
    if not isinstance(response, SimulatedRir):
        return read(folders.rooms / response.file)
    absorption, order = pra.inverse_sabine(response.asked_rt60_s, response.size_m)
    room = pra.ShoeBox(response.size_m, fs=RATE, materials=pra.Material(absorption), max_order=order)
    room.add_source(response.source_m)
    room.add_microphone(response.microphone_m)
    room.compute_rir()
    return room.rir[0][0]


def band_limit(samples: np.ndarray, band_hz: tuple[float, float | None]) -> np.ndarray:
    edges, kind = (band_hz, "bandpass") if band_hz[1] else (band_hz[0], "highpass")
    return signal.sosfiltfilt(signal.butter(4, edges, kind, fs=RATE, output="sos"), samples)


def play(layer: BackgroundLayer, length: int, folders: Folders) -> np.ndarray:
    sound = np.resize(np.concatenate([read(folders.noise / file) for file in layer.files]), length)
    return signal.fftconvolve(sound, impulse_response(layer.response, folders))[:length] if layer.response else sound


def enrollment(plan: Enrollment, folders: Folders) -> np.ndarray:
    sample = at_level(speak(list(plan.phrases), round(plan.duration_s * RATE), folders), plan.level_db)
    if plan.noise:
        sample += at_level(play(plan.noise, len(sample), folders), plan.level_db - (plan.snr_db or 0))
    return through_codec(band_limit(sample, TELEPHONE_HZ), "g711_ulaw", 64_000) if plan.kind == "phone" else sample


def through_codec(samples: np.ndarray, codec: str, bitrate_bps: int | None) -> np.ndarray:
    container, options = FFMPEG[codec]
    raw = ["-f", "f32le", "-ar", str(RATE), "-ac", "1"]
    encode = [*raw, "-i", "-", *options.split(), "-b:a", str(bitrate_bps), "-f", container, "-"]
    data = samples.astype("<f4").tobytes()
    for arguments in (encode, ["-f", container, "-i", "-", *raw, "-"]):
        data = subprocess.run(["ffmpeg", "-v", "error", *arguments], input=data, capture_output=True, check=True).stdout
    return np.resize(np.frombuffer(data, "<f4"), len(samples))


def render(folders: Folders, threads: int, row: Row) -> None:
    pra.constants.set("num_threads", threads)
    length = round(row.duration_s * RATE)
    stems = {name: np.zeros(length) for name in ("target", "partner", "target_early")}
    for voice in row.voices:
        phrases = [phrase for turn in row.turns if turn.reader == voice.reader for phrase in turn.phrases]
        dry, response = speak(phrases, length, folders), impulse_response(voice.response, folders)
        if voice.loudspeaker:
            band_hz, drive = LOUDSPEAKERS[voice.loudspeaker]
            dry = np.tanh(at_level(band_limit(dry, band_hz), -12) * drive)
        heard = at_level(signal.fftconvolve(dry, response)[:length], row.input_level_db + voice.level_db)
        stems[voice.role] = stems.get(voice.role, 0) + heard
        if voice.role == "target":
            stems["target_early"] = at_level(signal.fftconvolve(dry, response[:900])[:length], row.input_level_db)
    for layer in row.background:
        sound = at_level(play(layer, length, folders), row.input_level_db - (row.snr_db or 0))
        stems["background"] = stems.get("background", 0) + sound
    if row.noise_floor:
        hiss = np.random.default_rng(row.noise_floor.seed).standard_normal(length)
        stems["background"] = stems.get("background", 0) + at_level(hiss, row.noise_floor.level_db)
    band_hz = codec_named(row.device.codec).band_hz
    stems = {name: band_limit(stem, band_hz) if stem.any() else stem for name, stem in stems.items()}
    mixture = np.sum([stem for name, stem in stems.items() if name != "target_early"], axis=0)
    if row.device.gain_control:
        gain = np.clip(mixture.std() / np.sqrt(ndimage.uniform_filter1d(mixture**2, RATE) + 1e-9), 0.35, 2.8)
        mixture, stems = mixture * gain, {name: stem * gain for name, stem in stems.items()}
    if row.device.clipped_share:
        ceiling = np.quantile(np.abs(mixture), 1 - row.device.clipped_share)
        mixture = np.clip(mixture, -ceiling, ceiling)
    if row.device.codec != "none":
        mixture = through_codec(mixture, row.device.codec, row.device.bitrate_bps)
        mixture.reshape(-1, 320)[list(row.device.lost_packets)] = 0
    stems["mixture"] = mixture
    stems["others"] = stems["mixture"] - stems["target"] - stems["partner"]
    stems["sample"] = enrollment(row.sample, folders)
    (folders.out / row.id).mkdir(parents=True, exist_ok=True)
    for name, stem in stems.items():
        soundfile.write(folders.out / row.id / f"{name}.wav", np.clip(stem, -1, 1), RATE, "PCM_16")
