"""Our baseline: pass the stretches whose speaker embedding is near the sample's, and silence the rest.

It cannot separate overlapping voices, and it hears the whole file before it decides. `scripts/tune_gate.py` chooses
its settings.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.signal import butter, fftconvolve, sosfilt, welch

from rightvoice.audio import SAMPLE_RATE, Samples, amplitude, fit_length, frame_power, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.speaker_encoders import ONNX, WINDOW_S, Embeddings, SpeakerEncoder, load_encoder, unit, windows_of
from rightvoice.systems.adapters.deepfilternet import DEEPFILTERNET3
from rightvoice.systems.adapters.gating import apply_gate, moving_sum, widen
from rightvoice.systems.protocol import Extractor, System, thread_count
from rightvoice.util.streams import stream

FRAME = 512
EDGE_FRAMES = 5
ROOM_RT60_S, ROOM_DIRECT_DB = 0.6, -3.0
TELEPHONE_HZ = (300, 3400)
TUNED_CAMPPLUS = "iic/speech_campplus_sv_zh_en_16k-common_advanced"


@dataclass(frozen=True)
class GateLimits:
    threshold: float
    margin: float


@dataclass(frozen=True)
class MixtureEmbeddings:
    """A mixture's frames that hold sound, and an embedding for each window over those frames."""

    active: NDArray[np.bool_]
    windows: Embeddings
    hop_s: float

    def smoothed(self, neighbourhood: float) -> "MixtureEmbeddings":
        """One window says little. Averaged with those that resemble it, it stands for all that its talker said.

        Two windows whose similarity is `neighbourhood` below 1 count 1/e in each other's average.
        """
        return replace(self, windows=unit(np.exp((self.windows @ self.windows.T - 1) / neighbourhood) @ self.windows))

    def similarity(self, voices: Embeddings) -> NDArray[np.float64]:
        """Of each frame to the nearest of `voices`; minus infinity in pauses."""
        by_window = (self.windows @ voices.T).max(axis=1)
        middles = to_samples(WINDOW_S / 2) + to_samples(self.hop_s) * np.arange(len(by_window))
        by_frame = np.full(len(self.active), -np.inf)
        by_frame[self.active] = np.interp((np.arange(self.active.sum()) + 0.5) * FRAME, middles, by_window)
        return by_frame


def embed_mixture(encoder: SpeakerEncoder, mixture: Samples, *, telephone: bool) -> MixtureEmbeddings:
    active, sound = without_pauses(to_telephone_band(mixture) if telephone else mixture)
    # With the longer hop, CAM++ takes under a tenth of real time on one core.
    hop_s = 0.512 if encoder.label.startswith(ONNX) else 0.384
    return MixtureEmbeddings(active, encoder.embed(windows_of(sound, hop_s)), hop_s)


def enroll(encoder: SpeakerEncoder, enrollment: Samples, *, telephone: bool) -> Embeddings:
    """The voice as it is, in a room, and between the two: an encoder hears the room as well as the voice."""
    _, dry = without_pauses(to_telephone_band(enrollment) if telephone else enrollment)
    near, far = encoder.embed_voice(dry), encoder.embed_voice(_in_a_room(dry))
    return np.stack([near, far, unit(near + far)])


def decide(similarity: NDArray[np.float64], threshold: float, margin: float) -> NDArray[np.bool_]:
    """Nothing, unless some stretch reaches `threshold`; then all within `margin` of the best."""
    best = similarity.max()
    return widen((similarity >= best - margin) & (best >= threshold), EDGE_FRAMES)


def is_narrowband(audio: Samples) -> bool:
    hz, power = welch(audio, SAMPLE_RATE, nperseg=min(FRAME, len(audio)))
    return bool(power[hz > 4400].sum() < 1e-5 * power.sum())


def speaker_gate(
    encoder: SpeakerEncoder,
    neighbourhood: float,
    wide: GateLimits,
    narrow: GateLimits,
    mixture: Samples,
    enrollment: Samples,
) -> Samples:
    if not (mixture.any() and enrollment.any()):
        return np.zeros_like(mixture)
    # Voices are compared in the band that both recordings have.
    telephone = is_narrowband(mixture) or is_narrowband(enrollment)
    embedded = embed_mixture(encoder, mixture, telephone=telephone).smoothed(neighbourhood)
    similarity = embedded.similarity(enroll(encoder, enrollment, telephone=telephone))
    # In the telephone band, all voices are more alike.
    limits = narrow if telephone else wide
    return apply_gate(mixture, decide(similarity, limits.threshold, limits.margin), FRAME)


