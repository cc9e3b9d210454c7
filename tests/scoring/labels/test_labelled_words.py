"""Words against human text, timed by word or by segment."""

import csv
import dataclasses
from decimal import Decimal

import numpy as np
import pytest

from rightvoice.dataset.trials import Label
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.text import normalise
from rightvoice.scoring.metrics.words import attribute, word_tallies
from rightvoice.scoring.words.reference import reference_from_labels

KINDS = ("target_insertion_rate", "target_deletion_rate", "target_substitution_rate")


@pytest.fixture
def judge(mixed_down):
    def judged(labels, heard):
        item = dataclasses.replace(mixed_down[0], duration_s=40, labels=labels)
        reference = reference_from_labels(item, "en")
        attribution = attribute(reference, [Word(text, time_s, time_s) for text, time_s in heard])
        return word_tallies(reference, attribution), [word.mark for word in attribution.hypothesis]

    return judged


def tcpwer(labels, heard):
    """MeetEval's errors and length for the target, with each word anywhere in its label."""
    meeteval = pytest.importorskip("meeteval")

    def seglst(segments):
        timed = ((text, Decimal(str(start_s)), Decimal(str(end_s))) for text, start_s, end_s in segments)
        return meeteval.io.SegLST(
            [{"speaker": "a", "start_time": start, "end_time": end, "words": text} for text, start, end in timed]
        )

    said = [(" ".join(normalise(one.text, "en")), one.start_s, one.end_s) for one in labels if one.role == "target"]
    return meeteval.wer.wer.time_constrained.time_constrained_minimum_permutation_word_error_rate(
        seglst(said),
        seglst((text, time_s, time_s) for text, time_s in sorted(heard, key=lambda word: word[1])),
        collar=Decimal("0.5"),
        reference_pseudo_word_level_timing="full_segment",
        reference_sort="segment",
    )


def assert_as_meeteval(tallies, theirs):
    """Alignments can tie, so the split may differ in how many pairs of errors are read as substitutions."""
    inserted, deleted, substituted = (tallies[key][0] for key in KINDS)
    assert tallies["target_wer"] == (theirs.errors, theirs.length) == (inserted + deleted + substituted, theirs.length)
    assert inserted - deleted == theirs.insertions - theirs.deletions


def test_errors_are_split_and_leaks_are_marked(judge):
    labels = (Label("a", "target", 1, 9, "Pay 2 bills, please"), Label("b", "partner", 12, 15, "Which ones?"))
    tallies, marks = judge(labels, [("pay", 7.5), ("ten", 8), ("bills", 9.4), ("which", 14.9), ("ones", 15.6)])
    assert [tallies[key] for key in KINDS] == [(2, 4), (1, 4), (1, 4)]
    assert marks == ["target", "invented", "target", "partner", "invented"]
    assert (tallies["target_word_recall"], tallies["wrong_voice_rate"]) == ((2, 4), (1, 2))
    assert tallies["wrong_voice_per_min"] == pytest.approx((1, 3 / 60))


@pytest.mark.parametrize(("start_s", "mark"), [(9.9, "ambiguous"), (10.1, "target")])
def test_a_word_of_both_sides_counts_for_nobody_if_their_labels_are_within_a_second(judge, start_s, mark):
    labels = (Label("a", "target", 1, 9, "card lost"), Label("b", "partner", start_s, 20, "which card"))
    assert judge(labels, [("card", 2)])[1] == [mark]


def test_what_is_heard_where_no_word_is_known_is_no_error(judge):
    labels = (Label("a", "target", 1, 2, "yes"), Label("a", "target", 4, 5, ""))
    tallies, marks = judge(labels, [("yes", 1.5), ("well", 4.5)])
    assert (tallies["target_wer"], marks) == ((0, 1), ["target", "ambiguous"])


@pytest.mark.parametrize("seed", range(30))
def test_errors_equal_meetevals_on_labels_that_may_overlap(judge, seed):
    rng, texts = np.random.default_rng(seed), ["red", "green", "blue", "gray"]
    most_words, longest = (1, 60) if seed % 2 else (8, 600)
    labels = tuple(
        Label("a", "target", at / 100, (at + 1 + int(rng.integers(longest))) / 100, " ".join(rng.choice(texts, count)))
        for at in sorted(rng.choice(2000, 40 // most_words, replace=False).tolist())
        for count in [rng.integers(most_words) + 1]
    )
    heard = [(str(rng.choice(texts)), at / 100) for at in rng.choice(2500, 40, replace=False).tolist()]
    assert_as_meeteval(judge(labels, heard)[0], tcpwer(labels, heard))


def test_errors_equal_meetevals_on_the_meeting_excerpts(data, judge):
    """For each speaker in turn, everyone's words are heard, a little displaced, and a fifth are dropped."""
    path = data / "conversations" / "ami_excerpts" / "words.tsv"
    if not path.is_file():
        pytest.skip("needs the meeting excerpts")
    rows, rng = list(csv.DictReader(path.read_text().splitlines(), delimiter="\t")), np.random.default_rng(0)
    trials = sorted({(row["clip"], row["speaker"]) for row in rows})
    assert len(trials) > 25
    for clip, target in trials:
        labels = tuple(
            Label(who, "target" if who == target else "partner", float(row["start"]), float(row["end"]), row["word"])
            for row in rows
            if row["clip"] == clip and (who := row["speaker"])
        )
        heard = [
            (text, round(label.end_s + rng.normal(0, 0.4), 4))
            for label in labels
            for text in normalise(label.text, "en")
            if rng.random() < 0.8
        ]
        assert_as_meeteval(judge(labels, heard)[0], tcpwer(labels, heard))
