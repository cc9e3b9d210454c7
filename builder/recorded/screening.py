"""Checks the labels against the audio, and decides whether a set has stems. All of its trials have them, or none."""

from collections.abc import Mapping
from dataclasses import replace

from rightvoice.builder.recorded.channels import Channels
from rightvoice.data_sources.recordings.records import LabelledRecording, LeftOut, Recordings
from rightvoice.errors import RightVoiceError, name_some

# An excerpt often ends inside a word or a segment, and a last label is rounded up.
_LATE_START_S, _LATE_END_S = 0.5, 5.0


def screened(found: Recordings, channels: Mapping[str, Channels], *, mix_down: bool) -> tuple[Recordings, bool]:
    """The recordings that can be used, and whether they have stems: they do if at least half of them could."""
    recordings, left_out = [], list[LeftOut]()
    for recording in found.recordings:
        try:
            recordings.append(_within_audio(recording, channels[recording.id].duration_s))
        except RightVoiceError as error:
            if found.own or len(left_out) == len(found.recordings) - 1:
                raise
            left_out.append(LeftOut(recording.id, "", error.cause))
    apart = {recording.id for recording in recordings if channels[recording.id].owners}
    stems = not mix_down and 2 * len(apart) >= len(recordings)
    for recording in recordings:
        files = list(dict.fromkeys(track.path for track in recording.tracks if track.use == "channel"))
        if len(files) > 1 and recording.id not in apart and not (mix_down or stems):
            cause = f"{name_some(files, 4)} all fit this name, but by the labels they are not one for each speaker"
            raise RightVoiceError(recording.id, cause, "Keep one of them, or pass --mix-down to mix them")
    reason = "it has no channel for each speaker, as the others have; --mix-down would keep it"
    left_out += [LeftOut(recording.id, "", reason) for recording in recordings if stems and recording.id not in apart]
    kept = tuple(recording for recording in recordings if not stems or recording.id in apart)
    return replace(found, recordings=kept, left_out=(*found.left_out, *left_out)), stems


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
