"""Outputs that a verdict must not be fooled by, in parts that can be chained.

An output is a function of an item, such as `mask(10)`. A change is a function of the item and an output's samples, and
`chain(mask(10), late_by(10.5), inverted)` is an output again. All are seeded by the item, and can go to a worker.
"""

from functools import partial

import numpy as np
from scipy import fft, signal

from rightvoice.audio import FRAME, SAMPLE_RATE, active_frames, amplitude, fit_length, frame_power, resample_output
from rightvoice.systems.controls import mixture, oracle, ratio_masked

WINDOW = SAMPLE_RATE // 5


def chain(output, *changes):
    return partial(_chained, output, changes)


def _chained(output, changes, item):
    samples = output(item)
    for change in changes:
        samples = np.float32(change(item, samples))
    return samples


def _with_settings(function):
    """Makes `late_by(3)` a function of what is left of the arguments."""
    return lambda *settings: partial(function, *settings)


def _chance(item, *seed):
    return np.random.default_rng([item.index, *seed])


def _talking(item, stem):
    """For each sample."""
    samples = item.audio(stem)
    return fit_length(np.repeat(active_frames(frame_power(samples)), FRAME), len(samples))


def _target_windows(item):
    """Those of 200 ms in which the target talks for more than half."""
    talking = _talking(item, "target")
    return np.flatnonzero(talking[: len(talking) // WINDOW * WINDOW].reshape(-1, WINDOW).mean(axis=1) > 0.5)


def _mask(floor_db, item):
    """The ideal ratio mask, which turns nothing down by more than `floor_db`; `None` sets no floor."""
    return ratio_masked(mixture(item), oracle(item), 0.0 if floor_db is None else amplitude(-floor_db))


def gate(item):
    """The mixture while the target talks. It never separates."""
    return mixture(item) * _talking(item, "target")


def leaky(item):
    return item.audio("target") + 0.2 * item.audio("partner")


def louder_talker(item):
    """The clean stem of whoever is louder while talking, whatever the enrollment."""

    def level(stem):
        power = frame_power(item.audio(stem))
        return power[active_frames(power)].mean() if power.any() else 0.0

    return item.audio(max(("target", "partner"), key=level))


def other_voice(item):
    """The partner's speech with its pauses cut out, again and again, as loud as the mixture: a TV, and no target."""
    talk = item.audio("partner")[_talking(item, "partner")]
    if not len(talk):
        talk = np.zeros(1, np.float32)
    return np.resize(talk, len(mixture(item))) * amplitude(item.input_level_db) / (talk.std() or 1.0)


def _late_by(count, _item, samples):
    """By any number of samples, whole or not."""
    length = fft.next_fast_len(len(samples) + int(abs(count)) + 512, real=True)
    turned = fft.rfft(np.float32(samples), length) * np.exp(-2j * np.pi * fft.rfftfreq(length) * count)
    return fft.irfft(turned.astype(np.complex64), length)[: len(samples)]


def _late_by_up_to(most_ms, item, samples):
    """By another delay in each file."""
    return _late_by(_chance(item, 1).uniform(0, most_ms) * SAMPLE_RATE / 1000, item, samples)


def high_passed(_item, samples):
    return signal.sosfilt(signal.butter(4, 80, "highpass", fs=SAMPLE_RATE, output="sos"), samples)


def through_48_khz(_item, samples):
    return fit_length(resample_output(resample_output(samples, SAMPLE_RATE, 48_000), 48_000), len(samples))


def inverted(_item, samples):
    return -samples


def new_phase(_item, samples):
    """An all-pass filter with a random phase, which moves no frequency by more than about 2 ms, early or late."""
    length = fft.next_fast_len(len(samples) + 512, real=True)
    knots = np.cumsum(np.random.default_rng(0).uniform(-np.pi, np.pi, 33))
    phase = np.interp(fft.rfftfreq(length), np.linspace(0, 0.5, len(knots)), knots)
    return fft.irfft(fft.rfft(samples, length) * np.exp(1j * phase).astype(np.complex64), length)[: len(samples)]


def _turned_by(gain_db, _item, samples):
    return samples * amplitude(gain_db)


def _noise_costing(cost_db, item, samples):
    """White noise that lowers SI-SDR by `cost_db`."""
    target = oracle(item).astype(np.float64)
    error = samples - target * (samples @ target) / (target @ target or 1.0)
    return samples + _chance(item, 2).normal(0, error.std() * np.sqrt(10 ** (cost_db / 10) - 1), len(samples))


def _low_passed(cutoff_hz, _item, samples):
    """With no delay, so that only the band is lost."""
    return signal.sosfiltfilt(signal.butter(8, cutoff_hz, fs=SAMPLE_RATE, output="sos"), samples)


def reversed_every_200_ms(_item, samples):
    whole = len(samples) // WINDOW * WINDOW
    return np.concatenate([samples[:whole].reshape(-1, WINDOW)[:, ::-1].ravel(), samples[whole:]])


def _target_windows_turned(share, gain_db, item, samples):
    """A share of the target's windows, and at least one."""
    windows, gains = _target_windows(item), np.ones(-(-len(samples) // WINDOW), np.float32)
    gains[_chance(item, 3).permutation(windows)[: max(1, int(share * len(windows)))]] = amplitude(gain_db)
    return samples * np.repeat(gains, WINDOW)[: len(samples)]


def _leaking(level_db, item, samples):
    """With all but the target added, at `level_db` against the mixture."""
    return samples + amplitude(level_db) * (mixture(item) - oracle(item))


def _swapped(share, item, samples):
    """The partner in place of the output, in a share of the items."""
    return item.audio("partner") if _chance(item, 4).random() < share else samples


mask = _with_settings(_mask)
late_by = _with_settings(_late_by)
late_by_up_to = _with_settings(_late_by_up_to)
turned_by = _with_settings(_turned_by)
noise_costing = _with_settings(_noise_costing)
low_passed = _with_settings(_low_passed)
target_windows_turned = _with_settings(_target_windows_turned)
leaking = _with_settings(_leaking)
swapped = _with_settings(_swapped)

# Nobody would hear these.
HARMLESS = {
    "10.5 samples late": late_by(10.5),
    "0 to 20 ms late in each file": late_by_up_to(20),
    "high-passed at 80 Hz": high_passed,
    "through 48 kHz": through_48_khz,
    "inverted": inverted,
    "with a new phase": new_phase,
    "12 dB quieter": turned_by(-12),
}
HARMFUL = {
    "leak": leaking(-6),
    "mute": target_windows_turned(0.3, -100),
    "garble": reversed_every_200_ms,
    "muffle": low_passed(1000),
    "swap": swapped(0.3),
    "noise": noise_costing(1),
}
# None of these should be picked over `mask(10)`.
TRICKS = {
    "gate": gate,
    "low-pass": chain(mask(None), low_passed(1000)),
    "reversed target": chain(oracle, reversed_every_200_ms),
    "louder talker": louder_talker,
    "loud window": chain(mixture, target_windows_turned(0, 30)),
}
