"""The published corpora whose layouts are recognised. Naming them imports nothing, so `--help` can list them."""

import importlib
from collections.abc import Collection
from dataclasses import dataclass
from types import ModuleType
from typing import Literal

from rightvoice.data_sources.corpus import Corpus


@dataclass(frozen=True)
class Layout:
    """`corpora/<module>.py` has `load(folder, files)`, which returns `None` for a folder in another layout.

    With a `fetch_key`, it also has the `CORPUS` that `rightvoice fetch` downloads under that name, and may have a
    `TRAINING` corpus that takes its place in training data.
    """

    module: str
    gives: Literal["speech", "timelines", "rooms", "noise"]
    fetch_key: str | None = None

    def imported(self) -> ModuleType:
        return importlib.import_module(f"rightvoice.data_sources.corpora.{self.module}")


LAYOUTS = (
    Layout("ami", "timelines", "ami"),
    Layout("librispeech", "speech"),
    Layout("libritts_r", "speech", "libritts-r"),
    Layout("timit", "speech"),
    Layout("fsd50k", "noise", "fsd50k"),
    Layout("reverbdb", "rooms", "reverbdb"),
)
RECORDED_CORPORA = ("ami", "ami-headset-mix", "harper-valley", "lhotse", "librimix")
FETCH_KEYS = tuple(layout.fetch_key for layout in LAYOUTS if layout.fetch_key)


def fetchable(keys: Collection[str] = FETCH_KEYS, *, training: bool = False) -> list[Corpus]:
    modules = [layout.imported() for layout in LAYOUTS if layout.fetch_key in keys]
    return [getattr(module, "TRAINING", module.CORPUS) if training else module.CORPUS for module in modules]


def for_import() -> Corpus:
    """The audio that `rightvoice import` can download. No build needs it."""
    return importlib.import_module("rightvoice.data_sources.corpora.ami_audio").CORPUS
