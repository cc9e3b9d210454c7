"""Runs a system over a build's items. A failure is recorded and named, and never becomes silence."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from uuid import uuid4

import msgspec
import numpy as np

from rightvoice.audio import SAMPLE_RATE, samples_hash, to_samples
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.system_info import SweepPoint, is_control_name
from rightvoice.systems.choice import Choice, SystemCard
from rightvoice.systems.run import gpu
from rightvoice.systems.run.host import SystemFailed, borrowed_host, close_idle_hosts
from rightvoice.systems.run.output_folder import START_AGAIN, OutputFolder, Record, RunInfo
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify, progress_bar

# A system that has failed this often, and never worked, is broken.
FAILURES_BEFORE_GIVING_UP = 10


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """`swept` is the setting that a sweep varies."""

    name: str | None = None
    quick: bool = False
    time_limit_s: float | None = None
    overwrite: bool = False
    keep: bool = False
    swept: str | None = None


@dataclass(frozen=True)
class RunResult:
    """`info` is of the whole folder, `outputs`; the rest is of the items asked for."""

    outputs: Path
    info: RunInfo
    made: int
    kept: int
    failures: dict[str, str]
    empty: tuple[str, ...]


@dataclass(frozen=True)
class _RunJob:
    choice: Choice
    key: str
    build_id: str
    card: SystemCard
    folder: OutputFolder
    time_limit_s: float | None
    alone: bool = False


def run_system(build: Build, choice: Choice, outputs: Path, options: RunOptions, workers: Workers) -> RunResult:
    """Make the outputs that `outputs` lacks. Items that failed before are tried again."""
    if options.overwrite and workers.shard:
        raise RightVoiceError("--overwrite", "one shard would delete the others' work", "Delete the folder first")
    folder = OutputFolder(outputs.expanduser().absolute())
    key = uuid4().hex
    try:
        with borrowed_host(choice, key) as host:
            card = _named(host.card, choice, options)
            digests = host.digests()
        if is_control_name(card.name):
            raise RightVoiceError(card.name, "this is the name of a control", "Choose another with --name")
        if choice.chunk_s and card.identity.frame_s:
            notify(f"{card.name} streams, so --chunk has no effect.")
        if workers.jobs != 1 and not _tries_one_copy(workers):
            close_idle_hosts(key)
        groups = workers.share(_groups(build.select(quick=options.quick), card.uses_sample))
        owner = None if options.overwrite else folder.owner()
        resuming = (
            owner is not None and owner.build_id == build.id and owner.identity.uses_sample == card.identity.uses_sample
        )
        items = [item for group in groups for item in group]
        _check_inputs(items, card, folder if resuming else None)
        ids = [item.id for item in items]
        folder.claim(build.id, card.identity, ids, overwrite=options.overwrite, allow_changed_files=options.keep)
        folder.save_digests(digests)
        folder.summarise(card)
        job = _RunJob(choice, key, build.id, card, folder, options.time_limit_s)
        return _run(job, groups, workers)
    finally:
        close_idle_hosts(key)


def _named(card: SystemCard, choice: Choice, options: RunOptions) -> SystemCard:
    name = options.name or card.name
    if not options.swept:
        return msgspec.structs.replace(card, name=name)
    point = SweepPoint(system=name, key=options.swept, value=dict(choice.settings)[options.swept])
    return msgspec.structs.replace(card, name=point.name, sweep=point)


def _inputs_digest(item: Item, card: SystemCard) -> str | None:
    """Reading refuses a stem that is changed or cut short. Only a set with no hashes needs a digest of ours."""
    audio = [item.audio(stem) for stem in (("mixture", "sample") if card.uses_sample else ("mixture",))]
    return None if item.hashes else digest(*map(samples_hash, audio))


def _check_inputs(items: Sequence[Item], card: SystemCard, resumed: OutputFolder | None) -> None:
    """Before any work, so that a long run does not stop near its end."""
    with progress_bar("Checking the inputs", len(items)) as bar:
        for item in items:
            now = _inputs_digest(item, card)
            if resumed and (record := resumed.record(item.id)) and record.inputs_digest not in (None, now):
                cause = f"its mixture or sample has changed since the outputs in {resumed.root} were made"
                raise RightVoiceError(item.folder, cause, START_AGAIN)
            bar.update()


def _groups(items: Sequence[Item], uses_sample: bool) -> list[tuple[Item, ...]]:
    """Items that get one output: without the sample, those of a swap triple are the same input."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(item.id if uses_sample else item.hashes.get("mixture", item.id), []).append(item)
    return [tuple(group) for group in groups.values()]


