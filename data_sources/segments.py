"""From timed words or turns to a meeting's segments."""

from collections.abc import Iterable
from operator import attrgetter, itemgetter

from rightvoice.data_sources.records import Meeting, Segment


def make_meeting(meeting_id: str, pieces: Iterable[Segment]) -> Meeting:
    """Join each speaker's touching pieces, to the millisecond. No pause is bridged.

    A segment is a back-channel when all its pieces are.
    """
    timed = sorted(
        ((piece.speaker, round(piece.start_s, 3), round(piece.end_s, 3), piece.backchannel) for piece in pieces),
        key=itemgetter(0, 1),
    )
    joined: list[Segment] = []
    for speaker, start_s, end_s, backchannel in timed:
        if end_s <= start_s:
            continue
        if joined and joined[-1].speaker == speaker and start_s <= joined[-1].end_s:
            last = joined.pop()
            start_s, end_s, backchannel = last.start_s, max(last.end_s, end_s), last.backchannel and backchannel
        joined.append(Segment(speaker, start_s, end_s, backchannel))
    return Meeting(meeting_id, tuple(sorted(joined, key=attrgetter("start_s", "end_s", "speaker"))))
