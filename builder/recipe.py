"""The shares and ranges a build draws from, and the named recipes, and the TOML file that changes them."""

import math
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

import msgspec
import numpy as np
from msgspec import Meta, Struct, field

from rightvoice.dataset.captures import CAPTURES
from rightvoice.dataset.codecs import CODEC_FAMILIES
from rightvoice.errors import RightVoiceError
from rightvoice.formats.text import read_text

Name = TypeVar("Name", bound=str)
Share = Annotated[float, Meta(ge=0, le=1)]
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Range = tuple[float, float]
BackgroundKind = Literal["none", "noise", "music", "noise_and_music"]
# A live voice is in the room itself. The others come from a loudspeaker.
BystanderKind = Literal["tv", "phone", "echo", "live"]


class Quotas(Struct, frozen=True, forbid_unknown_fields=True):
    """The share of clips set aside for each case. The rest are drawn freely, so hard cases occur there too."""

    absent: Share = 121 / 1530
    target_alone: Share = 0.02
    heavy_overlap: Share = 0.12
    long_silence: Share = 0.10
    same_sex: Share = 0.10
    quiet_target: Share = 0.10

    def __post_init__(self) -> None:
        if sum(msgspec.structs.astuple(self)) > 1 + 1e-9:
            raise ValueError("the quotas add up to more than 1")


class Shares(Struct, frozen=True, forbid_unknown_fields=True):
    """The chance of each condition. `packet_loss` is among the items that have a codec, and `second_bystander` among
    those that have a first.

    `talk_over` is no chance: it is how much of every turn the other speaker talks through.
    """

    measured_room: Share = 0.25
    gain_control: Share = 0.35
    clipping: Share = 0.12
    packet_loss: Share = 0.45
    talk_over: Share = 0.0
    second_bystander: Share = 0.0


LIMITS: dict[str, Range] = {
    "near_over_far_db": (0, 40),
    "table_db": (-40, 40),
    "call_db": (-40, 40),
    "bystander_db": (-40, 20),
    "snr_db": (-20, 60),
    "input_level_db": (-60, -6),
    "rt60_s": (0.1, 2),
    "clipped_share": (0.0001, 0.2),
    "loss_rate": (0.001, 0.5),
    "opus_kbps": (12, 64),
    "sample_s": (3, 10),
    "sample_snr_db": (-10, 60),
    "long_s": (300, 600),
}


