"""Blind separators from each toolkit, behind one call. None is part of rightvoice: the user names code and weights."""

import importlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rightvoice.audio import Samples, as_samples
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.systems.adapters.separation.chunks import Separator
from rightvoice.systems.adapters.toolkits import skip_inits
from rightvoice.systems.protocol import ModuleExtractor, System, is_torch_module
from rightvoice.systems.registry import find_system

TIGER_WEIGHTS = "JusperLee/TIGER-speech"
_TIGER_CODE = "look2hear/models/tiger.py"
_MOST_STREAMS = 8
_KINDS = "Pass --set separator= with speechbrain, asteroid, FILE.onnx or module:callable"


def load_separator(separator: str, weights: str, rate: int, device: str, threads: int) -> Separator:
    """`rate` is for an ONNX file or a callable. A toolkit's model knows its own."""
    if separator in _TOOLKITS:
        if not weights:
            raise RightVoiceError(separator, "it needs a model", "Pass --set weights= with its hub name or path")
        with _loading(weights):
            return _TOOLKITS[separator](_local(weights), device)
    if not separator.endswith(".onnx") and ":" not in separator:
        raise RightVoiceError(separator or "separate-select", "it needs a separator of a known kind", _KINDS)
    if weights:
        raise RightVoiceError("--set weights", f"{separator} brings its own", "Leave it out")
    if separator.endswith(".onnx"):
        return _onnx(Path(separator).expanduser(), rate, threads)
    function, _ = find_system(separator)
    if isinstance(function, System | type):
        raise RightVoiceError(separator, "it is not a separator", "Name a function from a mixture to its streams")
    return Separator(_checked(ModuleExtractor(function, {}) if is_torch_module(function) else function, rate), rate)


def load_tiger(checkout: str, weights: str, device: str) -> Separator:
    root = Path(checkout).expanduser().absolute()
    if not checkout or not (root / _TIGER_CODE).is_file():
        raise RightVoiceError(
            checkout or "separate-select-tiger",
            f"it needs a checkout of TIGER, which has {_TIGER_CODE}",
            "Clone https://github.com/JusperLee/TIGER and pass --set checkout=DIR",
        )
    # Its `__init__` files import a training stack, and distutils, which Python has dropped. The model needs neither.
    skip_inits(root, "look2hear", "look2hear.layers", "look2hear.models")
    with _loading(weights):
        model = importlib.import_module("look2hear.models.tiger").TIGER.from_pretrained(_local(weights), strict=True)
        model.to(device).eval()
    return _on_torch(lambda mixture: model(mixture[None]), model.sample_rate, device)


def _speechbrain(weights: str, device: str) -> Separator:
    from speechbrain.inference.separation import SepformerSeparation

    # With a `savedir` it makes symbolic links, which an ordinary Windows account may not.
    model = SepformerSeparation.from_hparams(source=weights, savedir=None, run_opts={"device": device})
    return _on_torch(model.separate_batch, model.hparams.sample_rate, device)


def _asteroid(weights: str, device: str) -> Separator:
    import torch
    from asteroid.models import BaseModel

    # The file names the model's class. It also holds torch's version, as an object that `torch.load` refuses.
    with torch.serialization.safe_globals([torch.torch_version.TorchVersion]):
        model = BaseModel.from_pretrained(weights).to(device).eval()
    return _on_torch(lambda mixture: model(mixture[None]), model.sample_rate, device)


_TOOLKITS = {"speechbrain": _speechbrain, "asteroid": _asteroid}


def _on_torch(model: Callable[[Any], Any], rate: float, device: str) -> Separator:
    import torch

    def separate(chunk: Samples) -> Any:
        with torch.inference_mode():
            return model(torch.from_numpy(chunk)[None].to(device))

    return Separator(_checked(separate, int(rate)), int(rate))


def _onnx(path: Path, rate: int, threads: int) -> Separator:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.inter_op_num_threads = threads, 1
    with _loading(path):
        session = onnxruntime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
    first, *others = inputs = session.get_inputs()
    *leading, length = first.shape or [0]
    fixed = isinstance(length, int)
    if others or any(isinstance(size, int) and size != 1 for size in leading) or (fixed and length < rate):
        takes = name_some(f"{each.name} {each.shape}" for each in inputs)
        remedy = "Export it with one input: a waveform of any length, or of a second or more"
        raise RightVoiceError(path, f"it takes {takes}", remedy)

    def separate(chunk: Samples) -> Any:
        # Resampling may leave a chunk a sample off.
        given = np.resize(chunk, length) if fixed else chunk
        outputs = session.run(None, {first.name: given.reshape(*[1] * len(leading), -1)})
        return outputs[0] if len(outputs) == 1 else outputs

    checked = _checked(separate, rate)
    return Separator(checked, rate, length / rate) if fixed else Separator(checked, rate)


def _checked(separate: Callable[[Samples], Any], rate: int) -> Callable[[Samples], Samples]:
    return partial(_streams, separate, rate)


def _streams(separate: Callable[[Samples], Any], rate: int, chunk: Samples) -> Samples:
    """A row for each stream, from a list of them or from an array with time along either axis."""
    subject, remedy = "the separator's output", "Return two or more streams as long as the input, at `separator_rate`"
    result = separate(chunk)
    if not isinstance(result, list | tuple):
        shape = tuple(getattr(result, "shape", ()))
        if sum(size > 1 for size in shape) != 2:
            raise RightVoiceError(subject, f"it is {type(result).__name__} of shape {shape}", remedy)
        result = result.squeeze()
        result = result if result.shape[0] < result.shape[1] else result.T
    if not 2 <= len(result) <= _MOST_STREAMS:
        raise RightVoiceError(subject, f"the number of streams is {len(result)}", remedy)
    streams = [as_samples(stream, subject) for stream in result]
    lengths = sorted({len(stream) for stream in streams})
    if len(lengths) > 1 or abs(lengths[0] - len(chunk)) > rate / 10:
        raise RightVoiceError(subject, f"it has {name_some(lengths)} samples for {len(chunk)}", remedy)
    return np.stack(streams)


def _local(weights: str) -> str:
    return str(Path(weights).expanduser()) if weights.startswith("~") else weights


@contextmanager
def _loading(weights: object) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        package = (error.name or "").partition(".")[0]
        cause = f"the separator needs {package}, which cannot be imported"
        raise RightVoiceError(weights, cause, "Install it in rightvoice's environment") from None
    except Exception as error:  # Hub clients and toolkits raise errors of many unrelated types.
        detail = str(error).strip().partition("\n")[0]
        cause = f"the separator cannot be loaded ({type(error).__name__}: {detail})"
        raise RightVoiceError(weights, cause, "Check the name and the connection, or give a local copy") from None