def _run(job: _RunJob, groups: list[tuple[Item, ...]], workers: Workers) -> RunResult:
    waiting = [group for group in groups if not all(job.folder.is_done(item.id) for item in group)]
    # The build's order would tell a system that counts its calls which item of a swap triple is which.
    waiting.sort(key=lambda group: group[0].id)
    kept = sum(map(len, groups)) - sum(map(len, waiting))
    made, failed_groups = 0, 0
    failures: dict[str, str] = {}
    try:
        for group, failure in _outcomes(job, waiting, workers):
            if failure is None:
                made += len(group)
                continue
            failures |= {item.id: failure.reason for item in group}
            failed_groups += 1
            notify(f"{', '.join(item.id for item in group)}: the system {failure.reason}.")
            if not made + kept and failed_groups >= FAILURES_BEFORE_GIVING_UP:
                raise RightVoiceError(
                    job.card.name,
                    f"it failed on each of the first {failed_groups} inputs; on the last it {failure.reason}",
                    f"See {job.folder.log(group[0].id)}, mend it and run the command again",
                )
    finally:
        info = job.folder.summarise(job.card)
    empty = tuple(item.id for group in groups for item in group if job.folder.is_empty(item.id))
    return RunResult(job.folder.root, info, made, kept, dict(sorted(failures.items())), empty)


def _tries_one_copy(workers: Workers) -> bool:
    return workers.jobs is None and not workers.scheduler and gpu.machine_has_gpu()


def _outcomes(
    job: _RunJob, groups: list[tuple[Item, ...]], workers: Workers
) -> Iterator[tuple[tuple[Item, ...], SystemFailed | None]]:
    """A copy for each core would not fit on one GPU. Only running a system shows whether it takes one."""
    waiting = iter(groups)
    if _tries_one_copy(workers):
        for group in waiting:
            # A failure may end the host, and with it the answer.
            with borrowed_host(job.choice, job.key) as host:
                host.watch_gpu()
            yield group, (failure := _run_group(replace(job, alone=True), group))
            if failure and not failure.out_of_gpu_memory:
                continue
            if failure or _took_gpu(job):
                notify(f"{job.card.name} takes a GPU, so one copy runs. --jobs N runs more.")
                workers = replace(workers, jobs=1)
            else:
                close_idle_hosts(job.key)
            break
    job = replace(job, alone=workers.jobs == 1 and not workers.scheduler)
    yield from workers.map(
        partial(_run_group, job), list(waiting), job.card.name, cost=lambda group: group[0].duration_s
    )


def _took_gpu(job: _RunJob) -> bool:
    with borrowed_host(job.choice, job.key) as host:
        return host.took_gpu()


def _run_group(job: _RunJob, group: tuple[Item, ...]) -> SystemFailed | None:
    """Why the group has no output, if it has none."""
    item = group[0]
    mixture = item.audio("mixture")
    # A system declared to take no sample cannot use it after all.
    enrollment = item.audio("sample") if job.card.uses_sample else np.zeros(SAMPLE_RATE, dtype=np.float32)
    try:
        with borrowed_host(job.choice, job.key) as host:
            result = host.extract(mixture, job.choice.shortened(enrollment), job.time_limit_s, item.native_rate)
    except SystemFailed as failure:
        reason = failure.reason + (f". {gpu.memory_remedy(job.alone)}" if failure.out_of_gpu_memory else "")
        for member in group:
            job.folder.save_failure(member.id, reason, failure.log)
        return SystemFailed(reason, "", failure.out_of_gpu_memory)
    job.folder.check_still_owned(job.build_id, host.card.identity)
    record = Record(
        audio_s=len(mixture) / SAMPLE_RATE + (result.stream.flushed_s if result.stream else 0.0),
        stream=result.stream,
        wall_s=result.wall_s,
        cpu_s=result.cpu_s,
        peak_memory_mb=result.peak_memory_mb,
        short_sample=len(enrollment) < to_samples(job.choice.sample_s or 0),
        inputs_digest=None if item.hashes else _inputs_digest(item, job.card),
    )
    for member in group:
        job.folder.save(member.id, result.output, record)
    return None
