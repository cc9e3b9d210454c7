"""The pinned build's inputs, the planted system, and ways to compare with the release. See README.md.

The fixtures were made from exactly these inputs, so a change to a number here breaks the pins.
"""

import gzip
import json
import math
import os
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import soundfile
from practice_data import write_calls

FIRST, LATEST = (Path(__file__).with_name("fixtures") / commit for commit in ("82e8720", "0feb618"))
RATE = 16000
SEED = 7
STEMS = ("target", "partner", "others")
VOICES = ("awb", "cori", "john", "ljspeech", "rms", "slt")
RECIPE = """
shares = {measured_room = 0.5, gain_control = 0.4, clipping = 0.3, packet_loss = 0.5}
quotas = {target_alone = 0.12}
ranges = {rt60_s = [0.15, 0.35], long_s = [300, 300]}
bystander = {none = 2, tv = 1, phone = 1}
codec = {none = 1, opus = 1, amr_nb = 1, g711 = 2}
sample = {clean = 1, noisy = 1, phone = 1}
"""


def rightvoice(*arguments, folder, statuses=(0,), **variables):
    """Runs a command in `folder`, with a cache of its own there and an empty mirror, so that nothing is downloaded."""
    (folder / "mirror").mkdir(exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("RIGHTVOICE_")}
    environment |= {"RIGHTVOICE_CACHE": folder / "cache", "RIGHTVOICE_MIRROR": folder / "mirror", **variables}
    # The same copy of the code as this process has, even where another checkout is the installed one.
    paths = [Path(find_spec("rightvoice").origin).parents[1], environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(str(path) for path in paths if path)
    done = subprocess.run(
        [sys.executable, "-m", "rightvoice", *map(str, arguments)],
        cwd=folder,
        env={name: str(value) for name, value in environment.items()},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    assert done.returncode in statuses, done.stderr
    return done


def write_sources(folder):
    """Returns the flags of `build` that name them."""
    # numpy never changes RandomState's numbers, as it may Generator's.
    _write_speech(folder / "speech")
    _write_timelines(folder / "timelines", np.random.RandomState(1))
    _write_rooms(folder / "rooms", np.random.RandomState(2))
    _write_noise(folder / "noise", np.random.RandomState(3))
    (folder / "recipe.toml").write_text(RECIPE, encoding="utf-8")
    sources = [each for name in ("speech", "timelines", "rooms", "noise") for each in (f"--{name}", folder / name)]
    return [*sources, "--recipe", folder / "recipe.toml"]


def make_build(folder):
    flags = [*write_sources(folder), "--clips", 8, "--long", 1, "--swap", 1]
    rightvoice("build", "--seed", SEED, *flags, "--no-words", "--jobs", 1, "--out", "build", folder=folder)
    return folder / "build"


def make_demo(folder):
    rightvoice("demo", "--clips", 2, "--no-words", "--jobs", 1, "--out", "demo", folder=folder)
    return folder / "demo"


def make_import(folder, name):
    """`calls` has a stem for each side, and `mono` has only labels."""
    if not (folder / "recordings").exists():
        write_calls(folder / "recordings")
    flags = ["--labels", "recordings/labels.csv", "--target", "caller", *(["--mix-down"] if name == "mono" else [])]
    rightvoice("import", "--audio", "recordings", *flags, "--jobs", 1, "--out", name, folder=folder)
    return folder / name


def write_planted_gate(items, outputs):
    """For an imported set: the mixture, 6 dB quiet, and 24 dB quieter still for 3 s of every 7."""
    for item in items:
        mixture = item.audio("mixture") * 32768
        shut = np.arange(len(mixture)) // RATE % 7 >= 4
        _write_pcm(outputs / f"{item.id}.wav", np.where(shut, mixture / 32, mixture / 2))


def write_planted(build, outputs):
    """An imperfect system: 6 dB quiet, 40 samples late, and wrong for 2 s of every 7, when it keeps the partner."""
    for item in (build / "items").iterdir():
        target, partner, others = (read_pcm(item / f"{stem}.wav").astype(int) for stem in STEMS)
        wrong = np.arange(len(target)) // RATE % 7 >= 5
        output = np.where(wrong, partner, target + partner // 32) + others // 8
        _write_pcm(outputs / f"{item.name}.wav", np.r_[np.zeros(40), output[:-40] // 2])


def read_pcm(path):
    samples, rate = soundfile.read(path, dtype="int16")
    assert (rate, samples.ndim, soundfile.info(path).subtype) == (RATE, 1, "PCM_16")
    return samples


def read(path):
    """A JSON or JSON Lines file, which may be gzipped."""
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [json.loads(line) for line in data.splitlines()] if ".jsonl" in path.suffixes else json.loads(data)


def unpack_stored(stored, folder):
    """A release's set with its scores, byte for byte, but without the audio."""
    for packed in stored.rglob("*.gz"):
        path = folder / packed.relative_to(stored.parent).with_suffix("")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.decompress(packed.read_bytes()))
    return folder / stored.name


def by_id(rows):
    return {row["id"]: row for row in rows}


def leaves(value, path=()):
    """Every value by its path of keys. A list gives its length too, so it cannot grow as a table of keys may."""
    if isinstance(value, dict):
        return {at: leaf for key, each in value.items() for at, leaf in leaves(each, (*path, key)).items()}
    if isinstance(value, list | tuple):
        return leaves({"length": len(value), **dict(enumerate(value))}, path)
    return {path: value}


def assert_kept(released, current, *, tolerance=0.0):
    """Every one of the release's `leaves` is among the current ones, with the same value."""
    assert released, "there is nothing to compare"
    changes = [
        f"{'/'.join(map(str, path))}: was {value!r}, is {repr(current[path]) if path in current else 'missing'}"
        for path, value in released.items()
        if path not in current or not _same(value, current[path], tolerance)
    ]
    assert not changes, "\n".join([f"{len(changes)} of {len(released)} differ from the release:", *changes[:20]])


def _same(old, new, tolerance):
    if isinstance(old, float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance)
    return old == new


def _write_pcm(path, samples):
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, np.clip(np.round(samples), -32768, 32767).astype(np.int16), RATE, subtype="PCM_16")


def _write_speech(folder):
    # Searched for, because the place of the demo voices in the source tree is not public.
    table = min(Path(__file__).parents[2].glob("data_sources/**/voices.toml"))
    voices = tomllib.loads(table.read_text(encoding="utf-8"))
    for name in VOICES:
        for chapter, lines in voices[name]["chapters"].items():
            (folder / name / chapter).mkdir(parents=True)
            for number, line in enumerate(lines, 1):
                copy = folder / name / chapter / f"{number:02}.opus"
                shutil.copyfile(table.parent / name / f"{chapter}-{number:02}.opus", copy)
                copy.with_suffix(".txt").write_text(line, encoding="utf-8")
    rows = "".join(f"{name},{voices[name]['sex']}\n" for name in VOICES)
    (folder / "speakers.csv").write_text(f"speaker,sex\n{rows}", encoding="utf-8")


def _write_timelines(folder, random):
    """Only `sparse` lasts 5 minutes, and it has so little talk that a demo voice can fill a side."""
    folder.mkdir()
    # The length, then the ranges of a turn and of the gap after it, in hundredths of a second.
    meetings = {
        "lively": (24000, (250, 600), (-220, 40)),
        "speeches": (24000, (400, 1600), (-60, 120)),
        "sparse": (31000, (360, 395), (360, 385)),
    }
    for name, (length, turns, gaps) in meetings.items():
        start, segments = 50, []
        while start < length:
            speaker, turn = "AB"[len(segments) % 2], random.randint(*turns)
            segments.append((speaker, start, turn))
            start += turn + random.randint(*gaps)
        if name == "speeches":
            segments += [("A" if who == "B" else "B", at + 200, 60) for who, at, _ in segments[::3]]
        lines = [f"SPEAKER {name} 1 {at / 100} {turn / 100} <NA> <NA> {who} <NA> <NA>\n" for who, at, turn in segments]
        (folder / f"{name}.rttm").write_text("".join(lines), encoding="utf-8")


def _write_rooms(folder, random):
    """A direct path and a decaying tail. Two positions in each room are near, and two are far."""
    for room, length in (("office", 4000), ("hall", 7000)):
        decay = np.arange(length, 0, -1) / length
        for position, tail in enumerate((150, 160, 600, 640)):
            response = random.randint(-tail, tail, length) * decay * decay * decay * decay
            _write_pcm(folder / room / f"{position}.wav", np.r_[np.zeros(30 + position), 20000, response])


def _write_noise(folder, random):
    rows = ["file,kind,licence"]
    for take in (1, 2, 3):
        hiss = np.convolve(random.randint(-2000, 2000, 12 * RATE), np.ones(4 * take, int), "same")
        notes = [np.abs(np.arange(4000) % period * 16000 // period - 8000) for period in random.randint(30, 90, 48)]
        tune = np.concatenate([(note - 4000) * np.arange(4000, 0, -1) // 4000 for note in notes])
        _write_pcm(folder / f"hiss-{take}.wav", hiss)
        _write_pcm(folder / f"tune-{take}.wav", tune)
        rows += [f"hiss-{take}.wav,noise,CC0", f"tune-{take}.wav,music,CC0"]
    (folder / "clips.csv").write_text("\n".join(rows) + "\n", encoding="utf-8")
