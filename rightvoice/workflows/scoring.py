"""Scoring with no folder of outputs named: the controls, and arrays, functions and systems in this process."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs, FunctionOutputs
from rightvoice.scoring.outputs.read import Decoded
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.store.records import Scores
from rightvoice.systems.controls import CONTROLS, why_no_control
from rightvoice.systems.protocol import System
from rightvoice.systems.registry import function_system
from rightvoice.systems.run.pipeline import load_pipeline, returned_audio
from rightvoice.util.jobs import Workers

Arrays = Mapping[str, Any] | Callable[..., Any] | System


def score_by_name(
    build: Build, name: str, options: ScoreOptions, workers: Workers, channel: int | None = None
) -> Scores:
    """A control, or a system whose outputs are in `outputs/NAME` under the set."""
    if name in CONTROLS:
        return score_control(build, name, options, workers)
    places = [place / "outputs" / name for place in (build.root, build.home)]
    if folder := next(filter(os.path.isdir, places), None):
        return score_system(build, name, FolderOutputs(folder, channel), options, workers)
    cause = f"it is not a control ({name_some(CONTROLS)}), and has no outputs in {places[0]}"
    raise RightVoiceError(name, cause, "Name their folder with --outputs, or in Python pass `outputs`")


def score_control(build: Build, name: str, options: ScoreOptions, workers: Workers) -> Scores:
    if reason := why_no_control(build, name):
        others = ", ".join(other for other in CONTROLS if not why_no_control(build, other))
        raise RightVoiceError(f"the {name} control", reason, f"This set's controls are {others}")
    return score_system(build, name, FunctionOutputs(CONTROLS[name], control=True), options, workers)


def score_arrays(build: Build, name: str, outputs: Arrays, options: ScoreOptions, workers: Workers) -> Scores:
    if isinstance(outputs, System) or callable(outputs):
        system = _as_system(outputs)
        options = replace(options, no_sample=not _uses_sample(system))
        return score_system(build, name, FunctionOutputs(_in_this_process(system)), options, workers)
    if not isinstance(outputs, Mapping):
        remedy = "Give a folder, a mapping from item id to audio, a function or a rightvoice.System"
        raise RightVoiceError(name, f"its outputs are given as {type(outputs).__name__}", remedy)
    if missing := [item.id for item in build.select(quick=options.quick) if item.id not in outputs]:
        remedy = "Give one for every item; missing is never silence"
        raise RightVoiceError(name, f"there is no array for {name_some(missing)}", remedy)
    return score_system(build, name, FunctionOutputs(lambda item: output_for(item, outputs[item.id])), options, workers)


def output_for(item: Item, given: object) -> Samples:
    """The item's output at 16 kHz, from audio, `(audio, rate)`, or a function or `System` that makes it."""
    if isinstance(given, System) or callable(given):
        return _in_this_process(_as_system(given))(item)
    samples, rate = returned_audio(given, SAMPLE_RATE, f"the output for {item.id}")
    return Decoded(samples, rate, item).at_16k()


def _as_system(given: System | Callable[..., Any]) -> System:
    if isinstance(given, System):
        return given
    return function_system(given, {}, getattr(given, "__name__", type(given).__name__))


def _uses_sample(system: System | None) -> bool:
    return system is not None and (system.uses_sample or _uses_sample(system.first))


def _in_this_process(system: System) -> Callable[[Item], Samples]:
    pipeline = load_pipeline(system)

    def output(item: Item) -> Samples:
        mixture = item.audio("mixture")
        enrollment = item.audio("sample") if _uses_sample(system) else np.zeros(SAMPLE_RATE, dtype=np.float32)
        try:
            return pipeline(mixture, enrollment, item.native_rate)
        except RightVoiceError as error:
            raise RightVoiceError(f"{error.subject} for {item.id}", error.cause, error.remedy) from None

    return output
