"""`report` and `listen` as a user runs them."""

import json
import re
import shutil
from urllib.parse import unquote

import numpy as np
import pytest
from support.invented import make_build, make_scores

from rightvoice.audio import read_audio
from rightvoice.scoring.store.folders import list_systems
from rightvoice.scoring.views.listen.choice import across_buckets
from rightvoice.scoring.views.listen.page import write_listen


def played(page):
    return re.findall(r'<article data-id="(.*?)"', page.read_text())


def audio_files(page, name=".*?"):
    addresses = re.findall(f'data-name="{name}" data-audio="(.*?)"', page.read_text())
    return [page.parent / unquote(address) for address in addresses]


def test_report_scores_the_missing_controls_and_writes_every_form(own_set, cli):
    result = cli("report", "--build", own_set.root, "--json", "--jobs", 1)
    document = json.loads(result.stdout)
    assert list(document["systems"]) == ["wordy", "<script>", "oracle", "mixture", "silence"]
    assert document["systems"]["silence"]["overall"]["si_sdr"]["value"] == -30
    assert document["systems"]["<script>"]["delay_samples"] == 640
    assert "independent" in document["build"]["intervals"]
    assert "rightvoice score --system mixture" in result.stderr
    assert "oracle" in list_systems(own_set.root / "scores")
    assert {path.suffix for path in own_set.root.glob("report.*")} == {".html", ".md", ".csv", ".tex"}
    first = (own_set.root / "report.html").read_bytes()
    assert "Scoring controls" not in cli("report", "--build", own_set.root).stderr
    assert (own_set.root / "report.html").read_bytes() == first


def test_with_scores_elsewhere_the_build_is_not_written_to(own_set, cli, tmp_path):
    before = set(own_set.root.rglob("*"))
    for command in (["report", "--jobs", 1], ["listen"]):
        assert cli(*command, "--build", own_set.root, "--scores", tmp_path / "mine").exit_code == 0
    assert set(own_set.root.rglob("*")) == before
    assert (tmp_path / "mine" / "report.html").is_file()
    shutil.rmtree(own_set.root)
    files = audio_files(tmp_path / "mine" / "listen.html")
    assert len(files) == 5 * len(own_set)
    assert all(path.is_file() for path in files)


def test_a_system_is_heard_with_its_delay_and_gain_undone(own_set):
    page = write_listen(own_set, own_set.root / "scores", ids=["item0"])
    [copy] = audio_files(page, "&lt;script&gt;")
    assert np.abs(read_audio(copy) - own_set["item0"].audio("target")).max() < 0.01


def test_worst_puts_the_worst_first_and_keeps_only_the_audio_it_needs(own_set, cli):
    cli("listen", "--build", own_set.root)
    result = cli("listen", "--build", own_set.root, "--system", "<script>", "--worst", "--count", 3)
    assert result.stdout.strip() == str(own_set.root / "listen.html")
    assert played(own_set.root / "listen.html") == ["item5", "item4", "item3"]
    assert len(list((own_set.root / "_listen").iterdir())) == 3 * 2


def test_an_output_that_changed_or_went_is_not_passed_off_as_the_scored_one(own_set):
    outputs = own_set.root.parent / "late"
    shutil.copy(outputs / "item1.wav", outputs / "item0.wav")
    (outputs / "item1.wav").unlink()
    page = write_listen(own_set, own_set.root / "scores")
    assert len(audio_files(page, "&lt;script&gt;")) == len(own_set) - 2
    assert page.read_text().count("has changed or gone since it was scored") == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--worst"], "Add --system NAME"),
        (["--system", "nobody"], "scored so far"),
        (["--item", "item9"], "item9: the build has no such item"),
    ],
)
def test_listen_names_the_mistake(arguments, message, scored_set, cli):
    result = cli("listen", "--build", scored_set, *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_24_items_cover_every_bucket():
    build = make_build(400, long=10, triples=4, quick=96)
    chosen = across_buckets(build, [], 24)
    assert len(chosen) == 24
    assert {label for item in chosen for label in item.buckets.items()} == {
        label for item in build for label in item.buckets.items()
    }
    assert [item.kind for item in chosen if item.kind != "clip"] == ["long"]
    assert all(item.quick for item in across_buckets(build, [make_scores(build, "mine", scope="quick")], 24))


def test_the_page_of_a_build_shows_who_speaks_when(speech_build, tmp_path):
    page = write_listen(speech_build, tmp_path)
    assert played(page) == [item.id for item in speech_build if item.kind == "clip"]
    assert {path.is_file() for path in audio_files(page)} == {True}
    for item_id, article in zip(played(page), page.read_text().split("<article")[1:], strict=True):
        lane = article.split('aria-label="When the target speaks">')[1].split("</div>")[0]
        power = speech_build[item_id].audio("target") ** 2
        spans = np.array(re.findall(r"left:([\d.]+)%;width:([\d.]+)%", lane), dtype=float) * len(power) / 100
        assert sum(power[int(left) : int(left + width)].sum() for left, width in spans) >= 0.9 * power.sum()
        assert speech_build[item_id].target_absent == ("does not speak" in lane)
