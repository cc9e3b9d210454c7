"""Outputs between the mixture and the oracle, whose right scores are known. `benchmarks/labels.py` shares them."""

from functools import cache, partial
from itertools import combinations

import numpy as np
import soxr
from scipy import ndimage, signal

from rightvoice.audio import FRAME, SAMPLE_RATE, amplitude, fit_length, frame_power
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FunctionOutputs
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.stats.units import estimates, tally_table, units_of
from rightvoice.scoring.views.compare.verdict import compare
from rightvoice.systems.controls import ideal_mask, mixture, oracle, ratio_masked
from rightvoice.util.jobs import Workers

FLOORS_DB = (6, 10, 15, 20, 30)
GIVEN_GAINS_DB = (-10, 2.9, 19, 30)
NOISY_COPIES = 7


def chance(item, *seed):
    return np.random.default_rng([item.index, *seed])


def early(item):
    return item.audio("target_early") if item.has("target_early") else oracle(item)


def late(samples, count):
    return np.pad(samples, (count, 0))[: len(samples)]


def wandering(item, depth_db, step_s):
    """The mixture under a gain that glides to a new random value, up to `depth_db` down, at each step."""
    samples = mixture(item)
    steps = np.arange(len(samples) // FRAME + 1) * FRAME / (step_s * SAMPLE_RATE)
    gains_db = chance(item).uniform(-depth_db, 0, int(steps[-1]) + 2)
    gains = 10 ** (np.interp(steps, np.arange(len(gains_db)), gains_db) / 20)
    return samples * np.repeat(np.float32(gains), FRAME)[: len(samples)]


def masked(floor_db, item):
    return ratio_masked(mixture(item), oracle(item), amplitude(-floor_db))


def under_agc(item):
    """Brings each half second towards the level of the loudest, by up to 12 dB."""
    target = oracle(item)
    power = ndimage.uniform_filter1d(frame_power(target), 50).clip(1e-12)
    gains = np.sqrt(power.max() / power).clip(1, 4) / 2
    return target * fit_length(np.repeat(np.float32(gains), FRAME), len(target))


def late_by_a_fraction(item):
    """40.5 samples."""
    return late(soxr.resample(oracle(item), SAMPLE_RATE, 2 * SAMPLE_RATE), 81)[::2]


def wrong_speaker_ids(build):
    """Every twentieth of the clips that have both a target and a partner."""
    clips = [item for item in build if item.kind == "clip" and not item.target_absent]
    return [item.id for item in clips if item.audio("partner").any()][::20]


def noisy_copy(seed, item):
    """A system that leaves the rest some 15 dB down, by an amount that differs in each run of it, and adds hiss."""
    rng, target = chance(item, seed), oracle(item)
    rest = mixture(item) - target
    hiss = (rng.random(len(rest), dtype=np.float32) - 0.5) * (0.02 * rest.std())
    return target + amplitude(rng.normal(-15, 3)) * rest + hiss


VOLUMES = {
    "40% of the items 19 dB down": lambda item: mixture(item) * amplitude(-19 * (item.index % 5 < 2)),
    "each item up to 19 dB down": lambda item: mixture(item) * amplitude(chance(item).uniform(-19, 0)),
    "swap items 45 dB down": lambda item: mixture(item) * amplitude(-45 * (item.kind == "swap")),
    "a gain that wanders by 6 dB": partial(wandering, depth_db=6, step_s=5),
    "a gain that wanders by 19 dB": partial(wandering, depth_db=19, step_s=2),
}
CLEAN_TARGETS = {
    "high-passed at 80 Hz": lambda item: signal.sosfilt(
        signal.butter(4, 80, "highpass", fs=SAMPLE_RATE, output="sos"), oracle(item)
    ),
    "dereverberated": early,
    "under AGC": under_agc,
    "40.5 samples late": late_by_a_fraction,
    "drifting by 50 ppm": lambda item: soxr.resample(oracle(item), SAMPLE_RATE, SAMPLE_RATE * (1 + 50e-6)),
    "through 8 kHz": lambda item: soxr.resample(soxr.resample(oracle(item), SAMPLE_RATE, 8000), 8000, SAMPLE_RATE),
}
OUTPUTS = {
    "untouched": mixture,
    "target": oracle,
    "plain mask": ideal_mask,
    "dereverberating mask": lambda item: ratio_masked(mixture(item), early(item)),
    "500 ms late": lambda item: late(oracle(item), SAMPLE_RATE // 2),
    **{f"floored at {floor_db} dB": partial(masked, floor_db) for floor_db in FLOORS_DB},
    **VOLUMES,
    **CLEAN_TARGETS,
}


class Ladder:
    """Scores planted outputs on a build, each once, through files and calibration as a user's are."""

    def __init__(self, build, scores_dir, jobs=1):
        self.build, self.scores_dir, self.workers = build, scores_dir, Workers(jobs)
        self.scores = cache(self._score)

    def _score(self, name, function=None, **options):
        asked = ScoreOptions(words=False, scores_dir=self.scores_dir, **options)
        return score_system(self.build, name, FunctionOutputs(function or OUTPUTS[name]), asked, self.workers)

    def values(self, scores):
        overall = estimates(tally_table(units_of(self.build.items, scores.items)), swap=True)
        return {key: estimate.value for key, estimate in overall.items()}

    def compare(self, a, b):
        return compare(self.build, a, b)

    def with_wrong_speaker(self, ids):
        def output(item):
            return ratio_masked(mixture(item), item.audio("partner" if item.id in ids else "target"))

        return self.scores("wrong speaker", output)

    def verdicts_on_noisy_copies(self):
        copies = [self.scores(f"copy {seed}", partial(noisy_copy, seed)) for seed in range(NOISY_COPIES)]
        return [self.compare(a, b).verdict for a, b in combinations(copies, 2)]
