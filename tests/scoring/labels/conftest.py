"""Calls between buzzing voices, with a channel for each and labels by segment, imported as a user's would be."""

import numpy as np
import pytest
import soundfile

from rightvoice.audio import SAMPLE_RATE
from rightvoice.util.jobs import Workers
from rightvoice.workflows.importing import import_set

PITCHES_HZ = {"ann": 210, "bob": 120, "cat": 260, "dan": 95}
CALLS = {"one": ("ann", "bob"), "two": ("cat", "dan"), "three": ("ann", "dan")}
DURATION_S = 12
CROSSTALK = 0.01  # -40 dB
# The side, and what it says when. The two overlap from 8 to 9 s.
SEGMENTS = (
    (0, 0.5, 2.5, "Good morning, how can I help?"),
    (1, 3.5, 5.5, "I lost my debit card"),
    (0, 6.5, 9.0, "Which one was that"),
    (1, 8.0, 11.0, "The blue thing with 2 stripes"),
)


def voice(rng, pitch_hz, spans, duration_s=DURATION_S):
    time = np.arange(duration_s * SAMPLE_RATE) / SAMPLE_RATE
    wander, syllables = (
        np.interp(time, np.linspace(0, duration_s, 10 * duration_s), rng.uniform(*limits, 10 * duration_s))
        for limits in ((0.8, 1.25), (0.2, 1))
    )
    phase = 2 * np.pi * np.cumsum(pitch_hz * wander) / SAMPLE_RATE
    gate = sum(np.clip(np.minimum(time - start, end - time) / 0.02, 0, 1) for start, end in spans)
    return 0.05 * sum(np.sin(k * phase) / k for k in range(1, 12)) * syllables * gate


@pytest.fixture(scope="session")
def calls_folder(tmp_path_factory):
    root, rng = tmp_path_factory.mktemp("calls"), np.random.default_rng(1)
    for name in ("audio", "samples"):
        (root / name).mkdir()
    stm, rttm = [], []
    for call, speakers in CALLS.items():
        spans = [[(start, end) for side, start, end, _ in SEGMENTS if side == own] for own in (0, 1)]
        voices = np.stack([voice(rng, PITCHES_HZ[name], own) for name, own in zip(speakers, spans, strict=True)], 1)
        channels = voices + CROSSTALK * voices[:, ::-1] + rng.normal(0, 5e-5, voices.shape)
        soundfile.write(root / "audio" / f"{call}.wav", channels, SAMPLE_RATE)
        for name in speakers:
            enrollment = voice(rng, PITCHES_HZ[name], [(0, 4)], 4)
            soundfile.write(root / "samples" / f"{call}_{name}.wav", enrollment, SAMPLE_RATE)
        for side, start, end, text in SEGMENTS:
            stm.append(f"{call} 1 {speakers[side]} {start} {end} {text}\n")
            rttm.append(f"SPEAKER {call} 1 {start} {end - start} <NA> <NA> {speakers[side]} <NA> <NA>\n")
    (root / "calls.stm").write_text("".join(stm))
    (root / "calls.rttm").write_text("".join(rttm))
    return root


@pytest.fixture(scope="session")
def import_calls(calls_folder, tmp_path_factory):
    def imported(labels="calls.stm", *, global_speakers=True, **options):
        given = {"audio": calls_folder / "audio", "labels": calls_folder / labels, "samples": calls_folder / "samples"}
        out = tmp_path_factory.mktemp("imported") / "set"
        return import_set(out, Workers(1), **given, global_speakers=global_speakers, **options)

    return imported


@pytest.fixture(scope="session")
def channels(import_calls):
    return import_calls()


@pytest.fixture(scope="session")
def mixed_down(import_calls):
    """The items of `channels` under the same ids, with no stems."""
    return import_calls(mix_down=True)
