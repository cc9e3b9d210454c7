"""Where speech can be cut, found from energy alone so that no plan depends on a recogniser. Positions are 10 ms frames.

A frame is speech when either its energy or that of its first difference is within 30 dB of the loud frames: without
the second test, a weak final /s/ or /f/ passes for a pause. A long recording is cut into parts that each count as an
utterance. Only a part at a time is decoded, so that an hour-long file costs what is used of it.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rightvoice.audio import FRAME, FRAME_S, Samples, fit_length, frame_power, read_channels, resample, speech_level_db
from rightvoice.builder.material.decoded import read_channels_within
from rightvoice.builder.material.survey import Unusable, require_sound, sample_hash
from rightvoice.data_sources.folders import duration_s
from rightvoice.util.files import digest

SPEECH_RANGE_DB = 30.0
SHORTEST_PAUSE = 14
# A cut lies this far out in the pause. Together they are less than a pause, so phrases never share audio.
LEAD = 6
TAIL = 7
SHORTEST_PHRASE = 15
# Turns shorter than this may end at a dip in energy.
SHORT_TURN = 80
CLIPPED_SHARE = 0.001
DIP_DB = 6.0

LONGEST_WHOLE_S = 60.0
# An enrollment spends its whole part, and a part must fit in a reel with space to spare.
PART_FRAMES = (1000, 2000)
PAUSE_FRAMES = 20


class SpeechSpan(Struct, frozen=True, array_like=True):
    """Speech between two pauses. `dips` are the lengths at which its opening could be cut off."""

    start: int
    end: int
    dips: tuple[int, ...]


class UtteranceFacts(Struct, frozen=True):
    samples: int
    level_db: float
    spans: tuple[SpeechSpan, ...]


def describe_utterance(path: Path) -> tuple[Samples, UtteranceFacts]:
    return describe_channels(*read_channels(path))


def describe_channels(channels: Samples, rate: int) -> tuple[Samples, UtteranceFacts]:
    samples = require_sound(resample(channels.mean(axis=1), rate))
    if _clipped_share(channels[:, 0]) > CLIPPED_SHARE:
        raise Unusable("clipped")
    centred = samples - samples.mean()
    spans = find_spans(centred)
    if not spans:
        raise Unusable("no speech stands out from its background")
    return samples, UtteranceFacts(len(samples), round(speech_level_db(centred), 2), spans)


def find_spans(samples: Samples) -> tuple[SpeechSpan, ...]:
    power = frame_power(samples)
    if len(power) < SHORTEST_PHRASE:
        return ()
    speech = np.flatnonzero(_loud(power) | _loud(frame_power(np.diff(samples, prepend=samples[:1]))))
    if not len(speech):
        return ()
    breaks = np.flatnonzero(np.diff(speech) > SHORTEST_PAUSE)
    starts, ends = speech[np.r_[0, breaks + 1]], speech[np.r_[breaks, -1]] + 1
    return tuple(
        SpeechSpan(int(start), int(end), _dips(power[start : min(end, start + 2 * SHORT_TURN)]))
        for start, end in zip(starts, ends, strict=True)
        # Shorter or fainter than this it is a click or a breath, and would leave its turn empty.
        if end - start >= SHORTEST_PHRASE and power[start:end].max() > np.percentile(power, 95) * 0.05
    )


def _loud(power: NDArray[np.float64]) -> NDArray[np.bool_]:
    floor, loud = np.percentile(power, [3, 95])
    return power > max(loud * 10 ** (-SPEECH_RANGE_DB / 10), floor * 4)


def _dips(power: NDArray[np.float64]) -> tuple[int, ...]:
    """Local minima well under a full syllable that came before them."""
    level_db = 10 * np.log10(np.convolve(power, np.ones(3) / 3, "same") + 1e-12)
    peak_db = np.maximum.accumulate(level_db)
    lowest = np.r_[False, (level_db[1:-1] <= level_db[:-2]) & (level_db[1:-1] < level_db[2:]), False]
    dips = np.flatnonzero(lowest & (level_db < peak_db - DIP_DB) & (peak_db > level_db.max() - 10))
    return tuple(int(dip) for dip in dips if dip >= SHORTEST_PHRASE)


def _clipped_share(samples: Samples) -> float:
    """Flat tops, at whatever level: a clipped recording may have been turned down since."""
    at_peak = np.abs(samples) >= 0.999 * np.abs(samples).max()
    return float(np.mean(at_peak[1:] & at_peak[:-1] & (samples[1:] == samples[:-1])))


class RecordingPart(Struct, frozen=True):
    """`within_s` is its place in the file, or `None` for the whole of it."""

    within_s: tuple[float, float] | None
    sample_hash: str
    facts: UtteranceFacts


class Parts(Struct, frozen=True):
    parts: tuple[RecordingPart, ...]


def describe_parts(path: Path) -> tuple[str, Parts]:
    """A part that is silent or clipped is left out, and the rest are used."""
    length_s = duration_s(path)
    if length_s <= LONGEST_WHOLE_S:
        samples, facts = describe_utterance(path)
        whole = RecordingPart(None, sample_hash(samples), facts)
        return whole.sample_hash, Parts((whole,))
    parts, problems = [], []
    for within_s in _cut_at_pauses(path, int(length_s / FRAME_S)):
        try:
            samples, facts = describe_channels(*read_channels_within(path, within_s))
            parts.append(RecordingPart(within_s, sample_hash(samples), facts))
        except Unusable as problem:
            problems.append(str(problem))
    if not parts:
        raise Unusable(problems[0])
    return digest([part.sample_hash for part in parts]), Parts(tuple(parts))


def _cut_at_pauses(path: Path, frames: int) -> Iterator[tuple[float, float]]:
    shortest, longest = PART_FRAMES
    start = 0
    while start < frames:
        end = frames
        if frames - start > longest + shortest // 2:
            channels, rate = read_channels_within(path, ((start + shortest) * FRAME_S, (start + longest) * FRAME_S))
            # A file that is cut short holds less than its header says.
            samples = fit_length(resample(channels.mean(axis=1), rate), (longest - shortest) * FRAME)
            power = np.convolve(frame_power(np.diff(samples)), np.ones(PAUSE_FRAMES), "valid")
            end = start + shortest + int(np.argmin(power)) + PAUSE_FRAMES // 2
        yield round(start * FRAME_S, 2), round(end * FRAME_S, 2)
        start = end
