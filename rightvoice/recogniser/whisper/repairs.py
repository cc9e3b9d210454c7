"""Whisper's known faults, found from its output alone: overruns, loops, stretched and crammed words, and gaps."""

from collections.abc import Sequence
from itertools import groupby

from rightvoice.recogniser.base import Word
from rightvoice.recogniser.text import is_spoken

_LONGEST_LOOP = 40
_WORD_S = 0.2
_LETTER_S = 0.07
_DIGIT_S = 0.4
_SYLLABLE_S = 0.25
_NO_TIME_S = 0.03
_CRAMMED_RUN = 3
_LAST_STATES = 25


def within_audio(tokens: Sequence[int], first_timestamp: int, states: int) -> Sequence[int]:
    """Up to the first segment that follows another and starts in the audio's last half second, or later.

    Whisper sometimes misses the end, and goes on with words of its own.

    >>> within_audio([1000, 7, 1100, 1100, 8, 1190, 1190, 9, 1400], first_timestamp=1000, states=200)
    [1000, 7, 1100, 1100, 8, 1190]
    """
    late = first_timestamp + max(states - _LAST_STATES, 0)
    after = (at for at in range(1, len(tokens)) if tokens[at - 1] >= first_timestamp and tokens[at] >= late)
    return tokens[: next(after, None)]


def without_loops(tokens: Sequence[int]) -> list[int]:
    """Keep one of anything said four times running, or three times if it is four tokens or longer.

    >>> without_loops([7, 1, 2, 1, 2, 1, 2, 1, 2, 1, 9]), without_loops([5, 5, 5, 9])
    ([7, 1, 2, 9], [5, 5, 5, 9])
    """
    kept: list[int] = []
    start = 0
    while start < len(tokens):
        period, length = _loop_at(tokens, start)
        kept += tokens[start : start + period]
        start += length
    return kept


def _loop_at(tokens: Sequence[int], start: int) -> tuple[int, int]:
    """The period and whole length of the loop that starts here; without one, a single token."""
    for period in range(1, _LONGEST_LOOP + 1):
        end = start + period
        while end < len(tokens) and tokens[end] == tokens[end - period]:
            end += 1
        if end - start >= period * (3 if period >= 4 else 4):
            return period, end - start
    return 1, 1


def plausible(words: Sequence[Word]) -> list[Word]:
    """Without runs of words that the alignment found no time for, and with each word `shortened`."""
    runs = ((crammed, list(run)) for crammed, run in groupby(words, lambda w: w.end_s - w.start_s < _NO_TIME_S))
    kept = (word for crammed, run in runs if not crammed or len(run) < _CRAMMED_RUN for word in run)
    return [shortened(word) for word in kept if is_spoken(word.text)]


def shortened(word: Word) -> Word:
    """No longer than it takes to say. The alignment gives a silence to the word after it, so the start moves.

    >>> shortened(Word(" so,", 7.9, 12.4))
    Word(text=' so,', start_s=12.06, end_s=12.4)
    """
    return Word(word.text, max(word.start_s, round(word.end_s - _longest_s(word.text), 3)), word.end_s)


def _longest_s(text: str) -> float:
    # From Hiragana upwards, a character is a syllable or more.
    letters = (_DIGIT_S if c.isdigit() else _SYLLABLE_S if c >= "\u3040" else _LETTER_S for c in text if c.isalnum())
    return _WORD_S + sum(letters)


def wordless(words: Sequence[Word], start_s: float, end_s: float, shortest_s: float) -> list[tuple[float, float]]:
    """The stretches of at least `shortest_s` before, between and after `words`."""
    starts = [start_s, *(word.end_s for word in words)]
    ends = [*(word.start_s for word in words), end_s]
    return [(start, end) for start, end in zip(starts, ends, strict=True) if end - start >= shortest_s]
