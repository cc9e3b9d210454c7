"""What rendering does to save time changes no sample."""

import numpy as np
import pytest
import soundfile
from scipy.signal import oaconvolve

from rightvoice.audio import read_audio, to_pcm
from rightvoice.builder.material.decoded import read_source
from rightvoice.builder.render.portable import convolve


@pytest.mark.parametrize("taps", [1, 2, 257, 1024, 1025, 2890, 9001, 70_000])
def test_convolution_gives_scipys_samples_whichever_blocks_are_silent(taps):
    rng = np.random.default_rng(taps)
    for length in (1025, *rng.integers(2, 200_000, 8)):
        samples, kernel = rng.standard_normal(length, np.float32), rng.standard_normal(taps, np.float32)
        samples[slice(*sorted(rng.integers(0, length, 2)))] = 0
        delay = int(rng.integers(taps))
        heard = convolve(samples, kernel, delay)
        assert heard.dtype == np.float32 and np.array_equal(heard, oaconvolve(samples, kernel)[delay:][:length])
    assert np.array_equal(convolve(np.zeros(50_000, np.float32), kernel, 0), np.zeros(50_000))


@pytest.mark.parametrize(
    ("subtype", "rate", "peak", "sample_bytes"),
    [("PCM_16", 16_000, 1, 2), ("PCM_24", 16_000, 1, 4), ("PCM_16", 24_000, 1, 4), ("FLOAT", 16_000, 3, 4)],
)
def test_speech_is_kept_in_16_bits_only_where_nothing_is_lost(tmp_path, subtype, rate, peak, sample_bytes):
    path = tmp_path / "speech.wav"
    noise = np.random.default_rng(0).uniform(-peak, peak, rate)
    soundfile.write(path, noise.round() if subtype == "FLOAT" else noise, rate, subtype)
    samples, source = read_audio(path), read_source(path, None)
    assert source.nbytes == sample_bytes * len(samples) and source.mean == samples.mean()
    assert np.array_equal(source.cut(100, 900), samples[100:900]) and np.array_equal(source.pcm(), to_pcm(samples))
