"""A first pass over a labelled recording: its length, its headroom, whose each channel is, and what else it holds."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rightvoice.audio import FRAME_S, SAMPLE_RATE, Pcm, Samples, db, to_samples
from rightvoice.builder.recorded.agreement import best_shift, disagreement, sounding, speech_frames, stray_sound
from rightvoice.builder.recorded.signals import TrackLevels, joined, load, measure, side_by_side
from rightvoice.builder.recorded.spans import Mask, mask_of, spans_of, widened
from rightvoice.builder.turn_taking import total_s
from rightvoice.data_sources.recordings.records import AudioTrack, LabelledRecording
from rightvoice.dataset.trials import Span
from rightvoice.errors import RightVoiceError

# Microphones side by side differ by a few dB from one talker to the next; a telephone's two sides by 20 dB or more.
SEPARATE_DB = -10.0
HIGHEST_PEAK = 0.999
MUCH_UNLABELLED_S = 5.0
_CLEAR_S = 0.2
_FLOOR_DB = -90.0
_IN_STEP_S = 0.25
_LEAST_SPEECH_S = 0.5


class ChannelUse(Struct, frozen=True):
    """A channel with no `speakers` is background, unless it `repeats_others`, as a mix of them does.

    Sound outside its speakers' labels is either `not_speech`, such as hold music, or `unlabelled_speech`.
    """

    speakers: tuple[str, ...]
    repeats_others: bool = False
    not_speech: tuple[Span, ...] = ()
    unlabelled_speech: tuple[Span, ...] = ()


class Channels(Struct, frozen=True, kw_only=True):
    """`uses` is in the order of the tracks. It is `None` unless the channels keep speakers apart.

    `gain` keeps the channels and their sum from clipping. `lengths_s` and `late_s` are by track, of the recording's
    legs if `by_legs`. `unlabelled_s` is the speech outside all labels, where there are no `uses`.
    """

    length: int
    rate: int
    count: int
    gain: float
    uses: tuple[ChannelUse, ...] | None
    crosstalk_db: dict[str, float]
    lengths_s: tuple[float, ...]
    late_s: tuple[float, ...]
    disagreement: str | None
    unlabelled_s: float
    by_legs: bool = False

    @property
    def duration_s(self) -> float:
        return self.length / SAMPLE_RATE

    @property
    def alone(self) -> set[str]:
        """The speakers who have a channel to themselves."""
        return {use.speakers[0] for use in self.uses or () if len(use.speakers) == 1}


def survey_channels(recording: LabelledRecording, *, published: bool) -> Channels:
    channels = _survey(recording, published)
    if len(recording.legs) < 2 or channels.uses:
        return channels
    try:
        by_legs = _survey(replace(recording, tracks=recording.legs), published)
    except RightVoiceError:
        return channels
    fits = by_legs.alone and len(recording.speakers) > 1 and not by_legs.disagreement
    return msgspec.structs.replace(by_legs, by_legs=True) if fits else channels


def placed_tracks(recording: LabelledRecording, channels: Channels) -> tuple[AudioTrack, ...]:
    """The tracks that the survey chose, where it put them."""
    return _delayed(recording.legs if channels.by_legs else recording.tracks, channels.late_s)


def _delayed(tracks: Sequence[AudioTrack], late_s: Sequence[float]) -> tuple[AudioTrack, ...]:
    if not any(late_s):
        return tuple(tracks)
    return tuple(replace(track, delay_s=each) for track, each in zip(tracks, late_s, strict=True))


def _survey(recording: LabelledRecording, published: bool) -> Channels:
    parts = [track for track in recording.tracks if track.use == "channel"]
    whole = [track for track in recording.tracks if track.use == "mixture"]
    tracks: Sequence[AudioTrack] = whole or parts
    measured = [measure(track, published=published) for track in tracks]
    lengths_s = tuple(each.length / SAMPLE_RATE for each in measured)
    late_s = () if any(track.speaker for track in tracks) else _late_starts_s(measured, recording)
    if any(late_s):
        tracks = _delayed(tracks, late_s)
        measured = [measure(track) for track in tracks]
    length = max(each.length for each in measured)
    powers = side_by_side([each.powers for each in measured], length)
    peaks = side_by_side([each.peaks for each in measured], length)
    talking = _talking(recording, len(powers))
    anyone = mask_of([*spans_of(recording.labels), *recording.unscored], len(powers))
    uses, crosstalk_db, by_speaker = None, dict[str, float](), {}
    if whole:
        uses = tuple(ChannelUse((track.speaker,)) for track in parts if track.speaker) or None
    elif powers.shape[1] > 1:
        declared = [track.speaker for track, each in zip(tracks, measured, strict=True) for _ in each.powers.T]
        uses, crosstalk_db = _uses(powers, talking, anyone, declared)
    if uses and not whole:
        by_speaker = {who: powers[:, at] for at, use in enumerate(uses) for who in use.speakers}
        peaks = peaks[:, [not use.repeats_others for use in uses]]
    peak = float((peaks.sum(axis=1) if uses else peaks.mean(axis=1)).max())
    # One channel at 16 kHz that reaches full scale is kept as it is.
    gain = 1.0 if published or peak <= (HIGHEST_PEAK if uses else 1.0) else HIGHEST_PEAK / peak
    if uses and any(use.not_speech for use in uses):
        uses = tuple(map(_speech_told_apart, uses, load(tracks, length, gain)))
    mixed, unlabelled_s = powers.sum(axis=1), 0.0
    if not uses and total_s(stray := stray_sound(mixed, anyone, anyone)) > MUCH_UNLABELLED_S:
        unlabelled_s = _speech_s(joined(load(tracks, length, gain, apart=False), tuple(stray)))
    return Channels(
        length=length,
        rate=max(each.rate for each in measured),
        count=len(uses) if uses else powers.shape[1],
        gain=gain,
        uses=uses,
        crosstalk_db=crosstalk_db,
        lengths_s=lengths_s,
        late_s=late_s,
        disagreement=disagreement(mixed, by_speaker, recording.labels, recording.unscored),
        unlabelled_s=unlabelled_s,
    )


def _talking(recording: LabelledRecording, frames: int) -> dict[str, Mask]:
    return {
        speaker: mask_of(spans_of(label for label in recording.labels if label.speaker == speaker), frames)
        for speaker in sorted({label.speaker for label in recording.labels})
    }


def _late_starts_s(measured: Sequence[TrackLevels], recording: LabelledRecording) -> tuple[float, ...]:
    """A leg that is shorter than the others may have started late. It goes where it best fits a speaker's labels."""
    length, late_s = max(each.length for each in measured), []
    for each in measured:
        short_s, shift_s = (length - each.length) / SAMPLE_RATE, 0.0
        if short_s > _IN_STEP_S and recording.labels:
            sound = sounding(side_by_side([each.powers], length).sum(axis=1))
            shifts = [best_shift(sound, own, -short_s - 1, 0) for own in _talking(recording, len(sound)).values()]
            best = max(fit for _, fit in shifts)
            shift_s = min(-shift_s for shift_s, fit in shifts if fit > best - 0.02)
        # Labels are too rough to show a small offset, and legs most often end together.
        late_s.append(0.0 if shift_s <= _IN_STEP_S else short_s if abs(shift_s - short_s) <= _IN_STEP_S else shift_s)
    return tuple(late_s)


