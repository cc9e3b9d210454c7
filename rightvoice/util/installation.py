"""How this copy of rightvoice was installed, and so which command adds an extra to it.

No command names `rightvoice` as a package. It is not on PyPI, where that name could be a stranger's.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib.metadata import Distribution, distributions
from pathlib import Path
from urllib.parse import urlsplit

from packaging.requirements import Requirement


@dataclass(frozen=True)
class Installation:
    """`project` is the clone, if `uv sync` keeps this environment for it. `declared` is from the package's metadata."""

    by_uv: bool = False
    project: Path | None = None
    extras: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()

    def requirements(self, extra: str) -> list[str] | None:
        """What the extra brings on this platform. `None` if the package was installed before it had that extra."""
        if extra not in self.extras:
            return None
        optional = [each for each in map(Requirement, self.declared) if each.marker and "extra" in str(each.marker)]
        wanted = [each for each in optional if each.marker and each.marker.evaluate({"extra": extra})]
        return [str(each).partition(";")[0] for each in wanted]

    def command_for(self, extra: str) -> str:
        if self.project:
            elsewhere = "" if Path.cwd().is_relative_to(self.project) else f" --project {_quoted(self.project)}"
            return f"uv sync --inexact --extra {extra}{elsewhere}"
        install = f"uv pip install --python {_quoted(sys.executable)}" if self.by_uv else f"{_python()} -m pip install"
        # Naming the extra's own packages works wherever the clone has gone, and leaves rightvoice as it is.
        wanted = self.requirements(extra) or [f".[{extra}]"]
        return " ".join([install, *(f'"{each}"' for each in wanted)])


@cache
def find() -> Installation:
    # A clone on the path may also hold an .egg-info folder, left by building. It has no INSTALLER.
    package = next((each for each in distributions(name="rightvoice") if each.read_text("INSTALLER")), None)
    if package is None:
        return Installation()
    by_uv = (package.read_text("INSTALLER") or "").strip() == "uv"
    extras = tuple(package.metadata.get_all("Provides-Extra") or ())
    return Installation(by_uv, _synced_project(package) if by_uv else None, extras, tuple(package.requires or ()))


def _synced_project(package: Distribution) -> Path | None:
    from urllib.request import url2pathname

    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if not origin.get("dir_info", {}).get("editable"):
        return None
    clone = Path(url2pathname(urlsplit(origin["url"]).path)).resolve()
    environment = clone / os.environ.get("UV_PROJECT_ENVIRONMENT", ".venv")
    return clone if environment.resolve() == Path(sys.prefix).resolve() else None


def _python() -> str:
    """This interpreter, by its short name if that finds it."""
    found = shutil.which("python")
    return "python" if found and Path(found).parent == Path(sys.executable).parent else _quoted(sys.executable)


def _quoted(path: str | Path) -> str:
    return subprocess.list2cmdline([path]) if sys.platform == "win32" else shlex.quote(str(path))
