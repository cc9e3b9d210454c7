"""A build is the same however it is run, and is never lost or overwritten."""

import random
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest
import soundfile
from scipy.signal import oaconvolve

from rightvoice.builder.blueprint import Request, make_blueprint
from rightvoice.builder.plan import labels
from rightvoice.builder.recipe import read_recipe
from rightvoice.builder.render import stems
from rightvoice.data_sources.load import load_sources
from rightvoice.dataset.build_folder import open_build
from rightvoice.util.jobs import Workers


def hashes(folder):
    return {item.id: item.row.hashes for item in open_build(folder)}


@pytest.fixture
def build(cli, flags):
    def run(folder, *more, seed=1):
        return cli("build", "--seed", seed, *flags, "--clips", 6, "--jobs", 1, "--out", folder, *more)

    return run


@pytest.fixture
def copy(made_up_build, tmp_path):
    return shutil.copytree(made_up_build.root, tmp_path / "moved to a path with spaces")


def test_a_killed_build_on_two_processes_resumes_to_the_same_files(build, flags, made_up_build, tmp_path, cli):
    arguments = ["build", "--seed", 1, *flags, "--clips", 6, "--jobs", 2, "--out", tmp_path]
    process = subprocess.Popen([sys.executable, "-m", "rightvoice", *map(str, arguments)])
    while not list(tmp_path.glob("items/clip-*/row.json")):
        assert process.poll() is None
        time.sleep(0.01)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGKILL)
    process.wait()
    _, alive = psutil.wait_procs(workers, timeout=20)
    assert workers and all(each.status() == psutil.STATUS_ZOMBIE for each in alive)
    assert "not finished" in cli("verify", "--build", tmp_path).stderr
    (tmp_path / "items/.clip-0005.0a1b2c3d.partial").mkdir()
    (tmp_path / "items/clip-0004/row.json").unlink(missing_ok=True)
    (tmp_path / "items/clip-0004").mkdir(exist_ok=True)
    (tmp_path / "items/clip-0004/.mixture.wav.0a1b2c3d.partial").touch()

    result = build(tmp_path)
    assert "already there" in result.stderr
    assert (tmp_path / "manifest.jsonl").read_bytes() == (made_up_build.root / "manifest.jsonl").read_bytes()
    assert not list(tmp_path.rglob("*.partial"))
    assert cli("verify", "--build", tmp_path).exit_code == 0


def test_shards_make_the_same_build(build, made_up_build, tmp_path):
    assert "last shard" in build(tmp_path, "--shard", "2/2").stdout
    assert len(list(tmp_path.glob("items/*"))) == 3
    assert made_up_build.id in build(tmp_path, "--shard", "1/2").stdout
    assert hashes(tmp_path) == hashes(made_up_build.root)


def test_a_quick_build_has_the_full_builds_samples_and_grows_into_it(build, made_up_build, tmp_path, monkeypatch):
    monkeypatch.setattr(labels, "QUICK_CLIPS", 2)
    build(tmp_path, "--quick")
    quick = hashes(tmp_path)
    assert len(quick) == 2 and all(own == made_up_build[name].row.hashes for name, own in quick.items())
    assert "2 of 6 items are already there" in build(tmp_path).stderr
    build(tmp_path, "--quick")
    assert hashes(tmp_path) == hashes(made_up_build.root)


def test_moving_or_reordering_the_sources_changes_nothing_and_the_seed_changes_all(flags, made_up_build, tmp_path):
    moved = [shutil.copytree(flags[at], tmp_path / f"with spaces {at}") for at in (1, 3)]
    sources = load_sources(*moved, None, None, need_rooms=False, need_noise=False, assume_yes=False)
    shuffle = random.Random(0).sample
    speech, timelines = sources.speech, sources.timelines
    sources = replace(
        sources,
        speech=replace(speech, utterances=shuffle(speech.utterances, 40), readers=speech.readers[::-1]),
        timelines=replace(timelines, meetings=timelines.meetings[::-1]),
    )
    same, other = (
        make_blueprint(Request(seed, 6, 0, 0, read_recipe(flags[5])), sources, Workers(1)) for seed in (1, 2)
    )
    assert same.info.build_id == made_up_build.id != other.info.build_id
    assert all(one.turns != two.turns for one, two in zip(same.plans, other.plans, strict=True))


