"""One form for what sounds the same, so that transcripts and recognised words can be compared."""

import html
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

from rightvoice.recogniser.base import Word
from rightvoice.recogniser.languages.numerals import spell_numbers
from rightvoice.recogniser.languages.spelling import respelt

# These are written without spaces, so each character counts as a word.
UNSPACED_LANGUAGES = frozenset({"zh", "yue", "ja", "th", "lo", "my", "km"})

_BRACKETED = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|\+\+\w+\+\+")  # <unk>, [noise], {breath}, ++UM++
# Colour codes, CTM's null word, %HESITATION, !SIL, and the number of a pronunciation, as in the(2).
_NOT_A_WORD = re.compile(r"\x1b\[[\d;]*m|(?<!\S)@(?!\S)|(?<![^\s(])(?:%[A-Za-z]+|!SIL\b)|(?<=[^\s\d])\(\d+\)")
_APOSTROPHES = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc`", "'"))
_WORD_STARTS = (" ", "\u2581")  # Whisper's mark and SentencePiece's
_LONGEST_JOIN_S = 0.3
# Two pieces that are one word whatever their spaces say, as in CTM, which has none. A line feed stands between them.
_ONE_WORD = re.compile(
    r"\d\n[.,:]\d|[$£€]\n\d|\w\n(?:n't|'(?:s|t|d|m|re|ve|ll))\b|(?:\b[cdjlmnost]|qu)\n'\w", re.IGNORECASE
)
_ROUND = "ten|twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety|hundred"
_SMALL = "zero|one|two|three|four|five|six|seven|eight|nine|eleven|twelve|[a-z]+teen"
_UNIT = "dollar|pound|euro"
# What English words become beside each other, matched against the last few up to the end of a word.
_ENGLISH_PHRASES: tuple[tuple[re.Pattern[str], Callable[[re.Match[str]], str]], ...] = tuple(
    (re.compile(rf"(?<!\S){pattern}$"), rewritten)
    for pattern, rewritten in (
        (rf"({_SMALL}|{_ROUND}) ({_UNIT})s? (thousand|[mb]illion|trillion)", lambda m: f"{m[1]} {m[3]} {m[2]}s"),
        (rf"(thousand|[mb]illion|trillion) ({_UNIT})s \2s", lambda m: f"{m[1]} {m[2]}s"),
        (rf"({_ROUND}|thousand) s", lambda m: re.sub("y$", "ie", m[1]) + "s"),
        ("oh clock", lambda _: "o'clock"),
        ("per cent", lambda _: "percent"),
    )
)
_LONGEST_PHRASE = 3


def language_code(language: str) -> str:
    """Without a region or script: `pt-BR` is `pt`."""
    return language.lower().replace("_", "-").partition("-")[0]


def without_marks(text: str) -> str:
    """Less what other recognisers write that is not a word.

    >>> without_marks("<i>caf&eacute;</i> [noise] the(2) %HESITATION").split()
    ['café', 'the']
    """
    text = _BRACKETED.sub(" ", _NOT_A_WORD.sub("", text))
    return re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)


def normalise(text: str, language: str) -> list[str]:
    """Lower-case words without punctuation, with hyphens split and numbers spelt out.

    >>> normalise("Mr. O'Hara's well-known 2nd try, in 1905!", "en")
    ['mister', "o'hara's", 'well', 'known', 'second', 'try', 'in', 'nineteen', 'oh', 'five']
    >>> normalise("Über 21 Straßen", "de")
    ['über', 'einundzwanzig', 'strassen']
    """
    return [word.text for word in normalise_timed([Word(piece, 0.0, 0.0) for piece in text.split()], language)]


def normalise_timed(words: Sequence[Word], language: str) -> list[Word]:
    """Normalise words or word pieces. One that becomes several shares its time among them, by their lengths.

    >>> normalise_timed([Word(" Ice-cream.", 1.0, 1.8)], "en")
    [Word(text='ice', start_s=1.0, end_s=1.3), Word(text='cream', start_s=1.3, end_s=1.8)]
    """
    language = language_code(language)
    timed: list[Word] = []
    for whole in _joined(words, by_spaces=language not in UNSPACED_LANGUAGES):
        parts = [part for piece in _joined_within(whole.text) for part in _parts(piece, language)]
        for word in _sharing(parts, whole.start_s, whole.end_s):
            timed.append(word)
            if language == "en":
                _rewrite_last_phrase(timed)
    return timed


def _joined(pieces: Sequence[Word], *, by_spaces: bool) -> list[Word]:
    """Where a word's first piece begins with a space, a piece without one continues it."""
    words: list[Word] = []
    for piece in pieces:
        last = words[-1] if words else None
        if last is None or piece.text.startswith(_WORD_STARTS) or not _follows(last, piece):
            words.append(piece)
        elif (by_spaces and last.text.startswith(_WORD_STARTS)) or _is_one_word(last.text, piece.text):
            end_s = max(last.end_s, piece.end_s) if is_spoken(piece.text) else last.end_s
            words[-1] = Word(last.text + piece.text, last.start_s, end_s)
        else:
            words.append(piece)
    return words


def _joined_within(text: str) -> list[str]:
    """A segment of several words reads as those words do one by one."""
    pieces = [Word(piece, 0.0, 0.0) for piece in text.split()]
    return [word.text for word in _joined(pieces, by_spaces=False)]


def is_spoken(text: str) -> bool:
    """Whether it is more than punctuation."""
    return any(character.isalnum() or character in "%$£€" for character in text)


def _is_one_word(first: str, second: str) -> bool:
    return bool(_ONE_WORD.search(f"{first[-2:]}\n{second[:4]}".translate(_APOSTROPHES)))


def _follows(first: Word, second: Word) -> bool:
    return first.start_s <= second.start_s <= first.end_s + _LONGEST_JOIN_S


@lru_cache(maxsize=2**16)
def _parts(text: str, language: str) -> tuple[str, ...]:
    text = spell_numbers(unicodedata.normalize("NFKC", text).lower().translate(_APOSTROPHES), language)
    text = unicodedata.normalize("NFKC", text.replace("i\u0307", "i").casefold())
    text = "".join(_letter_or_space(character) for character in text)
    words = [c for c in text if c not in " '"] if language in UNSPACED_LANGUAGES else text.split()
    return tuple(part for word in words for part in respelt(word.strip("'"), language))


def _letter_or_space(character: str) -> str:
    category = unicodedata.category(character)
    if category[0] in "LMN" or character == "'":
        return character
    return "" if category == "Cf" else " "  # soft hyphens and joiners lie inside words


def _sharing(parts: Sequence[str], start_s: float, end_s: float) -> list[Word]:
    letter_s = (end_s - start_s) / max(1, sum(map(len, parts)))
    words = []
    for part in parts:
        end_s = start_s + letter_s * len(part)
        words.append(Word(part, round(start_s, 3), round(end_s, 3)))
        start_s = end_s
    return words


def _rewrite_last_phrase(words: list[Word]) -> None:
    """A phrase never spans a pause, which is where utterances are cut."""
    first = len(words) - 1
    while first > max(0, len(words) - _LONGEST_PHRASE) and _follows(words[first - 1], words[first]):
        first -= 1
    text = " ".join(word.text for word in words[first:])
    for pattern, rewritten in _ENGLISH_PHRASES:
        if match := pattern.search(text):
            count = len(match[0].split())
            words[-count:] = _sharing(rewritten(match).split(), words[-count].start_s, words[-1].end_s)
            return
