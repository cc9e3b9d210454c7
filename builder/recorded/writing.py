"""Writes an imported set. The same audio, labels and options give the same set, and a stopped import resumes."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import msgspec

from rightvoice.audio import SAMPLE_RATE
from rightvoice.builder.added.trouble import Trouble, add_trouble
from rightvoice.builder.recorded.channels import Channels, survey_channels
from rightvoice.builder.recorded.cutting import CutFiles, CutList, cut_recording, store_enrollment
from rightvoice.builder.recorded.enrollment import RecordedEnrollment
from rightvoice.builder.recorded.excerpts import EXCERPT_S, CallSide, SideRequest, cut_side
from rightvoice.builder.recorded.journal import ImportJournal
from rightvoice.builder.recorded.planning import PlannedTrial, ScoredAudio, check_targets, plan_trials
from rightvoice.builder.recorded.rows import TrialAudio, excerpt_row, trial_rows
from rightvoice.builder.recorded.screening import refusal_note, screened, with_stems_or_without
from rightvoice.builder.recorded.summary import import_info, side_notes, speaker_notes
from rightvoice.builder.turn_taking import total_s
from rightvoice.data_sources.recordings.records import LabelledRecording, LeftOut, Recordings
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.manifest import MANIFEST
from rightvoice.dataset.trials import (
    AUDIO_FOLDER,
    IMPORT_FORMAT_VERSION,
    IMPORT_INFO,
    LEFT_OUT,
    WORK_FOLDER,
    ImportInfo,
    Trial,
    audio_name,
)
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import UnreadableFile, digest, read_json, remove, spreadsheet_text, write_bytes, write_json
from rightvoice.util.jobs import Workers
from rightvoice.util.overwrite import check_replaceable, write_ours
from rightvoice.util.progress import notify

# Raise it when the same recordings would give other trials or other samples.
IMPORTER_VERSION = 2
# Left by an unfinished import with other options, or by one that was killed while writing.
_OUR_FILE = re.compile(r"[0-9a-f]{24}\.wav|\..*\.partial")
_ANOTHER_FOLDER = "Name another folder with --out"


@dataclass(frozen=True)
class ImportOptions:
    targets: tuple[str, ...] = ()
    clip_s: float | None = None
    mix_down: bool = False
    language: str = "en"


@dataclass(frozen=True)
class OneSide:
    """The target is one channel alone, with `trouble` added to it."""

    channel: int | None
    trouble: Trouble


def write_import(root: Path, found: Recordings, options: ImportOptions, side: OneSide | None, workers: Workers) -> None:
    if not found.recordings:
        why = "".join(f" ({each.recording}: {each.reason})" for each in found.left_out[:1])
        raise RightVoiceError(found.title, f"there is no recording to import{why}", "Check the folder")
    check_targets(found, options.targets)
    refuse_other_content(root)
    is_new, journal = not root.exists(), ImportJournal(root, workers)
    try:
        with journal.claim() as free:
            if not free:
                is_new = False
                raise RightVoiceError(root, "another import is writing to it", f"{_ANOTHER_FOLDER}, or let it finish")
            _write(root, found, options, side, journal)
    except RightVoiceError:
        if is_new and not (root / AUDIO_FOLDER).exists():
            remove(root)
        raise


def refuse_other_content(root: Path) -> None:
    if root.exists() and not root.is_dir():
        raise RightVoiceError(root, "it is a file", "Name an empty or new folder with --out")
    ours = _stored_info(root) or (root / WORK_FOLDER).exists()
    if not ours and (other := next(root.glob("[!.]*"), None)):
        raise RightVoiceError(
            root, f"it holds other files, such as {other.name}", "Name an empty or new folder with --out"
        )


def _stored_info(root: Path) -> ImportInfo | None:
    with suppress(UnreadableFile):
        return read_json(root / IMPORT_INFO, ImportInfo, "", newest_format=IMPORT_FORMAT_VERSION)
    return None


def _write(root: Path, found: Recordings, options: ImportOptions, side: OneSide | None, journal: ImportJournal) -> None:
    files = journal.file_digests(
        path
        for each in found.recordings
        for path in (*(track.path for track in (*each.tracks, *each.legs)), *each.enrollments.values())
    )
    contents = {each.id: _content_digest(each, files, found.published) for each in found.recordings}
    asked = (side.channel, side.trouble.digest) if side else ()
    request, stored = digest(contents, options, found.global_speakers, found.title, *asked), _stored_info(root)
    if stored and stored.request != request:
        cause = f"it holds the set {stored.build_id}, which was imported from other audio, labels or options"
        raise RightVoiceError(root, cause, f"{_ANOTHER_FOLDER}, or delete this one")
    # The manifest and the description are the set's own, and writing them again is how they are mended.
    if not (stored or journal.has_written):
        check_replaceable([root / MANIFEST, root / IMPORT_INFO])
    check_replaceable([root / LEFT_OUT], _is_left_out_table)
    keys = {
        each.id: digest(IMPORTER_VERSION, contents[each.id], [files[leg.path] for leg in each.legs])
        for each in found.recordings
    }
    channels = {}
    if not side or any(each.labels for each in found.recordings):
        tasks = {keys[each.id]: each for each in found.recordings}
        surveyed = journal.results("Measuring", partial(survey_channels, published=found.published), tasks, Channels)
        channels = {name: surveyed[key] for name, key in keys.items()}
        found = screened(found, channels)
    if side:
        found, rows = _one_side(root, found, options, side, channels, keys, journal)
    else:
        found, rows = _each_speaker(root, found, options, channels, keys, files, journal)
    info = import_info(found, rows, {} if side else channels, request, options.language)
    if stored and stored.build_id != info.build_id:
        # Its scores rest on it as it is.
        notify(f"{root} holds {stored.build_id}, as an earlier release imported it. This one would make another set.")
        rows = [item.trial for item in open_build(root) if item.trial]
    else:
        journal.note_writing()
        write_ours(root / LEFT_OUT, _table(found.left_out), _is_left_out_table)
        write_bytes(root / MANIFEST, msgspec.json.Encoder().encode_lines(rows))
        write_json(root / IMPORT_INFO, info)
    used = {audio_name(value) for row in rows for value in row.hashes.values()}
    for path in (root / AUDIO_FOLDER).iterdir():
        if path.name not in used and _OUR_FILE.fullmatch(path.name):
            remove(path)


def _one_side(
    root: Path,
    found: Recordings,
    options: ImportOptions,
    side: OneSide,
    channels: Mapping[str, Channels],
    keys: Mapping[str, str],
    journal: ImportJournal,
) -> tuple[Recordings, list[Trial]]:
    """Excerpts of one channel of each recording, untouched and with each kind of trouble at each level."""
    folder, clip_s = root / AUDIO_FOLDER, options.clip_s or EXCERPT_S
    names = {each.id: digest(keys[each.id], each.id, side.channel, options) for each in found.recordings}
    done = journal.results(
        "Finding turns",
        partial(cut_side, folder),
        {
            names[each.id]: SideRequest(each, channels.get(each.id), side.channel, options.targets, clip_s)
            for each in found.recordings
        },
        CallSide,
        lambda kept: all((folder / audio_name(each.sha256)).is_file() for each in kept.excerpts),
    )
    sides = {name: done[key] for name, key in names.items()}
    refused = [LeftOut(name, "", each.refused) for name, each in sides.items() if each.refused]
    if len(refused) == len(sides):
        raise RightVoiceError(refused[0].recording, refused[0].reason, sides[refused[0].recording].remedy)
    excerpts = [
        excerpt_row(found, each, sides[each.id], excerpt)
        for each in found.recordings
        for excerpt in sides[each.id].excerpts
    ]
    codecs = {name: each.codec for name, each in sides.items()}
    rows, added_notes = add_trouble(root, excerpts, codecs, side.trouble, journal)
    notes = (
        *found.notes,
        *refusal_note(refused, len(sides)),
        *side_notes(sides, labelled=bool(channels)),
        *added_notes,
    )
    left_out = (*found.left_out, *refused, *(row for each in sides.values() for row in each.left_out))
    return replace(found, notes=notes, left_out=left_out), list(rows)


def _each_speaker(
    root: Path,
    found: Recordings,
    options: ImportOptions,
    channels: Mapping[str, Channels],
    keys: Mapping[str, str],
    files: Mapping[Path, str],
    journal: ImportJournal,
) -> tuple[Recordings, list[Trial]]:
    """The recordings as they are, with each speaker as the target in turn."""
    found, stems = with_stems_or_without(found, channels, options.targets, mix_down=options.mix_down)
    durations_s = {name: own.duration_s for name, own in channels.items()}
    trials, left_out = plan_trials(found, durations_s, options.targets, options.clip_s)
    if not trials:
        first = next((each for each in left_out if each.speaker), left_out[0])
        cause = f"no speaker can be a target. Of {first.speaker or 'those'} in {first.recording}: {first.reason}"
        raise RightVoiceError(found.title, cause, "Give longer recordings, or each speaker's sample with --samples")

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
    notes = (*found.notes, *speaker_notes(found, rows, channels, options.targets))
    return replace(found, left_out=(*found.left_out, *left_out), notes=notes), rows


def _cut(
    folder: Path,
    found: Recordings,
    trials: Sequence[PlannedTrial],
    channels: Mapping[str, Channels],
    keys: Mapping[str, str],
    stems: bool,
    enrolled: dict[RecordedEnrollment, tuple[str, float]],
    journal: ImportJournal,
) -> list[TrialAudio]:
    """Reads each recording once, for its own trials and for the enrollments that others take from it."""
    mixtures: dict[str, dict[ScoredAudio, dict[str | None, None]]] = defaultdict(lambda: defaultdict(dict))
    enrollments: dict[str | None, dict[RecordedEnrollment, None]] = defaultdict(dict)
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


def _content_digest(recording: LabelledRecording, files: Mapping[Path, str], published: bool) -> str:
    """Of a recording's content, wherever its files lie. Stored sets know their sources by it, so it must not change."""
    tracks = [(files[each.path], each.use, each.speaker, each.channel, each.delay_s) for each in recording.tracks]
    labels = sorted((each.start_s, each.end_s, each.speaker, each.text or "") for each in recording.labels)
    enrollments = {speaker: files[path] for speaker, path in recording.enrollments.items()}
    return digest(1, published, tracks, labels, recording.unscored, enrollments)


def _is_left_out_table(path: Path) -> bool:
    return path.read_bytes().startswith(",".join(LeftOut._fields).encode() + b"\n")


def _table(left_out: Sequence[LeftOut]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [LeftOut._fields, *(map(spreadsheet_text, row) for row in left_out)]
    )
    return text.getvalue()
