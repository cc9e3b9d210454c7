"""Scoring with words against a loop of openai-whisper and torchmetrics, on the same outputs and cores.

    python benchmarks/words.py BUILD [--clips N] [--recogniser SIZE] [--outputs KIND ...] [--runs N] [--cpu-time]
    python benchmarks/words.py BUILD --no-peer --outputs -20 -25 -30

The peer needs the `openai-whisper` extra and torchmetrics. The outputs are the target with the partner at a gain in dB,
or the `ideal-mask` control's. The peer gets the fastest of its arrangements of processes and threads, tried on a few
clips. Both sides are timed with their models loaded. The reference words and the target's turns, which are found once
for all systems, are timed for neither.

Word accuracy is the share of the reference's words, of the target and the partner, found within 0.5 s.
"""

import argparse
import os
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import loky
import soundfile

from rightvoice.audio import SAMPLE_RATE, amplitude, read_audio
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build, Item
from rightvoice.recogniser.base import Recogniser, Word
from rightvoice.recogniser.load import load_recogniser
from rightvoice.recogniser.openai_whisper import decode, load_model
from rightvoice.recogniser.text import normalise_timed
from rightvoice.recogniser.transcriber import Transcriber
from rightvoice.recogniser.whisper.weights import published_folder, whisper_source
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.turns import turns_and_silences
from rightvoice.scoring.metrics.vad import VadSettings
from rightvoice.scoring.metrics.words import ReferenceTranscript, attribute
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.words.reference import References, make_references
from rightvoice.systems.controls import ideal_mask
from rightvoice.util.jobs import ONE_THREAD, Workers

WARM_UP_S = 3
# With fewer, one slow clip would leave the other processes idle, and count against them.
TRIAL_CLIPS_A_CORE = 4

Clock = Callable[[], float]
Hypotheses = dict[str, list[Word]]


def warm_peer(weights: Path, language: str, threads: int, speech: Path) -> None:
    import torch
    import torchmetrics  # noqa: F401

    torch.set_num_threads(threads)
    decode(load_model(weights, "cpu"), read_audio(speech)[: WARM_UP_S * SAMPLE_RATE], language, fp16=False)


def process_id(_: int) -> int:
    time.sleep(0.2)
    return os.getpid()


def peer_scores(weights: Path, language: str, outputs: Path, item: Item) -> list[Word]:
    """What a user would write for each item."""
    import torch
    from torchmetrics.functional.audio import scale_invariant_signal_distortion_ratio

    output, target = read_audio(outputs / f"{item.id}.wav"), torch.from_numpy(item.audio("target"))
    for estimate in (output, item.audio("mixture")):
        scale_invariant_signal_distortion_ratio(torch.from_numpy(estimate), target, zero_mean=True)
    return normalise_timed(decode(load_model(weights, "cpu"), output, language, fp16=False), language)


def time_peer(
    outputs: Path, weights: Path, language: str, cores: int, clock: Clock, items: Sequence[Item], processes: int
) -> tuple[float, Hypotheses]:
    threads = cores // processes
    warm = partial(warm_peer, weights, language, threads, items[0].path("sample"))
    with loky.ProcessPoolExecutor(processes, initializer=warm, env=dict.fromkeys(ONE_THREAD, str(threads))) as pool:
        ready: set[int] = set()
        while len(ready) < processes:
            ready.update(pool.map(process_id, range(processes)))
        start = pool.submit(clock).result() if processes == 1 else clock()
        hypotheses = list(pool.map(partial(peer_scores, weights, language, outputs), items))
        seconds = (pool.submit(clock).result() if processes == 1 else clock()) - start
    print(f"  peer, {processes} processes x {threads} threads: {seconds:.1f} s for {len(items)} clips", flush=True)
    return seconds, {item.id: words for item, words in zip(items, hypotheses, strict=True)}


def best_processes(peer: Callable[[Sequence[Item], int], tuple[float, Hypotheses]], build: Build, cores: int) -> int:
    arrangements = [processes for processes in range(1, cores + 1) if cores % processes == 0]
    trial = build.items[: TRIAL_CLIPS_A_CORE * cores]
    return min(arrangements, key=lambda processes: peer(trial, processes)[0]) if cores > 1 else 1


