"""Both pages in headless Chromium, from file://."""

import shutil

import pytest
from support.invented import make_build, make_controls, make_scores

from rightvoice.scoring.report.page import write_report
from rightvoice.scoring.report.pooling import make_report

SCRIPT = "<script>alert(1)</script>"
HEARD = """() => [...document.querySelectorAll("audio")].filter((audio) => !audio.paused)
    .map((audio) => [audio.parentElement.dataset.name, audio.currentTime])"""
READY = """() => [...document.querySelectorAll("audio")].every((audio) => audio.readyState >= 2 && !audio.seeking)"""


@pytest.fixture(scope="module")
def report_page(tmp_path_factory):
    build = make_build(48, long=2, triples=2, quick=24)
    systems = [
        make_scores(build, SCRIPT, leaks=-2.0, keeps=0.0),
        make_scores(build, "middle", leaks=-1.0, keeps=1.5),
        make_scores(build, "a-name-long-enough-to-need-wrapping-on-a-phone", leaks=0.0, keeps=2.5),
        make_scores(build, "brief", leaks=-4.0, scope="quick"),
    ]
    return write_report(build, make_report(build, systems + make_controls(build)), tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="module")
def listen_page(scored_set, cli, tmp_path_factory):
    """Made in one place and moved to another, with the systems' outputs deleted."""
    folder = tmp_path_factory.mktemp("listen")
    shutil.copytree(scored_set.parent, folder / "first")
    assert cli("listen", "--build", folder / "first" / scored_set.name).exit_code == 0
    (folder / "first" / scored_set.name).rename(folder / "moved #2")
    shutil.rmtree(folder / "first")
    return folder / "moved #2" / "listen.html"


def names(page):
    return page.locator("#results .system b").all_text_contents()


def track(page, name):
    return page.locator(f'article:visible .track[data-name="{name}"]')


def position_s(page):
    page.wait_for_function(READY)
    return page.locator("article:visible .chosen audio").evaluate("audio => audio.currentTime")


def test_sorting_moves_alike_systems_and_nothing_else(visit, report_page):
    page = visit(report_page)
    before = names(page)
    assert (before[0], before[2]) == ("middle", SCRIPT)
    assert "Target WER" in page.locator("#results [aria-sort=ascending]").text_content()
    assert before[3:] == ["brief", "oracle", "mixture", "silence"]
    recall = page.locator("#results").get_by_role("button", name="Target recall")
    recall.click()
    assert names(page) == [before[1], "middle", SCRIPT, *before[3:]]
    recall.press("Enter")
    assert names(page) == [SCRIPT, "middle", before[1], *before[3:]]
    assert page.locator("#results [aria-sort]").get_attribute("aria-sort") == "ascending"


def test_the_eight_columns_fit_a_laptop(visit, report_page):
    page = visit(report_page, viewport={"width": 1200, "height": 800})
    assert page.locator("#results thead th").count() == 1 + 8
    assert page.locator("#results .scroller").evaluate("box => box.scrollWidth <= box.clientWidth")


def test_the_report_switches_metric_keeps_names_as_text_and_links_to_files_that_exist(visit, report_page):
    page = visit(report_page)
    page.locator("#buckets").get_by_role("button", name="SI-SDR", exact=True).press("Enter")
    assert page.locator("[data-panels]:visible").get_attribute("data-panels") == "si_sdr"
    assert page.locator("script").count() == 1
    assert page.locator("#trade-off .named").nth(2).text_content().startswith("<script>alert(1)")
    links = page.locator("a[download]").evaluate_all("links => links.map((link) => link.getAttribute('href'))")
    assert len(links) == 15
    assert all((report_page.parent / link).is_file() for link in links)


def test_both_pages_fit_a_phone_and_follow_the_colour_scheme(visit, report_page, listen_page):
    brightness = "() => Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    for path in (report_page, listen_page):
        page = visit(path, viewport={"width": 360, "height": 740}, color_scheme="dark")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate(brightness) < 40
        page.emulate_media(color_scheme="light")
        assert page.evaluate(brightness) > 220


def test_every_track_plays_from_one_playhead_after_the_build_is_moved(visit, listen_page):
    page = visit(listen_page)
    page.wait_for_function(READY)
    page.locator("#seek").fill("3.5")
    for name in ("target", "partner", "others", "<script>", "wordy", "sample", "mixture"):
        track(page, name).locator("b").click()
        assert track(page, name).locator("b").text_content() == name
        assert position_s(page) == pytest.approx(0 if name == "sample" else 3.5, abs=0.01)
    assert page.locator("script").count() == 1
    assert page.locator("#problem").is_hidden()


def test_switching_while_playing_keeps_the_place(visit, listen_page):
    page = visit(listen_page)
    page.wait_for_function(READY)
    # At a tenth of the speed, a busy machine cannot carry the playhead far between two steps.
    page.evaluate("document.querySelectorAll('audio').forEach((audio) => { audio.playbackRate = 0.1; })")
    lane = track(page, "target").locator(".lane")
    lane.click(position={"x": lane.bounding_box()["width"] / 4, "y": 20})
    page.wait_for_function(f"() => ({HEARD})()[0]?.[1] > 2.03")
    [(name, before_s)] = page.evaluate(HEARD)
    assert name == "target"
    page.keyboard.press("5")
    [(name, after_s)] = page.evaluate(HEARD)
    assert name == "<script>"
    assert before_s <= after_s + 0.01 < 4


def test_the_keyboard_does_everything(visit, listen_page):
    page = visit(listen_page)
    page.wait_for_function(READY)
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "ArrowDown"):
        page.keyboard.press(key)
    assert (position_s(page), page.locator("#clock").text_content()) == (4, "0:04.0")
    page.keyboard.press("n")
    assert page.locator("article:visible").get_attribute("data-id") == "item1"
    assert position_s(page) == 0
    page.keyboard.press("Space")
    assert [name for name, _ in page.evaluate(HEARD)] == ["target"]
    page.keyboard.press("Space")
    assert page.evaluate(HEARD) == []
    page.keyboard.press("v")
    page.wait_for_function(
        "image => image.naturalWidth === 600", arg=track(page, "mixture").locator("img").element_handle()
    )
    page.reload()
    assert page.locator("article:visible").get_attribute("data-id") == "item1"


def test_worst_opens_on_the_marked_words_and_a_click_plays_that_moment(visit, own_set, cli):
    assert cli("listen", "--build", own_set.root, "--system", "wordy", "--worst").exit_code == 0
    page = visit(own_set.root / "listen.html")
    page.wait_for_function(READY)
    page.evaluate("document.querySelectorAll('audio').forEach((audio) => { audio.playbackRate = 0.1; })")
    words = page.locator(".transcript:visible .words")
    assert page.locator("article:visible").get_attribute("data-id") == "item2"
    assert words.locator(".lost").text_content() == "gone"
    page.keyboard.press("1")
    words.get_by_text("<b>leak</b>").click()
    [(name, at_s)] = page.evaluate(HEARD)
    assert name == "wordy"
    assert 4.5 < at_s < 5.4
