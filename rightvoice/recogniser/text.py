"""One spelling for what sounds the same, so that transcripts and recognised words can be compared."""

import re
import unicodedata
from collections.abc import Sequence

from num2words import num2words

from rightvoice.recogniser.base import Word

# These are written without spaces, so each character counts as a word.
UNSPACED_LANGUAGES = frozenset({"zh", "yue", "ja", "th", "lo", "my", "km"})

_SAID_AS = {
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
        "grey": "gray",
    },
    "de": {"dr": "doktor"},
    "es": {"sr": "señor", "sra": "señora", "dr": "doctor"},
    "fr": {"mme": "madame", "mlle": "mademoiselle", "dr": "docteur"},
}
_BRITISH_OUR = re.compile(r"(col|hon|fav|lab|neighb|hum|harb|parl|flav|behavi|endeav|splend|vap|rum|arm|od|vig)our")
_APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc`", "'"))
_ENGLISH_NUMBER = re.compile(r"(\$)?(\d{1,3}(?:,\d{3})+|\d+)(?:\.(\d+))?(?:(st|nd|rd|th)\b)?")
_LONGEST_NUMBER = 12


def normalise(text: str, language: str) -> list[str]:
    """Lower-case words without punctuation, with hyphens split and numbers spelt out. Doing it twice changes nothing.

    >>> normalise("Mr. O'Hara's well-known 2nd try, in 1905!", "en")
    ['mister', "o'hara's", 'well', 'known', 'second', 'try', 'in', 'nineteen', 'oh', 'five']
    >>> normalise("Über 21 Straßen", "de")
    ['über', 'einundzwanzig', 'strassen']
    """
    text = _spell_numbers(unicodedata.normalize("NFKC", text).lower().translate(_APOSTROPHES), language)
    text = unicodedata.normalize("NFKC", text.replace("i\u0307", "i").casefold())
    text = "".join(_letter_or_space(character) for character in text)
    if language in UNSPACED_LANGUAGES:
        return [character for character in text if character not in " '"]
    if language == "en":
        text = _BRITISH_OUR.sub(r"\1or", text)
    said_as = _SAID_AS.get(language, {})
    words = (word.strip("'") for word in text.split())
    return [part for word in words for part in said_as.get(word, word).split()]


def normalise_timed(words: Sequence[Word], language: str) -> list[Word]:
    """Normalise a recogniser's own words. One that becomes several shares its time among them, by their lengths.

    >>> normalise_timed([Word(" Ice-cream.", 1.0, 1.8)], "en")
    [Word(text='ice', start_s=1.0, end_s=1.3), Word(text='cream', start_s=1.3, end_s=1.8)]
    """
    timed = []
    for word in words:
        parts = normalise(word.text, language)
        letter_s = (word.end_s - word.start_s) / max(1, sum(map(len, parts)))
        start_s = word.start_s
        for part in parts:
            end_s = start_s + letter_s * len(part)
            timed.append(Word(part, round(start_s, 3), round(end_s, 3)))
            start_s = end_s
    return timed


def _letter_or_space(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] in "LMN" or character == "'":
        return character
    return "" if category == "Cf" else " "  # soft hyphens and joiners lie inside words


def _spell_numbers(text: str, language: str) -> str:
    if language != "en":
        text = re.sub(r"(?<=\d)[.,](?=\d{3}\b)", "", text)
        return re.sub(r"\d+", lambda match: f" {_spell(match[0], language)} ", text)
    text = text.replace("%", " percent ").replace("&", " and ")
    return _ENGLISH_NUMBER.sub(_spell_english, re.sub(r"(?<=\d):00\b", "", text))


def _spell_english(match: re.Match[str]) -> str:
    dollar, whole, decimals, ordinal = match.groups()
    is_year = len(whole) == 4 and 1100 <= int(whole) < 2100 and not (dollar or decimals)
    words = [_spell(whole.replace(",", ""), "en", "ordinal" if ordinal else "year" if is_year else "cardinal")]
    if decimals:
        words += ["point", *(_spell(digit, "en") for digit in decimals)]
    if dollar:
        words.append("dollar" if whole == "1" and not decimals else "dollars")
    return f" {' '.join(words)} "


def _spell(digits: str, language: str, form: str = "cardinal") -> str:
    """Digits stay digits in a language that num2words lacks."""
    if len(digits) > _LONGEST_NUMBER:
        return " ".join(_spell(digit, language) for digit in digits)
    try:
        return num2words(int(digits), lang=language, to=form)
    except (NotImplementedError, ArithmeticError, LookupError):
        return digits
