"""What an imported set says about itself: its id, its counts, and what a reader of its scores should know."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from importlib.metadata import version
from statistics import median

from rightvoice import __version__
from rightvoice.builder.recorded.channels import Channels
from rightvoice.builder.recorded.excerpts import CallSide
from rightvoice.builder.recorded.spans import spans_of
from rightvoice.builder.turn_taking import total_s
from rightvoice.data_sources.recordings.records import DETAILS, Detail, Recordings
from rightvoice.dataset.manifest import Counts
from rightvoice.dataset.trials import IMPORT_FORMAT_VERSION, Crosstalk, ImportInfo, Trial
from rightvoice.errors import counted, name_some
from rightvoice.util.files import digest

NOTABLE_CROSSTALK_DB = -20.0
_NOT_A_NAME = re.compile(r"(speaker|spk|s)[ _-]?\d\d?|[a-d0-3]|agent|caller|customer|client|user", re.IGNORECASE)


def import_info(
    found: Recordings,
    rows: Sequence[Trial],
    channels: Mapping[str, Channels],
    request: str,
    language: str,
) -> ImportInfo:
    plain, used = [row for row in rows if not row.swap], {row.recording for row in rows}
    stems = "target" in rows[0].hashes
    leaks_db = [level for name in used & set(channels) for level in channels[name].crosstalk_db.values() if stems]
    # Turns that the VAD found are labels too.
    least: Detail = "activity" if rows[0].labels else "none"
    return ImportInfo(
        format_version=IMPORT_FORMAT_VERSION,
        build_id=f"imported-{digest(rows, language, length=10)}",
        request=request,
        source=found.title,
        language=language,
        labels=max(
            min((each.detail for each in found.recordings if each.id in used), key=DETAILS.index),
            least,
            key=DETAILS.index,
        ),
        stems=stems,
        global_speakers=found.global_speakers,
        recordings=len(used),
        speakers=len({reader for row in rows for reader in (row.target_reader, *row.partner_readers)}),
        counts=Counts(
            clips=sum(row.kind == "clip" for row in rows),
            long=sum(row.kind == "long" for row in rows),
            absent=sum(row.target_absent for row in plain),
            quick=sum(row.quick for row in rows),
            swap_triples=(len(rows) - len(plain)) // 3,
        ),
        left_out=len(found.left_out),
        crosstalk=Crosstalk(len(leaks_db), round(median(leaks_db), 1), max(leaks_db)) if leaks_db else None,
        notes=found.notes,
        versions={"rightvoice": __version__} | {name: version(name) for name in ("av", "soundfile", "soxr")},
    )


def side_notes(sides: Mapping[str, CallSide], *, labelled: bool) -> Iterator[str]:
    """Of a set whose target is one channel alone."""
    excerpts = [excerpt for side in sides.values() for excerpt in side.excerpts]
    speech_s = sum(total_s(spans_of(excerpt.labels)) for excerpt in excerpts)
    yield (
        f"The target is one side of each call, in {counted(len(excerpts), 'excerpt')} with {speech_s / 60:.1f} min of "
        f"speech. Its turns are from {'the labels' if labelled else 'Silero VAD'}."
    )
    unseen = "" if labelled else ", or a second voice of their loudness and pitch,"
    yield (
        "Long silence, music and fainter voices in the caller's pauses were left out. Sound under the caller's own "
        f"speech{unseen} cannot be detected, and counts as the caller: listen to the untouched items."
    )


def speaker_notes(
    found: Recordings, every_row: Sequence[Trial], surveyed: Mapping[str, Channels], targets: Sequence[str]
) -> Iterator[str]:
    """Of a set in which each speaker is the target in turn."""
    rows, stems = [row for row in every_row if not row.swap], "target" in every_row[0].hashes
    channels = {name: surveyed[name] for name in sorted({row.recording for row in rows})}
    if targets and not found.published and any(own.uses for own in channels.values()):
        yield (
            "The other side of each call is mixed in, so this set tests removing that side. "
            "To test removing a voice or a TV behind the target, import their side alone with --channel and --add."
        )
    present = [row for row in rows if not row.target_absent]
    if same := sum(row.sample_source == "same recording" for row in present):
        yield (
            f"In {same} of {counted(len(present), 'trial')} with a target, the sample is cut from the same recording. "
            "It then shares the target's microphone and room, which makes the task easier."
        )
    if len(present) == len(rows) and not found.published:
        flag = (
            "" if found.global_speakers else " If a name means one person in every recording, pass --global-speakers."
        )
        yield f"There are no absent trials or swap triples, since nobody is known not to be in a recording.{flag}"
    seen_in = Counter(
        speaker for each in found.recordings for speaker in each.speakers if _NOT_A_NAME.fullmatch(speaker)
    )
    if found.own and found.global_speakers and (doubtful := sorted(name for name in seen_in if seen_in[name] > 1)):
        yield (
            f"Each of the names {name_some(doubtful, 4)} is taken for one person in every recording. If it is not, "
            "samples are of the wrong voice: import again without --global-speakers."
        )
    leaky = [
        name for name, own in channels.items() if max(own.crosstalk_db.values(), default=-200) > NOTABLE_CROSSTALK_DB
    ]
    if stems and leaky:
        yield (
            f"In {name_some(leaky, 4)}, a channel is less than {-NOTABLE_CROSSTALK_DB:g} dB quieter while only the "
            "others talk. What it holds then counts as the target, so even a perfect system is marked down there."
        )
    if mixed := [name for name, own in channels.items() if own.count > 1 and not own.uses]:
        yield f"The channels of {name_some(mixed, 4)} are not one for each speaker, and were averaged."
    untold = [each.id for each in found.recordings if each.id in channels and each.detail == "activity"]
    if 0 < len(untold) < len(channels):
        yield f"The labels of {name_some(untold, 4)} have no text, though others have."
    worded = [label for row in present for label in row.labels if label.role == "target" and label.text is not None]
    speech_s = sum(label.end_s - label.start_s for label in worded)
    if (wordless_s := sum(label.end_s - label.start_s for label in worded if not label.text)) > speech_s / 20:
        yield f"{wordless_s / speech_s:.0%} of the targets' speech has no text, so words heard there count as errors."
