"""Outputs with a known fault in their turn-taking. Turns here come from the stems' energy alone."""

import numpy as np

from rightvoice.audio import active_frames, frame_power, to_samples
from rightvoice.scoring.metrics.stems import active_spans


def spans(item, stem):
    return active_spans(active_frames(frame_power(item.audio(stem))), 0.55)


def during(samples, pieces):
    kept = np.zeros_like(samples)
    for start_s, end_s in pieces:
        kept[to_samples(start_s) : to_samples(end_s)] = samples[to_samples(start_s) : to_samples(end_s)]
    return kept


def partner_starts_in_silence(item):
    """The partner's turns whose first 400 ms are half a second clear of the target."""
    own = spans(item, "target")
    return sum(all(at + 0.9 < start or at - 0.5 > end for start, end in own) for at, _ in spans(item, "partner"))


def with_partner_onsets(item):
    return item.audio("target") + during(item.audio("partner"), [(at, at + 0.4) for at, _ in spans(item, "partner")])


def with_onsets_muted(item):
    return during(item.audio("target"), [(start + 0.3, end) for start, end in spans(item, "target")])


def with_partner_talking_on(item):
    """For 1 s after each of the target's turns, in the partner's speech with its pauses cut out."""
    output, partner = item.audio("target").copy(), item.audio("partner")
    talk = partner[: len(partner) // 160 * 160].reshape(-1, 160)[active_frames(frame_power(partner))].ravel()
    for _, end_s in spans(item, "target"):
        after = output[to_samples(end_s) : to_samples(end_s + 1)]
        after += np.resize(talk, len(after))
    return output
