"""What a build takes from its sources, in any role. `selection.json` keeps it, also for items not yet rendered."""

import re
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import xxhash
from msgspec import Struct
from msgspec.structs import replace

from rightvoice.builder.blueprint import Blueprint
from rightvoice.dataset.manifest import MeasuredRir, Plan, Rir

FINGERPRINT_BYTES = 256_000


class Uses(Struct, frozen=True):
    """`files` are the fingerprints of the audio files, by which a copy is known under any name."""

    readers: list[str]
    meetings: list[str]
    rooms: list[str]
    noise: list[str]
    freesound: list[str] = []
    files: list[str] = []


def utterances_in(plans: Iterable[Plan]) -> set[str]:
    spoken = (phrases for plan in plans for phrases in (plan.sample.phrases, *(turn.phrases for turn in plan.turns)))
    return {phrase.utterance for phrases in spoken for phrase in phrases}


def clips_in(plans: Iterable[Plan]) -> set[str]:
    return {file for plan in plans for layer in (*plan.background, plan.sample.noise) if layer for file in layer.files}


def named_in(plans: Sequence[Plan]) -> Uses:
    """All that can be told without the sources."""
    return Uses(
        readers=sorted({each.reader for plan in plans for each in plan.voices} | {p.sample.reader for p in plans}),
        meetings=sorted({plan.timeline.meeting for plan in plans}),
        rooms=sorted({rir.room for rir in _measured_rirs(plans)}),
        noise=sorted(clips_in(plans)),
    )


def uses_of(blueprint: Blueprint) -> Uses:
    plans, sources, materials = blueprint.plans, blueprint.sources, blueprint.materials
    named = named_in(plans)
    paths = {sources.speech.root / materials.speech.recordings[each].utterance.file for each in utterances_in(plans)}
    if sources.rooms:
        paths |= {sources.rooms.root / rir.file for rir in _measured_rirs(plans)}
    if sources.noise:
        paths |= {sources.noise.root / file for file in named.noise}
    sounds = {freesound_id(materials.noise.clips[file].url) for file in named.noise}
    return replace(named, freesound=sorted(sounds - {""}), files=sorted(set(map(fingerprint, paths)) - {""}))


def freesound_id(url: str) -> str:
    """FSD50K, ESC-50 and others cut their clips from the same Freesound recordings.

    >>> freesound_id("https://freesound.org/s/68391/"), freesound_id("http://www.freesound.org/people/a/sounds/68391/")
    ('68391', '68391')
    """
    return match[1] if (match := re.search(r"freesound\.org/(?:.*/)?(?:s|sounds)/(\d+)", url)) else ""


def fingerprint(path: Path, sizes: Container[str] | None = None) -> str:
    """A file's size and a hash of its start. Empty if it is unreadable or, to save reading it, of none of `sizes`."""
    with suppress(OSError):
        size = str(path.stat().st_size)
        if sizes is None or size in sizes:
            with path.open("rb") as file:
                return f"{size}:{xxhash.xxh3_64_hexdigest(file.read(FINGERPRINT_BYTES))}"
    return ""


def _measured_rirs(plans: Iterable[Plan]) -> set[MeasuredRir]:
    rirs: list[Rir | None] = []
    for plan in plans:
        rirs += [voice.response for voice in plan.voices] + [layer.response for layer in plan.background]
    return {rir for rir in rirs if isinstance(rir, MeasuredRir)}