def test_a_different_build_is_never_overwritten(build, copy):
    before = (copy / "manifest.jsonl").read_bytes()
    result = build(copy, seed=2)
    assert result.exit_code == 2 and "different build" in result.stderr and "other seed" in result.stderr
    assert (copy / "manifest.jsonl").read_bytes() == before


def test_a_folder_of_other_files_is_refused(build, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = build(tmp_path)
    assert result.exit_code == 2 and "not a rightvoice build" in result.stderr
    assert [each.name for each in tmp_path.iterdir()] == ["notes.txt"]


def test_mending_an_item_keeps_a_users_file_in_its_folder(build, copy, made_up_build):
    (copy / "items/clip-0002/my-output.wav").write_text("mine")
    (copy / "items/clip-0002/target.wav").unlink()
    assert build(copy).exit_code == 0 and hashes(copy) == hashes(made_up_build.root)
    assert (copy / "items/clip-0002/my-output.wav").read_text() == "mine"


@pytest.mark.parametrize("name", ["attribution.csv", "selection.json", "manifest.jsonl", "build_info.json"])
def test_a_users_file_under_a_name_of_ours_is_not_replaced(build, copy, name):
    info = copy / "build_info.json"
    info.write_text(info.read_text().replace('"rendered": "all"', '"rendered": "none"'))
    shutil.rmtree(copy / ".rightvoice")
    (copy / name).write_text('{"mine": 1}')
    result = build(copy)
    assert result.exit_code == 2 and name in result.stderr and (copy / name).read_text() == '{"mine": 1}'


def test_credits_that_were_edited_are_not_replaced(build, copy):
    with (copy / "attribution.csv").open("a") as file:
        file.write("my.wav,noise,,me,CC0,\n")
    assert "changed after rightvoice wrote it" in build(copy).stderr
    assert "my.wav" in (copy / "attribution.csv").read_text()


def test_a_build_begun_with_other_rounding_is_finished_and_its_triple_shares_one_mixture(
    build, cli, tmp_path, monkeypatch
):
    """Release 0feb618 convolved with scipy's bits, and kept no record of its tables."""
    with monkeypatch.context() as patch:
        patch.setattr(stems, "convolve", lambda one, other, delay: oaconvolve(one, other)[delay:][: len(one)])
        build(tmp_path, "--clips", 1, "--swap", 1)
    before = hashes(tmp_path)
    shutil.rmtree(tmp_path / "items/swap-0002")
    shutil.rmtree(tmp_path / ".rightvoice")
    assert "3 of 4 items are already there" in build(tmp_path, "--clips", 1, "--swap", 1).stderr
    after = hashes(tmp_path)
    assert after.pop("clip-0000") == before["clip-0000"]
    (mixture,) = {own["mixture.wav"] for own in after.values()}
    assert mixture != before["swap-0001"]["mixture.wav"]
    assert cli("verify", "--build", tmp_path, "--jobs", 1).exit_code == 0


def test_verify_catches_one_changed_sample_and_build_mends_it(cli, build, copy):
    assert cli("verify", "--build", copy, "--jobs", 1).exit_code == 0
    path = copy / "items/clip-0003/others.wav"
    samples, rate = soundfile.read(path, dtype="int16")
    samples[1234] ^= np.int16(1)
    soundfile.write(path, samples, rate)
    (copy / "items/clip-0001/sample.wav").write_bytes(b"")
    result = cli("verify", "--build", copy, "--jobs", 1)
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        "items/clip-0001/sample.wav: unreadable",
        "items/clip-0003/others.wav: its samples differ from the manifest's",
    ]
    path.unlink()
    build(copy)
    assert cli("verify", "--build", copy, "--jobs", 1).exit_code == 0


def test_a_build_from_a_later_release_is_refused_by_name(cli, copy):
    (copy / "build_info.json").write_text('{"format_version": 99}')
    result = cli("verify", "--build", copy)
    assert result.exit_code == 2 and "Upgrade" in result.stderr
