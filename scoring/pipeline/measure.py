"""The third stage: each output is decoded, calibrated, and given to every measure that has no result for it yet.

The usual metrics are one measure, words included. Each choice of `--with` is another, saved apart, so that adding one
does nothing else again.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from rightvoice.audio import Samples
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.catalogue import TURNS
from rightvoice.scoring.metrics.item_score import score_item
from rightvoice.scoring.metrics.quality import OPTIONAL_METRICS
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.turns import causes_in, score_turns
from rightvoice.scoring.outputs.find import Source
from rightvoice.scoring.outputs.read import checked_array
from rightvoice.scoring.outputs.remarks import bandwidth_hz, file_facts
from rightvoice.scoring.pipeline.calibrate import Calibration, apply_calibration
from rightvoice.scoring.pipeline.job import ScoringJob, check_calibration
from rightvoice.scoring.store.records import SCORER_VERSION, ItemScore, Scores, Signature
from rightvoice.scoring.words.batch import ItemWords, NotTranscribed, WordBatch
from rightvoice.scoring.words.setup import WordSetup
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify

USUAL = "items"
# From the stems, the calibrated output and its delay in samples.
Scorer = Callable[[Stems, Samples, int], ItemScore]


@dataclass(frozen=True)
class _Task:
    """`measures` are those to be taken of the item."""

    item: Item
    source: Source
    delay_samples: int
    measures: tuple[str, ...]


@dataclass(frozen=True)
class _Batch:
    """What a worker is given. `words` has the same items, in the same order."""

    system: str
    tasks: Sequence[_Task]
    gain_db: float
    scorers: Mapping[str, Scorer]
    words: WordBatch | None = None

    @property
    def duration_s(self) -> float:
        return sum(task.item.duration_s for task in self.tasks)


class Measurement:
    """A calibrated scoring and its results. Items that `failed` are not saved, so the next scoring tries them again."""

    def __init__(self, job: ScoringJob, calibration: Calibration, words: WordSetup | None) -> None:
        self.job, self.calibration = job, calibration
        self.failed: dict[str, ItemScore] = {}
        settings = (words.settings if words else {}) | ({"stems": job.stems_digest} if job.stems_digest else {})
        signature = Signature(job.build.id, SCORER_VERSION, words.identity if words else None, settings)
        self.device = words.device if words else None
        # Without the VAD: adding or changing it transcribes nothing again.
        self.work_id = digest(signature, self.device, job.channel, words.key if words else None)
        self._stores = {USUAL: job.store(f"{USUAL}-{self.work_id}")}
        self._scorers: dict[str, Scorer] = {}
        for name in job.options.with_metrics:
            if name == TURNS and (vad := job.options.vad):
                self._scorers[name] = partial(score_turns, vad, causes_in(job.build))
                self._stores[name] = job.store(f"{name}-{digest(vad.identity)}")
                signature = signature.with_vad(vad.identity)
            else:
                self._scorers[name], self._stores[name] = OPTIONAL_METRICS[name].score, job.store(name)
        self.signature = signature

    def results(self) -> dict[str, ItemScore]:
        """Of each output as it is now that has every measure, whichever scoring or shard took them."""
        results = {}
        for item_id, output_digest in self.job.inventory.digests.items():
            found = [score for name in self._stores if (score := self._find(name, item_id))]
            if len(found) == len(self._stores):
                results[item_id] = _joined(found, output_digest)
        return results | self.failed

    def lacking(self) -> dict[Item, list[str]]:
        """The measures that this shard has yet to take. Long files come first, so that none is left for the end."""
        items = sorted(self.job.with_output(self.job.share), key=lambda item: -item.duration_s)
        lacking = {item: [name for name in self._stores if not self._find(name, item.id)] for item in items}
        if unchanged := sum(USUAL not in names for names in lacking.values()):
            notify(f"{unchanged} of {len(items)} items are unchanged since they were scored.")
        return lacking

    def batch(self, measures: Mapping[Item, Sequence[str]], words: WordBatch | None = None) -> _Batch:
        sources, delay_samples = self.job.inventory.sources, self.calibration.delay_samples
        tasks = [_Task(item, sources[item.id], delay_samples, tuple(names)) for item, names in measures.items()]
        return _Batch(self.job.name, tasks, self.calibration.gain_db, self._scorers, words)

    def keep(self, name: str, score: ItemScore) -> None:
        if score.error:
            self.failed[score.id] = replace(score, output_digest=self.job.inventory.digests[score.id])
        else:
            self._stores[name].keep(score.id, score, self._made_from(score.id))

    def _find(self, name: str, item_id: str) -> ItemScore | None:
        return self._stores[name].find(item_id, ItemScore, self._made_from(item_id))

    def _made_from(self, item_id: str) -> str:
        return self.job.made_from(item_id, self.calibration.delay_samples, self.calibration.gain_db)


def measure(measurements: Sequence[Measurement], words: WordSetup | None, workers: Workers) -> None:
    """The systems share one queue, since batches of transcripts take many seconds and do not end together."""
    lacking = {each: each.lacking() for each in measurements}
    if words:
        transcribing = [batch for each in measurements for batch in _word_batches(each, lacking[each], words)]
        _work_through(transcribing, measurements, words.workers(workers))
    rest = [each.batch({item: names}) for each in measurements for item, names in lacking[each].items() if names]
    if all({USUAL, TURNS}.issuperset(task.measures) for batch in rest for task in batch.tasks):
        workers = workers.if_worth_starting(sum(batch.duration_s for batch in rest))
    _work_through(rest, measurements, workers)


def score_array(item: Item, samples: object, *, delay_samples: int = 0, gain_db: float = 0.0) -> ItemScore:
    """Score one output, mono at 16 kHz, without words. The system's delay and gain are undone, not estimated."""
    check_calibration(delay_samples, gain_db)
    stems = Stems(item)
    output = apply_calibration(checked_array(item, samples), len(stems.mixture), delay_samples, gain_db)
    return score_item(stems, output, delay_samples)


