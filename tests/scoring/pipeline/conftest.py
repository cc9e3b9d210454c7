"""Scorings of the toy set, and a recogniser that counts its calls."""

import dataclasses
from types import SimpleNamespace

import pytest

from rightvoice.recogniser.base import Word
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs
from rightvoice.scoring.pipeline import measure
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.util.jobs import Workers


@pytest.fixture
def build(toy):
    """Its quick subset is every other item."""
    return dataclasses.replace(toy, items=tuple(dataclasses.replace(item, quick=item.index % 2) for item in toy))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "scores"


@pytest.fixture
def score(build, root):
    def run(folder, name="mine", shard=None, jobs=1, **options):
        options = ScoreOptions(**{"words": "recogniser" in options, "scores_dir": root} | options)
        return score_system(build, name, FolderOutputs(folder), options, Workers(jobs, shard=shard))

    return run


@pytest.fixture
def scored(monkeypatch):
    """The ids of the items that were really measured."""
    ids, score_item = [], measure.score_item

    def counting(stems, *arguments):
        ids.append(stems.item.id)
        return score_item(stems, *arguments)

    monkeypatch.setattr(measure, "score_item", counting)
    return ids


@pytest.fixture
def recogniser(monkeypatch, tmp_path):
    """Hears `one` where the toy's target speaks and `two` where its partner does."""
    monkeypatch.setenv("RIGHTVOICE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("rightvoice.recogniser.vad.has_speech", lambda samples: False)
    calls = []

    def transcribe(samples):
        calls.append(1)
        words = [Word("one", 1.0, 1.5), Word("two", 4.0, 4.5)]
        return [word for word in words if samples[int(word.start_s * 16_000) :][:8_000].any()]

    return SimpleNamespace(identity="fake", device="cpu", language="en", transcribe=transcribe, calls=calls)
