"""What is left to do in one or more scorings, in the order in which the workers get it.

Batches of transcripts take many seconds, and do not end together. So those of all the systems share one queue, and the
turn-taking follows in it, which keeps every worker busy to the end.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from rightvoice.recogniser.gpu import workers_for
from rightvoice.scoring.metrics.catalogue import TURNS
from rightvoice.scoring.metrics.quality import OPTIONAL_METRICS
from rightvoice.scoring.metrics.turns import causes_in, score_turns
from rightvoice.scoring.outputs.check import Inventory, worth_starting
from rightvoice.scoring.pipeline.calibration import Calibration
from rightvoice.scoring.pipeline.job import ScoringJob
from rightvoice.scoring.pipeline.tasks import ChoiceScorer, Task, measure_optional, score_batch, tasks_for
from rightvoice.scoring.store.journal import Journal
from rightvoice.scoring.store.records import ItemScore, Run
from rightvoice.scoring.words.pace import batches, forecast
from rightvoice.scoring.words.setup import WordSetup
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify

# Of the time that an item's words take.
_TURNS_COST = 0.05


@dataclass(frozen=True)
class Underway:
    """A calibrated scoring. Each choice of `--with` is saved apart, so adding one does nothing else again.

    Items that `failed` are not saved, so the next scoring tries them again.
    """

    scoring: ScoringJob
    inventory: Inventory
    calibration: Calibration
    words: WordSetup | None
    run: Run
    journal: Journal[ItemScore]
    optional: list[Journal[ItemScore]] = field(default_factory=list)
    failed: dict[str, ItemScore] = field(default_factory=dict)

    def unsaved(self, journal: Journal[ItemScore]) -> list[Task]:
        """Long files come first, so that the other workers do not wait for one at the end."""
        tasks = tasks_for(self.scoring.share, self.inventory)
        new = (task for task in tasks if (task.item.id, task.digest) not in journal.entries)
        return sorted(new, key=lambda task: -task.item.duration_s)

    def keep(self, score: ItemScore) -> None:
        if score.error:
            self.failed[score.id] = score
        else:
            self.journal.add(score)


@dataclass(frozen=True)
class _Call:
    """`function` runs on one of `workers`, under the progress bar `label`, and `keep` saves each of its results."""

    workers: Workers
    label: str
    function: Callable[[], list[ItemScore]]
    keep: Callable[[ItemScore], None]
    cost: float
    items: int


def score_changed(scorings: Sequence[Underway]) -> None:
    label = f"Scoring {', '.join(each.scoring.name for each in scorings)}"
    calls = [call for each in scorings for call in _item_calls(each, label)]
    shared = label if any(call.workers is scorings[0].scoring.workers for call in calls) else None
    calls += [call for each in scorings for name in each.run.with_metrics for call in _choice_calls(each, name, shared)]
    queues: dict[tuple[Workers, str], dict[Callable[[], list[ItemScore]], _Call]] = defaultdict(dict)
    for call in calls:
        queues[call.workers, call.label][call.function] = call
    for (workers, name), queue in queues.items():
        _work_through(workers, name, queue)


def _work_through(workers: Workers, label: str, queue: dict[Callable[[], list[ItemScore]], _Call]) -> None:
    for function, scores in workers.map(
        operator.call, list(queue), label, lambda own: queue[own].cost, size=lambda own: queue[own].items
    ):
        for score in scores:
            queue[function].keep(score)


def _item_calls(underway: Underway, label: str) -> Iterator[_Call]:
    scoring, words, calibration = underway.scoring, underway.words, underway.calibration
    tasks, every = underway.unsaved(underway.journal), tasks_for(scoring.share, underway.inventory)
    if len(tasks) < len(every):
        notify(f"{len(every) - len(tasks)} of {len(every)} items are unchanged since they were scored.")
    if words:
        spoken = [task.item for task in tasks if task.item.kind != "swap"]
        recogniser = words.transcriber.recogniser
        workers = workers_for(recogniser, scoring.workers)
        if wait := forecast(scoring.build, spoken, recogniser, scoring.options, workers, scoring.root):
            notify(wait)
        references = words.planned_references(scoring.build, spoken, workers, scoring.root)
        given = partial(words.given_words, delay_samples=calibration.delay_samples)
        tasks = [
            Task(task.item, task.source, task.digest, references.get(task.item.id), given(task.item)) for task in tasks
        ]
    else:
        workers = worth_starting(scoring.workers, _duration_s(tasks))
    groups = [[task] for task in tasks]
    if words and not scoring.options.transcripts:
        by_id = {task.item.id: task for task in tasks}
        together = batches([task.item for task in tasks], words.transcriber.recogniser, workers)
        groups = [[by_id[item.id] for item in batch] for batch in together]
    score = partial(score_batch, calibration, words.transcriber if words else None, bool(scoring.options.transcripts))
    for group in groups:
        yield _Call(workers, label, partial(score, group), underway.keep, _duration_s(group), len(group))


def _choice_calls(underway: Underway, name: str, shared: str | None) -> Iterator[_Call]:
    """`shared` is the label of the queue of transcripts, if turn-taking can join it."""
    scoring, calibration = underway.scoring, underway.calibration
    key = scoring.key(calibration.delay_samples, calibration.gain_db)
    scorer: ChoiceScorer
    if name == TURNS and (vad := scoring.options.vad):
        scorer, key = partial(score_turns, vad, causes_in(scoring.build)), digest(key, vad.identity)
    else:
        scorer = OPTIONAL_METRICS[name].score
    underway.optional.append(journal := Journal(scoring.work / f"{name}-{key}", ItemScore))
    tasks, workers = underway.unsaved(journal), scoring.workers
    label, cost, items = f"Measuring {name}", 1.0, 1
    if name == TURNS and not underway.words:
        workers = worth_starting(workers, _duration_s(tasks))
    elif name == TURNS and shared:
        label, cost, items = shared, _TURNS_COST, 0
    for task in tasks:
        measure = partial(measure_optional, calibration, scorer, [task])
        yield _Call(workers, label, measure, journal.add, cost * task.item.duration_s, items)


def _duration_s(tasks: Sequence[Task]) -> float:
    return sum(task.item.duration_s for task in tasks)
