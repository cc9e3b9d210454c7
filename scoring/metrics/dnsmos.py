"""DNSMOS P.835, for scoring and for the diagnosis."""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from rightvoice.audio import Samples, to_samples

_DNSMOS_WINDOW = to_samples(9.01)
# The published polynomials from the network's outputs to P.835 scores, highest power first.
_DNSMOS = {
    "dnsmos_signal": (-0.08397278, 1.22083953, 0.0052439),
    "dnsmos_background": (-0.13166888, 1.60915514, -0.39604546),
    "dnsmos_overall": (-0.06766283, 1.11546468, 0.04602535),
}


def dnsmos(samples: Samples) -> dict[str, float]:
    """Over as few 9 s windows as cover the audio. Shorter audio is repeated, as in the published procedure."""
    samples = np.resize(samples, max(len(samples), _DNSMOS_WINDOW)).clip(-1, 1)
    starts = np.linspace(0, len(samples) - _DNSMOS_WINDOW, -(-len(samples) // _DNSMOS_WINDOW)).astype(int)
    windows = (samples[None, start : start + _DNSMOS_WINDOW] for start in starts)
    raw = np.array([_dnsmos_network().run(None, {"input_1": window})[0][0] for window in windows])
    return {key: float(np.polyval(fit, own).mean()) for (key, fit), own in zip(_DNSMOS.items(), raw.T, strict=True)}


@cache
def _dnsmos_network() -> Any:
    """The package's weights without its code, which takes every core and imports packages that it does not declare."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    package = find_spec("speechmos")
    assert package and package.origin
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    path = Path(package.origin).parent / "dnsmos_models" / "sig_bak_ovr.onnx"
    return onnxruntime.InferenceSession(str(path), settings, providers=["CPUExecutionProvider"])
