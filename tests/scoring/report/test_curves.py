"""Curves against conditions, sweeps and the DET curve: their values, and their drawing in a browser."""

import dataclasses
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from msgspec.structs import replace
from support.invented import make_build, make_controls, make_scores, without_buckets

import rightvoice
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.report.figures import trade_offs
from rightvoice.scoring.views.report.page import write_report
from rightvoice.system_info import SweepPoint, SystemInfo

LEVELS_DB = (-25, -15, -5)
WIDTHS = {"desktop": 1280, "phone": 360}
BOXES = "parts => parts.map((part) => part.getBoundingClientRect().toJSON())"


def with_conditions(build):
    """Three set levels of the other voice, and an SNR that rises with the index."""

    def conditions(item):
        level = {} if item.target_absent else {"target_to_others_db": -LEVELS_DB[item.index % 3]}
        return {"snr_db": item.index / 10, "overlap_share": item.index % 7 / 20, "sample_s": 5.0, **level}

    items = (dataclasses.replace(item, conditions=conditions(item)) for item in without_buckets(build))
    return dataclasses.replace(build, items=tuple(items))


BUILD = with_conditions(make_build(120))


def planted(name, tallies, **options):
    """`tallies` is a function of the item."""
    scores = make_scores(BUILD, name, **options)
    items = {key: replace(one, tallies=one.tallies | tallies(BUILD[key])) for key, one in scores.items.items()}
    return Scores(scores.run, items)


def losing(name, shares):
    """It loses this share of the target at each of the levels."""
    return planted(name, lambda item: {"target_lost_rate": (1000 * shares[item.index % 3], 1000.0)})


def swept(value, name="mask", seed=0):
    point = SweepPoint(system=name, key="floor", value=value)
    strength = float(value) / 10

    def tallies(item):
        turns = {"false_barge_ins_per_min": (8 - 3 * strength, 0.5), "missed_turn_rate": (strength, 9.0)}
        return turns | {"output_level_db": (item.index % 11 - 4 * strength * item.target_absent, 1.0)}

    info = SystemInfo(name=point.name, sweep=point)
    return planted(point.name, tallies, leaks=-strength, keeps=2 - strength / 2, seed=seed, info=info)


def test_a_set_level_has_a_point_each_and_a_measured_one_is_cut_into_equal_parts():
    scores = planted("mine", lambda item: {"si_sdr": (2 * item.conditions["snr_db"], 1.0)})
    curves = rightvoice.report(BUILD, scores).systems["mine"].curves
    assert [point.at for point in curves["target_to_others_db"]] == [5, 15, 25]
    assert "sample_s" not in curves
    cells = [point.estimates["si_sdr"] for point in curves["snr_db"]]
    assert [cell.n for cell in cells] == [20] * 6
    assert [cell.value for cell in cells] == pytest.approx([2 * point.at for point in curves["snr_db"]])
    assert all(cell.low < cell.value < cell.high for cell in cells)


def test_the_frames_carry_the_conditions_and_the_curves():
    scores = make_scores(BUILD, "mine")
    assert list(rightvoice.item_frame(BUILD, scores)["snr_db"]) == [item.index / 10 for item in BUILD]
    table = rightvoice.report_frame(rightvoice.report(BUILD, scores))
    assert set(table.query("table == 'curve' and bucket == 'target_to_others_db'")["label"]) == {"5", "15", "25"}


def test_the_loudest_voice_is_the_last_before_a_requirement_first_fails():
    systems = {"all": (0, 0, 0), "two": (0, 0, 0.6), "first": (0, 0.6, 0), "none": (0.6, 0, 0)}
    scores = [losing(name, shares) for name, shares in systems.items()]
    report = rightvoice.report(BUILD, *scores, require="target_lost_rate<=30%")
    loudest = {name: system.loudest_voice_db for name, system in report.systems.items()}
    assert loudest == {"all": -5, "two": -15, "first": -25, "none": None}
    said = "met by all up to -5 dB, the loudest tested; two up to -15 dB; first up to -25 dB; the rest at no level."
    assert said in " ".join(report.answer) and "few items" not in " ".join(report.answer)
    silent = rightvoice.report(BUILD, *scores, require=["target_lost_rate<=30%", "absent_silent_rate>=99%"])
    assert {system.loudest_voice_db for system in silent.systems.values()} == {None}


