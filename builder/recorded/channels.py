"""A first pass over a recording: its length, its headroom, whose each channel is, and how much of the others it has."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rightvoice.audio import FRAME, FRAME_S, SAMPLE_RATE, db
from rightvoice.builder.recorded.decoding import blocks, source_rate
from rightvoice.data_sources.recordings.records import AudioTrack, LabelledRecording
from rightvoice.formats.timed_text import Segment

# Microphones side by side differ by a few dB from one talker to the next; a telephone's two sides by 20 dB or more.
SEPARATE_DB = -10.0
_LABEL_ERROR_S = 0.2
_FLOOR_DB = -90.0
_HIGHEST = 0.999

Frames = NDArray[np.float32]


class Channels(Struct, frozen=True):
    """`owners` has each channel's speaker, in the order of the tracks. It is `None` unless all have their own.

    `gain` keeps the channels and their sum from clipping.
    """

    length: int
    rate: int
    count: int
    gain: float
    owners: tuple[str | None, ...] | None
    crosstalk_db: dict[str, float]

    @property
    def duration_s(self) -> float:
        return self.length / SAMPLE_RATE


def survey_channels(recording: LabelledRecording, *, published: bool) -> Channels:
    tracks = [track for track in recording.tracks if track.use == "channel"]
    whole = [track for track in recording.tracks if track.use == "mixture"]
    measured = [_measure(track, published) for track in whole or tracks]
    length, rate = max(own[0] for own in measured), max(map(source_rate, whole or tracks))
    powers = np.hstack([_padded(own, length) for _, own, _ in measured])
    peaks = np.hstack([_padded(own, length) for _, _, own in measured])
    owners, crosstalk_db = None, dict[str, float]()
    if whole:
        owners = tuple(track.speaker for track in tracks) or None
    elif powers.shape[1] > 1:
        declared = [track.speaker for track, own in zip(tracks, measured, strict=True) for _ in range(own[1].shape[1])]
        owners, crosstalk_db = _owners(powers, recording.labels, declared)
    peak = float((peaks.sum(axis=1) if owners else peaks.mean(axis=1)).max())
    # One channel at 16 kHz that reaches full scale is kept as it is.
    gain = 1.0 if published or peak <= (_HIGHEST if owners else 1.0) else _HIGHEST / peak
    return Channels(length, rate, len(owners) if owners else powers.shape[1], gain, owners, crosstalk_db)


def _measure(track: AudioTrack, published: bool) -> tuple[int, Frames, Frames]:
    """The length, and each channel's power and peak in every frame."""
    length, powers, peaks, rest = 0, [], [], None
    for block in blocks(track, published=published):
        length += len(block)
        block = block if rest is None else np.concatenate([rest, block])
        whole = len(block) // FRAME * FRAME
        frames, rest = np.ascontiguousarray(block[:whole].T).reshape(block.shape[1], -1, FRAME), block[whole:]
        powers.append(np.vecdot(frames, frames).T / FRAME)
        peaks.append(np.abs(frames).max(axis=2).T)
    assert rest is not None
    peaks.append(np.abs(rest).max(axis=0, initial=0, keepdims=True))
    return length, np.concatenate(powers), np.concatenate(peaks)


def _padded(frames: Frames, length: int) -> Frames:
    return np.pad(frames, ((0, length // FRAME + 1 - len(frames)), (0, 0)))


def _owners(
    powers: Frames, labels: Sequence[Segment], declared: Sequence[str | None]
) -> tuple[tuple[str | None, ...] | None, dict[str, float]]:
    """A speaker's channel is the one that most favours them. What a corpus declares is believed."""
    speakers = sorted({label.speaker for label in labels})
    owners, crosstalk_db = list(declared), {}
    for speaker in speakers:
        mine, theirs = ([each for each in labels if (each.speaker == speaker) == own] for own in (True, False))
        own_db, others_db = _level_db(powers, mine, theirs), _level_db(powers, theirs, mine)
        if own_db is None:
            own_db = _level_db(powers, mine, [])
        if own_db is None:
            continue
        # With nobody else to hear, the other channels must be the quiet ones.
        leak_db = (np.sort(own_db)[-2] if others_db is None else others_db) - own_db
        channel = declared.index(speaker) if speaker in declared else int(leak_db.argmin())
        if not any(declared) and (owners[channel] or leak_db[channel] > SEPARATE_DB):
            return None, {}
        owners[channel] = speaker
        if others_db is not None:
            crosstalk_db[speaker] = round(max(float(leak_db[channel]), _FLOOR_DB), 1)
    return (tuple(owners), crosstalk_db) if speakers and set(speakers) <= set(owners) else (None, {})


def _level_db(powers: Frames, talking: Sequence[Segment], silent: Sequence[Segment]) -> NDArray[np.float64] | None:
    """Of each channel, within the labels `talking` and clear of the labels `silent`."""
    chosen = np.zeros(len(powers), dtype=bool)
    for labels, margin_s, value in ((talking, 0.0, True), (silent, _LABEL_ERROR_S, False)):
        for label in labels:
            chosen[max(0, round((label.start_s - margin_s) / FRAME_S)) : round((label.end_s + margin_s) / FRAME_S)] = (
                value
            )
    return np.array([db(power) for power in powers[chosen].mean(axis=0, dtype=np.float64)]) if chosen.any() else None
