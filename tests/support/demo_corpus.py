"""The demo's voices, timelines and noise, and made-up rooms, written as the folders that `rightvoice build` reads."""

import csv
from collections import defaultdict

import numpy as np
import soundfile
import soxr

from rightvoice.audio import SAMPLE_RATE, read_audio
from rightvoice.data_sources.demo.noise import demo_noise
from rightvoice.data_sources.demo.sources import demo_speech
from rightvoice.data_sources.demo.timelines import demo_timelines

# Intervals over readers need more than six. Readers meet only within a subset, so no voice meets its own copy.
SPEEDS = {"test": 1.0, "dev": 0.9}


def write_corpus(folder):
    write_speech(folder / "speech")
    write_timelines(folder / "timelines")
    write_rooms(folder / "rooms")
    write_noise(folder / "noise")


def write_speech(folder):
    """A LibriSpeech tree of 12 readers: each demo voice at two speeds."""
    speech, table = demo_speech(), []
    for voice, reader in enumerate(speech.readers, 1):
        names = {subset: f"{copy}{voice}" for copy, subset in enumerate(SPEEDS, 1)}
        table += [f"{name} | {reader.sex[0].upper()} | {subset}-clean\n" for subset, name in names.items()]
        chapters = defaultdict(list)
        for utterance in (each for each in speech.utterances if each.reader == reader.id):
            chapters[utterance.chapter].append((read_audio(speech.root / utterance.file), utterance.transcript))
        for subset, name in names.items():
            for chapter, utterances in enumerate(chapters.values(), 1):
                write_chapter(folder / f"{subset}-clean" / name / str(chapter), utterances, SPEEDS[subset])
    (folder / "SPEAKERS.TXT").write_text("".join(table))


def write_chapter(folder, utterances, speed):
    folder.mkdir(parents=True)
    prefix, lines = f"{folder.parent.name}-{folder.name}", []
    for number, (samples, text) in enumerate(utterances):
        played = soxr.resample(samples, SAMPLE_RATE * speed, SAMPLE_RATE) / 2
        soundfile.write(folder / f"{prefix}-{number:04}.flac", played, SAMPLE_RATE, compression_level=0)
        lines.append(f"{prefix}-{number:04} {text}\n")
    (folder / f"{prefix}.trans.txt").write_text("".join(lines), encoding="utf-8")


def write_timelines(folder):
    folder.mkdir(parents=True)
    for meeting in demo_timelines().meetings:
        lines = [
            f"SPEAKER {meeting.id} 1 {each.start_s:.2f} {each.end_s - each.start_s:.2f} <NA> <NA> {each.speaker}\n"
            for each in meeting.segments
        ]
        (folder / f"{meeting.id}.rttm").write_text("".join(lines))


def write_rooms(folder):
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


def write_noise(folder):
    """With clips of a voice among them, which a build must leave out."""
    rows = [(clip.file, clip.label, clip.kind) for clip in demo_noise(folder).clips]
    speech = demo_speech()
    for number, utterance in enumerate(speech.utterances[:4]):
        soundfile.write(folder / f"street-{number}.wav", read_audio(speech.root / utterance.file), SAMPLE_RATE)
        rows.append((f"street-{number}.wav", "street", "voice"))
    with (folder / "clips.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(("file", "label", "kind", "uploader", "licence", "source_url"))
        table.writerows((*row, "rightvoice", "CC0", f"https://example.org/{row[0]}") for row in rows)
