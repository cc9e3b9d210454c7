"""Whether B is shown to be no worse than A: the burden of proof is the other way round from a verdict's."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from rightvoice.scoring.judge.corroboration import UNCORROBORATED
from rightvoice.scoring.judge.findings import Difference, readings
from rightvoice.scoring.judge.paired import Change, Paired
from rightvoice.scoring.metrics.catalogue import METRICS, TURN_KEYS
from rightvoice.scoring.stats.intervals import FEWEST_ITEMS


@dataclass(frozen=True)
class Breach:
    """A metric that is worse by more than its margin, or else could be by `amount`, which may be infinite."""

    change: Change
    margin: float
    amount: float
    in_value: bool


@dataclass(frozen=True)
class Bounds:
    """`faulted` is a loss that rules it out whatever the intervals. `unasked` are metrics that were left unbounded,
    and `uncompared` those that a gate would count on, and that only one side has.
    """

    faulted: bool
    uncompared: tuple[str, ...]
    too_few: bool
    breaches: tuple[Breach, ...]
    collapsed: bool
    unasked: tuple[str, ...]

    @property
    def shown(self) -> bool:
        return not (self.faulted or self.uncompared or self.too_few or self.breaches or self.collapsed)


def bound_losses(paired: Paired) -> Bounds:
    # Turns are few and come unasked with words, so they need not be bounded unless the user gave them a margin.
    unasked = [key for key in TURN_KEYS if key in paired.metrics and key in paired.a.measured - paired.chosen]
    counted_on = paired.chosen | paired.a.measured.difference(TURN_KEYS)
    margin = paired.collapses.margin
    return Bounds(
        faulted=paired.loses_something or bool(paired.unmeasured_in_b),
        uncompared=tuple(key for key in paired.left_out if key in counted_on),
        too_few=all(change.cell.n < FEWEST_ITEMS for change in paired.changes),
        breaches=() if paired.same else tuple(_breaches(paired, unasked)),
        collapsed=margin is not None and paired.collapses.net_rate > margin,
        unasked=tuple(unasked),
    )


def _breaches(paired: Paired, unasked: list[str]) -> Iterator[Breach]:
    # No set has long files enough to bound a rate, so beside clips they are held to their values.
    beside_clips = any(change.cell.n >= FEWEST_ITEMS and not change.on_long_files for change in paired.changes)
    for change in paired.changes:
        if change.key in unasked or change.cell.why_unclear in UNCORROBORATED:
            continue
        metric = paired.metrics[change.key]
        cells, margin = readings(paired.long if change.on_long_files else paired.clips, metric), metric.margin or 0.0
        loss = min(-METRICS[change.key].improvement(cell.value) for cell in cells)
        bound = min(_worst(change.key, cell) for cell in cells)
        if loss > margin:
            yield Breach(change, margin, loss, in_value=True)
        elif bound > margin and not (change.on_long_files and beside_clips):
            yield Breach(change, margin, bound, in_value=False)


def _worst(key: str, cell: Difference) -> float:
    """The largest loss that the interval leaves open."""
    if cell.n < FEWEST_ITEMS or cell.low is None or cell.high is None:
        return math.inf
    return max(-METRICS[key].improvement(cell.low), -METRICS[key].improvement(cell.high))
