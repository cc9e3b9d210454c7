"""Gaps, overlaps and back-channels of two speakers, measured alike on a meeting and on rendered audio."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from rightvoice.audio import FRAME_S, Samples, active_frames, frame_power

Interval = tuple[float, float]

# AMI's word times absorb shorter pauses than this, so audio is compared with them after bridging such pauses.
BRIDGE_S = 0.5


@dataclass(frozen=True)
class TurnTaking:
    """A turn change's offset is negative when it starts in overlap. An insertion lies inside the other's turn."""

    speech_s: float
    overlap_s: float
    offsets_s: tuple[float, ...]
    insertions_s: tuple[float, ...]

    @property
    def overlap_share(self) -> float:
        return self.overlap_s / self.speech_s if self.speech_s else 0.0


def bridged(intervals: Iterable[Interval], bridge_s: float = BRIDGE_S) -> list[Interval]:
    """
    >>> bridged([(0, 1), (1.2, 2), (3, 4)])
    [(0, 2), (3, 4)]
    """
    joined: list[Interval] = []
    for start, end in sorted(intervals):
        if joined and start - joined[-1][1] < bridge_s:
            joined[-1] = (joined[-1][0], max(end, joined[-1][1]))
        else:
            joined.append((start, end))
    return joined


def talk_intervals(samples: Samples) -> list[Interval]:
    """When the one voice in a signal talks."""
    edges = np.flatnonzero(np.diff(active_frames(frame_power(samples)), prepend=False, append=False)) * FRAME_S
    return bridged(zip(edges[::2].tolist(), edges[1::2].tolist(), strict=True))


def total_s(intervals: Iterable[Interval]) -> float:
    return sum(end - start for start, end in intervals)


def part_of(spans: Sequence[Interval], start_s: float, end_s: float) -> tuple[Interval, ...]:
    """What lies from `start_s` to `end_s` once the spans are joined.

    >>> part_of([(0, 2), (5, 9)], 1, 4)
    ((1, 2), (5, 7))
    """
    offsets = accumulate((end - start for start, end in spans), initial=0)
    parts = (
        (round(start + max(start_s - at, 0), 7), round(min(end, start + end_s - at), 7))
        for (start, end), at in zip(spans, offsets, strict=False)
    )
    return tuple(part for part in parts if part[1] > part[0])


def longest_silence_s(intervals: Sequence[Interval]) -> float:
    """Between two turns; the wait before the first one is no re-entry."""
    return max((later[0] - earlier[1] for earlier, later in pairwise(intervals)), default=0.0)


def turn_taking(first: Sequence[Interval], second: Sequence[Interval]) -> TurnTaking:
    speech_s = total_s(bridged([*first, *second], 0.0))
    offsets, insertions = [], []
    holder, held_until = None, 0.0
    for start, end, speaker in sorted((*each, side) for side, own in enumerate((first, second)) for each in own):
        if holder not in (None, speaker):
            if end <= held_until:
                insertions.append(end - start)
                continue
            offsets.append(start - held_until)
        holder, held_until = speaker, end
    overlap_s = max(0.0, total_s(first) + total_s(second) - speech_s)
    return TurnTaking(speech_s, overlap_s, tuple(offsets), tuple(insertions))
