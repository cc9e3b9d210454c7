"""The one paired comparison of two systems. Every "better", order and pick comes from it.

The deciding metrics on clips and on long files, and the count of collapsed items, are one family of tests, and give the
verdict. All buckets are another, and only inform.
"""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from rightvoice.errors import RightVoiceError
from rightvoice.scoring.judge.collapses import Collapses, find_collapses
from rightvoice.scoring.judge.corroboration import corroborated
from rightvoice.scoring.judge.findings import Difference, Differences, Finding, differences, with_findings
from rightvoice.scoring.metrics.catalogue import COLLAPSE_KEY, DEFAULT_MARGINS, METRICS, TURN_KEYS, Metric
from rightvoice.scoring.stats.coverage import Coverage
from rightvoice.scoring.stats.intervals import ALPHA, TallyTable
from rightvoice.scoring.stats.units import KEYS, SWAP_KEYS, Mask, Unit, bucket_cells, is_long

Verdict = Literal["better", "worse", "mixed", "no clear difference"]
Margins = Mapping[str, float | None]

INTELLIGIBILITY = "estoi"
# Up to this, a loss in a share is small.
SMALL_SHARE = 0.05
# Against the mixture, no system wins that loses this much of it, though that is under its margin.
LESS_INTELLIGIBLE = 0.01


@dataclass(frozen=True)
class Change:
    """One metric's difference, on clips or on long files."""

    key: str
    cell: Difference
    on_long_files: bool = False

    @property
    def loss(self) -> float:
        return -METRICS[self.key].improvement(self.cell.value)


@dataclass(frozen=True)
class Paired:
    """B against A, on the units that both have. `metrics` are those that decide, each with its margin here.

    `left_out` would decide too, if the two shared them, and `chosen` are the keys whose margins the user gave.
    `unmeasured_in_b` counts, by key, the units that only A has a deciding metric on.
    """

    a: Coverage
    b: Coverage
    units: Sequence[Unit]
    tables: tuple[TallyTable, TallyTable]
    metrics: Mapping[str, Metric]
    left_out: tuple[str, ...]
    chosen: frozenset[str]
    clips: Differences
    long: Differences
    collapses: Collapses
    unmeasured_in_a: Mapping[str, int]
    unmeasured_in_b: Mapping[str, int]

    @property
    def dropped_by_a(self) -> tuple[str, ...]:
        return tuple(sorted({*self.a.missing} - {*self.b.missing}))

    @property
    def dropped_by_b(self) -> tuple[str, ...]:
        """The items that only A has a score for."""
        return tuple(sorted({*self.b.missing} - {*self.a.missing}))

    @cached_property
    def changes(self) -> list[Change]:
        """Of each deciding metric that was measured."""
        tables = ((self.clips, False), (self.long, True))
        return [
            Change(key, table[key], long) for table, long in tables for key in self.metrics if _measured(table, key)
        ]

    def found(self, finding: Finding) -> list[Change]:
        return [change for change in self.changes if change.cell.finding == finding]

    @property
    def gains_something(self) -> bool:
        return bool(self.found("better")) or self.collapses.finding == "better"

    @property
    def loses_something(self) -> bool:
        return bool(self.found("worse") or self.dropped_by_b) or self.collapses.finding == "worse"

    @property
    def possible_losses(self) -> list[Change]:
        """Silence leaks nothing, so these rule out a win: the target is down by a margin, though within chance.

        Where B is clearly more intelligible on the same items, chance is the likelier cause of a small one.
        """
        clearer = {change.on_long_files for change in self.found("better") if change.key == INTELLIGIBILITY}

        def counts(change: Change) -> bool:
            least = self.metrics[change.key].margin or 0.0
            if change.key == INTELLIGIBILITY and self.a.name == "mixture":
                least = min(least, LESS_INTELLIGIBLE)
            excused = change.on_long_files in clearer and change.loss <= SMALL_SHARE
            return change.loss > 0 and change.loss >= least and not excused

        unclear = (change for change in self.changes if change.cell.finding != "worse")
        return [change for change in unclear if METRICS[change.key].guards_target and counts(change)]

    @property
    def target_unmeasured(self) -> bool:
        guards = {key for key, metric in self.metrics.items() if metric.guards_target}
        return bool(guards) and guards.isdisjoint(change.key for change in self.changes)

    @property
    def verdict(self) -> Verdict:
        doubted = bool(self.possible_losses or self.unmeasured_in_b or self.target_unmeasured)
        return verdict_of(gains=self.gains_something, loses=self.loses_something, doubted=doubted)

    def wins_among(self, rivals: int) -> bool:
        """Whether B's surest gain still holds when any of so many comparisons could have shown one."""
        p_values = [change.cell.p_adjusted for change in self.found("better")]
        p_values += [self.collapses.p_adjusted] * (self.collapses.finding == "better")
        return any((p_value or 0.0) * rivals < ALPHA for p_value in p_values)

    @property
    def main(self) -> Differences:
        return self.long if self.a.of_long_files else self.clips

    @property
    def thin(self) -> bool:
        return all(cell.thin for cell in self.main.values())

    @property
    def same(self) -> bool:
        """Whether the two are equal on every item, in all that is compared."""
        a, b = self.tables
        return np.array_equal(a.numerators, b.numerators) and np.array_equal(a.denominators, b.denominators)

    def by_bucket(self) -> Iterator[tuple[str, str, Differences]]:
        cells = list(bucket_cells(self.units))
        tables, _ = with_findings([_differences(self.tables, rows) for _, _, rows in cells], self.metrics.values())
        for (bucket, label, _), table in zip(cells, tables, strict=True):
            yield bucket, label, corroborated(table, self.chosen, waveforms_kept=_keep_waveform(self.a, self.b))


