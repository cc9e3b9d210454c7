"""Scoring without words against merely reading the same WAVs, and scoring again after 1% of the outputs changed.

    python benchmarks/scoring.py BUILD [--jobs N] [--quick] [--cpu-time]

Use a build of at least 100 items, or one changed output is more than 1%. The outputs are the target with the partner at
-20 dB, as float WAVs in a temporary folder. Files are in the page cache for both sides.
"""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import soundfile

from rightvoice.audio import SAMPLE_RATE
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Item
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.store.stems import SCORED_STEMS
from rightvoice.util.jobs import Workers

SWAP_STEMS = tuple(stem for stem in SCORED_STEMS if stem != "target_early")


def write_outputs(items: Sequence[Item], folder: Path, partner_gain: float) -> None:
    for item in items:
        samples = item.audio("target") + partner_gain * item.audio("partner")
        soundfile.write(folder / f"{item.id}.wav", samples, SAMPLE_RATE, subtype="FLOAT")


def read_wavs(paths: Sequence[Path]) -> None:
    for path in paths:
        soundfile.read(path, dtype="float32")


def cpu_time() -> float:
    """Of this process and of the commands that it has waited for."""
    return time.process_time() + sum(os.times()[2:4])


def timed(clock: Callable[[], float], work: Callable[[], object]) -> float:
    start = clock()
    work()
    return clock() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; uses one process")
    arguments = parser.parse_args()
    jobs = 1 if arguments.cpu_time else arguments.jobs
    seconds = partial(timed, cpu_time if arguments.cpu_time else time.perf_counter)
    items = open_build(arguments.build).select(quick=arguments.quick)
    changed = [item for item in items if item.kind == "clip"][::100][: max(1, round(len(items) / 100))]

    with TemporaryDirectory() as scratch:
        outputs = Path(scratch) / "outputs"
        outputs.mkdir()
        write_outputs(items, outputs, 0.1)
        paths = [outputs / f"{item.id}.wav" for item in items]
        for item in items:
            paths += [
                item.path(stem) for stem in (SWAP_STEMS if item.kind == "swap" else SCORED_STEMS) if item.has(stem)
            ]

        def read(processes: int) -> None:
            list(Workers(processes).map(read_wavs, [paths[part::16] for part in range(16)], "Reading"))

        def in_process(name: str = "timed") -> None:
            options = ScoreOptions(words=False, quick=arguments.quick, scores_dir=Path(scratch) / "called")
            score_system(open_build(arguments.build), name, FolderOutputs(outputs), options, Workers(jobs))

        def as_command() -> None:
            flags = [
                "--build",
                arguments.build,
                "--outputs",
                outputs,
                "--scores",
                Path(scratch) / "typed",
                "--jobs",
                jobs,
            ]
            command = [sys.executable, "-m", "rightvoice", "score", "--system", "timed", "--no-words", *map(str, flags)]
            subprocess.run(command + ["--quick"] * arguments.quick, check=True, capture_output=True)

        read(jobs)
        reading_s = min(seconds(partial(read, processes)) for processes in {1, jobs})
        first_s = [seconds(in_process), seconds(as_command)]
        later_s = seconds(partial(in_process, "later"))
        write_outputs(changed, outputs, 0.05)
        again_s = [seconds(in_process), seconds(as_command)]

    clock = "CPU" if arguments.cpu_time else "wall-clock"
    print(f"{len(items)} items, {sum(item.duration_s for item in items) / 3600:.2f} h, {jobs} jobs, {clock} time")
    print(f"Reading {len(paths)} WAVs with soundfile: {reading_s:.2f} s")
    for title, first, again in zip(("Scoring", "The command, with start-up and table"), first_s, again_s, strict=True):
        print(f"{title}: {first:.2f} s, {first / reading_s:.1f}x the reading")
        print(f"  again with {len(changed)} outputs changed: {again:.2f} s, {first / again:.1f}x faster")
    print(f"A later system, which finds the stems checked: {later_s:.2f} s, {later_s / reading_s:.1f}x the reading")


if __name__ == "__main__":
    main()
