"""What a run covers, and which runs may be compared."""

import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import quote

from msgspec.structs import replace

from rightvoice.dataset.items import Build, Item
from rightvoice.scoring.stats.intervals import TallyTable
from rightvoice.scoring.stats.units import KEYS, QUANTILES, Unit, is_long, scored, tally_table, units_of
from rightvoice.scoring.store.records import ItemScore, Scores, Signature, is_control

Scope = Literal["quick", "full"]


@dataclass(frozen=True)
class Coverage:
    """A run within one report: its scored items, and the ids in its scope that have no score."""

    scores: Scores
    scope: Scope
    items: list[Item]
    missing: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.scores.run.system

    @property
    def control(self) -> bool:
        return is_control(self.scores)

    @property
    def signature(self) -> Signature:
        return self.scores.run.signature

    @cached_property
    def words(self) -> str | None:
        """Equal for runs whose words have one recogniser and one reference."""
        return cite(replace(self.signature.with_vad(None), scorer_version=0)) if self.signature.recogniser else None

    @cached_property
    def likeness(self) -> tuple[str, Scope, tuple[str, ...]]:
        """Equal for runs that one scorer measured on the same items, words and turns aside."""
        return cite(_without_words(self.signature.with_vad(None))), self.scope, self.missing

    @cached_property
    def units(self) -> list[Unit]:
        return units_of(self.items, self.scores.items)

    @cached_property
    def table(self) -> TallyTable:
        return tally_table(self.units)

    @cached_property
    def measured(self) -> set[str]:
        """The keys of the metrics that any of its items has."""
        defined = self.table.denominators.sum(axis=0)
        return {key for at, key in enumerate(KEYS) if defined[QUANTILES[key].column if key in QUANTILES else at]}

    @property
    def of_long_files(self) -> bool:
        """Clips give a run's figures, unless the set has only long files."""
        return {unit.kind for unit in self.units} - {"swap"} == {"long"}

    def value(self, key: str) -> float | None:
        """Of a metric that is pooled from tallies."""
        return self.table.rows(is_long(self.units) == self.of_long_files).values[KEYS.index(key)]

    def of(self, items: Iterable[Item]) -> "Coverage":
        """The same run, as if the set had only these items."""
        ids = {item.id for item in items}
        kept, missing = [item for item in self.items if item.id in ids], tuple(filter(ids.__contains__, self.missing))
        return self if len(kept) == len(self.items) else Coverage(self.scores, self.scope, kept, missing)


def item_values(score: ItemScore) -> dict[str, float]:
    return {key: total / count for key, (total, count) in score.tallies.items() if count}


def cite(signature: Signature) -> str:
    """The signature as one string.

    >>> cite(Signature("4f1c", 1, None, {}))
    'rightvoice|build:4f1c|scorer:1|recogniser:none'
    """
    fields = (f"{key}:{quote(value, safe='/:,=+@;()')}" for key, value in _fields(signature).items())
    return "|".join(("rightvoice", *fields))


def differences(a: Signature, b: Signature) -> list[str]:
    """Each field that differs, with both values. The VAD's is left out: it bears only on the turn-taking metrics."""
    left, right = _fields(a.with_vad(None)), _fields(b.with_vad(None))
    return [
        f"{key} is {left.get(key, 'unset')} against {right.get(key, 'unset')}"
        for key in left | right
        if left.get(key) != right.get(key)
    ]


def conflicts(a: Signature, b: Signature) -> list[str]:
    """The differences that forbid a comparison. A run without words compares with any on what they share."""
    return differences(a, b) if a.recogniser and b.recogniser else differences(_without_words(a), _without_words(b))


def _without_words(signature: Signature) -> Signature:
    settings = {key: value for key, value in signature.settings.items() if key in ("stems", "vad")}
    return replace(signature, recogniser=None, settings=settings)


def _fields(signature: Signature) -> dict[str, str]:
    return {
        "build": signature.build_id,
        "scorer": str(signature.scorer_version),
        "recogniser": signature.recogniser or "none",
        **dict(sorted(signature.settings.items())),
    }


def scope_of(build: Build, *, quick: bool) -> Scope:
    """`full` whenever the whole set is meant, as in a small build whose quick subset is all of it."""
    return "quick" if build.partial or (quick and len(build.select(quick=True)) < len(build)) else "full"


def coverage(build: Build, scores: Scores, *, quick: bool) -> Coverage:
    quick = quick or scores.run.scope == "quick"
    expected = build.select(quick=quick)
    items = scored(scores, expected)
    have = {item.id for item in items}
    missing = tuple(item.id for item in expected if item.id not in have)
    return Coverage(scores, scope_of(build, quick=quick), items, missing)


def group_alike(runs: Sequence[Coverage]) -> list[list[Coverage]]:
    """Runs that may be ranked together. Whole runs come first, then full ones, then the larger group."""
    groups: dict[object, list[Coverage]] = {}
    for run in runs:
        # A run without words or turns stands with the commonest recogniser and VAD of those like it.
        like = [one for one in runs if one.likeness == run.likeness]
        words = run.words or _commonest(one.words for one in like)
        vad = run.signature.vad or _commonest(one.signature.vad for one in like if one.words in (words, None))
        groups.setdefault((run.likeness, words, vad), []).append(run)

    def standing(group: list[Coverage]) -> tuple[bool, bool, int, int, str]:
        first = group[0]
        return bool(first.missing), first.scope == "quick", -len(group), -first.signature.scorer_version, first.name

    return sorted(groups.values(), key=standing)


def _commonest(values: Iterable[str | None]) -> str | None:
    counts = Counter(sorted(filter(None, values)))
    return max(counts, key=counts.__getitem__, default=None)


def leading_run(runs: Sequence[Coverage]) -> Coverage:
    """The run that the others' signatures are held against: of the first systems, the one with most measured."""
    first = group_alike([run for run in runs if not run.control] or runs)[0]
    return max(first, key=lambda run: (bool(run.words), bool(run.signature.vad)))


def rescoring(scores: Scores) -> str:
    """What to do with the scores of an older scorer."""
    return f"Run `{score_command(scores)}{'' if scores.run.signature.recogniser else ' --no-words'}` again."


def score_command(scores: Scores) -> str:
    run, outputs = scores.run, "" if is_control(scores) else " --outputs DIR"
    return f"rightvoice score --system {shlex.quote(run.system)}{outputs}{' --quick' if run.scope == 'quick' else ''}"
