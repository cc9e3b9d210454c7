"""The demo's sources, which need no download: synthetic voices, seeded timelines and generated noise."""

import tomllib
from pathlib import Path

from rightvoice.data_sources.demo.noise import demo_noise
from rightvoice.data_sources.demo.timelines import demo_timelines
from rightvoice.data_sources.records import Reader, Sources, Speech, Utterance

VOICES = Path(__file__).with_name("voices")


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
