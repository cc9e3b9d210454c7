"""A long recording, cut at pauses into parts that each count as an utterance. Positions are 10 ms frames.

Only a part at a time is decoded, so that an hour-long file costs what is used of it.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from msgspec import Struct

from rightvoice.audio import FRAME, FRAME_S, fit_length, frame_power, resample
from rightvoice.builder.material.decoded import read_channels_within
from rightvoice.builder.material.pauses import UtteranceFacts, describe_channels, describe_utterance
from rightvoice.builder.material.survey import Unusable, sample_hash
from rightvoice.data_sources.folders import duration_s
from rightvoice.util.files import digest

LONGEST_WHOLE_S = 60.0
# An enrollment spends its whole part, and a part must fit in a reel with space to spare.
PART_FRAMES = (1000, 2000)
PAUSE_FRAMES = 20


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
