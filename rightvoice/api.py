"""The functions of the Python API. Import these names from `rightvoice`; docs/api.md has examples."""

import os
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from rightvoice.audio import Samples, as_samples
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.compare import verdict
from rightvoice.scoring.compare.records import Comparison
from rightvoice.scoring.item_score import score_array
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs, FunctionOutputs
from rightvoice.scoring.report.pooling import make_report
from rightvoice.scoring.report.records import Cell, Report
from rightvoice.scoring.score import score_system
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import ItemScore, Scores
from rightvoice.systems.controls import CONTROLS
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd

Folder = str | os.PathLike[str]
Arrays = Mapping[str, Any] | Callable[[Samples, Samples], Any]


def score_item(item: Item, output: Any, *, delay_samples: int = 0, gain_db: float = 0.0) -> dict[str, float]:
    """The metrics that need no recogniser, for one array or tensor at 16 kHz. Nothing is written.

    A metric that the item does not define is left out. The system's delay and gain are as given, not estimated.
    """
    return _values(score_array(item, output, delay_samples=delay_samples, gain_db=gain_db))


def score(
    build: Build,
    name: str,
    outputs: Folder | Arrays | None = None,
    *,
    quick: bool = False,
    words: bool = True,
    recogniser: str | None = None,
    device: str = "auto",
    delay_samples: int | None = None,
    gain_db: float | None = None,
    allow_missing: bool = False,
    scores_dir: Folder | None = None,
    jobs: int | None = None,
) -> Scores:
    """Score a system and save the result under `name`, as `rightvoice score` does.

    `outputs` is a folder, a mapping from item id to array, or a function of mixture and sample, which is called once
    for each item in this process. A control's name needs none. `allow_missing` is for a folder.
    """
    options = ScoreOptions(
        quick=quick,
        words=words,
        recogniser=recogniser,
        device=device,
        delay_samples=delay_samples,
        gain_db=gain_db,
        allow_missing=allow_missing,
        scores_dir=_path(scores_dir),
    )
    run = partial(score_system, build, name, options=options, workers=Workers(jobs))
    if outputs is None:
        if name not in CONTROLS:
            raise RightVoiceError(
                name, "it is not a control, and has no outputs", "Pass a folder, arrays or a function"
            )
        return run(FunctionOutputs(CONTROLS[name], control=True))
    if isinstance(outputs, str | os.PathLike):
        return run(FolderOutputs(Path(outputs).expanduser()))
    # On disk, a model need not be pickled or run twice, and a whole set need not fit in memory.
    with tempfile.TemporaryDirectory(prefix="rightvoice-") as scratch:
        _save_arrays(build.select(quick=quick), name, outputs, Path(scratch))
        return run(FunctionOutputs(partial(_saved_array, Path(scratch))))


def load_scores(build: Build, name: str, *, scores_dir: Folder | None = None) -> Scores:
    """What an earlier scoring saved, from Python or from the command line."""
    return folders.load_scores(folders.scores_root(build, _path(scores_dir)), name)


def report(build: Build, *scores: Scores, quick: bool = False) -> Report:
    """Pooled values with 95% intervals: `report.systems[name].overall[metric]` has `value`, `low`, `high` and `n`."""
    return make_report(build, scores, quick=quick)


def compare(build: Build, a: Scores, b: Scores, *, quick: bool = False) -> Comparison:
    """The paired verdict on `b` against `a`."""
    return verdict.compare(build, a, b, quick=quick)


def report_frame(report: Report) -> "pd.DataFrame":
    """A row for each system, table, bucket, label and metric, with its interval."""
    import pandas as pd

    return pd.DataFrame(map(msgspec.structs.astuple, report.rows()), columns=list(Cell.__struct_fields__))


def item_frame(build: Build, *scores: Scores) -> "pd.DataFrame":
    """A row for each system and item, with a column for each metric and, as `bucket_<name>`, each bucket.

    Rates are pooled from counts, so the mean of a column is not the report's value.
    """
    import pandas as pd

    for run in (each.run for each in scores):
        if run.signature.build_id != build.id:
            raise RightVoiceError(run.system, "it was scored on another build", "Open that build, or score it on this")
    return pd.DataFrame(
        {
            "system": each.run.system,
            "id": item.id,
            "kind": item.kind,
            "target_absent": item.target_absent,
            "target_reader": item.target_reader,
            **{f"bucket_{name}": label for name, label in item.buckets.items()},
            **_values(each.items[item.id]),
        }
        for each in scores
        for item in build
        if item.id in each.items
    )


def _values(item: ItemScore) -> dict[str, float]:
    values = {key: part / whole for key, (part, whole) in item.tallies.items() if whole}
    return values if item.swap_right is None else values | {"swap_right": float(item.swap_right)}


def _path(folder: Folder | None) -> Path | None:
    return None if folder is None else Path(folder)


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
