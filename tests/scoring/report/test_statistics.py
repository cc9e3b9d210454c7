"""Intervals and paired differences, against simulations with known reader effects and against closed forms."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from support.simulation import World, coverage

from rightvoice.scoring.metrics import selectivity, si_sdr, suppression
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.equal_error import OutputLevels, pool_equal_error
from rightvoice.scoring.stats.intervals import TallyTable, difference, holm, pool, reader_matrix


def column(numerators, denominators=1.0, readers=None):
    numerators = np.array(numerators, dtype=float)[:, None]
    denominators = np.broadcast_to(np.array(denominators, dtype=float).reshape(-1, 1), numerators.shape)
    return TallyTable(numerators, denominators, reader_matrix(readers or [()] * len(numerators)))


@pytest.mark.parametrize("world", [World(24, 192), World(140, 600), World(140, 121, partners=2)], ids=str)
def test_intervals_cover_the_truth_93_to_99_percent_of_the_time(world):
    covered = coverage(world, 2000)
    # A rate near zero is held to the bound for no events, which errs on the wide side.
    assert covered.pop("rare word share") >= 0.93
    assert all(0.93 <= share <= 0.99 for share in covered.values()), covered


def test_the_simulation_would_catch_intervals_that_ignore_readers():
    assert coverage(World(24, 192), 300, readers_known=False)["mean"] < 0.7


@pytest.mark.parametrize("readers", [24, 140])
def test_paired_intervals_cover_a_difference_that_varies_by_reader(readers):
    rng = np.random.default_rng(2)
    who, gains = World(readers, 192).draw(rng, 2000)
    a = rng.normal(scale=10, size=gains.shape)
    tables = (TallyTable(values, np.ones(a.shape), reader_matrix(who.tolist())) for values in (a, a + 1 + gains))
    cells, _ = difference(*tables, ["db"] * 2000)
    assert 0.93 <= np.mean([cell.low <= 1 <= cell.high for cell in cells]) <= 0.99


@pytest.mark.parametrize("unit", ["db", "score"])
def test_without_readers_a_mean_has_students_interval(unit):
    values = [3.0, 9.5, -1.0, 4.0, 7.25]
    [cell] = pool(column(values), [unit])
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (cell.low, cell.high) == pytest.approx(tuple(expected))
    assert (cell.n, cell.readers, cell.thin) == (5, None, True)


def test_a_reader_counts_in_either_role():
    values = [10.0] * 8 + [0.0, 1.0] * 16
    own = [(f"a{at}", f"b{at}") for at in range(40)]
    shared = [("star", f"b{at}") if at % 2 else (f"a{at}", "star") for at in range(8)] + own[8:]
    [narrow], [wide] = (pool(column(values, readers=readers), ["db"]) for readers in (own, shared))
    assert wide.high - wide.low > 2 * (narrow.high - narrow.low)


def test_tallies_are_pooled_not_averaged():
    assert pool(column([1, 0], [1, 99]), ["share"])[0].value == 0.01


def test_no_events_and_all_events_have_real_bounds():
    bound = stats.binomtest(0, 30).proportion_ci().high
    [none], [every] = pool(column([0] * 30, 40), ["share"]), pool(column([40] * 30, 40), ["share"])
    assert (none.value, none.low, none.high) == (0, 0, pytest.approx(bound))
    assert (every.value, every.low, every.high) == (1, pytest.approx(1 - bound), 1)
    assert pool(column([0] * 30, 0.5), ["per_min"])[0].high == pytest.approx(3.689 / 15, rel=1e-3)


def test_three_of_four_reads_as_the_exact_binomial_does():
    readers = [("a", "b", "c"), ("c", "d", "e"), ("e", "f", "a"), ("b", "d", "f")]
    for passed in range(5):
        [cell] = pool(column([1] * passed + [0] * (4 - passed), readers=readers), ["share"])
        assert (cell.low, cell.high) == pytest.approx(tuple(stats.binomtest(passed, 4).proportion_ci()))


@pytest.mark.parametrize("world", [World(24, 4), World(6, 12), World(6, 32)], ids=str)
def test_a_few_items_that_pass_or_fail_are_still_covered(world):
    assert coverage(world, 1000)["item share"] >= 0.94


def test_the_limits_of_intervals_are_those_of_the_measures():
    assert METRICS["si_sdr"].limits == (si_sdr.FLOOR_DB, si_sdr.CEILING_DB)
    assert METRICS["selectivity_db"].limits == (
        selectivity.selectivity_db(-60, 60),
        selectivity.selectivity_db(60, -60),
    )
    assert METRICS["partner_suppression_db"].limits == (-suppression.CAP_DB, suppression.CAP_DB)
    assert all(metric.limits for metric in METRICS.values() if metric.unit in ("db", "score"))


def test_one_event_is_not_surer_than_none():
    [none], [one] = (pool(column([first] + [0] * 29, 40), ["share"]) for first in (0, 1))
    assert one.high >= none.high


def test_leak_events_stay_under_their_ceiling():
    [cell] = pool(column([60] * 20, 0.2), ["windows_per_min"])
    assert cell.low < cell.value == cell.high == 300


def test_one_item_has_no_interval_and_none_has_no_value():
    assert pool(column([4.0]), ["db"])[0].low is None
    assert pool(column([0.0], 0.0), ["db"])[0].value is None
    assert pool(column([]), ["share"])[0].n == 0


def test_a_few_items_that_all_agree_are_not_certainty():
    [cell], [p_value] = difference(column([0] * 3), column([1] * 3), ["share"])
    assert cell.value == cell.high == 1
    assert cell.low < 0
    assert p_value > 0.05


def test_holm():
    assert holm([0.03, 0.001, 0.5, 0.02]) == pytest.approx([0.06, 0.004, 0.5, 0.06])
    assert holm([]) == []
    assert holm([0.004, 0.02, 0.5], [1, 1, 2]) == pytest.approx([0.016, 0.06, 0.5])


ITEMS = st.lists(
    st.tuples(st.integers(1, 50), st.floats(0, 1), st.sets(st.sampled_from("abcde"), max_size=3)),
    min_size=1,
    max_size=12,
)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(ITEMS)
def test_a_share_stays_in_range_whatever_the_order(items):
    def pooled(items):
        tallies = [round(count * share) for count, share, _ in items], [count for count, _, _ in items]
        [cell] = pool(column(*tallies, [readers for _, _, readers in items]), ["share"])
        return cell.low, cell.value, cell.high

    low, value, high = pooled(items)
    assert 0 <= low <= value <= high <= 1
    assert low < high
    assert pooled(items[::-1]) == pytest.approx((low, value, high), abs=1e-7)


def test_an_equal_error_rate_is_read_off_and_its_interval_holds_the_truth():
    """Levels two deviations apart cross at 15.9%."""
    rng, truth = np.random.default_rng(0), 0.1587

    def estimate(present, absent):
        return pool_equal_error(
            *(OutputLevels(rng.normal(db, 5, n), [()] * n) for db, n in ((0, present), (-10, absent)))
        )

    large = estimate(3000, 3000)
    assert abs(large.value - truth) < 0.02 and large.high - large.low < 0.04
    assert sum(one.low <= truth <= one.high for one in (estimate(170, 20) for _ in range(40))) >= 38
    assert (estimate(170, 20).n, estimate(170, 0).value) == (20, None)


@pytest.mark.parametrize(("muted", "passed"), [(0.0, 1.0), (0.1, 0.3), (0.02, 0.8)])
def test_a_gates_two_levels_give_an_interval_that_holds_the_truth_and_says_something(muted, passed):
    """It mutes a share of the present items and passes a share of the absent ones. The first case is the mixture."""
    rng, truth = np.random.default_rng(0), passed / (1 - muted + passed)

    def levels(count, quiet_share):
        return OutputLevels(-120.0 * (rng.random(count) < quiet_share), [()] * count)

    cells = [pool_equal_error(levels(160, muted), levels(32, 1 - passed)) for _ in range(100)]
    assert sum(cell.low <= truth <= cell.high for cell in cells) >= 95
    assert max(cell.high - cell.low for cell in cells) < 0.4
