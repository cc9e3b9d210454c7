"""What a report says of invented scores, in every form."""

import csv
import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import msgspec
import pytest
from markdown_it import MarkdownIt
from support.invented import make_build, make_controls, make_scores, without

from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.store.records import ItemScore, Scores, Signature
from rightvoice.scoring.views.display.wording import SYNTHETIC
from rightvoice.scoring.views.report.exports import to_csv, to_latex, to_markdown
from rightvoice.scoring.views.report.figures import bucket_panels
from rightvoice.scoring.views.report.page import write_report
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.records import Supplement, TextTable
from rightvoice.scoring.views.report.tables import bucket_tables
from rightvoice.scoring.views.report.text import full_text, headline
from rightvoice.system_info import SystemInfo

BUILD = make_build(240, long=6, triples=8, quick=96)
MINE = make_scores(BUILD, "mine", leaks=lambda item: 0.5 if item.buckets["codec"] == "amr_nb" else -1.0)


@pytest.fixture(scope="module")
def report():
    no_sample = make_scores(
        BUILD, "a-denoiser-with-a-long-name", leaks=0.5, info=SystemInfo(name="x", uses_sample=False)
    )
    return make_report(BUILD, [*make_controls(BUILD), no_sample, MINE], quick=False)


def pooled(scores, items, key):
    tallies = [scores.items[item.id].tallies[key] for item in items if key in scores.items[item.id].tallies]
    return sum(total for total, _ in tallies) / sum(count for _, count in tallies)


def test_json_has_the_promised_shape(report):
    document = json.loads(json.dumps(report.as_json(), allow_nan=False))
    mine = document["systems"]["mine"]
    assert mine["signature"] == "rightvoice|build:0123abcd|scorer:1|recogniser:whisper-base"
    assert (mine["items"], mine["delay_samples"], mine["gain_db"], mine["warnings"]) == (270, 0, 0, [])
    assert set(mine["overall"]) == set(METRICS)
    assert {"value": None, "low": None, "high": None, "n": 0}.items() <= mine["overall"]["pesq"].items()
    cell = mine["buckets"]["codec"]["opus"]["wrong_voice_rate"]
    assert 0 < cell["low"] < cell["value"] < cell["high"] < 1
    assert cell["n"] == sum(item.kind == "clip" and item.buckets["codec"] == "opus" for item in BUILD)


def test_clips_long_files_and_swaps_are_kept_apart(report):
    mine = report.systems["mine"]
    clips, long = ([item for item in BUILD if item.kind == kind] for kind in ("clip", "long"))
    assert mine.overall["si_sdr"].value == pytest.approx(pooled(MINE, clips, "si_sdr"))
    assert mine.long.overall["si_sdr"].value == pytest.approx(pooled(MINE, long, "si_sdr"))
    assert mine.buckets["duration"]["long"] == mine.long.overall
    assert sum(cells["wrong_voice_rate"].n for cells in mine.buckets["codec"].values()) == 240
    assert mine.long.parts["elapsed"]["1-3 min"]["si_sdr"].n == 6


def test_swap_rates_are_per_triple():
    build = make_build(0, triples=4)
    rights = [True, True, True, True, True, False, True, False, True, True, True]
    items = {
        item.id: ItemScore(id=item.id, output_digest="", swap_right=right)
        for item, right in zip(build.items[:-1], rights, strict=True)
    }
    system = make_report(build, [Scores(make_scores(build, "x").run, items)]).systems["x"]
    assert system.partial
    assert (system.overall["swap_pass_rate"].value, system.overall["swap_pass_rate"].n) == (pytest.approx(1 / 3), 3)
    assert system.overall["swap_pair_rate"].value == pytest.approx(2 / 3)


def test_the_planted_weakness_is_named_and_none_is_invented(report):
    assert report.systems["mine"].weakest[0].startswith("Codec, AMR-NB: Wrong-voice words")
    assert report.systems["a-denoiser-with-a-long-name"].weakest == ()


