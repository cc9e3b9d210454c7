"""Fills a speaker's turns with one reader's phrases. Positions are 10 ms frames.

Speech is never stretched. A turn is matched by the choice of phrases and by the pauses between them.
"""

from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from rightvoice.audio import FRAME_S
from rightvoice.builder.material.pauses import LEAD, SHORT_TURN, TAIL
from rightvoice.builder.material.speech_bank import Piece
from rightvoice.builder.material.stretches import Slot, need_s
from rightvoice.dataset.manifest import Phrase

PAUSE = 28
PAUSE_LEEWAY = 12
CLOSE_FIT = 6
# With this much of a turn left, some run of phrases will fit it.
OPEN_ENDED = 500
# Phrases come from one part of a reader's work, so an item sounds like one sitting and needs few utterances timed.
NEIGHBOURHOOD_S = 120.0


def fill_turns(
    rng: np.random.Generator, slots: Sequence[Slot], pieces: Sequence[Piece], item_frames: int
) -> list[tuple[Phrase, ...]]:
    """The phrases of each slot, none used twice. A slot that nothing left can fill gets none."""
    unused = _neighbourhood(rng, pieces, NEIGHBOURHOOD_S + 1.5 * need_s(slots))
    limits = [slot.start - LEAD - TAIL for slot in slots[1:]] + [item_frames - TAIL]
    filled: list[tuple[Phrase, ...]] = [()] * len(slots)
    for number in sorted(range(len(slots)), key=lambda each: _urgency(slots[each])):
        slot, room = slots[number], limits[number] - slots[number].start
        fill = _fill_short if slot.end - slot.start < SHORT_TURN else _fill_long
        filled[number] = fill(slot, room, unused) or _cut_short(slot, room, unused)
    return filled


def _urgency(slot: Slot) -> float:
    """Short whole phrases are scarce, so the turns that must have one choose first; long turns take what is left."""
    frames = slot.end - slot.start
    return frames if frames >= SHORT_TURN else OPEN_ENDED / 2 + frames / SHORT_TURN


def _neighbourhood(rng: np.random.Generator, pieces: Sequence[Piece], wanted_s: float) -> list[Piece]:
    first = int(rng.integers(len(pieces))) if pieces else 0
    rotated = [*pieces[first:], *pieces[:first]]
    totals = accumulate(piece.frames * FRAME_S for piece in rotated)
    return rotated[: next((count for count, total in enumerate(totals, 1) if total >= wanted_s), len(rotated))]


def _fill_short(slot: Slot, room: int, unused: list[Piece]) -> tuple[Phrase, ...]:
    wanted = slot.end - slot.start
    fitting = [piece for piece in unused if piece.frames <= room]
    whole = next((piece for piece in fitting if abs(piece.frames - wanted) <= CLOSE_FIT), None)
    if whole is None:
        return ()
    unused.remove(whole)
    return (whole.placed(slot.start),)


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
    leeway = max(CLOSE_FIT, PAUSE_LEEWAY * len(chosen))

    def leaves_a_fit(piece: Piece) -> bool:
        rest, rest_leeway = left - piece.frames - PAUSE, PAUSE_LEEWAY * (len(chosen) + 1)
        return rest >= OPEN_ENDED or any(
            abs(each.frames - rest) <= rest_leeway for each in fitting if each is not piece
        )

    good = next((each for each in fitting if abs(each.frames - left) <= leeway or leaves_a_fit(each)), None)
    nearest = min(fitting, key=lambda each: abs(each.frames - left))
    miss = abs(nearest.frames - left) - PAUSE_LEEWAY * len(chosen)
    worth_it = miss < shortfall if chosen else nearest.frames <= 1.5 * wanted
    return good or (nearest if worth_it else None)


def _cut_short(slot: Slot, room: int, unused: list[Piece]) -> tuple[Phrase, ...]:
    """The opening of a phrase, faded out at a dip in energy; for a reader with no dip near, where the turn ends."""
    wanted = slot.end - slot.start
    cuts = [
        (piece, dip) for piece in unused for dip in piece.span.dips if 0.7 * wanted <= dip <= min(room, 1.5 * wanted)
    ]
    cuts = cuts or [(piece, wanted) for piece in unused if piece.frames > wanted]
    if not cuts:
        return ()
    # Among close cuts, that of the shortest phrase wastes the least speech.
    piece, frames = min(cuts, key=lambda cut: (max(abs(cut[1] - wanted), CLOSE_FIT), cut[0].frames))
    unused.remove(piece)
    return (piece.placed(slot.start, frames),)