def without_pauses(audio: Samples) -> tuple[NDArray[np.bool_], Samples]:
    """By level alone: Silero VAD misses much telephone-band speech in reverberant rooms."""
    frames = fit_length(audio, -(-len(audio) // FRAME) * FRAME).reshape(-1, FRAME)
    power = moving_sum(frame_power(frames.ravel(), FRAME), 1)
    floor, loud = np.percentile(power, (10, 95))
    active = power >= np.clip(2 * floor, loud * 1e-3, loud * 0.1)
    return active, frames[active].ravel()


def to_telephone_band(audio: Samples) -> Samples:
    return sosfilt(butter(6, TELEPHONE_HZ, "bandpass", fs=SAMPLE_RATE, output="sos"), audio).astype(np.float32)


def _in_a_room(audio: Samples) -> Samples:
    time_s = np.arange(to_samples(ROOM_RT60_S)) / SAMPLE_RATE
    rir = stream(0, "gate", "room").standard_normal(len(time_s)) * 10 ** (-3 * time_s / ROOM_RT60_S)
    rir *= amplitude(-ROOM_DIRECT_DB) / np.linalg.norm(rir)
    rir[0] = 1
    return fftconvolve(audio, rir)[: len(audio)].astype(np.float32)


def setting_by_band(key: str, text: str) -> tuple[float, float]:
    """For wide-band and for telephone-band audio. One number serves both.

    >>> setting_by_band("margin", "0.1"), setting_by_band("margin", "0.1,0.2")
    ((0.1, 0.1), (0.1, 0.2))
    """
    wide, _, telephone = text.partition(",")
    return number_setting(key, wide), number_setting(key, telephone or wide)


def number_setting(key: str, text: str, above: float = -math.inf) -> float:
    with suppress(ValueError):
        if float(text) > above:
            return float(text)
    cause = f"{text!r} is not a number" + (f" above {above:g}" if above > -math.inf else "")
    raise RightVoiceError(f"--set {key}", cause, f"Write it like --set {key}=0.3")


def _load(name: str, threshold: str, margin: str, neighbourhood: str, encoder: str, device: str = "cpu") -> Extractor:
    wide, narrow = map(GateLimits, setting_by_band("threshold", str(threshold)), setting_by_band("margin", str(margin)))
    reach = number_setting("neighbourhood", neighbourhood, above=0)
    if name == ONNX and not encoder:
        raise RightVoiceError(
            "gate-campplus",
            f"it needs an encoder. Its settings were tuned for 3D-Speaker's {TUNED_CAMPPLUS}",
            "Export that with 3D-Speaker's export_speaker_embedding_onnx.py, and pass --set encoder=FILE",
        )
    return partial(speaker_gate, load_encoder(name, encoder, device, thread_count()), reach, wide, narrow)


def _gate(encoder: str, title: str, licence: str, trained_on: tuple[str, ...], version: str, **tuned: str) -> System:
    return System(
        name="gate-campplus" if encoder == ONNX else f"gate-{encoder}",
        description=f"Speaker-embedding gate with {title}",
        licence=licence,
        load=partial(_load, encoder),
        settings={"neighbourhood": "0.1", **tuned, "encoder": ""} | ({} if encoder == ONNX else {"device": "cpu"}),
        version=version,
        trained_on=trained_on,
    )


def _denoised(gate: System) -> System:
    return replace(
        gate,
        name=f"deepfilternet3-{gate.name}",
        description=f"{gate.description}, after DeepFilterNet3",
        first=DEEPFILTERNET3,
    )


_OWN_LICENCE = "Apache-2.0; weights under their own licence"
_VOXCELEB = ("VoxCeleb1", "VoxCeleb2")
# Its corpora are left unsaid: the file is the user's choice, and 3D-Speaker's repository lists none for the tuned one.
CAMPPLUS = _gate(ONNX, "CAM++", _OWN_LICENCE, (), "1", threshold="0.39,0.37", margin="0.36,0.1", neighbourhood="0.2")
RESEMBLYZER = _gate(
    "resemblyzer",
    "Resemblyzer",
    "Apache-2.0",
    ("LibriSpeech train-other-500", *_VOXCELEB),
    "2",
    threshold="0.75,0.83",
    margin="0.08,0.18",
    neighbourhood="0.15",
)
DENOISED_RESEMBLYZER = _denoised(RESEMBLYZER)
# Not tuned: these thresholds are the usual ones for verifying clean utterances with each encoder.
ECAPA = _gate(
    "ecapa", "SpeechBrain ECAPA (settings not tuned)", "Apache-2.0", _VOXCELEB, "1", threshold="0.25", margin="0.2"
)
DENOISED_ECAPA = _denoised(ECAPA)
WAVLM = _gate(
    "wavlm",
    "WavLM-Base-Plus-SV (settings not tuned)",
    _OWN_LICENCE,
    ("Libri-Light", "GigaSpeech", "VoxPopuli", "VoxCeleb1"),
    "1",
    threshold="0.86",
    margin="0.1",
)
DENOISED_WAVLM = _denoised(WAVLM)
