"""One language of a Common Voice release: `clips/` and the tables beside it."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from posixpath import basename

from rightvoice.data_sources.folders import is_junk, without_suffix
from rightvoice.data_sources.records import Reader, Speech, Utterance, read_sex
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.tables import TableRow, read_table
from rightvoice.util.progress import notify, progress_bar

# `validated.tsv` holds all of the other three.
TABLE_CHOICES = (("validated.tsv",), ("train.tsv", "dev.tsv", "test.tsv"))
COLUMNS = {"client_id": (), "path": (), "sentence": ()}
RELEASE_DEPTH = 2
# The builder decodes every clip it is given, and a release can have two million.
MOST_READERS = 160
MOST_CLIPS_EACH = 150
SHORT_ID = 16


def load(folder: Path) -> Speech | None:
    """`None` if no release is there. `clips/` is never listed: that alone can take minutes."""
    roots = list(_find_languages(folder, RELEASE_DEPTH))
    if not roots:
        return None
    if len(roots) > 1:
        names = name_some(root.relative_to(folder).as_posix() for root in roots)
        raise RightVoiceError(folder, f"it holds several Common Voice sets: {names}", "Name one of them")
    root = roots[0]
    counts: Counter[str] = Counter()
    sexes: dict[str, set[str]] = defaultdict(set)
    for row in _rows(root):
        counts[row["client_id"]] += 1
        if sex := read_sex(row["gender"]):
            sexes[row["client_id"]].add(sex)
    # One account that gives both sexes is probably two people.
    sex_of = {client: "".join(sexes.get(client, ())) for client in counts if len(sexes.get(client, ())) < 2}
    clients = _choose(counts, sex_of)
    short = len({client[:SHORT_ID] for client in clients}) == len(clients)
    reader_of = {client: client[:SHORT_ID] if short else client for client in clients}
    utterances, left_out = _utterances(root, reader_of)
    speaking = {utterance.reader for utterance in utterances}
    readers = [Reader(name, read_sex(sex_of[client]), "all") for client, name in reader_of.items() if name in speaking]
    if len(utterances) + len(left_out) < counts.total():
        notify(
            f"{root}: using {len(utterances):,} of {counts.total():,} clips, from {len(readers):,} of {len(counts):,} "
            "speakers (docs/own-data.md)."
        )
    official = all(utterance.id.startswith("common_voice_") for utterance in utterances)
    name = "Common Voice" if official else "speech in Common Voice's layout"
    return Speech(name, root, tuple(sorted(readers, key=lambda reader: reader.id)), utterances, left_out)


def _tables(root: Path) -> list[Path]:
    present = ([root / name for name in names if (root / name).is_file()] for names in TABLE_CHOICES)
    return next(filter(None, present), [])


def _find_languages(folder: Path, depth: int) -> Iterator[Path]:
    if (folder / "clips").is_dir() and _tables(folder):
        yield folder
    elif depth:
        for child in sorted(folder.iterdir()):
            if not is_junk(child.name) and child.is_dir():
                yield from _find_languages(child, depth - 1)


def _rows(root: Path) -> Iterator[TableRow]:
    with progress_bar("Reading Common Voice's table", None, "row") as bar:
        for table in _tables(root):
            for row in read_table(table, COLUMNS, {"gender": ("sex",)}):
                bar.update()
                if row["client_id"] and row["path"]:
                    yield row


def _choose(counts: Counter[str], sex_of: dict[str, str]) -> list[str]:
    """The speakers with the most clips, women and men in turn, then those who gave neither."""
    ranked = sorted(sex_of, key=lambda client: (-counts[client], client))
    women, men, others = ([client for client in ranked if sex_of[client] == sex] for sex in ("female", "male", ""))
    return [*(client for pair in zip_longest(women, men) for client in pair if client), *others][:MOST_READERS]


def _utterances(root: Path, reader_of: dict[str, str]) -> tuple[tuple[Utterance, ...], dict[str, str]]:
    sentences: dict[str, dict[str, str]] = defaultdict(dict)
    for row in _rows(root):
        if row["client_id"] in reader_of:
            name = basename(row["path"].replace("\\", "/"))
            sentences[reader_of[row["client_id"]]][name if "." in name else f"{name}.mp3"] = row["sentence"]
    utterances: dict[str, Utterance] = {}
    left_out = {}
    for reader in sorted(sentences):
        for name in heapq.nsmallest(MOST_CLIPS_EACH, sentences[reader]):
            key = without_suffix(name)
            candidates = (f"clips/{name}", f"clips/{key}.wav", f"clips/{key}.flac")
            if file := next((file for file in candidates if (root / file).is_file()), None):
                transcript = " ".join(sentences[reader][name].split()) or None
                utterances.setdefault(key, Utterance(key, reader, "", file, transcript))
            else:
                left_out[key] = "the file is missing"
    return tuple(utterances[key] for key in sorted(utterances)), dict(sorted(left_out.items()))
