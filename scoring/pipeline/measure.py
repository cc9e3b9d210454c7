"""The third stage: each output is decoded, calibrated, and given to every measure that has no result for it yet.

The usual metrics are one measure, words included. Each choice of `--with` is another, saved apart, so that adding one
does nothing else again.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from msgspec.structs import replace

from rightvoice.audio import SAMPLE_RATE, Samples, fit_length
from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.catalogue import TURNS
from rightvoice.scoring.metrics.item_score import score_item
from rightvoice.scoring.metrics.quality import OPTIONAL_METRICS
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.turns import causes_in, score_turns
from rightvoice.scoring.outputs.find import FunctionOutputs, Source
from rightvoice.scoring.outputs.remarks import bandwidth_hz, file_facts
from rightvoice.scoring.pipeline.calibrate import Calibration, apply_calibration
from rightvoice.scoring.pipeline.check import inspect
from rightvoice.scoring.pipeline.delay import Delay, unemitted
from rightvoice.scoring.pipeline.job import ScoringJob, check_calibration
from rightvoice.scoring.store.records import SCORER_VERSION, ItemScore, Scores, Signature
from rightvoice.scoring.v1.measures import v1_tallies
from rightvoice.scoring.words.batch import ItemWords, WordBatch, moved
from rightvoice.scoring.words.reference import NotTranscribed
from rightvoice.scoring.words.setup import WordSetup
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify

USUAL = "items"
# From the stems, the calibrated output and its delay in samples.
Scorer = Callable[[Stems, Samples, int], ItemScore]


@dataclass(frozen=True)
class _Task:
    """`delay` is the output's own, if it showed one. `measures` are those to be taken."""

    item: Item
    source: Source
    delay: Delay | None
    measures: tuple[str, ...]


@dataclass(frozen=True)
class _Method:
    """What is the same for all of a system's items.

    `v1_timings` are the published set's word timings, which ask for its own measures too. `raw_words` means that the
    recogniser is given the output as it was written, as that set's protocol has it.
    """

    delay_samples: int
    gain_db: float
    scorers: Mapping[str, Scorer]
    v1_timings: Path | None = None
    raw_words: bool = False


@dataclass(frozen=True)
class _Batch:
    """What a worker is given. `words` has the same items, in the same order."""

    system: str
    method: _Method
    tasks: Sequence[_Task]
    words: WordBatch | None = None

    @property
    def duration_s(self) -> float:
        return sum(task.item.duration_s for task in self.tasks)


class Measurement:
    """A calibrated scoring and its results. Items that `failed` are not saved, so the next scoring tries them again."""

    def __init__(self, job: ScoringJob, calibration: Calibration, words: WordSetup | None) -> None:
        self.job, self.calibration = job, calibration
        self.failed: dict[str, ItemScore] = {}
        protocol = job.options.protocol
        settings = (words.settings if words else {}) | ({"protocol": protocol} if protocol else {})
        signature = Signature(job.build.id, SCORER_VERSION, words.identity if words else None, settings)
        self.device = words.device if words else None
        # Without the VAD: adding or changing it transcribes nothing again.
        self.work_id = digest(signature, self.device, job.channel, words.key if words else None)
        self._stores = {USUAL: job.store(f"{USUAL}-{self.work_id}")}
        scorers: dict[str, Scorer] = {}
        for name in job.options.with_metrics:
            if name == TURNS and (vad := job.options.vad):
                causes = causes_in(job.build)  # a quick build may gain some when it is made full
                scorers[name] = partial(score_turns, vad, causes)
                self._stores[name] = job.store(f"{name}-{digest(vad.identity, causes)}")
                signature = signature.with_vad(vad.identity)
            else:
                scorers[name] = partial(OPTIONAL_METRICS[name].score, gain_db=calibration.gain_db)
                self._stores[name] = job.store(name)
        self.signature = signature
        timings = job.build.shipped_timings
        self._method = _Method(calibration.delay_samples, calibration.gain_db, scorers, timings, bool(protocol))

    def results(self) -> dict[str, ItemScore]:
        """Of each output as it is now that has every measure, whichever scoring or shard took them."""
        results = {}
        for item_id in self.job.inventory.digests:
            found = [score for name in self._stores if (score := self._find(name, item_id))]
            if len(found) == len(self._stores):
                results[item_id] = self._identified(_joined(found))
        return results | self.failed

    def lacking(self) -> dict[Item, list[str]]:
        """The measures that this shard has yet to take. Long files come first, so that none is left for the end."""
        items = sorted(self.job.with_output(self.job.share), key=lambda item: -item.duration_s)
        lacking = {item: [name for name in self._stores if not self._find(name, item.id)] for item in items}
        if unchanged := sum(USUAL not in names for names in lacking.values()):
            notify(f"{unchanged} of {len(items)} items are unchanged since they were scored.")
        return lacking

    def batch(self, measures: Mapping[Item, Sequence[str]], words: WordBatch | None = None) -> _Batch:
        sources, calibration = self.job.inventory.sources, self.calibration
        tasks = [
            _Task(item, sources[item.id], calibration.item_delays.get(item.id), tuple(names))
            for item, names in measures.items()
        ]
        return _Batch(self.job.name, self._method, tasks, words)

    def keep(self, name: str, score: ItemScore) -> None:
        if score.error:
            self.failed[score.id] = self._identified(score)
        else:
            self._stores[name].keep(score.id, score, self._made_from(score.id))

    def _identified(self, score: ItemScore) -> ItemScore:
        audio = None if self.job.build[score.id].hashes else self.job.audio_digest(score.id)
        return replace(score, output_digest=self.job.inventory.digests[score.id], audio_digest=audio)

    def _find(self, name: str, item_id: str) -> ItemScore | None:
        return self._stores[name].find(item_id, ItemScore, self._made_from(item_id))

    def _made_from(self, item_id: str) -> str:
        calibration, delay_given = self.calibration, self.job.options.delay_samples is not None
        return self.job.made_from(item_id, calibration.delay_samples, delay_given, calibration.gain_db)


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


