"""The same recordings give the release's set, and the same outputs get the release's scores."""

import re

import pytest
from release import pinned
from release.pinned import LATEST, assert_kept, by_id, leaves, read

import rightvoice

OF_WORDS = re.compile("word|wrong_voice|invented|wer|insertion|deletion|substitution|backchannel")


def assert_scored_as_released(folder, outputs, scores):
    flags = ["--system", "planted", "--outputs", outputs, "--no-words", "--with", "turns", "--scores", scores]
    pinned.rightvoice("score", "--build", folder, *flags, "--jobs", 1, folder=outputs.parent)
    fresh, released = scores / "planted", LATEST / folder.name / "scores" / "planted"
    run = read(released / "run.json.gz")
    calibration = {key: run[key] for key in ("delay_samples", "gain_db", "flags", "missing", "scope")}
    assert_kept(leaves(calibration), leaves(read(fresh / "run.json")), tolerance=1e-6)
    items = by_id(read(released / "items.jsonl.gz"))
    tallies = {name: without_words(item.get("tallies", {})) for name, item in items.items()}
    current = {item["id"]: item.get("tallies", {}) for item in read(fresh / "items.jsonl")}
    assert_kept(leaves(tallies), leaves(current), tolerance=1e-5)


def without_words(tallies):
    return {key: tally for key, tally in tallies.items() if not OF_WORDS.search(key)}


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
