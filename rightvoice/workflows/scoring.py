"""Scoring what is not a folder of outputs: the controls, and arrays held in memory."""

from collections.abc import Callable, Mapping
from typing import Any

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FunctionOutputs
from rightvoice.scoring.score import score_system
from rightvoice.scoring.store.records import Scores
from rightvoice.systems.controls import CONTROLS
from rightvoice.util.jobs import Workers

Arrays = Mapping[str, Any] | Callable[..., Any]


def score_control(build: Build, name: str, options: ScoreOptions, workers: Workers) -> Scores:
    if name not in CONTROLS:
        cause = f"it is not a control ({name_some(CONTROLS)}), and has no outputs"
        raise RightVoiceError(name, cause, "Name their folder with --outputs, or in Python pass `outputs`")
    return score_system(build, name, FunctionOutputs(CONTROLS[name], control=True), options, workers)


def score_arrays(build: Build, name: str, outputs: Arrays, options: ScoreOptions, workers: Workers) -> Scores:
    if not isinstance(outputs, Mapping):
        made = FunctionOutputs(lambda item: outputs(item.audio("mixture"), item.audio("sample")))
        return score_system(build, name, made, options, workers)
    if missing := [item.id for item in build.select(quick=options.quick) if item.id not in outputs]:
        remedy = "Give one for every item; missing is never silence"
        raise RightVoiceError(name, f"there is no array for {name_some(missing)}", remedy)
    return score_system(build, name, FunctionOutputs(lambda item: outputs[item.id]), options, workers)
