from decimal import Decimal
from types import SimpleNamespace

import numpy as np
import pytest

from rightvoice.dataset.manifest import Phrase, Turn
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.alignment import match, word_errors
from rightvoice.scoring.metrics.words import ReferenceTranscript, SpokenWord, attribute, word_tallies
from rightvoice.scoring.words.reference import reference_from_plan


def said(text):
    """`a@1 b@2.5` are the words a and b, with their midpoints at those times."""
    return [Word(word, float(at) - 0.1, float(at) + 0.1) for word, at in (part.split("@") for part in text.split())]


def script(suspect_speech=(), **roles):
    words = [SpokenWord(w.text, w.start_s, w.end_s, role, role) for role, text in roles.items() for w in said(text)]
    return ReferenceTranscript(tuple(words), ((0, 15),), suspect_speech, 30)


def judge(script, heard):
    attribution = attribute(script, said(heard))
    return [(word.text, word.mark) for word in attribution.marked()], word_tallies(script, attribution)


def test_each_word_gets_one_mark():
    marks, tallies = judge(
        script(target="a@1 b@2 the@9", partner="c@3 d@4 the@9.3", bystander="e@5"), "a@1.4 c@3 e@5 d@6 the@9.2"
    )
    assert marks == [
        ("a", "target"),
        ("b", "lost"),
        ("c", "partner"),
        ("e", "bystander"),
        ("d", "invented"),
        ("the", "ambiguous"),
    ]
    assert tallies == {
        "target_word_recall": (1, 2),
        "wrong_voice_rate": (2, 3),
        "wrong_voice_partner_rate": (1, 2),
        "wrong_voice_bystander_rate": (1, 1),
        "wrong_voice_per_min": (2, 0.25),
        "wrong_voice_chance_rate": (0, 3),
        "invented_per_min": (1, 0.5),
        "target_wer": (4, 3),
        "target_insertion_rate": (3, 3),
        "target_deletion_rate": (1, 3),
        "target_substitution_rate": (0, 3),
    }


def test_repeating_a_word_finds_it_once():
    _, tallies = judge(script(target="a@1"), "a@0.8 a@1 a@1.2")
    assert (tallies["target_word_recall"], tallies["invented_per_min"][0]) == ((1, 1), 2)


def test_order_counts():
    assert len(match(said("a@1 b@1.2"), said("b@1 a@1.2"))) == 1


def test_denominators_do_not_depend_on_the_output():
    spoken = script(target="a@1 the@2", partner="the@2.7 b@4")
    totals = [{key: total for key, (_, total) in judge(spoken, heard)[1].items()} for heard in ("", "the@2 x@3")]
    assert totals[0] == totals[1]


def test_the_chance_floor_is_what_a_babbler_scores():
    rng = np.random.default_rng(0)

    def babble():
        return " ".join(f"w{rng.integers(30)}@{at:.2f}" for at in np.arange(0.2, 29.8, 0.33))

    tallies = [judge(script(partner=babble()), babble())[1] for _ in range(60)]
    wrong, chance = (sum(t[key][0] for t in tallies) for key in ("wrong_voice_rate", "wrong_voice_chance_rate"))
    assert chance > 300 and wrong == pytest.approx(chance, rel=0.15)


def plan():
    def turn(role, utterance, start_s, backchannel=False):
        return Turn(role, role, start_s, start_s + 2, backchannel, (Phrase(utterance, 1, 3, start_s, 0, True, None),))

    turns = (turn("target", "u", 0), turn("partner", "v", 3), turn("target", "w", 10, backchannel=True))
    timings = {"u": said("cut@0.9 a@1.5 b@2.5 off@3.1"), "v": said("c@2"), "w": said("d@1.5 e@2")}
    return SimpleNamespace(turns=turns, duration_s=30), lambda phrase: timings[phrase.utterance]


def test_reference_words_are_those_inside_the_cuts_moved_to_their_place():
    spoken = reference_from_plan(*plan(), frozenset())
    assert [(word.text, word.middle_s) for word in spoken.words] == [
        ("a", 0.5),
        ("b", 1.5),
        ("c", 4),
        ("d", 10.5),
        ("e", 11),
    ]
    _, tallies = judge(spoken, "a@0.5 e@11")
    assert (tallies["first_word_recall"], tallies["backchannel_recall"]) == ((0, 1), (1, 2))


