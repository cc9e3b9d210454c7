"""Conversations in which each speaker is a tone, so that a test can tell who is heard at any moment."""

import numpy as np
import soundfile

PITCH_HZ = {"ann": 300, "bob": 700, "cy": 1100, "di": 1500, "ed": 1900}


def turns_of(*speakers, seconds=40.0):
    """(speaker, start_s, end_s, text): turns of 2 s in rotation, half a second apart."""
    starts = np.arange(0.5, seconds - 2, 2.5).tolist()
    return [(speakers[n % len(speakers)], start, start + 2, f"turn number {n}") for n, start in enumerate(starts)]


def voice(turns, speaker, seconds=40.0, rate=16_000, level=0.2):
    times = np.arange(round(seconds * rate)) / rate
    talking = np.zeros(len(times), dtype=bool)
    for who, start_s, end_s, _ in turns:
        talking[round(start_s * rate) : round(end_s * rate)] |= who == speaker
    return level * talking * np.sin(2 * np.pi * PITCH_HZ[speaker] * times)


def mixed(turns, **settings):
    return sum(voice(turns, speaker, **settings) for speaker in {turn[0] for turn in turns})


def write(path, samples, rate=16_000, **settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, samples, rate, **settings)


def write_labels(path, turns_by_recording):
    rows = (",".join(map(str, (name, *turn))) for name, turns in turns_by_recording.items() for turn in turns)
    path.write_text("\n".join(["recording,speaker,start,end,text", *rows]))


def heard(samples, start_s=0.0, end_s=None):
    """Who holds over a twentieth of the energy."""
    part = samples[round(start_s * 16_000) : end_s and round(end_s * 16_000)]
    power, hertz = np.abs(np.fft.rfft(part)) ** 2, np.fft.rfftfreq(len(part), 1 / 16_000)
    return {who for who, pitch in PITCH_HZ.items() if power[abs(hertz - pitch) < 100].sum() > power.sum() / 20 + 1e-3}


def assert_true_to_its_labels(build):
    for item in build:
        mixture, target = item.audio("mixture"), item.target_reader.rpartition("/")[2]
        assert heard(item.audio("sample")) == {target}
        assert (target in heard(mixture)) != item.target_absent
        assert len(mixture) == round(item.duration_s * 16_000)
        for label in item.labels:
            assert heard(mixture, label.start_s, label.end_s) == {label.speaker}
            assert (label.role == "target") == (label.speaker == target)


CALLS = {"one": turns_of("ann", "bob"), "two": turns_of("ann", "cy"), "three": turns_of("di", "ed")}
