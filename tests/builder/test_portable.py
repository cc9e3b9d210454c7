"""The same plan gives the same bits, whichever vector instructions numpy and OpenBLAS use."""

import os
import subprocess
import sys
import sysconfig

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_features__
from scipy.signal import butter, oaconvolve, sosfiltfilt

from rightvoice.audio import samples_hash
from rightvoice.builder.render import portable
from rightvoice.builder.render.rooms import simulate
from rightvoice.dataset.captures import CAPTURES
from rightvoice.dataset.codecs import CODECS
from rightvoice.dataset.manifest import SimulatedRir

# Training examples are short items of the same renderer, so every branch is reached in a few seconds.
RENDER = """
import sys, rightvoice
from rightvoice.audio import pcm_hash
from rightvoice.builder.render.stems import render
from rightvoice.builder.writing import source_files

speech, timelines, rooms, noise, recipe = sys.argv[1:]
folders = dict(speech=speech, timelines=timelines, rooms=rooms, noise=noise)
maker = rightvoice.TrainingSet(seed=1, segment_s=3, recipe=recipe, exclude=(), jobs=1, **folders)._maker
seen = set()
for plan in map(maker.plan, range(100)):
    device = plan.device
    branches = {plan.capture, device.codec, f"{plan.sample.kind}-sample", f"{len(plan.background)}-layers"}
    branches |= {voice.loudspeaker or type(voice.response).__name__ for voice in plan.voices}
    branches |= {name for name in ("gain_control", "clipped_share", "lost_packets") if getattr(device, name)}
    if branches - seen:
        seen |= branches
        stems = render(plan, source_files(plan, maker._sources, maker._materials.speech)).stems
        print(*sorted(branches), *map(pcm_hash, stems.values()))
"""
RECIPE = "bystander = {tv = 1, phone = 1, echo = 1}\nranges = {rt60_s = [0.15, 0.3]}"


@pytest.mark.skipif(not __cpu_features__.get("X86_V3"), reason="needs x86-64 with AVX2, and numpy 2.4 to turn it off")
def test_every_codec_and_capture_has_the_same_hashes_without_avx2(corpus, tmp_path):
    (tmp_path / "recipe.toml").write_text(RECIPE)

    def rendered(**settings):
        command = [sys.executable, "-c", RENDER, *corpus, tmp_path / "recipe.toml"]
        return subprocess.run(command, env=os.environ | settings, check=True, stdout=subprocess.PIPE, text=True).stdout

    native = rendered()
    assert {*CAPTURES, *CODECS, "tv", "phone", "echo", "PooledRir", "MeasuredRir"} <= {*native.split()}
    assert {"gain_control", "clipped_share", "lost_packets", "noisy-sample", "2-layers"} <= {*native.split()}
    assert rendered(NPY_DISABLE_CPU_FEATURES="X86_V3", OPENBLAS_CORETYPE="Nehalem") == native


@pytest.mark.parametrize("taps", [1, 2, 257, 1025, 9001, 70_000])
def test_convolution_is_scipys_whichever_blocks_are_silent(taps):
    rng = np.random.default_rng(taps)
    for length in (1, 1025, *rng.integers(2, 200_000, 4)):
        samples, kernel = rng.standard_normal(length, np.float32), rng.standard_normal(taps, np.float32)
        samples[slice(*sorted(rng.integers(0, length, 2)))] = 0
        delay = int(rng.integers(taps))
        filtered = portable.convolve(samples, kernel, delay)
        assert filtered.dtype == np.float32
        np.testing.assert_allclose(filtered, oaconvolve(samples, kernel)[delay:][:length], atol=5e-6 * taps**0.5)
    assert np.array_equal(portable.convolve(np.zeros(50_000, np.float32), kernel, 0), np.zeros(50_000))


def test_the_filter_run_both_ways_is_scipys():
    sos, samples = butter(2, 10, "highpass", fs=16_000, output="sos"), np.random.default_rng(0).normal(1, 1, 5000)
    np.testing.assert_allclose(portable.filter_both_ways(sos, samples), sosfiltfilt(sos, samples), atol=1e-9)


@pytest.mark.skipif(sysconfig.get_platform() != "linux-x86_64", reason="other platforms have not been compared")
def test_a_simulated_room_has_the_bits_that_it_has_with_avx2_and_without():
    room = SimulatedRir((5.0, 4.0, 3.0), 0.5, (1.0, 1.0, 1.0), (3.0, 2.0, 1.5), 1)
    assert samples_hash(simulate(room)) == "1b67fc873f9edcad6a52e762ee8b4f85"


def test_a_product_is_rounded_as_in_real_arithmetic_and_tanh_is_tanh():
    a, b, c, d = np.random.default_rng(0).standard_normal((4, 1000), np.float32)
    assert np.array_equal(portable.product(a + 1j * b, c + 1j * d), a * c - b * d + 1j * (a * d + b * c))
    ramp = np.linspace(-50, 50, 10_001, dtype=np.float32)
    np.testing.assert_allclose(portable.tanh(ramp), np.tanh(ramp), rtol=5e-7)
