"""Matching a hypothesis to a reference: one to one, in order, and with midpoints less than 0.5 s apart.

A word that people labelled has no known midpoint: it may lie anywhere in its label, be that the word's own or a whole
segment's. Both sequences must be in the order said. Only pairs that close are visited, so the time is linear.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from rightvoice.dataset.manifest import Role
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.languages.homophones import sound_of

TOLERANCE_S = 0.5
# Words exactly 0.5 s apart are no pair, as in MeetEval, whichever way their times were rounded to binary.
_REACH_S = TOLERANCE_S - 1e-9
_NEARNESS = 1e-6  # breaks ties in favour of the nearer word, and can never outweigh a pair


class SpokenWord(Word, frozen=True):
    """A word of the mixture. `first` marks the target's first word after a silence. `label_s` is its label's span."""

    role: Role
    reader: str
    first: bool = False
    backchannel: bool = False
    suspect: bool = False
    label_s: tuple[float, float] | None = None


class WordErrors(NamedTuple):
    insertions: int
    deletions: int
    substitutions: int


class _Chain(NamedTuple):
    worth: float
    pair: tuple[int, int]
    earlier: "_Chain | None"


def midpoint_bounds(word: Word) -> tuple[float, float]:
    """The earliest and the latest that a word's midpoint can be."""
    return word.label_s if isinstance(word, SpokenWord) and word.label_s else (word.middle_s, word.middle_s)


def spelt_as(voices: Sequence[Sequence[Word]], hypothesis: Sequence[Word]) -> list[Word]:
    """The hypothesis, spelt as the nearby words of any voice are where they sound the same. Earlier voices go first.

    >>> voice = [Word("any", 0, 0.75), Word("thing", 0.75, 2), Word("there", 2, 3), Word("upstairs", 3, 5)]
    >>> hypothesis = [Word("anything", 0, 2), Word("their", 2, 3), Word("up", 3, 4), Word("stairs", 4, 5)]
    >>> spelt_as([voice], hypothesis) == voice
    True
    """
    single: dict[str, list[Word]] = defaultdict(list)
    pairs: dict[str, list[tuple[Word, Word]]] = defaultdict(list)
    for voice in voices:
        for word in voice:
            single[sound_of(word.text)].append(word)
        for first, second in pairwise(voice):
            pairs[first.text + second.text].append((first, second))

    def spelling(word: Word) -> str | None:
        texts = [other.text for other in single.get(sound_of(word.text), ()) if _is_near(other, word)]
        return word.text if word.text in texts else next(iter(texts), None)

    spelt: list[Word] = []
    for word in hypothesis:
        last, text = spelt[-1] if spelt else word, spelling(word)
        joined = Word(last.text + word.text, last.start_s, word.end_s)
        if spelt and (whole := spelling(joined)) and not (text and spelling(last)):
            spelt[-1] = Word(whole, joined.start_s, joined.end_s)
        elif not text and (split := _split(word, pairs.get(word.text, ()))):
            spelt += split
        else:
            spelt.append(Word(text or word.text, word.start_s, word.end_s))
    return spelt


def _split(word: Word, pairs: Iterable[tuple[Word, Word]]) -> list[Word]:
    """Into two that were said at its time, if there are such."""
    for first, second in pairs:
        edge_s = round(word.start_s + (word.end_s - word.start_s) * len(first.text) / len(word.text), 3)
        halves = [Word(first.text, word.start_s, edge_s), Word(second.text, edge_s, word.end_s)]
        if _is_near(first, halves[0]) and _is_near(second, halves[1]):
            return halves
    return []


def _is_near(reference: Word, word: Word) -> bool:
    earliest_s, latest_s = midpoint_bounds(reference)
    return earliest_s - _REACH_S <= word.middle_s <= latest_s + _REACH_S


def match(reference: Sequence[Word], hypothesis: Sequence[Word]) -> list[tuple[int, int]]:
    """As many pairs of equal words as there can be, as (index in `reference`, index in `hypothesis`).

    >>> match([Word("a", 0, 1), Word("b", 1, 2), Word("c", 2, 3)], [Word("b", 1.2, 2), Word("c", 5, 6)])
    [(1, 0)]
    """
    return _best_pairs(reference, hypothesis, substitute=False)


def word_errors(reference: Sequence[Word], hypothesis: Sequence[Word]) -> int:
    """The fewest insertions, deletions and substitutions, where only words close in time may be paired.

    >>> word_errors([Word("a", 0, 1), Word("b", 1, 2)], [Word("x", 0, 1), Word("b", 5, 6)])
    3
    """
    return sum(errors_by_kind(reference, hypothesis))


def errors_by_kind(reference: Sequence[Word], hypothesis: Sequence[Word]) -> WordErrors:
    pairs = _best_pairs(reference, hypothesis, substitute=True)
    substitutions = sum(reference[i].text != hypothesis[j].text for i, j in pairs)
    return WordErrors(len(hypothesis) - len(pairs), len(reference) - len(pairs), substitutions)


def _best_pairs(reference: Sequence[Word], hypothesis: Sequence[Word], *, substitute: bool) -> list[tuple[int, int]]:
    """An equal pair saves two edits and an unequal one saves one. `best[j]` is the best chain in `hypothesis[:j]`."""
    times = [word.middle_s for word in hypothesis]
    best = [_Chain(0.0, (-1, -1), None)]
    for i, word in enumerate(reference):
        middle_s, (earliest_s, latest_s) = word.middle_s, midpoint_bounds(word)
        first, stop = bisect_left(times, earliest_s - _REACH_S), bisect_right(times, latest_s + _REACH_S)
        best.extend(best[-1:] * (stop + 1 - len(best)))
        before = best[first]
        for j in range(first, stop):
            winner = best[j] if best[j].worth > best[j + 1].worth else best[j + 1]
            saved = 2 if hypothesis[j].text == word.text else int(substitute)
            worth = before.worth + saved - _NEARNESS * abs(times[j] - middle_s)
            if saved and worth > winner.worth:
                winner = _Chain(worth, (i, j), before)
            before, best[j + 1] = best[j + 1], winner
        for j in range(stop + 1, len(best)):  # an earlier word's label reached further
            best[j] = best[stop] if best[stop].worth > best[j].worth else best[j]
    pairs = []
    chain = best[-1]
    while chain.earlier is not None:
        pairs.append(chain.pair)
        chain = chain.earlier
    return pairs[::-1]
