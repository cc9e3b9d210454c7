"""What every stage is given: the items, the models, and a way to measure each item once."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.recogniser import gpu
from rightvoice.recogniser.base import Recogniser
from rightvoice.recogniser.hub import RecogniserUnavailable
from rightvoice.scoring.diagnosis.case import Case, cache_entry
from rightvoice.scoring.diagnosis.options import DiagnoseOptions
from rightvoice.scoring.diagnosis.records import Measure, Status
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.outputs.check import scored_sources
from rightvoice.scoring.outputs.find import FunctionOutputs, Source
from rightvoice.scoring.pipeline.measure import as_scored
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import Scores
from rightvoice.util.jobs import Workers
from rightvoice.util.store import Store

if TYPE_CHECKING:
    from rightvoice.recogniser.whisper.transcription import Whisper

T = TypeVar("T")
# An item, where its output comes from, its score, and its entry in the cache.
_Task = tuple[Item, Source, Scores, str]

# No system's folder begins with an underscore.
CACHE_FOLDER = "_diagnosis"


class CannotRun(Exception):
    """A stage cannot be run here. The message says why, and what would let it."""


def default_model(load: Callable[[], T], named: str | None) -> T:
    """A default that cannot be had only stops its stage. A model that the user named is the user's mistake."""
    try:
        return load()
    except RecogniserUnavailable as error:
        if named:
            raise
        raise CannotRun(f"{error.subject}: {error.cause}. Check the connection, or name a model's folder.") from None


def status_of(measures: Iterable[Measure]) -> Status:
    """With nothing judged there is nothing to be reassured by."""
    verdicts = {measure.verdict for measure in measures} - {None}
    return "alarm" if "alarm" in verdicts else "no_alarm" if verdicts == {"no_alarm"} else "unclear"


def worst_alarms(measures: Mapping[str, Measure], magnitude: Callable[[Measure], float]) -> list[str]:
    """The keys of the measures that raise an alarm, worst first."""
    alarms = [key for key, measure in measures.items() if measure.verdict == "alarm"]
    return sorted(alarms, key=lambda key: magnitude(measures[key]))[::-1]


@dataclass(frozen=True)
class DiagnosisJob:
    """`items` are to be diagnosed; `scored` are all in scope with a score. `control` makes a control's outputs."""

    build: Build
    root: Path
    scores: Scores
    items: Sequence[Item]
    scored: Sequence[Item]
    options: DiagnoseOptions
    workers: Workers
    control: FunctionOutputs | None

    @property
    def language(self) -> str:
        return self.options.language or self.build.language

    @cached_property
    def whisper(self) -> "Whisper":
        from rightvoice.recogniser.load import load_whisper

        name = self.options.recogniser
        return default_model(partial(load_whisper, name, language=self.language, device=self.options.device), name)

    def each(
        self,
        stage: str,
        settings: object,
        kind: type[T],
        measure: Callable[[Case], T],
        models: Sequence[Recogniser] = (),
    ) -> dict[Item, T]:
        """`measure` of every item, from the cache where the output and `settings` are as before. It must pickle.

        `models` are those that it runs. One on a GPU is loaded once, not by each process.
        """
        run, name, scores = self.scores.run, f"items/{stage}", self.scores.items
        shared = (self.build.id, settings, run.gain_db, run.channel, self.control and run.system)
        entries = {
            item: cache_entry(name, (shared, item.id, scores[item.id].output_digest, self.scores.delay_of(item.id)))
            for item in self.items
        }
        cache = Store(self.root / CACHE_FOLDER)
        found = {item: cache.find(entry, kind) for item, entry in entries.items()}
        new = [item for item in self.workers.share(self.items) if found[item] is None]
        sources = self._sources(new)
        tasks = [(item, sources[item.id], Scores(run, {item.id: scores[item.id]}), entries[item]) for item in new]
        work = partial(_measure, cache, kind, measure)
        workers = self.workers
        for model in models:
            workers = gpu.workers_for(model, workers)
        for task, result in workers.map(work, tasks, f"Diagnosing {run.system}: {stage.replace('_', ' ')}"):
            found[task[0]] = result
        results = {item: found[item] or cache.find(entry, kind) for item, entry in entries.items()}
        if waiting := sum(result is None for result in results.values()):
            raise CannotRun(f"{waiting} items are other shards' to do. When all are done, run it without --shard.")
        return {item: result for item, result in results.items() if result is not None}

    def _sources(self, items: Sequence[Item]) -> Mapping[str, Source]:
        """The outputs that were scored, and no others: the delay and the gain are theirs."""
        if self.control or not items:
            return {item.id: self.control for item in items if self.control}
        run = self.scores.run
        folder = folders.outputs_folder(self.root, run)
        if folder is None:
            cause = "there is no audio: its scores came from arrays or from a pack"
            raise RightVoiceError(run.system, cause, "Write its outputs to a folder, and score that")
        if not folder.is_dir():
            cause = f"the outputs of {run.system} are no longer there"
            raise RightVoiceError(folder, cause, "Put them back, or score them where they are now")
        sources = scored_sources(self.build, folder, self.scores, items)
        if changed := [item.id for item in items if item.id not in sources]:
            cause = f"outputs have changed or gone since they were scored ({name_some(changed)})"
            raise RightVoiceError(folder, cause, folders.RESCORE)
        return sources


def _measure(cache: Store, kind: type[T], measure: Callable[[Case], T], task: _Task) -> T:
    item, source, scores, entry = task
    case = Case(item, Stems(item), as_scored(item, source, scores), scores.run.signature.build_id, cache)
    return cache.value(entry, kind, lambda: measure(case))
