"""What is heard behind the talkers: the clips of noise or music, and when a bystander talks, in 10 ms frames."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rightvoice.audio import FRAME_S
from rightvoice.builder.material.noise_bank import CROSSFADE_S, LayerKind, NoiseBank
from rightvoice.builder.material.pauses import LEAD, TAIL
from rightvoice.builder.material.stretches import Slot
from rightvoice.builder.recipe import BystanderKind
from rightvoice.builder.turn_taking import bridged
from rightvoice.dataset.manifest import BackgroundLayer

MOST_CLIPS = 12

# One speaker's next turn starts no sooner than this, or the margins of two cuts would overlap.
_APART = 20

Frames = tuple[int, int]


@dataclass(frozen=True)
class Pace:
    """The ranges of a bystander's turns, and of the pauses between them.

    One who takes turns starts `answer` after the other stops, and stops `run_on` after the other starts again.
    """

    talk: Frames
    pause: Frames
    answer: Frames = (40, 120)
    run_on: Frames = (30, 120)
    shortest_answer: int = 100


PACES: dict[BystanderKind, Pace] = {
    # A television talks on; a phone on speaker is one side of a conversation.
    "tv": Pace((400, 1000), (60, 200)),
    "phone": Pace((150, 500), (200, 600)),
    "echo": Pace((200, 700), (300, 600)),
    # The gaps and overlaps are the middle half of those at turn changes between two people in AMI's meetings.
    "live": Pace((150, 600), (60, 250), answer=(-56, 84), run_on=(-84, 56), shortest_answer=40),
}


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
    rng: np.random.Generator,
    kind: BystanderKind,
    answered: Sequence[Slot] | None,
    frames: Frames,
    capacity_s: float,
) -> list[Slot]:
    """Turns within `frames`: in the gaps of `answered`, or regardless if that is `None` or leaves no gap."""
    answers = [] if answered is None else _answers(rng, PACES[kind], answered, frames)
    return answers or _paced(rng, PACES[kind], frames, capacity_s)


def _answers(rng: np.random.Generator, pace: Pace, answered: Sequence[Slot], frames: Frames) -> list[Slot]:
    first, last = frames
    turns = bridged(((slot.start, slot.end) for slot in answered if not slot.backchannel), 0)
    gaps = zip([0, *(int(end) for _, end in turns)], [*(int(start) for start, _ in turns), last], strict=True)
    slots: list[Slot] = []
    for opens, closes in gaps:
        free = slots[-1].end if slots else first
        start = max(max(opens, free) + int(rng.integers(*pace.answer)), free + _APART)
        limit = min(closes + int(rng.integers(*pace.run_on)), last - TAIL)
        while start < closes and start + pace.shortest_answer <= limit:
            slots.append(Slot(start, min(start + int(rng.integers(*pace.talk)), limit)))
            start = slots[-1].end + int(rng.integers(*pace.pause))
    return slots


def _paced(rng: np.random.Generator, pace: Pace, frames: Frames, capacity_s: float) -> list[Slot]:
    (first, last), talk, pause = frames, pace.talk, pace.pause
    # A reader with too little speech for a long file pauses longer.
    needed_pause = np.mean(talk) * ((last - first) * FRAME_S / (0.7 * capacity_s) - 1)
    stretch = max(1.0, float(needed_pause / np.mean(pause)))
    slots = []
    start = first + LEAD + int(rng.integers(pause[0]))
    while start + talk[0] < last - TAIL:
        end = min(start + int(rng.integers(*talk)), last - TAIL)
        slots.append(Slot(start, end))
        start = end + int(stretch * rng.integers(*pause))
    return slots
