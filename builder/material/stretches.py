"""Finds the stretches of meetings where two people do nearly all the talking."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import FRAME_S
from rightvoice.builder.material.pauses import LEAD, SHORTEST_PHRASE, TAIL
from rightvoice.builder.turn_taking import Interval, TurnTaking, bridged, longest_silence_s, turn_taking
from rightvoice.data_sources.records import Meeting, TalkSpurt

CLIP_S = 30
LONG_LENGTHS_S = tuple(range(300, 601, 30))
LEAST_TURN_CHANGES_PER_MIN = 2.0
# One speaker's segments nearer than this are one turn: the margins of two cuts would not fit between them.
JOIN_FRAMES = 20
# Where a source has no dialogue acts: a turn this short that starts while the other speaker holds the floor.
BACKCHANNEL_FRAMES = 100
# However short a turn is, it uses up a phrase, and this is a typical one.
PHRASE_S = 2.5


@dataclass(frozen=True)
class Rule:
    """What makes a window a two-speaker stretch. Shares other than `purity` are of the window's length."""

    purity: float
    talk_share: float
    second_share: float
    step_s: int


CLIP_RULE = Rule(purity=0.95, talk_share=0.5, second_share=0.1, step_s=CLIP_S)
LONG_RULE = Rule(purity=0.85, talk_share=0.5, second_share=0.15, step_s=120)


@dataclass(frozen=True)
class Slot:
    """A turn waiting for speech, in frames from the start of the item."""

    start: int
    end: int
    backchannel: bool = False


@dataclass(frozen=True, eq=False)
class Stretch:
    """`near` bounds the meeting's segments that can reach into it.

    Each speaker also talks through the last `talk_over` of every turn of the other's.
    """

    meeting: Meeting
    start_s: int
    duration_s: int
    speakers: tuple[str, str]
    near: tuple[int, int]
    talk_over: float = 0.0

    @cached_property
    def slots(self) -> tuple[list[Slot], list[Slot]]:
        first, second = (self._turns(speaker) for speaker in self.speakers)
        own, other = _with_backchannels(first, second), _with_backchannels(second, first)
        if self.talk_over:
            return _talking_over(own, other, self.talk_over), _talking_over(other, own, self.talk_over)
        return own, other

    @cached_property
    def intervals(self) -> list[list[Interval]]:
        return [bridged((slot.start * FRAME_S, slot.end * FRAME_S) for slot in own) for own in self.slots]

    @cached_property
    def taking(self) -> TurnTaking:
        return turn_taking(*self.intervals)

    @cached_property
    def needs_s(self) -> list[float]:
        """How much of a reader's speech each side uses up."""
        return [need_s(own) for own in self.slots]

    def silence_s(self, side: int) -> float:
        return longest_silence_s(self.intervals[side])

    def _turns(self, speaker: str) -> list[tuple[int, int, bool | None]]:
        turns: list[tuple[int, int, bool | None]] = []
        for segment in self._segments:
            if segment.speaker != speaker:
                continue
            start = max(LEAD, round((segment.start_s - self.start_s) / FRAME_S))
            end = min(round(self.duration_s / FRAME_S) - TAIL, round((segment.end_s - self.start_s) / FRAME_S))
            if turns and start - turns[-1][1] < JOIN_FRAMES:
                turns[-1] = (turns[-1][0], max(end, turns[-1][1]), turns[-1][2] and segment.backchannel)
            else:
                turns.append((start, end, segment.backchannel))
        return [turn for turn in turns if turn[1] - turn[0] >= SHORTEST_PHRASE]

    @cached_property
    def _segments(self) -> list[TalkSpurt]:
        start_s, end_s = self.start_s, self.start_s + self.duration_s
        return [
            each for each in self.meeting.segments[slice(*self.near)] if each.end_s > start_s and each.start_s < end_s
        ]


def need_s(slots: Sequence[Slot]) -> float:
    return sum(max((slot.end - slot.start) * FRAME_S, PHRASE_S) for slot in slots)


def clip_stretches(meetings: Sequence[Meeting]) -> list[Stretch]:
    """Windows of 30 s that do not overlap."""
    return [each for meeting in meetings for each in _windows(meeting, (CLIP_S,), CLIP_RULE) if all(each.slots)]


def long_stretches(meetings: Sequence[Meeting]) -> list[Stretch]:
    """Windows of 5 to 10 minutes, which may overlap. The purest are monologues, so turn changes are asked for too."""
    return [
        each
        for meeting in meetings
        for each in _windows(meeting, LONG_LENGTHS_S, LONG_RULE)
        if len(each.taking.offsets_s) >= LEAST_TURN_CHANGES_PER_MIN * each.duration_s / 60
    ]


def _windows(meeting: Meeting, lengths_s: Sequence[int], rule: Rule) -> Iterator[Stretch]:
    speakers = sorted({segment.speaker for segment in meeting.segments})
    if len(speakers) < 2:
        return
    talked = _talk_so_far_s(meeting, speakers)
    starts_s = [segment.start_s for segment in meeting.segments]
    reached_s = list(accumulate((segment.end_s for segment in meeting.segments), max))
    for length_s in lengths_s:
        talk = talked[:, length_s:] - talked[:, :-length_s]
        order = np.argsort(-talk, axis=0, kind="stable")[:2]
        most, second = np.take_along_axis(talk, order, axis=0)
        fits = (
            (most + second >= rule.purity * talk.sum(axis=0))
            & (most + second >= rule.talk_share * length_s)
            & (second >= rule.second_share * length_s)
        )
        free_from = 0
        for start_s in np.flatnonzero(fits).tolist():
            if start_s >= free_from:
                near = bisect_right(reached_s, start_s), bisect_left(starts_s, start_s + length_s)
                pair = speakers[order[0, start_s]], speakers[order[1, start_s]]
                yield Stretch(meeting, start_s, length_s, pair, near)
                free_from = start_s + rule.step_s


def _talk_so_far_s(meeting: Meeting, speakers: Sequence[str]) -> NDArray[np.float64]:
    """Each speaker's talk before every whole second."""
    grid = np.arange(int(max(segment.end_s for segment in meeting.segments)) + 2)
    talk = defaultdict(list)
    for segment in meeting.segments:
        talk[segment.speaker].append((segment.start_s, segment.end_s))
    rows = []
    for speaker in speakers:
        edges = np.array(bridged(talk[speaker], 1e-9))
        totals = np.cumsum(edges[:, 1] - edges[:, 0])
        rows.append(np.interp(grid, edges.ravel(), np.column_stack([np.r_[0, totals[:-1]], totals]).ravel()))
    return np.round(rows, 3)


def _talking_over(own: Sequence[Slot], other: Sequence[Slot], share: float) -> list[Slot]:
    joined = [(slot.end - round(share * (slot.end - slot.start)), slot.end) for slot in other]
    turns = bridged([*((slot.start, slot.end) for slot in own), *joined], JOIN_FRAMES)
    return [Slot(int(start), int(end)) for start, end in turns if end - start >= SHORTEST_PHRASE]


def _with_backchannels(
    own: Sequence[tuple[int, int, bool | None]], other: Sequence[tuple[int, int, bool | None]]
) -> list[Slot]:
    def by_rule(start: int, end: int) -> bool:
        return end - start < BACKCHANNEL_FRAMES and any(a < start < b and b - a > end - start for a, b, _ in other)

    return [Slot(start, end, by_rule(start, end) if marked is None else marked) for start, end, marked in own]
