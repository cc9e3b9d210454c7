"""Pooled tallies, their 95% intervals, and paired differences, as pure functions of arrays.

A value is a sum of numerators over a sum of denominators. Arrays have a row per item and a column per metric, with
zeros where an item does not define a metric. Readers recur, as target in one item and partner in the next, so the
variance comes from a jackknife that leaves out every item of one reader, whatever the role. Nothing is random.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress

import numpy as np
from msgspec import Struct, structs
from numpy.typing import NDArray
from scipy import sparse, special

Floats = NDArray[np.float64]
Counts = NDArray[np.int64]

ALPHA = 0.05
# No difference is tested on fewer.
FEWEST_ITEMS = 5
THIN_ITEMS = 10
THIN_READERS = 8
WINDOWS_PER_MIN = 300
# The last bits depend on the order of summing.
DECIMALS = 9
_SHAPES = {"db": "mean", "score": "mean", "delay_ms": "mean", "windows_per_min": "share"}
_TAIL = ALPHA / 2
_NORMAL_QUANTILE = float(special.ndtri(1 - _TAIL))


class Estimate(Struct, frozen=True):
    """A value with its 95% interval, from `n` items and `readers` readers. What is undefined is `None`."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    n: int = 0
    readers: int | None = None
    thin: bool = True


@dataclass(frozen=True)
class TallyTable:
    """`readers` is 1 where an item (row) has a reader (column). An item with none counts as independent.

    `observations` has, for a column that a quantile is taken of, each item's single values.
    """

    numerators: Floats
    denominators: Floats
    readers: sparse.csr_array
    observations: Mapping[int, Sequence[tuple[float, ...]]] = field(default_factory=dict)

    @property
    def values(self) -> list[float | None]:
        totals = zip(self.numerators.sum(axis=0).tolist(), self.denominators.sum(axis=0).tolist(), strict=True)
        return [round(total / count, DECIMALS) if count else None for total, count in totals]

    def rows(self, chosen: NDArray[np.bool_]) -> "TallyTable":
        if chosen.all():
            return self
        observations = {column: list(compress(own, chosen)) for column, own in self.observations.items()}
        readers = self.readers[np.flatnonzero(chosen)]
        return TallyTable(self.numerators[chosen], self.denominators[chosen], readers, observations)

    def only(self, kept: NDArray[np.bool_]) -> "TallyTable":
        """The same table with the other tallies undefined."""
        return TallyTable(self.numerators * kept, self.denominators * kept, self.readers, self.observations)


def reader_matrix(readers_by_item: Sequence[Iterable[str]]) -> sparse.csr_array:
    columns: dict[str, int] = {}
    pairs = [
        (row, columns.setdefault(reader, len(columns)))
        for row, readers in enumerate(readers_by_item)
        for reader in sorted(set(readers))
    ]
    rows, cols = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    return sparse.csr_array((np.ones(len(pairs)), (rows, cols)), shape=(len(readers_by_item), len(columns)))


def pool(table: TallyTable, units: Sequence[str]) -> list[Estimate]:
    """An estimate per column. `units` are the catalogue's, and choose the interval's shape."""
    unit, ceiling = _shapes(units)
    table = replace(table, denominators=table.denominators * ceiling)
    with np.errstate(divide="ignore", invalid="ignore"):
        support = _support(table)
        value, shifts = _leave_one_out(table)
        variance = _variance(shifts, table, support)
        quantile = special.stdtrit(support.freedom, 1 - _TAIL)
        # The beta and gamma intervals take the variance as known, so it is widened as Student's t would widen them.
        widened = variance * (quantile / _NORMAL_QUANTILE) ** 2
        bounds = np.select(
            [unit == "share", unit == "mean"],
            [
                _share_bounds(value, widened, support, _pass_or_fail(table)),
                value + np.outer([-1, 1], quantile * np.sqrt(variance)),
            ],
            _rate_bounds(value, widened, support, per_minute=unit == "per_min"),
        )
    return _estimates(value * ceiling, bounds * ceiling, support)


