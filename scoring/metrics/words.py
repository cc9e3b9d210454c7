"""Whose words an output holds.

Each word of the hypothesis is the target's, a partner's, a bystander's, ambiguous or invented. Which spoken words count
is settled by the item alone, so every system is judged on the same ones: a word is left out if the other side said it
within a second, since one transcribed word could then match both, or if its utterance is suspect.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import TypeVar

from msgspec.structs import replace

from rightvoice.dataset.manifest import Role
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.alignment import (
    TOLERANCE_S,
    SpokenWord,
    errors_by_kind,
    match,
    midpoint_bounds,
    spelt_as,
)
from rightvoice.scoring.store.records import Mark, MarkedWord, Tallies

Span = tuple[float, float]
AnyWord = TypeVar("AnyWord", bound=Word)

_ROLES: tuple[Role, ...] = ("target", "partner", "bystander")
_CHANCE_SHIFTS = (0.25, 0.5, 0.75)
_SUSPECT_MARGIN_S = 0.25


@dataclass(frozen=True)
class ReferenceTranscript:
    """What was said in an item. `other_speech` is when other voices say words that count."""

    words: tuple[SpokenWord, ...]
    other_speech: tuple[Span, ...]
    suspect_speech: tuple[Span, ...]
    duration_s: float


@dataclass(frozen=True)
class Attribution:
    """`found` holds each spoken word that counts, with whether it was transcribed. `doubtful` words are no errors."""

    hypothesis: tuple[MarkedWord, ...]
    found: tuple[tuple[SpokenWord, bool], ...]
    doubtful: frozenset[int]

    def marked(self) -> tuple[MarkedWord, ...]:
        lost = [_marked(word, "lost") for word, matched in self.found if word.role == "target" and not matched]
        return tuple(sorted([*self.hypothesis, *lost], key=lambda word: word.start_s))


def between(reference: ReferenceTranscript, start_s: float, end_s: float) -> ReferenceTranscript:
    """The reference for an output that covers only this stretch of the item.

    Words that are not wholly inside it count for nobody, and nor does what is transcribed in a word that its edge cuts.
    """

    def inside(word: Word) -> bool:
        return start_s <= max(word.start_s, 0) and min(word.end_s, reference.duration_s) <= end_s

    cut = [word for word in reference.words if not inside(word) and word.start_s < end_s and start_s < word.end_s]
    spans = ((max(first_s, start_s), min(last_s, end_s)) for first_s, last_s in reference.other_speech)
    return ReferenceTranscript(
        words=tuple(word if inside(word) else replace(word, suspect=True) for word in reference.words),
        other_speech=tuple(span for span in spans if span[0] < span[1]),
        suspect_speech=(*reference.suspect_speech, *((word.start_s, word.end_s) for word in cut)),
        duration_s=max(0.0, end_s - start_s),
    )


def attribute(reference: ReferenceTranscript, hypothesis: Sequence[Word]) -> Attribution:
    """Match the target's words, then each other reader's among the words that are left."""
    hypothesis = _in_order(spelt_as(_voices(reference.words), _in_order(hypothesis)))
    shared = _spoken_by_both(reference.words)
    owners = _owners(reference.words, hypothesis)
    marks: list[Mark] = []
    doubtful = set()
    for index, word in enumerate(hypothesis):
        owner = owners.get(index)
        if owner.suspect if owner else _during(word.middle_s, reference.suspect_speech):
            doubtful.add(index)
        marks.append("ambiguous" if index in doubtful or owner in shared else owner.role if owner else "invented")
    matched = {id(word) for word in owners.values()}  # by identity: a recogniser may give two words one text and time
    return Attribution(
        hypothesis=tuple(_marked(word, mark) for word, mark in zip(hypothesis, marks, strict=True)),
        found=tuple((word, id(word) in matched) for word in reference.words if not word.suspect and word not in shared),
        doubtful=frozenset(doubtful),
    )


def rate_tallies(attribution: Attribution, within: Callable[[float], bool] = lambda _: True) -> Tallies:
    """The shares of spoken words that were transcribed, among those whose midpoints are `within` a part of the item."""
    tallies: Tallies = {}
    for word, matched in attribution.found:
        if within(word.middle_s):
            for key in _rates_of(word):
                hits, total = tallies.get(key, (0, 0))
                tallies[key] = (hits + matched, total + 1)
    return tallies


def word_tallies(reference: ReferenceTranscript, attribution: Attribution) -> Tallies:
    """Every word metric of a whole item."""
    tallies = rate_tallies(attribution)
    invented = sum(word.mark == "invented" for word in attribution.hypothesis)
    tallies["invented_per_min"] = (invented, reference.duration_s / 60)
    if "wrong_voice_rate" in tallies:
        wrong, spoken = tallies["wrong_voice_rate"]
        tallies["wrong_voice_per_min"] = (wrong, sum(end_s - start_s for start_s, end_s in reference.other_speech) / 60)
        tallies["wrong_voice_chance_rate"] = (_chance_matches(attribution, reference.duration_s), spoken)
    if target := _in_order([word for word in reference.words if word.role == "target" and not word.suspect]):
        counted = (word for index, word in enumerate(attribution.hypothesis) if index not in attribution.doubtful)
        errors = errors_by_kind(target, list(map(_plain, counted)))
        tallies["target_wer"] = (sum(errors), len(target))
        tallies["target_insertion_rate"] = (errors.insertions, len(target))
        tallies["target_deletion_rate"] = (errors.deletions, len(target))
        tallies["target_substitution_rate"] = (errors.substitutions, len(target))
    return tallies


def _rates_of(word: SpokenWord) -> list[str]:
    if word.role != "target":
        return ["wrong_voice_rate", f"wrong_voice_{word.role}_rate"]
    return ["target_word_recall"] + ["first_word_recall"] * word.first + ["backchannel_recall"] * word.backchannel


def _voices(spoken: Sequence[SpokenWord]) -> list[list[SpokenWord]]:
    """Each one's words in order, the target's first."""
    by_voice = defaultdict(list)
    for word in _in_order(spoken):
        by_voice[_ROLES.index(word.role), word.reader].append(word)
    return [words for _, words in sorted(by_voice.items())]


def _owners(spoken: Sequence[SpokenWord], hypothesis: Sequence[Word]) -> dict[int, SpokenWord]:
    """The spoken word behind each word of the hypothesis that has one."""
    owners: dict[int, SpokenWord] = {}
    for words in _voices(spoken):
        free = [index for index in range(len(hypothesis)) if index not in owners]
        owners |= {free[j]: words[i] for i, j in match(words, [hypothesis[index] for index in free])}
    return owners


def _spoken_by_both(spoken: Sequence[SpokenWord]) -> set[SpokenWord]:
    bounds: dict[tuple[str, bool], list[Span]] = defaultdict(list)
    for word in _in_order(spoken):
        bounds[word.text, word.role == "target"].append(midpoint_bounds(word))
    reached = {key: list(accumulate((latest_s for _, latest_s in own), max)) for key, own in bounds.items()}

    def has_twin(word: SpokenWord) -> bool:
        key, (earliest_s, latest_s) = (word.text, word.role != "target"), midpoint_bounds(word)
        theirs = bounds.get(key, [])
        nearest = bisect_left(reached.get(key, []), earliest_s - 2 * TOLERANCE_S)
        return nearest < len(theirs) and theirs[nearest][0] <= latest_s + 2 * TOLERANCE_S

    return set(filter(has_twin, spoken))


def _chance_matches(attribution: Attribution, duration_s: float) -> float:
    """How many of the other voices' words would be found had the output's stray words come at unrelated times."""
    others = [word for word, _ in attribution.found if word.role != "target"]
    stray = [_plain(word) for word in attribution.hypothesis if word.mark not in ("target", "ambiguous")]
    matches = 0
    for share in _CHANCE_SHIFTS if stray and others else ():
        times = [(word.middle_s + share * duration_s) % duration_s for word in stray]
        moved = [Word(word.text, time_s, time_s) for word, time_s in zip(stray, times, strict=True)]
        matches += len(_owners(others, _in_order(moved)))
    return matches / len(_CHANCE_SHIFTS)


def _during(time_s: float, spans: Sequence[Span]) -> bool:
    return any(start_s - _SUSPECT_MARGIN_S <= time_s <= end_s + _SUSPECT_MARGIN_S for start_s, end_s in spans)


def _in_order(words: Sequence[AnyWord]) -> list[AnyWord]:
    """The words of one label stay together."""
    return sorted(words, key=midpoint_bounds)


def _marked(word: Word, mark: Mark) -> MarkedWord:
    return MarkedWord(word.text, word.start_s, word.end_s, mark)


def _plain(word: MarkedWord) -> Word:
    return Word(word.text, word.start_s, word.end_s)
