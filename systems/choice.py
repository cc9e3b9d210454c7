"""What the user asked to run, and what that turns out to be once it is imported."""

import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from msgspec import Struct, structs

from rightvoice.audio import SAMPLE_RATE, Samples, to_samples
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.systems.command import OutputReader, command_system, parse_command
from rightvoice.systems.digests import as_file, file_sha256
from rightvoice.systems.objects import unpickle_system
from rightvoice.systems.protocol import StreamingSystem, System
from rightvoice.systems.registry import find_system, function_system

SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".jl", ".m", ".jar")
# Other files named in a command may be its logs, which change with every item.
MODEL_SUFFIXES = (".pt", ".pth", ".ckpt", ".onnx", ".safetensors", ".bin", ".tar", ".gz", ".yaml", ".yml", ".toml")


@dataclass(frozen=True, kw_only=True)
class Choice:
    """A system with the user's changes to its defaults. It is small and picklable.

    Beside `command`, or a `pickled` file that holds the system, `spec` is only a name, and `fingerprint` tells
    one such object from another. `sample_s` is how much of the start of each enrollment it is given.
    With `skip_first`, the caller supplies the first stage's outputs.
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
    skip_first: bool = False
    folder: Path = field(default_factory=Path.cwd)

    @property
    def label(self) -> str:
        return self.spec or "--command"

    def shortened(self, enrollment: Samples) -> Samples:
        return enrollment[: to_samples(self.sample_s)] if self.sample_s else enrollment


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
    sample_s: float | None = None
    frame_s: float | None = None


class Traits(Struct, frozen=True, kw_only=True):
    """What the runner learns of a system without importing it.

    `former_identity` is the one that release 0.1.0 recorded. That had one digest for all files of one name;
    `namesakes_changed_at` is when the last of those that it missed was written, in seconds since the epoch.
    """

    name: str
    description: str
    licence: str | None
    identity: Identity
    former_identity: Identity
    namesakes_changed_at: float
    trained_on: tuple[str, ...] = ()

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
        sources = [str(source)] if source else []
        name = "-".join(part.removesuffix(".py") for part in re.split(r"[/\\]", choice.label)[-1].split(":"))
    if unknown := sorted(settings.keys() - _setting_names(system)):
        known = name_some(sorted(_setting_names(system))) or "none"
        raise RightVoiceError(f"--set {unknown[0]}", f"{choice.label} has no such setting", f"It has: {known}")
    system = replace(
        _with_settings(system, settings),
        sample_rate=choice.sample_rate or system.sample_rate,
        chunk_s=choice.chunk_s or system.chunk_s,
    )
    identity, former_identity = (
        structs.replace(
            _identity(system, choice.command or choice.label, sources, choice.no_sample, by_base_name),
            sample_s=choice.sample_s,
        )
        for by_base_name in (False, True)
    )
    if choice.fingerprint:
        identity = structs.replace(identity, files=identity.files | {"the function or object": choice.fingerprint})
    name = system.name or name
    traits = Traits(
        name=f"{name}-sample-{choice.sample_s:g}s" if choice.sample_s else name,
        description=system.description,
        licence=system.licence,
        identity=identity,
        former_identity=identity if choice.pickled else former_identity,
        namesakes_changed_at=_namesakes_changed_at(system, sources),
        trained_on=_trained_on(system),
    )
    if choice.sample_s and not traits.uses_sample:
        raise RightVoiceError("--sample-s", f"{name} is given no sample", "Leave it out")
    return replace(system, first=None) if choice.skip_first else system, traits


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
    )._as_set()


def _identity(system: System, label: str, sources: list[str], no_sample: bool, by_base_name: bool) -> Identity:
    """A file is known by its base name, so that a project can move, unless another of the system's files shares it."""
    names = _file_names(system, sources)
    counts = Counter(Path(name).name for name in set(names))
    keys = [Path(name).name if by_base_name or counts[Path(name).name] == 1 else name for name in names]
    digests = dict(zip(keys, map(file_sha256, names), strict=True))
    return Identity(
        system=label,
        version=system.version,
        settings={key: str(value) for key, value in system.settings.items()},
        uses_sample=system.uses_sample and not no_sample,
        sample_rate=system.sample_rate,
        chunk_s=system.chunk_s,
        frame_s=float(system.frame_s) if isinstance(system, StreamingSystem) else None,
        files={name: digest[:16] for name, digest in digests.items() if digest},
        first=_identity(system.first, system.first.name, [], no_sample, by_base_name) if system.first else None,
    )


def _file_names(system: System, sources: list[str]) -> list[str]:
    return [*sources, *map(str, system.settings.values())]


def _namesakes_changed_at(system: System, sources: list[str]) -> float:
    names = _file_names(system, sources)
    missed = set(names) - set({Path(name).name: name for name in names}.values())
    times = [path.stat().st_mtime for name in missed if (path := as_file(name))]
    return max([*times, _namesakes_changed_at(system.first, []) if system.first else 0.0])
