"""Caching, resuming, storing and showing a diagnosis, on made-up voices and with no model."""

import json
import shutil

import pytest
from scipy import signal
from support.made_up import build_flags

from rightvoice.dataset.build_folder import open_build
from rightvoice.scoring.diagnosis.stages import profile
from rightvoice.scoring.diagnosis.subset import with_target
from rightvoice.util import extras


@pytest.fixture(scope="module")
def build(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made-up")
    counts = ["--clips", 7, "--long", 0, "--swap", 0]
    result = cli("build", "--seed", 3, *build_flags(folder), *counts, "--jobs", 1, "--out", folder / "set")
    assert result.exit_code == 0, result.stderr
    return open_build(folder / "set")


@pytest.fixture
def bench(make_bench, build, tmp_path, monkeypatch):
    """With no extra installed."""
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    return make_bench(build, tmp_path)


@pytest.fixture
def items(build):
    return with_target(build, quick=False)


@pytest.fixture
def measured(monkeypatch):
    """The length of each signal whose bandwidth is measured."""
    lengths, bandwidth = [], profile._PARTS["bandwidth"]
    monkeypatch.setitem(profile._PARTS, "bandwidth", lambda samples: lengths.append(len(samples)) or bandwidth(samples))
    return lengths


def muffled(item):
    return signal.fftconvolve(item.audio("target"), signal.firwin(127, 2_000, fs=16_000), "same")


def test_systems_share_measurements_and_nothing_is_measured_twice(bench, items, measured):
    bench.plant("muffled", muffled, items[:3])
    first = bench.diagnose("muffled", "profile")
    assert len(measured) == 9  # output, clean target and dry phrases
    assert bench.diagnose("muffled", "profile") == first
    bench.plant("quiet-copy", lambda item: item.audio("target") / 8, items[:3])
    bench.diagnose("quiet-copy", "profile")
    assert len(measured) == 9


def test_an_interrupted_stage_resumes_and_damage_is_mended(bench, items, measured, monkeypatch):
    bench.plant("muffled", muffled, items[:3])
    counting = profile._PARTS["bandwidth"]

    def interrupted(samples):
        if len(measured) == 4:
            raise KeyboardInterrupt
        return counting(samples)

    with monkeypatch.context() as patch:
        patch.setitem(profile._PARTS, "bandwidth", interrupted)
        bench.run("diagnose", "--system", "muffled", "--stages", "profile", exit_code=130)
    whole = bench.diagnose("muffled", "profile")
    assert len(measured) == 9
    for path in (*bench.folder.glob("scores/_diagnosis/**/*.json"), *bench.folder.glob("scores/*/diagnosis/*")):
        path.write_bytes(b"{\xff")
    assert bench.diagnose("muffled", "profile") == whole


def test_shards_add_up(bench, items, measured):
    bench.plant("muffled", muffled, items[:2])
    assert bench.diagnose("muffled", "profile", "--shard", "1/2")["stages"]["profile"]["status"] == "not_run"
    assert len(measured) == 3
    assert len(bench.diagnose("muffled", "profile", "--shard", "2/2")["stages"]["profile"]["subset"]["ids"]) == 2


def test_a_missing_extra_is_never_a_pass(bench):
    bench.run("score", "--system", "oracle", "--no-words")
    stages = bench.diagnose("oracle", "profile,phones,rank,second-recogniser", "--items", 2)["stages"]
    for name, extra in (("phones", "phones"), ("rank", "wav2vec2"), ("second_recogniser", "wav2vec2")):
        assert stages[name]["status"] == "not_run"
        assert f"uv sync --inexact --extra {extra}" in stages[name]["not_run"][0]
    assert stages["gate"]["status"] == "not_run"
    assert stages["profile"]["status"] == "unclear"
    assert ["--extra praat" in reason for reason in stages["profile"]["not_run"]] == [True, False]
    assert (stages["profile"]["subset"]["asked"], len(stages["profile"]["subset"]["ids"])) == (2, 2)


def test_silence_does_not_pass_the_profile(bench):
    bench.run("score", "--system", "silence", "--no-words")
    assert list(bench.diagnose("silence", "profile", "--items", 2)["stages"]["profile"]["alarms"]) == ["no_voice"]


def test_a_result_belongs_to_the_outputs_that_were_scored(bench, items):
    outputs = bench.plant("mine", muffled, items[:2])
    shutil.copy(items[0].path("mixture"), outputs / f"{items[0].id}.wav")
    refusal = bench.run("diagnose", "--system", "mine", "--stages", "profile", exit_code=2).stderr
    assert items[0].id in refusal and "rightvoice score" in refusal
    bench.plant("mine", muffled, items[:2])
    bench.diagnose("mine", "profile")
    assert bench.diagnose("mine", "phones")["stages"]["profile"]["status"] != "not_run"
    bench.plant("mine", lambda item: item.audio("mixture"), items[:2])
    assert bench.diagnose("mine", "phones")["stages"]["profile"]["status"] == "not_run"
    shutil.rmtree(outputs)
    assert "no longer there" in bench.run("diagnose", "--system", "mine", "--stages", "profile", exit_code=2).stderr


def test_mistakes_get_a_message(bench, items):
    assert "has no scores" in bench.run("diagnose", "--system", "nobody", exit_code=2).stderr
    bench.plant("mine", muffled, items[:1])
    assert "no such stage" in bench.run("diagnose", "--system", "mine", "--stages", "gates", exit_code=2).stderr
    stored = bench.folder / "scores/mine/diagnosis/profile.json"
    stored.parent.mkdir()
    stored.write_text('{"format_version": 99}')
    assert "Upgrade" in bench.run("diagnose", "--system", "mine", "--stages", "profile", exit_code=2).stderr
    assert stored.read_text() == '{"format_version": 99}'


def test_terminal_and_report_show_it_and_compare_ignores_it(bench, items):
    name = "<b>muffled"
    bench.plant(name, muffled, items)
    bench.plant("other", lambda item: item.audio("mixture"), items)
    before = bench.cli("compare", "other", name, *bench.flags[:4], "--json").stdout
    text = " ".join(bench.run("diagnose", "--system", name, "--stages", "profile").stdout.split())
    assert "Profile: ALARM - Bandwidth" in text and "checked against listeners" in text
    systems = json.loads(bench.run("report", "--json").stdout)["systems"]
    assert systems[name]["diagnosis"]["data"] == bench.diagnose(name, "profile")
    assert systems["other"]["diagnosis"] is None
    page = (bench.folder / "scores/report.html").read_text()
    assert "Bandwidth (Hz)" in page and "checked against listeners" in page and name not in page
    assert json.loads(before) == json.loads(bench.cli("compare", "other", name, *bench.flags[:4], "--json").stdout)


def test_a_set_made_elsewhere_is_profiled_without_dry_phrases(make_bench, bench, items, tmp_path):
    root = tmp_path / "foreign"
    for item in items:
        shutil.copytree(item.folder, root / "items" / item.id)
    (root / "manifest.jsonl").write_text("".join(json.dumps({"id": item.id}) + "\n" for item in items))
    foreign = make_bench(open_build(root), tmp_path)
    foreign.plant("muffled", muffled, items)
    stages = foreign.diagnose("muffled", "profile,phones")["stages"]
    assert list(stages["profile"]["alarms"]) == ["bandwidth"]
    assert "dry phrases" in stages["phones"]["not_run"][0]
