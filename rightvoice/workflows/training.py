"""Training examples from the builder, for any data loader. docs/training.md is the manual."""

import operator
import os
import sys
from collections.abc import Iterable
from numbers import Integral, Real
from pathlib import Path
from typing import SupportsIndex

from rightvoice.builder.exclusion import without_build, without_what_is_known
from rightvoice.builder.material.stretches import CLIP_S
from rightvoice.builder.recipe import Recipe, read_recipe
from rightvoice.builder.training.examples import Example, ExampleMaker
from rightvoice.data_sources.load import load_sources
from rightvoice.data_sources.records import Sources
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import BUILD_INFO, MANIFEST
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify

Folder = str | os.PathLike[str]

SHORTEST_SEGMENT_S = 1


class TrainingSet:
    """`length` segments of conversations, each planned and rendered in memory when it is asked for.

    `data[i]` is a dict of `mixture`, `target` and `target_early` (`segment_s` long), `sample` (repeated to the recipe's
    longest, 10 s), `target_absent` and `target_reader`. It depends on the seed and the index, not on `length` or the
    process. `exclude` names builds whose readers, meetings, measured rooms and noise clips are kept out: by default
    the one in `RIGHTVOICE_BUILD` or `./rightvoice-set`, if there is one, and with `()` none. The other arguments are
    those of `build`, but the default speech and noise are the corpora's training parts.
    """

    def __init__(
        self,
        *,
        seed: int,
        length: int = 100_000,
        segment_s: float = 4,
        exclude: Build | Folder | Iterable[Build | Folder] | None = None,
        speech: Folder | None = None,
        timelines: Folder | None = None,
        rooms: Folder | None = None,
        noise: Folder | None = None,
        recipe: Folder | None = None,
        yes: bool = False,
        jobs: int | None = None,
    ) -> None:
        _require_number("seed", seed, Integral, "a whole number")
        _require_number("length", length, Integral, "a whole number of examples, 1 or more", 1, sys.maxsize)
        seconds = f"seconds from {SHORTEST_SEGMENT_S} to {CLIP_S}"
        _require_number("segment_s", segment_s, Real, seconds, SHORTEST_SEGMENT_S, CLIP_S)
        if jobs is not None:
            _require_number("jobs", jobs, Integral, "a whole number of processes, 1 or more", 1)
        asked = read_recipe(path) if (path := _path("recipe", recipe)) else Recipe()
        excluded = _builds(exclude)
        sources = load_sources(
            _source("speech", speech),
            _source("timelines", timelines),
            _source("rooms", rooms),
            _source("noise", noise),
            need_rooms=asked.needs_rooms,
            need_noise=asked.needs_noise,
            assume_yes=yes,
            training=True,
        )
        for build in excluded:
            sources = without_build(sources, build)
        if exclude is None:
            sources = _without_default_build(sources)
        self._seed, self._length, self._segment_s = int(seed), int(length), float(segment_s)
        self._maker = ExampleMaker(self._seed, self._segment_s, asked, sources, Workers(jobs))

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, index: SupportsIndex) -> Example:
        position = operator.index(index)
        if not -self._length <= position < self._length:
            raise IndexError(f"example {position} is outside a training set of length {self._length}")
        return self._maker.render(self._maker.plan(position % self._length))

    def __repr__(self) -> str:
        return f"TrainingSet(seed={self._seed}, length={self._length}, segment_s={self._segment_s:g})"


def _without_default_build(sources: Sources) -> Sources:
    """A model that was trained on a test set's readers scores too well on it, and nothing later would show that."""
    folder = Path(os.environ.get("RIGHTVOICE_BUILD") or "rightvoice-set").expanduser()
    if not any((folder / name).exists() for name in (BUILD_INFO, MANIFEST)):
        return sources
    notify(f"The default build, {folder}, is kept out of the training examples. To use all sources, pass exclude=().")
    return without_what_is_known(sources, open_build(folder))


def _require_number(
    name: str, value: float, kind: type, wanted: str, least: float = -float("inf"), most: float = float("inf")
) -> None:
    if isinstance(value, bool) or not (isinstance(value, kind) and least <= value <= most):
        raise RightVoiceError(name, f"it is {value!r}", f"Give {wanted}")


def _path(name: str, value: object) -> Path | None:
    if value is None:
        return None
    if not isinstance(value, str | os.PathLike) or value == "":
        raise RightVoiceError(name, f"it is {'empty' if value == '' else type(value).__name__}", "Give a path")
    return Path(value).expanduser()


def _source(name: str, value: object) -> Path | None:
    """Absolute, since a training framework may change the working folder."""
    path = _path(name, value)
    return path and path.absolute()


def _builds(exclude: object) -> list[Build]:
    if isinstance(exclude, Build):
        return [exclude]
    if isinstance(exclude, Iterable) and not isinstance(exclude, str):
        return [build for each in exclude for build in _builds(each)]
    return [open_build(path)] if (path := _path("exclude", exclude)) else []
