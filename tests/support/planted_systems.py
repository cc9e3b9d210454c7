"""Systems for `rightvoice run` whose results are known. Each finds its item's stems in the set that `build` names."""

from functools import cache
from statistics import NormalDist

import numpy as np

from rightvoice.audio import FRAME, active_frames, amplitude, fit_length, frame_power
from rightvoice.dataset.build_folder import open_build
from rightvoice.systems.controls import oracle, ratio_masked

# For each floor in dB, the share of the target's speech that `floored_mask` mutes.
MUTED_SHARES = {6: 0.0, 10: 0.1, 15: 0.2, 20: 0.3}
SPREAD_DB = 3


def _key(mixture, sample):
    return hash((mixture.tobytes(), sample.tobytes()))


@cache
def _items(build):
    items = open_build(build).select(quick=True)
    return {_key(item.audio("mixture"), item.audio("sample")): item for item in items}


def floored_mask(mixture, sample, build, floor_db):
    """The ideal mask with a floor. A deeper one also mutes more of the target, so that no setting is best at both."""
    target = oracle(_items(build)[_key(mixture, sample)])
    output = ratio_masked(mixture, target, amplitude(-int(floor_db)))
    talking = active_frames(frame_power(target))
    muted = talking & (talking.cumsum() <= MUTED_SHARES[int(floor_db)] * talking.sum())
    return output * (1 - fit_length(np.repeat(muted, FRAME), len(output)))


def detector(mixture, sample, build, error_rate):
    """The mixture at a level from one of two normal curves, which are as far apart as gives that equal error rate."""
    item = _items(build)[_key(mixture, sample)]
    alike = [
        one.id for one in _items(build).values() if (one.kind, one.target_absent) == (item.kind, item.target_absent)
    ]
    score = NormalDist().inv_cdf((alike.index(item.id) + 0.5) / len(alike))
    if item.target_absent:
        score += 2 * NormalDist().inv_cdf(float(error_rate))
    return mixture * amplitude(SPREAD_DB * (score - 3))
