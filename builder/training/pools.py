"""What examples share for speed. Simulating an example's own room would cost several times all the rest of it."""

from typing import TypeVar

from msgspec.structs import asdict, replace

from rightvoice.builder.plan.items import LAYERS, Materials
from rightvoice.builder.plan.placement import place, place_echo
from rightvoice.builder.render.noise_floor import PooledFloor
from rightvoice.builder.render.rooms import PooledRir
from rightvoice.dataset.captures import capture_named
from rightvoice.dataset.manifest import BackgroundLayer, Plan, Rir, SimulatedRir, Voice
from rightvoice.util.streams import stream

ROOMS_PER_CAPTURE = 64
MOST_LAYERS = max(map(len, LAYERS.values()))

Placed = TypeVar("Placed", Voice, BackgroundLayer)


def in_pooled_room(plan: Plan, seed: int, number: int, materials: Materials) -> Plan:
    """The plan with its simulated sources moved to like positions in one of the pool's rooms. Measured ones stay."""
    rng = stream(seed, "room pool", plan.capture, number)
    recipe = replace(materials.recipe, shares=replace(materials.recipe.shares, measured_room=0))
    # With every source that any plan may have, so that the room is the same whichever this one needs.
    room = place(rng, capture_named(plan.capture), 2, True, MOST_LAYERS, materials.rooms, recipe)
    echo = any(voice.loudspeaker == "echo" for voice in plan.voices)
    bystander = place_echo(rng, room.talkers[0], recipe) if echo else room.bystander
    return replace(
        plan,
        voices=tuple(
            _moved(voice, bystander if voice.role == "bystander" else room.talkers[seat])
            for seat, voice in enumerate(plan.voices)
        ),
        background=tuple(_moved(layer, rir) for layer, rir in zip(plan.background, room.background, strict=False)),
    )


def with_pooled_floors(plan: Plan) -> Plan:
    mixture, sample = (each and PooledFloor(**asdict(each)) for each in (plan.noise_floor, plan.sample.noise_floor))
    return replace(plan, noise_floor=mixture, sample=replace(plan.sample, noise_floor=sample))


def _moved(source: Placed, rir: Rir | None) -> Placed:
    if rir and isinstance(source.response, SimulatedRir):
        return replace(source, response=PooledRir(**asdict(rir)))
    return source
