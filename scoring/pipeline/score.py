"""Scoring one system on a build: check, calibrate, score what has changed, and publish.

Beside `run.json` and `items.jsonl`, a system's folder has `work/`, which keeps per-item results under a digest of the
signature and the calibration. A scoring made another way replaces the first two files, and destroys nothing in there.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile
from filelock import FileLock
from msgspec.structs import replace

from rightvoice.audio import SAMPLE_RATE, samples_hash
from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.outputs.check import Inventory, check_contents, take_inventory, worth_starting
from rightvoice.scoring.outputs.find import FolderOutputs, OutputFile, Outputs
from rightvoice.scoring.outputs.read import file_digest
from rightvoice.scoring.pipeline.calibration import Calibration, estimate_calibration, settled
from rightvoice.scoring.pipeline.calibration_evidence import Evidence
from rightvoice.scoring.pipeline.job import ScoringJob, prepare_scoring
from rightvoice.scoring.pipeline.options import ScoreOptions
from rightvoice.scoring.pipeline.publish import Draft, publish
from rightvoice.scoring.pipeline.queue import Underway, score_changed
from rightvoice.scoring.pipeline.tasks import find_evidence, tasks_for
from rightvoice.scoring.store.journal import Journal
from rightvoice.scoring.store.records import SCORER_VERSION, SCORES_FORMAT_VERSION, ItemScore, Run, Scores, Signature
from rightvoice.scoring.words.setup import WordSetup, set_up_words
from rightvoice.system_info import SystemInfo
from rightvoice.util.digest_memo import DigestMemo
from rightvoice.util.files import digest, read_json, write_json
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import progress_bar

TOO_LITTLE_KEPT = "The outputs keep under 5 s of speech to calibrate on, so they are taken at 0 dB and with no delay."


def score_system(build: Build, name: str, outputs: Outputs, options: ScoreOptions, workers: Workers) -> Scores:
    """Score, save and return. Items whose output has not changed since they were last scored are not scored again."""
    return score_systems(build, {name: outputs}, options, workers)[0]


def score_systems(
    build: Build, systems: Mapping[str, Outputs], options: ScoreOptions, workers: Workers
) -> list[Scores]:
    """As `score_system` for each. It is quicker on a small set, but none is published until all are scored."""
    with ExitStack() as inventories:
        jobs = (prepare_scoring(build, name, outputs, options, workers) for name, outputs in systems.items())
        scorings = [_begin(job, inventories.enter_context(_inventory(job))) for job in jobs]
        score_changed(scorings)
    return [_finish(underway) for underway in scorings]


def _begin(scoring: ScoringJob, inventory: Inventory) -> Underway:
    _check_contents(scoring, inventory, Journal(scoring.work / f"checked-{scoring.key()}", ItemScore))
    words = set_up_words(scoring.build, scoring.options)
    calibration = _calibrate(scoring, inventory)
    run = _describe_run(scoring, inventory, calibration, words)
    journal = Journal(scoring.work / f"items-{run.work_id}", ItemScore)
    return Underway(scoring, inventory, calibration, words, run, journal)


def _finish(underway: Underway) -> Scores:
    scoring, failed, journals = underway.scoring, underway.failed, (underway.journal, *underway.optional)
    sharded = bool(scoring.workers.shard)
    with FileLock(scoring.work / "publish.lock"):
        for each in journals:
            each.refresh()
        draft = Draft(underway.run, underway.inventory, _joined(*journals), failed, sharded, scoring.control)
        scores = publish(scoring.build, scoring.root, draft)
        for each in () if sharded else journals:
            each.tidy({item.id: item.output_digest for item in scores.items.values()})
    if failed and not scoring.options.allow_missing:
        raise RightVoiceError(
            name_some(failed),
            f"{len(failed)} of the items have no score: {next(iter(failed.values())).error}",
            "The rest are saved as a partial run. Score again to retry these, or pass --allow-missing",
        )
    return scores


@contextmanager
def _inventory(scoring: ScoringJob) -> Iterator[Inventory]:
    """Of the whole build where that is cheap, so that a quick scoring can tell which earlier results still hold."""
    build, outputs, options = scoring.build, scoring.outputs, scoring.options
    if isinstance(outputs, FolderOutputs):
        needed = {item.id for item in (*scoring.share, *(() if scoring.calibration_given else scoring.calibrating))}
        required = [] if options.allow_missing else [item for item in scoring.items if item.id in needed]
        items = build.items if scoring.previous and scoring.previous.scope == "full" else scoring.items
        memo = DigestMemo(scoring.work / "digests.json")
        inventory = take_inventory(build, outputs, items, required, memo)
        memo.save()
        yield inventory
    elif outputs.control:
        ids = [item.id for item in build]
        yield Inventory(dict.fromkeys(ids, outputs), dict.fromkeys(ids, "control"))
    else:
        # Written out, because a system may be slow or random, and an output is read more than once.
        scoring.work.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="outputs-", dir=scoring.work) as folder:
            sources, digests = {}, {}
            with progress_bar(scoring.name, len(scoring.items)) as bar:
                for item in scoring.items:
                    samples, path = outputs.read(item).samples, Path(folder) / f"{item.id}.wav"
                    soundfile.write(path, samples, SAMPLE_RATE, subtype="FLOAT")
                    # Of the samples, since the file's own digest would change with the time in its header.
                    sources[item.id], digests[item.id] = OutputFile(path, None), samples_hash(samples)
                    bar.update()
            yield Inventory(sources, digests)


def _check_contents(scoring: ScoringJob, inventory: Inventory, sound: Journal[ItemScore]) -> None:
    if isinstance(scoring.outputs, FolderOutputs):
        items = list({item.id: item for item in (*scoring.share, *scoring.calibrating)}.values())
        for file in check_contents(inventory, items, sound.entries, scoring.workers):
            sound.add(ItemScore(id=file.id, output_digest=inventory.digests[file.id]))
        if not scoring.workers.shard:
            sound.tidy(inventory.digests)


def _calibrate(scoring: ScoringJob, inventory: Inventory) -> Calibration:
    """Every shard looks at the same outputs, and so comes to the same values."""
    if scoring.control:
        return Calibration()
    options = scoring.options
    journal = Journal(scoring.work / f"calibration-{scoring.key()}", Evidence)
    tasks = tasks_for(scoring.calibrating, inventory)
    new = [task for task in tasks if (task.item.id, task.digest) not in journal.entries]
    team = worth_starting(scoring.workers, sum(task.item.duration_s for task in new) / 2)
    for _, evidence in team.map(find_evidence, new, "Calibrating"):
        journal.add(evidence)
    estimate = estimate_calibration([journal.entries[task.item.id, task.digest] for task in tasks])
    if not scoring.workers.shard:
        journal.tidy(inventory.digests)
    if estimate is None:
        warnings = () if scoring.calibration_given else (TOO_LITTLE_KEPT,)
        return _with_given(Calibration(warnings=warnings), options, estimated=False)
    path, stored = journal.folder / "settled.json", None
    with suppress(RightVoiceError):
        stored = read_json(path, Calibration, "Delete it")
    estimate = settled(estimate, stored or _of_earlier_scorer(scoring.previous))
    if estimate != stored:
        write_json(path, estimate)
    return _with_given(estimate, options, estimated=True)


def _of_earlier_scorer(run: Run | None) -> Calibration | None:
    """Transcripts are cached by the calibrated samples, so a gain that moved by a hair would lose them all."""
    earlier = run and run.signature.scorer_version < SCORER_VERSION
    return Calibration(delay_samples=run.delay_samples, gain_db=run.gain_db) if run and earlier else None


def _with_given(found: Calibration, options: ScoreOptions, *, estimated: bool) -> Calibration:
    delay_samples = found.delay_samples if options.delay_samples is None else options.delay_samples
    gain_db = found.gain_db if options.gain_db is None else float(options.gain_db)
    warnings = found.warnings
    # Claiming a high gain would make every leak look quiet, so the report says when a flag is at odds with the outputs.
    if estimated and (abs(gain_db - found.gain_db) > 3 or abs(delay_samples - found.delay_samples) > 2):
        warnings += (
            f"Scored at a given delay and gain of {delay_samples} samples and {gain_db:g} dB, "
            f"where the outputs show {found.delay_samples} samples and {found.gain_db:g} dB.",
        )
    return replace(found, delay_samples=delay_samples, gain_db=gain_db, warnings=warnings)


def _describe_run(scoring: ScoringJob, inventory: Inventory, calibration: Calibration, words: WordSetup | None) -> Run:
    build, options, outputs = scoring.build, scoring.options, scoring.outputs
    recogniser = words.transcriber.recogniser if words else None
    settings = {"transcripts": "given"} if options.transcripts else {}
    settings |= {"stems": scoring.stems_digest} if scoring.stems_digest else {}
    signature = Signature(build.id, SCORER_VERSION, recogniser.identity if recogniser else None, settings)
    device = recogniser.device if recogniser else None
    transcripts = file_digest(options.transcripts) if options.transcripts else None
    info = inventory.info
    if options.no_sample:
        info = replace(info or SystemInfo(name=scoring.name), uses_sample=False)
    whole = not options.quick and not (build.info and build.info.rendered == "quick")
    return Run(
        format_version=SCORES_FORMAT_VERSION,
        system=scoring.name,
        signature=signature.with_vad(options.vad.identity if options.vad else None),
        device=device,
        scope="full" if whole else "quick",
        delay_samples=calibration.delay_samples,
        gain_db=calibration.gain_db,
        flags=calibration.flags,
        warnings=(*calibration.warnings, *inventory.warnings),
        outputs=_relative(outputs.folder, scoring.work.parent) if isinstance(outputs, FolderOutputs) else None,
        channel=scoring.channel,
        info=info,
        with_metrics=options.with_metrics,
        # Without the VAD, whose results are saved apart: adding or changing it transcribes nothing again.
        work_id=digest(signature, device, calibration.delay_samples, calibration.gain_db, scoring.channel, transcripts),
    )


def _joined(journal: Journal[ItemScore], *optional: Journal[ItemScore]) -> dict[tuple[str, str], ItemScore]:
    """The results that every journal has, with all their tallies."""
    results = journal.entries
    for each in optional:
        results = {
            key: replace(
                score, tallies=score.tallies | more.tallies, observations=score.observations | more.observations
            )
            for key, score in results.items()
            if (more := each.entries.get(key))
        }
    return results


def _relative(folder: Path, start: Path) -> str:
    try:
        return Path(os.path.relpath(folder.resolve(), start.resolve())).as_posix()
    except ValueError:  # on another drive
        return folder.resolve().as_posix()
