"""From planned trials and their audio's hashes to the rows of the manifest."""

from collections.abc import Sequence
from typing import NamedTuple

from rightvoice.audio import SAMPLE_RATE, to_samples
from rightvoice.builder.recorded.channels import Channels
from rightvoice.builder.recorded.excerpts import CallSide, Excerpt
from rightvoice.builder.recorded.planning import PlannedTrial
from rightvoice.builder.recorded.spans import spans_of, without
from rightvoice.builder.turn_taking import total_s
from rightvoice.data_sources.recordings.records import Detail, LabelledRecording, Recordings
from rightvoice.dataset.buckets import BUCKETS
from rightvoice.dataset.foreign_set import LONG_FROM_S, QUICK_ITEMS
from rightvoice.dataset.manifest import Kind
from rightvoice.dataset.trials import Label, SampleSource, Span, Trial
from rightvoice.formats.timed_text import Segment
from rightvoice.util.files import digest


class TrialAudio(NamedTuple):
    hashes: dict[str, str]
    input_level_db: float
    enrollment_s: float
    channels: Channels


def trial_rows(found: Recordings, trials: Sequence[PlannedTrial], audio: Sequence[TrialAudio]) -> list[Trial]:
    plain = [index for index, trial in enumerate(trials) if not trial.swap]
    clips = [index for index in plain if total_s(trials[index].audio.spans) < LONG_FROM_S]
    quick = set(sorted(clips or plain, key=digest)[:QUICK_ITEMS])
    return [_row(found, index, trial, audio[index], index in quick) for index, trial in enumerate(trials)]


def _row(found: Recordings, index: int, trial: PlannedTrial, audio: TrialAudio, quick: bool) -> Trial:
    scored, enrollment = trial.audio, trial.enrollment
    recording, target = scored.recording, enrollment.speaker
    duration_s = _duration_s(scored.spans)
    length: Kind = "long" if duration_s >= LONG_FROM_S else "clip"
    kind: Kind = "swap" if trial.swap else length
    source: SampleSource = (
        "given"
        if enrollment.file
        else "same recording"
        if enrollment.recording == recording.id
        else "another recording"
    )
    prefix = "" if found.global_speakers else f"{recording.id}/"
    partners = [speaker for speaker in scored.speakers if speaker != target]
    buckets = {
        "overlap": BUCKETS["overlap"].label(_overlap_share(trial)),
        "input_level": BUCKETS["input_level"].label(audio.input_level_db),
        "sample_length": BUCKETS["sample_length"].label(audio.enrollment_s),
        "sample_source": source,
        "duration": length,
        "voices": "target absent" if trial.absent else "target and partner" if partners else "target alone",
    }
    return Trial(
        id=f"{recording.id}_{recording.roles[target]}" if found.published else f"{kind}-{index:04}",
        index=index,
        kind=kind,
        duration_s=duration_s,
        target_absent=trial.absent,
        quick=quick,
        target_reader=prefix + target,
        partner_readers=tuple(prefix + speaker for speaker in partners),
        swap=trial.swap,
        recording=recording.id,
        source_spans_s=scored.spans,
        source_rate=audio.channels.rate,
        sample_source=source,
        sample_recording=enrollment.recording,
        sample_spans_s=enrollment.spans,
        input_level_db=audio.input_level_db,
        crosstalk_db=audio.channels.crosstalk_db.get(target) if "target" in audio.hashes and not trial.absent else None,
        buckets=buckets,
        hashes=audio.hashes,
        labels=_stored_labels(scored.labels, target, recording.detail, duration_s),
        conversation=recording.conversation,
    )


def excerpt_row(found: Recordings, recording: LabelledRecording, side: CallSide, excerpt: Excerpt) -> Trial:
    """What is known of an excerpt before anything is added to it. That step gives it its id, sample and buckets."""
    duration_s = _duration_s(excerpt.spans)
    return Trial(
        id="",
        index=0,
        kind="clip",
        duration_s=duration_s,
        target_absent=False,
        quick=False,
        target_reader=side.speaker if found.global_speakers else f"{recording.id}/{side.speaker}",
        partner_readers=(),
        swap=None,
        recording=recording.id,
        source_spans_s=excerpt.spans,
        source_rate=side.rate,
        sample_source="start of the mixture",
        sample_recording=recording.id,
        sample_spans_s=(),
        input_level_db=0.0,
        crosstalk_db=None,
        buckets={},
        hashes={"target": excerpt.sha256},
        labels=_stored_labels(excerpt.labels, side.speaker, recording.detail, duration_s),
        conversation=recording.conversation,
    )


def _stored_labels(labels: Sequence[Segment], target: str, detail: Detail, duration_s: float) -> tuple[Label, ...]:
    return tuple(
        Label(
            label.speaker,
            "target" if label.speaker == target else "partner",
            label.start_s,
            min(label.end_s, duration_s),
            label.text or "" if detail in ("words", "segments") else None,
            "word" if detail == "words" else "segment",
        )
        for label in labels
    )


def _duration_s(spans: Sequence[Span]) -> float:
    return sum(to_samples(end_s) - to_samples(start_s) for start_s, end_s in spans) / SAMPLE_RATE


def _overlap_share(trial: PlannedTrial) -> float | None:
    """Of the time that anyone talks, the share in which the target and another do."""
    labels, target = trial.audio.labels, trial.enrollment.speaker
    own, others = (spans_of(each for each in labels if (each.speaker == target) == mine) for mine in (True, False))
    if not (own and others):
        return None
    return (total_s(own) - total_s(without(own, others))) / total_s(spans_of(labels))
