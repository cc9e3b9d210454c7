"""The order and the pick, on invented scores."""

from itertools import combinations

import numpy as np
import pytest
from msgspec.structs import replace
from support.invented import make_build, make_controls, make_scores, shifted, without, without_buckets

from rightvoice.errors import RightVoiceError
from rightvoice.scoring.views.compare.verdict import compare
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.requirements import parse_goal
from rightvoice.system_info import FrameTimes, SystemInfo

BUILD = without_buckets(make_build(96, triples=6, quick=48))
MIXTURE = make_controls(BUILD)[1]
GOOD = make_scores(BUILD, "good", leaks=-2.0, keeps=1.8, seed=1)
FAIR = make_scores(BUILD, "fair", keeps=1.2, seed=2)
MUTE = make_scores(BUILD, "mute", leaks=-9.0, keeps=-9.0)


def ask(*systems, build=BUILD, mixture=MIXTURE, **goal):
    report = make_report(build, systems, mixture=mixture, goal=parse_goal(**goal))
    assert all(sentence.endswith(".") for sentence in report.answer)
    assert report.answer[0].startswith("Pick ") <= bool(report.pick)
    assert report.as_json()["pick"] == report.pick
    return report


def like(scores, name, **amounts):
    """The same scores under another name, with an amount added to each metric named."""
    return shifted(type(scores)(make_scores(BUILD, name).run, scores.items), **amounts)


def less_intelligible(scores, scatter):
    """By 0.04 of ESTOI, give or take `scatter` in each clip."""
    for at, item in enumerate(BUILD.items[:96]):
        scores = shifted(scores, [item.id], estoi=-0.04 + scatter * (-1) ** at)
    return scores


def standings(report):
    return {system.name: system.standing for system in report.entrants}


def test_a_clear_winner_is_named_with_the_paired_figures_of_compare():
    report, paired = ask(FAIR, GOOD), compare(BUILD, FAIR, GOOD).overall["selectivity_db"]
    assert (report.pick, report.pick_is_clear, standings(report)) == ("good", True, {"good": "pick", "fair": "behind"})
    assert f"selectivity {paired.b:.1f} dB against {paired.a:.1f} dB" in report.answer[1]


@pytest.mark.parametrize(("copies", "trials"), [(2, 20), (12, 1)])
def test_noisy_copies_have_no_winner(copies, trials):
    for trial in range(trials):
        report = ask(*(make_scores(BUILD, f"copy{n}", keeps=1.2, seed=100 * trial + n) for n in range(copies)))
        assert report.pick is None


def test_a_winner_is_found_among_a_dozen():
    assert ask(GOOD, *(make_scores(BUILD, f"copy{n}", keeps=1.2, seed=n + 3) for n in range(11))).pick == "good"


def test_a_lead_that_counts_between_two_may_be_luck_among_twelve():
    noise = np.random.default_rng(0).normal(size=96)
    close = like(FAIR, "close")
    for item, luck in zip(BUILD.items, (noise - noise.mean()) / noise.std(), strict=False):
        close = shifted(close, [item.id], partner_suppression_db=2 + 4.0 * luck)
    assert ask(FAIR, close).pick == "close"
    report = ask(FAIR, close, *(like(MIXTURE, f"idle{n}") for n in range(10)))
    assert (report.pick, standings(report)["fair"]) == (None, "behind")
    assert "among 12 systems its lead over fair may be luck" in report.answer[0]


def test_equal_systems_are_said_to_be_equal():
    report = ask(FAIR, like(FAIR, "twin"))
    assert report.answer[:2] == (
        "No clear winner: fair and twin are too close to call.",
        "fair and twin have the same scores on every item.",
    )


def test_a_trade_off_says_what_each_is_best_at_and_what_it_costs():
    report = ask(like(GOOD, "gate", selectivity_db=6, estoi=-0.1), GOOD)
    assert (report.pick, standings(report)) == (None, {"good": "in the running", "gate": "in the running"})
    assert report.answer[0] == "It depends on what you need: good and gate are in the running."
    assert "good is best at keeping the wanted voice (intelligibility by ESTOI" in report.answer[1]
    assert "but worse at keeping other voices out (selectivity" in report.answer[1]


