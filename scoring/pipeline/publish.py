"""The last stage: from per-item results to the `run.json` and `items.jsonl` that reports read."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from msgspec.structs import replace

from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.outputs.find import FolderOutputs
from rightvoice.scoring.outputs.remarks import (
    Remark,
    describe_bandwidth,
    describe_copies,
    describe_files,
    describe_missing,
    describe_timing,
)
from rightvoice.scoring.pipeline.job import ScoringJob
from rightvoice.scoring.pipeline.measure import Measurement
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import SCORES_FORMAT_VERSION, ItemScore, Run, Scores
from rightvoice.scoring.store.stems import why_stale
from rightvoice.system_info import SystemInfo
from rightvoice.util.progress import notify

_KEPT = "Those results are kept, and scoring that way again reuses them."


def publish(measurement: Measurement) -> Scores:
    """Save the results that belong to the outputs as they are now. If an item failed, that is raised afterwards."""
    job, failed = measurement.job, measurement.failed
    with folders.publishing(job.root, job.name):
        run, results = _describe_run(measurement), measurement.results()
        if previous := folders.published_scores(job.root, job.name):
            if still_full := _still_full(job, previous, run, results):
                run, results = replace(run, scope="full"), still_full
            if change := _what_is_replaced(previous.run, run):
                notify(change)
            if any(
                old.audio_digest not in (None, results.get(key, old).audio_digest)
                for key, old in previous.items.items()
            ):
                notify(f"The set's stems have changed since {job.name} was scored. Score the other systems again too.")
        scores = folders.save_scores(job.root, _in_scope(job, run, results, measurement.calibration.remarks))
    if failed and not job.options.allow_missing:
        raise RightVoiceError(
            name_some(failed),
            f"{len(failed)} of the items have no score: {next(iter(failed.values())).error}",
            "The rest are saved as a partial run. Score again to retry these, or pass --allow-missing",
        )
    return scores


def _describe_run(measurement: Measurement) -> Run:
    job, calibration = measurement.job, measurement.calibration
    info = job.inventory.info
    if job.options.no_sample:
        info = replace(info or SystemInfo(name=job.name), uses_sample=False)
    folder = job.outputs.folder if isinstance(job.outputs, FolderOutputs) else None
    return Run(
        format_version=SCORES_FORMAT_VERSION,
        system=job.name,
        signature=measurement.signature,
        device=measurement.device,
        scope="quick" if job.options.quick or job.build.partial else "full",
        delay_samples=calibration.delay_samples,
        gain_db=calibration.gain_db,
        outputs=folders.outputs_path(job.root, job.name, folder) if folder else None,
        channel=job.channel,
        info=info,
        with_metrics=job.options.with_metrics,
        work_id=measurement.work_id,
    )


def _still_full(
    job: ScoringJob, previous: Scores, run: Run, results: Mapping[str, ItemScore]
) -> dict[str, ItemScore] | None:
    """A full scoring brought up to date by a quick one, unless that would mix two versions of a system."""
    if (previous.run.scope, run.scope) != ("full", "quick") or _settings(previous.run) != _settings(run):
        return None
    inventory, lacking = job.inventory, previous.items.keys() - results.keys()
    changed = any(
        item_id in inventory.faults or inventory.digests.get(item_id, score.output_digest) != score.output_digest
        for item_id, score in previous.items.items()
    )
    if (lacking and changed) or any(item.id in lacking for item in job.build.select(quick=True)):
        return None
    full = previous.items | dict(results)
    return None if why_stale(job.build, job.root, Scores(run, full)) else full


def _settings(run: Run) -> tuple[object, ...]:
    return run.work_id, run.delay_samples, run.gain_db, run.with_metrics, run.signature.vad


def _what_is_replaced(previous: Run, run: Run) -> str | None:
    was, now = previous.signature, run.signature
    if was.scorer_version != now.scorer_version:
        return f"This replaces the {previous.scope} scoring of {run.system} by scorer version {was.scorer_version}."
    if was.with_vad(None) != now.with_vad(None):
        return f"{run.system} was last scored with another signature (recogniser: {was.recogniser}). {_KEPT}"
    if (previous.scope, run.scope) == ("full", "quick"):
        return f"The report will show this quick scoring of {run.system}: the full one had other outputs or settings."
    if was.vad and now.vad and was.vad != now.vad:
        return f"{run.system} was last scored with another VAD ({was.vad}). {_KEPT}"
    if dropped := [name for name in previous.with_metrics if name not in run.with_metrics]:
        return f"{run.system} was last scored --with {','.join(dropped)}, and now is not. {_KEPT}"
    return None


def _in_scope(job: ScoringJob, run: Run, results: Mapping[str, ItemScore], remarks: Sequence[Remark]) -> Scores:
    """The results that the run covers, with what a reader must know of them."""
    build = job.build
    ids = [item.id for item in build.select(quick=run.scope == "quick")]
    items = {item_id: results[item_id] for item_id in ids if item_id in results}
    missing = [item_id for item_id in ids if item_id not in items or items[item_id].error]
    scores = list(items.values())
    if not job.control:
        remarks = [*remarks, *describe_timing(scores, build), *describe_copies(scores), *describe_bandwidth(scores)]
    warnings = (
        *_why_missing(job, missing, items),
        *(remark.text for remark in remarks),
        *job.inventory.warnings,
        *describe_files(scores, run.info),
        *build.warnings,
        *(build.word_warnings if run.signature.recogniser else ()),
    )
    flags = tuple(remark.flag for remark in remarks if remark.flag)
    run = replace(run, missing=tuple(missing), flags=flags, warnings=warnings, delay_range_samples=_delay_range(scores))
    return Scores(run, items)


def _delay_range(scores: Sequence[ItemScore]) -> tuple[float, float] | None:
    delays = [score.delay_samples for score in scores if score.delay_samples is not None]
    if not delays:
        return None
    low, high = np.percentile(delays, (5, 95), method="nearest").tolist()
    return low, high


def _why_missing(job: ScoringJob, missing: list[str], items: Mapping[str, ItemScore]) -> Iterator[str]:
    """These quote no error, which may hold private paths, since warnings travel in packs."""
    without_output = [item_id for item_id in missing if item_id not in job.inventory.sources]
    failed = [item_id for item_id in missing if item_id in items]
    yield from describe_missing(without_output)
    if failed:
        yield f"Partial: {len(failed)} items could not be scored ({name_some(failed)})."
    if waiting := len(missing) - len({*without_output, *failed}):
        whose = " They are other shards' to do." if job.workers.shard else ""
        yield f"Partial: {waiting} items are not scored yet.{whose}"
