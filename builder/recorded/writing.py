"""Writes an imported set. The same audio, labels and options give the same set, and a stopped import resumes."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec

from rightvoice.audio import SAMPLE_RATE
from rightvoice.builder.recorded.channels import Channels, survey_channels
from rightvoice.builder.recorded.cutting import CutFiles, CutList, cut_recording, store_enrollment
from rightvoice.builder.recorded.enrollment import Enrollment
from rightvoice.builder.recorded.journal import ImportJournal
from rightvoice.builder.recorded.planning import PlannedTrial, ScoredAudio, plan_trials
from rightvoice.builder.recorded.rows import TrialAudio, trial_rows
from rightvoice.builder.recorded.screening import screened
from rightvoice.builder.recorded.spans import total_s
from rightvoice.builder.recorded.summary import import_info
from rightvoice.data_sources.recordings.records import LabelledRecording, LeftOut, Recordings
from rightvoice.dataset.build_folder import read_import_info
from rightvoice.dataset.manifest import MANIFEST
from rightvoice.dataset.trials import AUDIO_FOLDER, IMPORT_INFO, LEFT_OUT, WORK_FOLDER, audio_name
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import UnreadableFile, digest, remove, spreadsheet_text, write_bytes, write_json, write_text
from rightvoice.util.jobs import Workers

# Raise it when the same recordings would give other trials or other samples.
IMPORTER_VERSION = 1
# Left by an unfinished import with other options, or by one that was killed while writing.
_OUR_FILE = re.compile(r"[0-9a-f]{24}\.wav|\..*\.partial")


@dataclass(frozen=True)
class ImportOptions:
    targets: tuple[str, ...] = ()
    clip_s: float | None = None
    mix_down: bool = False
    language: str = "en"


def write_import(root: Path, found: Recordings, options: ImportOptions, workers: Workers) -> None:
    if not found.recordings:
        why = "".join(f" ({each.recording}: {each.reason})" for each in found.left_out[:1])
        raise RightVoiceError(found.title, f"there is no recording to import{why}", "Check the folder")
    refuse_other_content(root)
    is_new = not root.exists()
    try:
        _write(root, found, options, ImportJournal(root, workers))
    except RightVoiceError:
        if is_new and not (root / AUDIO_FOLDER).exists():
            remove(root)
        raise


def refuse_other_content(root: Path) -> None:
    ours = (root / IMPORT_INFO).exists() or (root / WORK_FOLDER).exists()
    if not ours and (other := next(root.glob("[!.]*"), None)):
        raise RightVoiceError(
            root, f"it holds other files, such as {other.name}", "Name an empty or new folder with --out"
        )


def _write(root: Path, found: Recordings, options: ImportOptions, journal: ImportJournal) -> None:
    (root / WORK_FOLDER).mkdir(parents=True, exist_ok=True)
    files = journal.file_digests(
        path
        for each in found.recordings
        for path in (*(track.path for track in each.tracks), *each.enrollments.values())
    )
    keys = {each.id: _key(each, files, found.published) for each in found.recordings}
    request = digest(keys, options, found.global_speakers, found.title)
    with suppress(UnreadableFile):
        if (stored := read_import_info(root)).request != request:
            cause = f"it holds the set {stored.build_id}, which was imported from other audio, labels or options"
            raise RightVoiceError(root, cause, "Name another folder with --out, or delete this one")
    tasks = {keys[each.id]: each for each in found.recordings}
    surveyed = journal.results("Measuring", partial(survey_channels, published=found.published), tasks, Channels)
    channels = {name: surveyed[key] for name, key in keys.items()}
    found, stems = screened(found, channels, mix_down=options.mix_down)
    durations_s = {name: own.duration_s for name, own in channels.items()}
    trials, left_out = plan_trials(found, durations_s, options.targets, options.clip_s)
    if not trials:
        first = next((each for each in left_out if each.speaker), left_out[0])
        cause = f"no speaker can be a target. Of {first.speaker or 'those'} in {first.recording}: {first.reason}"
        raise RightVoiceError(found.title, cause, "Give longer recordings, or each speaker's sample with --samples")
    left_out = [*found.left_out, *left_out]

    folder = root / AUDIO_FOLDER
    given = {
        digest(files[file], IMPORTER_VERSION, found.published): file
        for trial in trials
        if (file := trial.enrollment.file)
    }
    stored_given = journal.results(
        "Copying samples",
        partial(store_enrollment, folder, published=found.published),
        given,
        tuple[str, int],
        lambda kept: (folder / audio_name(kept[0])).is_file(),
    )
    by_digest = {files[file]: stored_given[key] for key, file in given.items()}
    enrolled = {
        trial.enrollment: (by_digest[files[file]][0], by_digest[files[file]][1] / SAMPLE_RATE)
        for trial in trials
        if (file := trial.enrollment.file)
    }
    rows = trial_rows(found, trials, _cut(folder, found, trials, channels, keys, stems, enrolled, journal))
    used = {audio_name(value) for row in rows for value in row.hashes.values()}
    for path in folder.iterdir():
        if path.name not in used and _OUR_FILE.fullmatch(path.name):
            remove(path)
    write_text(root / LEFT_OUT, _table(left_out))
    write_bytes(root / MANIFEST, msgspec.json.Encoder().encode_lines(rows))
    write_json(root / IMPORT_INFO, import_info(found, rows, channels, request, options.language, len(left_out)))


def _cut(
    folder: Path,
    found: Recordings,
    trials: Sequence[PlannedTrial],
    channels: Mapping[str, Channels],
    keys: Mapping[str, str],
    stems: bool,
    enrolled: dict[Enrollment, tuple[str, float]],
    journal: ImportJournal,
) -> list[TrialAudio]:
    """Reads each recording once, for its own trials and for the enrollments that others take from it."""
    mixtures: dict[str, dict[ScoredAudio, dict[str | None, None]]] = defaultdict(lambda: defaultdict(dict))
    enrollments: dict[str | None, dict[Enrollment, None]] = defaultdict(dict)
    for trial in trials:
        mixtures[trial.audio.recording.id][trial.audio][_target(trial)] = None
        enrollments[trial.enrollment.recording][trial.enrollment] = None
    tasks, names = {}, {}
    for each in found.recordings:
        own = tuple((audio.spans, tuple(targets)) for audio, targets in mixtures[each.id].items())
        solos = tuple((enrollment.speaker, enrollment.spans) for enrollment in enrollments[each.id])
        if own or solos:
            names[each.id] = key = digest(keys[each.id], own, solos, stems)
            tasks[key] = CutList(each.tracks, channels[each.id], own, solos, stems, found.published)
    done = journal.results(
        "Importing",
        partial(cut_recording, folder),
        tasks,
        CutFiles,
        lambda kept: all((folder / audio_name(value)).is_file() for value in kept.hashes),
    )
    made: dict[tuple[ScoredAudio, str | None], tuple[dict[str, str], float]] = {}
    for name, key in names.items():
        files = done[key]
        for enrollment, value in zip(enrollments[name], files.enrollments, strict=True):
            enrolled[enrollment] = (value, total_s(enrollment.spans))
        for (audio, targets), hashes, level_db in zip(
            mixtures[name].items(), files.stems, files.levels_db, strict=True
        ):
            made |= {(audio, target): (each, level_db) for target, each in zip(targets, hashes, strict=True)}
    results = []
    for trial in trials:
        (stem_hashes, level_db), (value, length_s) = made[trial.audio, _target(trial)], enrolled[trial.enrollment]
        results.append(
            TrialAudio(stem_hashes | {"sample": value}, level_db, length_s, channels[trial.audio.recording.id])
        )
    return results


def _target(trial: PlannedTrial) -> str | None:
    return None if trial.absent else trial.enrollment.speaker


def _key(recording: LabelledRecording, files: Mapping[Path, str], published: bool) -> str:
    """Of a recording's content, wherever its files lie."""
    tracks = [(files[each.path], each.use, each.speaker, each.channel, each.delay_s) for each in recording.tracks]
    labels = sorted((each.start_s, each.end_s, each.speaker, each.text or "") for each in recording.labels)
    enrollments = {speaker: files[path] for speaker, path in recording.enrollments.items()}
    return digest(IMPORTER_VERSION, published, tracks, labels, recording.unscored, enrollments)


def _table(left_out: Sequence[LeftOut]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [LeftOut._fields, *(map(spreadsheet_text, row) for row in left_out)]
    )
    return text.getvalue()
