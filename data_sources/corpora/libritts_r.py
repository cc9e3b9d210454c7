"""LibriTTS-R's readers, without the utterances whose restoration failed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from rightvoice.data_sources.corpora.libri_tree import index_tree, match_tree
from rightvoice.data_sources.corpus import Archive, Corpus, Part
from rightvoice.data_sources.records import Speech
from rightvoice.formats.text import read_lines, read_text
from rightvoice.util.progress import notify

UTTERANCE = re.compile(
    r"(?P<above>(?:.*/)?)(?P<reader>\d+)/(?P<chapter>\d+)/(?P<id>(?P=reader)_(?P=chapter)_\d{6}_\d{6})\.\w+"
)
UTTERANCE_ID = re.compile(r"\d+_\d+_\d{6}_\d{6}")
FAILED = "libritts_r_failed_speech_restoration_examples"
FAILED_LIST = "_bad_sample_list.txt"
OPENSLR_HOSTS = ("www.openslr.org", "openslr.trmal.net", "openslr.elda.org")


def _part(stem: str, md5: str, about_bytes: int, *other_md5s: str, tables: bool = False) -> Part:
    name = f"{stem}.tar.gz"
    url, *other_urls = (f"https://{host}/resources/141/{name}" for host in OPENSLR_HOSTS)
    archive = Archive(
        name,
        url,
        f"md5:{md5}",
        about_bytes,
        size_is_exact=False,
        other_urls=tuple(other_urls),
        other_checksums=tuple(f"md5:{other}" for other in other_md5s),
    )
    return Part((archive,), 6.0 if tables else 1.3, tables=tables)


TABLES = (
    # openslr.elda.org serves another doc.tar.gz, with the same tables of readers.
    _part("doc", "dad90f1b357625ce93d695b930977f7f", 318_000, "d39d343743b31ac5d70eadea6987ee67", tables=True),
    _part(FAILED, "43b616c18f317893cdf113af4d968de8", 106_000, tables=True),
)
CORPUS = Corpus(
    "libritts-r",
    "LibriTTS-R dev and test",
    "--speech",
    UTTERANCE,
    (
        *TABLES,
        _part("dev_clean", "2c1f5312914890634cc2d15783032ff3", 1_300_000_000),
        _part("dev_other", "62d3a80ad8a282b6f31b3904f0507e4f", 975_000_000),
        _part("test_clean", "4d373d453eb96c0691e598061bbafab7", 1_200_000_000),
        _part("test_other", "dbc0959d8bdb6d52200595cabc9995ae", 1_000_000_000),
    ),
)
# Its own key gives it its own folder: a build uses every reader of the tree it is given.
TRAINING = replace(
    CORPUS,
    key="libritts-r-train",
    title="LibriTTS-R train",
    parts=(
        *TABLES,
        _part("train_clean_100", "6df668d8f5f33e70876bfa33862ad02b", 8_100_000_000),
        _part("train_clean_360", "382eb3e64394b3da6a559f864339b22c", 29_000_000_000),
        _part("train_other_500", "a37a8e9f4fe79d20601639bf23d1add8", 46_800_000_000),
    ),
)


def load(folder: Path, files: Sequence[str]) -> Speech | None:
    """`None` if the files are not named and placed as in LibriTTS.

    LibriTTS has the same layout, so only LibriTTS-R's own read-me or lists of failures earn the tree its name.
    """
    matches = match_tree(UTTERANCE, folder, files)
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