def test_the_no_sample_track_is_of_clips_with_the_target_nearest(report):
    near = [
        item
        for item in BUILD
        if item.kind == "clip"
        and not item.target_absent
        and (item.buckets["capture"], item.buckets["target_to_partner"]) == ("target_near", "8 dB or more")
    ]
    tracks = {name: system.no_sample_track for name, system in report.systems.items() if system.no_sample_track}
    assert set(tracks) == {"a-denoiser-with-a-long-name", "oracle", "mixture", "silence"}
    assert {(track["si_sdr"].n, track["absent_silent_rate"].n) for track in tracks.values()} == {(len(near), 0)}
    assert "No-sample track" in headline(report)


def test_unlike_runs_are_marked_and_never_ranked_together():
    others = [
        make_scores(BUILD, "twin", leaks=-2.0),
        make_scores(BUILD, "brief", leaks=-3.0, scope="quick"),
        make_scores(BUILD, "wordless", leaks=-3.0, recogniser=None),
        make_scores(BUILD, "tiny", leaks=-3.0, recogniser="whisper-tiny"),
        without(make_scores(BUILD, "gaps", leaks=-3.0, flags=("normalised_per_file",)), ["clip0003"]),
        make_scores(BUILD, "stray", signature=Signature("other", 1, None, {})),
    ]
    report = make_report(BUILD, [MINE, *others])
    assert report.groups[0].systems == ("wordless", "twin", "mine")
    assert [len(group.systems) for group in report.groups] == [3, 1, 1, 1]
    text = " ".join(headline(report).split())
    for expected in (
        "brief (quick)",
        "wordless (no words)",
        "tiny (other signature)",
        "recogniser is whisper-tiny against whisper-base",
        "gaps (partial, normalised per file)",
        "No score for 1 of 270 items (clip0003)",
        "stray is left out",
    ):
        assert expected in text


def test_a_control_that_lacks_the_systems_words_says_how_to_add_them():
    systems = make_report(BUILD, [MINE, make_controls(BUILD, recogniser=None)[0]]).systems
    assert (systems["mine"].caveats, systems["oracle"].caveats) == ((), ("no words",))
    assert "`rightvoice score --system oracle`" in systems["oracle"].warnings[0]


def test_quick_ranks_quick_and_full_runs_on_the_same_items():
    report = make_report(BUILD, [MINE, make_scores(BUILD, "brief", scope="quick")], quick=True)
    assert len(report.groups) == 1
    assert {system.items for system in report.systems.values()} == {96 + 24}


def test_a_quick_system_beside_full_controls_makes_a_quick_report():
    report = make_report(BUILD, [*make_controls(BUILD), make_scores(BUILD, "brief", scope="quick")])
    assert report.build.scope == "quick"
    assert report.systems["oracle"].overall["wrong_voice_rate"].n == 96


def test_a_failed_item_is_missing_not_zero():
    failed = ItemScore(id="clip0000", output_digest="", error="the recogniser failed")
    system = make_report(BUILD, [Scores(MINE.run, MINE.items | {"clip0000": failed})]).systems["mine"]
    assert system.missing == ("clip0000",)
    assert any("the recogniser failed" in warning for warning in system.warnings)


@pytest.mark.parametrize(
    ("unknown", "expected"),
    [({"partner_readers": ()}, "target readers only"), ({"partner_readers": (), "target_reader": None}, "independent")],
)
def test_it_says_what_intervals_rest_on(unknown, expected):
    items = [replace(item, **unknown) for item in BUILD]
    build = replace(BUILD, items=tuple(replace(one, clusters=one.clusters[: bool(one.target_reader)]) for one in items))
    assert expected in make_report(build, [MINE]).build.intervals


def test_the_terminal_form_fits_80_columns(report):
    text = full_text(report, buckets=True)
    assert max(map(len, text.splitlines())) <= 80
    assert text.isascii()
    assert f"{100 * report.systems['mine'].overall['wrong_voice_rate'].value:.1f}" in text
    assert "-- AMR-NB" in text


def test_csv_holds_the_numbers_of_the_json(report):
    rows = list(csv.DictReader(io.StringIO(to_csv(report))))
    [row] = [
        row
        for row in rows
        if (row["system"], row["bucket"], row["label"], row["metric"]) == ("mine", "codec", "opus", "si_sdr")
    ]
    assert float(row["low"]) == report.systems["mine"].buckets["codec"]["opus"]["si_sdr"].low
    assert {row["table"] for row in rows} == {"overall", "bucket", "long", "no_sample_track"}


