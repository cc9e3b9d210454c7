"""WeSep's extractors, from the user's checkout and model folder. REAL-TSE's baselines need REAL-TSE's fork."""

import sys
from pathlib import Path
from typing import Any

from rightvoice.audio import Samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.adapters.checkpoint import CheckpointSystem, import_toolkit
from rightvoice.systems.protocol import Extractor

MODEL_FILES = ("config.yaml", "avg_model.pt")


def load(checkout: str, model: str, device: str, rate: int, **_: str) -> Extractor:
    root, folder = Path(checkout).expanduser().absolute(), Path(model).expanduser()
    if not checkout or not (root / "wesep/cli/extractor.py").is_file():
        raise RightVoiceError(
            checkout or "wesep",
            "it needs the checkout of WeSep that the model was trained with",
            "Clone wenet-e2e/wesep or REAL-TSE/wesep-real-tse from GitHub, and pass --set checkout=DIR",
        )
    if not model or not all((folder / name).is_file() for name in MODEL_FILES):
        cause = f"it needs a folder with {' and '.join(MODEL_FILES)}"
        raise RightVoiceError(model or "wesep", cause, "Pass --set model=DIR")
    sys.path.insert(0, str(root))
    wesep = import_toolkit("wesep", "wesep", f"Install what {root / 'README.md'} asks for")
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
    load=load,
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
