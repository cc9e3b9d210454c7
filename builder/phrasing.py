"""Fills a speaker's turns with one reader's phrases. Positions are 10 ms frames.

Speech is never stretched. A turn is matched by the choice of phrases and by the pauses between them.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from rightvoice.audio import FRAME_S
from rightvoice.builder.pauses import LEAD, SHORT_TURN, SHORTEST_PHRASE, TAIL
from rightvoice.builder.speech_bank import Piece
from rightvoice.builder.stretches import Slot, need_s
from rightvoice.manifest import Phrase

PAUSE = 28
PAUSE_LEEWAY = 12
CLOSE_FIT = 6
# Phrases come from one part of a reader's work, so an item sounds like one sitting and needs few utterances timed.
NEIGHBOURHOOD_S = 120.0


def fill_turns(
    rng: np.random.Generator, slots: Sequence[Slot], pieces: Sequence[Piece], item_frames: int
) -> list[tuple[Phrase, ...]]:
    """The phrases of each slot, none used twice. A slot that nothing left can fill gets none."""
    unused = _neighbourhood(rng, pieces, NEIGHBOURHOOD_S + 1.5 * need_s(slots))
    limits = [slot.start - LEAD - TAIL for slot in slots[1:]] + [item_frames - TAIL]
    filled: list[tuple[Phrase, ...]] = [()] * len(slots)
    # Short turns first: they need a close match, while a long one can be made from whatever is left.
    for number in sorted(range(len(slots)), key=lambda each: slots[each].end - slots[each].start):
        slot = slots[number]
        fill = _fill_short if slot.end - slot.start < SHORT_TURN else _fill_long
        filled[number] = fill(slot, limits[number] - slot.start, unused) or _fill_opening(slot, unused)
    return filled


def _neighbourhood(rng: np.random.Generator, pieces: Sequence[Piece], wanted_s: float) -> list[Piece]:
    first = int(rng.integers(len(pieces))) if pieces else 0
    rotated = [*pieces[first:], *pieces[:first]]
    totals = accumulate(piece.frames * FRAME_S for piece in rotated)
    return rotated[: next((count for count, total in enumerate(totals, 1) if total >= wanted_s), len(rotated))]


def _fill_short(slot: Slot, room: int, unused: list[Piece]) -> tuple[Phrase, ...]:
    wanted = slot.end - slot.start
    fitting = [piece for piece in unused if piece.frames <= room]
    whole = next((piece for piece in fitting if abs(piece.frames - wanted) <= CLOSE_FIT), None)
    if whole:
        unused.remove(whole)
        return (whole.placed(slot.start),)
    cuts = [(piece, dip) for piece in unused for dip in piece.span.dips if dip <= room]
    if not cuts:
        return ()
    # Among close cuts, that of the shortest phrase wastes the least speech.
    piece, dip = min(cuts, key=lambda cut: (max(abs(cut[1] - wanted), CLOSE_FIT), cut[0].frames))
    unused.remove(piece)
    return (piece.placed(slot.start, dip),)


def _fill_long(slot: Slot, room: int, unused: list[Piece]) -> tuple[Phrase, ...]:
    wanted = slot.end - slot.start
    chosen: list[Piece] = []
    while piece := _next_piece(chosen, wanted, room, unused):
        unused.remove(piece)
        chosen.append(piece)
    if not chosen:
        return ()
    spoken = sum(piece.frames for piece in chosen)
    pause = (wanted - spoken) / max(1, len(chosen) - 1)
    pause = min(max(pause, PAUSE - PAUSE_LEEWAY), PAUSE + PAUSE_LEEWAY + 5)
    starts = accumulate((piece.frames + pause for piece in chosen[:-1]), initial=float(slot.start))
    return tuple(piece.placed(int(start + 1e-6)) for piece, start in zip(chosen, starts, strict=True))


def _next_piece(chosen: Sequence[Piece], wanted: int, room: int, unused: Sequence[Piece]) -> Piece | None:
    """Read on while there is space, then close the turn with a phrase of the right length."""
    spoken = sum(piece.frames for piece in chosen)
    left = wanted - spoken - PAUSE * len(chosen)
    shortfall = left + PAUSE - PAUSE_LEEWAY * (len(chosen) - 1)
    if chosen and shortfall <= CLOSE_FIT:
        return None
    fitting = [each for each in unused if spoken + (PAUSE - PAUSE_LEEWAY) * len(chosen) + each.frames <= room]
    if not fitting:
        return None
    if fitting[0].frames + PAUSE + 100 <= left:
        return fitting[0]
    leeway = max(CLOSE_FIT, PAUSE_LEEWAY * len(chosen))
    closing = next((each for each in fitting if abs(each.frames - left) <= leeway), None)
    opening = next((each for each in fitting if each.frames + PAUSE + 100 <= left), None)
    nearest = min(fitting, key=lambda each: abs(each.frames - left))
    miss = abs(nearest.frames - left) - PAUSE_LEEWAY * len(chosen)
    worth_it = miss < shortfall if chosen else nearest.frames <= 1.5 * wanted
    return closing or opening or (nearest if worth_it else None)


def _fill_opening(slot: Slot, unused: list[Piece]) -> tuple[Phrase, ...]:
    """The last resort, for a reader who hardly pauses: a phrase faded out where the turn ends."""
    wanted = max(SHORTEST_PHRASE, slot.end - slot.start)
    piece = min((each for each in unused if each.frames > wanted), key=lambda each: each.frames, default=None)
    if piece is None:
        return ()
    unused.remove(piece)
    return (piece.placed(slot.start, wanted),)
