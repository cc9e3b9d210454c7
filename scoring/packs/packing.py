"""Making a pack of a system's scores, with nothing in it of the machine that made them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.packs.pack_file import Pack, hashes_digest, write_pack
from rightvoice.scoring.stats.coverage import coverage, scope_of
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import Run, Scores
from rightvoice.scoring.store.stems import why_stale

# An error's own text may be a traceback, with paths and lines of a private system.
_FAILED = "it failed where it was packed"
_FOLDERS = re.compile(
    r"""(?: file:/+
          | (?<![\w./\\-]) (?:[A-Za-z]:|~\w*|\.\.) [/\\]+   # a drive, a home or a parent
          | (?<![\w.:/\\-]) [/\\]+ (?=\S)                   # a root
          | (?<=\w:) / (?!/)                                # a root after `onnx:`, but not a URL's host
        ) (?:[^/\\\n"'`,;=()]*[/\\])*                       # folders, whose names may have spaces
    """,
    re.VERBOSE,
)


def pack_scores(build: Build, root: Path, name: str, out: Path) -> Pack:
    scores = folders.load_scores(root, name)
    if stale := why_stale(build, root, scores):
        raise RightVoiceError(name, stale, "Name the set that it was scored on with --build, or score it again")
    scores = within(build, scores)
    items = tuple(replace(item, error=_FAILED) if item.error else item for item in scores.items.values())
    pack = Pack(
        run=_without_paths(scores.run),
        audio={item.id: hashes_digest(build[item.id]) for item in items},
        measured={item.id: measured for item in items if (measured := build[item.id].measured)},
        items=items,
    )
    write_pack(out, pack)
    return pack


def within(build: Build, scores: Scores) -> Scores:
    """The scores of the items that this copy of the build has, which may be the quick subset, tied to no folder."""
    run = scores.run
    scope = "quick" if scope_of(build, quick=False) == "quick" else run.scope
    items = {item.id: scores.items[item.id] for item in build.select(quick=scope == "quick") if item.id in scores.items}
    run = replace(run, scope=scope, outputs=None, work_id=None, item_count=None, items_digest=None)
    return Scores(replace(run, missing=coverage(build, Scores(run, items), quick=False).missing), items)


def _without_paths(run: Run) -> Run:
    info = run.info and replace(run.info, failures=dict.fromkeys(run.info.failures, _FAILED))
    # Format 1 quoted errors in the warnings of a partial run. Its flags remain, and a report says what is missing.
    warnings = () if run.missing and run.format_version == 1 else run.warnings
    fields = msgspec.to_builtins(replace(run, info=info, warnings=warnings))
    return replace(msgspec.convert(_file_names_only(fields), Run), signature=run.signature)


def _file_names_only(value: Any) -> Any:
    """
    >>> _file_names_only({"a": ["model=/home/Jo Smith/nets/v2.onnx, org/net", "at https://a.org/b, in / out"]})
    {'a': ['model=v2.onnx, org/net', 'at https://a.org/b, in / out']}
    """
    if isinstance(value, str):
        return _FOLDERS.sub("", value)
    if isinstance(value, dict):
        return {_file_names_only(key): _file_names_only(each) for key, each in value.items()}
    return [_file_names_only(each) for each in value] if isinstance(value, Sequence) else value
