"""The first table of a report: its order, its columns and its notes."""

import msgspec
import pytest
from support.invented import make_build, make_controls, make_scores, shifted, without_buckets

from rightvoice.scoring.metrics.catalogue import HEADLINE
from rightvoice.scoring.pipeline.calibrate import FLAG_WARNINGS
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.report.figures import trade_offs
from rightvoice.scoring.views.report.notes import headline_notes
from rightvoice.scoring.views.report.page import write_report
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.tables import main_tables
from rightvoice.scoring.views.report.text import full_text, headline, short_text

BUILD = without_buckets(make_build(96, triples=8))
MINE = make_scores(BUILD, "mine", keeps=1.2)


def with_tallies(scores, change):
    items = {key: msgspec.structs.replace(item, tallies=change(item.tallies)) for key, item in scores.items.items()}
    return Scores(scores.run, items)


def test_columns_follow_what_the_systems_have():
    report = make_report(BUILD, [make_scores(BUILD, "bare", recogniser=None), *make_controls(BUILD)])
    clips = main_tables(report)[0]
    assert all(clips.rows[0].cell(key).n for key in clips.keys)
    assert [plot.points[0].system.name for plot in trade_offs(report)] == ["bare"]
    assert not report.systems["bare"].caveats and not report.recognisers


def test_the_terminal_has_the_answer_and_one_screen():
    text = short_text(
        make_report(BUILD, [MINE, make_scores(BUILD, "good", leaks=-2.0, keeps=2.0), *make_controls(BUILD)])
    )
    assert text.startswith("Pick good") and len(text.splitlines()) <= 50


def test_the_first_columns_fit_a_terminal_and_others_stand_in_for_those_lacking():
    report = make_report(BUILD, [shifted(MINE, si_sdr_improvement=-14, selectivity_db=-27), *make_controls(BUILD)])
    clips, detail = main_tables(report)
    assert clips.keys == list(HEADLINE)
    assert max(map(len, full_text(report).splitlines())) <= 80
    assert detail.keys[:2] + detail.keys[-2:] == ["si_sdr", "si_sdr_median", "absent_silent_rate", "muted_rate"]

    bare = main_tables(make_report(BUILD, [make_scores(BUILD, "bare", recogniser=None)]))[0]
    assert {"leak_events_per_min", "target_lost_rate"} <= set(bare.keys)
    new = ("selectivity_db", "confusion_rate", "muted_rate")
    old = with_tallies(MINE, lambda tallies: {key: tally for key, tally in tallies.items() if key not in new})
    assert main_tables(make_report(BUILD, [old]))[0].keys[5] == "leak_events_per_min"


@pytest.mark.parametrize("controls_heard_by", ["whisper-base", None])
def test_it_says_when_a_system_does_not_beat_doing_nothing(controls_heard_by, tmp_path):
    copy = make_scores(BUILD, "copy", leaks=0.8, keeps=1.2)
    mute = make_scores(BUILD, "mute", leaks=-9.0, keeps=-9.0)
    report = make_report(BUILD, [MINE, copy, mute, *make_controls(BUILD, recogniser=controls_heard_by)])
    found = {name: report.systems[name].not_clearly_better_than for name in ("mine", "copy", "mute")}
    assert found["mine"] == {}
    assert (found["copy"], set(found["mute"])) == ({"mixture": "selectivity_db"}, {"mixture", "silence"})
    for text in (headline(report), write_report(BUILD, report, tmp_path).read_text()):
        assert "copy: Not clearly better than the mixture" in text
        assert "mute: Does harm" in text


def test_muted_clips_are_named_beside_the_median():
    [note] = headline_notes(make_report(BUILD, [shifted(MINE, ["clip0000", "clip0001"], muted_rate=1)]))
    assert "mine muted 2 of 88 clips (median SI-SDR" in note


def test_intervals_stop_at_the_ends_of_the_range():
    one_low = shifted(with_tallies(MINE, lambda tallies: {"si_sdr": (50.0, 1.0)}), ["clip0000"], si_sdr=-80)
    cell = make_report(BUILD, [one_low]).systems["mine"].overall["si_sdr"]
    assert cell.low < cell.value < cell.high == 50


def test_scores_such_as_pesq_get_a_table_only_when_present():
    assert "PESQ" not in full_text(make_report(BUILD, [MINE]))
    text = headline(make_report(BUILD, [with_tallies(MINE, lambda tallies: tallies | {"pesq": (2.5, 1.0)})]))
    assert "2.50..2.50" in text.split("PESQ")[1]


def test_a_flag_is_explained_once():
    flag = "normalised_per_file"
    flagged = make_scores(BUILD, "flagged", flags=(flag,), warnings=(FLAG_WARNINGS[flag],))
    assert make_report(BUILD, [flagged]).systems["flagged"].warnings == (FLAG_WARNINGS[flag],)


def test_the_ideal_mask_stands_under_the_oracle():
    mask = make_scores(BUILD, "ideal-mask", leaks=-3.0)
    items = {key: msgspec.structs.replace(item, output_digest="control") for key, item in mask.items.items()}
    report = make_report(BUILD, [Scores(mask.run, items), MINE, *make_controls(BUILD)])
    assert report.groups[-1].systems == ("oracle", "ideal-mask", "mixture", "silence")


def test_a_users_system_keeps_its_rank_under_a_name_that_a_control_has_taken():
    report = make_report(BUILD, [MINE, make_scores(BUILD, "ideal-mask", leaks=-2.0, keeps=2.0, outputs="../out")])
    assert [group.systems for group in report.groups] == [("ideal-mask", "mine")]
