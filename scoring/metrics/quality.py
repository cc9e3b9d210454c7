"""What `--with` adds: PESQ, STOI, SDR, DNSMOS and speaker similarity. They are slow, or need an extra.

They are made for single utterances. Such an item, as in LibriMix, goes to each library as it does in papers: whole, and
at the rate at which it was published. A conversation is cut into equal pieces. Which of them count, and how much,
depends on the target alone, so every system is averaged over the same speech. An output that is silent in a piece, or
that the measure cannot take, gets the lowest value.
"""

import math
import warnings
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np

from rightvoice.audio import (
    FRAME,
    FRAME_S,
    SAMPLE_RATE,
    Samples,
    active_frames,
    amplitude,
    frame_power,
    resample,
    resample_output,
    speech_level_db,
    to_samples,
)
from rightvoice.dataset.codecs import NARROWBAND_RATE
from rightvoice.dataset.items import Item
from rightvoice.errors import named
from rightvoice.recogniser.torch_runtime import one_torch_thread
from rightvoice.scoring.metrics.catalogue import METRICS, SI_SDR_LIMITS_DB, TURNS
from rightvoice.scoring.metrics.dnsmos import dnsmos, p808
from rightvoice.scoring.metrics.stems import Stems, active_spans, emitted_span
from rightvoice.scoring.metrics.suppression import is_faint, power_without_offset
from rightvoice.scoring.store.records import ItemScore, Tallies
from rightvoice.speaker_encoders import ONNX, load_encoder
from rightvoice.util.extras import require_extra

# Each choice keeps to its encoder, whatever else is installed: similarities from two encoders do not compare.
ENCODERS = {"similarity": "resemblyzer", "similarity-campplus": ONNX, "similarity-ecapa": "ecapa"}
LEAST_SPEECH_S = 1.0
DNSMOS_LEVEL_DB = -26.0
_LONGEST_PIECE_S = 32.0  # all of a clip
_LONGEST_UTTERANCE_S = 40.0  # LibriSpeech's reach 35 s
# PESQ's C code has room for 50 utterances, and writes past it. An utterance lasts 0.2 s or more, and so does the pause
# after it, so this cannot hold that many.
_LONGEST_PESQ_S = 16.0
_PAUSE_S = 0.3
_STOI_TOO_SHORT = 1e-5


@dataclass(frozen=True)
class RatedPiece:
    """Some or all of an item's target and output, at 16 kHz. `gain_db` is the system's, which has been undone."""

    item: Item
    target: Samples
    output: Samples
    gain_db: float

    @property
    def rate(self) -> int:
        return self.item.native_rate if is_one_utterance(self.item) else SAMPLE_RATE

    def as_published(self) -> tuple[Samples, Samples]:
        """The target and the output at `rate`. This undoes `audio.doubled`, and drops what an output has above."""
        if self.rate == SAMPLE_RATE:
            return self.target, self.output
        even = len(self.target) // 2 * 2
        return self.target[:even:2], resample_output(self.output[:even], SAMPLE_RATE, self.rate, native_rate=self.rate)

    @cached_property
    def speech(self) -> tuple[Samples, Samples]:
        """The target and the output, without the target's long pauses."""
        kept = np.zeros(len(self.target), dtype=bool)
        for start_s, end_s in active_spans(active_frames(frame_power(self.target)), _PAUSE_S):
            kept[to_samples(max(0, start_s - _PAUSE_S / 2)) : to_samples(end_s + _PAUSE_S / 2)] = True
        return self.target[kept], self.output[kept]


