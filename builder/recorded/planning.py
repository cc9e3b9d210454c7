"""Which trials a set of recordings gives. Every choice is made here, from the labels alone."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from rightvoice.builder.recorded.enrollment import (
    LONGEST_ENROLLMENT_S,
    SHORTEST_ENROLLMENT_S,
    USUAL_ENROLLMENT_S,
    RecordedEnrollment,
    solo_spans,
)
from rightvoice.builder.recorded.spans import cut_at_pauses, divided, spans_of, union, without
from rightvoice.builder.turn_taking import part_of, total_s
from rightvoice.data_sources.recordings.records import NAMELESS, LabelledRecording, LeftOut, Recordings
from rightvoice.dataset.manifest import Swap
from rightvoice.dataset.trials import Span
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.formats.timed_text import Segment
from rightvoice.util.files import digest

LEAST_SPEECH_S = 2.0
MOST_SWAP_TRIPLES = 32
# One for every ten trials with a target, but enough in a small set to say something.
FEWEST_ABSENT, PRESENT_PER_ABSENT = 16, 10
# Of a speaker's speech, what a recording gives up for their enrollment.
_GIVEN_UP = 0.15


@dataclass(frozen=True, eq=False)
class ScoredAudio:
    """The spans of a recording that make one mixture. `labels` are timed from its start."""

    recording: LabelledRecording
    spans: tuple[Span, ...]
    labels: tuple[Segment, ...]
    speakers: tuple[str, ...]


class PlannedTrial(NamedTuple):
    audio: ScoredAudio
    enrollment: RecordedEnrollment
    absent: bool = False
    swap: Swap | None = None


@dataclass
class _Planner:
    found: Recordings
    targets: Sequence[str]
    left_out: list[LeftOut] = field(default_factory=list)
    # Where names are global: each speaker's enrollments, the best first.
    offers: dict[str, list[RecordedEnrollment]] = field(default_factory=lambda: defaultdict(list))

    @cached_property
    def conversations(self) -> dict[str | None, str]:
        """The recordings of one conversation may hold the same speech."""
        return {each.id: each.conversation or each.id for each in self.found.recordings}

    def wanted(self, recording: LabelledRecording) -> list[str]:
        return recording.named(self.targets)

    def gather_offers(self) -> None:
        everyone = {speaker for recording in self.found.recordings for speaker in self.wanted(recording)}
        for recording in self.found.recordings:
            for speaker in everyone.intersection(recording.speakers) - recording.sharing_a_channel:
                if file := recording.enrollments.get(speaker):
                    self.offers[speaker].append(RecordedEnrollment(speaker, file))
                elif spans := solo_spans(recording, speaker, LONGEST_ENROLLMENT_S, whole_labels=False):
                    spans = part_of(spans, 0, LONGEST_ENROLLMENT_S)
                    self.offers[speaker].append(RecordedEnrollment(speaker, None, recording.id, spans))
        for own in self.offers.values():
            own.sort(key=lambda offer: (not offer.file, -round(total_s(offer.spans), 1), len(offer.spans)))

    def enroll(self, recording: LabelledRecording) -> tuple[dict[str, RecordedEnrollment], list[Span]]:
        """Each target's enrollment, and the spans that the recording gives up for them."""
        enrollments, given_up, here = {}, list[Span](), self.conversations[recording.id]
        for speaker in self.wanted(recording):
            speech_s = _speech_s(recording.labels, speaker)
            elsewhere = next(
                (each for each in self.offers[speaker] if self.conversations.get(each.recording) != here), None
            )
            reason = None
            if speaker in recording.sharing_a_channel:
                reason = "they share a channel, and so have no stem; --mix-down would keep them"
            elif recording.labels and speech_s < LEAST_SPEECH_S:
                reason = f"they talk for {speech_s:.1f} s, and a target needs {LEAST_SPEECH_S:g} s"
            elif file := recording.enrollments.get(speaker):
                enrollments[speaker] = RecordedEnrollment(speaker, file)
            elif self.found.published:
                reason = "the enrollment list has no line for them"
            elif elsewhere:
                enrollments[speaker] = elsewhere
            else:
                wanted_s = min(max(_GIVEN_UP * speech_s, USUAL_ENROLLMENT_S), LONGEST_ENROLLMENT_S)
                spans = solo_spans(recording, speaker, min(wanted_s, speech_s - LEAST_SPEECH_S), whole_labels=True)
                own = spans_of(label for label in recording.labels if label.speaker == speaker)
                if spans and total_s(without(own, spans)) >= LEAST_SPEECH_S:
                    enrollments[speaker] = RecordedEnrollment(
                        speaker, None, recording.id, part_of(spans, 0, LONGEST_ENROLLMENT_S)
                    )
                    given_up += spans
                else:
                    reason = (
                        f"their {speech_s:.1f} s of speech do not give {SHORTEST_ENROLLMENT_S:g} s alone for a sample "
                        f"and {LEAST_SPEECH_S:g} s more to score"
                    )
            if reason:
                self.left_out.append(LeftOut(recording.id, speaker, reason))
        return enrollments, given_up

    def stranger(self, audio: ScoredAudio, enrollments: Mapping[str, RecordedEnrollment]) -> RecordedEnrollment | None:
        """Someone known not to be there: in no label of the recording, or else in none of this clip of it."""
        present = set(audio.recording.speakers)
        known = [own[0] for speaker, own in self.offers.items() if own and speaker not in present]
        known = known or [each for speaker, each in enrollments.items() if speaker not in audio.speakers]
        return min(known, key=lambda each: digest(audio.recording.id, audio.spans, each.speaker), default=None)


