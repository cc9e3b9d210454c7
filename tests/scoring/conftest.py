"""A small set of buzzing voices, in the layout of a set made elsewhere; a browser; and a web server."""

import json
import re
import runpy
import subprocess
import sys
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pytest
import soundfile

from rightvoice.audio import SAMPLE_RATE
from rightvoice.dataset.build_folder import open_build

ITEMS = 10
DURATION_S = 6


def buzz(rng, pitch_hz, *spans):
    """Harmonics of a wandering pitch, in syllables."""
    time = np.arange(DURATION_S * SAMPLE_RATE) / SAMPLE_RATE
    wander = np.interp(time, np.linspace(0, DURATION_S, 50), rng.uniform(0.8, 1.25, 50))
    phase = 2 * np.pi * np.cumsum(pitch_hz * wander) / SAMPLE_RATE
    syllables = np.interp(time, np.linspace(0, DURATION_S, 70), rng.uniform(0.2, 1, 70))
    gate = sum(np.clip(np.minimum(time - start, end - time) / 0.02, 0, 1) for start, end in spans)
    return sum(np.sin(k * phase) / k for k in range(1, 12)) * syllables * gate


@pytest.fixture(scope="session")
def toy_root(tmp_path_factory):
    """The target speaks from 0.2 to 3.4 s and the partner from 2.8 to 5.8 s. The last item's target is absent."""
    root = tmp_path_factory.mktemp("toy")
    rng = np.random.default_rng(1)
    rows = []
    for index in range(ITEMS):
        level = 1500 * 10 ** (rng.uniform(-8, 8) / 20)
        target = level * buzz(rng, 210, (0.2, 3.4)) * (index < ITEMS - 1)
        stems = {
            "target": target,
            "partner": level * buzz(rng, 120, (2.8, 5.8)),
            "others": rng.normal(0, 9, len(target)),
        }
        stems = {name: samples.astype(np.int16) for name, samples in stems.items()}
        stems |= {"mixture": sum(stems.values()), "sample": (level * buzz(rng, 210, (0, 6))).astype(np.int16)}
        folder = root / "items" / f"toy-{index}"
        folder.mkdir(parents=True)
        for name, samples in stems.items():
            soundfile.write(folder / f"{name}.wav", samples, SAMPLE_RATE)
        rows.append(json.dumps({"id": folder.name}) + "\n")
    (root / "manifest.jsonl").write_text("".join(rows))
    return root


@pytest.fixture(scope="session")
def toy(toy_root):
    return open_build(toy_root)


@pytest.fixture
def write_outputs(toy, tmp_path):
    """Writes a float WAV for each item, the oracle's unless a function is given, and returns the folder."""

    def write(function=lambda item: item.audio("target"), name="outputs", items=toy):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        for item in items:
            soundfile.write(folder / f"{item.id}.wav", function(item), SAMPLE_RATE, subtype="FLOAT")
        return folder

    return write


@pytest.fixture(scope="session")
def pooled():
    """A metric over a scoring's items."""

    def pool(scores, key):
        tallies = [item.tallies[key] for item in scores.items.values() if key in item.tallies]
        return sum(count for count, _ in tallies) / sum(total for _, total in tallies)

    return pool


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    script = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "screenshot_report.py"))
    if not script["find_browser"]():
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        launched = driver.chromium.launch(executable_path=script["find_browser"](), args=script["OFFLINE"])
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """The address of the tests' folder under `python -m http.server`, which has no Range requests."""
    command = [sys.executable, "-u", "-m", "http.server", "0", "--bind", "127.0.0.1"]
    folder = tmp_path_factory.getbasetemp()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            port = re.search(r"port (\d+)", process.stdout.readline())[1]
            yield lambda path: f"http://127.0.0.1:{port}/{quote(path.relative_to(folder).as_posix())}"
        finally:
            process.terminate()


@pytest.fixture
def open_url(browser):
    """The test fails on any console error, dialog, or request for an address that begins with none of `allowed`."""
    faults, pages = [], []

    def open_page(url, *allowed, **options):
        page = browser.new_page(**options)
        page.on("console", lambda said: said.location["url"] in allowed or faults.append(said.text))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda asked: asked.url.startswith((url, *allowed, "data:")) or faults.append(asked.url))
        page.goto(url)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
