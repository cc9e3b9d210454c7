"""DeepFilterNet3's published ONNX networks over a whole file at once, which is several times faster than by frames.

The signal processing around them is written from the model's description, and is tested against the authors' runtime.
"""

import tarfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft
from scipy.signal import lfilter

from rightvoice.audio import Samples
from rightvoice.errors import RightVoiceError
from rightvoice.systems.protocol import thread_count

RATE = 48_000
HOP = 480
BANDS = 32
FILTERED_BINS = 96
FILTER_TAPS = 5
LOOK_AHEAD_FRAMES = 2
MEMORY = 0.99
WINDOW = np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(2 * HOP) + 0.5) / (2 * HOP)) ** 2).astype(np.float32)

Spectra = NDArray[np.complex64]


class OfflineDeepFilterNet:
    def __init__(self, weights: Path) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = thread_count()
        try:
            with tarfile.open(weights) as archive:
                files = {Path(each.name).name: file.read() for each in archive if (file := archive.extractfile(each))}
            if f"df_lookahead = {LOOK_AHEAD_FRAMES}".encode() not in files["config.ini"]:
                raise KeyError("df_lookahead")
            self._encoder, self._gains, self._filters = (
                onnxruntime.InferenceSession(files[f"{name}.onnx"], options, providers=["CPUExecutionProvider"])
                for name in ("enc", "erb_dec", "df_dec")
            )
        except (tarfile.TarError, EOFError, KeyError):
            raise RightVoiceError(
                weights, "it is not DeepFilterNet3_onnx.tar.gz", "Give that file, or pass --set runtime=streaming"
            ) from None
        self._widths = _band_widths()

    def __call__(self, mixture: Samples) -> Samples:
        frames = -(-len(mixture) // HOP) + 1 + LOOK_AHEAD_FRAMES
        padded = np.pad(np.pad(mixture, (0, frames * HOP - len(mixture)), "symmetric"), (HOP, 0))
        spectra = fft.rfft(sliding_window_view(padded, 2 * HOP)[::HOP] * WINDOW, norm="forward")
        pieces = fft.irfft(self._enhance(spectra), norm="forward") * WINDOW
        return (pieces[:-1, HOP:] + pieces[1:, :HOP]).ravel()[: len(mixture)]

    def _enhance(self, spectra: Spectra) -> Spectra:
        """All but the last frames, which are only looked ahead to."""
        low = spectra[:, :FILTERED_BINS]
        band_power = np.add.reduceat(np.abs(spectra) ** 2, np.cumsum(self._widths) - self._widths, axis=1)
        band_db = 10 * np.log10(band_power / self._widths + 1e-10)
        levels = (band_db - _running_mean(band_db, -60, -90)) / 40
        shape = low / np.sqrt(np.maximum(_running_mean(np.abs(low), 1e-3, 1e-4), 1e-20))
        features = {"feat_erb": levels[None], "feat_spec": np.stack([shape.real, shape.imag])}
        hidden = _run(
            self._encoder, {k: v[None, :, LOOK_AHEAD_FRAMES:].astype(np.float32) for k, v in features.items()}
        )
        enhanced = spectra[:-LOOK_AHEAD_FRAMES] * np.repeat(_run(self._gains, hidden)["m"][0, 0], self._widths, axis=1)
        taps = _run(self._filters, hidden)["coefs"][0].view(np.complex64)
        history = np.pad(low, ((FILTER_TAPS - 1 - LOOK_AHEAD_FRAMES, 0), (0, 0)))
        enhanced[:, :FILTERED_BINS] = (sliding_window_view(history, FILTER_TAPS, axis=0) * taps).sum(axis=2)
        return enhanced


def _run(session: Any, values: dict[str, NDArray[np.float32]]) -> dict[str, NDArray[np.float32]]:
    results = session.run(None, {each.name: values[each.name] for each in session.get_inputs()})
    return {each.name: result for each, result in zip(session.get_outputs(), results, strict=True)}


def _running_mean(values: NDArray[np.floating], first: float, last: float) -> NDArray[np.float64]:
    """Over time, starting from `first` in the lowest column to `last` in the highest."""
    start = MEMORY * np.linspace(first, last, values.shape[1])[None]
    return lfilter([1 - MEMORY], [1, -MEMORY], values, axis=0, zi=start)[0]


def _band_widths() -> NDArray[np.int64]:
    """Bins in each band: equal steps on the ERB scale, but two bins at least."""
    corner_hz, bin_hz = 24.7 * 9.265, RATE / (2 * HOP)
    edges_hz = corner_hz * np.expm1(np.linspace(0, np.log1p(RATE / 2 / corner_hz), BANDS + 1)[1:])
    edges = [0]
    for edge in np.rint(edges_hz / bin_hz):
        edges.append(max(int(edge), edges[-1] + 2))
    return np.diff([*edges[:-1], HOP + 1])