def test_a_word_that_the_aligner_starts_in_the_pause_before_its_cut_is_kept():
    item, _ = plan()
    spoken = reference_from_plan(item, lambda _: [Word("early", 0.5, 1.3), Word("next", 2.9, 3.4)], frozenset())
    assert [(word.text, word.start_s, word.end_s) for word in spoken.words[:2]] == [
        ("early", 0, 0.3),
        ("early", 3, 3.3),
    ]


@pytest.mark.parametrize(
    ("partner", "hypothesis"),
    [
        ("any@5 thing@5.2", "anything@5.1"),
        ("anything@5", "any@4.9 thing@5.1"),
        ("kay@5", "okay@5"),
        ("their@5 boy's@5.3", "there@5 boys@5.3"),
    ],
)
def test_a_leak_in_another_spelling_is_a_leak(partner, hypothesis):
    count = len(partner.split())
    _, tallies = judge(script(target="a@1", partner=partner), f"a@1 {hypothesis}")
    assert (tallies["wrong_voice_rate"], tallies["invented_per_min"][0]) == ((count, count), 0)
    _, tallies = judge(script(target="a@1", partner=partner), hypothesis.replace("@", "@1"))
    assert tallies["wrong_voice_rate"] == (0, count)


def test_a_word_keeps_a_spelling_that_was_said_and_unlike_sounds_stay_apart():
    marks, _ = judge(
        script(target="a@1 round@1.2 to@5 we'll@9", partner="around@1.1 two@5"), "a@1 round@1.2 two@5 well@9"
    )
    assert [mark for _, mark in marks] == ["target", "target", "partner", "lost", "invented", "lost"]


def test_a_suspect_utterance_counts_for_nobody():
    marks, tallies = judge(reference_from_plan(*plan(), {"v", "w"}), "a@0.5 b@1.5 c@4 x@4.5 y@11 z@20")
    assert [mark for _, mark in marks] == ["target", "target", "ambiguous", "ambiguous", "ambiguous", "invented"]
    assert tallies == {
        "target_word_recall": (2, 2),
        "invented_per_min": (1, 0.5),
        "target_wer": (1, 2),
        "target_insertion_rate": (1, 2),
        "target_deletion_rate": (0, 2),
        "target_substitution_rate": (0, 2),
    }


def test_words_exactly_half_a_second_apart_are_no_pair_wherever_they_lie():
    for tenths in range(1, 300):
        early, late, nearer = (said(f"a@{tenths / 10 + later_s:.3f}") for later_s in (0, 0.5, 0.499))
        assert (word_errors(early, late), word_errors(late, early), word_errors(early, nearer)) == (2, 2, 0)


@pytest.mark.parametrize("grid_s", ["0.5", "0.25", "0.1", "0.001"])
@pytest.mark.parametrize("seed", range(25))
def test_errors_agree_with_meetevals_tcpwer(seed, grid_s):
    """The definitions coincide for one speaker whose words are points in time. MeetEval reads times as decimals."""
    meeteval = pytest.importorskip("meeteval")
    rng = np.random.default_rng(seed)

    def words():
        steps = np.sort(rng.integers(20 / float(grid_s), size=rng.integers(1, 80))).tolist()
        times = [float(step * Decimal(grid_s)) for step in steps]
        return [Word(f"w{rng.integers(5)}", time, time) for time in times]

    def segments(words):
        timed = ((word.text, Decimal(str(word.start_s))) for word in words)
        return [{"speaker": "a", "start_time": time, "end_time": time, "words": text} for text, time in timed]

    spoken, heard = words(), words()
    theirs = meeteval.wer.wer.time_constrained.time_constrained_minimum_permutation_word_error_rate(
        meeteval.io.SegLST(segments(spoken)), meeteval.io.SegLST(segments(heard)), collar=Decimal("0.5")
    )
    assert (word_errors(spoken, heard), len(spoken)) == (theirs.errors, theirs.length)
    assert len(match(spoken, heard)) >= theirs.length - theirs.deletions - theirs.substitutions
