"""What a system is given, and what is not its fault: damaged inputs, a full disk, files of one name."""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

import rightvoice
from rightvoice.audio import doubled, from_pcm, read_audio
from rightvoice.systems.run.pipeline import load_pipeline

LENGTHS = "def extract(mixture, sample):\n    return 0 * mixture + sample[-1] + len(sample)\n"


def cut_short(path):
    path.write_bytes(path.read_bytes()[:9000])


def turn_down(path):
    soundfile.write(path, read_audio(path) / 2, 16_000, subtype="PCM_16")


@pytest.mark.parametrize(("stem", "damage"), [("sample", cut_short), ("sample", turn_down), ("mixture", turn_down)])
def test_a_damaged_input_is_refused_before_any_work(speech_build, here, stem, damage):
    items = [replace(item, folder=shutil.copytree(item.folder, here / item.id)) for item in speech_build.items[:3]]
    build = replace(speech_build, items=tuple(items))
    damage(items[-1].path(stem))

    with pytest.raises(rightvoice.RightVoiceError) as refusal:
        rightvoice.run(build, "pitch-gate", outputs="out", jobs=1)
    assert refusal.value.subject == str(items[-1].path(stem))
    assert not list(Path("out").glob("*.wav"))


@pytest.mark.parametrize("command", [("run", "pitch-gate", "--outputs"), ("export", "--out")])
def test_a_sample_cut_short_is_refused_in_a_set_with_no_hashes(cli, make_set, here, command):
    build = make_set(here / "set", 2, 1)
    cut_short(build[1].path("sample"))
    result = cli(*command, "out", "--build", build.root)
    assert result.exit_code == 2
    assert f"{build[1].path('sample')}: " in result.stderr
    assert "cut off" in result.stderr


def test_a_run_on_a_set_with_no_hashes_does_not_resume_on_another_sample(make_set, here):
    build = make_set(here / "set", 2, 1)
    rightvoice.run(build, "pitch-gate", outputs="out", jobs=1)
    turn_down(build[1].path("sample"))
    with pytest.raises(rightvoice.RightVoiceError, match="item1: its mixture or sample has changed"):
        rightvoice.run(rightvoice.open_build(build.root), "pitch-gate", outputs="out", jobs=1)


def test_a_command_may_take_the_output_for_a_folder(run, tool, hums):
    assert run("--command", "cp {mixture} {output}/", "--outputs", "copied").exit_code == 0
    assert np.array_equal(read_audio(Path("copied/item1.wav")), hums[1].audio("mixture"))

    command = tool("""
os.makedirs(f"{output}/model")
open(f"{output}/log.txt", "w").close()
for name in ["vocals.WAV", "rest.wav"][:os.path.getsize(mixture) % 100 // 2 - 22]:
    shutil.copy(mixture, f"{output}/model/{name}")
""")
    run("--command", command)
    failures = json.loads(Path("out/system.json").read_text())["failures"]
    assert failures["item0"] == "wrote no output file"
    assert np.array_equal(read_audio(Path("out/item1.wav")), hums[1].audio("mixture"))
    assert "2 audio files (model/rest.wav, model/vocals.WAV)" in failures["item2"]


def test_nothing_tells_a_command_which_item_it_has(speech_build, tool):
    swaps = replace(speech_build, items=tuple(item for item in speech_build if item.kind == "swap"))
    command = tool("""
import json
folder = os.path.dirname(mixture)
seen = [os.path.dirname(folder), sorted(os.listdir(folder)), dict(os.environ), os.getcwd()]
print(json.dumps([seen, os.path.basename(folder)]), file=open("seen", "a"))
shutil.copy(mixture, output)
""")
    assert rightvoice.run(swaps, command=command, outputs="out", jobs=1).made == 6

    seen, names = zip(*map(json.loads, Path("seen").read_text().splitlines()), strict=True)
    assert all(each == seen[0] for each in seen)
    assert len(set(names)) == 6
    assert not any("swap" in name or name.isdigit() for name in names)
    times = [Path(f"out/{item_id}.wav").stat().st_mtime_ns for item_id in sorted(item.id for item in swaps)]
    assert times == sorted(times)


@pytest.fixture
def two_models(here):
    for folder in "ab":
        Path(folder).mkdir()
        Path(folder, "model.pt").write_text(folder)
    Path("copy.sh").write_text('cp "$1" "$2"')
    return "--command", "sh copy.sh {mixture} {output} b/model.pt --second=a/model.pt"


def test_files_of_one_name_are_told_apart(run, two_models):
    assert run(*two_models, "--shard", "1/2").exit_code == 0
    for folder in "ab":
        Path(folder, "model.pt").write_text("trained on")
        assert f"before {folder}/model.pt changed" in run(*two_models).stderr
        Path(folder, "model.pt").write_text(folder)
    assert "2 outputs made, 3 kept" in run(*two_models).stdout