def pair(a: Coverage, b: Coverage, margins: Margins | None = None) -> Paired:
    """`margins` change the defaults by key, and `None` there stops a metric from deciding."""
    chosen = frozenset(key for key, margin in (margins or {}).items() if margin is not None)
    wanted = _margins(margins or {})
    collapse_margin = wanted.pop(COLLAPSE_KEY, None)
    shared = shared_keys(a, b)
    unshared = (a.measured | b.measured) - shared
    if shared.isdisjoint(TURN_KEYS):
        unshared |= chosen.intersection(TURN_KEYS)
    left_out = tuple(key for key in wanted if key in unshared)
    metrics = {key: dataclasses.replace(METRICS[key], margin=wanted[key]) for key in wanted if key not in left_out}

    ids = {unit.id for unit in a.units} & {unit.id for unit in b.units}
    units = [unit for unit in a.units if unit.id in ids]
    table_a, table_b = (
        run.table.rows(np.array([unit.id in ids for unit in run.units], dtype=bool)).only(np.isin(KEYS, [*shared]))
        for run in (a, b)
    )
    present = np.array([unit.kind != "swap" and not unit.target_absent for unit in units], dtype=bool)
    present_ids = [unit.id for unit, kept in zip(units, present, strict=True) if kept]
    naming = [key for key, one in metrics.items() if not one.needs_waveform or key in chosen or _keep_waveform(a, b)]
    collapses = find_collapses(present_ids, table_a.rows(present), table_b.rows(present), naming, collapse_margin)

    tables, long = (table_a, table_b), is_long(units)
    family = [_differences(tables, ~long, swap=True), _differences(tables, long)]
    family, collapse_p = with_findings(family, metrics.values(), collapses.p_value)
    on_clips, on_long = (corroborated(table, chosen, waveforms_kept=_keep_waveform(a, b)) for table in family)

    def unmeasured(table: TallyTable, other: TallyTable) -> dict[str, int]:
        counts = ((table.denominators == 0) & (other.denominators > 0)).sum(axis=0).tolist()
        return {key: count for key, count in zip(KEYS, counts, strict=True) if count and key in metrics}

    return Paired(
        a=a,
        b=b,
        units=units,
        tables=tables,
        metrics=metrics,
        left_out=left_out,
        chosen=chosen,
        clips=on_clips,
        long=on_long,
        collapses=collapses.judged(collapse_p),
        unmeasured_in_a=unmeasured(table_a, table_b),
        unmeasured_in_b=unmeasured(table_b, table_a),
    )


def verdict_of(*, gains: bool, loses: bool, doubted: bool) -> Verdict:
    """`doubted` says that B is not shown to keep as much of the target."""
    if loses:
        return "mixed" if gains else "worse"
    return "better" if gains and not doubted else "no clear difference"


def shared_keys(a: Coverage, b: Coverage) -> set[str]:
    """The metrics that both have. Words must come from one recogniser and reference, and turns from one VAD."""
    same_words, same_vad = a.words == b.words, a.signature.vad == b.signature.vad
    return {
        key
        for key in a.measured & b.measured
        if (same_words or not METRICS[key].needs_words) and (same_vad or key not in TURN_KEYS)
    }


def _margins(changes: Margins) -> dict[str, float]:
    for key, margin in changes.items():
        if key not in DEFAULT_MARGINS:
            cause = "that metric does not decide" if key in METRICS else "there is no such metric"
            raise RightVoiceError(f"the margin of {key}", cause, f"Use one of {', '.join(DEFAULT_MARGINS)}")
        if margin is not None and not 0 <= margin < math.inf:
            raise RightVoiceError(f"the margin of {key}", f"it is {margin}", "Give zero or a positive number")
        if margin is not None and margin >= 1 and (key == COLLAPSE_KEY or METRICS[key].unit == "share"):
            raise RightVoiceError(
                f"the margin of {key}", "rates are fractions", f"For {margin:g}%, give {margin / 100:g}"
            )
    return {key: margin for key, margin in {**DEFAULT_MARGINS, **changes}.items() if margin is not None}


def _measured(table: Differences, key: str) -> bool:
    return key in table and table[key].n > 0


def _differences(tables: tuple[TallyTable, TallyTable], rows: Mask, *, swap: bool = False) -> Differences:
    found = differences(tables[0].rows(rows), tables[1].rows(rows), list(METRICS.values()))
    return {key: cell for key, cell in found.items() if swap or key not in SWAP_KEYS}


def _keep_waveform(*runs: Coverage) -> bool:
    return not any("not_waveform_preserving" in run.scores.run.flags for run in runs)
