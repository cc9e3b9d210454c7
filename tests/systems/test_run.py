"""`rightvoice run`, as a user meets it."""

import json
import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import soundfile

from rightvoice.audio import read_audio
from rightvoice.scoring.store.folders import load_scores
from rightvoice.systems.choice import Choice
from rightvoice.systems.run.runner import RunOptions, run_system
from rightvoice.util.jobs import Shard, Workers

HALF = "def extract(mixture, sample, gain='0.5'):\n    return mixture * float(gain)\n"
SCORE = ("--score", "--no-words", "--scores", "scores")


def info(folder="out"):
    return json.loads(Path(folder, "system.json").read_text())


def made(folder="out"):
    return sorted(path.stem for path in Path(folder).glob("*.wav"))


def is_gone(pid):
    for _ in range(100):
        try:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.1)
    return False


def test_a_command_that_crashes_hangs_or_writes_nothing_costs_only_those_items(run, tool):
    command = tool("""
number = os.path.getsize(mixture) % 100 // 2 - 22  # item n lasts n samples longer
if number == 0:
    sys.exit("out of memory")
if number == 1:
    child = os.fork()
    if child:
        open("child", "w").write(str(child))
    time.sleep(600)
if number != 2:
    shutil.copy(mixture, output)
""")
    result = run("--command", command, "--timeout", 3, *SCORE)

    assert result.exit_code == 1
    assert info()["failures"] == {
        "item0": "exited with status 1 (it last printed: out of memory)",
        "item1": "was stopped at the time limit of 3 s",
        "item2": "wrote no output file",
    }
    assert all(f"No output for item{number}" in result.stdout for number in range(3))
    scores = load_scores(Path("scores"), "tool")
    assert made() == sorted(scores.items) == ["item3", "item4"]
    assert scores.run.missing == ("item0", "item1", "item2")
    assert is_gone(int(Path("child").read_text()))


def test_a_function_that_crashes_hangs_or_returns_nothing_costs_only_those_items_and_they_are_retried(run):
    Path("broken").touch()
    Path("model.py").write_text("""
import os, re, signal
def extract(mixture, sample):
    number = len(mixture) % 10
    print("working")
    with open("calls", "a") as calls:
        calls.write(str(number))
    if os.path.exists("broken"):
        if number == 0:
            os.kill(os.getpid(), signal.SIGKILL)
        if number == 1:
            re.fullmatch("(a+)+", "a" * 99 + "b")  # holds the interpreter's lock
        if number == 2:
            return None
        if number == 3:
            raise ValueError("bad frame")
    return mixture
""")
    result = run("model:extract", "--timeout", 1, *SCORE)

    failures = info()["failures"]
    assert result.exit_code == 1
    assert "SIGKILL" in failures["item0"]
    assert "time limit" in failures["item1"]
    assert "NoneType" in failures["item2"]
    assert failures["item3"] == "raised ValueError: bad frame (model.py, line 16)"
    assert "Traceback" in Path("out/.rightvoice/logs/item3.log").read_text()
    assert made() == list(load_scores(Path("scores"), "model-extract").items) == ["item4"]

    Path("broken").unlink()
    Path("calls").unlink()
    assert run("model:extract").exit_code == 0
    assert Path("calls").read_text() == "0123"
    assert info()["failures"] == {}


def test_a_command_sees_copies_at_its_rate_and_nothing_else(run, tool, hums, monkeypatch):
    monkeypatch.setenv("RIGHTVOICE_BUILD", str(hums.root))
    command = tool("""
import json, wave
item_folder = os.path.dirname(mixture)
files = sorted(name for _, _, names in os.walk(item_folder) for name in names)
json.dump([files, wave.open(sample).getframerate(), os.path.realpath(mixture), dict(os.environ)], open("seen", "w"))
os.rename(mixture, output)
""")
    assert run("mine", "--command", command, "--rate", 8000).exit_code == 0

    files, rate, path, environment = json.loads(Path("seen").read_text())
    assert (files, rate) == (["mixture.wav", "sample.wav"], 8000)
    assert not Path(path).is_relative_to(hums.root.resolve())
    assert "RIGHTVOICE_BUILD" not in environment
    assert (info()["name"], info()["sample_rate"]) == ("mine", 8000)
    assert np.corrcoef(read_audio(Path("out/item0.wav")), hums[0].audio("mixture"))[0, 1] > 0.999


