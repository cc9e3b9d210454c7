"""No test here uses a GPU: the CPU, a script or a stub stands in for the card."""

import os
import subprocess
import sys
import threading
from dataclasses import replace
from types import SimpleNamespace

import ctranslate2
import pytest

from rightvoice.audio import SAMPLE_RATE
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser import gpu
from rightvoice.recogniser.load import load_recogniser
from rightvoice.recogniser.whisper import transcription
from rightvoice.util.jobs import Shard, Workers


def forget():
    for remembering in (gpu.whisper_fault, gpu._notify_once, gpu.preload_cublas, transcription._loaded):
        remembering.cache_clear()


@pytest.fixture
def cards(monkeypatch):
    """Two cards."""
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 2)
    forget()
    yield
    forget()


@pytest.fixture
def loads(cards, monkeypatch):
    """What each model was loaded with. It is then loaded on the CPU."""
    real, asked = ctranslate2.models.Whisper, []

    def on_the_cpu(folder, device, **options):
        asked.append((device, options))
        return real(folder, "cpu", compute_type="int8_float32", intra_threads=1)

    monkeypatch.setattr(ctranslate2.models, "Whisper", on_the_cpu)
    monkeypatch.setattr(ctranslate2, "get_supported_compute_types", lambda *_: {"float32", "int8_float32"})
    return asked


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("Library libcublas.so.12 is not found or cannot be loaded", r"needs cuBLAS 12.*cuda"),
        ("Library cublas64_12.dll is not found or cannot be loaded", r"needs cuBLAS 12.*cuda"),
        ("CUDA failed with error out of memory", "ran out of memory.*smaller --recogniser"),
        ("cuBLAS failed with status CUBLAS_STATUS_NOT_SUPPORTED", "NOT_SUPPORTED.*driver"),
    ],
)
def test_a_card_that_fails_its_trial_is_named_once_or_refused(tiny, cards, monkeypatch, capsys, error, advice):
    failed = SimpleNamespace(returncode=1, stderr=f"Traceback:\nRuntimeError: {error}\n")
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: failed)
    assert [load_recogniser("tiny").device for _ in range(2)] == ["cpu", "cpu"]
    with pytest.raises(RightVoiceError, match=f"--device cuda.*{advice}") as refusal:
        load_recogniser("tiny", device="cuda")
    (notice,) = capsys.readouterr().err.splitlines()
    assert notice.startswith("There is a GPU") and refusal.value.remedy.startswith(notice.split("). ")[-1][:-1])


def test_a_card_that_passes_its_trial_is_chosen(tiny, cards, monkeypatch):
    """The trial really runs, in its own process."""
    run, tried = subprocess.run, []

    def on_the_cpu(command, **options):
        tried.append(command[-1])
        return run([*command[:-1], "cpu"], **options)

    monkeypatch.setattr(subprocess, "run", on_the_cpu)
    assert (load_recogniser("tiny").device, tried) == ("cuda", ["cuda"])


@pytest.mark.skipif(sys.platform == "win32", reason="the stand-in is a shell script")
@pytest.mark.parametrize(
    ("listed", "visible", "said"), [("GPU 0: A", "0", True), ("GPU 0: A", "", False), ("", "0", False)]
)
def test_a_card_that_only_the_driver_sees_is_named(tiny, cards, monkeypatch, tmp_path, capsys, listed, visible, said):
    (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\necho '{listed}'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    monkeypatch.setattr(ctranslate2, "get_cuda_device_count", lambda: 0)
    assert load_recogniser("tiny").device == "cpu"
    assert ("driver" in capsys.readouterr().err) == said


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_the_extras_cublas_is_loaded_after_what_it_needs(cards, monkeypatch, tmp_path, platform):
    files, loaded = [tmp_path / "nvidia" / "cublas" / name for name in gpu._CUBLAS[platform]], []
    files[0].parent.mkdir(parents=True)
    for file in files:
        file.touch()
    monkeypatch.setattr(gpu, "sys", SimpleNamespace(platform=platform, path=["elsewhere", str(tmp_path)]))
    monkeypatch.setattr(gpu, "ctypes", SimpleNamespace(CDLL=loaded.append))
    gpu.preload_cublas()
    assert loaded == list(map(str, files)) and "cublasLt" in files[0].name


def test_many_jobs_feed_one_model_that_is_on_every_card(tiny, loads, spoken):
    on_card = replace(tiny, device="cuda")
    audios = [spoken("john-ferry-06")[0][start_s * SAMPLE_RATE :][: 2 * SAMPLE_RATE] for start_s in range(4)]
    together = threading.Barrier(len(audios), timeout=60)

    def hear(number):
        together.wait()
        return os.getpid(), on_card.transcribe(audios[number])

    workers = gpu.workers_for(on_card, Workers(64, shard=Shard(1, 2)))
    heard = dict(workers.map(hear, range(len(audios)), "Hearing"))
    assert (workers.jobs, workers.shard) == (2 * gpu.STREAMS, Shard(1, 2))
    ((device, options),) = loads
    assert (device, options["device_index"], options["compute_type"]) == ("cuda", [0, 1], "int8_float32")
    assert heard == {number: (os.getpid(), words) for number, words in enumerate(tiny.transcribe_many(audios))}


def test_a_torch_model_gets_one_thread_and_the_cpu_and_clusters_are_left_alone(tiny):
    assert gpu.workers_for(SimpleNamespace(device="cuda"), Workers(8)).jobs == 1
    for recogniser, workers in (tiny, Workers(8)), (replace(tiny, device="cuda"), Workers(scheduler="a cluster")):
        assert gpu.workers_for(recogniser, workers) is workers


@pytest.mark.parametrize("step", ["loading", "hearing"])
def test_a_full_card_gets_its_own_remedy(tiny, loads, spoken, monkeypatch, step):
    def full(*_, **__):
        raise RuntimeError("CUDA failed with error out of memory")

    monkeypatch.setattr(
        *((ctranslate2.models, "Whisper") if step == "loading" else (transcription.Engine, "encode")), full
    )
    with pytest.raises(RightVoiceError, match=r"GPU ran out of memory.*--jobs 1.*--device cpu"):
        replace(tiny, device="cuda").transcribe(spoken("john-ferry-06")[0])
