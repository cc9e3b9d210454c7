"""Keeps a build's readers, meetings, physical rooms and noise clips out of the sources of another set.

`selection.json` lists what a build uses, in any role, also for items not yet rendered. A thing is known by its name,
also under another folder or in another format, and by its files' bytes. In doubt it goes: one reader too few costs
little, and one too many spoils a test.
"""

import re
from collections import Counter
from collections.abc import Collection, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import xxhash
from msgspec import Struct

from rightvoice.builder.blueprint import Blueprint
from rightvoice.data_sources.folders import without_suffix
from rightvoice.data_sources.records import Noise, Rooms, Sources, Speech, Timelines, place_of
from rightvoice.dataset.build_folder import REBUILD, read_rows
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import SELECTION, MeasuredRir, Plan, Rir
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import read_json
from rightvoice.util.progress import notify

FINGERPRINT_BYTES = 256_000

# RTTMs name a meeting after one of its recordings, such as ES2002a.Mix-Headset.
AMI_MEETING = re.compile(r"(?<![a-z0-9])(?:es|is|ts|en|ib|in)\d{4}[a-e]?(?![a-z0-9])", re.IGNORECASE)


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


def _named_in(plans: Sequence[Plan]) -> Uses:
    """All that can be told without the sources."""
    return Uses(
        readers=sorted({each.reader for plan in plans for each in plan.voices} | {p.sample.reader for p in plans}),
        meetings=sorted({plan.timeline.meeting for plan in plans}),
        rooms=sorted({rir.room for rir in _measured_rirs(plans)}),
        noise=sorted(clips_in(plans)),
    )


def uses_of(blueprint: Blueprint) -> Uses:
    plans, sources, materials = blueprint.plans, blueprint.sources, blueprint.materials
    named = _named_in(plans)
    paths = {sources.speech.root / materials.speech.recordings[each].utterance.file for each in utterances_in(plans)}
    if sources.rooms:
        paths |= {sources.rooms.root / rir.file for rir in _measured_rirs(plans)}
    if sources.noise:
        paths |= {sources.noise.root / file for file in named.noise}
    sounds = {_freesound_id(materials.noise.clips[file].url) for file in named.noise}
    return msgspec.structs.replace(
        named, freesound=sorted(sounds - {""}), files=sorted(set(map(_fingerprint, paths)) - {""})
    )


def _freesound_id(url: str) -> str:
    """FSD50K, ESC-50 and others cut their clips from the same Freesound recordings.

    >>> _freesound_id("https://freesound.org/s/68391/"), _freesound_id("http://www.freesound.org/people/a/sounds/68391/")
    ('68391', '68391')
    """
    return match[1] if (match := re.search(r"freesound\.org/(?:.*/)?(?:s|sounds)/(\d+)", url)) else ""


def _fingerprint(path: Path, sizes: Container[str] | None = None) -> str:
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


class _Selection(Struct):
    uses: Uses | None = None


def without_build(sources: Sources, build: Build) -> Sources:
    """The sources without anything that the build uses, in any role, rendered or not. It says what is left."""
    return _without(sources, build, _read_uses(build))


def without_what_is_known(sources: Sources, build: Build) -> Sources:
    """As `without_build`, also for a set that we did not build. Of such a set, only the readers are known."""
    if build.made_by == "build":
        return without_build(sources, build)
    notify(f"{build.root} does not list its meetings, rooms and noise, so only its readers are kept out.")
    readers = {reader for item in build for reader in (item.target_reader, *item.partner_readers) if reader}
    readers |= {turn.reader for item in build for turn in item.turns}
    return _without(sources, build, Uses(sorted(readers), [], [], []))


def _without(sources: Sources, build: Build, uses: Uses) -> Sources:
    reason = f"build {build.id} uses it"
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
        each.file for each in noise.clips if without_suffix(each.file) in names or _freesound_id(each.url) in sounds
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
    return {file for file in files if known and _fingerprint(root / file, sizes) in known}


def _read_uses(build: Build) -> Uses:
    if build.info is None:
        cause = "it was made elsewhere, and does not list its meetings, rooms and noise"
        raise RightVoiceError(build.root, cause, "Take its material out of the sources yourself")
    if uses := read_json(build.root / SELECTION, _Selection, REBUILD).uses:
        return uses
    if build.info.rendered == "all":
        return _named_in(read_rows(build.root))
    cause = "the first release made this quick build, and did not list what its other items use"
    raise RightVoiceError(build.root, cause, "Finish it with that release, commit 82e8720, by leaving out --quick")
