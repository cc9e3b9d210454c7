"""VoxLock, a causal band-split RNN on ONNX. Its package downloads its maker's weights."""

from importlib.metadata import version
from pathlib import Path

import numpy as np

from rightvoice.audio import Samples, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.protocol import Extractor, System, thread_count

# It refuses a shorter sample, and takes the loudest stretch of this length from a longer one.
ENROLLMENT_S = 3.0


def load(weights: str, precision: str) -> Extractor:
    import voxlock

    folder = Path(weights).expanduser() if weights else None
    try:
        model = voxlock.VoxLock(folder, precision=precision, threads=thread_count())
    except Exception as error:  # The hub's client and onnxruntime raise errors of many unrelated types.
        detail = str(error).strip().partition("\n")[0]
        remedy = "Check the settings and the connection, or give the folder of its .onnx files with --set weights=DIR"
        raise RightVoiceError(weights or "voxlock", f"the model cannot be loaded ({detail})", remedy) from None

    def extract(mixture: Samples, enrollment: Samples) -> Samples:
        return model.isolate(mixture, sample=np.resize(enrollment, max(len(enrollment), to_samples(ENROLLMENT_S))))

    return extract


VOXLOCK = System(
    name="voxlock",
    description="VoxLock, given the sample",
    licence="Apache-2.0",
    load=load,
    settings={"weights": "", "precision": "int8"},
    # Each release names one revision of the weights.
    version=version("voxlock"),
    # The last is its speaker encoder's.
    trained_on=("LibriSpeech", "AMI", "VoxCeleb"),
)
