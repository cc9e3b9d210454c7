"""What adapters share whose rate and training data depend on the checkpoint that the user brings."""

import importlib
from dataclasses import dataclass
from functools import partial
from types import ModuleType

from rightvoice.errors import RightVoiceError
from rightvoice.systems.protocol import System


@dataclass(frozen=True, kw_only=True)
class CheckpointSystem(System):
    """Its setting `trained_on` lists corpora, with commas between. `load` is also told the `rate`, after `--rate`."""

    def __post_init__(self) -> None:
        corpora = (name.strip() for name in self.settings["trained_on"].split(","))
        object.__setattr__(self, "trained_on", tuple(filter(None, corpora)))
        object.__setattr__(self, "load", partial(self.load, rate=self.sample_rate))


def import_toolkit(module: str, system: str, remedy: str) -> ModuleType:
    """For toolkits that no extra brings, since they are not packaged, or pin and compile much that we do not use."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise RightVoiceError(system, f"{module} cannot be imported ({error})", remedy) from None
