"""Lhotse's on-the-fly mixing on like work: two readers in measured rooms, noise, the target's stem and an enrollment.

It does less than rightvoice: no turn-taking, simulated rooms, bystanders, AGC, codecs or early target. Its rooms and
noise are converted to 16 kHz beforehand.
"""

import random
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch
from lhotse_meetings import prepare

from rightvoice.data_sources.records import Sources


class Mixer:
    def __init__(self, sources: Sources, scratch: Path, segment_s: float) -> None:
        torch.set_num_threads(1)
        speech, self.responses, noise = prepare(sources, scratch)
        self.segment_s, self.noise = segment_s, list(noise)
        readers = defaultdict(list)
        for cut in speech:
            if cut.duration >= segment_s:
                readers[cut.supervisions[0].speaker].append(cut)
        self.readers = [cuts for cuts in readers.values() if len(cuts) > 1]

    def __call__(self, index: int) -> dict[str, np.ndarray]:
        rng = random.Random(index)

        def part(cut, longest_s):
            duration_s = min(cut.duration, longest_s)
            return cut.truncate(offset=rng.uniform(0, cut.duration - duration_s), duration=duration_s)

        own, other = rng.sample(self.readers, 2)
        spoken, enrollment = rng.sample(own, 2)
        target, partner = (
            part(cut, self.segment_s).reverb_rir(rng.choice(self.responses)) for cut in (spoken, rng.choice(other))
        )
        mixed = target.mix(partner, snr=rng.uniform(-10, 10))
        if rng.random() < 0.75:
            mixed = mixed.mix(part(rng.choice(self.noise), self.segment_s), snr=rng.uniform(0, 25))
        # The tracks apart, so that the target is read and reverberated only once.
        tracks = np.vstack(mixed.load_audio(mixed=False))
        sample = part(enrollment, rng.uniform(3, 10)).load_audio()[0]
        return {"mixture": tracks.sum(axis=0), "target": tracks[0], "sample": sample}
