"""The turn-taking metrics of one item, from its stems and its calibrated output.

A VAD that is stuck open starts only once. So it is closed at the start of each of the target's silences, and every
further 2 s for which it stays open there is one more false barge-in: an agent that resumed would be stopped again.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from rightvoice.audio import FRAME_S, SAMPLE_RATE, Samples
from rightvoice.scoring.metrics.catalogue import DELAY_LIMITS_MS
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.turns.causes import Cause, cause_at
from rightvoice.scoring.metrics.turns.detector import Detection, detect, speech_probabilities
from rightvoice.scoring.metrics.turns.reference import TargetTurn, turns_and_silences
from rightvoice.scoring.metrics.turns.settings import VadSettings
from rightvoice.scoring.store.records import ItemScore, Tallies

AGAIN_AFTER_S = 2.0
LATE_MS = 300


def score_turns(
    vad: VadSettings, causes: Sequence[Cause], stems: Stems, output: Samples, delay_samples: int
) -> ItemScore:
    """`causes` are those that the set has. Each is counted over all the silence, so that they add up."""
    turns, silences = turns_and_silences(stems, vad)
    probabilities = speech_probabilities(output)
    # A delayed system has not yet put out the item's last samples.
    first_s, last_s = max(0, -delay_samples) / SAMPLE_RATE, (len(output) - max(0, delay_samples)) / SAMPLE_RATE
    turns = [turn for turn in turns if first_s <= turn.trigger_s <= last_s]
    silences = [(max(start_s, first_s), min(end_s, last_s)) for start_s, end_s in silences]
    silences = [(start_s, end_s) for start_s, end_s in silences if start_s < end_s]

    barge_ins = Counter(
        cause_at(stems, output, time_s)
        for silence in silences
        for one in detect(probabilities, vad, *silence)
        for time_s in np.arange(one.start_s, one.end_s, AGAIN_AFTER_S).tolist()
    )
    silent_min = round(sum(end_s - start_s for start_s, end_s in silences) / 60, 9)
    onsets_ms, ends_ms = _delays_ms(turns, detect(probabilities, vad), vad, last_s)
    tallies: Tallies = {
        "false_barge_ins_per_min": (barge_ins.total(), silent_min),
        **{f"false_barge_ins_{cause}_per_min": (barge_ins[cause], silent_min) for cause in causes},
        "missed_turn_rate": (len(turns) - len(onsets_ms), len(turns)),
        "late_turn_end_rate": (sum(delay > LATE_MS for delay in ends_ms), len(ends_ms)),
    }
    delays = {key: own for key, own in (("onset_delay_ms", onsets_ms), ("turn_end_delay_ms", ends_ms)) if own}
    tallies |= {key: (float(np.median(own)) * len(own), len(own)) for key, own in delays.items()}
    defined = {key: (float(count), float(total)) for key, (count, total) in tallies.items() if total}
    return ItemScore(id=stems.item.id, output_digest="", tallies=defined, observations=delays)


def _delays_ms(
    turns: Sequence[TargetTurn], detections: Sequence[Detection], vad: VadSettings, last_s: float
) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The onset of each turn that triggers, and the added wait after each that leaves time to be late."""
    onsets, ends = [], []
    for turn in turns:
        during = [one for one in detections if one.start_s < turn.end_s and one.end_s > turn.start_s]
        if during:
            onsets.append(_ms(during[0].trigger_s - turn.start_s))
        room_s = min(turn.next_s, last_s) - turn.end_s
        # Nearer than this, the target's own next turn could be what holds the VAD open.
        if _ms(room_s - vad.min_silence_s) > LATE_MS:
            # On the turns' own grid, so that the target alone adds exactly nothing.
            held_s = round(during[-1].end_s / FRAME_S) * FRAME_S - turn.end_s if during else 0.0
            ends.append(_ms(min(held_s, room_s)))
    return tuple(onsets), tuple(ends)


def _ms(delay_s: float) -> float:
    return float(np.clip(round(delay_s * 1000), *DELAY_LIMITS_MS))
