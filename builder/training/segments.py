"""Chooses a short segment of a planned clip, and cuts the plan down to it. Data only; positions are 10 ms frames.

A clip is planned whole and then cut, so that a segment starts and ends in mid-turn, as a window on a real clip does.
"""

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from rightvoice.audio import FRAME_S
from rightvoice.builder.material.pauses import LEAD, TAIL
from rightvoice.builder.material.speech_bank import seconds
from rightvoice.dataset.manifest import PACKET_S, Phrase, Plan, Role, Turn

# A voice speaks in a segment if it has this share of it, or `ENOUGH_FRAMES` of a long one.
SPEAKING_SHARE = 0.2
ENOUGH_FRAMES = 100
# Most windows on a conversation hold one voice, and teach little. This share of segments is placed on two.
TWO_VOICE_SHARE = 0.7
# Less of a phrase than this, at the segment's edge, may be only its margin: a voice's level cannot be set from that.
SHORTEST_PART = 20


def choose_start(rng: np.random.Generator, plan: Plan, frames: int, *, overlapped: bool) -> int | None:
    """Where the target speaks, or a partner if the target is absent. `None` if there is no such place."""
    target, partner = _speaking(plan, "target"), _speaking(plan, "partner")
    least = min(SPEAKING_SHARE * frames, ENOUGH_FRAMES)

    def enough(speaking: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """For each start. Speech at the very edges does not count, since `cut` may drop it."""
        so_far, inner = np.r_[0, np.cumsum(speaking)][SHORTEST_PART:-SHORTEST_PART], frames - 2 * SHORTEST_PART
        return so_far[inner:] - so_far[:-inner] >= least

    wishes = [enough(target & partner)] if overlapped else []
    if overlapped or rng.random() < TWO_VOICE_SHARE:
        wishes.append(enough(target) & enough(partner))
    wishes.append(enough(partner if plan.target_absent else target))
    starts = next((np.flatnonzero(wish) for wish in wishes if wish.any()), None)
    return None if starts is None else int(rng.choice(starts))


def cut(plan: Plan, start: int, frames: int) -> Plan:
    """The plan of that part alone. Voices that are silent in it are left out, so levels are those of the segment."""
    turns = tuple(turn for turn in (_cut_turn(each, start, frames) for each in plan.turns) if turn.phrases)
    heard = {turn.reader for turn in turns}
    first_packet, packets = round(start * FRAME_S / PACKET_S), int(frames * FRAME_S / PACKET_S)
    lost = (number - first_packet for number in plan.device.lost_packets)
    return replace(
        plan,
        duration_s=seconds(frames),
        partner_readers=tuple(reader for reader in plan.partner_readers if reader in heard),
        bystander_readers=tuple(reader for reader in plan.bystander_readers if reader in heard),
        timeline=replace(plan.timeline, source_start_s=plan.timeline.source_start_s + seconds(start)),
        voices=tuple(voice for voice in plan.voices if voice.reader in heard),
        turns=turns,
        # The first packet arrives, as in a clip: there would be nothing to conceal its loss with.
        device=replace(plan.device, lost_packets=tuple(number for number in lost if 0 < number < packets)),
    )


def _frames(time_s: float) -> int:
    return round(time_s / FRAME_S)


def _speaking(plan: Plan, role: Role) -> NDArray[np.bool_]:
    speaking = np.zeros(_frames(plan.duration_s), dtype=bool)
    for phrase in (phrase for turn in plan.turns if turn.role == role for phrase in turn.phrases):
        speaking[_frames(phrase.start_s) + LEAD : _frames(phrase.end_s) - TAIL] = True
    return speaking


def _cut_turn(turn: Turn, start: int, frames: int) -> Turn:
    parts = (_cut_phrase(phrase, start, frames) for phrase in turn.phrases)
    return replace(
        turn,
        start_s=seconds(max(_frames(turn.start_s) - start, 0)),
        end_s=seconds(min(_frames(turn.end_s) - start, frames)),
        phrases=tuple(part for part in parts if part),
    )


def _cut_phrase(phrase: Phrase, start: int, frames: int) -> Phrase | None:
    begins, ends = _frames(phrase.start_s) - start, _frames(phrase.end_s) - start
    first, last = max(begins, 0), min(ends, frames)
    if last - first < min(SHORTEST_PART, ends - begins):
        return None
    source_zero = _frames(phrase.source_start_s) - begins
    return replace(
        phrase,
        start_s=seconds(first),
        source_start_s=seconds(source_zero + first),
        source_end_s=seconds(source_zero + last),
    )
