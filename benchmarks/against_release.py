"""Whole commands with words, from empty caches, against an older checkout of rightvoice in the same environment.

    python benchmarks/against_release.py CHECKOUT score BUILD [--recogniser SIZE] [--runs N] [--cpu-time]
    python benchmarks/against_release.py CHECKOUT demo [--runs N] [--cpu-time]

`score` scores the mixture, the slowest output to transcribe, in a copy of BUILD without its word timings. Both sides
must be able to open BUILD. Only the model's weights are there at the start.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from rightvoice.dataset.word_timings import WORD_TIMINGS
from rightvoice.recogniser.load import load_whisper

HERE = Path(__file__).resolve().parents[1]


def timed(checkout: Path, command: list[str], build: Path | None, weights: Path, cpu_time: bool) -> float:
    with TemporaryDirectory() as scratch:
        cache = Path(scratch) / "cache"
        shutil.copytree(weights, cache / "models" / weights.name)
        if build:
            shutil.copytree(build, Path(scratch) / "set", ignore=shutil.ignore_patterns(WORD_TIMINGS, "scores"))
        environment = os.environ | {"PYTHONPATH": str(checkout), "RIGHTVOICE_CACHE": str(cache)}
        start, log = time.perf_counter(), Path(scratch) / "log"
        with log.open("w") as file:
            arguments = [sys.executable, "-m", "rightvoice", *command]
            process = subprocess.Popen(arguments, cwd=scratch, env=environment, stdout=file, stderr=file)
            # Its workers' time is included, since it waits for them.
            _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        print(log.read_text(), flush=True)
    if status:
        sys.exit(f"the command failed in {checkout}")
    return usage.ru_utime + usage.ru_stime if cpu_time else wall_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("work", choices=("score", "demo"))
    parser.add_argument("build", type=Path, nargs="?")
    parser.add_argument("--recogniser", default="base")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; both sides run at once")
    arguments = parser.parse_args()
    if (arguments.work == "score") != bool(arguments.build):
        parser.error("score takes a BUILD, and demo none")
    command = ["score", "--build", "set", "--system", "mixture"] if arguments.build else ["demo"]
    command += ["--recogniser", arguments.recogniser, "--device", "cpu", "--jobs", str(arguments.cores)]
    weights = load_whisper(arguments.recogniser, device="cpu").weights.folder
    ratios = []
    for _ in range(arguments.runs):
        run = partial(timed, command=command, build=arguments.build, weights=weights, cpu_time=arguments.cpu_time)
        with ThreadPoolExecutor(2 if arguments.cpu_time else 1) as pool:
            ours_s, theirs_s = pool.map(run, (HERE, arguments.checkout.resolve()))
        print(f"this checkout: {ours_s:.1f} s; {arguments.checkout}: {theirs_s:.1f} s", flush=True)
        ratios.append(theirs_s / ours_s)
    kind = "CPU" if arguments.cpu_time else "wall-clock"
    print(f"{statistics.median(ratios):.2f}x as fast in {kind} time, the median of {len(ratios)}")


if __name__ == "__main__":
    main()
