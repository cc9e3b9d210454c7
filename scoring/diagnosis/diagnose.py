"""Diagnosing a scored system, and reading back what was found."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from rightvoice.audio import Samples
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.diagnosis import standings, storage
from rightvoice.scoring.diagnosis.job import CannotRun, DiagnosisJob
from rightvoice.scoring.diagnosis.options import STAGES, DiagnoseOptions
from rightvoice.scoring.diagnosis.records import StageResult, Subset, SystemDiagnosis
from rightvoice.scoring.diagnosis.subset import balanced, reader_of, with_target
from rightvoice.scoring.metrics.basis import NO_STEM, NO_STEMS_REMEDY
from rightvoice.scoring.outputs.find import FunctionOutputs
from rightvoice.scoring.stats.coverage import scope_of
from rightvoice.scoring.stats.units import scored
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import Scores, is_control
from rightvoice.scoring.store.stems import why_stale
from rightvoice.util.extras import MissingExtra
from rightvoice.util.jobs import Workers

_NOT_ASKED = StageResult(status="not_run", not_run=("It has not been run on these outputs. Name it in --stages.",))


def diagnose_system(
    build: Build,
    name: str,
    options: DiagnoseOptions,
    workers: Workers,
    controls: Mapping[str, Callable[[Item], Samples]],
) -> SystemDiagnosis:
    """Run the stages asked for, saving each as it ends. The result also has the others that were run before."""
    if unknown := [stage for stage in options.stages if stage not in STAGES]:
        raise RightVoiceError(f"--stages {name_some(unknown)}", "there is no such stage", f"Use {', '.join(STAGES)}")
    if not build.has_stems:
        raise RightVoiceError("diagnose", NO_STEM, f"Use `rightvoice listen --worst`. {NO_STEMS_REMEDY}")
    root = folders.scores_root(build, options.scores_dir)
    scores = folders.load_scores(root, name)
    if cause := why_stale(build, root, scores):
        raise RightVoiceError(name, cause, folders.RESCORE)
    storage.load_stages(root, scores)  # refuses a later release's results, before any is replaced
    quick = options.quick or scores.run.scope == "quick"
    pool = with_target(build, quick=quick)
    items = scored(scores, balanced(pool, options.items, build.id))
    if not items:
        raise RightVoiceError(name, "none of the items asked for has a target and a score", "Score more of the build")
    control = FunctionOutputs(controls[name], control=True) if is_control(scores) else None
    job = DiagnosisJob(build, root, scores, items, scored(scores, pool), options, workers, control)

    def subset(used: Sequence[Item], asked: int | None) -> Subset:
        readers, ids = len({reader_of(item) for item in used}), tuple(item.id for item in used)
        return Subset(scope=scope_of(build, quick=quick), asked=asked, available=len(pool), readers=readers, ids=ids)

    stopped = {}
    for stage in (stage for stage in STAGES if stage in options.stages):
        try:
            # By name, so that a stage's models are imported only when it runs.
            result = importlib.import_module(f"rightvoice.scoring.diagnosis.stages.{stage}").run(job)
        except (CannotRun, MissingExtra) as reason:
            stopped[stage] = StageResult(status="not_run", not_run=(str(reason),))
            continue
        used = subset(job.scored, None) if stage == "fairness" else subset(items, options.items)
        result = replace(result, subset=used, outputs_digest=storage.outputs_digest(scores, used.ids))
        storage.save_stage(root, name, stage, result)
    names = [other for other in folders.list_systems(root) if other != name and storage.was_diagnosed(root, other)]
    results = _stored(build, root, [scores, *(folders.load_scores(root, other) for other in names)])
    results[name] = {stage: result for stage, result in results.get(name, {}).items() if stage not in stopped}
    return _assemble(build, results, name, stopped)


def load_diagnoses(build: Build, root: Path, scores: Sequence[Scores]) -> dict[str, SystemDiagnosis]:
    """Of those systems that have been diagnosed."""
    results = _stored(build, root, scores)
    return {name: _assemble(build, results, name, {}) for name in results}


def _stored(build: Build, root: Path, scores: Sequence[Scores]) -> dict[str, dict[str, StageResult]]:
    own = (one for one in scores if one.run.signature.build_id == build.id)
    return {
        one.run.system: storage.load_stages(root, one) for one in own if storage.was_diagnosed(root, one.run.system)
    }


def _assemble(
    build: Build, results: standings.Results, name: str, stopped: Mapping[str, StageResult]
) -> SystemDiagnosis:
    return SystemDiagnosis(
        build_id=build.id,
        system=name,
        stages={stage: results[name].get(stage) or stopped.get(stage, _NOT_ASKED) for stage in STAGES},
        ranking=standings.ranking(build, results, name),
        recogniser_order=standings.recogniser_order(results, name),
    )
