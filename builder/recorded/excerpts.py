"""One side of a call as the target: find its turns, leave out what would spoil a reference, and cut excerpts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

import numpy as np
from msgspec import Struct
from scipy.ndimage import maximum_filter1d

from rightvoice.audio import FRAME, FRAME_S, SAMPLE_RATE, Pcm, Samples, db, from_pcm, to_samples
from rightvoice.builder.recorded.agreement import LABEL_ERROR_S, Powers, smoothed, speech_frames
from rightvoice.builder.recorded.channels import HIGHEST_PEAK, SEPARATE_DB, Channels
from rightvoice.builder.recorded.planning import LEAST_SPEECH_S, scored_audio
from rightvoice.builder.recorded.signals import joined, load, measure, side_by_side
from rightvoice.builder.recorded.spans import Mask, mask_of, spans_in, spans_of, widened, within_s
from rightvoice.builder.turn_taking import total_s
from rightvoice.data_sources.recordings.records import NAMELESS, LabelledRecording, LeftOut
from rightvoice.dataset.trials import Span, store_audio
from rightvoice.errors import RightVoiceError, counted
from rightvoice.formats.timed_text import Segment

EXCERPT_S = 30.0
CALLER = "caller"
# Of the line before and after a turn. The rest of a longer silence is left out.
_AROUND_S = 3.0
_PAUSE_S = 0.3
_BESIDE_S = 0.8
_SHORTEST_TURN_S = 0.15
_SHORTEST_VOICE_S = 0.4
_SHORTEST_MUSIC_S = 2.0
# Against the caller's speech: a voice below the first is someone else's, and sound below the second does not matter.
_FAINT_DB, _NEGLIGIBLE_DB = -15.0, -35.0
_NOISY_DB = -15.0
_ECHO_DB = -6.0
_MUCH_OF_THE_PAUSES, _MOST_OF_THEIR_TALK = 0.3, 0.5
_LEAST_EVIDENCE_S = 4.0
_LATEST_ECHO_FRAMES = 50
_SIDE_ALONE = "Give the caller's side alone, or labels with speakers and --target"
_TWO_VOICES_RATIO = 1.55
_PERIODS = slice(SAMPLE_RATE // 400, SAMPLE_RATE // 60)


@dataclass(frozen=True)
class SideRequest:
    """`channels` is the survey of a labelled recording. With no `channel`, `targets` or a lone channel decide."""

    recording: LabelledRecording
    channels: Channels | None
    channel: int | None
    targets: tuple[str, ...]
    clip_s: float


class Excerpt(Struct, frozen=True):
    """`spans` of a channel, joined and stored under `sha256`. `labels` are timed from its start."""

    spans: tuple[Span, ...]
    labels: tuple[Segment, ...]
    sha256: str


class CallSide(Struct, frozen=True):
    """What one call gives. `refused` says why that is nothing."""

    speaker: str = CALLER
    rate: int = SAMPLE_RATE
    codec: str = ""
    excerpts: tuple[Excerpt, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    refused: str | None = None
    remedy: str = ""


def cut_side(folder: Path, request: SideRequest) -> CallSide:
    """One unusable call among hundreds does not stop the import."""
    try:
        return _cut_side(folder, request)
    except RightVoiceError as error:
        return CallSide(refused=error.cause, remedy=error.remedy)


def _refusal(cause: str, remedy: str = "Listen to that channel, or give other calls") -> RightVoiceError:
    return RightVoiceError("", cause, remedy)


@dataclass(frozen=True)
class _Line:
    """The chosen channel. `level` is its power in each frame, smoothed, and `far` is that of all other channels."""

    channel: int
    pcm: Pcm
    level: Powers
    far: Powers
    rate: int
    codec: str


def _cut_side(folder: Path, request: SideRequest) -> CallSide:
    recording, line = request.recording, _read_line(request)
    speech, frames = speech_frames(line.pcm), len(line.level)
    if request.channels:
        speaker, labels, others = _labelled_turns(request, line)
    else:
        speaker, labels, others = CALLER, _detected_turns(speech, line), []
    if (speech_s := total_s(spans_of(labels))) < LEAST_SPEECH_S:
        raise _refusal(f"channel {line.channel} holds {speech_s:.1f} s of speech, and {LEAST_SPEECH_S:g} s are needed")
    turns = mask_of(spans_of(labels), frames)
    if recording.speakers in ([], [NAMELESS]):
        _refuse_two_speakers(line, spans_in(turns, _PAUSE_S))
    dropped = _spoilt(turns, speech, line, mask_of(others, frames), mask_of(recording.unscored, frames))
    clear = ~mask_of([*(span for span, _ in dropped), *recording.unscored], frames)
    near = mask_of(spans_in(widened(turns & clear, _AROUND_S), bridge_s=1.0), frames)
    kept = mask_of((span for span in spans_in(near & clear) if within_s(turns, span)), frames)
    alone, excerpts = replace(recording, labels=tuple(labels), unscored=tuple(spans_in(~kept))), []
    for audio in scored_audio(alone, len(line.pcm) / SAMPLE_RATE, (), request.clip_s):
        if total_s(spans_of(audio.labels)) >= LEAST_SPEECH_S:
            excerpts.append(Excerpt(audio.spans, audio.labels, store_audio(folder, joined([line.pcm], audio.spans))))
        elif audio.spans:
            dropped.append(((audio.spans[0][0], audio.spans[-1][1]), f"under {LEAST_SPEECH_S:g} s of speech"))
    if not excerpts:
        raise _refusal(f"no {LEAST_SPEECH_S:g} s of its speech are clear of music and other voices")
    left_out = (LeftOut(recording.id, "", f"{a:.1f} to {b:.1f} s: {why}") for (a, b), why in sorted(dropped))
    return CallSide(speaker, line.rate, line.codec, tuple(excerpts), tuple(left_out))


def _read_line(request: SideRequest) -> _Line:
    tracks = [track for track in request.recording.tracks if track.use in ("channel", "mixture")]
    measured = [measure(track) for track in tracks]
    length = max(each.length for each in measured)
    powers = side_by_side([each.powers for each in measured], length)
    channel = _chosen_channel(request, powers)
    places = [(track, own, at) for track, own in zip(tracks, measured, strict=True) for at in range(len(own.powers.T))]
    track, own, place = places[channel]
    peak = float(own.peaks[:, place].max())
    only = replace(track, channel=place if track.channel is None else track.channel)
    (pcm,) = load([only], length, 1.0 if peak <= 1 else HIGHEST_PEAK / peak)
    # Copies of one channel are taken for a lone speaker only if nobody asked for one side of them.
    rest = powers[:, :0] if request.channel is None and _are_copies(powers) else np.delete(powers, channel, axis=1)
    return _Line(channel, pcm, smoothed(powers[:, channel], 0.1), smoothed(rest.sum(axis=1), 0.1), own.rate, own.codec)


def _chosen_channel(request: SideRequest, powers: Samples) -> int:
    count = powers.shape[1]
    if request.channel is not None:
        if request.channel >= count:
            raise _refusal(f"it has {counted(count, 'channel')}, and so no channel {request.channel}", "The first is 0")
        return request.channel
    if _are_copies(powers):
        return 0
    wanted = set(request.recording.named(request.targets))
    uses = request.channels.uses or () if request.channels else ()
    if len(fitting := [at for at, use in enumerate(uses) if wanted & set(use.speakers)]) == 1:
        return fitting[0]
    raise _refusal(f"it has {count} channels", "Name the caller's with --channel (the first is 0)")


def _are_copies(powers: Samples) -> bool:
    """Whether there is one channel, perhaps saved twice."""
    return bool(np.abs(powers - powers[:, :1]).sum() <= 0.01 * powers[:, 0].sum())


def _refuse_two_speakers(line: _Line, turns: Sequence[Span]) -> None:
    """On lines of their own, two sides are loud at different times. A silent side may still hold an echo."""
    near, far = np.sqrt(line.level), np.sqrt(line.far)
    if near.std() and far.std() and far.max() > near.max() / 4 and np.corrcoef(near, far)[0, 1] > 0.8:
        raise _refusal("its channels hold the same voices, so neither is one side alone", _SIDE_ALONE)
    if pitches := _two_pitches_hz(line.pcm, turns):
        raise _refusal(f"it holds two voices, pitched at {pitches[0]:.0f} and {pitches[1]:.0f} Hz", _SIDE_ALONE)


def _two_pitches_hz(pcm: Pcm, turns: Sequence[Span]) -> tuple[float, float] | None:
    """If the turns fall into a low and a high voice, too far apart for one person."""
    pitches = np.sort(
        [hz for a, b in turns if (hz := _pitch_hz(from_pcm(pcm[to_samples(a) : to_samples(min(b, a + 5))])))]
    )
    octaves, fewest = np.log2(pitches), max(3, len(pitches) // 5)
    splits = range(fewest, len(pitches) - fewest + 1)
    if not splits:
        return None
    split = min(splits, key=lambda at: at * octaves[:at].var() + (len(octaves) - at) * octaves[at:].var())
    low, high = float(np.median(pitches[:split])), float(np.median(pitches[split:]))
    return (low, high) if high > _TWO_VOICES_RATIO * low else None


def _pitch_hz(turn: Samples) -> float | None:
    """The median over its clearly voiced frames, by autocorrelation with a flattened spectrum."""
    if len(turn) < SAMPLE_RATE // 2:
        return None
    frames = np.lib.stride_tricks.sliding_window_view(turn, 5 * FRAME)[:: 2 * FRAME]
    power = np.square(frames).mean(axis=1)
    spectra = np.abs(np.fft.rfft(frames[power > power.max() / 30] * np.hanning(5 * FRAME), 2048))
    likeness = np.fft.irfft(spectra)[:, : _PERIODS.stop]
    likeness = likeness[:, _PERIODS] / likeness[:, :1]
    periods = _PERIODS.start + likeness.argmax(axis=1)[likeness.max(axis=1) > 0.25]
    return SAMPLE_RATE / float(np.median(periods)) if len(periods) >= 12 else None


def _ratio(level_db: float) -> float:
    return 10 ** (level_db / 10)


def _speech_power(level: Powers, turns: Mask) -> float:
    """Of the loud frames, so that a fainter voice that talks for longer does not set it."""
    return float(np.percentile(level[turns], 90)) / 2 if turns.any() else 0.0


def _detected_turns(speech: Mask, line: _Line) -> list[Segment]:
    """What the VAD hears, less what is too faint to be the caller, and less the echo of the other side."""
    # An echo comes up to a few tenths of a second after the other side, and is quieter than either side is.
    level, drowned = line.level, line.level < maximum_filter1d(line.far, 61) * _ratio(SEPARATE_DB)
    usual = _speech_power(level, speech & ~drowned)
    echo = drowned & (level < usual * _ratio(_ECHO_DB))
    loud = (level > usual * _ratio(_FAINT_DB)) & ~echo
    heard = speech & widened(speech & loud, LABEL_ERROR_S)
    # After a long silence, the VAD can miss a first word.
    beside = widened(heard, _BESIDE_S)
    words = (span for span in spans_in(loud) if span[1] - span[0] < 1 and within_s(beside, span))
    near = heard | mask_of(words, len(level))
    turns = (span for span in spans_in(near, _PAUSE_S) if span[1] - span[0] >= _SHORTEST_TURN_S)
    return [Segment(CALLER, *span) for span in turns]


def _labelled_turns(request: SideRequest, line: _Line) -> tuple[str, list[Segment], list[Span]]:
    """The target, their labels, and where other speakers are heard on their channel."""
    recording, channel = request.recording, line.channel
    if recording.speakers == [NAMELESS]:
        # One transcript of both sides: a label belongs to the channel that is the louder in it.
        frames = (slice(round(each.start_s / FRAME_S), round(each.end_s / FRAME_S) + 1) for each in recording.labels)
        own = compress(recording.labels, (line.level[at].sum() >= line.far[at].sum() for at in frames))
        return CALLER, [each._replace(speaker=CALLER) for each in own], []
    uses = request.channels.uses if request.channels else None
    on_channel = uses[channel].speakers if uses else recording.speakers
    candidates = [speaker for speaker in recording.named(request.targets) if speaker in on_channel]
    if not candidates:
        raise _refusal(f"no {'target' if request.targets else 'labelled speaker'} is on channel {channel}")
    if len(candidates) > 1 and not uses:
        raise _refusal(f"{counted(len(candidates), 'speaker')} share its channel", "Name the caller with --target")
    by_speaker = {speaker: [each for each in recording.labels if each.speaker == speaker] for speaker in on_channel}
    speaker = max(candidates, key=lambda speaker: total_s(spans_of(by_speaker[speaker])))
    others = spans_of(each for other in on_channel if other != speaker for each in by_speaker[other])
    return speaker, by_speaker[speaker], others


def _spoilt(turns: Mask, speech: Mask, line: _Line, others: Mask, unscored: Mask) -> list[tuple[Span, str]]:
    """Stretches with another voice or with music, and why. A turn that such sound runs into is part of the stretch."""
    frames, level, usual = len(turns), line.level, _speech_power(line.level, turns)
    pauses = ~widened(turns, LABEL_ERROR_S) & ~unscored
    audible = level > usual * _ratio(_NEGLIGIBLE_DB)
    voices = _lasting(speech & audible & pauses, _SHORTEST_VOICE_S)
    if not others.any():
        _refuse_steady_voice(line, speech & audible, voices, pauses)
    floor = float(np.percentile(level[pauses], 10)) if pauses.sum() * FRAME_S >= 1 else 0.0
    if floor > usual * _ratio(_NOISY_DB):
        raise _refusal(
            f"noise or music is only {db(usual) - db(floor):.0f} dB below the speech, and would count as the caller"
        )
    music = _lasting(pauses & audible & ~speech & (level > 10 * floor), _SHORTEST_MUSIC_S)
    phrases, spoilt = spans_in(turns, _PAUSE_S), []
    for sound, why in ((voices | others, "another voice"), (music, "music or other lasting sound")):
        reach = widened(sound & ~others, LABEL_ERROR_S + 0.05) | (sound & others)
        touched = mask_of((span for span in phrases if within_s(reach, span)), frames)
        bad = (widened(sound | touched, LABEL_ERROR_S) & ~turns) | touched
        spoilt += [(span, why) for span in spans_in(bad)]
    return spoilt


def _refuse_steady_voice(line: _Line, speech: Mask, voices: Mask, pauses: Mask) -> None:
    """A voice that fills the pauses, or talks on while the other side does, is under the caller's speech too.

    An echo does both, but only while the other side talks, and so can be left out.
    """
    theirs = line.far > _speech_power(line.far, line.far > line.far.max() * 1e-3) * _ratio(_FAINT_DB)
    fills = voices.sum() > max(_MUCH_OF_THE_PAUSES * pauses.sum(), _LEAST_EVIDENCE_S / FRAME_S)
    talks_on = (speech & theirs).sum() > max(_MOST_OF_THEIR_TALK * theirs.sum(), _LEAST_EVIDENCE_S / FRAME_S)
    if (fills or talks_on) and not _follows_the_other_side(line, theirs):
        raise _refusal("another voice, such as a TV, is heard in much of it, and would count as the caller")


def _follows_the_other_side(line: _Line, theirs: Mask) -> bool:
    """Whether the level rises and falls with the other side's, a moment later."""
    frames = np.flatnonzero(theirs[:-_LATEST_ECHO_FRAMES])
    if len(frames) * FRAME_S < 1:
        return False
    far, near = np.log(line.far[frames]), np.log(line.level + 1e-12)
    with np.errstate(invalid="ignore", divide="ignore"):
        return any(np.corrcoef(far, near[frames + lag])[0, 1] > 0.5 for lag in range(0, _LATEST_ECHO_FRAMES, 2))


def _lasting(sound: Mask, least_s: float) -> Mask:
    return mask_of((span for span in spans_in(sound, _PAUSE_S) if within_s(sound, span) >= least_s), len(sound))
