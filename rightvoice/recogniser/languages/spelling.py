"""One spelling for each word. A word's spelling never depends on its neighbours, so a cut phrase reads as it did whole.

Whisper's own normaliser lends only its table of British spellings. The rest of it deletes "mm-hmm" and "uh", joins
number words across any pause, and keeps no times.
"""

import re
import warnings
from functools import cache
from typing import Any

from rightvoice.util.progress import hide_compile_warnings

_SPOKEN_AS = {
    "en": {
        "mr": "mister",
        "mrs": "missus",
        "ms": "miss",
        "dr": "doctor",
        "st": "saint",
        "prof": "professor",
        "capt": "captain",
        "jr": "junior",
        "etc": "et cetera",
        "ok": "okay",
        "o": "oh",
        "alright": "all right",
        "cannot": "can not",
        "anyone": "any one",
        "everyone": "every one",
        "someone": "some one",
        "today": "to day",
        "tonight": "to night",
        "tomorrow": "to morrow",
        "goodbye": "good bye",
        "gonna": "going to",
        "wanna": "want to",
        "mhm": "mm hmm",
        "mmhmm": "mm hmm",
        "mmm": "mm",
        "hm": "hmm",
        "uhhuh": "uh huh",
    },
    "de": {"dr": "doktor"},
    "es": {"sr": "señor", "sra": "señora", "dr": "doctor"},
    "fr": {"mme": "madame", "mlle": "mademoiselle", "dr": "docteur"},
}
_BRITISH_OUR = re.compile(r"(col|hon|fav|lab|neighb|hum|harb|parl|flav|behavi|endeav|splend|vap|rum|arm|od|vig)our")
_CHINESE = frozenset({"zh", "yue"})


def respelt(word: str, language: str) -> list[str]:
    """The word or words that a lower-case word is compared as.

    >>> respelt("centre's", "en"), respelt("etc", "en"), respelt("這", "zh")
    (["center's"], ['et', 'cetera'], ['这'])
    """
    if language in _CHINESE:
        return [_simplified(word)]
    if spoken_as := _SPOKEN_AS.get(language, {}).get(word):
        return spoken_as.split()
    if language == "en":
        stem, apostrophe, ending = _BRITISH_OUR.sub(r"\1or", word).partition("'")
        word = _american().get(stem, stem) + apostrophe + ending
    return [word] if word else []


@cache
def _american() -> dict[str, str]:
    with warnings.catch_warnings():
        hide_compile_warnings()
        from whisper_normalizer.english import EnglishSpellingNormalizer

    # One entry of the table ends in an HTML tag.
    pairs = (
        [_BRITISH_OUR.sub(r"\1or", word.removesuffix("</span>")) for word in pair]
        for pair in EnglishSpellingNormalizer().mapping.items()
    )
    return {british: american for british, american in pairs if american.isalpha()}


@cache
def _simplified(character: str) -> str:
    # OpenCC leaves 著, which Taiwan writes for 着. A few of its results can be simplified once more.
    simpler = "着" if character == "著" else _opencc().convert(character)
    return character if simpler == character else _opencc().convert(simpler)


@cache
def _opencc() -> Any:
    from opencc import OpenCC

    return OpenCC("t2s")
