"""LibriTTS-R's dev and test readers, without the utterances whose restoration failed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rightvoice.data_sources.corpora.libri_tree import index_tree, match_tree
from rightvoice.data_sources.corpus import Archive, Corpus, Part
from rightvoice.data_sources.records import Speech
from rightvoice.util.progress import notify
from rightvoice.util.text import read_lines, read_text

UTTERANCE = re.compile(
    r"(?P<above>(?:.*/)?)(?P<reader>\d+)/(?P<chapter>\d+)/(?P<id>(?P=reader)_(?P=chapter)_\d{6}_\d{6})\.\w+"
)
UTTERANCE_ID = re.compile(r"\d+_\d+_\d{6}_\d{6}")
FAILED = "libritts_r_failed_speech_restoration_examples"
FAILED_LIST = "_bad_sample_list.txt"


def _part(stem: str, md5: str, about_bytes: int, *, tables: bool = False) -> Part:
    url = f"https://www.openslr.org/resources/141/{stem}.tar.gz"
    archive = Archive(f"{stem}.tar.gz", url, f"md5:{md5}", about_bytes, size_is_exact=False)
    return Part((archive,), 6.0 if tables else 1.3, tables=tables)


CORPUS = Corpus(
    "libritts-r",
    "LibriTTS-R dev and test",
    "--speech",
    UTTERANCE,
    (
        _part("doc", "dad90f1b357625ce93d695b930977f7f", 318_000, tables=True),
        _part(FAILED, "43b616c18f317893cdf113af4d968de8", 106_000, tables=True),
        _part("dev_clean", "2c1f5312914890634cc2d15783032ff3", 1_300_000_000),
        _part("dev_other", "62d3a80ad8a282b6f31b3904f0507e4f", 975_000_000),
        _part("test_clean", "4d373d453eb96c0691e598061bbafab7", 1_200_000_000),
        _part("test_other", "dbc0959d8bdb6d52200595cabc9995ae", 1_000_000_000),
    ),
)


def load(folder: Path, files: Sequence[str]) -> Speech | None:
    """`None` if the files are not named and placed as in LibriTTS.

    LibriTTS has the same layout, so only LibriTTS-R's own read-me or lists of failures earn the tree its name.
    """
    matches = match_tree(UTTERANCE, files)
    if not matches:
        return None
    speech = index_tree("LibriTTS or LibriTTS-R", folder, matches, _transcripts)
    trees = {(folder / above).resolve().parent for above in {match["above"] for match in matches}}
    lists = [folder / file for file in files if file.endswith(FAILED_LIST)]
    for tree in trees:
        lists += [
            path for place in (tree, tree / FAILED, tree.parent / FAILED) for path in place.glob(f"*{FAILED_LIST}")
        ]
    restored = any((tree / "README_libritts_r.txt").is_file() for tree in trees)
    if not restored and any((tree / "README_libritts.txt").is_file() for tree in trees):
        return replace(speech, name="LibriTTS")
    if not lists:
        notify(f"{speech.root}: no *{FAILED_LIST} is there, so LibriTTS-R's failed restorations are not left out.")
    failed = {utterance for path in set(lists) for utterance in UTTERANCE_ID.findall(read_text(path))}
    kept = tuple(utterance for utterance in speech.utterances if utterance.id not in failed)
    speaking = {utterance.reader for utterance in kept}
    return replace(
        speech,
        name="LibriTTS-R" if restored or lists else speech.name,
        readers=tuple(reader for reader in speech.readers if reader.id in speaking),
        utterances=kept,
        left_out={utterance.id: "its restoration failed" for utterance in speech.utterances if utterance.id in failed},
    )


def _transcripts(folder: Path, reader: str, chapter: str) -> dict[str, str]:
    """The normalised text. Quotes in the table are unbalanced, so it is split on tabs alone."""
    table = folder / f"{reader}_{chapter}.trans.tsv"
    rows = [line.split("\t") for line in read_lines(table)] if table.is_file() else []
    texts = {row[0]: row[-1].strip() for row in rows if len(row) > 1}
    for path in folder.glob("*.normalized.txt"):
        if (utterance := path.name.partition(".")[0]) not in texts:
            texts[utterance] = read_text(path).strip()
    return texts
