"""The listening page in headless Chromium, from disk and from a server without Range requests."""

import shutil

import numpy as np
import pytest
from support.made_up_calls import write

from rightvoice.audio import read_audio

DESKTOP, PHONE = (1280, 720), (360, 740)
HEARD = """() => [...document.querySelectorAll("audio")].filter((audio) => !audio.paused && !audio.seeking)
    .map((audio) => [audio.parentElement.dataset.name, audio.currentTime])"""
CHOSEN = """document.querySelector("article:not([hidden]) .chosen audio")"""
# Whether its top and bottom are on the screen, with nothing over them.
IN_VIEW = """(part) => {
    const { x, width, top, bottom } = part.getBoundingClientRect();
    return [top + 3, bottom - 3].every((y) => part.contains(document.elementFromPoint(x + width / 2, y)));
}"""
both_ways = pytest.mark.parametrize("served", [False, True], ids=["from disk", "served"])


@pytest.fixture(scope="module")
def moved(one_system, cli, tmp_path_factory):
    """A page in its build, which was then moved, with the system's outputs deleted."""
    folder = tmp_path_factory.mktemp("moved")
    root = shutil.copytree(one_system.parent, folder / "first") / one_system.name
    assert cli("listen", "--build", root).exit_code == 0
    root.rename(folder / "moved #2")
    shutil.rmtree(folder / "first")
    return folder / "moved #2" / "listen.html"


@pytest.fixture(scope="module")
def sent(twelve_systems, cli, tmp_path_factory):
    """`wordy`'s worst items, in a folder of their own."""
    out = tmp_path_factory.mktemp("sent") / "for you #1"
    assert cli("listen", "--build", twelve_systems, "--system", "wordy", "--worst", "--out", out).exit_code == 0
    return out / "listen.html"


@pytest.fixture(scope="module")
def crowded(twelve_systems, cli, tmp_path_factory):
    """The same items, with every system."""
    root = shutil.copytree(twelve_systems.parent, tmp_path_factory.mktemp("crowded") / "copy") / twelve_systems.name
    assert cli("listen", "--build", root, "--system", "wordy", "--worst").exit_code == 0
    return root / "listen.html"


def track(page, name):
    return page.locator(f'article:visible .track[data-name="{name}"]')


def chosen(page):
    return page.locator("article:visible .chosen").get_attribute("data-name")


def shown(page):
    return page.locator("article:visible").get_attribute("data-id")


def position_s(page):
    page.wait_for_function(f"() => {CHOSEN}.readyState >= 2 && !{CHOSEN}.seeking")
    return page.evaluate(f"{CHOSEN}.currentTime")


def heard(page):
    """The one track that sounds, and where it is."""
    [(name, at_s)] = page.wait_for_function(f"() => ({HEARD})().length && ({HEARD})()").json_value()
    return name, at_s


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@both_ways
def test_every_track_plays_from_one_playhead_after_the_build_is_moved(open_page, moved, served):
    page = open_page(moved, served=served)
    page.locator("#seek").fill("23.5")
    for name in ("target", "partner", "others", "<script>", "sample", "mixture"):
        track(page, name).locator("b").click()
        assert track(page, name).locator("b").text_content() == name
        assert position_s(page) == pytest.approx(0 if name == "sample" else 23.5, abs=0.01)
    assert page.locator("script").count() == 1
    assert page.locator("#problem").is_hidden()

    lane = track(page, "target").locator(".lane")
    lane.click(position={"x": lane.bounding_box()["width"] / 3, "y": 20})
    page.wait_for_function(f"() => ({HEARD})()[0]?.[1] > 10.06")
    name, before_s = heard(page)
    assert name == "target"
    press(page, "5")
    name, after_s = heard(page)
    assert name == "<script>"
    assert before_s <= after_s + 0.01 < 14


@both_ways
def test_worst_opens_on_the_marked_words_and_a_click_plays_that_moment(open_page, sent, served):
    page = open_page(sent, served=served)
    words = page.locator(".transcript:visible .words")
    assert (shown(page), chosen(page)) == ("item1", "wordy")
    assert [words.locator(mark).text_content() for mark in (".lost", ".excused")] == ["gone", "hard"]
    legend = " ".join(page.locator(".legend:visible").text_content().split())
    assert legend == "200 kept 1 leaked 1 lost 0 invented 1 wrong in the oracle too"
    assert track(page, "wordy").locator("i").count() == 2
    # The target has the oracle's words, and they do not take the system's place.
    press(page, "2")
    assert chosen(page) == "target"
    words.get_by_text("<b>leak</b>").click()
    name, at_s = heard(page)
    assert name == "wordy"
    assert 24.5 < at_s < 27


