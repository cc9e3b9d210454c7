"""From what the user typed to a system: a built-in name, another package's entry point, or `module:callable`."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from rightvoice.errors import RightVoiceError
from rightvoice.system_info import CONTROL_NAMES
from rightvoice.systems.protocol import ModuleExtractor, System, is_torch_module
from rightvoice.util.extras import install_command, is_installed, require_extra
from rightvoice.util.user_code import import_named

ENTRY_POINT_GROUP = "rightvoice.systems"


@dataclass(frozen=True)
class BuiltIn:
    """`first` names the built-in that this one runs first. `needs` are settings that have no default.

    `opt_in_extra` is an extra that it can run without. Installing it lets `references` download the weights.
    """

    target: str
    extra: str | None = None
    first: str | None = None
    needs: tuple[str, ...] = ()
    opt_in_extra: str | None = None

    def how_to_install(self) -> str | None:
        """`None` when nothing is missing."""
        return install_command(self.extra) if self.extra and not is_installed(self.extra) else None


BUILT_INS = {
    "pitch-gate": BuiltIn("pitch_gate:PITCH_GATE"),
    "deepfilternet3": BuiltIn("deepfilternet:DEEPFILTERNET3", opt_in_extra="deepfilternet"),
    "open-voicefilter-lite": BuiltIn("voicefilter:VOICEFILTER_LITE", "voicefilter"),
    "usef-tfgridnet": BuiltIn("usef:USEF_TFGRIDNET", "usef", needs=("checkout", "checkpoint")),
    "wesep": BuiltIn("toolkits:WESEP", needs=("checkout", "model")),
    "espnet": BuiltIn("toolkits:ESPNET", needs=("model",)),
    "voxlock": BuiltIn("voxlock:VOXLOCK", "voxlock"),
    "separate-select": BuiltIn("separation.system:SEPARATE_SELECT", needs=("separator", "encoder")),
    "separate-select-tiger": BuiltIn("separation.system:SEPARATE_SELECT_TIGER", "tiger", needs=("checkout", "encoder")),
    "gate-campplus": BuiltIn("speaker_gate:CAMPPLUS", needs=("encoder",)),
    **{
        name: built_in
        for encoder in ("resemblyzer", "ecapa", "wavlm")
        for name, built_in in {
            f"gate-{encoder}": BuiltIn(f"speaker_gate:{encoder.upper()}", encoder),
            f"deepfilternet3-gate-{encoder}": BuiltIn(
                f"speaker_gate:DENOISED_{encoder.upper()}", encoder, first="deepfilternet3"
            ),
        }.items()
    },
}


def registered() -> dict[str, EntryPoint]:
    """Other packages' systems. They cannot take the name of a built-in or a control."""
    points = entry_points(group=ENTRY_POINT_GROUP)
    return {point.name: point for point in points if point.name not in (*BUILT_INS, *CONTROL_NAMES)}


def find_system(spec: str) -> tuple[System | Callable[..., Any], Path | None]:
    """The object that `spec` names, and its source file unless it is ours. This imports it."""
    if spec in BUILT_INS:
        if extra := BUILT_INS[spec].extra:
            require_extra(extra, spec)
        return resolve_name(f"rightvoice.systems.adapters.{BUILT_INS[spec].target}"), None
    if ":" in spec:
        return _import(spec)
    others = registered()
    if spec in others:
        return _import(f"{others[spec].module}:{others[spec].attr}")
    if spec in CONTROL_NAMES:
        raise RightVoiceError(spec, "a control needs no running", f"Use `rightvoice score --system {spec}`")
    close = get_close_matches(spec, [*BUILT_INS, *others], n=1)
    raise RightVoiceError(
        spec,
        "no system has this name" + (f" (did you mean {close[0]}?)" if close else ""),
        "See `rightvoice run --list`, or give module:callable or --command",
    )


def function_system(function: Callable[..., Any], settings: dict[str, str], spec: str) -> System:
    """A function with one positional parameter takes no sample. Settings become keyword arguments."""
    if inspect.isclass(function):
        raise RightVoiceError(spec, "it is a class", "Name an instance of it, a function or a rightvoice.System")
    bound = partial(function, **settings)
    uses_sample = _accepts(bound, 2)
    if not uses_sample and not _accepts(bound, 1):
        asked = ", ".join(("mixture", "sample", *(f"{key}=..." for key in settings)))
        raise RightVoiceError(spec, f"it cannot be called with ({asked})", "Change its parameters, or --set")
    extract = ModuleExtractor(function, settings) if is_torch_module(function) else bound
    return System(load=lambda **_: extract, uses_sample=uses_sample, settings=settings)


def _accepts(function: "partial[Any]", count: int) -> bool:
    try:
        signature = inspect.signature(getattr(function.func, "forward", function.func))
    except ValueError:  # Compiled functions may have no signature.
        return True
    try:
        signature.bind(*range(count), **function.keywords)
    except TypeError:
        return False
    return True


def _import(spec: str) -> tuple[System | Callable[..., Any], Path | None]:
    found, source = import_named(spec)
    if not (isinstance(found, System) or callable(found)):
        raise RightVoiceError(spec, f"it is {type(found).__name__}", "Name a function or a rightvoice.System")
    return found, source
