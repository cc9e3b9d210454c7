"""Renders a build's items again and prints a digest of each, so that two processors can be compared with `diff`.

    uv run python benchmarks/portability.py BUILD SPEECH ROOMS NOISE [--items N] [--seconds S] > here.txt
    qemu-x86_64 -cpu Nehalem .venv/bin/python benchmarks/portability.py (the same) > there.txt

An item is rendered from its plan, with every stem, its own simulated rooms and its enrollment. Emulation is slow, so
`--seconds` renders only a window of each item in which its target, or else a partner, talks.
"""

import argparse
from pathlib import Path

from threadpoolctl import threadpool_limits

from rightvoice.audio import FRAME_S, pcm_hash
from rightvoice.builder.render.stems import SourceFiles, render_unmeasured
from rightvoice.builder.training.segments import choose_start, cut
from rightvoice.data_sources.load import load_speech
from rightvoice.dataset.build_folder import read_rows
from rightvoice.dataset.manifest import Plan
from rightvoice.util.files import digest
from rightvoice.util.streams import stream


def window(plan: Plan, seconds: float) -> Plan:
    frames = round(seconds / FRAME_S)
    start = choose_start(stream(0, plan.index), plan, frames, overlapped=True)
    return plan if start is None else cut(plan, start, frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for folder in ("build", "speech", "rooms", "noise"):
        parser.add_argument(folder, type=Path)
    parser.add_argument("--items", type=int, default=200)
    parser.add_argument("--seconds", type=float)
    arguments = parser.parse_args()
    threadpool_limits(1)
    speech = load_speech(arguments.speech)
    utterances = {each.id: speech.root / each.file for each in speech.utterances}
    files = SourceFiles(utterances, arguments.rooms, arguments.noise)
    for row in read_rows(arguments.build)[: arguments.items]:
        plan = window(row, arguments.seconds) if arguments.seconds else row
        hashes = {stem: pcm_hash(pcm) for stem, pcm in render_unmeasured(plan, files).items()}
        print(row.id, plan.duration_s, row.capture, row.device.codec, digest(hashes), flush=True)


if __name__ == "__main__":
    main()
