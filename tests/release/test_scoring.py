"""The same recordings give the release's set, and the same outputs get the release's scores."""

import re

import pytest
from release import pinned
from release.pinned import LATEST, assert_kept, by_id, leaves, read

import rightvoice

# Scorer 3 corrected the levels and all that is held against them, and what counts as a turn that was heard.
UNCORRECTED = re.compile("si_sdr|failure_rate|muted_rate|absent_silent_rate|false_barge_ins_per_min")
# The last bits of a build's samples have changed, and these codecs magnify that.
MAGNIFYING = ("opus", "amr_nb")


def assert_scored_as_released(folder, outputs, scores):
    flags = ["--system", "planted", "--outputs", outputs, "--no-words", "--with", "turns", "--scores", scores]
    pinned.rightvoice("score", "--build", folder, *flags, "--jobs", 1, folder=outputs.parent)
    fresh, released = scores / "planted", LATEST / folder.name / "scores" / "planted"
    run = read(released / "run.json.gz")
    calibration = {key: run[key] for key in ("delay_samples", "flags", "missing", "scope")}
    assert_kept(leaves(calibration | {"gain_db": round(run["gain_db"], 1)}), leaves(read(fresh / "run.json")))
    items = by_id(read(released / "items.jsonl.gz"))
    exact = [item.id for item in rightvoice.open_build(folder) if item.buckets.get("codec") not in MAGNIFYING]
    tallies = {name: uncorrected(items[name].get("tallies", {})) for name in exact}
    current = {item["id"]: item.get("tallies", {}) for item in read(fresh / "items.jsonl")}
    assert_kept(leaves(tallies), leaves(current), tolerance=1e-3)


def uncorrected(tallies):
    return {key: tally for key, tally in tallies.items() if UNCORRECTED.match(key)}


def test_a_build_gets_the_released_scores(build, tmp_path):
    pinned.write_planted(build, tmp_path / "outputs")
    assert_scored_as_released(build, tmp_path / "outputs", tmp_path / "scores")


@pytest.mark.parametrize("name", ["calls", "mono"])
def test_an_import_has_the_released_trials_and_gets_the_released_scores(name, tmp_path):
    folder = pinned.make_import(tmp_path, name)
    released = by_id(read(LATEST / name / "manifest.jsonl.gz"))
    assert_kept(leaves(released), leaves(by_id(read(folder / "manifest.jsonl"))), tolerance=1e-9)
    imported = rightvoice.open_build(folder)
    assert imported.id == read(LATEST / name / "import_info.json.gz")["build_id"]
    pinned.write_planted_gate(imported, tmp_path / "outputs")
    assert_scored_as_released(folder, tmp_path / "outputs", tmp_path / "scores")
