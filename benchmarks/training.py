"""Times `TrainingSet` on one core, beside Lhotse's on-the-fly mixing if it is installed, and watches its memory.

    uv run python benchmarks/training.py SPEECH TIMELINES ROOMS NOISE [EXAMPLES]

Times are CPU time. The two take turns, so that both meet the same load. The steady state is the last half of the run:
by then the pool of rooms is simulated. Lhotse is given a twentieth as many examples, since it has nothing to warm up.
"""

import importlib.util
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from threadpoolctl import threadpool_limits

import rightvoice
from rightvoice.data_sources.load import load_sources

SEGMENT_S = 4
TURNS = 10


def cpu_s_each(make: Callable[[int], object], indices: range) -> float:
    before_s = time.process_time()
    for index in indices:
        make(index)
    return (time.process_time() - before_s) / len(indices)


def speed(each_s: float) -> str:
    return f"{1000 * each_s:.1f} ms an example, {SEGMENT_S / each_s:.0f} times real time"


def main(speech: str, timelines: str, rooms: str, noise: str, examples: str = "10000") -> None:
    before_s = time.process_time()
    data = rightvoice.TrainingSet(
        seed=1, length=10**12, segment_s=SEGMENT_S, speech=speech, timelines=timelines, rooms=rooms, noise=noise
    )
    print(f"Opened {len(data):,} examples in {time.process_time() - before_s:.1f} s")
    with TemporaryDirectory() as scratch:
        peer = None
        if importlib.util.find_spec("lhotse"):
            import lhotse_mixing

            paths = map(Path, (speech, timelines, rooms, noise))
            sources = load_sources(*paths, need_rooms=True, need_noise=True, assume_yes=False)
            peer = lhotse_mixing.Mixer(sources, Path(scratch), SEGMENT_S)
            peer(0)  # Its first call imports much.
        threadpool_limits(1)
        ours_s, theirs_s, size = [], [], max(1, int(examples) // TURNS)
        for first in range(0, TURNS * size, size):
            ours_s.append(cpu_s_each(data.__getitem__, range(first, first + size)))
            line = f"{first + size:7,}: {speed(ours_s[-1])}, {psutil.Process().memory_info().rss / 1e6:.0f} MB"
            if peer:
                theirs_s.append(cpu_s_each(peer, range(first, first + size, 20)))
                line += f"; Lhotse {1000 * theirs_s[-1]:.1f} ms"
            print(line, flush=True)
    ours, theirs = (sum(each[TURNS // 2 :]) / (TURNS // 2) for each in (ours_s, theirs_s))
    print(f"rightvoice, steady state: {speed(ours)}")
    if peer:
        print(f"Lhotse: {speed(theirs)}\nrightvoice takes {ours / theirs:.2f} times Lhotse's CPU time")


if __name__ == "__main__":
    main(*sys.argv[1:])
