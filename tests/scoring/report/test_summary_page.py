"""`summary.html`, read and printed in a browser."""

import re

import pytest
from msgspec.structs import replace
from support.invented import confused, make_build, make_controls, make_scores, without

from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.summary import summary_page
from rightvoice.system_info import FrameTimes, SystemInfo

BUILD = make_build(48, synthetic=True)
STALLS = FrameTimes(frame_ms=10, enrollment_ms=80, p50_ms=1, p99_ms=2, worst_ms=41, missed_deadline_rate=0.005)
LIVE = SystemInfo(name="live", cpu_real_time_factor=0.25, peak_memory_mb=1320.4, frame_times=STALLS)


def with_turns(scores):
    turns = {"false_barge_ins_per_min": (3.0, 0.25), "missed_turn_rate": (1.0, 8.0)}
    return Scores(scores.run, {key: replace(one, tallies=one.tallies | turns) for key, one in scores.items.items()})


def write(folder, systems, build=BUILD):
    scores = [*systems, make_controls(build)[1]]
    (folder / "summary.html").write_text(summary_page(build, make_report(build, scores)))
    return folder / "summary.html"


@pytest.fixture(scope="module", params=[1, 4, 5, 14])
def full_page(request, tmp_path_factory):
    """Every column, long names that differ only in the middle, faults to tell of, and one system that stands apart."""
    systems = []
    for n in range(request.param):
        name = f"Acme Voice Isolation Enterprise Edition (checkpoint {n}) fine-tuned on WHAM and LibriMix, causal"
        run = {"info": LIVE, "delay_samples": 480} if n % 3 == 0 else {}
        one = with_turns(confused(make_scores(BUILD, name, leaks=-1.5 + n / 8, seed=n, **run), {"clip0003"}))
        systems.append(without(one, ["clip0001"]) if n == 3 else one)
    return request.param, write(tmp_path_factory.mktemp("summary"), systems)


def test_it_prints_on_one_page_and_fits_a_phone(full_page, open_url):
    count, path = full_page
    page = open_url(path.as_uri(), viewport={"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    for paper in ("A4", "Letter"):
        assert len(re.findall(rb"/Type\s*/Page\b", page.pdf(format=paper))) == 1, paper
    assert len(set(page.locator("tbody:not(.nothing) .name").all_inner_texts())) == min(count, 12)
    assert page.locator("[data-label='False barge-ins']").first.inner_text().split()[0] == "12.0/min"
    assert page.locator("[data-label='Missed turns']").first.inner_text().split()[0] == "12.5%"
    assert ("covers 2 more" in page.inner_text("main")) == (count == 14)

    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 1000})
    spilt = "cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth).map(cell => cell.innerText)"
    assert page.eval_on_selector_all("th, td", spilt) == []
    table, notes = (page.locator(part).bounding_box() for part in (".systems", ".notes"))
    assert table["y"] + table["height"] <= notes["y"]


def test_it_gives_the_pick_the_costs_and_the_faults(tmp_path, open_url):
    def far_leaks(item):
        return 1.0 if item.buckets["capture"] == "target_far" else -1.0

    live = make_scores(BUILD, "<b>live</b>", leaks=-2.5, keeps=2.0, info=LIVE, delay_samples=480)
    other = confused(make_scores(BUILD, "other", leaks=far_leaks, keeps=1.6, seed=1), {"clip0003", "clip0004"})
    path = write(tmp_path, [other, live])
    page = open_url(path.as_uri())

    assert page.inner_text(".verdict").startswith("Pick <b>live</b>: ")
    first, second, nothing = page.locator("tbody").all_inner_texts()
    for text in ("Pick", "40 ms", "25%", "1,320 MB", "Late with 0.5% of its 10 ms frames (worst: 41 ms)"):
        assert text in first
    assert second.count("not measured") == 3
    assert "Follows the wrong speaker in 2 of 44 items" in second
    assert "Worst when the wanted speaker is the farther one" in second
    assert "Doing nothing" in nothing
    for text in ("rightvoice probe", "rightvoice run", "48 items (24 minutes)", "synthetic"):
        assert text in page.inner_text("body")
    assert not re.search(r'(src|href)="(?!data:|#)', path.read_text())


def test_no_row_is_marked_without_a_winner(tmp_path):
    html = write(
        tmp_path, [make_scores(BUILD, name, keeps=1.2, seed=seed) for seed, name in enumerate("ab")]
    ).read_text()
    assert (html.count("In the running"), html.count('class="pick"')) == (2, 0)


def test_controls_alone_and_long_files_alone_have_a_page(tmp_path):
    assert "nothing to pick yet" in write(tmp_path, []).read_text()
    build = make_build(0, long=3)
    assert re.search(r"<b>[\d.]+%†</b>", write(tmp_path, [make_scores(build, "a")], build).read_text())
