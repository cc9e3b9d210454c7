"""Lhotse's meeting simulation on like work: two speakers for 30 s, measured rooms, noise, written as WAV.

It does less than rightvoice: whole utterances, no simulated rooms, codecs or samples, and one file an item.
"""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import soundfile
import torch
from lhotse import CutSet, Recording, SupervisionSegment
from lhotse.workflows.meeting_simulation import ConversationalMeetingSimulator

from rightvoice.audio import SAMPLE_RATE, read_audio
from rightvoice.data_sources.records import Sources


def prepare(sources: Sources, scratch: Path) -> tuple[CutSet, list[Recording], CutSet]:
    """Manifests, with rooms and noise at 16 kHz. This is not timed, as rightvoice's source checks are not."""
    assert sources.rooms and sources.noise

    def converted(path: Path, name: str) -> Recording:
        soundfile.write(scratch / f"{name}.wav", read_audio(path), SAMPLE_RATE, "FLOAT")
        return Recording.from_file(scratch / f"{name}.wav")

    speech = []
    for utterance in sources.speech.utterances:
        cut = Recording.from_file(sources.speech.root / utterance.file).to_cut()
        cut.supervisions = [SupervisionSegment(cut.id, cut.recording_id, 0, cut.duration, speaker=utterance.reader)]
        speech.append(cut)
    files = [sources.rooms.root / file for room in sources.rooms.rooms for file in room.files]
    responses = [converted(file, f"room{number}") for number, file in enumerate(files)]
    noise = [
        converted(sources.noise.root / clip.file, f"noise{n}").to_cut() for n, clip in enumerate(sources.noise.clips)
    ]
    return CutSet.from_cuts(speech), responses, CutSet.from_cuts(noise)


def simulate(speech: CutSet, responses: Sequence[Recording], noise: CutSet, out: Path, part: tuple[int, int]) -> float:
    """Writes `count` meetings and returns their seconds of audio."""
    seed, count = part
    torch.set_num_threads(1)
    random.seed(seed)
    simulator = ConversationalMeetingSimulator()
    meetings = simulator.simulate(
        speech,
        num_meetings=count,
        num_speakers_per_meeting=2,
        max_duration_per_speaker=20,
        max_utterances_per_speaker=5,
        seed=seed,
    )
    # The simulator's own `reverberate` fails when it is given responses (Lhotse 1.33), so its loop is repeated here.
    meetings = CutSet.from_cuts(
        replace(cut, tracks=[replace(each, cut=each.cut.reverb_rir(random.choice(responses))) for each in cut.tracks])
        for cut in meetings
    ).truncate(max_duration=30, offset_type="start")
    duration_s = 0.0
    for number, cut in enumerate(meetings.mix(noise, snr=(0, 25), mix_prob=0.75, seed=seed)):
        soundfile.write(out / f"{seed}-{number}.wav", cut.load_audio()[0], SAMPLE_RATE, "PCM_16")
        duration_s += cut.duration
    return duration_s
