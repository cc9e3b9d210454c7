"""The report in headless Chromium, sent alone: from file:// and under `python -m http.server`."""

import shutil
from itertools import combinations

import pytest
from support.invented import make_build, make_controls, make_scores

from rightvoice.scoring.views.report.page import write_report
from rightvoice.scoring.views.report.pooling import make_report

SCRIPT = "</script><script>alert(1)</script>"
LONG = "acme-conformer-large-causal-16k-finetuned-epoch-{:02}"
WIDTHS = {"desktop": 1280, "phone": 360}
BOXES = "parts => parts.map((part) => part.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """`sent/<count>/` has the page and nothing else; `made/<count>/` has all that was written."""
    root = tmp_path_factory.mktemp("report")
    build = make_build(48, long=2, triples=2)
    twelve = [make_scores(build, LONG.format(at), leaks=-1 - at // 2 / 20, keeps=1.5, seed=at // 2) for at in range(10)]
    twelve += [make_scores(build, SCRIPT, leaks=-2.0, keeps=0.0), make_scores(build, LONG.format(10), recogniser=None)]
    for count in (1, 12):
        scores = twelve[:count] + make_controls(build)
        page = write_report(build, make_report(build, scores), root / "made" / str(count))
        (root / "sent" / str(count)).mkdir(parents=True)
        shutil.copy(page, root / "sent" / str(count))
    return root


@pytest.fixture(scope="module", params=["file", "http"])
def address(request, site, server):
    return site.as_uri() if request.param == "file" else server(site)


@pytest.fixture
def visit(open_url, address):
    """A report may ask for no other file than the listening page."""

    def open_page(count, screen="desktop", folder="sent", **options):
        url, listen = (f"{address}/{folder}/{count}/{name}.html" for name in ("report", "listen"))
        return open_url(url, listen, viewport={"width": WIDTHS[screen], "height": 800}, **options)

    return open_page


def names(page):
    return page.locator("#results .system b").all_text_contents()


def apart(a, b):
    return a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


@pytest.mark.parametrize("screen", WIDTHS)
@pytest.mark.parametrize("count", [1, 12])
def test_it_fits_the_screen_and_nothing_in_a_plot_is_hidden(visit, count, screen):
    page = visit(count, screen)
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTHS[screen]
    assert page.locator("#answer").bounding_box()["y"] < 200
    assert page.locator("#buckets").bounding_box()["height"] < 4000
    assert page.locator("#plots .value:visible").count() >= 2 * count
    for plot in page.locator(".trade-off").all():
        badges, dots = (plot.locator(f".plot {part}").evaluate_all(BOXES) for part in (".badge rect", ".dot"))
        assert len(badges) == len(dots) == len(set(plot.locator(".key tbody th").all_text_contents()))
        assert all(apart(*pair) for pair in combinations(badges, 2))
        assert all(apart(badge, dot) for badge in badges for dot in dots)
        assert all(badge["left"] > 0 and badge["right"] < WIDTHS[screen] for badge in badges)
        assert plot.locator(".cut").count() == 0

    box = page.locator("#metrics .scroller")
    if screen == "desktop":
        assert page.locator("#results thead th").count() == 1 + 9
        for fits in (box, page.locator("#results .scroller")):
            assert fits.evaluate("box => box.scrollWidth <= box.clientWidth")
    box.evaluate("box => box.scrollTo(9999, 9999)")
    [frame], labels, heads = (
        part.evaluate_all(BOXES) for part in (box, box.locator("tbody th"), box.locator("thead th"))
    )
    assert labels[-1]["left"] >= frame["left"]
    assert heads[-1]["top"] >= frame["top"]


def test_a_system_without_words_is_named_and_has_a_plot_of_its_own(visit):
    in_words, in_signal = visit(12).locator(".trade-off").all()
    assert f"Not shown (scored without words): {LONG.format(10)}" in in_words.locator(".note").text_content()
    assert LONG.format(10) in in_signal.locator(".key").text_content()


def test_every_export_downloads_from_the_page_itself(visit, site):
    page = visit(12)
    page.locator("#metric").select_option("si_sdr")
    page.locator('[data-file="si_sdr.svg"]').wait_for()
    saved = {}
    for button in page.locator("[data-file]").all():
        with page.expect_download() as download:
            button.click()
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    assert len(saved) == 6
    assert saved == {name: next((site / "made" / "12").rglob(name)).read_bytes() for name in saved}


def test_the_link_finds_a_listening_page_written_later_and_says_so_when_there_is_none(visit, site):
    listening = site / "made" / "1" / "listen.html"
    listening.unlink(missing_ok=True)
    page = visit(1, folder="made")
    page.locator("#listen").click()
    page.locator("#no-listen").wait_for()
    assert page.url.endswith("report.html")
    listening.write_text('<!doctype html><link rel="icon" href="data:,"><title>Listen</title>')
    page.locator("#listen").click()
    page.wait_for_url("**/listen.html")


def test_sorting_moves_alike_systems_and_nothing_else(visit):
    page = visit(12, color_scheme="dark")
    controls = ["oracle", "mixture", "silence"]
    assert names(page)[11:] == [SCRIPT, *controls]
    leaks = page.locator("#results").get_by_role("button", name="Wrong-voice words")
    leaks.click()
    assert (names(page)[0], names(page)[11:]) == (SCRIPT, [LONG.format(10), *controls])
    leaks.press("Enter")
    assert names(page)[10:] == [SCRIPT, LONG.format(10), *controls]
    for header in page.locator("[aria-sort]").all():
        shown = header.evaluate(
            "th => [...th.closest('table').tBodies[0].rows].map((row) => Number(row.cells[th.cellIndex].dataset.value))"
        )[:-1]
        assert shown == sorted(shown, reverse=header.get_attribute("aria-sort") == "descending")
    assert page.evaluate("Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])") < 40


def test_a_cell_has_its_own_count_and_one_bucket_can_be_chosen(visit):
    page = visit(1)
    counts = page.locator("#results .system").first.locator(".count").all_text_contents()
    assert (counts[0], counts[-2:]) == ("44 items", ["4 items", "2 triples"])
    assert page.locator("#plots .cut").count() > 0
    page.locator("#bucket").select_option("Codec")
    assert page.locator("#plots h3:visible").all_text_contents() == ["Codec"]


def test_after_back_the_bucket_menu_agrees_with_the_plot(visit, site):
    (site / "made" / "1" / "listen.html").write_text('<!doctype html><link rel="icon" href="data:,"><title>L</title>')
    page = visit(1, folder="made")
    page.locator("#bucket").select_option("Codec")
    page.locator("#listen").click()
    page.wait_for_url("**/listen.html")
    page.go_back()
    chosen, shown = page.locator("#bucket").input_value(), page.locator("#plots h3:visible").all_text_contents()
    assert shown == [chosen] if chosen else len(shown) > 1


def test_a_phone_is_told_of_more_columns_and_keeps_the_header_in_view(visit):
    assert not visit(12).locator("#results .more-columns").is_visible()
    page = visit(12, "phone")
    page.locator("#results .more-columns").wait_for()
    box = page.locator("#results .scroller")
    box.evaluate("box => box.scrollTo(0, 9999)")
    assert box.evaluate("box => box.scrollTop") > 0
    assert abs(box.locator("thead th").last.bounding_box()["y"] - box.bounding_box()["y"]) < 3