def test_names_stay_text_in_every_export():
    name = r"=1+1 | <b>*x*</b> _y_ [a](b) & 5% \input{x}"
    report = make_report(BUILD, [Scores(msgspec.structs.replace(MINE.run, system=name), MINE.items)])
    html = MarkdownIt().enable("table").render(to_markdown(report))
    assert ElementTree.fromstring(f"<a>{html}</a>").find(".//td").text == name
    assert next(csv.DictReader(io.StringIO(to_csv(report))))["system"] == f"'{name}"
    assert r"\& 5\% \textbackslash{}input\{x\}" in to_latex(report)
    assert not any(r"\input" in line for line in to_latex(report).splitlines() if not line.startswith("%"))


def test_every_file_of_a_synthetic_build_says_so_and_names_its_sources(tmp_path):
    build = make_build(24, synthetic=True, root=tmp_path / "build")
    report = make_report(build, [*make_controls(build), make_scores(build, "<script>")])
    page = write_report(build, report, tmp_path / "scores")
    assert page == tmp_path / "scores" / "report.html"
    assert not build.root.exists()
    figures = [" ".join(ElementTree.parse(path).getroot().itertext()) for path in page.parent.glob("_figures/*.svg")]
    assert len(figures) == 13
    assert all("<script>" in figure for figure in figures)
    files = [page.with_suffix(suffix).read_text().replace("&#39;", "'") for suffix in (".html", ".md", ".tex")]
    for text in (" ".join(text.split()) for text in (*figures, *files, headline(report))):
        assert SYNTHETIC in text
        assert "Invented speech" in text
        assert "whisper-base" in text
    assert next(csv.DictReader(io.StringIO(page.with_suffix(".csv").read_text())))["synthetic"] == "True"


def test_a_diagnosis_reaches_the_json_and_the_pages(tmp_path):
    diagnosis = Supplement(("It follows the <loudest> voice.",), (TextTable("Cues", ("cue",), (("pitch",),)),), [1])
    report = make_report(BUILD, [MINE], diagnoses={"mine": diagnosis})
    assert report.as_json()["systems"]["mine"]["diagnosis"]["data"] == [1]
    html = write_report(BUILD, report, tmp_path).read_text()
    assert "It follows the &lt;loudest&gt; voice." in html
    assert "<td>pitch</td>" in html
    assert "| pitch |" in to_markdown(report)


def test_a_run_with_no_scored_item_still_reports(tmp_path):
    report = make_report(BUILD, [Scores(MINE.run, {})])
    assert "No item has a score." in headline(report)
    assert "No item has a score." in write_report(BUILD, report, tmp_path).read_text()


def test_a_bucket_with_one_label_has_no_panel():
    build = replace(
        BUILD, items=tuple(replace(one, buckets={"codec": "ab"[one.index % 2], "snr": "a"}) for one in BUILD)
    )
    report = make_report(build, [MINE])
    assert [panel.title for panel in bucket_panels(bucket_tables(report), "si_sdr", report.build)] == [
        "Codec",
        "Duration",
    ]


def test_the_spread_of_delays_is_shown():
    report = make_report(BUILD, [make_scores(BUILD, "hosted", delay_samples=160, delay_range_samples=(16.0, 304.0))])
    assert report.as_json()["systems"]["hosted"]["delay_range_samples"] == [16, 304]
    assert "from 1.0 to 19.0 ms" in " ".join(headline(report).split())


@pytest.mark.parametrize("kind", ["clip", "long"])
def test_absent_eer_is_pooled_from_the_levels_of_present_and_absent_items(kind):
    """A quarter of each is at the other's level. A user's whole calls are all long files."""
    build = replace(BUILD, items=tuple(replace(item, kind=kind) for item in BUILD.items[:240]))
    clips = [[item for item in build if item.target_absent == absent] for absent in (False, True)]
    items = {
        item.id: ItemScore(
            id=item.id, output_digest="", tallies={"output_level_db": (-40.0 * (absent != (at % 4 == 0)), 1)}
        )
        for absent, own in enumerate(clips)
        for at, item in enumerate(own)
    }
    cell = make_report(build, [Scores(MINE.run, items)]).systems["mine"].figure("absent_eer")
    assert cell.low < cell.value == 0.25 < cell.high and cell.n == 20
