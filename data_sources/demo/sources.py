"""The demo's sources, which need no download: synthetic voices, seeded timelines and generated noise."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rightvoice.data_sources.demo.noise import demo_noise
from rightvoice.data_sources.records import (
    Meeting,
    Reader,
    Sources,
    Speech,
    TalkSpurt,
    Timelines,
    Utterance,
    make_meeting,
)
from rightvoice.util.streams import stream

VOICES = Path(__file__).with_name("voices")

TIMELINES_SEED = 1
MEETINGS = 20
MEETING_S = 600.0

# Percentiles over the 4,745 windows of 30 s in AMI where two speakers hold 95% of the talk.
_PERCENTILES = (5, 10, 25, 50, 75, 90, 95)
_TURN_CHANGE_OFFSET_S = (-2.07, -1.41, -0.56, 0.20, 0.84, 1.75, 2.73)
_PAUSE_IN_TURN_S = (0.70, 1.04, 1.23, 1.60, 2.35, 3.69, 4.98)
_INSERTION_S = (0.19, 0.22, 0.31, 0.47, 1.03, 1.97, 2.75)
# AMI's segment lengths without the shortest quarter, which the insertions stand for.
_SEGMENT_S = (0.9, 1.2, 2.1, 4.1, 8.0, 14.5, 19.0)
_KEEPS_THE_FLOOR = 0.35
_BACKCHANNEL_S = 1.0
_APART_S = 0.25
# From a meeting of long speeches to one of interruptions, so that a small build finds its hard cases.
_PACE = (0.6, 1.7)
_INSERTIONS_PER_MIN = (1.0, 11.0)


def demo_sources(scratch: Path) -> Sources:
    """The noise is written into `scratch`, which must last until the build is rendered."""
    return Sources(speech=demo_speech(), timelines=demo_timelines(), rooms=None, noise=demo_noise(scratch))


def demo_speech() -> Speech:
    voices = tomllib.loads((VOICES / "voices.toml").read_text(encoding="utf-8"))
    utterances = [
        Utterance(f"{name}-{chapter}-{number:02}", name, chapter, f"{name}/{chapter}-{number:02}.opus", text)
        for name, voice in voices.items()
        for chapter, lines in voice["chapters"].items()
        for number, text in enumerate(lines, 1)
    ]
    return Speech(
        name="synthetic demo voices",
        root=VOICES,
        readers=tuple(Reader(name, voices[name]["sex"], "all") for name in sorted(voices)),
        utterances=tuple(sorted(utterances, key=lambda utterance: utterance.id)),
        left_out={},
        synthetic=True,
    )


def demo_timelines() -> Timelines:
    return Timelines("generated after AMI's statistics", tuple(_meeting(number) for number in range(MEETINGS)))


def _draw(rng: np.random.Generator, values: Sequence[float]) -> float:
    return float(np.interp(rng.uniform(0, 100), _PERCENTILES, values))


def _meeting(number: int) -> Meeting:
    rng = stream(TIMELINES_SEED, "demo meeting", number)
    liveliness = number / (MEETINGS - 1)
    pace = float(np.interp(liveliness, (0, 1), _PACE))
    insertion_every_s = 60 / float(np.interp(liveliness, (0, 1), _INSERTIONS_PER_MIN))
    segments = []
    free_s = {"A": 0.0, "B": 0.0}
    holder, listener = free_s
    start_s = 0.5
    while start_s < MEETING_S:
        start_s = max(start_s, free_s[holder])
        end_s = start_s + _draw(rng, _SEGMENT_S) / pace
        segments.append(TalkSpurt(holder, start_s, end_s, backchannel=False))
        free_s[holder] = end_s + _APART_S
        insert_s = max(start_s, free_s[listener])
        while (insert_s := insert_s + rng.exponential(insertion_every_s)) < end_s:
            length_s = _draw(rng, _INSERTION_S)
            if insert_s + length_s < end_s:
                segments.append(TalkSpurt(listener, insert_s, insert_s + length_s, length_s < _BACKCHANNEL_S))
                insert_s = free_s[listener] = insert_s + length_s + _APART_S
        if rng.random() < _KEEPS_THE_FLOOR:
            start_s = end_s + _draw(rng, _PAUSE_IN_TURN_S)
        else:
            start_s = max(end_s + _draw(rng, _TURN_CHANGE_OFFSET_S), start_s + _APART_S)
            holder, listener = listener, holder
    return make_meeting(f"demo-{number + 1:02}", segments)