def test_a_level_that_fails_only_for_want_of_items_is_said_to():
    answer = rightvoice.report(BUILD, losing("mine", (0, 0, 0)), require="target_lost_rate<=5%").answer
    assert "no system is shown to meet" in answer[-2] and "few items" in answer[-1]


def test_a_sweep_is_joined_in_the_order_of_its_values_in_words_and_in_turns():
    report = rightvoice.report(BUILD, *map(swept, ("15", "6", "20", "10")), make_scores(BUILD, "other"))
    rows = [f"mask-floor-{value}" for value in (6, 10, 15, 20)]
    assert report.as_json()["sweeps"] == [{"system": "mask", "key": "floor", "rows": rows}]
    plots = trade_offs(report)
    assert [plot.name for plot in plots] == ["trade_off", "trade_off_turns"]
    for plot in plots:
        [line] = plot.sweeps
        assert [point.system.name for point in line] == rows
        lost, through = np.diff([point.place for point in line], axis=0).T
        assert (lost > 0).all() and (through < 0).all()


def test_the_det_curve_has_the_rates_of_every_threshold():
    """Absent items lie at -20 dB, but for one in five at 0; present ones at -3 dB, but for one in ten at -40."""
    absent, present = ([item.id for item in BUILD if item.target_absent == wanted] for wanted in (True, False))
    levels = dict.fromkeys(absent, -20.0) | dict.fromkeys(present, -3.0)
    levels |= dict.fromkeys(absent[::5], 0.0) | dict.fromkeys(present[::10], -40.0)
    scores = planted("mine", lambda item: {"output_level_db": (levels[item.id], 1.0)})
    curve = rightvoice.report(BUILD, scores).systems["mine"].detection_curve
    assert curve == ((1, 0), (1, 0.1), (0.2, 0.1), (0.2, 1), (0, 1))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    root = tmp_path_factory.mktemp("curves")
    twelve = [
        swept(value, name, seed)
        for seed, name in enumerate(("mask", "<b>gate"))
        for value in ["4", "6", "10", "15", "20", "25"]
    ]
    for count in (1, 12):
        write_report(BUILD, rightvoice.report(BUILD, *twelve[:count], *make_controls(BUILD)), root / str(count))
    return root


def apart(a, b):
    return a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


@pytest.mark.parametrize("screen", WIDTHS)
@pytest.mark.parametrize("count", [1, 12])
def test_every_curve_fits_its_card_with_each_letter_clear(open_url, site, count, screen):
    page = open_url((site / str(count) / "report.html").as_uri(), viewport={"width": WIDTHS[screen], "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTHS[screen]
    assert page.locator(".trade-off .sweep").count() == (4 if count == 12 else 0)
    figures = page.locator(".curves figure").all()
    assert len(figures) == 4
    for figure in figures:
        [card], badges = (part.evaluate_all(BOXES) for part in (figure, figure.locator(".badge rect")))
        assert figure.locator(".path").count() == len(badges) >= count
        assert all(apart(*pair) for pair in combinations(badges, 2))
        for box in figure.locator("svg text, .dot, .badge rect").evaluate_all(BOXES):
            assert card["left"] <= box["left"] and box["right"] <= card["right"]
            assert card["top"] <= box["top"] and box["bottom"] <= card["bottom"]


def test_the_menu_changes_the_curves_and_each_is_saved_as_svg(open_url, site):
    page = open_url((site / "12/report.html").as_uri())
    page.locator("#curve-metric").select_option("missed_turn_rate")
    page.locator('[data-file="missed_turn_rate_by_snr_db.svg"]').wait_for()
    buttons = page.locator(".curves [data-file], .trade-off [data-file]").all()
    assert len(buttons) == 6
    for button in buttons:
        with page.expect_download() as download:
            button.click()
        saved = download.value.path().read_bytes()
        assert saved == (site / "12/_figures" / download.value.suggested_filename).read_bytes()
        assert "<b>gate-floor-4" in "".join(ElementTree.fromstring(saved).itertext())