def time_ours(
    build: Build, outputs: Path, recogniser: Recogniser, cores: int, clock: Clock
) -> tuple[float, Hypotheses]:
    workers = Workers(cores)
    speech = build[0].audio("sample")
    list(workers.map(recogniser.transcribe, [speech] * (2 * cores - 1), "Loading the model"))
    with TemporaryDirectory() as scratch:
        options = ScoreOptions(recogniser=recogniser, scores_dir=Path(scratch), cache=False)
        start = clock()
        scores = score_system(build, "timed", FolderOutputs(outputs), options, workers)
        seconds = clock() - start
    return seconds, {
        name: [Word(word.text, word.start_s, word.end_s) for word in item.words if word.mark != "lost"]
        for name, item in scores.items.items()
    }


def write_outputs(build: Build, kind: str, folder: Path) -> None:
    for item in build:
        masked = kind == "ideal-mask"
        samples = ideal_mask(item) if masked else item.audio("target") + amplitude(float(kind)) * item.audio("partner")
        soundfile.write(folder / f"{item.id}.wav", samples, SAMPLE_RATE, subtype="FLOAT")


def accuracy(references: References, hypotheses: Hypotheses) -> str:
    found = [
        (word.role, matched)
        for item_id, reference in references.items()
        if isinstance(reference, ReferenceTranscript)
        for word, matched in attribute(reference, hypotheses[item_id]).found
        if word.role != "bystander"
    ]
    groups = {"all": [matched for _, matched in found]}
    groups |= {role: [matched for own, matched in found if own == role] for role in ("target", "partner")}
    shares = (f"{name} {sum(hits)}/{len(hits)} ({sum(hits) / len(hits):.1%})" for name, hits in groups.items() if hits)
    return f"{', '.join(shares)}; {sum(map(len, hypotheses.values()))} words written"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--clips", type=int, default=16)
    parser.add_argument("--recogniser", default="base")
    parser.add_argument("--outputs", nargs="+", default=["-20"], help="the partner's gains in dB, or ideal-mask")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--no-peer", action="store_true", help="only rightvoice's time and word accuracy")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; uses one core")
    arguments = parser.parse_args()
    cores, clock = (1, time.process_time) if arguments.cpu_time else (arguments.cores, time.perf_counter)
    build = open_build(arguments.build)
    clips = [item for item in build if item.kind == "clip" and item.partner_readers and not item.target_absent]
    build = replace(build, items=tuple(clips[: arguments.clips]))
    language = build.language
    recogniser = load_recogniser(arguments.recogniser, language=language, device="cpu")
    weights = published_folder(whisper_source(arguments.recogniser))
    references = make_references(build, build.items, Transcriber(recogniser), language, Workers(cores), build.home)
    for item in build:
        turns_and_silences(Stems(item), VadSettings())

    kind = "CPU" if arguments.cpu_time else "wall-clock"
    print(f"{len(build)} clips, {recogniser.identity}, {cores} cores, {kind} time", flush=True)
    for name in arguments.outputs:
        print(f"Outputs: {name}", flush=True)
        with TemporaryDirectory() as scratch:
            outputs, ratios = Path(scratch), []
            write_outputs(build, name, outputs)
            run_peer = partial(time_peer, outputs, weights, language, cores, clock)
            processes = 0 if arguments.no_peer else best_processes(run_peer, build, cores)
            for _ in range(arguments.runs):
                ours_s, ours = time_ours(build, outputs, recogniser, cores, clock)
                print(f"  rightvoice: {ours_s:.1f} s; found {accuracy(references, ours)}", flush=True)
                if processes:
                    peer_s, peer = run_peer(build.items, processes)
                    print(f"  openai-whisper: {peer_s:.1f} s; found {accuracy(references, peer)}", flush=True)
                    ratios.append(peer_s / ours_s)
            if ratios:
                print(f"  rightvoice is {statistics.median(ratios):.1f}x as fast, the median of {len(ratios)}")


if __name__ == "__main__":
    main()
