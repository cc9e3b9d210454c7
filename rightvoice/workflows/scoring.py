"""Scoring what is not a folder of outputs: the controls, and arrays held in memory."""

import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rightvoice.audio import Samples, as_samples
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FunctionOutputs
from rightvoice.scoring.score import score_system
from rightvoice.scoring.store.records import Scores
from rightvoice.systems.controls import CONTROLS
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import progress_bar

Arrays = Mapping[str, Any] | Callable[..., Any]


def score_control(build: Build, name: str, options: ScoreOptions, workers: Workers) -> Scores:
    if name not in CONTROLS:
        cause = f"it is not a control ({name_some(CONTROLS)}), and has no outputs"
        raise RightVoiceError(name, cause, "Name their folder with --outputs, or in Python pass `outputs`")
    return score_system(build, name, FunctionOutputs(CONTROLS[name], control=True), options, workers)


def score_arrays(build: Build, name: str, outputs: Arrays, options: ScoreOptions, workers: Workers) -> Scores:
    """By way of the disk, so that a model need not be pickled or run twice, nor a whole set fit in memory."""
    with tempfile.TemporaryDirectory(prefix="rightvoice-") as scratch:
        _save_arrays(build.select(quick=options.quick), name, outputs, Path(scratch))
        return score_system(build, name, FunctionOutputs(partial(_saved_array, Path(scratch))), options, workers)


def _save_arrays(items: list[Item], name: str, outputs: Arrays, folder: Path) -> None:
    if isinstance(outputs, Mapping) and (missing := [item.id for item in items if item.id not in outputs]):
        raise RightVoiceError(
            name, f"there is no array for {name_some(missing)}", "Give one for every item; missing is never silence"
        )
    with progress_bar(name, len(items)) as bar:
        for item in items:
            if isinstance(outputs, Mapping):
                output = outputs[item.id]
            else:
                output = outputs(item.audio("mixture"), item.audio("sample"))
            np.save(folder / f"{item.id}.npy", as_samples(output, f"the output for {item.id}"))
            bar.update()


def _saved_array(folder: Path, item: Item) -> Samples:
    return np.load(folder / f"{item.id}.npy")
