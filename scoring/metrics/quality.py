"""What `--with` adds: PESQ, STOI, DNSMOS and speaker similarity. They are slow or need an extra, and decide no verdict.

They are made for short utterances, so an item is cut into equal pieces. Which of them count, and how much, depends on
the target alone, so every system is averaged over the same speech. An output that is silent in a piece, or that the
measure cannot take, gets the floor.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from rightvoice.audio import (
    FRAME,
    FRAME_S,
    SAMPLE_RATE,
    Samples,
    active_frames,
    amplitude,
    db,
    frame_power,
    speech_level_db,
    to_samples,
)
from rightvoice.errors import named
from rightvoice.scoring.metrics.catalogue import TURNS
from rightvoice.scoring.metrics.dnsmos import dnsmos
from rightvoice.scoring.metrics.stems import Stems, active_spans
from rightvoice.scoring.store.records import ItemScore, Tallies
from rightvoice.speaker_encoders import ONNX, load_encoder
from rightvoice.util.extras import require_extra

# From the reference and the output to a value for each key of the floors, in their order; `None` if it has none.
PieceMeasure = Callable[[Samples, Samples], tuple[float, ...] | None]

LONGEST_PIECE_S = 32.0  # all of a clip
LEAST_SPEECH_S = 1.0
SILENT_DB = -60.0
# Always this one, whatever else is installed: similarities from two encoders do not compare.
ENCODER = "resemblyzer"
DNSMOS_LEVEL_DB = -26.0
_PAUSE_S = 0.3
# PESQ's C code has room for 50 utterances, and writes past it. An utterance lasts 0.2 s or more, and so does the pause
# after it, so this cannot hold that many.
_LONGEST_PESQ_S = 16.0
_STOI_TOO_SHORT = 1e-5


def over_pieces(
    measure: PieceMeasure,
    floors: Mapping[str, float],
    stems: Stems,
    output: Samples,
    delay_samples: int,
    longest_s: float = LONGEST_PIECE_S,
) -> Tallies:
    """The mean over pieces, weighted by the target's speech in each."""
    if stems.item.target_absent:
        return {}
    # Without a stem only DNSMOS is taken, which asks of the reference just when the target speaks.
    target = stems.voice("target")
    lowest = np.array(list(floors.values()))
    edges = np.linspace(0, len(target), math.ceil(len(target) / to_samples(longest_s)) + 1).astype(int)
    values, weights = [], []
    for start, stop in pairwise(edges):
        speech_s = stems.target_active[start // FRAME : stop // FRAME].sum() * FRAME_S
        if speech_s < LEAST_SPEECH_S:
            continue
        # A delayed system has not yet put out the item's last samples.
        emitted = slice(max(start, -delay_samples), min(stop, len(target) - delay_samples))
        found = None if _silent(output[emitted], target[emitted]) else measure(target[emitted], output[emitted])
        if found is None and measure(target[start:stop], target[start:stop]) is None:
            continue
        values.append(lowest if found is None else np.fmax(found, lowest))
        weights.append(speech_s)
    if not values:
        return {}
    means = np.average(values, axis=0, weights=weights)
    return {key: (round(float(mean), 6), 1.0) for key, mean in zip(floors, means, strict=True)}


def _silent(output: Samples, target: Samples) -> bool:
    """These measures ignore level, and would judge dither or rounding error as if it were turned up."""
    if not (output.any() and target.any()):
        return True
    return db(output.var(dtype=np.float64)) - db(target.var(dtype=np.float64)) < SILENT_DB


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


@dataclass(frozen=True)
class OptionalMetric:
    """`tally` takes the stems, the calibrated output and the system's delay in samples."""

    tally: Callable[[Stems, Samples, int], Tallies]
    extra: str | None = None

    def score(self, stems: Stems, output: Samples, delay_samples: int) -> ItemScore:
        return ItemScore(id=stems.item.id, output_digest="", tallies=self.tally(stems, output, delay_samples))


OPTIONAL_METRICS = {
    "pesq": OptionalMetric(pesq_tallies, "pesq"),
    "stoi": OptionalMetric(stoi_tallies, "stoi"),
    "dnsmos": OptionalMetric(dnsmos_tallies, "dnsmos"),
    "similarity": OptionalMetric(similarity_tallies, ENCODER),
    "similarity-campplus": OptionalMetric(campplus_tallies),
}


def chosen_metrics(lists: str | Iterable[str]) -> tuple[str, ...]:
    """The names in comma lists, each once and in a fixed order. Refuses what is unknown or not installed."""
    text = lists if isinstance(lists, str) else ",".join(lists)
    names = text.lower().replace(",", " ").split()
    extras = {name: one.extra for name, one in OPTIONAL_METRICS.items()} | {TURNS: None}
    for name in names:
        if extra := named(extras, name, "choice of --with"):
            require_extra(extra, f"--with {name}")
    return tuple(name for name in extras if name in names)
