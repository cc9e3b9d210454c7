"""What LibriSpeech and LibriTTS-R share: `<subset>/<reader>/<chapter>/` folders, and a table of the readers."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from rightvoice.data_sources.folders import audio_files
from rightvoice.data_sources.records import Reader, Speech, Utterance, read_sex
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.formats.text import read_text
from rightvoice.util.progress import notify

SUBSET = re.compile(r"(dev|test|train)[-_](clean|other)")
READER_ROW = re.compile(r"^(\d+) *[|\t] *([FM]) *[|\t] *(dev|test|train)", re.MULTILINE)
READER_TABLES = ("SPEAKERS.TXT", "SPEAKERS.txt", "speakers.tsv")


def match_tree(utterance: re.Pattern[str], folder: Path, files: Sequence[str]) -> list[re.Match[str]]:
    """The audio that fits the pattern, or none where most does not: a user's folder may hold a borrowed reader."""
    audio = audio_files(files)
    matches = [match for file in audio if (match := utterance.fullmatch(file))]
    if 2 * len(matches) <= len(audio):
        return []
    if others := [file for file in audio if not utterance.fullmatch(file)]:
        notify(
            f"{folder}: most of it is laid out as a known corpus, so {counted(len(others), 'audio file')} named "
            f"otherwise will not be used: {name_some(others, 3)}. To use all, rename the corpus's files."
        )
    return matches


def index_tree(
    name: str,
    folder: Path,
    matches: Sequence[re.Match[str]],
    read_transcripts: Callable[[Path, str, str], Mapping[str, str]],
) -> Speech:
    """`matches` are audio paths with groups `above`, `reader`, `chapter` and `id`.

    The root is the deepest folder that holds every reader, so the tree and any folder above it give the same records.
    """
    common = posixpath.commonpath([match["above"] for match in matches])
    root = folder / common
    transcripts: dict[Path, Mapping[str, str]] = {}
    utterances: dict[str, Utterance] = {}
    subset_folders: dict[str, Path] = {}
    for match in matches:
        file = match.string.removeprefix(f"{common}/")
        if twin := utterances.get(match["id"]):
            raise RightVoiceError(
                root, f"utterance {twin.id} is there twice, as {twin.file} and {file}", "Name a folder with one copy"
            )
        chapter = (root / file).parent
        if chapter not in transcripts:
            transcripts[chapter] = read_transcripts(chapter, match["reader"], match["chapter"])
        transcript = transcripts[chapter].get(match["id"]) or None
        utterances[match["id"]] = Utterance(match["id"], match["reader"], match["chapter"], file, transcript)
        subset_folders.setdefault(match["reader"], folder / match["above"])
    readers = _readers(subset_folders)
    if not any(reader.sex for reader in readers):
        notify(f"{root}: no SPEAKERS.TXT or speakers.tsv lies beside the subsets, so the readers' sexes are unknown.")
    return Speech(name, root, readers, tuple(utterances[key] for key in sorted(utterances)), {})


def _readers(subset_folders: Mapping[str, Path]) -> tuple[Reader, ...]:
    tables = {folder: _reader_table(folder) for folder in set(subset_folders.values())}
    readers = []
    for reader_id, folder in sorted(subset_folders.items()):
        named = SUBSET.match(folder.resolve().name)
        readers.append(tables[folder].get(reader_id) or Reader(reader_id, None, named[1] if named else "all"))
    return tuple(readers)


def _reader_table(subset_folder: Path) -> dict[str, Reader]:
    # A pattern, not `tables`: the header is a comment, and one reader's name holds the delimiter.
    for folder in (subset_folder, subset_folder.parent, subset_folder.resolve().parent):
        for name in READER_TABLES:
            if (folder / name).is_file() and (rows := READER_ROW.findall(read_text(folder / name))):
                return {reader: Reader(reader, read_sex(sex), subset) for reader, sex, subset in rows}
    return {}
