"""Windows and GPUs, through stand-ins."""

import json
import mmap
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from rightvoice import speaker_encoders
from rightvoice.errors import RightVoiceError
from rightvoice.systems import command
from rightvoice.systems.run import gpu
from rightvoice.util import jobs

NO_MEMORY = "CUDA out of memory. Tried to allocate 2.00 GiB. " + "See the documentation. " * 20
MODEL = """
import os, sys
from types import SimpleNamespace as Stub

def take_gpu():
    sys.modules["torch"] = Stub(cuda=Stub(is_initialized=lambda: True), Tensor=Stub, nn=Stub(Module=Stub))

def extract(mixture, sample):
    with open("callers", "a") as file:
        print(os.getppid(), file=file)
    {body}
    return mixture
"""


@pytest.mark.parametrize(
    ("platform", "template", "arguments"),
    [
        ("win32", r"C:\models\enh.py .\a \\host\b", (r"C:\models\enh.py", r".\a", r"\\host\b")),
        ("win32", r'"C:\Program Files\e.exe" "D:\my dir\" #1', (r"C:\Program Files\e.exe", "D:\\my dir\\", "#1")),
        ("linux", r"e.exe --model=C:\models\best.pt", ("e.exe", r"--model=C:\models\best.pt")),
        ("linux", r'my\ tool "say \"a:\b\"" C:\\models', ("my tool", r'say "a:\b"', r"C:\models")),
    ],
)
def test_a_command_keeps_windows_paths(monkeypatch, platform, template, arguments):
    monkeypatch.setattr(command, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr(command.shutil, "which", lambda name: name)
    assert command.parse_command(template + " {mixture} {output}", {}) == (*arguments, "{mixture}", "{output}")


@pytest.fixture
def run_beside_gpu(cli, hums, here, monkeypatch):
    """Runs with no --jobs on two cores. Gives the result, and whether any item went to a worker process."""
    monkeypatch.setattr(gpu, "machine_has_gpu", lambda: True)
    monkeypatch.setattr(jobs.loky, "cpu_count", lambda: 2)

    def invoke(body, *arguments):
        Path("model.py").write_text(MODEL.format(body=body))
        result = cli("run", "model:extract", "--build", hums.root, "--outputs", "out", *arguments)
        callers = Path("callers").read_text().split()
        assert len(callers) == 5, result.output
        return result, set(callers) != {str(os.getpid())}

    return invoke


@pytest.mark.parametrize(
    ("body", "arguments", "spread"),
    [("take_gpu()", (), False), ("pass", (), True), ("take_gpu()", ("--jobs", 2), True)],
)
def test_a_system_that_takes_the_gpu_defaults_to_one_copy(run_beside_gpu, body, arguments, spread):
    result, used_workers = run_beside_gpu(body, *arguments)
    assert "5 outputs made" in result.stdout
    assert used_workers == spread
    assert ("one copy runs" in result.stderr) != spread


@pytest.mark.parametrize(("arguments", "remedy"), [((), "Pass --chunk"), (("--jobs", 2), "Pass --jobs 1")])
def test_running_out_of_gpu_memory_gets_the_remedy_that_fits(run_beside_gpu, arguments, remedy):
    result, _ = run_beside_gpu(f"if len(mixture) == 32_000: raise RuntimeError({NO_MEMORY!r})", *arguments)
    assert f"No output for item0: the system ran out of GPU memory. {remedy}" in result.stdout
    assert list(json.loads(Path("out/system.json").read_text())["failures"]) == ["item0"]
    assert NO_MEMORY.strip() in Path("out/.rightvoice/logs/item0.log").read_text()


def test_running_out_of_gpu_memory_while_loading(run):
    Path("model.py").write_text(f"raise RuntimeError({NO_MEMORY!r})")
    assert "while loading, it ran out of GPU memory. Run one copy" in run("model:extract").stderr


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_command_that_maps_the_drivers_file_has_taken_the_gpu(cli, hums, tool, monkeypatch):
    device = Path("dev/nvidia-uvm")
    device.parent.mkdir()
    device.write_bytes(bytes(mmap.PAGESIZE))
    monkeypatch.setattr(gpu, "machine_has_gpu", lambda: True)
    body = f"""
import mmap
card = mmap.mmap(os.open({str(device)!r}, os.O_RDWR), 0)
time.sleep(0 if os.path.exists("out/item0.wav") else 2)
shutil.copy(mixture, output)
"""
    result = cli("run", "--command", tool(body), "--build", hums.root, "--outputs", "out")
    assert "one copy runs" in result.stderr and "5 outputs made" in result.stdout


@pytest.mark.parametrize("log", ["MemoryError", "Out of memory: killed", "CUDA out of memory\n" + "recovered\n" * 20])
def test_other_failures_are_not_blamed_on_the_gpu(log):
    assert not gpu.ran_out_of_memory(log)


def test_ecapa_asks_for_no_folder_of_links_and_names_a_full_gpu(monkeypatch):
    asked = []

    def from_hparams(**keywords):
        asked.append(keywords)
        raise RuntimeError(NO_MEMORY)

    speechbrain = SimpleNamespace(EncoderClassifier=SimpleNamespace(from_hparams=from_hparams))
    monkeypatch.setitem(sys.modules, "speechbrain.inference.speaker", speechbrain)
    monkeypatch.setattr(speaker_encoders, "require_extra", lambda *_: None)
    with pytest.raises(RightVoiceError, match="--jobs 1"):
        speaker_encoders.load_encoder("ecapa", device="cuda")
    assert asked[0]["savedir"] is None
