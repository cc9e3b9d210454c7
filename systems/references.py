"""Which reference systems can run here, and with what settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rightvoice.errors import RightVoiceError
from rightvoice.systems.choice import Choice
from rightvoice.systems.controls import CONTROLS
from rightvoice.systems.registry import BUILT_INS
from rightvoice.util.extras import can_install, install_command, is_installed


@dataclass(frozen=True)
class ReferencePlan:
    """`wanted` names controls too. `left_out` says how to get the systems that are not among the `choices`."""

    wanted: tuple[str, ...]
    choices: tuple[Choice, ...]
    left_out: dict[str, str]


def plan_references(only: Sequence[str], settings: Mapping[str, str]) -> ReferencePlan:
    """`settings` are keyed `system.key`. With no names in `only`, everything that is installed is wanted."""
    known = (*CONTROLS, *BUILT_INS)
    for name in only:
        if name not in known:
            raise RightVoiceError(f"--only {name}", "it is no reference system", f"Choose from {', '.join(known)}")
    for key in settings:
        if key.rpartition(".")[0] not in BUILT_INS:
            raise RightVoiceError(
                f"--set {key}", "it is not SYSTEM.KEY=VALUE", "Write it like --set deepfilternet3.weights=FILE"
            )
    choices: dict[str, Choice] = {}
    left_out = {}
    for name in (name for name in only or known if name in BUILT_INS):
        if reason := _why_not(name, settings) or (not only and _why_not_opted_in(name, settings)):
            if only:
                raise RightVoiceError(name, "it cannot run yet", f"It is {reason}")
            left_out[name] = reason
            continue
        # A chain takes the settings that were given for its first stage, too.
        own = _settings_of(BUILT_INS[name].first or name, settings) | _settings_of(name, settings)
        choices[name] = Choice(spec=name, settings=tuple(own.items()))
    return ReferencePlan(tuple(only or known), tuple(choices.values()), left_out)


def _settings_of(name: str, settings: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix(f"{name}."): value for key, value in settings.items() if key.startswith(f"{name}.")}


def _why_not_opted_in(name: str, settings: Mapping[str, str]) -> str | None:
    stage = BUILT_INS[name].first or name
    extra = BUILT_INS[stage].opt_in_extra
    if extra and not _settings_of(stage, settings) and not is_installed(extra):
        if not can_install(extra):
            return "left out unless asked for, since it downloads its weights: name it with --only"
        return f"not installed: run `{install_command(extra)}`, or name it with --only"
    return None


def _why_not(name: str, settings: Mapping[str, str]) -> str | None:
    built_in = BUILT_INS[name]
    lacking = " ".join(f"--set {name}.{key}=PATH" for key in built_in.needs if f"{name}.{key}" not in settings)
    if command := built_in.how_to_install():
        return f"not installed: run `{command}`" + (f", then pass {lacking}" if lacking else "")
    return f"waiting for your own files: pass {lacking}" if lacking else None
