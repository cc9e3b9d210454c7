"""A user's own speech: `<speaker>/<audio>` or `<speaker>/<session>/<audio>`, with or without transcripts."""

from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.folders import audio_files, without_suffix
from rightvoice.data_sources.own.tables import FILE_HEADERS, find_table, rows_by_file, rows_by_speaker
from rightvoice.data_sources.records import Reader, Speech, Utterance
from rightvoice.data_sources.sexes import read_sex
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.util.progress import notify
from rightvoice.util.tables import fold, read_table
from rightvoice.util.text import read_text

SPEAKER_COLUMNS = {"speaker": ("speaker_id", "reader", "reader_id", "spk", "id", "name"), "sex": ("gender",)}
TRANSCRIPT_COLUMNS = {"file": FILE_HEADERS, "transcript": ("text", "sentence", "transcription")}
TRANSCRIPT_SUFFIXES = (".normalized.txt", ".txt", ".TXT", ".lab")
UNREAD_SUFFIXES = (".m4a", ".aac", ".wma", ".webm", ".mp4", ".amr")
NO_SEX = ("", "other", "unknown", "na", "none", "null", "nan", "x", "u", "nonbinary")
LAYOUT = "Arrange it as <speaker>/<audio>, or name a LibriSpeech, LibriTTS-R or Common Voice tree"


def load(root: Path, files: Sequence[str]) -> Speech:
    left_out = {file: "its format is not read" for file in files if file.lower().endswith(UNREAD_SUFFIXES)}
    chosen: dict[str, str] = {}
    for file in audio_files(files):
        if "/" not in file:
            left_out[file] = "it is not in a speaker's folder"
        elif chosen.setdefault(without_suffix(file), file) != file:
            left_out[file] = "it is there in another format too"
    speakers = sorted({key.partition("/")[0] for key in chosen})
    if len(speakers) < 2:
        raise _too_few_speakers(root, speakers, left_out)
    transcripts = _transcripts(root, files, list(chosen.values()))
    utterances = []
    for key in sorted(chosen):
        speaker, *session, _ = key.split("/")
        utterances.append(Utterance(key, speaker, "/".join(session), chosen[key], transcripts.get(chosen[key]) or None))
    return Speech(
        "speaker folders", root, _readers(root, files, speakers), tuple(utterances), dict(sorted(left_out.items()))
    )


def _too_few_speakers(root: Path, speakers: Sequence[str], left_out: dict[str, str]) -> RightVoiceError:
    if speakers:
        return RightVoiceError(
            root,
            f"all its audio is under {speakers[0]}/, which makes one speaker",
            f"If the speakers' folders are inside it, name {root / speakers[0]}; otherwise add speakers",
        )
    if unread := [file for file in left_out if file.lower().endswith(UNREAD_SUFFIXES)]:
        return RightVoiceError(root, f"the format of {name_some(unread, 2)} is not read", "Convert to WAV or FLAC")
    return RightVoiceError(root, "its audio is not in sub-folders" if left_out else "it holds no audio", LAYOUT)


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


def _readers(root: Path, files: Sequence[str], speakers: Sequence[str]) -> tuple[Reader, ...]:
    table = find_table(root, files, "speakers", SPEAKER_COLUMNS)
    rows = rows_by_speaker(read_table(table, SPEAKER_COLUMNS), speakers) if table else {}
    for row in rows.values():
        if read_sex(row["sex"]) is None and fold(row["sex"]) not in NO_SEX:
            raise row.error(f"the sex is {row['sex']!r}", "Write female, male or other, or leave it empty")
    if table and (unlisted := [speaker for speaker in speakers if speaker not in rows]):
        notify(f"{table}: it has no row for {name_some(unlisted, 3)}, whose sex is recorded as unknown.")
    return tuple(Reader(name, read_sex(rows[name]["sex"]) if name in rows else None, "all") for name in speakers)
