"""`TrainingSet`, and the example that trains on it. tests/builder/test_exclusion.py tests `exclude`."""

import importlib.util
import os
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import made_up

import rightvoice
from rightvoice import RightVoiceError, TrainingSet
from rightvoice.audio import active_frames, frame_power, from_pcm
from rightvoice.builder.render.stems import place_phrases, render
from rightvoice.builder.training import examples, segments
from rightvoice.builder.writing import source_files
from rightvoice.dataset.manifest import SimulatedRir

EXAMPLE = Path(__file__).parents[2] / "examples/train_extractor.py"
AUDIO = ("mixture", "sample", "target", "target_early")


@pytest.fixture(scope="module")
def open_set(corpus):
    return lambda **changes: TrainingSet(**{"seed": 1, "length": 10**15, "jobs": 1} | corpus._asdict() | changes)


@pytest.fixture(scope="module")
def stream(open_set):
    return open_set()


@pytest.fixture(scope="module")
def plans(stream):
    return [stream._maker.plan(index) for index in range(300)]


def files_of(stream, plan):
    return source_files(plan, stream._maker._sources, stream._maker._materials.speech)


def same(one, other):
    return one.keys() == other.keys() and all(np.array_equal(one[key], other[key]) for key in one)


def test_an_example_holds_the_builders_stems_at_fixed_lengths(stream, plans):
    absent = next(plan.index for plan in plans if plan.target_absent)
    for index in (0, 1, 2, absent):
        example, plan = stream[index], plans[index]
        stems = render(plan, files_of(stream, plan)).stems
        assert [example[key].shape for key in AUDIO] == [(64_000,), (160_000,), (64_000,), (64_000,)]
        assert all(example[key].dtype == np.float32 and example[key].flags.writeable for key in AUDIO)
        assert all(np.array_equal(example[key], from_pcm(stems[key])) for key in AUDIO if key != "sample")
        assert np.array_equal(example["sample"], np.tile(from_pcm(stems["sample"]), 4)[:160_000])
        assert example["target_absent"] is not bool(example["target"].any())
        assert example["target_reader"] == plan.sample.reader
        assert frame_power(example["mixture"]).min() > 0


def test_an_example_depends_on_seed_and_index_alone(stream, open_set):
    short = open_set(length=3)
    backwards = [short[index] for index in (-1, np.int64(1), -3)]
    assert all(map(same, backwards[::-1], [stream[0], stream[1], stream[2]])) and len(list(short)) == 3
    assert not np.array_equal(open_set(seed=2)[0]["mixture"], stream[0]["mixture"])
    assert len(stream) == 10**15 and stream[-1]["mixture"].any()
    for index in (3, -4):
        with pytest.raises(IndexError, match="length 3"):
            short[index]


def test_a_pickled_set_gives_the_same_elsewhere_and_imports_no_torch(stream, tmp_path):
    script = (
        "import pickle, sys; data = pickle.load(sys.stdin.buffer)\n"
        "pickle.dump((data[1], 'torch' in sys.modules), sys.stdout.buffer)"
    )
    environment = os.environ | {"OMP_NUM_THREADS": "2", "PYTHONHASHSEED": "5"}
    done = subprocess.run(
        [sys.executable, "-c", script], input=pickle.dumps(stream), capture_output=True, cwd=tmp_path, env=environment
    )
    assert done.returncode == 0, done.stderr
    example, torch_imported = pickle.loads(done.stdout)
    assert same(example, stream[1]) and not torch_imported


@pytest.mark.parametrize("method", ["spawn"] if sys.platform != "linux" else ["fork", "spawn"])
def test_a_data_loader_batches_it_as_it_is(stream, method):
    torch = pytest.importorskip("torch")
    loader = torch.utils.data.DataLoader(stream, 2, sampler=[2, 0], num_workers=1, multiprocessing_context=method)
    (batch,) = loader
    assert batch["target_absent"].dtype == torch.bool and batch["mixture"].dtype == torch.float32
    assert all(same({key: batch[key][row] for key in batch}, stream[index]) for row, index in enumerate([2, 0]))


def test_a_present_target_speaks_and_the_hard_cases_are_common(stream, plans):
    two_voices = overlapped = 0
    for plan in plans:
        speaking = {}
        for role in ("target", "partner"):
            phrases = [phrase for turn in plan.turns if turn.role == role for phrase in turn.phrases]
            speaking[role] = active_frames(frame_power(place_phrases(phrases, files_of(stream, plan), 64_000)))
        assert speaking["partner" if plan.target_absent else "target"].sum() >= 40
        assert speaking["target"].any() != plan.target_absent
        two_voices += speaking["target"].any() and speaking["partner"].any()
        overlapped += (speaking["target"] & speaking["partner"]).sum() >= 40
    assert two_voices > 0.6 * len(plans) and overlapped > 0.15 * len(plans)
    assert 0.04 < np.mean([plan.target_absent for plan in plans]) < 0.13


def test_a_segment_is_that_part_of_its_clip(stream):
    for index in range(20):
        clip, start = stream._maker._clip(index, index, "general"), 130 * index
        whole, part = (
            place_phrases([each for turn in plan.turns for each in turn.phrases], files_of(stream, clip), 160 * frames)
            for plan, frames in ((clip, 3000), (segments.cut(clip, start, 400), 400))
        )
        edge = 160 * segments.SHORTEST_PART
        assert np.array_equal(part[edge:-edge], whole[160 * start :][edge : 64_000 - edge])