def test_a_commands_file_is_read_as_strictly_as_the_scorer_reads_it(run, tool, hums):
    command = tool("""
data = open(mixture, "rb").read()
piped = data[:40] + bytes(4) + data[44:]
files = [piped, b"", b"not audio", data[:9000], data]
open(output, "wb").write(files[len(data) % 100 // 2 - 22])
""")
    assert "Empty, and scored as silence: item1." in run("--command", command).stdout

    assert np.array_equal(read_audio(Path("out/item0.wav")), hums[0].audio("mixture"))
    assert soundfile.info("out/item1.wav").frames == 0
    assert sorted(info()["failures"]) == ["item2", "item3"]
    assert made() == ["item0", "item1", "item4"]


def test_outputs_of_another_system_setting_or_build_are_never_mixed(run, cli, hums, make_set, here):
    Path("model.py").write_text(HALF)
    other = make_set(here / "other", 2, 1)
    assert run("model:extract", "--shard", "1/2").exit_code == 0

    def refusal(result):
        assert result.exit_code == 2
        return result.stderr

    assert "system 'model:extract'" in refusal(run("pitch-gate"))
    assert "settings" in refusal(run("model:extract", "--set", "gain=2"))
    assert "another build" in refusal(cli("run", "model:extract", "--build", other.root, "--outputs", "out"))
    Path("model.py").write_text(f"{HALF}# changed\n")
    assert "model.py changed" in refusal(run("model:extract"))
    assert made() == ["item0", "item2", "item4"]

    assert "2 outputs made, 3 kept" in run("model:extract", "--keep").stdout
    assert "5 outputs made" in run("model:extract", "--set", "gain=40", "--overwrite").stdout
    # Far above full scale, and not clipped.
    assert np.array_equal(read_audio(Path("out/item0.wav")), hums[0].audio("mixture") * 40)


@pytest.mark.parametrize("name", ["item0.wav", "system.json"])
def test_a_users_own_file_is_never_overwritten(run, name):
    Path("out").mkdir()
    Path("out", name).write_text("precious")
    result = run("pitch-gate", "--overwrite")
    assert (result.exit_code, Path("out", name).read_text()) == (2, "precious")
    assert not Path("out/.rightvoice/owner.json").exists()


def test_nor_is_one_that_came_or_changed_after_an_earlier_run(run):
    assert run("pitch-gate", "--shard", "1/2").exit_code == 0
    output = Path("out/item2.wav").read_bytes()
    # One that is yet to be made, an output edited in place, and the runner's own description.
    for name, theirs, flags in (
        ("item1.wav", b"precious", ()),
        ("item2.wav", output[:-4] + b"mine", ("--overwrite",)),
        ("system.json", b'{"name": "mine"}', ()),
    ):
        Path("out", name).write_bytes(theirs)
        result = run("pitch-gate", *flags)
        assert (result.exit_code, f"{name}: " in result.stderr) == (2, True)
        assert (Path("out", name).read_bytes(), Path("out/item0.wav").exists()) == (theirs, True)
        Path("out", name).unlink()


def test_a_folder_with_no_digests_of_its_files_resumes_and_starts_again(run):
    run("pitch-gate", "--shard", "1/2")
    for flags, said in {(): "2 outputs made, 3 kept", ("--overwrite",): "5 outputs made"}.items():
        shutil.rmtree("out/.rightvoice/written")
        assert said in run("pitch-gate", *flags).stdout


