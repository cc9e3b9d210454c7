"""Copies the clean utterances into the build, so that any recogniser can time their words wherever it is moved.

Whisper takes as long over 3 s as over 30, so neighbouring utterances share a file, a reel. Which ones do depends on the
source alone, never on the seed: a reel's word times then hold for every build.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rightvoice.audio import SAMPLE_RATE, to_samples, write_pcm
from rightvoice.builder.material.decoded import read_source
from rightvoice.builder.material.speech_bank import Recording, SpeechBank
from rightvoice.dataset.manifest import DryUtterance
from rightvoice.util.files import atomic, digest

REEL_SAMPLES = 30 * SAMPLE_RATE
GAP_SAMPLES = to_samples(0.4)
# A reel is closed only when none of this many next utterances fits into it.
LOOK_AHEAD = 8


@dataclass(frozen=True)
class Reel:
    file: str
    recordings: tuple[Recording, ...]

    def index(self) -> Iterator[tuple[str, DryUtterance]]:
        offset = 0
        for each in self.recordings:
            utterance, duration_s = each.utterance, each.facts.samples / SAMPLE_RATE
            yield (
                utterance.id,
                DryUtterance(self.file, offset / SAMPLE_RATE, duration_s, utterance.reader, utterance.transcript),
            )
            offset += each.facts.samples + GAP_SAMPLES


def reels_holding(utterances: Collection[str], bank: SpeechBank) -> list[Reel]:
    return [
        Reel(f"dry/{digest([each.utterance.id for each in recordings])}.flac", recordings)
        for speech in bank.readers.values()
        for recordings in _pack(speech.recordings)
        if any(each.utterance.id in utterances for each in recordings)
    ]


def write_reel(root: Path, speech_root: Path, reel: Reel) -> None:
    gap = np.zeros(GAP_SAMPLES, dtype=np.int16)
    voices = (read_source(speech_root / each.utterance.file, each.within_s).pcm() for each in reel.recordings)
    parts = [part for voice in voices for part in (voice, gap)]
    with atomic(root / reel.file) as scratch:
        write_pcm(scratch, np.concatenate(parts[:-1]), "FLAC")


def _pack(recordings: Sequence[Recording]) -> Iterator[tuple[Recording, ...]]:
    waiting = list(recordings)
    while waiting:
        reel = [waiting.pop(0)]
        space = REEL_SAMPLES - reel[0].facts.samples
        for each in waiting[:LOOK_AHEAD]:
            if each.facts.samples + GAP_SAMPLES <= space:
                space -= each.facts.samples + GAP_SAMPLES
                reel.append(each)
                waiting.remove(each)
        yield tuple(reel)
