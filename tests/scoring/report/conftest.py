"""A small set on disk that needs no corpus."""

import json
import shutil

import msgspec
import numpy as np
import pytest
import soundfile

from rightvoice.audio import SAMPLE_RATE
from rightvoice.dataset.build_folder import open_build
from rightvoice.scoring.store.folders import load_scores, save_scores
from rightvoice.scoring.store.records import MarkedWord, Scores

ITEMS = 6
DURATION_S = 8
WORDS = (
    MarkedWord("kept", 0.5, 0.9, "target"),
    MarkedWord("gone", 2.0, 2.4, "lost"),
    MarkedWord("<b>leak</b>", 5.0, 5.4, "partner"),
)


def talker(rng, start_s, end_s):
    time_s = np.arange(DURATION_S * SAMPLE_RATE) / SAMPLE_RATE
    pitch_hz = rng.uniform(100, 240) + 20 * np.sin(rng.uniform(4, 8) * time_s)
    phase = 2 * np.pi * np.cumsum(pitch_hz) / SAMPLE_RATE
    buzz = sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 12))
    return 0.1 * buzz * np.sin(rng.uniform(8, 12) * time_s) ** 2 * ((start_s <= time_s) & (time_s < end_s))


@pytest.fixture(scope="session")
def scored_set(tmp_path_factory, cli):
    """A set made elsewhere, with the outputs beside it. `<script>` is 40 ms late and 20 dB down, and leaks the more the
    later the item; `wordy` has marked words on one item.
    """
    root = tmp_path_factory.mktemp("pages") / "a set #1"
    rng = np.random.default_rng(0)
    for index in range(ITEMS):
        target, partner = talker(rng, 0.3, 4), talker(rng, 4.2, 7.5)
        stems = {"mixture": target + partner, "target": target, "partner": partner, "others": 0 * target}
        files = {root / "items" / f"item{index}" / f"{name}.wav": samples for name, samples in stems.items()}
        files[root / "items" / f"item{index}" / "sample.wav"] = target[: 3 * SAMPLE_RATE]
        files[root.parent / "late" / f"item{index}.wav"] = 0.1 * np.roll(target + 0.1 * index * partner, 640)
        files[root.parent / "wordy" / f"item{index}.wav"] = target + 0.01 * partner
        for path, samples in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, samples, SAMPLE_RATE)
    rows = ({"id": f"item{index}", "buckets": {"<i>room": "ab"[index % 2]}} for index in range(ITEMS))
    (root / "manifest.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for name, folder in (("<script>", "late"), ("wordy", "wordy")):
        result = cli(
            "score", "--build", root, "--system", name, "--outputs", root.parent / folder, "--no-words", "--jobs", 1
        )
        assert result.exit_code == 0, result.stderr
    wordy = load_scores(root / "scores", "wordy")
    marked = msgspec.structs.replace(wordy.items["item2"], words=WORDS)
    save_scores(root / "scores", Scores(wordy.run, wordy.items | {"item2": marked}))
    return root


@pytest.fixture
def own_set(scored_set, tmp_path):
    """A copy that a test may change."""
    shutil.copytree(scored_set.parent, tmp_path / "copy")
    return open_build(tmp_path / "copy" / scored_set.name)