def test_a_system_without_audio_says_so_and_its_words_can_be_read(open_page, crowded):
    page = open_page(crowded)
    assert "no audio" in track(page, "scores-only").text_content()
    page.locator(".transcripts:visible select").select_option(label="scores-only")
    page.locator(".words:visible").get_by_text("gone").click()
    assert page.locator(".words:visible button").count() == 1
    assert (page.evaluate(HEARD), position_s(page)) == ([], pytest.approx(1.6))
    assert "no audio to play" in page.locator(".legend:visible").text_content()


def test_space_pauses_and_the_keys_work_wherever_listening_leaves_the_focus(open_page, crowded):
    page = open_page(crowded)
    for focused in (".words:visible .partner", ".transcripts:visible select", "#items [aria-current=true]"):
        page.locator(focused).press("Space")
        assert heard(page)[0] == "wordy", focused
        press(page, "Space")
        assert page.evaluate(HEARD) == [], focused
    press(page, "Space", "n", "Space")
    assert (shown(page) != "item1", page.evaluate(HEARD)) == (True, [])
    press(page, "p")
    page.locator(".transcripts:visible select").press("2")
    assert chosen(page) == "target"


def test_a_quiet_item_can_be_turned_up(open_page, cli, tmp_path):
    for stem, peak in {"mixture": 0.01, "target": 0.01, "sample": 0.01, "partner": 0, "others": 0}.items():
        write(tmp_path / f"items/a/{stem}.wav", peak * np.sin(np.arange(48_000) / 9))
    (tmp_path / "manifest.jsonl").write_text('{"id": "a"}\n')
    assert cli("listen", "--build", tmp_path).exit_code == 0
    page = open_page(tmp_path / "listen.html")
    file_peak = read_audio(tmp_path / track(page, "mixture").get_attribute("data-audio")).max()
    assert file_peak * page.evaluate(f"{CHOSEN}.volume") == pytest.approx(0.01, rel=0.03)
    page.locator("#gain").fill("20")
    press(page, "2")
    assert file_peak * page.evaluate(f"{CHOSEN}.volume") == pytest.approx(0.1, rel=0.03)


@both_ways
def test_a_long_file_seeks_and_keeps_the_place_in_a_track_that_has_yet_to_load(open_page, long_file, cli, served):
    assert cli("listen", "--build", long_file, "--system", "wordy").exit_code == 0
    page = open_page(long_file / "listen.html", served=served)
    page.get_by_role("button", name="late", exact=True).click()
    assert heard(page) == ("wordy", pytest.approx(386, abs=1.5))
    assert track(page, "partner").locator("audio").count() == 0
    press(page, "3")
    assert heard(page) == ("partner", pytest.approx(387, abs=2.5))


def test_a_track_that_is_slow_to_arrive_says_so_and_then_does_what_was_asked(open_page, moved):
    page = open_page(moved, served=True)
    waiting = []
    page.route("**/item1/partner.wav", lambda route: waiting.append(route))
    press(page, "n", "3", "Space", "ArrowRight", "ArrowRight")
    page.locator("#loading").wait_for()
    while not waiting:
        page.wait_for_timeout(20)
    assert page.evaluate(HEARD) == []
    waiting[0].continue_()
    assert heard(page) == ("partner", pytest.approx(5, abs=1.01))
    assert page.locator("#loading").is_hidden()


@both_ways
def test_a_missing_file_is_named_and_the_place_is_kept(open_page, moved, tmp_path, served):
    folder = shutil.copytree(moved.parent, tmp_path / "copy", ignore=shutil.ignore_patterns("partner.wav"))
    page = open_page(folder / moved.name, served=served, missing=("partner.wav", "report.html"))
    press(page, "ArrowRight", "3")
    page.get_by_text("partner.wav cannot be played").wait_for()
    press(page, "2")
    assert (position_s(page), page.locator("#problem").is_hidden()) == (2, True)
    press(page, "3")
    page.get_by_text("partner.wav cannot be played").wait_for()
    shutil.copy(moved.parent / "items/item0/partner.wav", folder / "items/item0")
    page.locator("#play").click()
    assert heard(page)[0] == "partner"


