"""Keeps a build's readers, meetings, physical rooms and noise clips out of the sources of another set.

A thing is known by its name, also under another folder or in another format, and by its files' bytes. In doubt it goes:
one reader too few costs little, and one too many spoils a test.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from rightvoice.builder.blueprint import Request, make_blueprint
from rightvoice.builder.editions import edition_numbered
from rightvoice.builder.recipe import Recipe
from rightvoice.builder.uses import Uses, fingerprint, freesound_id, named_in, uses_of
from rightvoice.data_sources.folders import without_suffix
from rightvoice.data_sources.records import Noise, Rooms, Sources, Speech, Timelines, place_of
from rightvoice.dataset.build_folder import REBUILD, read_rows
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import SELECTION, BuildInfo
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import read_json
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify

# RTTMs name a meeting after one of its recordings, such as ES2002a.Mix-Headset.
AMI_MEETING = re.compile(r"(?<![a-z0-9])(?:es|is|ts|en|ib|in)\d{4}[a-e]?(?![a-z0-9])", re.IGNORECASE)


class _Selection(msgspec.Struct):
    uses: Uses | None = None


def without_build(sources: Sources, build: Build) -> Sources:
    """The sources without anything that the build uses, in any role, rendered or not. It says what is left."""
    uses, reason = _read_uses(build, sources), f"build {build.id} uses it"
    left = Sources(
        _speech_left(sources.speech, uses, reason),
        _timelines_left(sources.timelines, uses),
        sources.rooms and _rooms_left(sources.rooms, uses),
        sources.noise and _noise_left(sources.noise, uses, reason),
    )
    before, after = _counts(sources), _counts(left)
    summary = ", ".join(f"{after[name]:,} of {count:,} {name}" for name, count in before.items() if count)
    for name, flag in (("readers", "--speech"), ("meetings", "--timelines"), ("noise clips", "--noise")):
        if before[name] and not after[name]:
            cause = f"it uses all the {name} of these sources (left: {summary})"
            raise RightVoiceError(build.root, cause, f"Give other {name} with {flag}")
    no_rooms = " Every room will be simulated." if sources.rooms and not left.rooms else ""
    notify(f"Left without build {build.id}: {summary}.{no_rooms}")
    return left


def _counts(sources: Sources) -> dict[str, int]:
    return {
        "readers": len(sources.speech.readers),
        "meetings": len(sources.timelines.meetings),
        "measured rooms": len({room.place for room in sources.rooms.rooms}) if sources.rooms else 0,
        "noise clips": len(sources.noise.clips) if sources.noise else 0,
    }


def _speech_left(speech: Speech, uses: Uses, reason: str) -> Speech:
    copies = _copies(speech.root, (each.file for each in speech.utterances), uses)
    gone = _same_names([reader.id for reader in speech.readers], uses.readers)
    gone |= {each.reader for each in speech.utterances if each.file in copies}
    return replace(
        speech,
        readers=tuple(reader for reader in speech.readers if reader.id not in gone),
        utterances=tuple(each for each in speech.utterances if each.reader not in gone),
        left_out=speech.left_out | {f"reader {reader}": reason for reader in sorted(gone)},
    )


def _timelines_left(timelines: Timelines, uses: Uses) -> Timelines:
    def name(meeting: str) -> str:
        return match[0] if (match := AMI_MEETING.search(meeting)) else meeting

    gone = _same_names({name(each.id) for each in timelines.meetings}, map(name, uses.meetings))
    return replace(timelines, meetings=tuple(each for each in timelines.meetings if name(each.id) not in gone))


def _rooms_left(rooms: Rooms, uses: Uses) -> Rooms | None:
    copies = _copies(rooms.root, (file for room in rooms.rooms for file in room.files), uses)
    gone = _same_names({room.place for room in rooms.rooms}, map(place_of, uses.rooms))
    gone |= {room.place for room in rooms.rooms if copies.intersection(room.files)}
    kept = tuple(room for room in rooms.rooms if room.place not in gone)
    return replace(rooms, rooms=kept) if kept else None


def _noise_left(noise: Noise, uses: Uses, reason: str) -> Noise:
    files, sounds = [clip.file for clip in noise.clips], set(uses.freesound)
    names = _same_names(set(map(without_suffix, files)), map(without_suffix, uses.noise))
    gone = _copies(noise.root, files, uses)
    gone |= {
        each.file for each in noise.clips if without_suffix(each.file) in names or freesound_id(each.url) in sounds
    }
    kept = tuple(clip for clip in noise.clips if clip.file not in gone)
    return replace(noise, clips=kept, left_out=noise.left_out | dict.fromkeys(sorted(gone), reason))


def _same_names(ours: Collection[str], theirs: Iterable[str]) -> set[str]:
    """Those of `ours` that end with one of `theirs`, or the reverse, or that alone have its last part.

    >>> sorted(_same_names(["a/rain/1", "a/wind/1", "eval/77", "eval/78"], ["rain/1", "audio/77"]))
    ['a/rain/1', 'eval/77']
    """

    def endings(name: str) -> list[str]:
        parts = name.casefold().split("/")
        return ["/".join(parts[first:]) for first in range(len(parts))]

    whole = {name.casefold() for name in theirs}
    ends = {ending for name in whole for ending in endings(name)}
    own = {name: endings(name) for name in ours}
    lasts = Counter(each[-1] for each in own.values())
    return {
        name
        for name, each in own.items()
        if each[0] in ends or whole.intersection(each) or (lasts[each[-1]] == 1 and each[-1] in ends)
    }


def _copies(root: Path, files: Iterable[str], uses: Uses) -> set[str]:
    known, sizes = set(uses.files), {each.partition(":")[0] for each in uses.files}
    return {file for file in files if known and fingerprint(root / file, sizes) in known}


def _read_uses(build: Build, sources: Sources) -> Uses:
    if build.info is None:
        cause = "it was made elsewhere, and does not list its meetings, rooms and noise"
        raise RightVoiceError(build.root, cause, "Take its material out of the sources yourself")
    if uses := read_json(build.root / SELECTION, _Selection, REBUILD).uses:
        return uses
    if build.info.rendered == "all":
        return named_in(read_rows(build.root))
    if uses := _planned_again(build.info, sources):
        return uses
    cause = "an earlier release made this quick build, and did not list what its other items use"
    raise RightVoiceError(build.root, cause, f"{REBUILD}: it adds the list, and renders nothing")


def _planned_again(info: BuildInfo, sources: Sources) -> Uses | None:
    """`None` unless these are the very sources that the build was made from."""
    if info.sources["speech"].name != sources.speech.name:
        return None
    with suppress(RightVoiceError, msgspec.ValidationError):
        recipe = msgspec.structs.replace(msgspec.convert(info.recipe, Recipe), edition=edition_numbered(info.edition))
        request = Request(info.seed, info.counts.clips, info.counts.long, info.counts.swap_triples, recipe)
        blueprint = make_blueprint(request, sources, Workers())
        return uses_of(blueprint) if blueprint.info.build_id == info.build_id else None
    return None
