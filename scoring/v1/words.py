"""Words as the published measures count them: after Whisper's English normaliser, and by plain edit distance."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any

from rapidfuzz.distance import Levenshtein

from rightvoice.dataset.items import Item
from rightvoice.dataset.published_set import utterance_words
from rightvoice.recogniser.base import Word

WRONG_VOICE_WITHIN_S = 1.0
# whisper-normalizer has these rules, and Whisper itself does not.
_NOT_WHISPERS = (r"\bkinda\b", r"\bsorta\b", r"\bdunno\b", r"\bcause\b")


@dataclass(frozen=True)
class V1WordErrors:
    edits: int
    wrong_voice: int


def reference_words(item: Item, timings: Path) -> tuple[list[Word], list[Word]]:
    """The target's words and all other voices', in order and on the item's clock."""
    target: list[Word] = []
    others: list[Word] = []
    for turn in sorted(item.turns, key=lambda turn: turn.start_s):
        for phrase in turn.phrases:
            shift_s = phrase.start_s - phrase.source_start_s
            (target if turn.role == "target" else others).extend(
                Word(word.text, word.start_s + shift_s, word.end_s + shift_s)
                for word in normalised(utterance_words(timings, phrase))
            )
    return target, others


def normalised(words: Sequence[Word]) -> list[Word]:
    """The text is normalised whole, since a rule can span words. A new word has the span of those that it came from.

    >>> words = normalised([Word("Don't,", 0, 1), Word("twenty", 1, 2), Word("six.", 2, 3)])
    >>> [(word.text, word.start_s) for word in words]
    [('do', 0), ('not', 0), ('26', 1)]
    """
    whole = _normaliser()(" ".join(word.text for word in words)).split()
    single = [Word(text, word.start_s, word.end_s) for word in words for text in _normalised_alone(word.text)]
    timed: list[Word] = []
    changes = Levenshtein.opcodes([word.text for word in single], whole)
    for equal, run in groupby(changes, key=lambda change: change.tag == "equal"):
        first, *rest = run
        last = rest[-1] if rest else first
        sources = single[first.src_start : last.src_end]
        if not equal:
            near = sources or timed[-1:] or words[:1]
            sources = [Word(text, near[0].start_s, near[-1].end_s) for text in whole[first.dest_start : last.dest_end]]
        timed += sources
    return timed


def word_errors(target: Sequence[Word], others: Iterable[Word], hypothesis: Sequence[Word]) -> V1WordErrors:
    """A substituted or inserted word is a wrong voice's if that said it nearby. They pair off, the closest first."""
    edits = Levenshtein.editops([word.text for word in target], [word.text for word in hypothesis])
    extra: dict[str, list[int]] = {}
    for edit in (edit for edit in edits if edit.tag != "delete"):
        extra.setdefault(hypothesis[edit.dest_pos].text, []).append(edit.dest_pos)
    pairs = sorted(
        (round(abs(hypothesis[own].middle_s - other.middle_s), 6), own, place)
        for place, other in enumerate(others)
        for own in extra.get(other.text, ())
    )
    paired: dict[int, int] = {}
    for distance_s, own, place in pairs:
        if distance_s <= WRONG_VOICE_WITHIN_S and own not in paired and place not in paired.values():
            paired[own] = place
    return V1WordErrors(len(edits), len(paired))


@lru_cache(maxsize=2**16)
def _normalised_alone(text: str) -> tuple[str, ...]:
    return tuple(_normaliser()(text).split())


@cache
def _normaliser() -> Any:
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser = EnglishTextNormalizer()
    normaliser.replacers = {old: new for old, new in normaliser.replacers.items() if old not in _NOT_WHISPERS}
    return normaliser