def test_the_keyboard_does_everything(open_page, moved):
    page = open_page(moved)
    press(page, "ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft", "ArrowDown")
    assert (position_s(page), page.locator("#clock").text_content()) == (4, "0:04.0")
    press(page, "n")
    assert (shown(page), position_s(page)) == ("item1", 0)
    press(page, "Space")
    assert heard(page)[0] == "target"
    press(page, "Space")
    assert page.evaluate(HEARD) == []
    press(page, "s")
    assert heard(page)[0] == "sample"
    press(page, "v")
    image = track(page, "mixture").locator("img").element_handle()
    page.wait_for_function("image => image.naturalWidth === 600", arg=image)
    page.reload()
    assert shown(page) == "item1"


def test_a_focused_control_keeps_its_own_keys(open_page, moved):
    page = open_page(moved)
    page.locator("#next").press("Space")
    assert (shown(page), page.evaluate(HEARD)) == ("item1", [])
    page.locator("#seek").press("ArrowUp")
    assert (position_s(page), chosen(page)) == (2, "mixture")
    track(page, "mixture").locator("input").press("ArrowRight")
    assert (position_s(page), chosen(page)) == (2, "target")
    page.locator("#items [aria-current=true]").press("ArrowDown")
    assert (shown(page), chosen(page)) == ("item2", "target")
    # The mouse leaves no focus behind.
    page.locator("#previous").click()
    track(page, "partner").locator("b").click()
    press(page, "ArrowRight")
    assert (position_s(page), chosen(page)) == (2, "partner")
    page.locator("#spectrogram").click()
    press(page, "Space")
    assert (shown(page), heard(page)[0]) == ("item1", "partner")


@pytest.mark.parametrize(("size", "served"), [(DESKTOP, False), (PHONE, True)], ids=["desktop", "phone"])
def test_among_twelve_systems_the_chosen_track_and_the_words_stay_in_view(open_page, crowded, size, served):
    page = open_page(crowded, served=served, size=size)
    assert page.locator("article:visible .system").count() == 12
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    names = page.locator("article:visible .track b")
    assert names.evaluate_all("names => names.every((name) => name.scrollWidth <= name.clientWidth)")
    for key in ("Shift", "1", "9", "ArrowDown", "s", "Space", "2"):
        press(page, key)
        assert page.locator("article:visible .chosen").evaluate(IN_VIEW), key
        assert page.locator(".transcripts:visible").evaluate(IN_VIEW), key
        assert page.locator("#play").evaluate(IN_VIEW), key
    page.locator(".transcripts:visible select").select_option(label="wordy")
    page.locator("#seek").fill("25.2")
    assert page.locator(".now").text_content() == "<b>leak</b>"
    assert page.locator(".now").evaluate(IN_VIEW)


def test_one_system_fits_a_phone_and_follows_the_colour_scheme(open_page, moved):
    brightness = "() => Number(getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0])"
    page = open_page(moved, size=PHONE)
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE[0]
    assert page.evaluate(brightness) > 220
    page.emulate_media(color_scheme="dark")
    assert page.evaluate(brightness) < 40
    page.locator("#picker").select_option(index=2)
    assert shown(page) == "item2"


def test_the_chosen_item_scrolls_into_view_in_the_list(open_page, speech_build, cli, tmp_path):
    assert cli("listen", "--build", speech_build.root, "--scores", tmp_path, "--count", 12).exit_code == 0
    page = open_page(tmp_path / "listen.html", size=(1280, 360))
    last = page.locator("#items button").last
    assert not last.evaluate(IN_VIEW)
    page.evaluate("id => { location.hash = id; }", last.locator("b").text_content())
    page.wait_for_function(IN_VIEW, arg=last.element_handle())


def test_an_unknown_id_says_so(open_page, moved):
    page = open_page(moved, fragment="#<i>item9%")
    assert "no item “" in page.locator("#unknown:visible").text_content()
    assert shown(page) == "item0"
    page.evaluate("location.hash = '<i>item 9'")
    page.get_by_text("<i>item 9").wait_for()
    page.evaluate("location.hash = 'item2'")
    page.locator("#unknown").wait_for(state="hidden")
    page.locator(".skip").press("Enter")
    assert (shown(page), page.locator("#unknown").is_hidden()) == ("item2", True)


@both_ways
def test_the_link_to_the_report_is_there_once_the_report_is(open_page, moved, tmp_path, served):
    folder = shutil.copytree(moved.parent, tmp_path / "copy")
    page = open_page(folder / moved.name, served=served)
    page.locator(".probe").wait_for(state="detached")
    assert page.locator("#report").is_hidden()
    (folder / "report.html").write_text('<!doctype html><link rel="icon" href="data:,"><title>written later</title>')
    page.reload()
    page.get_by_role("link", name="Report").click()
    page.wait_for_function("document.title === 'written later'")
