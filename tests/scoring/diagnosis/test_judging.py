"""Subsets, standings and fairness, on invented numbers."""

from collections import Counter

import numpy as np
import pytest
from support.invented import make_build

from rightvoice.scoring.diagnosis import standings
from rightvoice.scoring.diagnosis.measures.word_errors import passage_of
from rightvoice.scoring.diagnosis.records import StageResult
from rightvoice.scoring.diagnosis.stages import fairness
from rightvoice.scoring.diagnosis.subset import balanced, with_target

BUILD = make_build(192, triples=2)
ITEMS = with_target(BUILD, quick=False)


def test_a_subset_is_balanced_nested_and_independent_of_order():
    readers = len({item.target_reader for item in ITEMS})
    small, large = (balanced(ITEMS, count, BUILD.id) for count in (10, readers + 5))
    assert len(small) == len({item.target_reader for item in small}) == 10
    assert sorted(Counter(item.target_reader for item in large).values()) == [1] * (readers - 5) + [2] * 5
    assert set(small) < set(large)
    assert set(balanced(ITEMS[::-1], 10, BUILD.id)) == set(small)
    assert not any(item.target_absent or item.kind == "swap" for item in ITEMS)


def test_reference_words_come_from_the_transcript_unless_it_is_of_other_speech():
    transcript = ["kirkland", "jumped", "for", "the", "jetty", "missed", "his", "footing"]
    assert passage_of(transcript, ["kirk", "land", "jump", "for"]) == ["kirkland", "jumped", "for"]
    assert passage_of(transcript, ["quick", "zebra"]) == ["quick", "zebra"]
    assert passage_of([], ["yes"]) == ["yes"]
    assert passage_of(transcript, []) == []


def measured(stage, values, items=ITEMS[:20], gate=None, model="a"):
    """`values` gives an item's two numbers."""
    per_item = {item.id: {key: (value, 1.0) for key, value in zip("xy", values(item), strict=True)} for item in items}
    found = {stage: StageResult(status="measured", settings={"model": model}, per_item=per_item)}
    return found | ({"gate": StageResult(status=gate)} if gate else {})


def test_the_ranking_averages_ranks_and_leaves_out_what_cannot_be_compared():
    results = {
        "near": measured("rank", lambda _: (0.1, 0.1), gate="no_alarm"),
        "split": measured("rank", lambda _: (0.2, 90.0), items=ITEMS[5:40]),
        "tied": measured("rank", lambda _: (0.3, 0.2)),
        "failed": measured("rank", lambda _: (0.0, 0.0), gate="alarm"),
        "unlike": measured("rank", lambda _: (0.0, 0.0), model="b"),
        "apart": measured("rank", lambda _: (0.0, 0.0), items=ITEMS[50:]),
    }
    ranking = standings.ranking(BUILD, results, "near")
    assert [(one.system, one.place, one.mean_rank, one.gate) for one in ranking.places] == [
        ("near", 1, 1, "passed"),
        ("split", 2, 2.5, "not_run"),
        ("tied", 2, 2.5, "not_run"),
    ]
    assert (list(ranking.left_out), ranking.items, ranking.stability) == (["apart", "failed", "unlike"], 15, 1)
    assert standings.ranking(BUILD, {"failed": results["failed"]}, "failed").places == ()


def test_an_order_that_rests_on_one_reader_is_unstable():
    odd = ITEMS[0].target_reader
    results = {
        "steady": measured("rank", lambda _: (0.2, 0.2)),
        "erratic": measured("rank", lambda item: (9.0, 9.0) if item.target_reader == odd else (0.1, 0.1)),
    }
    ranking = standings.ranking(BUILD, results, "steady")
    assert [(one.system, one.best, one.worst) for one in ranking.places] == [("steady", 1, 2), ("erratic", 1, 2)]
    assert ranking.stability == pytest.approx(1 - 1 / ranking.readers)


def test_a_reversal_between_recognisers_is_named():
    rates = {"a": (0.1, 0.3), "b": (0.2, 0.2), "c": (0.5, 0.6)}
    results = {name: measured("second_recogniser", lambda _, own=own: own) for name, own in rates.items()}
    order = standings.recogniser_order(results, "c")
    assert (order.holds, order.reversed_pairs) == (False, (("a", "b"),))
    assert standings.recogniser_order({"a": results["a"]}, "a").holds is None


def judged(harm, seed=0, women_quieter_db=8):
    rng = np.random.default_rng(seed)
    luck = rng.normal(0, 0.1, 24)
    observations = []
    for item in ITEMS:
        reader = int(item.target_reader[1:])
        sex = fairness.SEXES[reader % 2]
        level_db = rng.uniform(-36, -20) - women_quieter_db * (sex == "female")
        value = harm(sex, level_db) + luck[reader] + rng.normal(0, 0.1)
        observations.append(fairness.Observation(item, sex, level_db, value))
    return fairness.judge({"excess_wer": observations}, float(np.median([one.level_db for one in observations])))


def blamed(results, gap):
    return sum(f"excess_wer.{gap}" in result.alarms for result in results)


# One draw of 24 readers can hold a real gap by luck, so these count alarms over 20 draws. Chance gives 1.
@pytest.mark.parametrize("threshold_db", [-35, -29])
def test_a_level_threshold_is_not_bias_when_women_are_quieter(threshold_db):
    results = [judged(lambda sex, level_db: float(level_db < threshold_db), seed) for seed in range(20)]
    assert all(result.measures["excess_wer.sex"].difference.low > 0 for result in results)
    assert blamed(results, "level_within_sex") == 20
    assert blamed(results, "sex_at_equal_level") <= 3
    assert sum("differs by sex, but not clearly so once level" in result.notes[-1] for result in results) >= 17


def test_real_bias_is_called_bias():
    results = [judged(lambda sex, level_db: 0.4 * (sex == "female"), seed) for seed in range(20)]
    assert all("higher for female" in result.alarms["excess_wer.sex_at_equal_level"] for result in results)
    assert blamed(results, "level_within_sex") <= 3