def test_the_middle_of_a_sweep_is_best_at_nothing():
    steps = {"mild": (0, 0, 0), "middle": (4, -0.01, 0.1), "strong": (8, -0.06, 0.15)}
    systems = (like(GOOD, name, selectivity_db=a, estoi=b, target_lost_rate=c) for name, (a, b, c) in steps.items())
    said = {sentence.split()[0]: sentence for sentence in ask(*systems).answer[1:4]}
    assert ["is best at" in said[name] for name in steps] == [True, False, True]


def test_one_that_another_beats_is_behind_though_nobody_is_picked():
    report = ask(GOOD, like(GOOD, "gate", selectivity_db=6, estoi=-0.1), like(GOOD, "weak", selectivity_db=-5.8))
    assert (report.pick, standings(report)["weak"], report.systems["weak"].behind) == (None, "behind", ("good",))


def test_one_that_is_behind_is_said_to_keep_more_of_the_target_if_it_may():
    mild = like(MIXTURE, "mild", selectivity_db=6, estoi=-0.03)
    strong = like(mild, "strong", selectivity_db=8)
    assert not any("may keep more" in sentence for sentence in ask(mild, strong).answer)
    strong = less_intelligible(strong, scatter=0.15)
    report = ask(mild, strong)
    assert standings(report)["mild"] == "behind" and compare(BUILD, mild, strong).verdict == "no clear difference"
    assert "mild is behind strong, but may keep more of the target (intelligibility" in " ".join(report.answer)


def test_what_a_harmful_system_gains_is_said_too():
    said = ask(GOOD, like(MIXTURE, "harsh", selectivity_db=12, estoi=-0.2)).answer[-1]
    assert "harsh does harm" in said and ", for selectivity from" in said


def test_no_system_is_listed_above_one_that_compare_calls_better():
    rng = np.random.default_rng(0)
    systems = {
        f"s{n}": make_scores(BUILD, f"s{n}", leaks=rng.uniform(-2, 1), keeps=rng.uniform(0, 2), seed=n)
        for n in range(6)
    }
    order = ask(*systems.values()).groups[0].systems
    verdicts = [compare(BUILD, systems[above], systems[below]).verdict for above, below in combinations(order, 2)]
    assert "better" not in verdicts and {"worse", "mixed"} <= set(verdicts)
    assert ask(*reversed(systems.values())).groups[0].systems == order


def test_a_system_that_mutes_everything_does_harm_and_is_no_rival():
    report = ask(GOOD, MUTE, make_controls(BUILD)[2])
    assert (report.pick, standings(report)["mute"]) == ("good", "does harm")
    assert set(report.systems["mute"].not_clearly_better_than) == {"mixture", "silence"}
    assert "mute does harm, and is out of the running" in report.answer[-1]


@pytest.mark.parametrize(
    ("loss", "effect", "picked"),
    [
        ({}, "better", True),
        ({"target_lost_rate": 0.03}, "small cost", True),
        ({"target_lost_rate": 0.15}, "trade-off", False),
        ({"target_lost_rate": 0.4}, "harm", False),
        ({"confusion_rate": 0.4}, "harm", False),
        ({"estoi": -0.015}, "trade-off", False),
        ({"estoi": -0.15}, "harm", False),
    ],
)
def test_a_loss_against_doing_nothing_is_weighed_and_stated(loss, effect, picked):
    system = like(MIXTURE, "mine", selectivity_db=15, **loss)
    report = ask(system)
    mine = report.systems["mine"]
    assert (mine.against_nothing, bool(report.pick), bool(mine.not_clearly_better_than)) == (effect, picked, not picked)
    for key in loss:
        cell = compare(BUILD, MIXTURE, system).overall[key]
        figures = f"from {cell.a:.3f} to {cell.b:.3f}" if key == "estoi" else f"from {cell.a:.1%} to {cell.b:.1%}"
        assert figures in " ".join(report.answer)


def test_a_gain_in_a_few_items_alone_is_told_as_that_and_no_loss_stands_in_for_it():
    few = [item.id for item in BUILD if item.kind == "clip" and not item.target_absent][:12]
    nothing = shifted(MIXTURE, few, selectivity_db=-20)
    mine = shifted(like(nothing, "mine", estoi=-0.04, selectivity_db=-5), few, selectivity_db=45)
    gains, cost = ask(mine, mixture=nothing).answer[1].split("In return")
    assert "items that fail outright from 12 to 0" in gains and "ESTOI" not in gains and "ESTOI" in cost


