"""Importing what a user names as `module:name` or `path/to/file.py:name`."""

import importlib
import sys
from functools import reduce
from pathlib import Path

from rightvoice.errors import RightVoiceError


def import_named(spec: str) -> tuple[object, Path | None]:
    """The object, and its module's file. The current folder goes on the import path, and so does a named file's."""
    name, _, attribute = spec.rpartition(":")
    _search_first(Path.cwd())
    if name.endswith(".py"):
        path = Path(name).expanduser().absolute()
        if not path.is_file():
            raise RightVoiceError(path, "the file is missing", "Check the path before the colon")
        _search_first(path.parent)
        name = path.stem
    if not all(name.split(".")) or not attribute:
        raise RightVoiceError(spec, "it is not module:callable", "Write it like my_module:my_function")
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        remedy = "Install it, run from its folder, or give path/to/file.py:name"
        raise RightVoiceError(spec, f"there is no module {name} here or installed", remedy) from None
    source = getattr(module, "__file__", None)
    try:
        return reduce(getattr, attribute.split("."), module), Path(source) if source else None
    except AttributeError:
        raise RightVoiceError(spec, f"{source or name} has no {attribute}", "Check the name") from None


def _search_first(folder: Path) -> None:
    sys.path[:] = dict.fromkeys([str(folder), *sys.path])