def score_array(item: Item, samples: object, *, delay_samples: int | None = None, gain_db: float = 0.0) -> ItemScore:
    """Score one output, mono at 16 kHz, without words. Its delay is found unless given; one item shows no gain."""
    check_calibration(delay_samples, gain_db)
    source = FunctionOutputs(lambda _: samples)
    delay = inspect(item, source.read(item)).delay if delay_samples is None else None
    method = _Method(delay_samples or 0, gain_db, {})
    return _usual(_read(_Task(item, source, delay, (USUAL,)), method), method, None)


def as_scored(item: Item, source: Source, scores: Scores) -> Samples:
    """An output as the metrics had it: mono at 16 kHz, as long as the mixture, with its delay and gain undone."""
    length = Stems(item).length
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


@dataclass(frozen=True)
class _Reading:
    """`output` is calibrated, and `raw` is kept only for the published set's measures.

    `facts` are the fields of an `ItemScore` that describe the file and its timing.
    """

    stems: Stems
    output: Samples
    delay_samples: float
    raw: Samples
    facts: Mapping[str, object]


def _measure_batch(batch: _Batch) -> list[tuple[str, ItemScore]]:
    """Each result, after the name of its measure."""
    method = batch.method
    readings = [_read(task, method) for task in batch.tasks]
    audio = [
        (one.stems, one.raw, 0.0) if method.raw_words else (one.stems, one.output, one.delay_samples)
        for one in readings
    ]
    transcripts = batch.words.transcribe(audio) if batch.words else [None] * len(readings)
    return [
        (name, _usual(reading, method, words) if name == USUAL else _chosen(reading, method, name))
        for task, reading, words in zip(batch.tasks, readings, transcripts, strict=True)
        for name in task.measures
    ]


def _read(task: _Task, method: _Method) -> _Reading:
    """The system's delay is undone, unless the output has one of its own."""
    decoded, stems = task.source.read(task.item), Stems(task.item)
    facts, samples = file_facts(task.item, decoded), decoded.at_16k()
    delay_samples: float = method.delay_samples
    if task.delay and task.delay.past_limit:
        facts["delay_past_limit_s"] = round(task.delay.samples / SAMPLE_RATE, 3)
    elif task.delay:
        delay_samples = task.delay.samples
        facts |= {"delay_samples": delay_samples, "drift_ppm": task.delay.drift_ppm}
    output = apply_calibration(samples, stems.length, delay_samples, method.gain_db)
    raw = fit_length(samples, stems.length) if method.v1_timings else output
    return _Reading(stems, output, delay_samples, raw, facts)


def _usual(reading: _Reading, method: _Method, words: ItemWords | NotTranscribed | None) -> ItemScore:
    stems, output, delay_samples = reading.stems, reading.output, reading.delay_samples
    if isinstance(words, NotTranscribed):
        return ItemScore(id=stems.item.id, output_digest="", error=words.reason)
    matched, v1 = None, {}
    if words:
        # Our measures go by the mixture's clock, and the published set's by the output's.
        hypothesis = moved(words.hypothesis, -delay_samples) if method.raw_words else words.hypothesis
        matched = words.reference, hypothesis
        if method.v1_timings:
            as_written = words.as_written if method.raw_words else moved(words.as_written, delay_samples)
            v1 = v1_tallies(stems.item, method.v1_timings, reading.raw, as_written)
    score = score_item(stems, output, unemitted(delay_samples), matched)
    return replace(score, v1=v1, bandwidth_hz=bandwidth_hz(stems, output), **reading.facts)


def _chosen(reading: _Reading, method: _Method, name: str) -> ItemScore:
    item = reading.stems.item
    if item.kind == "swap":
        return ItemScore(id=item.id, output_digest="")
    score = method.scorers[name](reading.stems, reading.output, unemitted(reading.delay_samples))
    if method.v1_timings:
        return replace(score, v1=v1_tallies(item, method.v1_timings, reading.raw, None, [name]))
    return score


def _joined(scores: Sequence[ItemScore]) -> ItemScore:
    """The first, with the tallies of all."""
    return replace(
        scores[0],
        tallies={key: tally for score in scores for key, tally in score.tallies.items()},
        v1={key: tally for score in scores for key, tally in score.v1.items()} if scores[0].v1 else {},
        observations={key: values for score in scores for key, values in score.observations.items()},
    )