def as_scored(item: Item, source: Source, scores: Scores) -> Samples:
    """An output as the metrics had it: mono at 16 kHz, as long as the mixture, with its delay and gain undone."""
    length = len(item.audio("mixture"))
    return apply_calibration(source.read(item).at_16k(), length, scores.delay_of(item.id), scores.run.gain_db)


def _word_batches(measurement: Measurement, lacking: dict[Item, list[str]], words: WordSetup) -> Iterator[_Batch]:
    """What they take on is removed from `lacking`. A GPU's few workers are kept for transcribing."""
    job = measurement.job
    workers = words.workers(job.workers)
    items = [item for item, names in lacking.items() if USUAL in names]
    for batch in words.batches(job.build, items, workers, job.root):
        taken = {item: lacking[item] if workers == job.workers else [USUAL] for item in batch.items}
        lacking |= {item: [name for name in lacking[item] if name not in names] for item, names in taken.items()}
        yield measurement.batch(taken, batch)


def _work_through(batches: Sequence[_Batch], measurements: Sequence[Measurement], workers: Workers) -> None:
    by_name = {each.job.name: each for each in measurements}
    for batch, results in workers.map(
        _measure_batch,
        batches,
        f"Scoring {', '.join(by_name)}",
        lambda batch: batch.duration_s,
        size=lambda batch: len(batch.tasks),
    ):
        for name, score in results:
            by_name[batch.system].keep(name, score)


def _measure_batch(batch: _Batch) -> list[tuple[str, ItemScore]]:
    """Each result, after the name of its measure."""
    readings = [_read(task, batch.gain_db) for task in batch.tasks]
    outputs = [(reading.stems, reading.output, reading.delay_samples) for reading in readings]
    transcripts = batch.words.transcribe(outputs) if batch.words else [None] * len(readings)
    return [
        (name, _usual(reading, words) if name == USUAL else _chosen(reading, batch.scorers[name]))
        for task, reading, words in zip(batch.tasks, readings, transcripts, strict=True)
        for name in task.measures
    ]


@dataclass(frozen=True)
class _Reading:
    """A calibrated output. `facts` are the fields of an `ItemScore` that describe its file."""

    stems: Stems
    output: Samples
    delay_samples: int
    facts: Mapping[str, object]


def _read(task: _Task, gain_db: float) -> _Reading:
    decoded, stems = task.source.read(task.item), Stems(task.item)
    output = apply_calibration(decoded.at_16k(), len(stems.mixture), task.delay_samples, gain_db)
    return _Reading(stems, output, task.delay_samples, file_facts(task.item, decoded))


def _usual(reading: _Reading, words: ItemWords | NotTranscribed | None) -> ItemScore:
    stems, output = reading.stems, reading.output
    if isinstance(words, NotTranscribed):
        return ItemScore(id=stems.item.id, output_digest="", error=words.reason)
    score = score_item(stems, output, reading.delay_samples, words[:2] if words else None)
    return replace(score, bandwidth_hz=bandwidth_hz(stems, output), **reading.facts)


def _chosen(reading: _Reading, scorer: Scorer) -> ItemScore:
    item = reading.stems.item
    if item.kind == "swap":
        return ItemScore(id=item.id, output_digest="")
    return scorer(reading.stems, reading.output, reading.delay_samples)


def _joined(scores: Sequence[ItemScore], output_digest: str) -> ItemScore:
    """The first, with the tallies of all."""
    return replace(
        scores[0],
        output_digest=output_digest,
        tallies={key: tally for score in scores for key, tally in score.tallies.items()},
        observations={key: values for score in scores for key, values in score.observations.items()},
    )
