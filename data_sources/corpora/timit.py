"""A TIMIT tree. Its top folders are dialect regions, which would otherwise pass for speakers."""

import re
from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.corpora.libri_tree import match_tree
from rightvoice.data_sources.records import Reader, Speech, Utterance, read_sex
from rightvoice.formats.text import read_text

UTTERANCE = re.compile(
    r"(?P<stem>(?:.*/)?DR[1-8]/(?P<reader>[FM][A-Z]{3}\d)/(?P<sentence>S[AIX]\d+))(?:\.\w+)+", re.IGNORECASE
)
SAMPLE_RANGE = re.compile(r"^\s*\d+\s+\d+\s")


def load(folder: Path, files: Sequence[str]) -> Speech | None:
    """`None` if the files are not named and placed as in TIMIT."""
    matches = match_tree(UTTERANCE, folder, files)
    if not matches:
        return None
    texts = {file.lower(): file for file in files if file.lower().endswith(".txt")}
    readers, utterances, left_out = {}, {}, {}
    for match in matches:
        reader = match["reader"].upper()
        key = f"{reader}/{match['sentence'].upper()}"
        if key in utterances:
            left_out[match.string] = "it is a second copy of its sentence"
            continue
        text = texts.get(f"{match['stem'].lower()}.txt")
        transcript = SAMPLE_RANGE.sub("", read_text(folder / text)).strip() if text else None
        utterances[key] = Utterance(key, reader, "", match.string, transcript or None)
        subset = (folder / match.string).parents[2].name.lower()
        readers[reader] = Reader(reader, read_sex(reader[0]), subset if subset in ("train", "test") else "all")
    return Speech(
        "TIMIT",
        folder,
        tuple(readers[key] for key in sorted(readers)),
        tuple(utterances[key] for key in sorted(utterances)),
        left_out,
    )
