"""Pictures of a track. Both are scaled to a peak that is given, so that the tracks of an item compare."""

import base64
import struct
import zlib

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from rightvoice.audio import Samples

COLUMNS = 600
HALF_HEIGHT = 40
WAVE_BOX = f"0 {-HALF_HEIGHT} {COLUMNS + 1} {2 * HALF_HEIGHT}"
FRAME = 512
ROWS = 64
SHADES = 16
RANGE_DB = 66.0
PALETTE = ((14, 17, 26), (45, 50, 110), (150, 60, 130), (235, 120, 85), (253, 240, 180))


def outline(samples: Samples, peak: float) -> str:
    """An SVG path of the waveform. Height is the root of the amplitude, so that a leak 30 dB down still shows."""
    if len(samples) < COLUMNS or not peak:
        return ""
    peaks = np.maximum.reduceat(np.abs(samples), np.arange(COLUMNS) * len(samples) // COLUMNS)
    heights = np.rint(HALF_HEIGHT * np.sqrt(np.minimum(peaks / peak, 1))).astype(int)
    steps = np.diff(heights, prepend=0, append=0).tolist()
    top, bottom = (f"1 {-step}" for step in steps), (f"-1 {-step}" for step in reversed(steps))
    return f"M0 0l{' '.join(top)} {' '.join(bottom)}z".replace(" -", "-")


def spectrogram(samples: Samples, peak: float) -> str:
    """A PNG as a data address, from 0 at the bottom to 8 kHz at the top."""
    shades = np.zeros((ROWS, COLUMNS), dtype=np.uint8)
    if len(samples) >= FRAME and peak:
        starts = np.linspace(0, len(samples) - FRAME, COLUMNS).astype(int)
        frames = sliding_window_view(samples, FRAME)[starts] * np.hanning(FRAME).astype(np.float32)
        # Without `norm`, numpy widens the transform to float64 and takes several times as long.
        power = (np.abs(np.fft.rfft(frames, norm="forward")[:, 1:]) ** 2).reshape(COLUMNS, ROWS, -1).mean(axis=2)
        # Speech's strongest band lies some 12 dB under a tone of the same peak.
        level_db = 10 * np.log10(power / (peak / 16) ** 2 + 1e-20)
        shades = np.rint((1 + level_db / RANGE_DB).clip(0, 1) * (SHADES - 1)).astype(np.uint8).T[::-1]
    return "data:image/png;base64," + base64.b64encode(_png(shades)).decode()


def _png(shades: NDArray[np.uint8]) -> bytes:
    """Four bits a pixel, with a palette."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    places = np.linspace(0, len(PALETTE) - 1, SHADES)
    palette = np.array([np.interp(places, range(len(PALETTE)), channel) for channel in zip(*PALETTE, strict=True)])
    lines = np.pad(shades[:, ::2] << 4 | shades[:, 1::2], ((0, 0), (1, 0)))
    return (
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR", struct.pack(">IIBBBBB", COLUMNS, ROWS, 4, 3, 0, 0, 0))
        + chunk(b"PLTE", palette.T.astype(np.uint8).tobytes())
        + chunk(b"IDAT", zlib.compress(lines.tobytes()))
        + chunk(b"IEND", b"")
    )
