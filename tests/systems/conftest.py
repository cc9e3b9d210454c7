"""A set of a few seconds, and systems to run on it."""

import json
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest

from rightvoice.audio import SAMPLE_RATE, to_pcm, write_pcm
from rightvoice.dataset.build_folder import open_build


def hum(pitch_hz, seconds):
    """A voice of one pitch, in syllables."""
    time_s = np.arange(round(seconds * SAMPLE_RATE)) / SAMPLE_RATE
    harmonics = sum(np.sin(2 * np.pi * pitch_hz * n * time_s + n * n) / n for n in range(1, 12))
    return (0.05 * harmonics * (1.2 + np.sin(2 * np.pi * 4 * time_s))).astype(np.float32)


def write_set(root, count, seconds):
    """The target hums low for the first half and the partner high for the rest. Item n lasts n samples longer."""
    for number in range(count):
        folder = root / "items" / f"item{number}"
        folder.mkdir(parents=True)
        length_s = seconds + number / SAMPLE_RATE
        target, partner = to_pcm(hum(110 + number, length_s)), to_pcm(hum(233, length_s))
        target[len(target) // 2 :] = 0
        partner[: len(partner) // 2] = 0
        stems = {"mixture": target + partner, "target": target, "partner": partner, "others": 0 * target}
        for stem, pcm in (stems | {"sample": to_pcm(hum(110 + number, 1))}).items():
            write_pcm(folder / f"{stem}.wav", pcm)
    (root / "manifest.jsonl").write_text("".join(json.dumps({"id": f"item{n}"}) + "\n" for n in range(count)))
    return open_build(root)


@pytest.fixture(scope="session")
def make_hum():
    return hum


@pytest.fixture(scope="session")
def make_set():
    return write_set


@pytest.fixture(scope="session")
def hums(tmp_path_factory):
    """Five items of 2 s, in a folder whose name a shell would trip on."""
    return write_set(tmp_path_factory.mktemp("hums") / "a set; $(of) 'hums'", 5, 2)


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty current folder."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run(cli, hums, here):
    def invoke(*arguments):
        return cli("run", "--build", hums.root, "--outputs", "out", "--jobs", 1, *arguments)

    return invoke


@pytest.fixture
def tool(here):
    """Writes a script that has `mixture`, `sample` and `output` paths, and gives its --command."""

    def write(body):
        Path("tool.py").write_text(f"import os, shutil, sys, time\nmixture, sample, output = sys.argv[1:]\n{body}")
        return f"{shlex.quote(sys.executable)} -S tool.py {{mixture}} {{sample}} {{output}}"

    return write
