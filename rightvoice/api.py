"""The functions of the Python API. Import these names from `rightvoice`; docs/api.md has examples."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.quality import chosen_metrics
from rightvoice.scoring.metrics.vad import vad_settings
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs
from rightvoice.scoring.pipeline.measure import score_array
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import ItemScore, Scores
from rightvoice.scoring.views.compare.verdict import Comparison
from rightvoice.scoring.views.report.records import Cell, Report
from rightvoice.scoring.views.report.requirements import parse_goal
from rightvoice.systems.protocol import System
from rightvoice.systems.run.runner import RunOptions, RunResult, run_system
from rightvoice.util.jobs import Workers
from rightvoice.workflows.reporting import compared, report_on
from rightvoice.workflows.running import chosen_system
from rightvoice.workflows.scoring import Arrays, output_for, score_arrays, score_by_name

if TYPE_CHECKING:
    import pandas as pd

Folder = str | os.PathLike[str]


def build(
    *,
    seed: int,
    out: Folder = "rightvoice-set",
    speech: Folder | None = None,
    timelines: Folder | None = None,
    rooms: Folder | None = None,
    noise: Folder | None = None,
    clips: int = 1500,
    long: int | None = None,
    swap: int = 0,
    recipe: Folder | None = None,
    edition: int | None = None,
    exclude: Build | Folder | None = None,
    quick: bool = False,
    words: bool = True,
    recogniser: str | None = None,
    language: str = "en",
    device: str = "auto",
    yes: bool = False,
    jobs: int | None = None,
) -> Build:
    """Build a set from a seed, or resume one, as `rightvoice build` does."""
    from rightvoice.workflows.building import make_build

    made = make_build(
        Path(out).expanduser(),
        Workers(jobs),
        seed=seed,
        speech=_path(speech),
        timelines=_path(timelines),
        rooms=_path(rooms),
        noise=_path(noise),
        clips=clips,
        long=long,
        swap=swap,
        recipe=_path(recipe),
        edition=edition,
        exclude=[] if exclude is None else [exclude.root if isinstance(exclude, Build) else Path(exclude)],
        quick=quick,
        words=words,
        recogniser=recogniser,
        language=language,
        device=device,
        yes=yes,
    )
    assert made is not None, "only a shard leaves a build unfinished"
    return made


def import_recordings(
    path: Folder | None = None,
    *,
    out: Folder = "rightvoice-set",
    audio: Folder | None = None,
    labels: Folder | None = None,
    corpus: str | None = None,
    samples: Folder | None = None,
    target: str | Sequence[str] = (),
    clip_s: float | None = None,
    channel: int | None = None,
    add: str | Sequence[str] = (),
    levels: Sequence[float] | None = None,
    speech: Folder | None = None,
    noise: Folder | None = None,
    seed: int | None = None,
    global_speakers: bool = False,
    mix_down: bool = False,
    language: str | None = None,
    yes: bool = False,
    jobs: int | None = None,
) -> Build:
    """As `rightvoice import`: a set of real recordings, from `audio`, or from a `corpus` at `path`."""
    from rightvoice.workflows.importing import import_set

    return import_set(
        Path(out),
        Workers(jobs),
        audio=_path(audio),
        labels=_path(labels),
        corpus=corpus,
        path=_path(path),
        samples=_path(samples),
        targets=[target] if isinstance(target, str) else target,
        clip_s=clip_s,
        channel=channel,
        add=add.split(",") if isinstance(add, str) else add,
        levels=levels,
        speech=_path(speech),
        noise=_path(noise),
        seed=seed,
        global_speakers=global_speakers,
        mix_down=mix_down,
        language=language,
        assume_yes=yes,
    )


def run(
    build: Build,
    system: str | System | Callable[..., Any] | None = None,
    *,
    outputs: Folder,
    name: str | None = None,
    command: str | None = None,
    settings: Mapping[str, object] | None = None,
    rate: int | None = None,
    chunk: float | None = None,
    no_sample: bool = False,
    sample_s: float | None = None,
    threads: int = 1,
    quick: bool = False,
    timeout: float | None = None,
    overwrite: bool = False,
    keep: bool = False,
    jobs: int | None = None,
) -> RunResult:
    """Write a system's outputs to a folder, as `rightvoice run` does. Items that it fails on are in `failures`.

    `system` is what the command takes, or a function or `System` itself, which is pickled for processes of its own.
    """
    for keyword, value in {"rate": rate, "chunk": chunk, "threads": threads, "timeout": timeout}.items():
        if value is not None and not value > 0:
            raise RightVoiceError(keyword, f"it is {value}", "Give a number above 0")
    pairs = tuple((key, str(value)) for key, value in (settings or {}).items())
    options = RunOptions(name=name, quick=quick, time_limit_s=timeout, overwrite=overwrite, keep=keep)
    with chosen_system(
        system,
        command,
        settings=pairs,
        sample_rate=rate,
        chunk_s=chunk,
        no_sample=no_sample,
        sample_s=sample_s,
        threads=threads,
    ) as choice:
        return run_system(build, choice, Path(outputs), options, Workers(jobs))


def score_item(item: Item, output: Any, *, delay_samples: int | None = None, gain_db: float = 0.0) -> dict[str, float]:
    """The metrics that need no recogniser, for one item. Nothing is written.

    `output` is an array or tensor at 16 kHz, `(audio, rate)`, or a function or `System` to call on the item.
    A metric that the item does not define is left out. The delay is found unless it is given; the gain is as given.
    """
    return _values(score_array(item, output_for(item, output), delay_samples=delay_samples, gain_db=gain_db))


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
    with_metrics: Sequence[str] = (),
    vad: str | Mapping[str, float] | None = None,
    protocol: Literal["v1"] | None = None,
    allow_missing: bool = False,
    scores_dir: Folder | None = None,
    jobs: int | None = None,
) -> Scores:
    """Score a system and save the result under `name`, as `rightvoice score` does.

    `outputs` is a folder, a mapping from item id to audio or `(audio, rate)`, or a function or `System` as `run` takes
    them, called once for each item in this process. A control's name needs none. `allow_missing` is for a folder.
    """
    options = ScoreOptions(
        quick=quick,
        words=words,
        recogniser=recogniser,
        device=device,
        delay_samples=delay_samples,
        gain_db=gain_db,
        with_metrics=chosen_metrics(with_metrics),
        vad=None if vad is None else vad_settings(vad),
        protocol=protocol,
        allow_missing=allow_missing,
        scores_dir=_path(scores_dir),
    )
    if outputs is None:
        return score_by_name(build, name, options, Workers(jobs))
    if isinstance(outputs, str | os.PathLike):
        return score_system(build, name, FolderOutputs(Path(outputs).expanduser()), options, Workers(jobs))
    return score_arrays(build, name, outputs, options, Workers(jobs))


def load_scores(build: Build, name: str, *, scores_dir: Folder | None = None) -> Scores:
    """What an earlier scoring saved, from Python or from the command line."""
    return folders.load_scores(folders.scores_root(build, _path(scores_dir)), name)


def report(
    build: Build,
    *scores: Scores,
    quick: bool = False,
    pick: str | None = None,
    require: str | Sequence[str] = (),
    on_value: bool = False,
) -> Report:
    """Pooled values with 95% intervals: `report.systems[name].overall[metric]` has `value`, `low`, `high` and `n`.

    `report.pick` names the system to pick, if any. The keywords follow the flags of `rightvoice report`.
    """
    return report_on(build, scores, quick=quick, goal=parse_goal(require, on_value=on_value, pick=pick))


def compare(
    build: Build, a: Scores, b: Scores, *, quick: bool = False, margins: Mapping[str, float | None] | None = None
) -> Comparison:
    """The paired verdict on `b` against `a`. `margins` are as for `--margin`, with `None` for off."""
    return compared(build, a, b, quick=quick, margins=margins)


def report_frame(report: Report) -> "pd.DataFrame":
    """A row for each system, table, bucket, label and metric, with its interval."""
    import pandas as pd

    return pd.DataFrame(map(msgspec.structs.astuple, report.rows()), columns=list(Cell.__struct_fields__))


def item_frame(build: Build, *scores: Scores) -> "pd.DataFrame":
    """A row for each system and item, with a column for each metric, each measured condition and, as `bucket_<name>`,
    each bucket.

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
            **item.conditions,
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
    return None if folder is None else Path(folder).expanduser()
