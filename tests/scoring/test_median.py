"""The median's intervals hold the truth as often as they say, when readers recur and a third of the items are muted."""

import numpy as np
import pytest

from rightvoice.scoring.stats.intervals import TallyTable, reader_matrix
from rightvoice.scoring.stats.median import Quantile, pool_quantiles, quantile_difference
from rightvoice.scoring.stats.units import Unit, estimates, tally_table

TRIALS = 300


def table(values, readers):
    return TallyTable(np.array(values, dtype=float)[:, None], np.ones((len(values), 1)), readers)


def two_systems(rng, items, readers):
    """Both depend on the item and its two readers. Each has its own luck, with readers too, and B is 1 dB better."""
    cast = rng.integers(readers, size=(items, 2))
    shared, muted = rng.normal(0, 2, readers)[cast].sum(axis=1) + rng.normal(8, 3, items), rng.random(items) < 1 / 3
    a, b = (shared + gain + rng.normal(0, 0.7, readers)[cast[:, 0]] + rng.normal(0, 1, items) for gain in (0, 1))
    return np.where(muted, -30, a), np.where(muted, -30, b), cast


def test_the_median_is_taken_from_stored_si_sdr_and_is_not_hidden_by_muted_items():
    units = [
        Unit(str(n), "clip", (), {}, {"si_sdr": (value, 1)}) for n, value in enumerate([-30] * 4 + [9, 10, 11, 12, 13])
    ]
    pooled = estimates(tally_table([*units, Unit("absent", "clip", (), {}, {})]))
    median = pooled["si_sdr_median"]
    assert pooled["si_sdr"].value < -7 and (median.value, median.n) == (9, 9)
    # The exact interval for nine independent items runs from the second to the eighth.
    assert median.low == -30 and median.high >= 12


@pytest.mark.parametrize(("values", "bounds"), [([3], (-30, 50)), ([1, 2, 3, 4, 5], (-30, 50)), ([50] * 20, (50, 50))])
def test_few_items_bound_nothing_and_equal_ones_do(values, bounds):
    items = table(values, reader_matrix([()] * len(values)))
    (median,) = pool_quantiles(items, [Quantile(0)])
    assert (median.low, median.high) == bounds
    assert quantile_difference(items, items, 0)[0].value == 0


@pytest.mark.parametrize(("items", "readers"), [(40, 12), (170, 40)])
def test_the_intervals_cover(items, readers):
    rng = np.random.default_rng(1)
    true_a, true_b = (np.median(values) for values in two_systems(rng, 400_000, 100_000)[:2])
    single, paired, widths = [], [], []
    for _ in range(TRIALS):
        a, b, cast = two_systems(rng, items, readers)
        matrix = reader_matrix(cast.astype(str).tolist())
        alone, (both, _) = (
            pool_quantiles(table(a, matrix), [Quantile(0)])[0],
            quantile_difference(table(a, matrix), table(b, matrix), 0),
        )
        single.append(alone.low <= true_a <= alone.high)
        paired.append(both.low <= true_b - true_a <= both.high)
        widths.append((both.high - both.low) / (alone.high - alone.low))
    assert np.mean(single) >= 0.93 and np.mean(paired) >= 0.93 and np.median(widths) < 0.5


def delays(rng, items):
    """Each item has one to five turns, which share its luck. Half add no wait, and B's waits are a tenth longer."""
    owners = np.repeat(np.arange(items), rng.integers(1, 6, items))
    shared = rng.normal(0, 0.7, items)[owners] + rng.normal(0, 0.7, len(owners))
    return owners, [(shared + rng.normal(0, 0.3, len(owners))).clip(0) * scale for scale in (1000, 1100)]


def test_the_90th_percentile_is_of_all_turns_and_its_intervals_cover():
    rng, limits = np.random.default_rng(1), (0, 10_000)
    true_a, true_b = (np.quantile(values, 0.9) for values in delays(rng, 200_000)[1])
    single, paired = [], []
    for _ in range(TRIALS):
        owners, both = delays(rng, 40)
        counts, readers = np.bincount(owners)[:, None] * 1.0, reader_matrix([()] * 40)
        a, b = (TallyTable(counts, counts, readers, {0: [tuple(one[owners == n]) for n in range(40)]}) for one in both)
        alone, (gap, _) = pool_quantiles(a, [Quantile(0, 0.9, limits)])[0], quantile_difference(a, b, 0, 0.9, limits)
        assert alone.value == pytest.approx(np.quantile(both[0], 0.9))
        single.append(alone.low <= true_a <= alone.high)
        paired.append(gap.low <= true_b - true_a <= gap.high)
    assert np.mean(single) >= 0.93 and np.mean(paired) >= 0.93
