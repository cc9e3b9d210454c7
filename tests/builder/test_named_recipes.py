"""`--recipe voice-agent` and `--recipe overlap`, and the bystanders that only a recipe gives."""

import math
from pathlib import Path

import numpy as np
import pytest

import rightvoice
from rightvoice.audio import active_frames, frame_power
from rightvoice.builder.recipe import read_recipe
from rightvoice.dataset.build_folder import open_build
from rightvoice.errors import RightVoiceError


@pytest.fixture
def build(cli, corpus, tmp_path, monkeypatch):
    """Into a folder of the recipe's name, which is already there."""

    def run(name, clips):
        monkeypatch.chdir(tmp_path)
        Path(name).mkdir()
        sources = [part for kind, path in corpus._asdict().items() for part in (f"--{kind}", path)]
        options = ["--recipe", name, "--clips", clips, "--no-words", "--jobs", 1, "--out", name]
        result = cli("build", "--seed", 1, *sources, *options)
        assert result.exit_code == 0, result.stderr
        return open_build(name)

    return run


def talking(item, stem):
    return active_frames(frame_power(item.audio(stem)))


def test_a_voice_agent_hears_a_near_caller_and_its_own_answers(build):
    items = build("voice-agent", 8)
    assert {item.buckets["capture"] for item in items} == {"target_near"}
    echoing = [item for item in items if item.buckets["bystander"] == "echo" and not item.target_absent]
    assert len(echoing) >= 2
    for item in echoing:
        rir = item.row.voices[-1].response
        assert math.dist(rir.source_m, rir.microphone_m) < 0.11
        assert talking(item, "bystander").sum() > 50
    agent, caller = (np.concatenate([talking(item, stem) for item in echoing]) for stem in ("bystander", "target"))
    assert 0 < caller[agent].mean() < caller.mean() / 2


def test_in_overlap_both_mostly_talk_at_once(build):
    items = [item for item in build("overlap", 5) if not item.target_absent]
    assert min(item.row.measured.overlap_share for item in items) > 0.6


def test_a_recipe_can_have_live_bystanders_and_two_at_once(corpus, tmp_path):
    recipe = tmp_path / "busy.toml"
    recipe.write_text("bystander = {live = 3, echo = 1}\nshares = {second_bystander = 0.5}\ncodec = {none = 1}")
    options = corpus._asdict() | {"seed": 1, "recipe": recipe, "jobs": 1}
    items = rightvoice.build(out=tmp_path / "set", clips=5, words=False, **options)
    assert {"live", "two"} <= {item.buckets["bystander"] for item in items}
    for item in items:
        if not item.row.device.clipped_share:
            assert np.array_equal(item.audio("others"), item.audio("bystander") + item.audio("background"))
        power = frame_power(item.audio("bystander"))
        for reader in item.row.bystander_readers:
            own = [each for each in item.segments if each.speaker == reader]
            spoken = np.concatenate([power[round(100 * each.start_s) : round(100 * each.end_s)] for each in own])
            assert spoken.mean() > power.mean() / 20

    plans = list(map(rightvoice.TrainingSet(segment_s=30, exclude=(), **options)._maker.plan, range(100)))
    assert np.mean([len(plan.bystander_readers) == 2 for plan in plans]) == pytest.approx(0.5, abs=0.15)
    for plan in plans:
        assert [voice.loudspeaker for voice in plan.voices].count("echo") <= 1
        assert len({voice.reader for voice in plan.voices}) == len({voice.response for voice in plan.voices})
        assert len({voice.reader for voice in plan.voices}) == len(plan.voices)


def test_a_file_comes_before_a_name_and_a_wrong_name_lists_the_right_ones(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("overlap").write_text("[shares]\nclipping = 1")
    assert read_recipe(Path("overlap")).shares.clipping == 1
    with pytest.raises(RightVoiceError, match=r"voice_agent.*voice-agent, overlap"):
        read_recipe(Path("voice_agent"))
