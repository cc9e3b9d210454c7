"""An item's phones, each measured by the same code in the output, the clean target and the dry phrases."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy.fft
from msgspec import Struct
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rightvoice.audio import SAMPLE_RATE, Samples, db, to_samples
from rightvoice.dataset.manifest import Turn
from rightvoice.scoring.diagnosis.case import LOST_DB
from rightvoice.scoring.diagnosis.measures.aligner import Phone
from rightvoice.scoring.diagnosis.measures.phone_classes import CLASSES, ENDINGS, ONSETS, class_of

EDGE_S = 0.2
TELEPHONE_TOP_HZ = 3_400
_FFT_LENGTH = 128  # 8 ms: short enough for a burst
_HOP = 64
_HZ = np.fft.rfftfreq(_FFT_LENGTH, 1 / SAMPLE_RATE)
_TAPER = np.hanning(_FFT_LENGTH + 1)[:-1].astype(np.float32)
_SHORTEST_S = 0.02
_BURST_FROM_HZ = 1_500
_CENTROID_FROM_HZ = 1_000
_DEEPEST_CLOSURE = 1e-4  # 40 dB under the burst, so that digital silence is no feat

Spectra = NDArray[np.float32]


@dataclass(frozen=True)
class Token:
    """A phone at its time in the item. `kind` is its own class, and `counted_as` may be a place in the turn."""

    phone: Phone
    kind: str
    counted_as: str


class Sound(Struct, frozen=True):
    """A token in one signal. `surviving` is the share of its duration within 20 dB of its clean level."""

    level_db: float
    surviving: float
    burst_db: float | None
    centroid_hz: float | None


def placed_tokens(turn: Turn, phones: Mapping[str, Sequence[Phone]]) -> Iterator[Token]:
    """The phones that lie whole inside the turn's cuts. `phones` is by utterance."""
    for number, phrase in enumerate(turn.phrases):
        shift_s = phrase.start_s - phrase.source_start_s
        tokens = [
            Token(Phone(phone.symbol, phone.start_s + shift_s, phone.end_s + shift_s, phone.word), kind, kind)
            for phone in phones.get(phrase.utterance, ())
            if (kind := class_of(phone.symbol))
            and phrase.source_start_s <= phone.start_s <= phone.end_s - _SHORTEST_S
            and phone.end_s <= phrase.source_end_s
        ]
        for token in tokens:
            middle_s = (token.phone.start_s + token.phone.end_s) / 2
            if number == 0 and middle_s < tokens[0].phone.start_s + EDGE_S:
                yield replace(token, counted_as=ONSETS)
            elif number == len(turn.phrases) - 1 and middle_s > tokens[-1].phone.end_s - EDGE_S:
                yield replace(token, counted_as=ENDINGS)
            else:
                yield token


def measure_sound(samples: Samples, token: Token, top_hz: int, clean_db: float | None = None) -> Sound:
    """Nothing above `top_hz` counts. `clean_db` is the token's level in the clean target, if this is an output."""
    kind, spectra = CLASSES[token.kind], _spectra(samples, token.phone)
    power = _band(spectra, kind.band_hz[0], min(kind.band_hz[1], top_hz))
    level_db = db(power.mean())
    least = 10 ** (((level_db if clean_db is None else clean_db) + LOST_DB) / 10)
    return Sound(
        level_db=level_db,
        surviving=float(np.mean(power > least)),
        burst_db=_burst_db(_band(spectra, _BURST_FROM_HZ, top_hz)) if kind.burst else None,
        centroid_hz=_centroid_hz(spectra) if kind.sibilant else None,
    )


def _spectra(samples: Samples, phone: Phone) -> Spectra:
    part = samples[to_samples(phone.start_s) : to_samples(phone.end_s)]
    frames = sliding_window_view(np.pad(part, (0, max(0, _FFT_LENGTH - len(part)))), _FFT_LENGTH)[::_HOP]
    return np.square(np.abs(scipy.fft.rfft((frames - frames.mean(axis=1, keepdims=True)) * _TAPER)))


def _band(spectra: Spectra, low_hz: int, high_hz: int) -> Spectra:
    return spectra[:, (low_hz <= _HZ) & (high_hz >= _HZ)].sum(axis=1)


def _burst_db(power: Spectra) -> float:
    """The largest rise from the closure to the release."""
    if not power.any():
        return 0.0
    power = np.maximum(power, max(power.max() * _DEEPEST_CLOSURE, 1e-30))
    return db((power / np.minimum.accumulate(power)).max())


def _centroid_hz(spectra: Spectra) -> float | None:
    power = spectra.sum(axis=0) * (_HZ >= _CENTROID_FROM_HZ)
    return float(power @ _HZ / power.sum()) if power.any() else None
