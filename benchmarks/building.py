"""Times `rightvoice build --no-words` against a plain script for the same plans, and against Lhotse if it is installed.

    uv run python benchmarks/building.py SPEECH TIMELINES ROOMS NOISE [CLIPS [PEER_CLIPS]] [--runs N] [--cpu-time]

The plain script needs an ffmpeg with libopus and libopencore_amrnb. rightvoice is timed as a whole command. The peers
are timed once their workers have started, on fewer clips, and compared per second of audio: they share no work between
clips. All use every core. CPU time counts the workers and the programs that they start.
"""

import argparse
import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import loky
import plain_builder

from rightvoice.builder.material.stretches import CLIP_S
from rightvoice.data_sources.load import load_sources
from rightvoice.dataset.build_folder import read_rows
from rightvoice.util.jobs import ONE_THREAD

CORES = loky.cpu_count()
SOURCES = ("speech", "timelines", "rooms", "noise")
TRIAL_CLIPS = 8
LHOTSE_MEETINGS = 48


def cpu_time() -> float:
    """Of this process and of the commands that it has waited for."""
    return time.process_time() + sum(os.times()[2:4])


def with_cpu_time(function: Callable[[Any], Any], task: Any) -> tuple[float, Any]:
    before_s = cpu_time()
    result = function(task)
    return cpu_time() - before_s, result


def process_id(_imported: Callable[[Any], Any]) -> int:
    time.sleep(0.2)
    return os.getpid()


def reported(title: str, wall_s: float, cpu_s: float) -> dict[str, float]:
    print(f"{title}: {wall_s:.1f} s, {cpu_s:.1f} CPU-s", flush=True)
    return {"wall-clock": wall_s, "CPU": cpu_s}


def timed_in_pool(
    title: str, processes: int, function: Callable[[Any], Any], tasks: Sequence[Any]
) -> tuple[dict[str, float], list[Any]]:
    with loky.ProcessPoolExecutor(processes, env=dict.fromkeys(ONE_THREAD, str(CORES // processes))) as pool:
        ready: set[int] = set()
        while len(ready) < processes:
            ready.update(pool.map(process_id, [function] * processes))
        before_s = time.perf_counter()
        cpu_s, results = zip(*pool.map(partial(with_cpu_time, function), tasks), strict=True)
        return reported(title, time.perf_counter() - before_s, sum(cpu_s)), list(results)


def timed_build(paths: Sequence[Path], out: Path, clips: int) -> dict[str, float]:
    shutil.rmtree(out, ignore_errors=True)
    flags = [f"--{kind}={path}" for kind, path in zip(SOURCES, paths, strict=True)]
    flags += ["--no-words", "--seed=20261022", f"--clips={clips}", "--long=0", f"--out={out}"]
    command = [sys.executable, "-m", "rightvoice", "build", *flags]
    before_s = time.perf_counter()
    cpu_s, _ = with_cpu_time(partial(subprocess.run, check=True, capture_output=True), command)
    return reported(f"rightvoice, {clips} clips", time.perf_counter() - before_s, cpu_s)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for kind in SOURCES:
        parser.add_argument(kind, type=Path)
    parser.add_argument("clips", type=int, nargs="?", default=1500)
    parser.add_argument("peer_clips", type=int, nargs="?", default=375)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine")
    arguments = parser.parse_args()
    clock = "CPU" if arguments.cpu_time else "wall-clock"
    paths = [getattr(arguments, kind).absolute() for kind in SOURCES]
    sources = load_sources(*paths, need_rooms=True, need_noise=True, assume_yes=False)
    utterances = {each.id: sources.speech.root / each.file for each in sources.speech.utterances}
    with TemporaryDirectory() as name:
        scratch = Path(name)
        folders = plain_builder.Folders(utterances, paths[2], paths[3], scratch / "plain")

        def plain(processes: int, count: int) -> float:
            """Seconds a clip."""
            rows = read_rows(scratch / "ours")[:count]
            render = partial(plain_builder.render, folders, CORES // processes)
            title = f"plain script, {len(rows)} clips, {processes} processes x {CORES // processes} threads"
            return timed_in_pool(title, processes, render, rows)[0][clock] / len(rows)

        timed_build(paths, scratch / "warm", 1)  # Source checks are made once per corpus, and then remembered.
        ours_s, ratios, best = [], [], 0
        for _ in range(arguments.runs):
            ours_s.append(timed_build(paths, scratch / "ours", arguments.clips)[clock] / arguments.clips)
            best = best or min({1, CORES}, key=lambda processes: plain(processes, TRIAL_CLIPS))
            ratios.append(plain(best, arguments.peer_clips) / ours_s[-1])
        ratio = statistics.median(ratios)
        print(f"Per clip, the plain script takes {ratio:.2f} times the {clock} time, the median of {len(ratios)}.")

        if importlib.util.find_spec("lhotse"):
            import lhotse_meetings

            simulate = partial(lhotse_meetings.simulate, *lhotse_meetings.prepare(sources, scratch), scratch)
            parts = [(seed, LHOTSE_MEETINGS // CORES) for seed in range(CORES)]
            lhotse_s, durations_s = timed_in_pool(f"Lhotse, {LHOTSE_MEETINGS} meetings", CORES, simulate, parts)
            ratio = lhotse_s[clock] / sum(durations_s) / (statistics.median(ours_s) / CLIP_S)
            print(f"Per second of audio, Lhotse takes {ratio:.2f} times as long as rightvoice, in one run.")


if __name__ == "__main__":
    main()
