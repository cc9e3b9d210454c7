"""A long recording is scored in little more than twice its output's memory."""

import subprocess
import sys

import numpy as np
import pytest
import soundfile

# A child starts with its parent's peak, which here may be that of earlier tests. So a small process is the parent.
PEAK_KIB = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's figure for peak memory")
def test_two_hours_with_stems_are_scored_in_under_2_gb(speech_build, tmp_path):
    item = next(item for item in speech_build if item.kind == "clip" and not item.target_absent)
    stems = {f"items/long/{stem}.wav": item.audio(stem) for stem in ("mixture", "target", "partner")}
    stems["outputs/mine/long.wav"] = np.roll(item.audio("target") + item.audio("partner") / 10, 100) / 2
    for name, samples in stems.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        with soundfile.SoundFile(tmp_path / name, "w", 16_000, 1) as file:
            for _ in range(round(7_200 / item.duration_s)):
                file.write(samples)
    (tmp_path / "manifest.jsonl").write_text('{"id": "long"}\n')
    flags = ["--build", tmp_path, "--system", "mine", "--no-words", "--with", "turns", "--jobs", "1"]
    command = [sys.executable, "-c", PEAK_KIB, sys.executable, "-m", "rightvoice", "score", *flags]
    peak_gb = int(subprocess.check_output(command).split()[-1]) * 1024 / 1e9
    print(f"Peak memory: {peak_gb:.2f} GB")
    assert peak_gb < 2
