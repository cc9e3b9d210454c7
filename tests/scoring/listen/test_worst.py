"""Which items `--worst` puts first."""

import dataclasses
import re

import numpy as np
import pytest
from msgspec.structs import replace
from support.invented import make_build, make_scores, without
from support.made_up_calls import mixed, turns_of, voice, write, write_labels

import rightvoice
from rightvoice.dataset.manifest import Added
from rightvoice.scoring.store.records import MarkedWord, Scores
from rightvoice.scoring.views.listen.choice import across_buckets, worst_items
from rightvoice.scoring.views.listen.faults import count_faults, judge

BUILD = make_build(3)


def marked(mark, count, text="word"):
    return tuple(MarkedWord(f"{text}{at}", at, at + 0.3, mark) for at in range(count))


def scored(name, words, selectivities_db=(30, 30, 30), **options):
    scores = make_scores(BUILD, name, **options)
    items = {
        item.id: replace(item, words=own, tallies={"selectivity_db": (value, 1)})
        for item, own, value in zip(scores.items.values(), words, selectivities_db, strict=True)
    }
    return Scores(scores.run, items)


# The first item is the system's best, and the recogniser fails on it. On the second, the signal is worst.
SYSTEM = scored("mine", [marked("lost", 27), marked("lost", 2), marked("partner", 5)], (40, 10, 20))
ORACLE_WORDS = [marked("lost", 27), (), ()]


def order(scores, oracle):
    return [item.index for item in worst_items(BUILD, scores, 3, oracle)]


def test_words_that_the_oracle_loses_too_do_not_count():
    assert order(SYSTEM, scored("oracle", ORACLE_WORDS)) == [2, 1, 0]
    assert order(SYSTEM, scored("oracle", [marked("lost", 27, "other"), (), ()])) == [0, 2, 1]


@pytest.mark.parametrize(
    "oracle",
    [
        None,
        scored("oracle", [()] * 3, recogniser=None),
        scored("oracle", [()] * 3),
        scored("oracle", ORACLE_WORDS, recogniser="whisper-tiny"),
        without(scored("oracle", ORACLE_WORDS[::-1]), {"clip0000"}),
    ],
    ids=["not scored", "scored without words", "words not kept", "another recogniser", "not on every item"],
)
def test_without_the_oracles_words_the_signal_decides(oracle):
    assert order(SYSTEM, oracle) == [1, 2, 0]


@pytest.mark.parametrize(("wrong_words", "expected"), [(19, [2, 0, 1]), (0, [0, 1, 2])])
def test_an_item_with_no_signal_measure_goes_by_its_words(wrong_words, expected):
    scores = scored("mine", [marked("lost", 2), marked("lost", 1), marked("partner", wrong_words)], (10, 20, 0))
    items = {**scores.items, BUILD[2].id: replace(scores.items[BUILD[2].id], tallies={})}
    assert order(Scores(scores.run, items), None) == expected


def test_before_any_scoring_the_untouched_calls_are_played_first():
    added = (Added(excerpt=0, kind=kind) for kind in ("tv", "none", "talker"))
    items = tuple(dataclasses.replace(item, added=one) for item, one in zip(BUILD, added, strict=True))
    assert across_buckets(dataclasses.replace(BUILD, items=items), [], 1) == [items[1]]


def test_each_fault_of_the_oracle_excuses_one_of_its_kind_at_its_place():
    lost, misheard = MarkedWord("the", 1, 4, "lost"), MarkedWord("tea", 2, 2.3, "invented")
    words = [lost, lost, MarkedWord("sea", 2.1, 2.4, "invented"), MarkedWord("tea", 9, 9.3, "invented")]
    judged = judge([*words, MarkedWord("tea", 2, 2.3, "partner")], [lost, misheard])
    assert count_faults(judged) == {"lost": 1, "invented": 1, "leaked": 1}
    assert [one.word.text for one in judged if one.in_oracle] == ["the", "sea"]


def test_on_recordings_without_stems_an_item_whose_target_is_cut_comes_first(tmp_path, cli):
    turns = turns_of("ann", "bob")
    for name in "abc":
        write(
            tmp_path / "audio" / f"{name}.wav", mixed(turns) + np.random.default_rng(ord(name)).normal(0, 1e-4, 640_000)
        )
        write(tmp_path / "samples" / f"{name}_ann.wav", voice(turns, "ann")[:160_000])
    write_labels(tmp_path / "labels.csv", dict.fromkeys("abc", turns))
    given = {"audio": tmp_path / "audio", "labels": tmp_path / "labels.csv", "samples": tmp_path / "samples"}
    build = rightvoice.import_recordings(out=tmp_path / "set", target="ann", jobs=1, **given)
    _, cut, leaky = (item for item in build if item.kind != "swap" and not item.target_absent)

    def output(item):
        samples = item.audio("mixture") * (0.03 if item is leaky else 0.0)
        spans = [label for label in item.labels if label.role == "target"]
        for label in spans[:: 2 if item is cut else 1]:
            part = slice(round(label.start_s * 16_000), round(label.end_s * 16_000))
            samples[part] = item.audio("mixture")[part]
        return samples

    rightvoice.score(build, "mine", {item.id: output(item) for item in build}, words=False, jobs=1)
    result = cli("listen", "--build", build.root, "--system", "mine", "--worst", "--count", 2)
    page = (build.root / "listen.html").read_text()
    assert re.findall(r'<article data-id="(.*?)"', page) == [cut.id, leaky.id]
    assert "by signal measures" in page
    assert "mine cannot be played. Scores only" in result.stderr
