"""Which labelled recordings can be used, and whether a set has stems. All of its trials have them, or none."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from rightvoice.builder.recorded.channels import MUCH_UNLABELLED_S, Channels, placed_tracks
from rightvoice.builder.recorded.spans import spans_of
from rightvoice.builder.turn_taking import total_s
from rightvoice.data_sources.recordings.records import LabelledRecording, LeftOut, Recordings
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.util.files import digest

# An excerpt often ends inside a word or a segment, and a last label is rounded up.
_LATE_START_S, _LATE_END_S = 0.5, 5.0


def screened(found: Recordings, channels: Mapping[str, Channels]) -> Recordings:
    """Without the recordings whose labels and sound disagree. The rest have the tracks that their survey chose."""
    recordings, left_out, refused = [], list(found.left_out), list[LeftOut]()
    for recording in _with_conversations(found.recordings):
        own = channels[recording.id]
        unused = recording.tracks if own.by_legs else recording.legs
        why = "its legs are used in its place" if own.by_legs else f"it is not one side of {recording.id}"
        left_out += [LeftOut(track.path.name, "", why) for track in unused]
        try:
            recording = _within_audio(replace(recording, tracks=placed_tracks(recording, own), legs=()), own.duration_s)
        except RightVoiceError as error:
            if found.own:
                raise
            refused.append(LeftOut(recording.id, "", error.cause))
            continue
        if own.disagreement:
            refused.append(LeftOut(recording.id, "", own.disagreement + _lengths(own)))
        else:
            recordings.append(recording)
    if not recordings:
        raise RightVoiceError(refused[0].recording, refused[0].reason, "Mend the labels or the audio")
    notes = (*found.notes, *refusal_note(refused, len(found.recordings)))
    return replace(found, recordings=tuple(recordings), left_out=(*left_out, *refused), notes=notes)


def refusal_note(refused: Sequence[LeftOut], total: int) -> list[str]:
    if not refused:
        return []
    first = refused[0]
    return [f"Left out: {len(refused)} of {counted(total, 'recording')}. {first.recording}: {first.reason}."]


def with_stems_or_without(
    found: Recordings, channels: Mapping[str, Channels], targets: Sequence[str], *, mix_down: bool
) -> tuple[Recordings, bool]:
    """A set has stems if, in at least half of its recordings, each target has a channel to themselves."""
    wanted = {each.id: set(each.named(targets)) for each in found.recordings}
    apart = {name for name in wanted if channels[name].uses and wanted[name] <= channels[name].alone}
    stems = not mix_down and 2 * len(apart) >= len(wanted)
    kept, left_out = [], list(found.left_out)
    for recording in found.recordings:
        own = channels[recording.id]
        files = list(dict.fromkeys(track.path for track in recording.tracks if track.use == "channel"))
        if len(files) > 1 and not (own.uses or mix_down or stems):
            cause = f"{name_some(files, 4)} all fit this name, but by the labels they are not one for each speaker"
            in_step = "Keep one of them, or pass --mix-down to mix them"
            raise RightVoiceError(recording.id, cause + _lengths(own), "Keep one of them" if _lengths(own) else in_step)
        if not stems:
            kept.append(recording)
        elif own.alone:
            unscored = (*recording.unscored, *(span for use in own.uses or () for span in use.unlabelled_speech))
            sharing = frozenset(recording.speakers) - own.alone
            kept.append(replace(recording, unscored=unscored, sharing_a_channel=sharing))
        else:
            reason = "it has no channel for each speaker, as the others have; --mix-down would keep it"
            left_out.append(LeftOut(recording.id, "", reason))
    notes = (*found.notes, *_sound_notes(kept, channels, stems))
    return replace(found, recordings=tuple(kept), left_out=tuple(left_out), notes=notes), stems


def _sound_notes(
    recordings: Sequence[LabelledRecording], channels: Mapping[str, Channels], stems: bool
) -> Iterator[str]:
    """What the survey found and did, which a reader of the scores should know."""
    own = {each.id: channels[each.id] for each in recordings}
    if late := [f"{name} ({max(each.late_s):.1f} s)" for name, each in own.items() if any(each.late_s)]:
        yield f"In {name_some(late, 4)}, one file starts later than the other, and was placed by the labels."
    uses = [(name, use) for name, each in own.items() for use in each.uses or () if stems]
    if spans := {name: use.not_speech for name, use in uses if use.not_speech}:
        yield (
            f"In {name_some(spans, 4)}, a channel has unlabelled sound, such as hold music. "
            "It counts as background, and not as part of that speaker."
        )
    if spans := {name: use.unlabelled_speech for name, use in uses if use.unlabelled_speech}:
        yield f"In {name_some(spans, 4)}, a channel has speech with no label. Those stretches are not scored."
    if loose := [
        each.id
        for each in recordings
        if own[each.id].unlabelled_s > max(MUCH_UNLABELLED_S, total_s(spans_of(each.labels)) / 10)
    ]:
        yield (
            f"In {name_some(loose, 4)}, speech has no label, and so counts as silence. "
            "Label it, or give a UEM of what is labelled."
        )


def _lengths(channels: Channels) -> str:
    """For a message, where files that should be in step are not equally long."""
    lengths = dict.fromkeys(f"{length_s:.1f} s" for length_s in channels.lengths_s)
    return f" (its files last {' and '.join(lengths)})" if len(lengths) > 1 else ""


def _with_conversations(recordings: Sequence[LabelledRecording]) -> Iterator[LabelledRecording]:
    """Recordings with the same labels are one talk on several devices. One that stands alone has no `conversation`."""
    first: dict[str, str] = {}
    names = [
        first.setdefault(
            digest(sorted(map(repr, (label[:4] for label in each.labels))) or each.id), each.conversation or each.id
        )
        for each in recordings
    ]
    sizes = Counter(names)
    return (
        replace(each, conversation=name if sizes[name] > 1 else None)
        for each, name in zip(recordings, names, strict=True)
    )


def _within_audio(recording: LabelledRecording, duration_s: float) -> LabelledRecording:
    for label in recording.labels:
        if label.start_s > duration_s + _LATE_START_S or label.end_s > duration_s + _LATE_END_S:
            cause = f"{label.start_s:g} to {label.end_s:g} s is outside the {duration_s:.1f} s of {recording.id}"
            raise RightVoiceError(label.where, cause, "Give times in seconds, and check that the audio is whole")
    if recording.labels and all(label.end_s == label.start_s for label in recording.labels):
        cause = f"the labels of {recording.id} have no times: each ends where it starts"
        raise RightVoiceError(recording.labels[0].where, cause, "Give each its start and its end")
    labels = (
        each._replace(end_s=min(each.end_s, duration_s)) for each in recording.labels if each.start_s < duration_s
    )
    return replace(recording, labels=tuple(labels))