def test_concurrent_shards_share_a_folder(hums, here):
    Path("model.py").write_text("def extract(mixture):\n    assert len(mixture) % 10 > 1\n    return mixture\n")

    def shard(number):
        workers = Workers(1, shard=Shard(number, 2))
        return run_system(hums, Choice(spec="model:extract"), Path("out"), RunOptions(), workers)

    with ThreadPoolExecutor(2) as pool:
        assert [list(result.failures) for result in pool.map(shard, (1, 2))] == [["item0"], ["item1"]]
    assert made() == ["item2", "item3", "item4"]
    assert list(info()["failures"]) == ["item0", "item1"]
    assert info()["uses_sample"] is False


def test_outputs_do_not_depend_on_the_number_of_jobs(run):
    assert run("pitch-gate").exit_code == run("pitch-gate", "--jobs", 2, "--outputs", "two").exit_code == 0
    assert len(made()) == 5
    assert all(Path(f"out/{name}.wav").read_bytes() == Path(f"two/{name}.wav").read_bytes() for name in made())


def test_a_registered_system_is_loaded_once_and_its_time_and_memory_are_recorded(run, cli, here, monkeypatch):
    Path("theirs-1.0.dist-info").mkdir()
    Path("theirs-1.0.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: theirs\nVersion: 1.0\n")
    Path("theirs-1.0.dist-info/entry_points.txt").write_text("[rightvoice.systems]\nslow = theirs:SYSTEM\n")
    Path("theirs.py").write_text("""
import time, rightvoice
def load(size):
    open("loads", "a").write("x")
    def extract(mixture, sample):
        time.sleep(0.1 + 0 * len(b"x" * int(size)))
        return mixture
    return extract
SYSTEM = rightvoice.System(load=load, licence="MIT", settings={"size": "1"})
""")
    monkeypatch.setenv("PYTHONPATH", str(here), prepend=os.pathsep)
    monkeypatch.syspath_prepend(here)

    assert "from theirs" in cli("run", "--list").stdout
    assert run("slow", "--set", "size=200000000").exit_code == 0
    assert (info()["name"], info()["licence"], Path("loads").read_text()) == ("slow", "MIT", "x")
    assert info()["real_time_factor"] >= 0.05
    if sys.platform == "linux":
        assert 200 < info()["peak_memory_mb"] < 350


def test_a_system_without_a_sample_runs_once_for_a_swap_triple(speech_build, here):
    Path("model.py").write_text("def extract(mixture):\n    open('calls', 'a').write('x')\n    return mixture[:0]\n")
    result = run_system(speech_build, Choice(spec="model:extract"), Path("out"), RunOptions(), Workers(1))
    assert (result.made, len(made()), len(Path("calls").read_text())) == (30, 30, 26)


def test_a_system_that_never_works_is_given_up_on(cli, make_set, here):
    build = make_set(here / "set", 12, 1)
    result = cli("run", "--command", "false {mixture} {output}", "--build", build.root, "--outputs", "out", "--jobs", 1)
    assert result.exit_code == 2
    assert len(info()["failures"]) == 10


def test_killing_the_runner_takes_the_system_along(hums, tool):
    command = tool("open('.pid', 'w').write(str(os.getpid()))\nos.rename('.pid', 'pid')\ntime.sleep(600)")
    arguments = ["run", "--command", command, "--build", hums.root, "--outputs", "out", "--jobs", "1"]
    with subprocess.Popen([sys.executable, "-m", "rightvoice", *arguments]) as runner:
        while not Path("pid").exists() and runner.poll() is None:
            time.sleep(0.05)
        runner.kill()
    assert is_gone(int(Path("pid").read_text()))


@pytest.mark.parametrize(
    ("source", "arguments", "message"),
    [
        ("import not_a_package", ["model:extract"], "No module named 'not_a_package'"),
        (HALF, ["model:extract", "--name", "oracle"], "name of a control"),
        (HALF, ["model:extract", "--name", "Ideal-mask"], "name of a control"),
        (HALF, [], "none is given"),
        (HALF, ["pitch-gate", "--score", "--shard", "1/2"], "without --shard"),
    ],
)
def test_a_mistake_gets_a_message_before_any_output(run, source, arguments, message):
    Path("model.py").write_text(source)
    result = run(*arguments)
    assert (result.exit_code, made()) == (2, [])
    assert message in result.stderr
