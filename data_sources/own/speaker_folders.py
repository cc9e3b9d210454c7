"""A user's own speech: `<speaker>/<audio>` or `<speaker>/<session>/<audio>`, with or without transcripts."""

from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.folders import audio_files, without_suffix
from rightvoice.data_sources.own.speaker_depth import folders_at, speaker_depth
from rightvoice.data_sources.own.tables import FILE_HEADERS, find_table, rows_by_file, rows_by_speaker
from rightvoice.data_sources.records import Reader, Speech, Utterance
from rightvoice.data_sources.sexes import read_sex
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.util.progress import notify
from rightvoice.util.tables import TableRow, fold, read_table
from rightvoice.util.text import read_text

SPEAKER_COLUMNS = {"speaker": ("speaker_id", "reader", "reader_id", "spk", "id", "name")}
SEX_COLUMNS = {"sex": ("gender",)}
TRANSCRIPT_COLUMNS = {"file": FILE_HEADERS, "transcript": ("text", "sentence", "transcription")}
TRANSCRIPT_SUFFIXES = (".normalized.txt", ".txt", ".TXT", ".lab")
NO_SEX = ("", "other", "unknown", "na", "none", "null", "nan", "x", "u", "nonbinary")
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