@pytest.mark.parametrize(
    ("size", "system"),
    [
        ("32k", ["--command", "cp {mixture} {output}"]),
        ("140k", ["--command", "sh -c 'cp {mixture} {output} || rm {output}'"]),
        ("104k", ["--command", "sh -c 'cp {mixture} {output}; true'"]),
        ("32k", ["chatty:extract"]),
    ],
    ids=["inputs", "output deleted", "output cut short", "log"],
)
def test_a_full_temporary_folder_is_not_blamed_on_the_system(hums, here, size, system):
    Path("small").mkdir()
    Path("chatty.py").write_text("def extract(mixture):\n    print('x' * 99_999)\n    return mixture")
    mount = f"mount -t tmpfs -o size={size} none small"
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "sh", "-c", mount], check=False).returncode:
        pytest.skip("needs a small file system of its own")
    run = [sys.executable, "-m", "rightvoice", "run", *system, "--build", str(hums.root), "--outputs", "out"]
    script = f'{mount} && TMPDIR="$PWD/small" {shlex.join(run)} --jobs 1'

    result = subprocess.run(["unshare", "-rm", "sh", "-c", script], capture_output=True, text=True, check=False)

    assert result.returncode == 2
    assert f"{here / 'small'}: No space" in result.stderr
    assert json.loads(Path("out/system.json").read_text())["failures"] == {}
    assert not list(Path("out").glob("*.wav"))


@pytest.mark.parametrize("rate", [44_100, 48_000])
def test_our_resampling_costs_a_lossless_system_under_half_a_db(rate):
    """White noise has more at the top of the band than any voice."""
    target, rest = 0.1 * np.random.default_rng(0).standard_normal((2, 48_000)).astype(np.float32)
    system = rightvoice.System(load=lambda: lambda mixture: mixture, uses_sample=False, sample_rate=rate)
    output = load_pipeline(system)(target + 0.1 * rest, target)
    assert 10 * np.log10(np.sum((output - target) ** 2) / np.sum((0.1 * rest) ** 2)) < 0.5


@pytest.mark.parametrize(
    ("system", "options"),
    [
        ("separator:extract", {"rate": 8000}),
        ("separator:STREAM", {}),
        (None, {"command": "cp published.wav {output} --suffix={mixture}", "rate": 8000}),
        (None, {"command": "cp {mixture} {output}", "rate": 8000, "chunk": 1.3}),
    ],
    ids=["function", "stream", "command", "chunks"],
)
def test_at_8_khz_a_system_gets_a_published_sets_own_samples_and_loses_nothing(make_set, here, system, options):
    published = from_pcm(np.random.default_rng(0).integers(-3000, 3000, 16_001, dtype=np.int16))
    soundfile.write("published.wav", published, 8000, subtype="FLOAT")
    build = make_set(here / "set", 1, 2)
    soundfile.write(build[0].path("mixture"), doubled(published), 16_000, subtype="FLOAT")
    build = replace(build, items=(replace(build[0], native_rate=8000),))
    Path("separator.py").write_text("""
import rightvoice, soundfile
PUBLISHED = soundfile.read("published.wav")[0]
def extract(mixture):
    assert abs(mixture - PUBLISHED).max() < 1e-6
    return PUBLISHED
STREAM = rightvoice.StreamingSystem(start=lambda: lambda frame: frame, sample_rate=8000)
""")

    assert rightvoice.run(build, system, outputs="out", jobs=1, **options).failures == {}

    error = read_audio(Path("out/item0.wav")) - doubled(published)
    assert 10 * np.log10(np.mean(error**2) / np.mean(published**2) + 1e-12) < -55


def test_a_system_can_be_given_the_start_of_each_sample(cli, make_set, make_hum, here):
    build = make_set(here / "set", 3, 1)
    soundfile.write(build[2].path("sample"), make_hum(110, 0.25), 16_000, subtype="PCM_16")
    Path("model.py").write_text(LENGTHS)

    def run(*flags):
        return cli("run", "model:extract", "--build", build.root, "--outputs", "out", "--jobs", 1, *flags)

    result = run("--sample-s", 0.5, "--score", "--no-words", "--scores", "scores")

    said = "Given the first 0.5 s of each sample; 1 sample fell short of that."
    assert said in result.stdout
    for item, length in zip(build, (8000, 8000, 4000), strict=True):
        assert read_audio(Path(f"out/{item.id}.wav"))[0] == np.float32(length) + item.audio("sample")[length - 1]
    info = json.loads(Path("out/system.json").read_text())
    assert (info["sample_s"], info["short_samples"]) == (0.5, 1)
    scored = rightvoice.load_scores(rightvoice.open_build(build.root), "model-extract-sample-0.5s", scores_dir="scores")
    assert (scored.run.info.sample_s, scored.run.info.description) == (0.5, said)
    assert "sample_s 0.5, not None" in run().stderr
    assert "sample_s 0.5, not 0.6" in run("--sample-s", 0.6).stderr
    assert rightvoice.run(rightvoice.open_build(build.root), "model:extract", outputs="out", sample_s=0.5).kept == 3


@pytest.mark.parametrize("flags", [(0,), ("nan",), ("inf",), (1, "--no-sample")])
def test_a_sample_length_that_means_nothing_is_refused(run, flags):
    result = run("pitch-gate", "--sample-s", *flags)
    assert (result.exit_code, "--sample-s: " in result.stderr) == (2, True)