def difference(a: TallyTable, b: TallyTable, units: Sequence[str]) -> tuple[list[Estimate], Floats]:
    """B minus A per column, and the two-sided p-values (NaN where undefined). Both must define the same tallies."""
    unit, ceiling = _shapes(units)
    a, b = (replace(table, denominators=table.denominators * ceiling) for table in (a, b))
    with np.errstate(divide="ignore", invalid="ignore"):
        support = _support(a)
        (value_a, shifts_a), (value_b, shifts_b) = _leave_one_out(a), _leave_one_out(b)
        value = value_b - value_a
        variance = _variance(_Shifts(shifts_b.reader - shifts_a.reader, shifts_b.item - shifts_a.item), a, support)
        # One imagined event for each side (Bonett and Price), or a few items that all agree would look like certainty.
        exposure = np.where(unit == "per_min", support.total, support.trials + 2)
        shrink = np.where(unit == "share", support.trials / exposure, 1.0)
        centre = value * shrink
        error = np.sqrt(variance * shrink**2 + np.where(unit == "mean", 0.0, 2 / exposure**2))
        bounds = centre + np.outer([-1, 1], special.stdtrit(support.freedom, 1 - _TAIL) * error)
        bounds = np.where(unit == "share", bounds.clip(-1, 1), bounds)
        p_values = 2 * special.stdtr(support.freedom, -np.abs(centre) / np.maximum(error, 1e-9))
    return _estimates(value * ceiling, bounds * ceiling, support), p_values


def within(limits: tuple[float, float] | None, estimate: Estimate) -> Estimate:
    """An interval cut to what its metric can be. The truth lies there, so no coverage is lost.

    >>> within((-30, 50), Estimate(48.0, 41.0, 55.0)).high
    50.0
    """
    if limits is None or estimate.value is None or estimate.low is None or estimate.high is None:
        return estimate
    low, high = max(estimate.low, float(limits[0])), min(estimate.high, float(limits[1]))
    return structs.replace(estimate, low=min(low, estimate.value), high=max(high, estimate.value))


def complement(share: Estimate) -> Estimate:
    """Of what is lost, from that of what is kept."""
    value, low, high = (None if number is None else 1 - number for number in (share.value, share.high, share.low))
    return structs.replace(share, value=value, low=low, high=high)


