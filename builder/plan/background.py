"""What is heard behind the talkers: the clips of noise or music, and when a bystander talks, in 10 ms frames."""

from collections.abc import Sequence

import numpy as np

from rightvoice.audio import FRAME_S
from rightvoice.builder.material.noise_bank import CROSSFADE_S, LayerKind, NoiseBank
from rightvoice.builder.material.pauses import LEAD, TAIL
from rightvoice.builder.material.stretches import Slot
from rightvoice.dataset.manifest import BackgroundLayer

MOST_CLIPS = 12

# A television talks on; a phone on speaker is one side of a conversation. Ranges are frames of talk, then of pause.
PACE = {"tv": ((400, 1000), (60, 200)), "phone": ((150, 500), (200, 600)), "echo": ((200, 700), (300, 600))}
# An agent answers this long after the caller stops, and takes this long to stop when the caller barges in.
ANSWER = (40, 120)
BARGE_IN = (30, 120)
SHORTEST_ANSWER = 100


def plan_layer(rng: np.random.Generator, bank: NoiseBank, kind: LayerKind, duration_s: float) -> BackgroundLayer:
    """Clips of one label, so that the scene holds together."""
    every = [clip for clip in bank.clips.values() if clip.kind == kind]
    first = every[rng.integers(len(every))]
    start_s = round(float(rng.uniform(0, bank.sound_s[first.file] / 2)), 2)
    files, covered_s = [first.file], bank.sound_s[first.file] - start_s
    alike = [clip for clip in every if clip.label == first.label]
    for position in rng.permutation(len(alike))[:MOST_CLIPS]:
        if covered_s < duration_s and len(files) < MOST_CLIPS and alike[position] is not first:
            files.append(alike[position].file)
            covered_s += bank.sound_s[files[-1]] - CROSSFADE_S
    return BackgroundLayer(kind, tuple(files), start_s, 0.0, None)


def bystander_slots(
    rng: np.random.Generator, loudspeaker: str, caller: Sequence[Slot], item_frames: int, capacity_s: float
) -> list[Slot]:
    """`caller` has the turns of the first voice. An agent that they leave no gap for talks over them."""
    answers = _answers(rng, caller, item_frames) if loudspeaker == "echo" else []
    return answers or _paced(rng, loudspeaker, item_frames, capacity_s)


def _answers(rng: np.random.Generator, caller: Sequence[Slot], item_frames: int) -> list[Slot]:
    talk, pause = PACE["echo"]
    turns = [slot for slot in caller if not slot.backchannel]
    gaps = zip([0, *(turn.end for turn in turns)], [*(turn.start for turn in turns), item_frames], strict=True)
    slots: list[Slot] = []
    for opens, closes in gaps:
        start = max(opens, slots[-1].end if slots else 0) + int(rng.integers(*ANSWER))
        limit = min(closes + int(rng.integers(*BARGE_IN)), item_frames - TAIL)
        while start < closes and start + SHORTEST_ANSWER <= limit:
            slots.append(Slot(start, min(start + int(rng.integers(*talk)), limit)))
            start = slots[-1].end + int(rng.integers(*pause))
    return slots


def _paced(rng: np.random.Generator, loudspeaker: str, item_frames: int, capacity_s: float) -> list[Slot]:
    talk, pause = PACE[loudspeaker]
    # A reader with too little speech for a long file pauses longer.
    needed_pause = np.mean(talk) * (item_frames * FRAME_S / (0.7 * capacity_s) - 1)
    stretch = max(1.0, float(needed_pause / np.mean(pause)))
    slots = []
    start = LEAD + int(rng.integers(pause[0]))
    while start + talk[0] < item_frames - TAIL:
        end = min(start + int(rng.integers(*talk)), item_frames - TAIL)
        slots.append(Slot(start, end))
        start = end + int(stretch * rng.integers(*pause))
    return slots
