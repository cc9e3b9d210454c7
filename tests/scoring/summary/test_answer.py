"""The pick, on invented scores."""

import pytest
from support.invented import make_build, make_controls, make_scores, shifted, without, without_buckets

from rightvoice.scoring.views.compare.verdict import compare
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.summary.answer import answer
from rightvoice.system_info import SystemInfo

BUILD = without_buckets(make_build(96, triples=6, quick=48))
CONTROLS = make_controls(BUILD)
GOOD = make_scores(BUILD, "good", leaks=-2.0, keeps=1.8, seed=1)
FAIR = make_scores(BUILD, "fair", seed=2)


def ask(*systems, build=BUILD, controls=CONTROLS):
    scores = [*systems, *controls]
    found = answer(build, scores, make_report(build, scores))
    assert 1 <= len(found.sentences) <= 2
    assert all(sentence.endswith(".") for sentence in found.sentences)
    assert ("Pick " in found.sentences[0]) <= bool(found.pick)
    return found


def test_a_clear_winner_is_named_with_the_paired_figures_of_compare():
    found = ask(FAIR, GOOD)
    paired = compare(BUILD, FAIR, GOOD).overall["target_wer"]
    assert found.pick == "good"
    assert f"{paired.b:.1%} against {paired.a:.1%} for fair" in found.sentences[0]
    gap = found.contest.leads["fair"].gap
    assert (gap.low, gap.high) == pytest.approx((-paired.high, -paired.low))


@pytest.mark.parametrize(("copies", "trials"), [(2, 40), (12, 6)])
def test_noisy_copies_have_no_winner(copies, trials):
    picks = [
        ask(*(make_scores(BUILD, f"copy{n}", seed=100 * trial + n) for n in range(copies)), controls=CONTROLS[1:2]).pick
        for trial in range(trials)
    ]
    assert sum(map(bool, picks)) <= 0.05 * trials


def test_a_winner_is_found_among_a_dozen():
    assert ask(GOOD, *(make_scores(BUILD, f"copy{n}", seed=n + 3) for n in range(11))).pick == "good"


def test_a_lead_that_counts_between_two_may_be_luck_among_twelve():
    close = shifted(make_scores(BUILD, "close", seed=3), target_wer=-0.068)
    assert ask(FAIR, close).pick == "close"
    poor = [make_scores(BUILD, f"poor{n}", leaks=0.0, keeps=0.5, seed=n + 4) for n in range(10)]
    found = ask(FAIR, close, *poor)
    assert (found.pick, found.contest.close) == (None, ("fair",))
    assert "among 12 systems" in found.sentences[1]


def test_equal_systems_are_said_to_be_equal():
    assert "no difference at all" in ask(FAIR, make_scores(BUILD, "twin", seed=2)).sentences[1]


def test_a_trade_off_names_both_sides_and_no_winner():
    found = ask(FAIR, make_scores(BUILD, "tight", leaks=-3.0, keeps=0.7, seed=1))
    assert (found.pick, found.contest.ending) == (None, "trade-off")
    assert "fair at keeping the wanted voice" in found.sentences[0]


def test_a_system_that_mutes_everything_does_not_make_a_trade_off():
    assert ask(GOOD, make_scores(BUILD, "mute", leaks=-9.0, keeps=-9.0)).pick == "good"


def test_a_tie_on_word_errors_is_broken_by_the_verdict_of_compare():
    found = ask(FAIR, shifted(make_scores(BUILD, "quieter", seed=2), partner_suppression_db=6))
    assert found.pick == "quieter"
    assert "keeping other voices out" in found.sentences[0]


@pytest.mark.parametrize("controls", [CONTROLS, make_controls(BUILD, recogniser=None), []])
def test_a_lone_system_is_held_against_the_mixture(controls):
    found = ask(GOOD, controls=controls)
    assert found.pick == "good"
    assert "untouched audio" in found.sentences[0]
    assert ("word error rate" in found.sentences[0]) == (controls is CONTROLS)


