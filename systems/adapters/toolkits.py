"""Extractors from WeSep and ESPnet, whose rate and training data depend on the checkpoint that the user brings."""

import importlib
import sys
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from rightvoice.audio import Samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.protocol import Extractor, System

WESEP_FILES = ("config.yaml", "avg_model.pt")
ZOO_PREFIX = "espnet/"
_INSTALL_WESEP = (
    "Leave out its requirements.txt, whose old pins are for training. Run `pip install torch torchaudio pyyaml "
    "setuptools` and `pip install --no-deps git+https://github.com/wenet-e2e/wespeaker`"
)
_INSTALL_ESPNET = "Install it with `pip install espnet espnet_model_zoo`"


@dataclass(frozen=True, kw_only=True)
class CheckpointSystem(System):
    """Its setting `trained_on` lists corpora, with commas between. `load` is also told the `rate`, after `--rate`."""

    def __post_init__(self) -> None:
        corpora = (name.strip() for name in self.settings["trained_on"].split(","))
        object.__setattr__(self, "trained_on", tuple(filter(None, corpora)))
        object.__setattr__(self, "load", partial(self.load, rate=self.sample_rate))


def skip_inits(root: Path, *packages: str) -> None:
    """Let the modules of these packages under `root` be imported without running the packages' `__init__` files."""
    for name in packages:
        sys.modules[name] = package = ModuleType(name)
        package.__path__ = [str(root.joinpath(*name.split(".")))]


def _import_toolkit(module: str, system: str, remedy: str) -> ModuleType:
    """For toolkits that no extra brings, since they are not packaged, or pin and compile much that we do not use."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError) as error:
        raise RightVoiceError(system, f"{module} cannot be imported ({error})", remedy) from None


def _load_wesep(checkout: str, model: str, device: str, rate: int, **_: str) -> Extractor:
    """REAL-TSE's baselines need REAL-TSE's fork as the checkout."""
    root, folder = Path(checkout).expanduser().absolute(), Path(model).expanduser()
    if not checkout or not (root / "wesep/cli/extractor.py").is_file():
        raise RightVoiceError(
            checkout or "wesep",
            "it needs the checkout of WeSep that the model was trained with",
            "Clone wenet-e2e/wesep or REAL-TSE/wesep-real-tse from GitHub, and pass --set checkout=DIR",
        )
    if not model or not all((folder / name).is_file() for name in WESEP_FILES):
        cause = f"it needs a folder with {' and '.join(WESEP_FILES)}"
        raise RightVoiceError(model or "wesep", cause, "Pass --set model=DIR")
    sys.path.insert(0, str(root))
    # WeSep needs only WeSpeaker's models. Its `__init__` files would import a clustering and a training stack too.
    if "wespeaker" not in sys.modules and (installed := find_spec("wespeaker")) and installed.origin:
        skip_inits(Path(installed.origin).parents[1], "wespeaker", "wespeaker.frontend")
    # It loads a VAD that stays switched off, in a form that torch 2.16 no longer reads.
    sys.modules["silero_vad"] = vad = ModuleType("silero_vad")
    vars(vad).update(load_silero_vad=lambda: None, get_speech_timestamps=None)
    wesep = _import_toolkit("wesep", "wesep", _INSTALL_WESEP)
    import torch

    extractor = wesep.load_model_local(str(folder))
    if extractor.resample_rate != rate:
        cause = f"the model works at {extractor.resample_rate} Hz"
        raise RightVoiceError(folder, cause, f"Pass --rate {extractor.resample_rate}")
    extractor.set_device(device)
    # Otherwise every output is raised to a peak of 0.9, even one that is rightly silent.
    extractor.set_output_norm(False)

    def extract(mixture: Samples, enrollment: Samples) -> Any:
        # Its speaker features are dithered, and one item must not depend on those before it.
        torch.manual_seed(0)
        mixture_row, enrollment_row = (torch.from_numpy(audio)[None] for audio in (mixture, enrollment))
        output = extractor.extract_speech_from_pcm(mixture_row, rate, enrollment_row, rate)
        if output is None:
            cause = "WeSep returns nothing for a model without a speaker encoder of its own"
            raise RightVoiceError(folder, cause, "Use one with `joint_training: true`")
        return output

    return extract


WESEP = CheckpointSystem(
    name="wesep",
    description="A WeSep extractor, from a local checkout and model",
    licence="That of the checkout and of the weights",
    load=_load_wesep,
    chunk_s=30.0,
    settings={
        "checkout": "",
        "model": "",
        "device": "cpu",
        # Its makers' two recipes: Libri2Mix, and mixtures of VoxCeleb.
        "trained_on": "LibriSpeech train-100 (presumed), VoxCeleb (presumed)",
    },
    version="1",
)


def _load_espnet(model: str, config: str, device: str, rate: int, **_: str) -> Extractor:
    """Such as TD-SpeakerBeam, from a checkpoint or from its makers' model zoo."""
    weights = Path(model).expanduser()
    if weights.is_file():
        trained_with = Path(config).expanduser() if config else weights.with_name("config.yaml")
        if not trained_with.is_file():
            raise RightVoiceError(trained_with, "the model's configuration is missing", "Pass --set config=FILE")
        source = {"train_config": str(trained_with), "model_file": str(weights)}
    elif model.startswith(ZOO_PREFIX) and weights.suffix != ".pth":
        _import_toolkit("espnet_model_zoo", "espnet", _INSTALL_ESPNET)
        source = {"model_tag": model}
    else:
        cause = f"it needs a checkpoint file, or a name in the model zoo that begins with {ZOO_PREFIX}"
        raise RightVoiceError(model or "espnet", cause, "Pass --set model=FILE")
    inference = _import_toolkit("espnet2.bin.enh_tse_inference", "espnet", _INSTALL_ESPNET)
    separate = inference.SeparateSpeech.from_pretrained(**source, device=device, normalize_output_wav=False)

    def extract(mixture: Samples, enrollment: Samples) -> Any:
        # Unless told, it takes audio to be at 8 kHz.
        return separate(mixture[None], fs=rate, enroll_ref1=enrollment[None])[0][0]

    return extract


ESPNET = CheckpointSystem(
    name="espnet",
    description="An ESPnet target speaker extractor",
    licence="Apache-2.0; weights under their own licence",
    load=_load_espnet,
    chunk_s=30.0,
    # Its makers' LibriMix recipe.
    settings={"model": "", "config": "", "device": "cpu", "trained_on": "LibriSpeech (presumed)"},
    version="1",
)
