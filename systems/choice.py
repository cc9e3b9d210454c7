"""What the user asked to run, and what that turns out to be once it is imported."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import Struct, structs

from rightvoice.audio import SAMPLE_RATE, Samples, to_samples
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.system_info import SweepPoint
from rightvoice.systems.adapters.agent_filters import filter_system, names_a_filter
from rightvoice.systems.command import OutputReader, command_system, parse_command
from rightvoice.systems.identity import Identity, identity_of
from rightvoice.systems.objects import unpickle_system
from rightvoice.systems.protocol import System
from rightvoice.systems.registry import find_system, function_system

SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".jl", ".m", ".jar")
# Other files named in a command may be its logs, which change with every item.
MODEL_SUFFIXES = (".pt", ".pth", ".ckpt", ".onnx", ".safetensors", ".bin", ".tar", ".gz", ".yaml", ".yml", ".toml")


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A system with the user's changes to its defaults. It is small and picklable.

    Beside `command`, or a `pickled` file that holds the system, `spec` is only a name, and `fingerprint` tells
    one such object from another. `sample_s` is how much of the start of each enrollment it is given.
    """

    spec: str | None = None
    command: str | None = None
    pickled: Path | None = None
    fingerprint: str | None = None
    read_output: OutputReader | None = None
    settings: tuple[tuple[str, str], ...] = ()
    sample_rate: int | None = None
    chunk_s: float | None = None
    no_sample: bool = False
    sample_s: float | None = None
    threads: int = 1
    folder: Path = field(default_factory=Path.cwd)

    @property
    def label(self) -> str:
        return self.spec or "--command"

    def shortened(self, enrollment: Samples) -> Samples:
        return enrollment[: to_samples(self.sample_s)] if self.sample_s else enrollment


class SystemCard(Struct, frozen=True, kw_only=True):
    """What the runner learns of a system without importing it."""

    name: str
    description: str
    licence: str | None
    identity: Identity
    trained_on: tuple[str, ...] = ()
    sweep: SweepPoint | None = None

    @property
    def uses_sample(self) -> bool:
        stage: Identity | None = self.identity
        while stage and not stage.uses_sample:
            stage = stage.first
        return stage is not None


def resolve(choice: Choice) -> tuple[System, SystemCard]:
    """Import the system and apply the user's changes. Nothing is loaded yet."""
    settings = dict(choice.settings)
    system, sources, name = _found(choice, settings)
    if unknown := sorted(settings.keys() - _setting_names(system)):
        known = name_some(sorted(_setting_names(system))) or "none"
        raise RightVoiceError(unknown[0], f"{choice.label} has no such setting", f"It has: {known}")
    system = replace(
        _with_settings(system, settings),
        sample_rate=choice.sample_rate or system.sample_rate,
        chunk_s=choice.chunk_s or system.chunk_s,
    )
    identity = identity_of(system, choice.command or choice.label, sources, choice.no_sample)
    identity = structs.replace(identity, sample_s=choice.sample_s)
    if choice.fingerprint:
        identity = structs.replace(identity, files=identity.files | {"the function or object": choice.fingerprint})
    name = system.name or name
    card = SystemCard(
        name=f"{name}-sample-{choice.sample_s:g}s" if choice.sample_s else name,
        description=system.description,
        licence=system.licence,
        identity=identity,
        trained_on=_trained_on(system),
    )
    if choice.sample_s and not card.uses_sample:
        raise RightVoiceError("--sample-s", f"{name} is given no sample", "Leave it out")
    return system, card


def _found(choice: Choice, settings: dict[str, str]) -> tuple[System, list[str], str]:
    """The system, the names of the files that it is made of, and a name for it in case it has none."""
    rate = choice.sample_rate or SAMPLE_RATE
    if choice.command is not None:
        assert choice.read_output
        arguments = parse_command(choice.command, settings)
        named = [argument.rpartition("=")[2] for argument in arguments]
        sources = [arguments[0], *(name for name in named if name.endswith(SCRIPT_SUFFIXES + MODEL_SUFFIXES))]
        script = next((part for part in arguments if part.endswith(SCRIPT_SUFFIXES)), arguments[0])
        return command_system(arguments, settings, rate, choice.read_output), sources, choice.spec or Path(script).stem
    if choice.pickled:
        found, source = unpickle_system(choice.pickled)
    elif names_a_filter(choice.label):
        found, source = filter_system(choice.label, settings, rate)
    else:
        found, source = find_system(choice.label)
    system = found if isinstance(found, System) else function_system(found, settings, choice.label)
    name = "-".join(part.removesuffix(".py") for part in re.split(r"[/\\]", choice.label)[-1].split(":"))
    return system, [str(source)] if source else [], name


def _setting_names(system: System) -> set[str]:
    return set(system.settings) | (_setting_names(system.first) if system.first else set())


def _trained_on(system: System) -> tuple[str, ...]:
    own = (system.trained_on,) if isinstance(system.trained_on, str) else system.trained_on
    return tuple(dict.fromkeys((*(_trained_on(system.first) if system.first else ()), *map(str, own))))


def _with_settings(system: System, settings: dict[str, str]) -> System:
    return replace(
        system,
        settings={key: settings.get(key, default) for key, default in system.settings.items()},
        first=system.first and _with_settings(system.first, settings),
    )._configured()
