"""A request to score one system, checked, with the items and folders that it concerns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.basis import NO_STEMS_REMEDY, lacks_words, not_measured
from rightvoice.scoring.metrics.catalogue import METRICS, TURNS
from rightvoice.scoring.metrics.quality import chosen_metrics
from rightvoice.scoring.metrics.vad import VadSettings
from rightvoice.scoring.outputs.find import FolderOutputs, FunctionOutputs, Outputs
from rightvoice.scoring.pipeline.calibration import check_calibration
from rightvoice.scoring.pipeline.options import ScoreOptions
from rightvoice.scoring.pipeline.stem_check import check_stems, stems_digest
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import SCORER_VERSION, Run
from rightvoice.system_info import CONTROL_NAMES
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers


@dataclass(frozen=True)
class ScoringJob:
    """`items` are in scope, `share` is this shard's part of them, and `calibrating` fix the delay and the gain."""

    build: Build
    name: str
    outputs: Outputs
    options: ScoreOptions
    workers: Workers
    root: Path
    work: Path
    items: Sequence[Item]
    calibrating: Sequence[Item]
    previous: Run | None
    stems_digest: str | None

    @property
    def share(self) -> list[Item]:
        return self.workers.share(self.items)

    def key(self, *more: object) -> str:
        """Of all that a saved result rests on, apart from its own item's output."""
        return digest(self.build.id, self.stems_digest, SCORER_VERSION, self.channel, *more)

    @property
    def control(self) -> bool:
        return _is_control(self.outputs)

    @property
    def calibration_given(self) -> bool:
        return self.options.delay_samples is not None and self.options.gain_db is not None

    @property
    def channel(self) -> int | None:
        return self.outputs.channel if isinstance(self.outputs, FolderOutputs) else None


def _is_control(outputs: Outputs) -> bool:
    return isinstance(outputs, FunctionOutputs) and outputs.control


def _check_request(name: str, outputs: Outputs, options: ScoreOptions) -> None:
    check_calibration(options.delay_samples, options.gain_db)
    if name.strip().casefold() in CONTROL_NAMES and not _is_control(outputs):
        raise RightVoiceError(
            f"--system {name}", "that is a control's name", "Give your system another, or leave out --outputs"
        )
    if _is_control(outputs) and (options.delay_samples or options.gain_db):
        raise RightVoiceError(f"--system {name}", "a control has no delay or gain", "Leave those flags out")


def _with_choices(options: ScoreOptions) -> ScoreOptions:
    """Afterwards `vad` is set exactly when turn-taking is measured."""
    chosen = chosen_metrics([*options.with_metrics, *([TURNS] if options.words or options.vad else [])])
    return replace(options, with_metrics=chosen, vad=(options.vad or VadSettings()) if TURNS in chosen else None)


def _as_the_set_allows(build: Build, options: ScoreOptions) -> ScoreOptions:
    for key, reason in not_measured(build).items():
        if key in METRICS and (choice := METRICS[key].added_by) in options.with_metrics:
            raise RightVoiceError(f"--with {choice}", reason, f"Leave it out. {NO_STEMS_REMEDY}")
    if not lacks_words(build):
        return options
    if options.transcripts:
        raise RightVoiceError("--transcripts", "the set's labels have no text to match", "Import labels with text")
    return replace(options, words=False)


def prepare_scoring(build: Build, name: str, outputs: Outputs, options: ScoreOptions, workers: Workers) -> ScoringJob:
    _check_request(name, outputs, options)
    options = _as_the_set_allows(build, _with_choices(options))
    root = folders.scores_root(build, options.scores_dir)
    previous = folders.published_run(root, name)  # refuses a folder that is another's or a later release's
    items = build.select(quick=options.quick)
    calibrating = [item for item in items if item.quick and item.kind != "swap"] or items
    needed = {item.id: item for item in (*workers.share(items), *calibrating)}
    checked = check_stems(list(needed.values()), root, workers)
    items, calibrating = ([checked.get(item.id, item) for item in group] for group in (items, calibrating))
    work, stems = folders.system_folder(root, name) / "work", stems_digest(build, root)
    return ScoringJob(build, name, outputs, options, workers, root, work, items, calibrating, previous, stems)