def holm(p_values: Sequence[float], weights: Sequence[float] | None = None) -> list[float]:
    """P-values adjusted so that, of all these tests, the chance of any false finding is at most the level chosen.

    A test's part of that level is in proportion to its weight.

    >>> holm([0.01, 0.04, 0.02]), holm([0.01, 0.5, 0.5], [2, 1, 1])
    ([0.03, 0.04, 0.04], [0.02, 1.0, 1.0])
    """
    weight = np.ones(len(p_values)) if weights is None else np.array(weights, dtype=np.float64)
    weighted = np.array(p_values) / weight
    order = np.argsort(weighted, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(weighted[order] * np.cumsum(weight[order][::-1])[::-1])
    return np.minimum(adjusted, 1.0).tolist()


@dataclass(frozen=True)
class _Support:
    """What each column rests on. Effective counts are Kish's: unequal weights count for less."""

    total: Floats
    items: Counts
    readers: Counts
    effective_items: Floats
    freedom: Floats

    @property
    def trials(self) -> Floats:
        return np.maximum(self.total, self.items)

    @property
    def unseen_share(self) -> Floats:
        """The largest share of items that could all be bad and yet be missed by this many items."""
        return 1 - _TAIL ** (1 / self.effective_items)


@dataclass(frozen=True)
class _Shifts:
    """How far the value falls when a reader's items, or one item, are left out. NaN where nothing would remain."""

    reader: Floats
    item: Floats


def _shapes(units: Sequence[str]) -> tuple[NDArray[np.str_], Floats]:
    """Each column's shape of interval, and its scale. Windows a minute have a ceiling, and are a share of that."""
    windows = np.array(units) == "windows_per_min"
    return np.array([_SHAPES.get(unit, unit) for unit in units]), np.where(windows, WINDOWS_PER_MIN, 1.0)


def _support(table: TallyTable) -> _Support:
    weights = table.denominators
    by_reader = table.readers.T @ weights
    unread = weights[table.readers.sum(axis=1) == 0]
    effective_items = _effective_count(weights)
    effective_units = np.minimum(_effective_count(np.vstack([by_reader, unread])), effective_items)
    return _Support(
        total=weights.sum(axis=0),
        items=(weights > 0).sum(axis=0),
        readers=(by_reader > 0).sum(axis=0),
        effective_items=effective_items,
        freedom=np.maximum(effective_units - 1, 1.0),
    )


def _effective_count(weights: Floats) -> Floats:
    return weights.sum(axis=0) ** 2 / (weights**2).sum(axis=0)


def _leave_one_out(table: TallyTable) -> tuple[Floats, _Shifts]:
    total = table.denominators.sum(axis=0)
    value = table.numerators.sum(axis=0) / total
    residuals = table.numerators - value * table.denominators

    def shift(residual: Floats, weight: Floats) -> Floats:
        return np.where(total - weight > 1e-9 * total, residual / (total - weight), np.nan)

    by_reader = table.readers.T
    return value, _Shifts(
        shift(by_reader @ residuals, by_reader @ table.denominators), shift(residuals, table.denominators)
    )


def _variance(shifts: _Shifts, table: TallyTable, support: _Support) -> Floats:
    """The reader jackknife counts an item's own noise once per reader; all but once is taken off again.

    A reader who is in every item cannot be left out, so the interval then holds for that reader alone.
    """
    own = shifts.item**2 * (support.items - 1) / support.items
    by_readers = np.nansum(shifts.reader**2, axis=0)
    times_counted = table.readers @ np.isfinite(shifts.reader).astype(np.float64)
    return np.maximum(by_readers - ((times_counted - 1) * own).sum(axis=0), own.sum(axis=0))


def _pass_or_fail(table: TallyTable) -> NDArray[np.bool_]:
    return np.asarray(np.isin([table.numerators, table.denominators], (0, 1)).all(axis=(0, 1)))


def _share_bounds(value: Floats, variance: Floats, support: _Support, pass_or_fail: NDArray[np.bool_]) -> Floats:
    """Clopper and Pearson's interval at the number of independent trials that would give this variance."""
    share = value.clip(0, 1)
    trials = np.fmin(share * (1 - share) / variance, support.trials)
    # A handful of items cannot give their variance, and widening for that would make 3 of 4 worth one trial where 4 of
    # 4 is worth four. For items that pass or fail, the share itself bounds the variance.
    trials = np.where(pass_or_fail, np.maximum(trials, np.minimum(support.freedom + 1, THIN_READERS)), trials)
    trials = np.where((support.items > 1) & (share > 0) & (share < 1), trials, support.effective_items)
    events, others = share * trials, (1 - share) * trials
    low = np.where(share > 0, special.betaincinv(events, others + 1, _TAIL), 0.0)
    high = np.where(share < 1, special.betaincinv(events + 1, others, 1 - _TAIL), 1.0)
    # Errors come in whole items, so a few events must not give a tighter bound than none would.
    return np.array([np.minimum(low, 1 - support.unseen_share), np.maximum(high, support.unseen_share)])


def _rate_bounds(value: Floats, variance: Floats, support: _Support, per_minute: NDArray[np.bool_]) -> Floats:
    """A gamma interval at the number of independent events that would give this variance, at most those counted."""
    exposure = np.where(value > 0, np.minimum(value / variance, support.total), support.total)
    low = np.where(value > 0, special.gammaincinv(value * exposure, _TAIL), 0.0) / exposure
    high = special.gammaincinv(value * exposure + 1, 1 - _TAIL) / exposure
    return np.array([low, np.where(per_minute, high, np.maximum(high, support.unseen_share))])


def _estimates(value: Floats, bounds: Floats, support: _Support) -> list[Estimate]:
    columns = np.array([value, np.minimum(bounds[0], value), np.maximum(bounds[1], value)])
    # Adding zero turns -0.0 into 0.0.
    numbers = np.where(np.isfinite(columns), columns.round(DECIMALS) + 0.0, None).T.tolist()  # type: ignore[call-overload]
    return [
        Estimate(middle, low, high, items, readers or None, items < THIN_ITEMS or 0 < readers < THIN_READERS)
        for (middle, low, high), items, readers in zip(
            numbers, support.items.tolist(), support.readers.tolist(), strict=True
        )
    ]
