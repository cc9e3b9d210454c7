"""A torch module as an extractor. torch is never imported here: whoever has a module has imported it."""

import sys
from itertools import chain
from typing import Any

from rightvoice.audio import Samples


def is_torch_module(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.nn.Module)


class ModuleExtractor:
    """Calls the module in evaluation mode with no gradients, and leaves it in the mode that it was in.

    Like any function, it is offered arrays. One that cannot take them gets tensors of shape (1, time) on its device.
    """

    def __init__(self, module: Any, settings: dict[str, str]) -> None:
        self._module = module
        self._settings = settings
        self._takes_arrays: bool | None = None

    def __call__(self, *inputs: Samples) -> object:
        modes = [(part, part.training) for part in self._module.modules()]
        self._module.eval()
        try:
            with sys.modules["torch"].no_grad():
                return (
                    self._first_call(inputs) if self._takes_arrays is None else self._call(inputs, self._takes_arrays)
                )
        finally:
            for part, training in modes:
                part.training = training

    def _first_call(self, inputs: tuple[Samples, ...]) -> object:
        try:
            result, self._takes_arrays = self._call(tuple(audio.copy() for audio in inputs), True), True
        except Exception:  # If this fails too, the traceback shows both attempts.
            result, self._takes_arrays = self._call(inputs, False), False
        return result

    def _call(self, inputs: tuple[Samples, ...], as_arrays: bool) -> object:
        if as_arrays:
            return self._module(*inputs, **self._settings)
        tensors = [sys.modules["torch"].from_numpy(audio)[None] for audio in inputs]
        held = chain(self._module.parameters(), self._module.buffers())
        if (like := next((each for each in held if each.is_floating_point()), None)) is not None:
            tensors = [tensor.to(like) for tensor in tensors]
        return self._module(*tensors, **self._settings)