def scored_audio(
    recording: LabelledRecording, duration_s: float, given_up: Sequence[Span], clip_s: float | None
) -> Iterator[ScoredAudio]:
    """What is left of a recording, whole or in clips."""
    kept = without([(0.0, duration_s)], union([*given_up, *recording.unscored]))
    labels = [label for part in divided(recording.labels, kept, join=True) for label in part]
    clips = cut_at_pauses(labels, total_s(kept), clip_s) if clip_s else [(0.0, total_s(kept))]
    for clip, own in zip(clips, divided(labels, clips), strict=True):
        speakers = sorted({label.speaker for label in own}) if recording.labels else recording.speakers
        own.sort(key=lambda label: (label.start_s, label.end_s, label.speaker))
        yield ScoredAudio(recording, part_of(kept, *clip), tuple(own), tuple(speakers))


def plan_trials(
    found: Recordings, durations_s: Mapping[str, float], targets: Sequence[str], clip_s: float | None
) -> tuple[list[PlannedTrial], list[LeftOut]]:
    """Trials with a target, then absent ones, then swap triples."""
    planner = _Planner(found, targets)
    if found.global_speakers and not found.published:
        planner.gather_offers()
    groups: list[tuple[list[PlannedTrial], Mapping[str, RecordedEnrollment]]] = []
    for recording in found.recordings:
        enrollments, given_up = planner.enroll(recording)
        for audio in scored_audio(recording, durations_s[recording.id], given_up, clip_s) if enrollments else ():
            own = []
            for speaker in (speaker for speaker in audio.speakers if speaker in enrollments):
                if recording.labels and (speech_s := _speech_s(audio.labels, speaker)) < LEAST_SPEECH_S:
                    reason = f"they talk for only {speech_s:.1f} s in {_described(audio)}"
                    planner.left_out.append(LeftOut(recording.id, speaker, reason))
                else:
                    own.append(PlannedTrial(audio, enrollments[speaker]))
            if own:
                groups.append((own, enrollments))
            else:
                planner.left_out.append(LeftOut(recording.id, "", f"{_described(audio)} has no target"))
        if not enrollments:
            planner.left_out.append(LeftOut(recording.id, "", "it has no target"))
    trials = [trial for own, _ in groups for trial in own]
    if found.published:
        return trials, planner.left_out
    for own, stranger in _spread(groups, max(FEWEST_ABSENT, len(trials) // PRESENT_PER_ABSENT), planner):
        trials.append(PlannedTrial(own[0].audio, stranger, absent=True))
    pairs = [group for group in groups if len(group[0]) > 1]
    for number, (own, stranger) in enumerate(_spread(pairs, MOST_SWAP_TRIPLES, planner)):
        a, b = sorted(own, key=lambda trial: -_speech_s(trial.audio.labels, trial.enrollment.speaker))[:2]
        trials += [a._replace(swap=Swap(number, "a")), b._replace(swap=Swap(number, "b"))]
        trials.append(PlannedTrial(a.audio, stranger, absent=True, swap=Swap(number, "absent")))
    return trials, planner.left_out


def _spread(
    groups: Sequence[tuple[list[PlannedTrial], Mapping[str, RecordedEnrollment]]], most: int, planner: _Planner
) -> list[tuple[list[PlannedTrial], RecordedEnrollment]]:
    """Up to `most` mixtures from all over the set, each with someone who is not in it."""
    chosen: dict[int, tuple[list[PlannedTrial], RecordedEnrollment]] = {}
    for at in sorted(range(len(groups)), key=lambda at: digest(groups[at][0][0].audio.recording.id, at)):
        own, enrollments = groups[at]
        if len(chosen) < most and (stranger := planner.stranger(own[0].audio, enrollments)):
            chosen[at] = (own, stranger)
    return [chosen[at] for at in sorted(chosen)]


def check_targets(found: Recordings, targets: Sequence[str]) -> None:
    for target in targets:
        if not any(each.named([target]) for each in found.recordings):
            names = {name for each in found.recordings for name in (*each.speakers, *each.roles.values())} - {NAMELESS}
            remedy = f"Choose from {name_some(sorted(names))}" if names else "Take one side with --channel"
            raise RightVoiceError(f"--target {target}", "no speaker has this name", remedy)


def _speech_s(labels: Sequence[Segment], speaker: str) -> float:
    return round(total_s(spans_of(label for label in labels if label.speaker == speaker)), 3)


def _described(audio: ScoredAudio) -> str:
    return f"the clip from {audio.spans[0][0]:.1f} to {audio.spans[-1][1]:.1f} s" if audio.spans else "what is scored"
