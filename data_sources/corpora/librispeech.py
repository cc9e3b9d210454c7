"""A LibriSpeech tree. It is never fetched: it stands in for LibriTTS-R where a user already has it."""

import re
from collections.abc import Sequence
from pathlib import Path

from rightvoice.data_sources.corpora.libri_tree import index_tree, match_tree
from rightvoice.data_sources.records import Speech
from rightvoice.formats.text import read_lines

UTTERANCE = re.compile(
    r"(?P<above>(?:.*/)?)(?P<reader>\d+)/(?P<chapter>\d+)/(?P<id>(?P=reader)-(?P=chapter)-\d{4})\.\w+"
)


def load(folder: Path, files: Sequence[str]) -> Speech | None:
    """`None` if the files are not named and placed as in LibriSpeech."""
    matches = match_tree(UTTERANCE, folder, files)
    return index_tree("LibriSpeech", folder, matches, _transcripts) if matches else None


def _transcripts(folder: Path, reader: str, chapter: str) -> dict[str, str]:
    path = folder / f"{reader}-{chapter}.trans.txt"
    rows = [line.strip().partition(" ") for line in read_lines(path)] if path.is_file() else []
    return {utterance: text.strip() for utterance, _, text in rows}
