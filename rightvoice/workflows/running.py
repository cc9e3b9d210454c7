"""Choosing a system to run, sweeping a setting, scoring what it made, and probing its look-ahead."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from rightvoice.audio import Samples, to_samples
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs
from rightvoice.scoring.outputs.read import decode
from rightvoice.scoring.pipeline.delay import find_delay
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.store.folders import system_folder
from rightvoice.scoring.store.latency import LatencyParts, latency_parts
from rightvoice.scoring.store.records import Scores
from rightvoice.systems.choice import Choice
from rightvoice.systems.objects import fingerprint, pickle_system
from rightvoice.systems.probe import EXCERPT_S, Probe, busiest_span, probe
from rightvoice.systems.protocol import System
from rightvoice.systems.run.host import Extraction, Host, SystemFailed
from rightvoice.systems.run.output_folder import OutputFolder
from rightvoice.systems.run.runner import RunOptions, RunResult, run_system
from rightvoice.systems.run.streaming import pooled_times
from rightvoice.systems.temporary import new_folder
from rightvoice.util.jobs import Workers

SAMPLE_RANGE_S = (0.1, 3600)


@contextmanager
def chosen_system(system: object, command: str | None, **changes: Any) -> Iterator[Choice]:
    """`system` is a name, or an object of the caller's. `changes` are the other fields of a `Choice`."""
    sample_s, (shortest_s, longest_s) = changes.get("sample_s"), SAMPLE_RANGE_S
    if sample_s is not None:
        if not (isinstance(sample_s, Real) and shortest_s <= float(sample_s) <= longest_s):
            raise RightVoiceError("--sample-s", f"it is {sample_s!r}", f"Give {shortest_s} to {longest_s} seconds")
        changes["sample_s"] = float(sample_s)
    if isinstance(system, str) or (system is None and command is not None):
        read_output = None if command is None else partial(decode, item=None, channel=None)
        yield Choice(spec=system, command=command, read_output=read_output, **changes)
    elif command is None and (isinstance(system, System) or callable(system)):
        folder, name = new_folder(), getattr(system, "__name__", type(system).__name__)
        try:
            yield Choice(spec=name, pickled=pickle_system(system, folder), fingerprint=fingerprint(system), **changes)
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    else:
        cause = "none is given" if system is None else "it must be one name, function, System or command"
        raise RightVoiceError("SYSTEM", cause, "Give a name from `rightvoice run --list`, module:callable or --command")


def run_sweep(
    build: Build, choice: Choice, sweep: str, outputs: Path, options: RunOptions, workers: Workers
) -> Iterator[RunResult]:
    """One run for each value of `KEY=V1,V2,...`, each in a folder of its own inside `outputs`."""
    key, _, listed = sweep.partition("=")
    values = dict.fromkeys(value.strip() for value in listed.split(","))
    if not (key and all(values)):
        raise RightVoiceError(f"--sweep {sweep}", "it is not KEY=V1,V2,...", "Write it like --sweep strength=0.5,1")
    if key in dict(choice.settings):
        raise RightVoiceError(f"--sweep {sweep}", f"--set gives {key} too", "Leave one of them out")
    if OutputFolder(outputs).owner():
        raise RightVoiceError(outputs, "it holds the outputs of a single run", "Give the sweep a folder of its own")
    for value in values:
        setting = replace(choice, settings=(*choice.settings, (key, value)))
        folder = system_folder(outputs, f"{key}-{value}")
        yield run_system(build, setting, folder, replace(options, swept=key), workers)


def score_run(build: Build, result: RunResult, options: ScoreOptions, workers: Workers) -> Scores | None:
    """A run that failed on some items is scored as partial. `None` if it has no output at all."""
    if not result.made + result.kept:
        return None
    options = replace(options, allow_missing=bool(result.failures))
    return score_system(build, result.info.name, FolderOutputs(result.outputs), options, workers)


@dataclass(frozen=True)
class Probed:
    """`latency` has the delay that this one item shows, if it shows one."""

    name: str
    item: Item
    result: Probe
    latency: LatencyParts | None
    streams: bool

    def describe(self) -> str:
        if not (parts := self.latency):
            unknown = " Its latency is that plus its delay, which scoring measures." * (
                self.result.finding == "bounded"
            )
            return f"{self.name} {self.result.describe()}{unknown}"
        total = f"{self.name} has a latency of {parts.total_ms:g} ms"
        if self.streams:
            return f"{total}: frame {parts.frame_ms:g}, delay {parts.delay_ms:g}, look-ahead {parts.look_ahead_ms:g}."
        return f"{total}. It delays its output by {parts.delay_ms:g} ms, and {self.result.describe()}"


def probe_system(build: Build, choice: Choice, outputs: Path | None, limit_s: float | None) -> Probed:
    """The look-ahead is also recorded in `outputs`."""
    item = _item_to_probe(build)
    mixture = item.audio("mixture")
    target = item.audio("target") if item.has("target") else _while_target_talks(item, mixture)
    span = busiest_span(target)
    mixture, target = mixture[span], target[span]
    runs: list[Extraction] = []
    enrollment = choice.shortened(item.audio("sample"))
    with closing(Host(choice)) as host:
        card, folder = host.card, OutputFolder(outputs) if outputs else None
        if folder and not folder.holds(card.identity):
            raise RightVoiceError(
                outputs, f"it does not hold outputs of {card.name} with these settings", "Run the system there first"
            )

        def extract(audio: Samples) -> Samples:
            runs.append(host.extract(audio, enrollment, limit_s))
            return runs[-1].output

        try:
            result = probe(extract, mixture)
        except SystemFailed as failure:
            raise RightVoiceError(card.name, f"it {failure.reason}", "Mend that and probe it again") from None
    if folder:
        folder.save_look_ahead(result.look_ahead_ms)
    # The probe's first run is on the excerpt as it is.
    delay = find_delay(runs[0].output, mixture, target)
    times = pooled_times([runs[0].stream]) if runs[0].stream else None
    latency = None
    if delay and not delay.past_limit:
        latency = latency_parts(times, result.look_ahead_ms, round(delay.samples))
    return Probed(card.name, item, result, latency, streams=times is not None)


def _item_to_probe(build: Build) -> Item:
    """One whose target is easy to keep, since a silent output shows nothing. Real recordings come in any length."""
    present = [item for item in build if not item.target_absent] or list(build)
    return max(
        present, key=lambda item: (min(item.duration_s, EXCERPT_S), item.buckets.get("capture") == "target_near")
    )


def _while_target_talks(item: Item, mixture: Samples) -> Samples:
    kept = np.zeros_like(mixture)
    for label in item.labels:
        if label.role == "target":
            span = slice(to_samples(label.start_s), to_samples(label.end_s))
            kept[span] = mixture[span]
    return kept
