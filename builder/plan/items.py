"""Turns a pick into a plan: who says what, when, where, and through which device. Data only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from rightvoice.audio import FRAME_S
from rightvoice.builder.material.noise_bank import LayerKind, NoiseBank
from rightvoice.builder.material.room_bank import RoomBank
from rightvoice.builder.material.speech_bank import Piece, ReaderSpeech, SpeechBank, seconds
from rightvoice.builder.material.stretches import Slot
from rightvoice.builder.plan.background import bystander_slots, plan_layer
from rightvoice.builder.plan.device import plan_device, plan_noise_floor
from rightvoice.builder.plan.enrollment import plan_enrollment
from rightvoice.builder.plan.phrasing import fill_turns
from rightvoice.builder.plan.placement import place, place_echo
from rightvoice.builder.plan.selection import Pick
from rightvoice.builder.recipe import BackgroundKind, BystanderKind, Recipe, draw_uniform, draw_weighted
from rightvoice.dataset.captures import capture_named
from rightvoice.dataset.manifest import Enrollment, Plan, Role, Swap, SwapRole, Timeline, Turn, Voice
from rightvoice.util.streams import stream

LAYERS: dict[BackgroundKind, tuple[LayerKind, ...]] = {
    "none": (),
    "noise": ("noise",),
    "music": ("music",),
    "noise_and_music": ("noise", "music"),
}


@dataclass(frozen=True)
class Materials:
    speech: SpeechBank
    rooms: RoomBank
    noise: NoiseBank
    recipe: Recipe


@dataclass(frozen=True)
class _Bystander:
    """Each draws from a stream of their own, so that a second one changes nothing of the first's speech."""

    kind: BystanderKind
    speech: ReaderSpeech
    rng: np.random.Generator

    def slots(self, talk: Sequence[Sequence[Slot]], item_frames: int) -> list[Slot]:
        """An echo answers the first talker. Half of the live voices take turns with all the talkers."""
        answered = talk[0] if self.kind == "echo" else None
        if self.kind == "live" and self.rng.random() < 0.5:
            answered = [slot for own in talk for slot in own]
        return bystander_slots(self.rng, self.kind, answered, (0, item_frames), self.speech.capacity_s)