@dataclass(frozen=True)
class OptionalMetric:
    """A choice of `--with`. `measure` gives a value for each of the catalogue's metrics that it adds, in their order.

    It gives `None` for a piece that it cannot take.
    """

    name: str
    measure: Callable[[RatedPiece], tuple[float, ...] | None]
    extra: str | None = None
    longest_s: float = _LONGEST_PIECE_S

    def score(self, stems: Stems, output: Samples, delay_samples: int, gain_db: float = 0.0) -> ItemScore:
        """The mean over pieces, weighted by the target's speech in each. `gain_db` was undone in `output`."""
        metrics = [one for one in METRICS.values() if one.added_by == self.name]
        # A similarity or a correlation can be under 0, but silence is no worse than that.
        floors = np.array(
            [low if one.unit == "db" else max(low, 0) for one in metrics for low, _ in [one.limits or (0, 0)]]
        )
        emitted, target = emitted_span(stems.length, delay_samples), stems.voice("target")
        values, weights = [], []
        for span, speech_s in self._spans(stems):
            part = slice(max(span.start, emitted.start), min(span.stop, emitted.stop))
            piece = RatedPiece(stems.item, target[part], output[part], gain_db)
            silent = is_faint(*map(power_without_offset, (piece.output, piece.target))) or not piece.speech[1].any()
            found = None if silent else self.measure(piece)
            if found is not None or self.measure(RatedPiece(stems.item, target[span], target[span], 0.0)) is not None:
                values.append(floors if found is None else np.fmax(found, floors))
                weights.append(speech_s)
        tallies: Tallies = {}
        for metric, mean in zip(metrics, np.average(values, axis=0, weights=weights) if values else (), strict=False):
            if not (metric.needs_stem and stems.from_labels):
                tallies[metric.key] = (round(float(mean), 6), 1.0)
        return ItemScore(id=stems.item.id, output_digest="", tallies=tallies)

    def _spans(self, stems: Stems) -> Iterator[tuple[slice, float]]:
        """Those that count, with the seconds of the target's speech in each."""
        whole = is_one_utterance(stems.item)
        count = 1 if whole else math.ceil(stems.length / to_samples(self.longest_s))
        for start, stop in pairwise(np.linspace(0, stems.length, count + 1).astype(int).tolist()):
            speech_s = stems.target_active[start // FRAME : stop // FRAME].sum() * FRAME_S
            if speech_s >= (FRAME_S if whole else LEAST_SPEECH_S) and not stems.item.target_absent:
                yield slice(start, stop), speech_s


def is_one_utterance(item: Item) -> bool:
    """A published mixture of utterances, as LibriMix's are, is a recording that nothing divides into turns."""
    return item.recording is not None and not item.labels and item.duration_s <= _LONGEST_UTTERANCE_S


def _pesq(piece: RatedPiece) -> tuple[float] | None:
    """A conversation is taken wide-band (P.862.2) even from a telephone, so that a set's mean is on one scale.

    Given its long pauses, PESQ would align the target's speech with the wrong stretch, and can award white noise 4.5.
    """
    from pesq import PesqError, pesq

    signals = piece.as_published() if is_one_utterance(piece.item) else piece.speech
    mode = "nb" if piece.rate == NARROWBAND_RATE else "wb"
    value = pesq(piece.rate, *signals, mode, on_error=PesqError.RETURN_VALUES)
    if value in (PesqError.OUT_OF_MEMORY_REF, PesqError.OUT_OF_MEMORY_DEG, PesqError.OUT_OF_MEMORY_TMP):
        raise MemoryError("PESQ ran out of memory")
    return (value,) if value > 0 else None


def _stoi(piece: RatedPiece) -> tuple[float] | None:
    from pystoi import stoi

    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        value = stoi(*piece.as_published(), piece.rate)
    return None if value == _STOI_TOO_SHORT else (value,)


def _sdr(piece: RatedPiece) -> tuple[float]:
    """BSS Eval's, which forgives any filter of 512 taps. Of a perfect copy, rounding can leave a NaN."""
    import torch
    from torchmetrics.functional.audio import signal_distortion_ratio

    target, output = (torch.from_numpy(samples.astype(np.float64)) for samples in piece.as_published())
    with one_torch_thread():
        value = float(signal_distortion_ratio(output / output.norm(), target / target.norm()))
    return (float(np.fmin(value, SI_SDR_LIMITS_DB[1])),)


def _dnsmos(piece: RatedPiece) -> tuple[float, ...]:
    """It minds the level, and would mark a conversation down for being rightly silent while the target is."""
    if whole := is_one_utterance(piece.item):
        samples = resample(piece.as_published()[1] * np.float32(amplitude(piece.gain_db)), piece.rate)
    else:
        samples = piece.speech[1] * np.float32(amplitude(DNSMOS_LEVEL_DB - speech_level_db(piece.speech[1])))
    found = dnsmos(samples, as_published=whole)
    return (
        found["dnsmos_overall"],
        found["dnsmos_signal"],
        found["dnsmos_background"],
        p808(samples, as_published=whole),
    )


def _similarity(encoder_name: str, piece: RatedPiece) -> tuple[float, float]:
    """To the target, and to the enrollment."""
    target, output, enrollment = map(
        load_encoder(encoder_name).embed_voice, (*piece.speech, piece.item.audio("sample"))
    )
    return float(output @ target), float(output @ enrollment)


OPTIONAL_METRICS = {
    one.name: one
    for one in (
        OptionalMetric("pesq", _pesq, "pesq", _LONGEST_PESQ_S),
        OptionalMetric("stoi", _stoi, "stoi"),
        OptionalMetric("sdr", _sdr, "sdr"),
        OptionalMetric("dnsmos", _dnsmos, "dnsmos"),
        *(
            OptionalMetric(name, partial(_similarity, encoder), None if encoder == ONNX else encoder)
            for name, encoder in ENCODERS.items()
        ),
    )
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
