"""Writes synthetic stand-ins for the corpora and for recorded calls, to try docs/walkthroughs.md with no download.

    python examples/practice_data.py FOLDER

They are the demo's voices, timelines and noise, and made-up rooms. The tests build their sets from the same.
"""

import argparse
import csv
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import soundfile
import soxr

from rightvoice.audio import SAMPLE_RATE, Samples, read_audio
from rightvoice.data_sources.demo.noise import demo_noise
from rightvoice.data_sources.demo.sources import demo_speech, demo_timelines
from rightvoice.util.files import atomic

# Intervals over readers need more than six. Readers meet only within a subset, so no voice meets its own copy.
SPEEDS = {"test": 1.0, "dev": 0.9, "train": 1.1}
EVERY = slice(None)


def write_corpus(folder: Path) -> None:
    """One corpus of 12 readers."""
    write_speech(folder / "speech", ("test", "dev"))
    write_timelines(folder / "timelines")
    write_rooms(folder / "rooms")
    write_noise(folder / "noise")


def write_splits(folder: Path) -> None:
    """A corpus for each subset. They share only the rooms."""
    for number, subset in enumerate(SPEEDS):
        share = slice(number, None, len(SPEEDS))
        write_speech(folder / subset / "speech", (subset,))
        write_timelines(folder / subset / "timelines", share)
        write_noise(folder / subset / "noise", share)
    write_rooms(folder / "rooms")


def write_speech(folder: Path, subsets: Sequence[str]) -> None:
    """A LibriSpeech tree: each demo voice at each subset's speed."""
    speech, table = demo_speech(), []
    for voice, reader in enumerate(speech.readers, 1):
        names = {subset: f"{copy}{voice}" for copy, subset in enumerate(SPEEDS, 1) if subset in subsets}
        table += [f"{name} | {reader.sex[0].upper()} | {subset}-clean\n" for subset, name in names.items()]
        chapters = defaultdict(list)
        for utterance in (each for each in speech.utterances if each.reader == reader.id):
            chapters[utterance.chapter].append((read_audio(speech.root / utterance.file), utterance.transcript))
        for subset, name in names.items():
            for chapter, utterances in enumerate(chapters.values(), 1):
                write_chapter(folder / f"{subset}-clean" / name / str(chapter), utterances, SPEEDS[subset])
    (folder / "SPEAKERS.TXT").write_text("".join(table))


def write_chapter(folder: Path, utterances: Sequence[tuple[Samples, str | None]], speed: float) -> None:
    folder.mkdir(parents=True)
    prefix, lines = f"{folder.parent.name}-{folder.name}", []
    for number, (samples, text) in enumerate(utterances):
        played = soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE) / 2
        soundfile.write(folder / f"{prefix}-{number:04}.flac", played, SAMPLE_RATE, compression_level=0)
        lines.append(f"{prefix}-{number:04} {text}\n")
    (folder / f"{prefix}.trans.txt").write_text("".join(lines), encoding="utf-8")


def write_timelines(folder: Path, share: slice = EVERY) -> None:
    folder.mkdir(parents=True)
    for meeting in demo_timelines().meetings[share]:
        lines = [
            f"SPEAKER {meeting.id} 1 {each.start_s:.2f} {each.end_s - each.start_s:.2f} <NA> <NA> {each.speaker}\n"
            for each in meeting.segments
        ]
        (folder / f"{meeting.id}.rttm").write_text("".join(lines))


def write_rooms(folder: Path) -> None:
    """Three rooms of five positions, from near to far: a direct sound, then noise that dies away."""
    rng = np.random.default_rng(0)
    time_s = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    for room, rt60_s in enumerate((0.25, 0.4, 0.55)):
        (folder / f"room{room}").mkdir(parents=True)
        for position, direct_db in enumerate((14, 9, 8, 3, 2)):
            response = rng.standard_normal(len(time_s)) * 10 ** (-3 * time_s / rt60_s) * (time_s > 0.01)
            response *= 10 ** (-direct_db / 20) / np.linalg.norm(response)
            response[80] = 1
            soundfile.write(folder / f"room{room}/{position}.wav", response / 2, SAMPLE_RATE, "FLOAT")


def write_noise(folder: Path, share: slice = EVERY) -> None:
    """With clips of a voice among them, which a build must leave out."""
    rows = [(clip.file, clip.label, clip.kind) for clip in demo_noise(folder).clips[share]]
    speech = demo_speech()
    for number, utterance in enumerate(speech.utterances[:4]):
        soundfile.write(folder / f"street-{number}.wav", read_audio(speech.root / utterance.file), SAMPLE_RATE)
        rows.append((f"street-{number}.wav", "street", "voice"))
    with (folder / "clips.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(("file", "label", "kind", "uploader", "licence", "source_url"))
        table.writerows((*row, "rightvoice", "CC0", f"https://example.org/{row[0]}") for row in rows)


def write_calls(folder: Path) -> None:
    """Stereo calls in which an agent and a caller take turns, and `labels.csv` with who said what and when."""
    folder.mkdir(parents=True)
    speech = demo_speech()
    rows = []
    for number, readers in enumerate(pairwise(speech.readers), 1):
        sides = [[each for each in speech.utterances if each.reader == reader.id][:3] for reader in readers]
        turns, start_s = [], 0.0
        for exchange in zip(*sides, strict=True):
            for channel, utterance in enumerate(exchange):
                voice = read_audio(speech.root / utterance.file) / 2
                turns.append(np.pad(np.outer(voice, np.eye(2)[channel]), ((0, SAMPLE_RATE), (0, 0))))
                end_s = start_s + len(voice) / SAMPLE_RATE
                speaker = ("agent", "caller")[channel]
                rows.append((f"call{number}", speaker, f"{start_s:.2f}", f"{end_s:.2f}", utterance.transcript))
                start_s = end_s + 1
        soundfile.write(folder / f"call{number}.wav", np.concatenate(turns), SAMPLE_RATE)
    with (folder / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("recording", "speaker", "start", "end", "text"), *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    if folder.exists():
        parser.exit(message=f"{folder} is there already. To write it again, delete it first.\n")
    with atomic(folder) as scratch:
        write_splits(scratch)
        write_calls(scratch / "calls")


if __name__ == "__main__":
    main()
