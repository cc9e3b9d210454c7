"""`listen --out`: a folder to send."""

import re

import numpy as np
import pytest

from rightvoice.audio import read_audio


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_folder_holds_all_that_it_plays_and_nothing_of_this_machine(own_copy, cli, tmp_path):
    out = tmp_path / "new" / "to send"
    (own_copy.root / "report.html").write_text("")
    before = contents(own_copy.root)
    result = cli("listen", "--build", own_copy.root, "--item", "item1", "--out", out)
    assert result.stdout.strip() == str(out / "listen.html")
    assert contents(own_copy.root) == before

    page = (out / "listen.html").read_text()
    addresses = re.findall(r'(?:href|src|data-audio)="(?!data:|#)(.*?)"', page)
    assert {out / address for address in addresses} == set(contents(out)) - {out / "listen.html"}
    assert not any(tmp_path.name.encode() in data or b"a set #1" in data for data in contents(out).values())

    played = dict(re.findall(r'data-name="(.*?)" data-audio="(.*?)"', page))
    for stem in own_copy["item1"].stems:
        assert np.array_equal(read_audio(out / played[stem]), own_copy["item1"].audio(stem))
    assert (out / played["mixture"]).stat().st_size < own_copy["item1"].path("mixture").stat().st_size / 2


def test_a_page_for_one_system_holds_nothing_of_the_others(own_copy, cli, tmp_path):
    assert cli("listen", "--build", own_copy.root, "--system", "wordy", "--out", tmp_path / "out").exit_code == 0
    page = (tmp_path / "out/listen.html").read_text()
    assert set(re.findall(r'data-kind="system" data-name="(.*?)"', page)) == {"wordy"}
    assert "tfgridnet" not in page and "scores-only" not in page


def test_a_page_of_the_users_is_not_replaced(own_copy, cli):
    (own_copy.root / "listen.html").write_text("mine")
    assert cli("listen", "--build", own_copy.root).exit_code == 2
    assert (own_copy.root / "listen.html").read_text() == "mine"


def test_a_second_run_replaces_its_own_files_and_no_others(one_system, cli, tmp_path):
    def listen(item):
        assert cli("listen", "--build", one_system, "--item", item, "--out", tmp_path).exit_code == 0
        return set(contents(tmp_path))

    first = listen("item0")
    (tmp_path / "listen.html").unlink()  # as if it had been interrupted
    assert listen("item0") == first
    mine = {tmp_path / "notes.txt", tmp_path / "_listen" / "mine.wav", tmp_path / "_listen" / "mine.flac"}
    for path in mine:
        path.write_text("mine")
    second = listen("item1")
    assert mine < second and len(second - mine) == len(first) and second - mine != first


@pytest.mark.parametrize("name", ["listen.html", "notes.txt", "_listen", "_listen/mine.flac"])
def test_a_folder_with_other_files_is_refused_untouched(one_system, cli, tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    for out, cause in ((tmp_path, "it holds other files"), (tmp_path / name, "it is a file")):
        result = cli("listen", "--build", one_system, "--out", out)
        assert (result.exit_code, cause in result.stderr) == (2, True)
    assert contents(tmp_path) == {tmp_path / name: b"mine"}


def test_the_page_of_the_build_is_not_taken_for_one_to_send(own_copy, cli):
    assert cli("listen", "--build", own_copy.root, "--count", 1).exit_code == 0
    assert cli("listen", "--build", own_copy.root, "--out", own_copy.root).exit_code == 2


def test_a_control_that_is_asked_for_says_why_it_is_not_heard(own_copy, cli):
    assert cli("score", "--build", own_copy.root, "--system", "silence", "--no-words", "--jobs", 1).exit_code == 0
    result = cli("listen", "--build", own_copy.root, "--system", "silence", "--count", 1)
    assert "silence cannot be played. This control" in result.stderr
