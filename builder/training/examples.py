"""A training example from a seed and an index: a clip is planned, cut to a segment, and rendered.

Examples share a pool of rooms: simulating an example's own would cost several times all the rest of it.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import TypedDict, TypeVar

import numpy as np
from msgspec.structs import asdict, replace

from rightvoice.audio import FRAME, Samples, from_pcm, to_samples
from rightvoice.builder.blueprint import make_materials
from rightvoice.builder.material.speech_bank import make_speech_bank
from rightvoice.builder.material.stretches import Stretch
from rightvoice.builder.plan.casting import Cast, Casting
from rightvoice.builder.plan.items import LAYERS, Materials, plan_pick
from rightvoice.builder.plan.placement import place, place_echo
from rightvoice.builder.plan.selection import (
    MOST_USES_OF_A_STRETCH,
    Pick,
    draw_pool,
    eligible_sides,
    quota_counts,
    stretches_of,
)
from rightvoice.builder.recipe import Recipe, draw_weighted
from rightvoice.builder.render.codecs import require_codec
from rightvoice.builder.render.noise import PooledFloor
from rightvoice.builder.render.rooms import PooledRir
from rightvoice.builder.render.stems import render_unmeasured
from rightvoice.builder.training.segments import choose_start, cut
from rightvoice.builder.writing import source_files
from rightvoice.data_sources.records import Sources, Timelines
from rightvoice.dataset.captures import capture_named
from rightvoice.dataset.codecs import CODECS
from rightvoice.dataset.manifest import BackgroundLayer, Plan, Rir, SimulatedRir, Voice
from rightvoice.errors import RightVoiceError
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify
from rightvoice.util.streams import stream

MOST_ATTEMPTS = 100
SHORTLIST = 24

ROOMS_PER_CAPTURE = 64
MOST_LAYERS = max(map(len, LAYERS.values()))

Placed = TypeVar("Placed", Voice, BackgroundLayer)


class Example(TypedDict):
    mixture: Samples
    sample: Samples
    target: Samples
    target_early: Samples
    target_absent: bool
    target_reader: str


class ExampleMaker:
    """It keeps nothing from one example to the next, so each comes out the same in any process and any order."""

    def __init__(self, seed: int, segment_s: float, recipe: Recipe, sources: Sources, workers: Workers) -> None:
        for codec in (codec for codec in CODECS.values() if recipe.codec.get(codec.family)):
            require_codec(codec.name)
        self._seed = seed
        self._samples = to_samples(segment_s)
        self._sources = sources
        bank = make_speech_bank(sources.speech, workers)
        self._materials = make_materials(bank, recipe, sources, workers)
        self._shares = quota_counts(1_000_000, 0, recipe, sexes_known=True)
        self._sides = self._sides_by_quota(sources.timelines)

    def plan(self, index: int) -> Plan:
        frames = math.ceil(self._samples / FRAME)
        rng = stream(self._seed, index, "example")
        quota = draw_weighted(rng, {quota: self._shares[quota] for quota in self._sides})
        for _ in range(MOST_ATTEMPTS):
            # A seed of its own, so that the example is no part of the build that has the same seed.
            clip = self._clip(int(rng.integers(2**63)), index, quota)
            start = choose_start(rng, clip, frames, overlapped=quota == "heavy_overlap")
            if start is not None:
                pooled = _in_pooled_room(clip, self._seed, int(rng.integers(ROOMS_PER_CAPTURE)), self._materials)
                return cut(_with_pooled_floors(pooled), start, frames)
        cause = f"in {MOST_ATTEMPTS} clips, no segment held enough of the target's speech"
        raise RightVoiceError(f"example {index}", cause, "Give timelines with longer turns, or more speech")

    def render(self, plan: Plan) -> Example:
        stems = render_unmeasured(plan, source_files(plan, self._sources, self._materials.speech))
        return Example(
            mixture=from_pcm(stems["mixture"][: self._samples]),
            # Repeated, not padded: a mean over time then needs no mask, and any first part of it is an enrollment.
            sample=from_pcm(np.resize(stems["sample"], to_samples(self._materials.recipe.ranges.sample_s[1]))),
            target=from_pcm(stems["target"][: self._samples]),
            target_early=from_pcm(stems["target_early"][: self._samples]),
            target_absent=plan.target_absent,
            target_reader=plan.target_reader,
        )

    def _clip(self, seed: int, index: int, quota: str) -> Plan:
        """A build evens out its readers and levels over its items. Here chance does that."""
        pool = draw_pool(seed, index, quota, self._sides[quota], self._materials.recipe)
        cast = self._cast(seed, index, quota, pool[0].needs_s)
        return plan_pick(seed, Pick(index, "clip", quota, pool, pool[0], cast), self._materials)[0]

    def _cast(self, seed: int, index: int, quota: str, needs_s: Sequence[float]) -> Cast:
        """From a few readers of one subset, if they can play the parts: casting from thousands is slow."""
        rng, bank = stream(seed, index, "shortlist"), self._materials.speech
        subset = bank.subsets[draw_weighted(rng, {name: len(readers) for name, readers in bank.subsets.items()})]
        few = {subset[each].reader.id: subset[each] for each in rng.permutation(len(subset))[:SHORTLIST]}
        casting = Casting(dataclasses.replace(bank, readers=few), seed)
        return (casting if casting.can_cast(quota, needs_s) else Casting(bank, seed)).cast(index, quota, needs_s)

    def _sides_by_quota(self, timelines: Timelines) -> dict[str, list[tuple[Stretch, int]]]:
        """A quota that cannot be served is dropped, where a build would stop: `exclude` may leave few meetings."""
        bank, recipe = self._materials.speech, self._materials.recipe
        stretches, casting = stretches_of(timelines, recipe, long=False), Casting(bank, self._seed)
        sides, dropped = {}, []
        for quota in (quota for quota, share in self._shares.items() if share):
            try:
                # This count is met by one stretch.
                own = eligible_sides(quota, MOST_USES_OF_A_STRETCH, stretches, bank, casting)
                draw_pool(self._seed, 0, quota, own, recipe)
                sides[quota] = own
            except RightVoiceError:
                dropped.append(quota)
        if not sides:
            cause = (
                f"they have no 30 s two-speaker stretch that the readers can fill, for {', '.join(dropped)} examples"
            )
            raise RightVoiceError("timelines", cause, "Add timelines or speech")
        if dropped:
            notify(f"These sources and this recipe cannot fill the quotas {', '.join(dropped)}: the others share them.")
        return sides


def _in_pooled_room(plan: Plan, seed: int, number: int, materials: Materials) -> Plan:
    """The plan with its simulated sources moved to like positions in one of the pool's rooms. Measured ones stay."""
    rng = stream(seed, "room pool", plan.capture, number)
    recipe = replace(materials.recipe, shares=replace(materials.recipe.shares, measured_room=0))
    # With every source that any plan may have, so that the room is the same whichever this one needs.
    in_room = 2 if recipe.shares.second_bystander else 1
    room = place(rng, capture_named(plan.capture), 2, in_room, MOST_LAYERS, materials.rooms, recipe)
    talkers, bystanders = iter(room.talkers), iter(room.bystanders)

    def seat(voice: Voice) -> Rir:
        if voice.loudspeaker == "echo":
            return place_echo(rng, room.talkers[0], recipe)
        return next(bystanders if voice.role == "bystander" else talkers)

    return replace(
        plan,
        voices=tuple(_moved(voice, seat(voice)) for voice in plan.voices),
        background=tuple(_moved(layer, rir) for layer, rir in zip(plan.background, room.background, strict=False)),
    )


def _with_pooled_floors(plan: Plan) -> Plan:
    mixture, sample = (each and PooledFloor(**asdict(each)) for each in (plan.noise_floor, plan.sample.noise_floor))
    return replace(plan, noise_floor=mixture, sample=replace(plan.sample, noise_floor=sample))


def _moved(source: Placed, rir: Rir | None) -> Placed:
    if rir and isinstance(source.response, SimulatedRir):
        return replace(source, response=PooledRir(**asdict(rir)))
    return source
