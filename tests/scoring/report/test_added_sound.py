"""A report on calls with sound added at several levels, and what it says of where words come from."""

from dataclasses import replace

import pytest
from support.invented import make_build, make_scores

from rightvoice.dataset.manifest import Added
from rightvoice.scoring.store.folders import save_scores
from rightvoice.scoring.store.records import ItemScore, Scores, Signature
from rightvoice.scoring.views.report.exports import to_markdown
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.summary import summary_page
from rightvoice.scoring.views.report.text import short_text
from rightvoice.util.jobs import Workers
from rightvoice.workflows.reporting import StoredScores

LEVELS = ("none", "-25 dB", "-15 dB", "-5 dB")


def calls(count):
    build = make_build(48)
    items = tuple(
        replace(
            item,
            target_absent=False,
            buckets={"added_level": LEVELS[item.index % 4]},
            added=Added(excerpt=item.index // 4, kind="talker"),
            clusters=(f"call{item.index // 4 % count}",),
        )
        for item in build
    )
    return replace(build, items=items, resampled="recording")


def scored(build, name, words_lost, barge_ins, **run):
    """Each has a figure for each level."""

    def tallies(item):
        level = item.index % 4
        return {
            "target_word_recall": (100.0 - words_lost[level], 100.0),
            "false_barge_ins_per_min": (barge_ins[level], 1.0),
            "missed_turn_rate": (0.0, 5.0),
            "selectivity_db": (item.index // 4 % 3 * 5.0, 1.0),
        }

    items = {item.id: ItemScore(id=item.id, output_digest="", tallies=tallies(item)) for item in build}
    return Scores(make_scores(build, name, **run).run, items)


def test_every_form_says_what_happens_to_clean_calls_and_at_each_level():
    build = calls(12)
    report = make_report(
        build,
        [
            scored(build, "gentle", (1, 2, 3, 4), (0, 1, 2, 3)),
            scored(build, "harsh", (21, 22, 23, 24), (0, 0, 0, 0)),
            scored(build, "mixture", (1, 1, 5, 17), (0, 7, 14, 28)),
        ],
    )
    for text in (
        " ".join(one.split()) for one in (short_text(report), to_markdown(report), summary_page(build, report))
    ):
        text = text.replace("&#39;", "'")
        assert "gentle loses 1.0% of the caller's words (doing nothing: 1.0%) and misses 0.0% of their turns" in text
        assert (text.count("No harm is seen"), text.count("That is worse than doing nothing")) == (1, 1)
    barge_ins, words, _ = next(iter(report.supplements.values())).tables
    assert barge_ins.header == ("System", "Clean", "-25 dB", "-15 dB", "-5 dB")
    assert [cell.splitlines()[0] for cell in barge_ins.rows[-1]] == ["Doing nothing", "0.0", "7.0", "14.0", "28.0"]
    assert [cell.splitlines()[0] for cell in words.rows[0]] == ["gentle", "1.0%", "2.0%", "3.0%", "4.0%"]


def test_copies_of_an_excerpt_are_not_independent_even_in_one_call():
    def width(build):
        cell = make_report(build, [scored(build, "mine", (0,) * 4, (0,) * 4)]).systems["mine"].overall["selectivity_db"]
        return cell.high - cell.low

    assert width(calls(1)) >= width(calls(12)) > 4


@pytest.mark.parametrize(
    ("recogniser", "settings", "said"),
    [
        ("whisper-small", {"references": "text"}, "whisper-small. Reference words: the corpus's own text."),
        ("acme", {"transcripts": "given", "references": "labels"}, "transcripts were supplied (acme)"),
        ("whisper-small", {"transcripts": "given"}, "Recogniser: none, as the transcripts were supplied. Reference"),
    ],
)
def test_pages_say_where_the_words_come_from(recogniser, settings, said):
    build = calls(12)
    system = scored(build, "mine", (0,) * 4, (0,) * 4, signature=Signature(build.id, 3, recogniser, settings))
    report = make_report(build, [system])
    for text in (short_text(report), summary_page(build, report).replace("&#39;", "'")):
        assert said in " ".join(text.split())


@pytest.mark.parametrize(
    ("recogniser", "used"), [("whisper-base@0a/int8/en/v4", "base"), ("my_asr:transcribe@1/en", None)]
)
def test_the_mixture_gets_words_unless_the_recogniser_is_the_users_own(recogniser, used, tmp_path, monkeypatch):
    build, asked = calls(12), {}

    def score_control(_build, name, options, _workers):
        asked[name] = options.recogniser if options.words else None
        return scored(build, name, (0,) * 4, (0,) * 4)

    monkeypatch.setattr("rightvoice.workflows.reporting.score_control", score_control)
    save_scores(tmp_path, scored(build, "mine", (0,) * 4, (0,) * 4, recogniser=recogniser))
    StoredScores(build, tmp_path, Workers(1), quick=False)
    assert asked == {"mixture": used, "silence": None, "oracle": None}
