"""Distance from the clean target in the states of two speech encoders. `standings` ranks systems by it.

Each encoder's states are averaged over 80 ms, which forgives phase and small slips in timing. The distance is one less
the cosine between the two sides' steps, both taken from the clean target's mean, while the target speaks.
"""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from msgspec import Struct

from rightvoice.audio import Samples, active_frames, frame_power, samples_hash, to_samples
from rightvoice.recogniser.load import load_wav2vec2
from rightvoice.scoring.diagnosis.case import SHORTEST_VOICE_S, Case, at_speaking_level, cache_entry, joined
from rightvoice.scoring.diagnosis.departures import pooled
from rightvoice.scoring.diagnosis.job import CannotRun, DiagnosisJob, default_model
from rightvoice.scoring.diagnosis.records import Measure, StageResult
from rightvoice.scoring.store.records import Tallies
from rightvoice.speaker_encoders import unit
from rightvoice.util.extras import require_extra

ENCODER_TITLES = {"whisper": "Whisper", "wav2vec2": "wav2vec2"}
MOST_SPEECH_S = 15.0
# Of twelve. The last layers are trained to keep the letters and little else.
WAV2VEC2_LAYER = 6
_STATES_PER_STEP = 4
_STEP = to_samples(0.08)

Encoders = Mapping[str, tuple[str, Callable[[Samples], Samples]]]


class Distances(Struct, frozen=True):
    """By encoder: the sum over the steps, and their number."""

    tallies: Tallies


def run(job: DiagnosisJob) -> StageResult:
    require_extra("wav2vec2", "Ranking")
    whisper, wav2vec2 = job.whisper, default_model(partial(load_wav2vec2, device=job.options.device), None)
    settings = {"whisper": whisper.identity, "wav2vec2": wav2vec2.identity}
    encoders: Encoders = {
        "whisper": (f"{whisper.identity} on {whisper.device}", whisper.encoder_states),
        "wav2vec2": (
            f"{wav2vec2.identity} on {wav2vec2.device}",
            partial(wav2vec2.hidden_states, layer=WAV2VEC2_LAYER),
        ),
    }
    found = job.each(
        "rank", [key for key, _ in encoders.values()], Distances, partial(_measure, encoders), [whisper, wav2vec2]
    )
    tallies = {item: own.tallies for item, own in found.items() if own.tallies}
    if not tallies:
        raise CannotRun("In none of the items does the target speak for a second. Diagnose more items.")
    measures = {}
    for name, title in ENCODER_TITLES.items():
        distance = pooled({item: own[name] for item, own in tallies.items()})
        measures[name] = Measure(title=f"Distance by {title}", unit="", difference=distance)
    per_item = {item.id: own for item, own in tallies.items()}
    return StageResult(status="measured", settings=settings, measures=measures, per_item=per_item)


def _measure(encoders: Encoders, case: Case) -> Distances:
    clean, output = (joined(track, case.spans)[: to_samples(MOST_SPEECH_S)] for track in (case.clean, case.output))
    speaks = active_frames(frame_power(clean, _STEP))
    if speaks.sum() * _STEP < to_samples(SHORTEST_VOICE_S):
        return Distances({})
    if np.array_equal(clean, output):
        return Distances(dict.fromkeys(encoders, (0.0, float(speaks.sum()))))
    tallies = {}
    for name, (key, encode) in encoders.items():
        # Only the clean target's states are kept: they are large, and no other system shares an output's.
        entry = cache_entry("states", (key, samples_hash(clean)))
        wanted = case.cache.array(entry, partial(_steps, encode, clean, len(speaks)))[speaks]
        found = _steps(encode, output, len(speaks))[speaks]
        centre = wanted.mean(axis=0)
        tallies[name] = (float(np.sum(1 - np.vecdot(unit(wanted - centre), unit(found - centre)))), float(len(wanted)))
    return Distances(tallies)


def _steps(encode: Callable[[Samples], Samples], samples: Samples, count: int) -> Samples:
    states = encode(at_speaking_level(samples))[: count * _STATES_PER_STEP]
    states = np.pad(states, ((0, count * _STATES_PER_STEP - len(states)), (0, 0)), mode="edge")
    return states.reshape(count, _STATES_PER_STEP, -1).mean(axis=1)