def plan_pick(seed: int, pick: Pick, materials: Materials) -> list[Plan]:
    """One plan, or the three of a swap triple."""

    def rng(*stage: str | int) -> np.random.Generator:
        return stream(seed, pick.index, *stage)

    recipe, chosen, cast = materials.recipe, pick.chosen, pick.cast
    stretch, sides = chosen.stretch, (chosen.side, 1 - chosen.side)
    item_frames = round(stretch.duration_s / FRAME_S)

    background_rng = rng("background")
    subset = cast.talkers[0].reader.subset
    spare = [each for each in materials.speech.subsets[subset] if each not in (*cast.talkers, cast.absent)]
    bystanders = _cast_bystanders(rng("bystander"), rng("second bystander"), spare, recipe)
    kinds = LAYERS[draw_weighted(background_rng, recipe.background)]
    in_room = sum(each.kind != "echo" for each in bystanders)
    placement = place(rng("room"), chosen.capture, len(cast.talkers), in_room, len(kinds), materials.rooms, recipe)

    background = tuple(
        replace(
            plan_layer(background_rng, materials.noise, kind, stretch.duration_s),
            level_db=draw_uniform(background_rng, (-6, 6)) if number else 0.0,
            response=rir,
        )
        for number, (kind, rir) in enumerate(zip(kinds, placement.background, strict=True))
    )
    unheard = materials.noise.without({file for layer in background for file in layer.files})

    enrolled = [*cast.talkers, cast.absent] if pick.kind == "swap" else [cast.absent or cast.talkers[0]]
    needs_s = dict(zip(cast.talkers, chosen.needs_s, strict=False))
    enrollments: list[Enrollment] = []
    pieces: dict[ReaderSpeech, Sequence[Piece]] = {}
    for number, speech in enumerate(each for each in enrolled if each):
        enrollment, pieces[speech] = plan_enrollment(
            rng("sample", number), speech, needs_s.get(speech, 0), unheard, recipe
        )
        enrollments.append(enrollment)

    voices, turns = [], []
    for number, speech in enumerate(cast.talkers):
        level_db = -chosen.level_db if number else 0.0
        voices.append(Voice(speech.reader.id, speech.reader.sex, "partner", level_db, placement.talkers[number]))
        slots = stretch.slots[sides[number]]
        turns += _turns(rng("speech", number), voices[-1], slots, pieces.get(speech, speech.pieces), item_frames)
    mean_db, seats = sum(voice.level_db for voice in voices) / len(voices), iter(placement.bystanders)
    talk = [stretch.slots[side] for side in sides[: len(cast.talkers)]]
    for bystander in bystanders:
        rir = place_echo(rng("echo"), placement.talkers[0], recipe) if bystander.kind == "echo" else next(seats)
        level_db = round(mean_db + draw_uniform(bystander.rng, recipe.ranges.bystander_db), 2)
        reader, loudspeaker = bystander.speech.reader, None if bystander.kind == "live" else bystander.kind
        voices.append(Voice(reader.id, reader.sex, "bystander", level_db, rir, loudspeaker))
        slots = bystander.slots(talk, item_frames)
        turns += _turns(bystander.rng, voices[-1], slots, bystander.speech.pieces, item_frames)

    input_level_db = draw_uniform(rng("level"), recipe.ranges.input_level_db)
    scene = Plan(
        id="",
        index=pick.index,
        kind=pick.kind,
        duration_s=float(stretch.duration_s),
        target_absent=True,
        quick=False,
        target_reader="",
        partner_readers=(),
        bystander_readers=tuple(voice.reader for voice in voices if voice.role == "bystander"),
        reader_subset=subset,
        swap=None,
        timeline=Timeline(
            stretch.meeting.id,
            float(stretch.start_s),
            tuple(stretch.speakers[side] for side in sides[: len(cast.talkers)]),
        ),
        capture=chosen.capture.name,
        voices=tuple(voices),
        turns=tuple(sorted(turns, key=lambda turn: turn.start_s)),
        sample=enrollments[0],
        background=background,
        snr_db=draw_uniform(background_rng, recipe.ranges.snr_db) if background else None,
        device=plan_device(rng("device"), chosen.capture, stretch.duration_s, recipe),
        input_level_db=input_level_db,
        noise_floor=plan_noise_floor(rng("floor"), input_level_db),
    )
    if pick.kind != "swap":
        return [_asking_for(scene, enrollments[0], pick.index, None)]
    roles: tuple[SwapRole, ...] = ("a", "b", "absent")
    # Shuffled, so that an id does not tell which of the three is the absent one.
    return [
        _asking_for(scene, enrollments[which], pick.index + offset, Swap(pick.index, roles[which]))
        for offset, which in enumerate(rng("swap").permutation(3))
    ]


def _cast_bystanders(
    first: np.random.Generator, second: np.random.Generator, spare: list[ReaderSpeech], recipe: Recipe
) -> list[_Bystander]:
    """None, one or two, of the readers who have no other part. A device has only one echo."""
    cast: list[_Bystander] = []
    weights = recipe.bystander
    for rng in (first, second) if second.random() < recipe.shares.second_bystander else (first,):
        if not spare or not any(weights.values()) or (kind := draw_weighted(rng, weights)) == "none":
            break
        cast.append(_Bystander(kind, spare.pop(rng.integers(len(spare))), rng))
        weights = {**weights, "none": 0, "echo": 0} if kind == "echo" else {**weights, "none": 0}
    return cast


def _asking_for(scene: Plan, enrollment: Enrollment, index: int, swap: Swap | None) -> Plan:
    """The scene with the enrolled reader as its target, whether or not they talk in it."""

    def role(reader: str, otherwise: Role) -> Role:
        return "target" if reader == enrollment.reader else otherwise

    voices = tuple(replace(voice, role=role(voice.reader, voice.role)) for voice in scene.voices)
    mirror = capture_named(scene.capture).mirror
    second_is_target = any(voice.role == "target" for voice in voices[1:])
    return replace(
        scene,
        id=f"{scene.kind}-{index:04d}",
        index=index,
        swap=swap,
        sample=enrollment,
        target_reader=enrollment.reader,
        target_absent=all(voice.role != "target" for voice in voices),
        partner_readers=tuple(voice.reader for voice in voices if voice.role == "partner"),
        capture=mirror if second_is_target and mirror else scene.capture,
        voices=voices,
        turns=tuple(replace(turn, role=role(turn.reader, turn.role)) for turn in scene.turns),
    )


def _turns(
    rng: np.random.Generator, voice: Voice, slots: Sequence[Slot], pieces: Sequence[Piece], item_frames: int
) -> list[Turn]:
    return [
        Turn(voice.reader, voice.role, seconds(slot.start), seconds(slot.end), slot.backchannel, phrases)
        for slot, phrases in zip(slots, fill_turns(rng, slots, pieces, item_frames), strict=True)
        if phrases
    ]
