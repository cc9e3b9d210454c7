"""A system's outputs: files in a folder, or a function of the item."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rightvoice.audio import Samples
from rightvoice.build_folder import Item


@dataclass(frozen=True)
class FolderOutputs:
    """One audio file per item. `channel` counts from 1."""

    folder: Path
    channel: int | None = None


@dataclass(frozen=True)
class FunctionOutputs:
    """`function` gives an item's output as mono samples at 16 kHz, and must be picklable to run on several workers.

    Only a control may take a control's name.
    """

    function: Callable[[Item], Samples]
    control: bool = False


Outputs = FolderOutputs | FunctionOutputs
