"""What every reader of recordings returns. Times are seconds on the recording's one clock."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, get_args

from rightvoice.dataset.trials import Span
from rightvoice.formats.tables import name_key
from rightvoice.formats.timed_text import Segment

Detail = Literal["none", "activity", "segments", "words"]
DETAILS: tuple[Detail, ...] = get_args(Detail)
# The speaker on one side of a call, where no label names them.
NAMELESS = "<nameless>"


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
    """`enrollments` and `roles` are by speaker. A role, such as `agent`, is another name that `--target` takes.

    `legs` are files that may hold a speaker each. If the audio shows that they do, they take the place of `tracks`.
    Recordings of one talk, on several devices or in several parts, share a `conversation`.
    In a set with stems, the speakers `sharing_a_channel` have none, and cannot be targets.
    """

    id: str
    tracks: tuple[AudioTrack, ...]
    labels: tuple[Segment, ...] = ()
    unscored: tuple[Span, ...] = ()
    enrollments: Mapping[str, Path] = field(default_factory=dict)
    roles: Mapping[str, str] = field(default_factory=dict)
    legs: tuple[AudioTrack, ...] = ()
    conversation: str | None = None
    sharing_a_channel: frozenset[str] = frozenset()

    @property
    def speakers(self) -> list[str]:
        named = {track.speaker for track in self.tracks if track.speaker}
        return sorted(named | {label.speaker for label in self.labels})

    def named(self, targets: Iterable[str]) -> list[str]:
        """The speakers who have one of these names or roles. With no names, all of them."""
        keys = set(map(name_key, targets))
        return [
            each for each in self.speakers if not keys or {name_key(each), name_key(self.roles.get(each, each))} & keys
        ]

    @property
    def detail(self) -> Detail:
        return detail_of(self.labels)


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
    notes: tuple[str, ...] = ()


def detail_of(labels: Sequence[Segment]) -> Detail:
    """Word tables hold the odd `New York`, so a few longer labels do not make them segments."""
    # Scripts without spaces make a sentence look like one word, but it lasts too long for one.
    long = [len(label.text.split()) > 1 or label.end_s - label.start_s > 2 for label in labels if label.text]
    if not long:
        return "activity" if labels else "none"
    return "words" if sum(long) <= len(long) / 10 else "segments"


def outside(regions: Iterable[Span]) -> list[Span]:
    """The rest of a recording, to its end.

    >>> outside([(2, 5), (4, 6)])
    [(0.0, 2), (6, inf)]
    """
    rest, reached_s = [], 0.0
    for start_s, end_s in sorted(regions):
        if round(start_s, 3) > reached_s:
            rest.append((reached_s, round(start_s, 3)))
        reached_s = max(reached_s, round(end_s, 3))
    return [*rest, (reached_s, math.inf)]
