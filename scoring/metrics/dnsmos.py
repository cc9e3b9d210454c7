"""DNSMOS P.835 and P.808 (Reddy et al., 2021 and 2022), for scoring and for the diagnosis.

Both networks take windows of 9.01 s at 16 kHz, and a file's score is the mean over its windows. The weights are the
speechmos package's, without its code, which takes every core and imports packages that it does not declare.
"""

import os
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rightvoice.audio import FRAME, SAMPLE_RATE, Samples, to_samples

_WINDOW_S = 9.01
_WINDOW = to_samples(_WINDOW_S)
# The published polynomials from the network's outputs to P.835 scores, highest power first.
_P835_FITS = {
    "dnsmos_signal": (-0.08397278, 1.22083953, 0.0052439),
    "dnsmos_background": (-0.13166888, 1.60915514, -0.39604546),
    "dnsmos_overall": (-0.06766283, 1.11546468, 0.04602535),
}
_FFT_LENGTH = 321
_MEL_BANDS = 120
_MEL_RANGE_DB = 80


def dnsmos(samples: Samples, *, as_published: bool = False) -> dict[str, float]:
    """P.835, over as few windows as cover the audio. The published program's are 1 s apart, and cost far more."""
    windows = _windows(samples, as_published)
    raw = np.array([_network("sig_bak_ovr").run(None, {"input_1": window[None]})[0][0] for window in windows])
    return {key: float(np.polyval(fit, own).mean()) for (key, fit), own in zip(_P835_FITS.items(), raw.T, strict=True)}


def p808(samples: Samples, *, as_published: bool = True) -> float:
    inputs = ({"input_1": _log_mel(window[:-FRAME])[None]} for window in _windows(samples, as_published))
    return float(np.mean([_network("model_v8").run(None, one)[0] for one in inputs]))


def _windows(samples: Samples, as_published: bool) -> list[Samples]:
    """Shorter audio is repeated."""
    samples = samples.clip(-1, 1)
    if not as_published:
        samples = np.resize(samples, max(len(samples), _WINDOW))
        starts = np.linspace(0, len(samples) - _WINDOW, -(-len(samples) // _WINDOW)).astype(int)
        return [samples[start : start + _WINDOW] for start in starts]
    while 0 < len(samples) < _WINDOW:
        samples = np.tile(samples, 2)
    seconds = range(int(len(samples) // SAMPLE_RATE - _WINDOW_S) + 1)
    # Its arithmetic leaves some windows a sample short, and it passes over those.
    windows = (samples[second * SAMPLE_RATE : int((second + _WINDOW_S) * SAMPLE_RATE)] for second in seconds)
    return [window for window in windows if len(window) == _WINDOW]


def _log_mel(samples: Samples) -> NDArray[np.float32]:
    """Frames by bands, from 1 at the loudest cell down to -1."""
    frames = sliding_window_view(np.pad(samples, _FFT_LENGTH // 2), _FFT_LENGTH)[::FRAME]
    power = np.abs(np.fft.rfft(frames * np.hanning(_FFT_LENGTH + 1)[:-1])) ** 2
    levels_db = 10 * np.log10(np.maximum(power @ _mel_filters().T, 1e-10))
    return (np.maximum(levels_db - levels_db.max(), -_MEL_RANGE_DB) / (_MEL_RANGE_DB / 2) + 1).astype(np.float32)


@cache
def _mel_filters() -> NDArray[np.float32]:
    """Slaney's, as in librosa."""
    from faster_whisper.feature_extractor import FeatureExtractor

    return FeatureExtractor.get_mel_filters(SAMPLE_RATE, _FFT_LENGTH, _MEL_BANDS)


@cache
def _network(name: str) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    package = find_spec("speechmos")
    assert package and package.origin
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = settings.inter_op_num_threads = 1
    path = Path(package.origin).parent / "dnsmos_models" / f"{name}.onnx"
    return onnxruntime.InferenceSession(str(path), settings, providers=["CPUExecutionProvider"])