def test_the_best_of_systems_that_do_harm_is_not_picked():
    like_mixture = make_scores(BUILD, "copy", leaks=0.8, keeps=1.2, seed=5)
    found = ask(like_mixture, make_scores(BUILD, "harmful", leaks=2.0, keeps=-1.0))
    assert (found.pick, found.contest.ending) == (None, "no gain")
    said = ask(like_mixture).sentences[0]
    assert said == "No pick: copy is not clearly better than doing nothing on word error rate."


def test_a_gain_above_zero_that_does_not_count_says_why():
    copy = make_scores(BUILD, "copy", leaks=0.8, keeps=1.2, seed=5)
    harmful = [make_scores(BUILD, f"harmful{n}", leaks=2.0, keeps=-1.0, seed=n) for n in range(11)]
    assert "too little" not in ask(copy).sentences[1]
    gap = ask(copy).contest.gains["copy"].gap
    slight = shifted(copy, target_wer=gap.low - 0.005)
    found = ask(slight, *harmful)
    assert (found.contest.ending, found.contest.gains["copy"].gap.low > 0) == ("no gain", True)
    assert "too little to count among 12 systems" in found.sentences[1]


def test_beating_the_mixture_by_silence_is_no_gain():
    noisy = [shifted(CONTROLS[1], target_wer=1.0)]
    found = ask(make_scores(BUILD, "mute", leaks=-9.0, keeps=-9.0), controls=noisy)
    assert found.pick is None
    assert found.sentences[0].endswith("not clearly better than silence, though it beats the untouched audio.")


def test_a_runner_up_is_not_picked_for_want_of_the_mixtures_words():
    found = ask(shifted(GOOD, si_sdr_improvement=-20), FAIR, controls=make_controls(BUILD, recogniser=None))
    assert found.sentences[0].startswith("No pick: good leads on word error rate, but")
    assert "score the mixture" in found.sentences[1]


@pytest.mark.parametrize(
    "other",
    [
        without(GOOD, ["clip0001"]),
        make_scores(BUILD, "good", leaks=-2.0, keeps=1.8, scope="quick"),
        make_scores(BUILD, "good", leaks=-2.0, keeps=1.8, recogniser="whisper-tiny"),
    ],
)
def test_a_system_that_was_scored_differently_is_named_and_not_ranked(other):
    found = ask(FAIR, make_scores(BUILD, "poor", leaks=0.0, keeps=0.5), other)
    assert (found.pick, found.left_out) == ("fair", ("good",))
    assert "good could not be compared" in found.sentences[1]


def test_a_partial_run_alone_is_not_picked():
    found = ask(without(GOOD, ["clip0001"]))
    assert found.pick is None
    assert "no score for 1 of 114 items" in found.sentences[0]
    assert ask(without(GOOD, GOOD.items)).pick is None


def test_si_sdr_does_not_rank_a_system_that_makes_its_waveform_anew():
    vocoder = make_scores(BUILD, "vocoder", leaks=0.0, recogniser=None, flags=("not_waveform_preserving",))
    assert ask(make_scores(BUILD, "mask", recogniser=None), vocoder).left_out == ("vocoder",)


def test_a_pick_that_takes_no_sample_says_so():
    deaf = make_scores(BUILD, "denoiser", leaks=-2.0, keeps=1.8, info=SystemInfo(name="denoiser", uses_sample=False))
    assert "denoiser takes no voice sample" in ask(FAIR, deaf).sentences[1]


def test_controls_alone_give_nothing_to_pick():
    assert ask().contest.ending == "no systems"


@pytest.mark.parametrize("size", [{"clips": 1}, {"clips": 6}, {"clips": 60, "readers": 4}, {"clips": 0, "long": 3}])
def test_a_thin_set_names_no_winner(size):
    build = make_build(**size)
    systems = make_scores(build, "good", leaks=-3.0, keeps=2.0), make_scores(build, "fair", seed=1)
    found = ask(*systems, build=build, controls=make_controls(build))
    assert found.pick is None
    assert found.sentences[0].startswith("Too little audio")