def test_simulated_rooms_come_from_a_bounded_pool_and_a_scene_has_one(open_set, monkeypatch):
    monkeypatch.setattr(examples, "ROOMS_PER_CAPTURE", 2)
    maker, rirs = open_set(recipe="voice-agent")._maker, set()
    plans = [maker.plan(index) for index in range(120)]
    for plan in plans:
        own = [each.response for each in (*plan.voices, *plan.background)]
        rirs |= {rir for rir in own if isinstance(rir, SimulatedRir)}
        if all(isinstance(rir, SimulatedRir) for rir in own):
            assert len({(rir.size_m, rir.microphone_m) for rir in own}) == 1 and len(set(own)) == len(own)
    # Two talkers, a television, the agent's loudspeaker and two layers of background.
    assert len(rirs) == 2 * 6
    echoes = [voice.response for plan in plans for voice in plan.voices if voice.loudspeaker == "echo"]
    assert echoes and all(np.linalg.norm(np.subtract(rir.source_m, rir.microphone_m)) < 0.11 for rir in echoes)


@pytest.mark.parametrize(("segment_s", "samples"), [(1, 16_000), (2.048, 32_768), (30, 480_000)])
def test_a_recipe_file_and_any_segment_length(open_set, tmp_path, segment_s, samples):
    recipe = made_up.write_recipe(tmp_path / "recipe.toml", "[ranges]\nsample_s = [3, 5]\n[quotas]\nabsent = 0")
    data = open_set(segment_s=segment_s, recipe=recipe, rooms=None, noise=None)
    assert [len(data[0][key]) for key in AUDIO] == [samples, 80_000, samples, samples]
    assert all(any(voice.role == "target" for voice in data._maker.plan(index).voices) for index in range(40))


def test_a_quota_that_cannot_be_filled_is_named_and_the_rest_go_on(tmp_path, capsys):
    speech, recipe = made_up.write_speech(tmp_path / "speech"), made_up.write_recipe(tmp_path / "recipe.toml")
    polite = made_up.write_timelines(tmp_path / "polite", meetings=1, overlap_s=0)
    data = TrainingSet(seed=1, speech=speech, timelines=polite, recipe=recipe, jobs=1)
    assert "quotas heavy_overlap, same_sex" in capsys.readouterr().err and data[0]["mixture"].any()
    brief = made_up.write_timelines(tmp_path / "brief", meetings=1, duration_s=5)
    with pytest.raises(RightVoiceError, match="no 30 s two-speaker stretch"):
        TrainingSet(seed=1, speech=speech, timelines=brief, recipe=recipe, jobs=1)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ({"seed": None}, "seed: it is None"),
        ({"length": 0}, "length: it is 0"),
        ({"length": 1e5}, "whole number"),
        ({"length": 2**63}, "length"),
        ({"segment_s": 64_000}, "seconds from 1 to 30"),
        ({"segment_s": float("nan")}, "segment_s"),
        ({"segment_s": "4"}, "segment_s"),
        ({"jobs": 0}, "jobs"),
        ({"recipe": "overlapped"}, "voice-agent, overlap"),
        ({"recipe": {"quotas": {}}}, "recipe: it is dict"),
        ({"speech": ""}, "speech: it is empty"),
        ({"speech": "no/such/folder"}, "no such folder"),
        ({"exclude": ["no/such/build"]}, "build"),
        ({"exclude": True}, "exclude: it is bool"),
    ],
)
def test_a_bad_argument_is_named(open_set, argument, message):
    with pytest.raises(RightVoiceError, match=message):
        open_set(**argument)


def test_the_example_trains_resumes_and_is_a_causal_system(corpus, cli, tmp_path, monkeypatch, capsys):
    torch = pytest.importorskip("torch")
    spec = importlib.util.spec_from_file_location("train_extractor", EXAMPLE)
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    build = rightvoice.build(seed=3, out=tmp_path / "set", clips=2, words=False, jobs=1, **corpus._asdict())
    flags = [f"--{name}={path}" for name, path in corpus._asdict().items()]
    flags += [f"--validation={build.root}", "--steps=4", "--validate-every=2", "--device=cpu"]
    monkeypatch.setattr(example, "BATCH", 4)
    save = example.save

    def save_and_stop(checkpoint, path):
        save(checkpoint, path)
        if path.name == "last.pt":
            raise KeyboardInterrupt

    example.main([*flags, f"--out={tmp_path / 'straight'}"])
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(example, "save", save_and_stop)
        example.main([*flags, f"--out={tmp_path / 'resumed'}"])
    halfway = torch.load(tmp_path / "resumed/last.pt")["model"]
    example.main([*flags, f"--out={tmp_path / 'resumed'}"])

    assert "Resuming after step 2" in capsys.readouterr().out
    straight, resumed = (torch.load(tmp_path / name / "last.pt")["model"] for name in ("straight", "resumed"))
    assert all(torch.equal(straight[key], resumed[key]) for key in straight)
    assert not torch.equal(halfway["mask.0.weight"], resumed["mask.0.weight"])

    checkpoint = tmp_path / "resumed/best.pt"
    extract, item = example.load(checkpoint, "cpu"), build[0]
    mixture, sample = item.audio("mixture"), item.audio("sample")
    output, settled = extract(mixture, sample), 100_000 - example.WINDOW
    assert np.allclose(extract(mixture[:100_000], sample)[:settled], output[:settled], atol=1e-6)
    assert not np.allclose(extract(mixture, build[1].audio("sample")), output, atol=1e-6)

    options = ["--set", f"checkpoint={checkpoint}", "--outputs", tmp_path / "out", "--jobs", 1]
    result = cli("run", f"{EXAMPLE}:EXTRACTOR", "--build", build.root, *options)
    assert result.exit_code == 0, result.stderr
    assert np.allclose(rightvoice.audio.read_audio(tmp_path / f"out/{item.id}.wav"), output, atol=1e-4)
