"""What every reader of recordings returns. Times are seconds on the recording's one clock."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from rightvoice.dataset.trials import Span
from rightvoice.formats.timed_text import Segment

# Meetings are often kept with their video.
VIDEO_SUFFIXES = (".mp4", ".mkv", ".mka", ".mov")


class LeftOut(NamedTuple):
    recording: str
    speaker: str
    reason: str


@dataclass(frozen=True)
class AudioTrack:
    """A file, or one `channel` of it, that starts `delay_s` into the recording.

    A `channel` track is a part of the mixture; with no `speaker`, the audio shows whose each of its channels is. A
    `mixture` track is the mixture as published, and stands in for their sum. A `headset` is no part of it.
    """

    path: Path
    use: Literal["channel", "mixture", "background", "headset"] = "channel"
    speaker: str | None = None
    channel: int | None = None
    delay_s: float = 0.0


@dataclass(frozen=True)
class LabelledRecording:
    """`enrollments` and `roles` are by speaker. A role, such as `agent`, is another name that `--target` takes."""

    id: str
    tracks: tuple[AudioTrack, ...]
    labels: tuple[Segment, ...] = ()
    unscored: tuple[Span, ...] = ()
    enrollments: Mapping[str, Path] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)

    @property
    def speakers(self) -> list[str]:
        named = {track.speaker for track in self.tracks if track.speaker}
        return sorted(named | {label.speaker for label in self.labels})

    @property
    def detail(self) -> Literal["words", "segments", "activity", "none"]:
        """Word tables hold the odd `New York`, so a few longer labels do not make them segments."""
        lengths = [len(label.text.split()) for label in self.labels if label.text]
        if not lengths:
            return "activity" if self.labels else "none"
        # Scripts without spaces make a sentence look like one word, but it lasts too long for one.
        long = sum(
            len(label.text.split()) > 1 or label.end_s - label.start_s > 2 for label in self.labels if label.text
        )
        return "words" if long <= len(lengths) / 10 else "segments"


@dataclass(frozen=True)
class Recordings:
    """In a `published` list, the trials are the enrollments given and no others, and no sample value is changed.

    A user can mend their `own` labels, so a fault in them is an error. In a corpus, the recording is left out.
    """

    title: str
    recordings: tuple[LabelledRecording, ...]
    global_speakers: bool = False
    published: bool = False
    own: bool = False
    language: str | None = None
    left_out: tuple[LeftOut, ...] = ()
