"""What a run covers, which runs may be ranked together, and what a reader must know of each."""

import shlex
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from msgspec.structs import replace

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import name_some
from rightvoice.scoring.stats.units import scored
from rightvoice.scoring.store.records import FLAG_CAVEATS, ItemScore, Scores, Signature, is_control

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

    @property
    def likeness(self) -> tuple[str, Scope, tuple[str, ...]]:
        """Equal for runs that were scored the same way on the same items, the VAD aside."""
        return cite(self.signature.with_vad(None)), self.scope, self.missing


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


def _fields(signature: Signature) -> dict[str, str]:
    return {
        "build": signature.build_id,
        "scorer": str(signature.scorer_version),
        "recogniser": signature.recogniser or "none",
        **dict(sorted(signature.settings.items())),
    }


def scope_of(build: Build, *, quick: bool) -> Scope:
    """`full` whenever the whole set is meant, as in a small build whose quick subset is all of it."""
    if build.info and build.info.rendered == "quick" and len(build) < _planned_items(build):
        return "quick"
    return "quick" if quick and len(build.select(quick=True)) < len(build) else "full"


def _planned_items(build: Build) -> int:
    counts = build.info.counts if build.info else None
    return counts.clips + counts.long + 3 * counts.swap_triples if counts else len(build)


def coverage(build: Build, scores: Scores, *, quick: bool) -> Coverage:
    quick = quick or scores.run.scope == "quick"
    expected = build.select(quick=quick)
    items = scored(scores, expected)
    have = {item.id for item in items}
    missing = tuple(item.id for item in expected if item.id not in have)
    return Coverage(scores, scope_of(build, quick=quick), items, missing)


def group_alike(runs: Sequence[Coverage]) -> list[list[Coverage]]:
    """Runs that may be ranked together. Whole runs come first, then full ones, then those with words."""
    groups: dict[object, list[Coverage]] = {}
    for run in runs:
        # A run without turn-taking metrics stands with the commonest VAD of those like it.
        vads = Counter(sorted(one.signature.vad for one in runs if one.signature.vad and one.likeness == run.likeness))
        vad = run.signature.vad or max(vads, key=vads.__getitem__, default=None)
        groups.setdefault((run.likeness, vad), []).append(run)

    def standing(group: list[Coverage]) -> tuple[bool, bool, bool, int, str]:
        first = group[0]
        return bool(first.missing), first.scope == "quick", not first.signature.recogniser, -len(group), first.name

    return sorted(groups.values(), key=standing)


def leading_run(runs: Sequence[Coverage]) -> Coverage:
    """The run that the others' signatures are held against: a system rather than a control, but one with words."""
    order = [
        next((run for run in group if run.signature.vad), group[0])
        for control in (False, True)
        for group in group_alike([run for run in runs if run.control == control])
    ]
    return next((run for run in order if run.signature.recogniser), order[0])


def unlike(run: Coverage, leading: Coverage, scope: Scope) -> Iterator[tuple[str, str]]:
    """Why a run does not stand with the report's leading one: a short caveat and a warning for each reason."""
    if run.missing:
        total = len(run.items) + len(run.missing)
        yield (
            "partial",
            f"No score for {len(run.missing)} of {total} items ({name_some(run.missing, 4)}). "
            "Its numbers are of the rest, and may flatter it.",
        )
    if run.scope != scope:
        yield "quick", "Scored on the quick subset only. `rightvoice report --quick` shows every system on those items."
    signature = run.signature
    if signature.vad and leading.signature.vad and signature.vad != leading.signature.vad:
        yield (
            "other VAD",
            f"Its turn-taking does not compare with {leading.name}'s: its VAD is {signature.vad}, "
            f"against {leading.signature.vad}.",
        )
    if leading.signature.recogniser and not signature.recogniser:
        yield (
            "no words",
            f"Scored without words. `{_score_command(run.scores)}`, with the others' --recogniser, adds them.",
        )
        signature = replace(signature, recogniser=leading.signature.recogniser, settings=leading.signature.settings)
    if changes := differences(signature, leading.signature):
        older = signature.scorer_version < leading.signature.scorer_version
        remedy = f" {rescoring(run.scores)}" if older else ""
        yield "other signature", f"Not scored as {leading.name} was: {'; '.join(changes)}.{remedy}"


def rescoring(scores: Scores) -> str:
    """What to do with the scores of an older scorer."""
    if scores.run.signature.recogniser:
        return f"Run `{_score_command(scores)}` again: its transcripts are reused."
    return f"Run `{_score_command(scores)} --no-words` again."


def _score_command(scores: Scores) -> str:
    run, outputs = scores.run, "" if is_control(scores) else " --outputs DIR"
    return f"rightvoice score --system {shlex.quote(run.system)}{outputs}{' --quick' if run.scope == 'quick' else ''}"


def said_once(warnings: Mapping[str, Sequence[str]]) -> list[str]:
    """Each warning after the names of all the systems that have it.

    >>> said_once({"a": ["Late.", "Late."], "b": ["Late.", "Loud."]})
    ['a, b: Late.', 'b: Loud.']
    """
    every = dict.fromkeys(warning for own in warnings.values() for warning in own)
    return [f"{', '.join(name for name, own in warnings.items() if warning in own)}: {warning}" for warning in every]


def own_notes(run: Coverage) -> tuple[list[str], list[str]]:
    """The caveats and warnings of a run by itself."""
    stored = run.scores.run
    caveats = [FLAG_CAVEATS[flag] for flag in stored.flags]
    if stored.info and not stored.info.uses_sample:
        caveats.append("no sample")
    failed = [run.scores.items[item_id] for item_id in run.missing if item_id in run.scores.items]
    warnings = list(stored.warnings)
    if failed:
        warnings.append(f"Scoring failed on {name_some((item.id for item in failed), 4)}: {failed[0].error}")
    return caveats, warnings
