"""ESPnet's target speaker extractors, such as TD-SpeakerBeam, from a checkpoint or from its makers' model zoo."""

from pathlib import Path
from typing import Any

from rightvoice.audio import Samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.adapters.checkpoint import CheckpointSystem, import_toolkit
from rightvoice.systems.protocol import Extractor

ZOO_PREFIX = "espnet/"
_INSTALL = "Install it with `pip install espnet espnet_model_zoo`"


def load(model: str, config: str, device: str, rate: int, **_: str) -> Extractor:
    weights = Path(model).expanduser()
    if weights.is_file():
        trained_with = Path(config).expanduser() if config else weights.with_name("config.yaml")
        if not trained_with.is_file():
            raise RightVoiceError(trained_with, "the model's configuration is missing", "Pass --set config=FILE")
        source = {"train_config": str(trained_with), "model_file": str(weights)}
    elif model.startswith(ZOO_PREFIX) and weights.suffix != ".pth":
        import_toolkit("espnet_model_zoo", "espnet", _INSTALL)
        source = {"model_tag": model}
    else:
        cause = f"it needs a checkpoint file, or a name in the model zoo that begins with {ZOO_PREFIX}"
        raise RightVoiceError(model or "espnet", cause, "Pass --set model=FILE")
    inference = import_toolkit("espnet2.bin.enh_tse_inference", "espnet", _INSTALL)
    separate = inference.SeparateSpeech.from_pretrained(**source, device=device, normalize_output_wav=False)

    def extract(mixture: Samples, enrollment: Samples) -> Any:
        # Unless told, it takes audio to be at 8 kHz.
        return separate(mixture[None], fs=rate, enroll_ref1=enrollment[None])[0][0]

    return extract


ESPNET = CheckpointSystem(
    name="espnet",
    description="An ESPnet target speaker extractor",
    licence="Apache-2.0; weights under their own licence",
    load=load,
    chunk_s=30.0,
    # Its makers' LibriMix recipe.
    settings={"model": "", "config": "", "device": "cpu", "trained_on": "LibriSpeech (presumed)"},
    version="1",
)
