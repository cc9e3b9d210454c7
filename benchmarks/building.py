"""Times `rightvoice build --no-words` against a plain script for the same plans, and against Lhotse if it is installed.

    uv run python benchmarks/building.py SPEECH TIMELINES ROOMS NOISE [CLIPS [PEER_CLIPS]]

The plain script needs an ffmpeg with libopus and libopencore_amrnb. rightvoice is timed as a whole command. The peers
are timed once their workers have started, on fewer clips, and compared per second of audio: they share no work between
clips. All use every core.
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

from rightvoice.data_sources.load import load_sources
from rightvoice.dataset.build_folder import read_rows
from rightvoice.util.jobs import ONE_THREAD

CORES = loky.cpu_count()
TRIAL_CLIPS = 8
LHOTSE_MEETINGS = 48


def timed(title: str, work: Callable[[], Any]) -> tuple[float, Any]:
    before_s = time.perf_counter()
    result = work()
    wall_s = time.perf_counter() - before_s
    print(f"{title}: {wall_s:.1f} s", flush=True)
    return wall_s, result


def process_id(_imported: Callable[[Any], Any]) -> int:
    time.sleep(0.2)
    return os.getpid()


def timed_in_pool(
    title: str, processes: int, function: Callable[[Any], Any], tasks: Sequence[Any]
) -> tuple[float, list[Any]]:
    with loky.ProcessPoolExecutor(processes, env=dict.fromkeys(ONE_THREAD, str(CORES // processes))) as pool:
        ready: set[int] = set()
        while len(ready) < processes:
            ready.update(pool.map(process_id, [function] * processes))
        return timed(title, lambda: list(pool.map(function, tasks)))


def main(speech: str, timelines: str, rooms: str, noise: str, clips: str = "1500", peer_clips: str = "375") -> None:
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
            return timed_in_pool(title, processes, render, rows[:count])[0]

        best = min({1, CORES}, key=lambda processes: plain(processes, TRIAL_CLIPS))
        count = min(int(peer_clips), len(rows))
        print(
            f"Per clip, the plain script takes {plain(best, count) / count / (ours_s / len(rows)):.2f} times as long."
        )

        if importlib.util.find_spec("lhotse"):
            import lhotse_meetings

            simulate = partial(lhotse_meetings.simulate, *lhotse_meetings.prepare(sources, scratch), scratch)
            parts = [(seed, LHOTSE_MEETINGS // CORES) for seed in range(CORES)]
            lhotse_s, durations_s = timed_in_pool(f"Lhotse, {LHOTSE_MEETINGS} meetings", CORES, simulate, parts)
            ratio = lhotse_s / sum(durations_s) / (ours_s / sum(row.duration_s for row in rows))
            print(f"Per second of audio, Lhotse takes {ratio:.2f} times as long as rightvoice.")


if __name__ == "__main__":
    main(*sys.argv[1:])
