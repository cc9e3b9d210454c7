"""How time and peak memory grow from 150 to 1,500 clips, for building and for scoring without words.

    uv run python benchmarks/scaling.py SPEECH TIMELINES ROOMS NOISE [SMALL LARGE]

Each command runs on one process, so its CPU time and peak memory are the whole of it. Linux only.
"""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory


def measure(*arguments: str) -> tuple[float, float]:
    """CPU-seconds and peak MB."""
    command = [sys.executable, "-m", "rightvoice", *arguments, "--no-words", "--jobs", "1"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def main(speech: str, timelines: str, rooms: str, noise: str, small: str = "150", large: str = "1500") -> None:
    sources = ["--speech", speech, "--timelines", timelines, "--rooms", rooms, "--noise", noise]
    found: dict[str, list[tuple[float, float]]] = {"build": [], "score": []}
    for clips in (small, large):
        with TemporaryDirectory(dir=Path.cwd()) as folder:
            counts = ["--seed", "20261022", "--clips", clips, "--long", "0"]
            found["build"].append(measure("build", *sources, *counts, "--out", folder))
            found["score"].append(measure("score", "--system", "mixture", "--build", folder))
    for command, ((small_s, small_mb), (large_s, large_mb)) in found.items():
        print(
            f"{command}: {small_s:.0f} to {large_s:.0f} CPU-seconds ({large_s / small_s:.1f}x), "
            f"{small_mb:.0f} to {large_mb:.0f} MB ({large_mb / small_mb:.2f}x)"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