class Ranges(Struct, frozen=True, forbid_unknown_fields=True):
    """Lowest and highest values, drawn uniformly."""

    near_over_far_db: Range = (3.0, 15.0)
    table_db: Range = (-4.0, 4.0)
    call_db: Range = (-10.0, 10.0)
    bystander_db: Range = (-18.0, -6.0)
    snr_db: Range = (0.0, 25.0)
    input_level_db: Range = (-40.0, -20.0)
    rt60_s: Range = (0.15, 0.85)
    clipped_share: Range = (0.002, 0.02)
    loss_rate: Range = (0.01, 0.10)
    opus_kbps: Range = (12.0, 32.0)
    sample_s: Range = (3.0, 10.0)
    sample_snr_db: Range = (10.0, 20.0)
    long_s: Range = (300.0, 600.0)

    def __post_init__(self) -> None:
        for name, (least, most) in LIMITS.items():
            low, high = getattr(self, name)
            if not least <= low <= high <= most:
                raise ValueError(f"{name} must be [low, high] within {least} to {most}, not [{low}, {high}]")


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of weights replaces the default one whole, so `[capture] call = 1` means calls only."""

    quotas: Quotas = Quotas()
    shares: Shares = Shares()
    ranges: Ranges = Ranges()
    capture: dict[str, Weight] = field(
        default_factory=lambda: {"target_near": 0.3, "target_far": 0.2, "table": 0.3, "call": 0.2}
    )
    background: dict[BackgroundKind, Weight] = field(
        default_factory=lambda: {"none": 0.25, "noise": 0.45, "music": 0.15, "noise_and_music": 0.15}
    )
    bystander: dict[Literal["none", BystanderKind], Weight] = field(
        default_factory=lambda: {"none": 0.75, "tv": 0.15, "phone": 0.1}
    )
    codec: dict[str, Weight] = field(default_factory=lambda: {"none": 0.55, "opus": 0.21, "amr_nb": 0.12, "g711": 0.12})
    sample: dict[Literal["clean", "noisy", "phone"], Weight] = field(
        default_factory=lambda: {"clean": 0.7, "noisy": 0.15, "phone": 0.15}
    )

    def __post_init__(self) -> None:
        for name, known in (("capture", CAPTURES), ("codec", CODEC_FAMILIES)):
            if unknown := sorted(getattr(self, name).keys() - known.keys()):
                raise ValueError(f"[{name}] has no {unknown[0]!r}, only {', '.join(known)}")
        for name in ("capture", "background", "bystander", "codec", "sample"):
            if not any(getattr(self, name).values()):
                raise ValueError(f"[{name}] needs a weight above 0")

    @property
    def needs_rooms(self) -> bool:
        return self.shares.measured_room > 0

    @property
    def needs_noise(self) -> bool:
        return any(weight for kind, weight in self.background.items() if kind != "none") or bool(
            self.sample.get("noisy")
        )


NAMED_RECIPES = {
    "voice-agent": Recipe(
        quotas=Quotas(quiet_target=0),
        shares=Shares(gain_control=0.6),
        capture={"target_near": 1},
        bystander={"none": 0.2, "tv": 0.3, "echo": 0.5},
        codec={"none": 0.2, "opus": 0.5, "g711": 0.3},
    ),
    "overlap": Recipe(quotas=Quotas(target_alone=0, heavy_overlap=0, long_silence=0), shares=Shares(talk_over=0.9)),
}


def read_recipe(path: Path) -> Recipe:
    """A TOML file or, where there is no file of that name, a named recipe."""
    if str(path) in NAMED_RECIPES and not path.is_file():
        return NAMED_RECIPES[str(path)]
    if not path.exists() or path.is_dir():
        remedy = f"Give a TOML file, or one of {', '.join(NAMED_RECIPES)}"
        raise RightVoiceError(path, "it is neither a file nor a recipe's name", remedy)
    remedy = "Correct it; docs/building.md lists every key"
    try:
        tables = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        why = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise RightVoiceError(path, f"it is not TOML that can be read ({why})", remedy) from None
    _require_known_keys(path, tables)
    try:
        return msgspec.convert(tables, Recipe)
    except msgspec.ValidationError as error:
        raise RightVoiceError(path, f"it is not a valid recipe ({error})", remedy) from None


def _require_known_keys(path: Path, tables: Mapping[str, Any]) -> None:
    known = {"capture": tuple(CAPTURES), "codec": tuple(CODEC_FAMILIES)}
    for each in msgspec.structs.fields(Recipe):
        if each.name not in known:
            is_weights = get_origin(each.type) is dict
            known[each.name] = get_args(get_args(each.type)[0]) if is_weights else each.type.__struct_fields__
    for name, table in tables.items():
        if name not in known:
            home = next((f"Put it under [{each}]" for each in known if name in known[each]), None)
            remedy = home or f"Choose from {', '.join(sorted(known))}"
            raise RightVoiceError(path, f"a recipe has no table {name!r}", remedy)
        for key in table if isinstance(table, dict) else ():
            if key not in known[name]:
                raise RightVoiceError(path, f"[{name}] has no key {key!r}", f"Choose from {', '.join(known[name])}")


def draw_weighted(rng: np.random.Generator, weights: Mapping[Name, float]) -> Name:
    """One name, by weight. The order the weights were written in makes no difference."""
    names = sorted(name for name, weight in weights.items() if weight > 0)
    position = rng.random() * math.fsum(weights[name] for name in names)
    for name in names:
        position -= weights[name]
        if position < 0:
            break
    return name


def draw_uniform(rng: np.random.Generator, limits: Range, digits: int = 2) -> float:
    """Rounded, so that the manifest holds exactly the value that is rendered."""
    return round(float(rng.uniform(*limits)), digits)
