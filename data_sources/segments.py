"""From timed words or turns to a meeting's segments."""

from collections.abc import Iterable
from dataclasses import replace

from rightvoice.data_sources.records import Meeting, Segment


def make_meeting(meeting_id: str, pieces: Iterable[Segment]) -> Meeting:
    """Join each speaker's touching pieces, to the millisecond. No pause is bridged.

    A segment is a back-channel when all its pieces are.
    """
    joined: list[Segment] = []
    for piece in sorted(pieces, key=lambda piece: (piece.speaker, piece.start_s, piece.end_s)):
        start_s, end_s = round(piece.start_s, 3), round(piece.end_s, 3)
        if end_s <= start_s:
            continue
        last = joined[-1] if joined else None
        if last and last.speaker == piece.speaker and start_s <= last.end_s:
            joined[-1] = replace(last, end_s=max(last.end_s, end_s), backchannel=last.backchannel and piece.backchannel)
        else:
            joined.append(Segment(piece.speaker, start_s, end_s, piece.backchannel))
    return Meeting(meeting_id, tuple(sorted(joined, key=lambda part: (part.start_s, part.end_s, part.speaker))))