@pytest.mark.parametrize(("scatter", "said"), [(0, "mine gives up too much"), (0.15, "mine may give up too much")])
def test_a_loss_that_could_be_chance_is_not_stated_as_fact(scatter, said):
    mine = less_intelligible(like(MIXTURE, "mine", selectivity_db=15, invented_per_min=-20), scatter)
    first, second = ask(mine).answer[:2]
    assert said in first and "invented" not in second


def test_a_gate_is_described_by_what_it_removes_and_what_it_costs_the_target():
    """Muting also leaves the recogniser less to get wrong, and a denoiser also keeps the wrong speaker at times."""
    gains = {"invented_per_min": -20, "selectivity_db": 8, "absent_silent_rate": 0.7}
    report = ask(like(MIXTURE, "gate", **gains, confusion_rate=0.1, target_lost_rate=0.2))
    assert "invented" not in report.answer[1] and "it takes selectivity" in report.answer[1]
    assert report.systems["gate"].not_clearly_better_than == {"mixture": "target_lost_rate"}


def test_the_best_of_systems_that_gain_nothing_is_not_picked():
    copy, harmful = like(MIXTURE, "copy"), make_scores(BUILD, "harmful", leaks=2.0, keeps=-1.0)
    assert standings(ask(copy, harmful)) == {"copy": "no clear gain", "harmful": "does harm"}
    assert ask(copy).answer[0] == "No pick: copy is not clearly better than doing nothing."
    assert ask(harmful).answer[0] == "No pick: harmful does harm."


def test_systems_with_and_without_words_are_compared_on_what_they_share():
    bare = make_scores(BUILD, "bare", leaks=-2.0, keeps=1.8, recogniser=None)
    for mixture in (MIXTURE, make_controls(BUILD, recogniser=None)[1]):
        report = ask(FAIR, bare, mixture=mixture)
        assert (report.pick, len(report.groups)) == ("bare", 1)
    found = compare(BUILD, FAIR, bare)
    assert (found.verdict, found.no_worse.shown) == ("better", False)
    assert "Words are not compared" in found.warnings[-1]


@pytest.mark.parametrize(
    "other",
    [
        without(GOOD, ["clip0001"]),
        make_scores(BUILD, "good", leaks=-2.0, keeps=1.8, scope="quick"),
        make_scores(BUILD, "good", leaks=-2.0, keeps=1.8, recogniser="whisper-tiny"),
    ],
)
def test_a_system_that_was_scored_differently_is_named_and_not_ranked(other):
    report = ask(FAIR, like(MIXTURE, "idle"), other)
    assert (report.pick, standings(report)["good"]) == ("fair", "not compared")
    assert "good could not be compared" in report.answer[-1]


def test_a_partial_run_alone_is_not_picked():
    assert "no score for 1 of 114 items" in ask(without(GOOD, ["clip0001"])).answer[0]
    assert ask(without(GOOD, GOOD.items)).pick is None


def test_a_generative_system_is_picked_whatever_its_si_sdr():
    vocoder = like(GOOD, "vocoder", si_sdr=-40, si_sdr_improvement=-40)
    assert (ask(FAIR, vocoder).pick, compare(BUILD, FAIR, vocoder).verdict) == ("vocoder", "better")
    assert compare(BUILD, GOOD, vocoder).overall["si_sdr"].why_unclear == "waveform_only"
    assert compare(BUILD, GOOD, vocoder).verdict == "no clear difference"
    assert compare(BUILD, GOOD, vocoder, margins={"si_sdr": 1.0}).verdict == "worse"
    assert "That did not count" in ask(FAIR, vocoder).answer[-1]


def with_absent_levels(scores):
    levels = ({"target_level_db": (0.0, 1.0)}, {"absent_suppression_db": (10.0, 1.0)})
    items = {
        key: replace(one, tallies=one.tallies | levels[BUILD[key].target_absent]) for key, one in scores.items.items()
    }
    return type(scores)(scores.run, items)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [
        ({"leak_events_per_min": -30}, "no clear difference"),
        ({"leak_events_per_min": -30, "selectivity_db": 0.6}, "better"),
        ({"absent_suppression_db": 10}, "better"),
        ({"absent_suppression_db": -10}, "worse"),
        ({"absent_suppression_db": 10, "target_level_db": -8}, "no clear difference"),
    ],
)
def test_neither_a_threshold_nor_the_volume_wins_alone(change, verdict):
    base = with_absent_levels(FAIR)
    assert compare(BUILD, base, like(base, "new", **change)).verdict == verdict


