"""PESQ, STOI, DNSMOS and speaker similarity of one item. The reference is the target as captured."""

import warnings
from functools import partial

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples, active_frames, amplitude, frame_power, speech_level_db, to_samples
from rightvoice.scoring.metrics.optional.dnsmos import dnsmos
from rightvoice.scoring.metrics.optional.pieces import over_pieces
from rightvoice.scoring.metrics.stems import active_spans
from rightvoice.speaker_encoders import ONNX, load_encoder

# Always this one, whatever else is installed: similarities from two encoders do not compare.
ENCODER = "resemblyzer"
DNSMOS_LEVEL_DB = -26.0
_PAUSE_S = 0.3
# PESQ's C code has room for 50 utterances, and writes past it. An utterance lasts 0.2 s or more, and so does the pause
# after it, so this cannot hold that many.
_LONGEST_PESQ_S = 16.0
_STOI_TOO_SHORT = 1e-5


def _pesq(reference: Samples, output: Samples) -> tuple[float] | None:
    """Wide-band (P.862.2) on telephone items too, so that a mean is on one scale.

    Given long pauses, PESQ aligns the reference's speech with the wrong stretch, and can award white noise 4.5.
    """
    from pesq import PesqError, pesq

    speech = _while_speaking(reference, output)
    if not speech.any():
        return None
    spoken = _while_speaking(reference, reference)
    value = pesq(SAMPLE_RATE, spoken, speech, "wb", on_error=PesqError.RETURN_VALUES)
    if value in (PesqError.OUT_OF_MEMORY_REF, PesqError.OUT_OF_MEMORY_DEG, PesqError.OUT_OF_MEMORY_TMP):
        raise MemoryError("PESQ ran out of memory")
    return (value,) if value > 0 else None


def _stoi(reference: Samples, output: Samples) -> tuple[float, float] | None:
    from pystoi import stoi

    # ESTOI draws noise from numpy's global generator, which decides its value wherever the output is all zeros.
    state = np.random.get_state()
    np.random.seed(0)
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            plain, extended = (stoi(reference, output, SAMPLE_RATE, extended) for extended in (False, True))
    finally:
        np.random.set_state(state)
    return None if plain == _STOI_TOO_SHORT else (plain, extended)


def _dnsmos(reference: Samples, output: Samples) -> tuple[float] | None:
    speech = _while_speaking(reference, output)
    if not speech.any():
        return None
    return (dnsmos(speech * np.float32(amplitude(DNSMOS_LEVEL_DB - speech_level_db(speech))))["dnsmos_overall"],)


def _similarity(name: str, reference: Samples, output: Samples) -> tuple[float] | None:
    speech = _while_speaking(reference, output)
    if not speech.any():
        return None
    encoder = load_encoder(name)
    return (float(encoder.embed_voice(speech) @ encoder.embed_voice(_while_speaking(reference, reference))),)


def _while_speaking(reference: Samples, samples: Samples) -> Samples:
    """Without the reference's long pauses. DNSMOS would mark an output down for being rightly silent in them."""
    kept = np.zeros(len(samples), dtype=bool)
    for start_s, end_s in active_spans(active_frames(frame_power(reference)), _PAUSE_S):
        kept[to_samples(max(0, start_s - _PAUSE_S / 2)) : to_samples(end_s + _PAUSE_S / 2)] = True
    return samples[kept]


pesq_tallies = partial(over_pieces, _pesq, {"pesq": 1.0}, longest_s=_LONGEST_PESQ_S)
stoi_tallies = partial(over_pieces, _stoi, {"stoi": 0.0, "estoi": 0.0})
dnsmos_tallies = partial(over_pieces, _dnsmos, {"dnsmos_ovrl": 1.0})
similarity_tallies = partial(over_pieces, partial(_similarity, ENCODER), {"speaker_similarity": 0.0})
# Always WeSpeaker's CAM++, the default.
campplus_tallies = partial(over_pieces, partial(_similarity, ONNX), {"campplus_similarity": 0.0})
