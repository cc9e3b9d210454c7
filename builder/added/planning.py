"""Every choice behind what is added to one excerpt. Data only; positions are 10 ms frames."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, cycle
from typing import Literal

import numpy as np
from msgspec import Struct

from rightvoice.audio import FRAME, FRAME_S
from rightvoice.builder.added.excerpts import ExcerptFacts, Interferer, origins_of, turns_of
from rightvoice.builder.material.noise_bank import NoiseBank
from rightvoice.builder.material.speech_bank import Piece
from rightvoice.builder.material.stretches import Slot
from rightvoice.builder.plan.background import bystander_slots, plan_layer
from rightvoice.builder.plan.phrasing import fill_turns
from rightvoice.builder.plan.placement import place_behind
from rightvoice.builder.recipe import Recipe
from rightvoice.builder.turn_taking import Interval, part_of
from rightvoice.dataset.codecs import Band
from rightvoice.dataset.manifest import BackgroundLayer, Phrase, SimulatedRir
from rightvoice.dataset.trials import Trial
from rightvoice.errors import RightVoiceError
from rightvoice.util.streams import stream

TroubleKind = Literal["talker", "tv", "noise"]
KINDS: tuple[TroubleKind, ...] = ("talker", "tv", "noise")

ENROLLMENT_S = 4.0
# The caller's first turn starts no sooner than this, so that another voice can open, at `OPENING`.
LEAD_S = 2.5
OPENING = Slot(20, 220)
# Where the caller is first, they have talked this long alone before the other voice starts.
HEAD_START_S = 1.5
# An added voice is looked for among this many, so that planning takes as long among 10,000 calls as among 30.
SHORTLIST = 12
# The speech that each needs, as a share of the excerpt. A TV has some to spare, for fitting phrases to its turns.
SPEECH_NEEDED = {"talker": 0.4, "tv": 1.3}


class AddedSource(Struct, frozen=True):
    """A voice, with its `phrases`, or a noise, with its `layer`. `sources` are calls, readers or files."""

    kind: TroubleKind
    rir: SimulatedRir
    sources: tuple[str, ...]
    phrases: tuple[Phrase, ...] = ()
    layer: BackgroundLayer | None = None
    takes_turns: bool = False


class ExcerptPlan(Struct, frozen=True):
    """`target` is the hash of the excerpt's samples. Times count from the start of the `lead_s` before them."""

    target: str
    lead_s: float
    caller_db: float
    band_hz: Band
    codec: str
    enrollment_s: tuple[Interval, ...]
    added: tuple[AddedSource, ...]


