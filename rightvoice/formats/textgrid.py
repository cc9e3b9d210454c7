"""Praat's TextGrid, in its long or short text form. A tier of intervals is a speaker."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from rightvoice.errors import RightVoiceError
from rightvoice.formats.text import read_text
from rightvoice.formats.timed_text import Segment, are_names, seconds

# Praat itself reads only the quoted texts and the numbers that stand alone. All else is a comment.
_TOKEN = re.compile(r'"((?:[^"]|"")*)"|!.*|(?<![^\s=])([-+]?[\d.][\d.eE+-]*)(?!\S)')
# An aligner calls its tiers `words` and `phones`, or `anna - words` and `anna - phones`.
_WORDS_TIER = re.compile(r"(?:(.*) - )?(words?|text|transcript|utterances?|sentences?|silences|speech)", re.I)
_OTHER_TIER = re.compile(r"(.* - )?(phones?|phonemes?|syllables?|comments?|notes?)", re.I)
_NAMES_TIER = re.compile(r"speakers?|diari[sz]ation", re.I)
_PAUSES = ("", "silent", "sil", "sp", "non-speech")
_SAVE = "Save it from Praat as a text file"


def read_textgrid(path: Path) -> Iterator[Segment]:
    """Of several tiers for one speaker, the finest is taken. One that only marks where they talk has no text."""
    by_speaker: dict[str, list[Segment]] = {}
    for name, intervals in _tiers(path):
        spoken = [each for each in intervals if each.text not in _PAUSES]
        texts = [each.text or "" for each in spoken]
        if _NAMES_TIER.fullmatch(name) and are_names(texts):
            yield from (each._replace(speaker=each.text or "", text=None) for each in spoken)
            return
        speaker = (words[1] or "") if (words := _WORDS_TIER.fullmatch(name)) else name
        if not _OTHER_TIER.fullmatch(name) and len(spoken) > len(by_speaker.get(speaker, ())):
            only_marks = set(texts) <= {name, "sounding", "speech", "x"}
            by_speaker[speaker] = [e._replace(speaker=speaker, text=None if only_marks else e.text) for e in spoken]
    for own in by_speaker.values():
        yield from own


def _tiers(path: Path) -> Iterator[tuple[str, list[Segment]]]:
    found = (token for token in _TOKEN.finditer(read_text(path)) if token.lastindex)
    tokens = (token[2] or token[1].replace('""', '"').strip() for token in found)

    def take(count: int) -> list[str]:
        if len(taken := list(islice(tokens, count))) < count:
            raise RightVoiceError(path, "it is not a whole TextGrid", _SAVE)
        return taken

    def counted(text: str) -> range:
        if not text.isdecimal() or len(text) > 9:
            raise RightVoiceError(path, f"it has {text[:40]!r} where a TextGrid has a count", _SAVE)
        return range(1, int(text) + 1)

    _, kind, _, _, tiers = take(5)
    if kind != "TextGrid":
        raise RightVoiceError(path, "it is not a TextGrid", _SAVE)
    for _ in counted(tiers):
        kind, name, _, _, size = take(5)
        intervals = []
        for number in counted(size):
            where, fields = f"{path}, tier {name}, interval {number}", take(3 if kind == "IntervalTier" else 2)
            if kind == "IntervalTier":
                start_s, end_s = (
                    seconds(fields[at], edge, where, signed=True) for at, edge in enumerate(("start", "end"))
                )
                intervals.append(Segment("", start_s, end_s, fields[2], where))
        yield name, intervals
