"""USEF-TFGridNet, from the user's own checkout of ZBang/USEF-TSE and their own checkpoint.

Its licence is non-commercial, so neither its code nor its weights are part of rightvoice.
"""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from rightvoice.audio import Samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.protocol import Extractor, System

CONFIG = "chkpt/USEF-TFGridNet/config.yaml"
# The checkout imports these for training features that the model never calls.
UNUSED_IMPORTS = ("torchaudio", "librosa", "python_speech_features")


class _Absent(ModuleType):
    """Stands in for a package that is imported and never used. Each name in it is another such stand-in."""

    def __getattr__(self, name: str) -> "_Absent":
        if name.startswith("__"):
            raise AttributeError(name)
        return _Absent(name)


def load(checkout: str, checkpoint: str, device: str) -> Extractor:
    import torch

    root, weights = Path(checkout).expanduser().absolute(), Path(checkpoint).expanduser()
    if not checkout or not (root / CONFIG).is_file():
        raise RightVoiceError(
            checkout or "usef-tfgridnet",
            f"it needs a checkout of USEF-TSE, which has {CONFIG}",
            "Clone https://github.com/ZBang/USEF-TSE (CC BY-NC 4.0) and pass --set checkout=DIR",
        )
    if not weights.is_file():
        raise RightVoiceError(
            checkpoint or "usef-tfgridnet",
            "it needs a checkpoint file",
            "Download one from https://huggingface.co/ZBang/USEF-TSE and pass --set checkpoint=FILE",
        )
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    model = _build(root)
    state = _read_checkpoint(weights)["model_state_dict"]
    # Checkpoints come from a model wrapped for several GPUs.
    model.load_state_dict({name.removeprefix("module."): value for name, value in state.items()})
    model.to(device).eval()

    def extract(mixture: Samples, enrollment: Samples) -> Any:
        # The model divides by the mixture's deviation.
        if not mixture.std():
            return np.zeros_like(mixture)
        with torch.inference_mode():
            return model(*(torch.from_numpy(audio)[None].to(device) for audio in (mixture, enrollment)))

    return extract


def _read_checkpoint(path: Path) -> Any:
    """Without running code from it. Its trainer also stores numpy's random state, under either name of numpy's core."""
    import torch

    rebuild = np.zeros(0).__reduce__()[0]
    names = [(rebuild, f"numpy.{core}.multiarray._reconstruct") for core in ("core", "_core")]
    with torch.serialization.safe_globals([*names, np.ndarray, np.dtype, np.dtypes.UInt32DType]):
        return torch.load(path, map_location="cpu", weights_only=True)


def _build(root: Path) -> Any:
    from hyperpyyaml import load_hyperpyyaml

    for name in UNUSED_IMPORTS:
        try:
            importlib.import_module(name)
        except (ImportError, OSError):
            sys.modules[name] = _Absent(name)
    sys.path.insert(0, str(root))
    return load_hyperpyyaml((root / CONFIG).read_text(encoding="utf-8"))["modules"]["masknet"]


USEF_TFGRIDNET = System(
    name="usef-tfgridnet",
    description="USEF-TFGridNet at 8 kHz, from a local checkout and checkpoint",
    licence="CC BY-NC 4.0 (non-commercial)",
    load=load,
    sample_rate=8000,
    # Its attention is quadratic in length.
    chunk_s=10.0,
    settings={"checkout": "", "checkpoint": "", "device": ""},
    version="1",
    # Its makers publish a checkpoint for each of WSJ0-2mix, WHAM! and WHAMR!. All three take their speech from this.
    trained_on=("WSJ0",),
)
