"""Gives each item its readers: always the least used ones who can play the part."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from rightvoice.builder.material.speech_bank import ReaderSpeech, SpeechBank
from rightvoice.util.streams import stream


@dataclass(frozen=True)
class Cast:
    """`talkers` is the target, or who stands in for them, then the partner. `absent` is only enrolled."""

    talkers: tuple[ReaderSpeech, ...]
    absent: ReaderSpeech | None


class Casting:
    def __init__(self, bank: SpeechBank, seed: int) -> None:
        self._bank = bank
        self._seed = seed
        self._as_target: Counter[ReaderSpeech] = Counter()
        self._as_partner: Counter[ReaderSpeech] = Counter()
        self._together: Counter[frozenset[ReaderSpeech]] = Counter()
        self._best_pairs_s = {same_sex: self._two_largest_capacities(same_sex) for same_sex in (False, True)}

    def can_cast(self, quota: str, needs_s: Sequence[float]) -> bool:
        most, least = max(needs_s), min(needs_s)
        return any(first >= most and second >= least for first, second in self._best_pairs_s[quota == "same_sex"])

    def cast(self, index: int, quota: str, needs_s: Sequence[float]) -> Cast:
        """Only for needs that `can_cast` allows."""
        readers = list(self._bank.readers.values())
        shuffled = [readers[each] for each in stream(self._seed, index, "readers").permutation(len(readers))]
        is_absent = quota in ("absent", "long_absent")
        for target in sorted(shuffled, key=self._as_target.__getitem__):
            others = [each for each in shuffled if each is not target and each.reader.subset == target.reader.subset]
            others.sort(key=lambda each: (self._as_partner[each] // 2, self._together[frozenset((target, each))]))
            if quota == "same_sex":
                others = [each for each in others if each.reader.sex and each.reader.sex == target.reader.sex]
            talkers = _talkers(others if is_absent else [target], others, needs_s)
            if talkers is None:
                continue
            talkers = talkers[:1] if quota == "target_alone" else talkers
            self._as_target[target] += 1
            for partner in (each for each in talkers if each is not target):
                self._as_partner[partner] += 1
                self._together[frozenset((target, partner))] += 1
            if quota == "swap":
                return Cast(talkers, next(each for each in others if each not in talkers))
            return Cast(talkers, target if is_absent else None)
        raise AssertionError(f"no readers for item {index}, though can_cast allowed it")

    def _two_largest_capacities(self, same_sex: bool) -> list[list[float]]:
        groups = defaultdict(list)
        for speech in self._bank.readers.values():
            if speech.reader.sex or not same_sex:
                groups[speech.reader.subset, same_sex and speech.reader.sex].append(speech.capacity_s)
        return [sorted(group, reverse=True)[:2] for group in groups.values() if len(group) > 1]


def _talkers(
    firsts: Sequence[ReaderSpeech], seconds: Sequence[ReaderSpeech], needs_s: Sequence[float]
) -> tuple[ReaderSpeech, ...] | None:
    able = [each for each in seconds if each.capacity_s >= needs_s[1]]
    pairs = ((first, second) for first in firsts if first.capacity_s >= needs_s[0] for second in able)
    return next((pair for pair in pairs if pair[0] is not pair[1]), None)
