"""What the user asked to run, and what that turns out to be once it is imported."""

import hashlib
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import Struct

from rightvoice.audio import SAMPLE_RATE
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.systems.command import OutputReader, command_system, parse_command
from rightvoice.systems.protocol import System
from rightvoice.systems.registry import find_system, function_system, unpickle_system

SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".jl", ".m", ".jar")
# Other files named in a command may be its logs, which change with every item.
MODEL_SUFFIXES = (".pt", ".pth", ".ckpt", ".onnx", ".safetensors", ".bin", ".tar", ".gz", ".yaml", ".yml", ".toml")


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A system with the user's changes to its defaults. It is small and picklable.

    Beside `command`, or a `pickled` file that holds the system, `spec` is only a name.
    With `skip_first`, the caller supplies the first stage's outputs.
    """

    spec: str | None = None
    command: str | None = None
    pickled: Path | None = None
    read_output: OutputReader | None = None
    settings: tuple[tuple[str, str], ...] = ()
    sample_rate: int | None = None
    chunk_s: float | None = None
    no_sample: bool = False
    threads: int = 1
    skip_first: bool = False
    folder: Path = field(default_factory=Path.cwd)

    @property
    def label(self) -> str:
        return self.spec or "--command"


class Identity(Struct, frozen=True, kw_only=True):
    """All that decides a system's outputs, as far as it can be seen. `files` has digests of its code and weights."""

    system: str
    version: str
    settings: dict[str, str]
    uses_sample: bool
    sample_rate: int
    chunk_s: float | None
    files: dict[str, str]
    first: "Identity | None"


class Traits(Struct, frozen=True, kw_only=True):
    """What the runner learns of a system without importing it."""

    name: str
    description: str
    licence: str | None
    identity: Identity

    @property
    def uses_sample(self) -> bool:
        stage: Identity | None = self.identity
        while stage and not stage.uses_sample:
            stage = stage.first
        return stage is not None


def resolve(choice: Choice) -> tuple[System, Traits]:
    """Import the system and apply the user's changes. Nothing is loaded yet."""
    settings = dict(choice.settings)
    if choice.command is not None:
        assert choice.read_output
        arguments = parse_command(choice.command)
        system = command_system(arguments, choice.sample_rate or SAMPLE_RATE, choice.read_output)
        named = [argument.rpartition("=")[2] for argument in arguments]
        sources = [arguments[0], *(name for name in named if name.endswith(SCRIPT_SUFFIXES + MODEL_SUFFIXES))]
        script = next((part for part in arguments if part.endswith(SCRIPT_SUFFIXES)), arguments[0])
        name = choice.spec or Path(script).stem
    else:
        found, source = unpickle_system(choice.pickled) if choice.pickled else find_system(choice.label)
        system = found if isinstance(found, System) else function_system(found, settings, choice.label)
        sources = [str(path) for path in (source, choice.pickled) if path]
        name = "-".join(part.removesuffix(".py") for part in re.split(r"[/\\]", choice.label)[-1].split(":"))
    if unknown := sorted(settings.keys() - _setting_names(system)):
        known = name_some(sorted(_setting_names(system))) or "none"
        raise RightVoiceError(f"--set {unknown[0]}", f"{choice.label} has no such setting", f"It has: {known}")
    system = replace(
        _with_settings(system, settings),
        sample_rate=choice.sample_rate or system.sample_rate,
        chunk_s=choice.chunk_s or system.chunk_s,
    )
    identity = _identity(system, choice.command or choice.label, sources, choice.no_sample)
    traits = Traits(name=system.name or name, description=system.description, licence=system.licence, identity=identity)
    return replace(system, first=None) if choice.skip_first else system, traits


def _setting_names(system: System) -> set[str]:
    return set(system.settings) | (_setting_names(system.first) if system.first else set())


def _with_settings(system: System, settings: dict[str, str]) -> System:
    return replace(
        system,
        settings={key: settings.get(key, default) for key, default in system.settings.items()},
        first=system.first and _with_settings(system.first, settings),
    )


def _identity(system: System, label: str, sources: list[str], no_sample: bool) -> Identity:
    digests = {Path(name).name: _file_digest(name) for name in (*sources, *map(str, system.settings.values()))}
    return Identity(
        system=label,
        version=system.version,
        settings={key: str(value) for key, value in system.settings.items()},
        uses_sample=system.uses_sample and not no_sample,
        sample_rate=system.sample_rate,
        chunk_s=system.chunk_s,
        files={name: digest for name, digest in digests.items() if digest},
        first=_identity(system.first, system.first.name, [], no_sample) if system.first else None,
    )


def _file_digest(name: str) -> str | None:
    try:
        if not (path := Path(name).expanduser()).is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    except (OSError, RuntimeError):  # A setting need not be a path at all.
        return None
