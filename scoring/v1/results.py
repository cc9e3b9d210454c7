"""A system's tallies on the published measures, with the tools that made them: from our scores, or from the set's.

Two values are alike only if their tools have the same name here, so a name holds all that changes a value.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, get_args

import msgspec
from msgspec import Meta, Struct, field

from rightvoice.dataset.build_folder import read_manifest
from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.published_set import REFETCH
from rightvoice.scoring.metrics.quality import ENCODERS
from rightvoice.scoring.store.records import Scores, Tallies
from rightvoice.scoring.v1.measures import ToolKind, activity_tallies, word_tallies

PROTOCOL = "v1"
THEIR_WHISPER = "large-v3"
THEIR_TOOLS: dict[ToolKind, str] = {
    "asr": f"openai-whisper {THEIR_WHISPER}, beam 5",
    "vad": "Silero",
    "embed": "ECAPA",
    "mos": "DNSMOS P.808",
}
# Our name for each of their controls.
CONTROLS = {"control_clean": "oracle", "control_mixture": "mixture", "control_silence": "silence"}

# Of several that a scoring has, the first gives its voice match.
_ENCODER_TITLES = {"ecapa": THEIR_TOOLS["embed"], "onnx": "CAM++", "resemblyzer": "Resemblyzer"}
_WHISPER_SIZE = re.compile(r"\b(?:(?:large-v3-)?turbo|large-v\d|(?:tiny|base|small|medium)(?:\.en)?)\b")

_Count = Annotated[int, Meta(ge=0, le=2**31)]


@dataclass(frozen=True)
class Results:
    """`tallies` are by item id, then by the keys of `MEASURES`."""

    name: str
    tools: Mapping[ToolKind, str]
    tallies: Mapping[str, Tallies]
    shipped: bool


class _Edits(Struct):
    sub: _Count
    deleted: _Count = field(name="del")
    ins: _Count
    n_ref: _Count


class _WrongVoice(Struct):
    count: _Count


class _Silence(Struct):
    words: _Count
    silent_s: Annotated[float, Meta(ge=0)]


class _Activity(Struct):
    tp: _Count
    fp: _Count
    fn: _Count


class _ShippedLine(Struct):
    """What we read of a line of the set's `scores/<system>.jsonl`."""

    id: str
    target_words_lost: _Edits | None = None
    wrong_voice_words: _WrongVoice | None = None
    talk_over_silence: _Silence | None = None
    activity_f1: _Activity | None = None
    voice_match: float | None = None
    quality: float | None = None
    adapters: dict[str, object] = {}


def own_results(scores: Scores) -> Results | None:
    """`None` for a scoring without them, as one without words is."""
    run = scores.run
    choices = {ENCODERS[one]: one for one in run.with_metrics if one in ENCODERS}
    encoder = next((name for name in _ENCODER_TITLES if name in choices), "")
    tallies = {
        item.id: {"voice_match" if key == choices.get(encoder) else key: tally for key, tally in item.v1.items()}
        for item in scores.items.values()
        if item.v1
    }
    if not tallies or run.signature.recogniser is None:
        return None
    recogniser, settings = run.signature.recogniser, run.signature.settings
    if supplied := settings.get("transcripts"):
        recogniser = f"supplied transcripts ({supplied})"
    elif settings.get("protocol") == PROTOCOL and (size := _WHISPER_SIZE.search(recogniser)):
        recogniser = _beam_whisper(size[0])
    tools: dict[ToolKind, str] = {**THEIR_TOOLS, "asr": recogniser, "embed": _ENCODER_TITLES.get(encoder, "none")}
    return Results(run.system, tools, tallies, shipped=False)


def shipped_names(build: Build) -> list[str]:
    """Systems first, and then controls."""
    files = build.shipped_scores.glob("[!.]*.jsonl") if build.shipped_scores else ()
    return sorted((path.stem for path in files), key=lambda name: (name in CONTROLS, name))


def shipped_results(build: Build, name: str) -> Results:
    """Of the items that this copy of the set has."""
    assert build.shipped_scores, "only a set with shipped scores has their names"
    path = build.shipped_scores / f"{name}.jsonl"
    lines = {line.id: line for line in read_manifest(path, _ShippedLine, REFETCH)}
    tallies = {item.id: _tallies(item, lines[item.id]) for item in build if item.id in lines}
    distinct = {msgspec.json.encode(line.adapters): line.adapters for line in lines.values()}
    return Results(name, {kind: _tool(kind, distinct.values(), path) for kind in get_args(ToolKind)}, tallies, True)


def _tallies(item: Item, line: _ShippedLine) -> Tallies:
    tallies: Tallies = {}
    if line.talk_over_silence:
        edits = line.target_words_lost or _Edits(0, 0, 0, 0)
        tallies |= word_tallies(
            item,
            edits=edits.sub + edits.deleted + edits.ins,
            target_words=edits.n_ref,
            wrong_voice=line.wrong_voice_words.count if line.wrong_voice_words else 0,
            silent_words=line.talk_over_silence.words,
            silent_s=line.talk_over_silence.silent_s,
        )
    if line.activity_f1:
        tallies |= activity_tallies(line.activity_f1.tp, line.activity_f1.fp, line.activity_f1.fn)
    means = {"voice_match": line.voice_match, "quality": line.quality}
    return tallies | {key: (value, 1.0) for key, value in means.items() if value is not None and math.isfinite(value)}


def _tool(kind: ToolKind, adapters: Iterable[Mapping[str, object]], path: Path) -> str:
    """A file whose lines differ gets a name of several tools, which is like no other."""
    names = {_named(kind, _text(one[kind]), _text(one.get("normalizer"))) for one in adapters if one.get(kind)}
    return " and ".join(sorted(names)) or f"a tool that {path.name} does not name"


def _named(kind: ToolKind, adapter: str, normaliser: str) -> str:
    """Their adapters' names and versions are free text. One that is not recognised stands as it is."""
    text = adapter.lower().replace("_", "-")
    if kind != "asr":
        return THEIR_TOOLS[kind] if THEIR_TOOLS[kind].split()[0].lower() in text else adapter
    if normaliser and not re.search("whisper|english", normaliser.lower()):
        return f"{adapter}, normalised by {normaliser}"
    size = _WHISPER_SIZE.search(text)
    if "faster" in text or not (size or "whisper" in text):
        return adapter
    return _beam_whisper(size[0] if size else THEIR_WHISPER)


def _text(adapter: object) -> str:
    parts = adapter.values() if isinstance(adapter, dict) else [adapter]
    return " ".join(str(part) for part in parts if part is not None)


def _beam_whisper(size: str) -> str:
    return THEIR_TOOLS["asr"].replace(THEIR_WHISPER, size)
