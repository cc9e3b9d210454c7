"""Sources made from arithmetic, for tests that must run without real audio."""

import numpy as np
import soundfile

RATE = 16_000


def babble(rng, pitch_hz, duration_s):
    """Buzzing syllables in phrases of 0.3 to 4 s, with clear pauses between them."""
    parts, length = [np.zeros(RATE // 5)], 0
    while length < duration_s * RATE:
        time_s = np.arange(int(RATE * (0.3 + 3.7 * rng.random() ** 2))) / RATE
        cycles = np.cumsum(pitch_hz * (1 + 0.1 * np.sin(2 * np.pi * rng.uniform(0.5, 2) * time_s))) / RATE
        syllables = 0.6 - 0.4 * np.cos(2 * np.pi * rng.uniform(3, 5) * time_s)
        parts += [0.2 * (cycles % 1 - 0.5) * syllables, np.zeros(int(RATE * rng.uniform(0.25, 0.4)))]
        length += len(parts[-2]) + len(parts[-1])
    samples = np.concatenate(parts)
    return samples + 1e-4 * rng.standard_normal(len(samples))


def write_speech(folder, readers=4, utterances=10, duration_s=8):
    rng = np.random.default_rng(0)
    for reader in range(readers):
        (folder / f"reader{reader}").mkdir(parents=True)
        for number in range(utterances):
            soundfile.write(
                folder / f"reader{reader}/{number:03d}.wav", babble(rng, 100 + 35 * reader, duration_s), RATE
            )
    return folder


def write_timelines(folder, meetings=3, duration_s=900, overlap_s=2.5):
    """Two speakers take turns of 1 to 16 s, starting up to `overlap_s` before the other has finished."""
    rng = np.random.default_rng(1)
    folder.mkdir(parents=True)
    for meeting in range(meetings):
        lines, end_s = [], 0.0
        while end_s < duration_s:
            start_s = max(0.0, end_s + rng.uniform(-overlap_s, 1.0))
            end_s = start_s + rng.choice([1, 3, 4, 5, 6, 16]) + rng.random()
            speaker = "AB"[len(lines) % 2]
            lines.append(f"SPEAKER m{meeting} 1 {start_s:.2f} {end_s - start_s:.2f} <NA> <NA> {speaker} <NA> <NA>\n")
        (folder / f"m{meeting}.rttm").write_text("".join(lines))
    return folder


def write_rir(path, rng, rt60_s, duration_s=1.0, floor_db=-200):
    """A direct sound and as much reverberation, over noise `floor_db` from the direct sound's peak."""
    time_s = np.arange(int(duration_s * RATE)) / RATE
    rir = rng.standard_normal(len(time_s)) * 10 ** (-3 * time_s / rt60_s) * (time_s > 0.01)
    rir = rir / np.linalg.norm(rir) + 10 ** (floor_db / 20) * rng.standard_normal(len(time_s))
    rir[80] = 1
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, rir / 2, RATE, "FLOAT")


def write_recipe(path, extra=""):
    """Needs no rooms and no noise."""
    path.write_text(f"[shares]\nmeasured_room = 0\n[background]\nnone = 1\n[sample]\nclean = 3\nphone = 1\n{extra}")
    return path


def build_flags(folder):
    speech, timelines = write_speech(folder / "speech"), write_timelines(folder / "timelines")
    return [
        "--speech",
        speech,
        "--timelines",
        timelines,
        "--recipe",
        write_recipe(folder / "recipe.toml"),
        "--no-words",
    ]