@dataclass(frozen=True)
class TroublePlanner:
    seed: int
    kinds: Sequence[TroubleKind]
    interferers: Sequence[Interferer]
    noise: NoiseBank

    def plan(self, excerpt: Trial, facts: ExcerptFacts, codec: str, rank: int) -> ExcerptPlan:
        """By `rank`, a place in a shuffled order, half of the voices start first, and half the talkers take turns."""
        turns = turns_of(excerpt.labels)
        lead_s = round(max(LEAD_S - turns[0][0], 0.0), 2) if {*self.kinds} - {"noise"} else 0.0
        turns = [(start_s + lead_s, end_s + lead_s) for start_s, end_s in turns]
        frames = facts.speech.samples // FRAME + round(lead_s / FRAME_S)
        key = (self.seed, excerpt.recording, str(excerpt.source_spans_s))
        seats = dict(zip(KINDS, place_behind(stream(*key, "room"), len(KINDS), Recipe()), strict=True))
        added = []
        for kind in self.kinds:
            rng = stream(*key, kind)
            if kind == "noise":
                added.append(self._noise(rng, seats[kind], frames))
                continue
            pieces = self._pieces(rng, kind, excerpt, frames)
            takes_turns, is_first = kind == "talker" and rank % 4 >= 2, (rank + KINDS.index(kind)) % 2 == 1
            phrases = _phrases(rng, kind, pieces, turns, frames, takes_turns=takes_turns, is_first=is_first)
            readers = {piece.recording.utterance.id: piece.recording.utterance.reader for piece in pieces}
            sources = tuple(sorted({readers[phrase.utterance] for phrase in phrases}))
            added.append(AddedSource(kind, seats[kind], sources, phrases, takes_turns=takes_turns))
        enrollment_s = part_of(turns, 0, ENROLLMENT_S)
        target, caller_db = excerpt.hashes["target"], facts.speech.level_db
        return ExcerptPlan(target, lead_s, caller_db, facts.band_hz, codec, enrollment_s, tuple(added))

    def _noise(self, rng: np.random.Generator, rir: SimulatedRir, frames: int) -> AddedSource:
        clips = list(self.noise.clips.values())
        layer = plan_layer(rng, self.noise, clips[rng.integers(len(clips))].kind, frames * FRAME_S)
        return AddedSource("noise", rir, layer.files, layer=layer)

    def _pieces(self, rng: np.random.Generator, kind: TroubleKind, excerpt: Trial, frames: int) -> list[Piece]:
        """A talker is one voice. A TV has as many as it needs to talk on, and repeats itself only if they run out."""
        voices, needed_s = self._strangers(rng, excerpt), SPEECH_NEEDED[kind] * frames * FRAME_S
        if kind == "talker":
            return list(max(voices, key=lambda voice: min(voice.speech_s, needed_s)).pieces)
        pieces: list[Piece] = []
        for voice in cycle(voices):
            pieces += voice.pieces
            if (needed_s := needed_s - voice.speech_s) <= 0:
                break
        return pieces

    def _strangers(self, rng: np.random.Generator, excerpt: Trial) -> list[Interferer]:
        own, count = origins_of(excerpt), len(self.interferers)
        shortlist = [self.interferers[each] for each in rng.choice(count, min(count, SHORTLIST), replace=False)]
        for voices in (shortlist, self.interferers):
            if strangers := [voice for voice in voices if own.isdisjoint(voice.origins)]:
                return strangers
        cause = "no other call has another caller's voice to add to it"
        raise RightVoiceError(excerpt.recording, cause, "Import more calls, or name a folder of speech with --speech")


def _phrases(
    rng: np.random.Generator,
    kind: TroubleKind,
    pieces: Sequence[Piece],
    turns: Sequence[Interval],
    frames: int,
    *,
    takes_turns: bool,
    is_first: bool,
) -> tuple[Phrase, ...]:
    """The opening is filled on its own, so that the voice starts when it should, however little speech it has."""
    start = OPENING.start if is_first else round(part_of(turns, 0, HEAD_START_S)[-1][1] / FRAME_S)
    if takes_turns and not is_first:
        # It waits for the end of that turn, unless the excerpt ends there.
        turn_end = round(next(end_s for _, end_s in turns if end_s >= (start - 1) * FRAME_S) / FRAME_S)
        start = turn_end if turn_end + OPENING.end < frames else start
    slot = Slot(start, min(start + OPENING.end - OPENING.start, frames - OPENING.start))
    (opening,) = fill_turns(rng, [slot], pieces, frames)
    left = list(_unused(pieces, opening))
    if not (opening and left):
        return opening
    answered = [Slot(round(start_s / FRAME_S), round(end_s / FRAME_S)) for start_s, end_s in turns]
    rest = (round(opening[-1].end_s / FRAME_S) + OPENING.start, frames)
    speech_s = sum(piece.frames for piece in left) * FRAME_S
    slots = bystander_slots(rng, "tv" if kind == "tv" else "live", answered if takes_turns else None, rest, speech_s)
    return (*opening, *chain.from_iterable(fill_turns(rng, slots, left, frames)))


def _unused(pieces: Sequence[Piece], phrases: Sequence[Phrase]) -> Iterator[Piece]:
    used = {(phrase.utterance, phrase.source_start_s) for phrase in phrases}
    for piece in pieces:
        whole = piece.placed(0)
        if (whole.utterance, whole.source_start_s) not in used:
            yield piece
