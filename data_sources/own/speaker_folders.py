"""A user's own speech: `<speaker>/<audio>` or `<speaker>/<session>/<audio>`, with or without transcripts."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from posixpath import basename

from rightvoice.data_sources.folders import audio_files, without_suffix
from rightvoice.data_sources.own.tables import find_table, rows_by_file, rows_by_speaker, speaker_key, speaker_keys
from rightvoice.data_sources.records import Reader, Speech, Utterance, read_sex
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.tables import FILE_HEADERS, TableRow, fold, read_table
from rightvoice.formats.text import read_text
from rightvoice.util.progress import notify

SPEAKER_COLUMNS = {"speaker": ("speaker_id", "reader", "reader_id", "spk", "id", "name")}
SEX_COLUMNS = {"sex": ("gender",)}
TRANSCRIPT_COLUMNS = {"file": FILE_HEADERS, "transcript": ("text", "sentence", "transcription")}
TRANSCRIPT_SUFFIXES = (".normalized.txt", ".txt", ".TXT", ".lab")
NO_SEX = ("", "other", "unknown", "na", "none", "null", "nan", "x", "u", "nonbinary")
GROUP_NAME = re.compile(
    r"(train(ing)?|dev|test|eval|val|valid(ation)?)(clean|other|set)?\d*|(fe)?males?|(wo)?men|(dr|region|dialect)\d+"
)
LAYOUT = "Arrange it as <speaker>/<audio>, or name a LibriSpeech, LibriTTS-R or Common Voice tree"


def load(root: Path, files: Sequence[str]) -> Speech:
    audio = audio_files(files)
    table = find_table(root, files, "speakers", SPEAKER_COLUMNS | SEX_COLUMNS)
    rows = list(read_table(table, SPEAKER_COLUMNS, SEX_COLUMNS)) if table else []
    depth = speaker_depth(root, audio, rows)
    left_out = {}
    chosen: dict[str, str] = {}
    for file in audio:
        if file.count("/") < depth:
            left_out[file] = "it is not in a speaker's folder"
        elif chosen.setdefault(without_suffix(file), file) != file:
            left_out[file] = "it is there in another format too"
    speakers = folders_at(depth, audio)
    if len(speakers) < 2:
        raise _too_few_speakers(root, speakers, left_out)
    transcripts = _transcripts(root, files, list(chosen.values()))
    utterances = []
    for key in sorted(chosen):
        steps = key.split("/")
        speaker, session = "/".join(steps[:depth]), "/".join(steps[depth:-1])
        utterances.append(Utterance(key, speaker, session, chosen[key], transcripts.get(chosen[key]) or None))
    return Speech(
        "speaker folders", root, _readers(table, rows, speakers), tuple(utterances), dict(sorted(left_out.items()))
    )


def folders_at(depth: int, audio: Sequence[str]) -> list[str]:
    """The folders with audio in or under them. Those at the top have depth 1."""
    return sorted({"/".join(steps[:depth]) for file in audio if len(steps := file.split("/")) > depth})


def speaker_depth(root: Path, audio: Sequence[str], rows: Sequence[TableRow]) -> int:
    """The depth whose folders the table of speakers lists most fully. With no table it is the top."""
    if not rows:
        _doubt_the_top(root, audio)
        return 1
    listed = {speaker_key(row["speaker"]) for row in rows}

    def listed_share(depth: int) -> float:
        folders = folders_at(depth, audio)
        named = [found[0] for folder in folders if (found := [key for key in speaker_keys(folder) if key in listed])]
        # Sessions called 1 and 2 under every speaker are not the speakers 1 and 2.
        return len(set(named)) / len(folders)

    depth = max(range(1, max((file.count("/") for file in audio), default=0) + 1), key=listed_share, default=1)
    names = Counter(map(basename, folders_at(depth, audio)))
    if repeated := [name for name, count in names.items() if count > 1]:
        notify(
            f"{root}: several folders are called {name_some(repeated, 3)}, and each is taken as another speaker. "
            "If they are one person, join them."
        )
    return depth


def _doubt_the_top(root: Path, audio: Sequence[str]) -> None:
    top, below = folders_at(1, audio), folders_at(2, audio)
    parents = Counter(folder.partition("/")[0] for folder in below)
    if len(top) < 2 or not below:
        return
    settle = f"add speakers.csv, with the header `speaker` and a speaker's folder on each row, such as {below[0]}"
    if all(GROUP_NAME.fullmatch(fold(name)) for name in parents) and len(parents) == len(top):
        raise RightVoiceError(
            root,
            f"{name_some(top, 3)} look like groups of speakers, and each would be taken as one person",
            f"Name the folder that holds the speakers' folders, or {settle}",
        )
    if len(below) > len(parents):
        notify(
            f"{root}: each of {name_some(top, 3)} is taken as one person, and its sub-folders as sessions. "
            f"If the sub-folders are different people, {settle}."
        )


def _too_few_speakers(root: Path, speakers: Sequence[str], left_out: dict[str, str]) -> RightVoiceError:
    if speakers:
        return RightVoiceError(
            root,
            f"all its audio is under {speakers[0]}/, which makes one speaker",
            f"If the speakers' folders are inside it, name {root / speakers[0]}; otherwise add speakers",
        )
    return RightVoiceError(
        root, "its audio is not in sub-folders" if left_out else "it holds no audio that can be read", LAYOUT
    )


def _transcripts(root: Path, files: Sequence[str], audio: Sequence[str]) -> dict[str, str]:
    """From a text file of the same name, or else from the table."""
    texts = {}
    if table := find_table(root, files, "transcripts", TRANSCRIPT_COLUMNS):
        rows = rows_by_file(read_table(table, TRANSCRIPT_COLUMNS), audio_files(files))
        texts = {file: row["transcript"] for file, row in rows.items()}
    present = set(files)
    for file in audio:
        if beside := [name for suffix in TRANSCRIPT_SUFFIXES if (name := without_suffix(file) + suffix) in present]:
            texts[file] = read_text(root / beside[0])
    return {file: " ".join(text.split()) for file, text in texts.items()}


def _readers(table: Path | None, listed: Sequence[TableRow], speakers: Sequence[str]) -> tuple[Reader, ...]:
    rows = rows_by_speaker(listed, speakers)
    for row in rows.values():
        if read_sex(row["sex"]) is None and fold(row["sex"]) not in NO_SEX:
            raise row.error(f"the sex is {row['sex']!r}", "Write female, male or other, or leave it empty")
    if listed and "sex" not in listed[0]:
        notify(f"{table}: it has no column `sex`, so the speakers' sexes are recorded as unknown.")
    elif table and (unlisted := [speaker for speaker in speakers if speaker not in rows]):
        notify(f"{table}: it has no row for {name_some(unlisted, 3)}, whose sex is recorded as unknown.")
    return tuple(Reader(name, read_sex(rows[name]["sex"]) if name in rows else None, "all") for name in speakers)
