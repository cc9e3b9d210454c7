"""The readers a build can use, each with the phrases that their utterances can be cut into."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property

from rightvoice.audio import FRAME, FRAME_S
from rightvoice.builder.material.copies import exact_copies, other_takes
from rightvoice.builder.material.pauses import (
    LEAD,
    TAIL,
    Parts,
    RecordingPart,
    SpeechSpan,
    UtteranceFacts,
    describe_parts,
)
from rightvoice.builder.material.survey import survey
from rightvoice.data_sources.records import Reader, Speech, Utterance
from rightvoice.dataset.manifest import Phrase
from rightvoice.errors import RightVoiceError
from rightvoice.util.files import digest
from rightvoice.util.jobs import Workers

DRY_LEVEL_DB = -26.0
# Kept back from the mixture: the longest enrollment, and the rest of the utterance it ends in.
ENROLLMENT_RESERVE_S = 12.0
LEAST_SPEECH_S = 25.0
# Two talkers, and a third reader for the enrollment of an absent item.
LEAST_READERS = 3
LONGEST_UTTERANCE = 3600
PART = 1200
ENROLLMENT_GAP = 25
ENROLLMENT_FRAMES = (300, 1000)


@dataclass(frozen=True)
class Recording:
    """`within_s` is its place in its file, if it is a part of a long one."""

    utterance: Utterance
    facts: UtteranceFacts
    sample_hash: str
    within_s: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Piece:
    """A phrase that has no place yet. `frames` counts its speech, without the margins of its cuts."""

    recording: Recording
    span: SpeechSpan
    frames: int

    @cached_property
    def unit(self) -> tuple[str, int]:
        """What an enrollment and a mixture never share: an utterance, or a part of a recording too long to be one."""
        is_long = self.recording.facts.samples > LONGEST_UTTERANCE * FRAME
        return self.recording.utterance.id, self.span.start // PART if is_long else 0

    def placed(self, start: int, frames: int | None = None) -> Phrase:
        """With its speech beginning at frame `start`; cut off after `frames`, if that is given."""
        lead = min(LEAD, self.span.start)
        end = self.span.end + TAIL if frames is None else self.span.start + frames
        return Phrase(
            utterance=self.recording.utterance.id,
            source_start_s=seconds(self.span.start - lead),
            source_end_s=seconds(min(end, self.recording.facts.samples // FRAME)),
            start_s=seconds(start - lead),
            gain_db=round(DRY_LEVEL_DB - self.recording.facts.level_db, 2),
            ends_in_pause=frames is None,
            transcript=self.recording.utterance.transcript,
            within_s=self.recording.within_s,
        )


@dataclass(frozen=True)
class Passage:
    """Consecutive pieces, from the start of a unit, that could be an enrollment.

    `spent_frames` counts all the speech of the units they touch: the mixture may use none of it.
    """

    first: int
    count: int
    frames: int
    spent_frames: int
    chapter: str


@dataclass(frozen=True, eq=False)
class ReaderSpeech:
    """`pieces` are in reading order."""

    reader: Reader
    recordings: tuple[Recording, ...]
    pieces: tuple[Piece, ...]

    @cached_property
    def chapter_frames(self) -> Counter[str]:
        frames: Counter[str] = Counter()
        for piece in self.pieces:
            frames[piece.recording.utterance.chapter] += piece.frames
        return frames

    @cached_property
    def capacity_s(self) -> float:
        """The most speech one item may ask of this reader."""
        cheapest_s = min((passage.spent_frames for passage in self.passages), default=0) * FRAME_S
        return self.chapter_frames.total() * FRAME_S - max(ENROLLMENT_RESERVE_S, cheapest_s)

    @cached_property
    def passages(self) -> tuple[Passage, ...]:
        unit_frames: Counter[tuple[str, int]] = Counter()
        firsts: dict[tuple[str, int], int] = {}
        for number, piece in enumerate(self.pieces):
            unit_frames[piece.unit] += piece.frames
            firsts.setdefault(piece.unit, number)
        passages = []
        for first in firsts.values():
            chapter, frames, spent = self.pieces[first].recording.utterance.chapter, LEAD + TAIL - ENROLLMENT_GAP, 0
            for last in range(first, len(self.pieces)):
                piece = self.pieces[last]
                frames += piece.frames + ENROLLMENT_GAP
                spent += unit_frames[piece.unit] if firsts[piece.unit] == last else 0
                if frames > ENROLLMENT_FRAMES[1] or piece.recording.utterance.chapter != chapter:
                    break
                if frames >= ENROLLMENT_FRAMES[0]:
                    passages.append(Passage(first, last - first + 1, frames, spent, chapter))
        return tuple(passages)


@dataclass(frozen=True)
class SpeechBank:
    """`left_out` maps an utterance or a reader to the reason."""

    readers: dict[str, ReaderSpeech]
    left_out: dict[str, str]
    digest: str

    @cached_property
    def subsets(self) -> dict[str, list[ReaderSpeech]]:
        groups = defaultdict(list)
        for speech in self.readers.values():
            groups[speech.reader.subset].append(speech)
        return dict(groups)

    @cached_property
    def recordings(self) -> dict[str, Recording]:
        return {each.utterance.id: each for speech in self.readers.values() for each in speech.recordings}


def seconds(frames: int) -> float:
    return round(frames * FRAME_S, 2)


def make_speech_bank(speech: Speech, workers: Workers) -> SpeechBank:
    usable, problems = _survey_speech(speech, workers)
    copies = other_takes([(each.utterance, each.facts) for each in usable])
    copies |= exact_copies({each.utterance.id: each.sample_hash for each in usable})
    usable = [each for each in usable if each.utterance.id not in copies]
    left_out = speech.left_out | problems | copies
    recordings = defaultdict(list)
    for recording in usable:
        recordings[recording.utterance.reader].append(recording)

    readers = {}
    for reader in sorted(speech.readers, key=lambda each: each.id):
        own = tuple(recordings[reader.id])
        pieces = tuple(Piece(each, span, span.end - span.start) for each in own for span in each.facts.spans)
        candidate = ReaderSpeech(reader, own, pieces)
        if candidate.capacity_s < LEAST_SPEECH_S - ENROLLMENT_RESERVE_S:
            left_out[f"reader {reader.id}"] = f"under {LEAST_SPEECH_S:.0f} s of usable speech"
        elif not candidate.passages:
            left_out[f"reader {reader.id}"] = "no passage of 3 to 10 s between pauses, for a voice sample"
        else:
            readers[reader.id] = candidate
    sizes = Counter(each.reader.subset for each in readers.values())
    for name in [name for name, each in readers.items() if sizes[each.reader.subset] < LEAST_READERS]:
        left_out[f"reader {name}"] = f"fewer than {LEAST_READERS} usable readers in its subset"
        del readers[name]
    if not readers:
        reasons = "; ".join(f"{count} x {reason}" for reason, count in Counter(left_out.values()).most_common(4))
        raise RightVoiceError(
            speech.root,
            f"too few readers can be used (left out: {reasons})",
            f"Give at least {LEAST_READERS} readers with {LEAST_SPEECH_S:.0f} s of clean speech each",
        )
    content = [
        (each.reader, [(one.utterance.id, one.sample_hash) for one in each.recordings]) for each in readers.values()
    ]
    return SpeechBank(readers, left_out, digest(content))


def _survey_speech(speech: Speech, workers: Workers) -> tuple[list[Recording], dict[str, str]]:
    """What can be used, in reading order, and why the other utterances cannot."""
    utterances = sorted(speech.utterances, key=lambda each: (each.reader, each.chapter, each.id))
    files = [utterance.file for utterance in utterances]
    findings = survey(speech.root, files, describe_parts, Parts, workers, "Checking speech")
    recordings, problems = [], {}
    for utterance in utterances:
        finding = findings[utterance.file]
        if finding.facts is None:
            problems[utterance.id] = finding.problem
        else:
            recordings += [_recording(utterance, part) for part in finding.facts.parts]
    return recordings, problems


def _recording(utterance: Utterance, part: RecordingPart) -> Recording:
    if part.within_s:
        # Nothing says which words of the file's transcript fall in this part.
        utterance = replace(utterance, id=f"{utterance.id}@{part.within_s[0]:.2f}", transcript=None)
    return Recording(utterance, part.facts, part.sample_hash, part.within_s)
