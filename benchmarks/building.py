"""Times `rightvoice build --no-words` against a plain script for the same plans, and against Lhotse if it is installed.

    uv run python benchmarks/building.py SPEECH TIMELINES ROOMS NOISE [CLIPS]

The plain script needs an ffmpeg with libopus and libopencore_amrnb. Every side is timed from a cold start of its
workers, on all cores.
"""

import importlib.util
import os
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

from rightvoice.build_folder import read_rows
from rightvoice.data_sources.load import load_sources
from rightvoice.jobs import ONE_THREAD

CORES = loky.cpu_count()
TRIAL_CLIPS = 6


def cpu_s() -> float:
    return sum(os.times()[:4])


def timed(title: str, work: Callable[[], Any]) -> tuple[float, Any]:
    wall_before_s, cpu_before_s = time.perf_counter(), cpu_s()
    result = work()
    wall_s = time.perf_counter() - wall_before_s
    print(f"{title}: {wall_s:.1f} s ({cpu_s() - cpu_before_s:.1f} CPU-seconds)", flush=True)
    return wall_s, result


def in_pool(processes: int, function: Callable[[Any], Any], tasks: Sequence[Any]) -> list[Any]:
    with loky.ProcessPoolExecutor(processes, env=dict.fromkeys(ONE_THREAD, str(CORES // processes))) as pool:
        return list(pool.map(function, tasks))


def main(speech: str, timelines: str, rooms: str, noise: str, clips: str = "48") -> None:
    paths = [Path(each).absolute() for each in (speech, timelines, rooms, noise)]
    sources = load_sources(*paths, need_rooms=True, need_noise=True, assume_yes=False)
    with TemporaryDirectory() as name:
        scratch = Path(name)

        def build(out: str, count: str) -> None:
            flags = ["--speech", speech, "--timelines", timelines, "--rooms", rooms, "--noise", noise, "--no-words"]
            counts = ["--seed", "20261022", "--clips", count, "--long", "0", "--out", str(scratch / out)]
            subprocess.run(
                [sys.executable, "-m", "rightvoice", "build", *flags, *counts], check=True, capture_output=True
            )

        build("warm", "1")  # Source checks are made once per corpus, and then remembered.
        ours_s, _ = timed(f"rightvoice, {clips} clips", partial(build, "ours", clips))
        rows = read_rows(scratch / "ours")
        utterances = {each.id: sources.speech.root / each.file for each in sources.speech.utterances}
        folders = plain_builder.Folders(utterances, paths[2], paths[3], scratch / "plain")

        def plain(processes: int, count: int) -> float:
            render = partial(plain_builder.render, folders, CORES // processes)
            title = f"plain script, {count} clips, {processes} processes x {CORES // processes} threads"
            return timed(title, partial(in_pool, processes, render, rows[:count]))[0]

        best = min({1, CORES}, key=lambda processes: plain(processes, TRIAL_CLIPS))
        print(f"The plain script takes {plain(best, len(rows)) / ours_s:.1f} times as long as rightvoice.")

        if importlib.util.find_spec("lhotse"):
            import lhotse_meetings

            simulate = partial(lhotse_meetings.simulate, *lhotse_meetings.prepare(sources, scratch), scratch)
            parts = [(seed, len(rows) // CORES) for seed in range(CORES)]
            lhotse_s, durations_s = timed("Lhotse", partial(in_pool, CORES, simulate, parts))
            ratio = lhotse_s / sum(durations_s) / (ours_s / sum(row.duration_s for row in rows))
            print(f"Per second of audio, Lhotse takes {ratio:.2f} times as long as rightvoice.")


if __name__ == "__main__":
    main(*sys.argv[1:])