def _uses(
    powers: Samples, talking: Mapping[str, Mask], anyone: Mask, declared: Sequence[str | None]
) -> tuple[tuple[ChannelUse, ...] | None, dict[str, float]]:
    """A speaker's channel is the one that most favours them. What a corpus declares is believed."""
    nobody = np.zeros(len(powers), dtype=bool)

    def talk(speakers: Iterable[str]) -> Mask:
        return np.any([nobody, *(talking[speaker] for speaker in speakers if speaker in talking)], axis=0)

    speakers_on: list[tuple[str, ...]] = [(speaker,) if speaker else () for speaker in declared]
    for speaker in (speaker for speaker in talking if speaker not in declared):
        leaks_db = _leaks_db(powers, talking[speaker], talk(set(talking) - {speaker}))
        if leaks_db is None:
            return None, {}
        speakers_on[int(np.where(powers.any(axis=0), leaks_db, np.inf).argmin())] += (speaker,)
    if not talking or (len(talking) > 1 and sum(map(bool, speakers_on)) < 2):
        return None, {}
    uses, crosstalk_db = [], {}
    for channel, speakers in enumerate(speakers_on):
        if not speakers:
            uses.append(ChannelUse((), _repeats(powers[:, channel], talking, anyone)))
            continue
        stray = stray_sound(powers[:, channel], talk(speakers), anyone)
        others = talk(set(talking) - set(speakers)) & ~mask_of(stray, len(powers))
        if (leaks_db := _leaks_db(powers, talk(speakers), others)) is not None:
            if leaks_db[channel] > SEPARATE_DB and not any(declared):
                return None, {}
            if len(speakers) == 1 and (others & ~widened(talk(speakers), _CLEAR_S)).any():
                crosstalk_db[speakers[0]] = round(max(float(leaks_db[channel]), _FLOOR_DB), 1)
        uses.append(ChannelUse(speakers, not_speech=tuple(stray)))
    return tuple(uses), crosstalk_db


def _leaks_db(powers: Samples, own: Mask, others: Mask) -> NDArray[np.float64] | None:
    """Each channel's level while only `others` talk, against its level while only `own` do."""
    own_db = _levels_db(powers, own & ~widened(others, _CLEAR_S))
    if own_db is None and (own_db := _levels_db(powers, own)) is None:
        return None
    others_db = _levels_db(powers, others & ~widened(own, _CLEAR_S))
    # With nobody else to hear, the other channels must be the quiet ones.
    return (np.sort(own_db)[-2] if others_db is None else others_db) - own_db


def _levels_db(powers: Samples, chosen: Mask) -> NDArray[np.float64] | None:
    return np.array([db(power) for power in powers[chosen].mean(axis=0, dtype=np.float64)]) if chosen.any() else None


def _repeats(power: Samples, talking: Mapping[str, Mask], anyone: Mask) -> bool:
    """Whether a channel that is nobody's own is far louder while someone talks than in the pauses."""
    pauses = power[~widened(anyone, _CLEAR_S)]
    quiet = np.median(pauses) if len(pauses) else np.percentile(power, 5)
    return len(talking) > 1 and any(own.any() and np.median(power[own]) > 10 * quiet for own in talking.values())


def _speech_s(pcm: Pcm) -> float:
    return float(speech_frames(pcm).sum() * FRAME_S)


def _speech_told_apart(use: ChannelUse, pcm: Pcm) -> ChannelUse:
    """Speech that nobody labelled may be the speaker's own, and so cannot be called background."""
    spoken = []
    for start_s, end_s in use.not_speech:
        if _speech_s(pcm[to_samples(start_s) : to_samples(end_s)]) >= max(_LEAST_SPEECH_S, 0.1 * (end_s - start_s)):
            spoken.append((start_s, end_s))
    rest = tuple(span for span in use.not_speech if span not in spoken)
    return ChannelUse(use.speakers, use.repeats_others, rest, tuple(spoken))
