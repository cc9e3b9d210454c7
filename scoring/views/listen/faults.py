"""Which wrong words are a system's doing. A recogniser errs on clean speech too, and the oracle's words show where."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from rightvoice.scoring.metrics.alignment import TOLERANCE_S
from rightvoice.scoring.store.records import Mark, MarkedWord, Scores

ORACLE = "oracle"
FAULTS: dict[Mark, str] = {"partner": "leaked", "bystander": "leaked", "lost": "lost", "invented": "invented"}


@dataclass(frozen=True)
class JudgedWord:
    """`in_oracle` is true of a fault that the transcript of the clean target has too."""

    word: MarkedWord
    in_oracle: bool

    @property
    def fault(self) -> str | None:
        """What the system did to it, if anything."""
        return None if self.in_oracle else FAULTS.get(self.word.mark)


def has_words(scores: Scores) -> bool:
    """The signature is not enough: scores may come without their words."""
    return any(item.words for item in scores.items.values())


def heard_alike(scores: Scores, oracle: Scores | None) -> Scores | None:
    """The oracle, if its words can be held against these: one recogniser must have written both."""
    if oracle is None or oracle is scores or not has_words(oracle):
        return None
    own, theirs = scores.run.signature, oracle.run.signature
    return oracle if (own.recogniser, own.settings) == (theirs.recogniser, theirs.settings) else None


def judge(words: Sequence[MarkedWord], oracle_words: Sequence[MarkedWord]) -> list[JudgedWord]:
    """In order of time. Each of the oracle's faults excuses one of the system's at most."""
    spare = [word for word in oracle_words if word.mark in FAULTS]
    judged = []
    for word in sorted(words, key=lambda word: word.start_s):
        twin = next((other for other in spare if _same_fault(word, other)), None) if word.mark in FAULTS else None
        if twin:
            spare.remove(twin)
        judged.append(JudgedWord(word, twin is not None))
    return judged


def count_faults(words: Sequence[JudgedWord]) -> Counter[str]:
    return Counter(word.fault for word in words if word.fault)


def _same_fault(word: MarkedWord, other: MarkedWord) -> bool:
    # A hard word is seldom misheard the same way twice, so an invented one need only be at the same place.
    alike = word.mark == other.mark and (word.mark == "invented" or word.text == other.text)
    return alike and abs(word.start_s + word.end_s - other.start_s - other.end_s) / 2 <= TOLERANCE_S