@pytest.mark.parametrize(
    ("run", "said"),
    [
        ({"info": SystemInfo(name="x", uses_sample=False)}, "takes no voice sample"),
        ({"flags": ("copies_target",)}, "copies of the target's clean audio"),
    ],
)
def test_what_undermines_a_pick_stands_beside_it(run, said):
    system = make_scores(BUILD, "mine", leaks=-2.0, keeps=1.8, **run)
    assert said in ask(FAIR, system).answer[-1]
    assert said in compare(BUILD, FAIR, system).cautions[0]


def test_controls_alone_or_no_mixture_give_no_pick():
    assert "nothing to pick yet" in ask(*make_controls(BUILD)).answer[0]
    assert "no scores of the mixture" in ask(GOOD, FAIR, mixture=None).answer[0]


@pytest.mark.parametrize("size", [{"clips": 1}, {"clips": 6}, {"clips": 60, "readers": 4}, {"clips": 0, "long": 3}])
def test_a_thin_set_names_no_winner(size):
    build = without_buckets(make_build(**size))
    systems = make_scores(build, "good", leaks=-3.0, keeps=2.0), make_scores(build, "fair", seed=1)
    report = ask(*systems, build=build, mixture=make_controls(build)[1])
    assert report.pick is None
    assert report.answer[0].startswith("Too little audio")


SWEEP = [like(GOOD, f"level{n}", selectivity_db=3 * n, target_lost_rate=0.05 * n) for n in range(4)]


@pytest.mark.parametrize(("budget", "pick"), [("7%", "level0"), ("12%", "level1"), ("99%", "level3"), ("0.1%", None)])
def test_a_pick_by_one_metric_keeps_to_the_budget(budget, pick):
    report = ask(*SWEEP, pick="selectivity_db", require=f"target_lost_rate<={budget}")
    assert (report.pick, report.pick_is_clear) == (pick, bool(pick))
    assert standings(report)["level3"] == ("pick" if pick == "level3" else "ruled out")


def test_a_pick_names_the_system_that_only_its_interval_rules_out():
    cell = ask(SWEEP[1]).systems["level1"].overall["target_lost_rate"]
    report = ask(*SWEEP, pick="selectivity_db", require=f"target_lost_rate<={(cell.value + cell.high) / 2:.4f}")
    assert report.pick == "level0" and "The values of level1 are within the budget" in " ".join(report.answer)


def test_costs_can_be_required_and_picked_by():
    def live(name, frame_ms, **quality):
        times = FrameTimes(frame_ms=frame_ms, enrollment_ms=1, p50_ms=1, p99_ms=1, worst_ms=1, missed_deadline_rate=0)
        return make_scores(BUILD, name, info=SystemInfo(name=name, frame_times=times), **quality)

    systems = live("slow", 100, leaks=-2.0), live("quick", 10), FAIR
    assert ask(*systems, pick="selectivity_db", require="latency_ms<=40ms").pick == "quick"
    report = ask(*systems, pick="latency_ms")
    assert (report.pick, report.pick_is_clear) == ("quick", False)
    with pytest.raises(RightVoiceError, match="latency_ms was not measured"):
        ask(FAIR, pick="latency_ms")


def clear_leads_among_copies(trials):
    build = without_buckets(make_build(24))
    sets = ([make_scores(build, f"c{n}", seed=12 * trial + n) for n in range(12)] for trial in range(trials))
    reports = [make_report(build, copies, goal=parse_goal(pick="wrong_voice_rate")) for copies in sets]
    assert all(report.pick for report in reports)
    return sum(report.pick_is_clear for report in reports)


@pytest.mark.parametrize("trials", [3, pytest.param(100, marks=pytest.mark.slow)])
def test_among_twelve_noisy_copies_a_clear_lead_is_claimed_at_most_5_percent_of_the_time(trials):
    assert clear_leads_among_copies(trials) <= 0.05 * trials


def test_a_pick_without_any_measure_of_intelligibility_says_so():
    def on_labels(scores):
        kept = ("selectivity_db", "target_lost_rate")
        items = {
            key: replace(one, tallies={name: tally for name, tally in one.tallies.items() if name in kept})
            for key, one in scores.items.items()
        }
        return type(scores)(scores.run, items)

    assert "garbled speech could pass" in ask(on_labels(GOOD), mixture=on_labels(MIXTURE)).answer[-1]
    assert not ask(GOOD).systems["good"].cautions
