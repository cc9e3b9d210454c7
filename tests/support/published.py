"""A small set in the layout of the published RightVoice v1, and a hub on the loopback interface that serves it.

The speech is from any LibriSpeech tree. The shipped scores are invented: they are of no system.

    python tests/support/published.py SPEECH FOLDER
"""

import csv
import hashlib
import json
import sys
import threading
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

import numpy as np
import soundfile
from scipy import signal

RATE = 16_000
CAPTURES = ("room", "phone_g711", "room", "call", "room")
ADAPTERS = {
    "asr": {"name": "openai-whisper", "version": "large-v3"},
    "vad": {"name": "silero-vad", "version": "6.0"},
    "embed": {"name": "speechbrain/spkrec-ecapa-voxceleb", "version": "1.0"},
    "mos": {"name": "dnsmos-p808", "version": "0.0.1"},
    "normalizer": "whisper-english",
}
# Words lost and wrong-voice words in each item of 20 target words.
SHIPPED = {
    "usef_tfgridnet": (8, 4),
    "deepfilternet3": (15, 10),
    "control_clean": (1, 0),
    "control_mixture": (14, 12),
    "control_silence": (20, 0),
}


def write_lines(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def row_of(item_id, length_s, placements, *, bystanders=(), absent=False, long=False, capture="room", **more):
    readers = more.pop("readers", ("t", "p"))
    tir_db, background = more.pop("tir_db", 0.0), {"snr_db": 25.0}
    return {
        "id": item_id,
        "long": long,
        "target_absent": absent,
        "window": {"length": length_s, "target": "MEE001", "partner": "FEE002"},
        "readers": {"target": readers[0], "partner": readers[1], "target_sex": "F", "partner_sex": "M"},
        "placements": list(placements),
        "bystanders": list(bystanders),
        "sample": {"length_s": 3.0, "device": "same", "pieces": []},
        "capture": {
            "branch": capture,
            "room": None if capture == "call" else {"rt60_s": 0.3},
            "background": [background, {"snr_db": 20.0}] if capture == "call" else background,
        },
        "chain": [{"stage": "agc"}],
        "levels": {"tir_db": None if absent else tir_db, "partner_gain_db": -tir_db, "mixture_dbfs": -26.0},
        "buckets": {
            "overlap": "10-20%",
            "reentry": "<2s",
            "tir_db": "n/a" if absent else ">=5" if tir_db >= 5 else "<5",
            "capture": capture,
            "sample_device": "same",
            "bystanders": len(bystanders),
            "sample_s": 3.0,
            "same_sex": None if absent else False,
            "target_absent": absent,
            "long": long,
        },
    }


def write_set(root, rows, timings, stems_of):
    """`stems_of` gives a row's five stems by name."""
    for row in rows:
        (root / "items" / row["id"]).mkdir(parents=True)
        for name, samples in stems_of(row).items():
            soundfile.write(root / "items" / row["id"] / f"{name}.wav", samples, RATE, "PCM_16")
    write_lines(root / "manifest.jsonl", rows)
    counts = {"rendered": len(rows), "long": sum(row["long"] for row in rows)}
    files = {
        "build_info.json": json.dumps({"seed": 1, "settings": {}, "counts": counts, "pins": {}, "versions": {}}),
        "word_timings.json": json.dumps(timings),
        "selection.json": "{}",
        "attribution.csv": "file,licence\n",
        "listen.html": "<p>Their page</p>",
        "report.md": "Their report",
        "report.json": "{}",
    }
    for name, text in files.items():
        (root / name).write_text(text)
    for system, (lost, wrong) in SHIPPED.items():
        write_lines(root / "scores" / f"{system}.jsonl", (score_line(system, row, lost, wrong) for row in rows))


def score_line(system, row, lost, wrong):
    absent, empty, length_s = row["target_absent"], system == "control_silence", row["window"]["length"]
    return {
        "system": system,
        "id": row["id"],
        "length_s": length_s,
        "long": row["long"],
        "target_absent": absent,
        "empty_output": empty,
        "target_words_lost": {
            "sub": 0,
            "del": 0 if absent else lost,
            "ins": wrong * absent,
            "n_ref": 20 * (not absent),
        },
        "wrong_voice_words": {"count": wrong, "by_voice": {"partner": wrong}},
        "talk_over_silence": {"words": wrong, "silent_s": length_s if absent else length_s / 2},
        "activity_f1": {"tp": 0 if absent else 20 - lost, "fp": wrong, "fn": 0 if absent else lost},
        "voice_match": None if empty or absent else 1 - lost / 25,
        "quality": None if empty else 4 - wrong / 10,
        "si_sdr": None,
        "si_sdr_improvement": None,
        "adapters": ADAPTERS,
    }


class Speech:
    """Words are timed by the tree's word_times.tsv where it has one, and otherwise spread evenly."""

    def __init__(self, folder):
        self.paths = {path.stem: path for path in sorted(folder.rglob("*.flac"))}
        lines = (line for path in folder.rglob("*.trans.txt") for line in path.read_text().splitlines())
        self.texts = {name: text.capitalize() for name, _, text in (line.partition(" ") for line in lines)}
        self.aligned = defaultdict(list)
        if (folder / "word_times.tsv").exists():
            for row in csv.DictReader((folder / "word_times.tsv").read_text().splitlines(), delimiter="\t"):
                self.aligned[row["utterance"]].append([float(row["start"]), float(row["end"]), row["word"].title()])
        self.by_reader = defaultdict(list)
        for name in sorted(self.paths.keys() & self.texts.keys() & (self.aligned or self.paths).keys()):
            self.by_reader[name.partition("-")[0]].append(name)
        self.timings = {}

    def piece(self, rng, reader, most_s):
        name = str(rng.choice(self.by_reader[reader]))
        whole_s, words = soundfile.info(self.paths[name]).duration, self.texts[name].split()
        edges = np.linspace(0, whole_s, len(words) + 1).round(2).tolist()
        self.timings[name] = self.aligned.get(name) or list(zip(edges, edges[1:], words, strict=False))
        seconds = round(min(whole_s, most_s), 2)
        return {"utterance_id": name, "seconds": seconds, "trimmed": most_s < whole_s, "text": self.texts[name]}

    def track(self, length_s, placed):
        track = np.zeros(round(length_s * RATE))
        for start_s, piece in placed:
            samples = soundfile.read(self.paths[piece["utterance_id"]])[0][: round(piece["seconds"] * RATE)]
            place = track[round(start_s * RATE) :][: len(samples)]
            place += 0.04 / samples.std() * samples[: len(place)]
        return track


def write_mock(root, speech_folder, *, clips=20, clip_s=8.0, long_s=20.0):
    """Every tenth clip is absent, every fourth has bystanders, and one long file comes last."""
    rng, speech = np.random.default_rng(1), Speech(speech_folder)
    rows = []
    for index in range(clips + 1):
        long = index == clips
        length_s = long_s if long else clip_s
        target, partner, *others = map(str, rng.permutation(sorted(speech.by_reader))[:4])
        placements = [
            {"role": role, "start": float(start_s + later_s)} | speech.piece(rng, reader, most_s)
            for start_s in np.arange(0, length_s - 7, 8.0)
            for role, reader, later_s, most_s in (("target", target, 0.2, 4.0), ("partner", partner, 3.8, 3.8))
        ]
        bystanders = [
            {"reader": reader, "start_s": 1.0 + 3 * at, "seconds": 3.3, "gain_db": -12.0, "playback": None}
            | {"pieces": [speech.piece(rng, reader, 1.5) for _ in range(2)]}
            for at, reader in enumerate(others if index % 4 == 1 else ())
        ]
        item_id = "rv1-long-007" if long else f"rv1-{2 * index:05}"
        facts = {"absent": index % 10 == 6, "long": long, "capture": CAPTURES[index % len(CAPTURES)]}
        facts |= {"readers": (target, partner), "tir_db": float(rng.choice([-3, 2, 9]))}
        rows.append(row_of(item_id, length_s, placements, bystanders=bystanders, **facts))
    write_set(root, rows, speech.timings, lambda row: _stems(rng, speech, row))
    return root


def _stems(rng, speech, row):
    """The voices' stems are taken before the gain control and the telephone's band."""
    length_s = row["window"]["length"]
    target, partner = (
        speech.track(length_s, [(one["start"], one) for one in row["placements"] if one["role"] == role])
        for role in ("target", "partner")
    )
    target, partner = target * (not row["target_absent"]), partner * 10 ** (row["levels"]["partner_gain_db"] / 20)
    mixture = target + partner + rng.normal(0, 0.04 * 10 ** (-25 / 20), len(target))
    for voice in row["bystanders"]:
        starts_s = voice["start_s"] + np.cumsum([0, *(piece["seconds"] + 0.3 for piece in voice["pieces"])])
        mixture += speech.track(length_s, zip(starts_s, voice["pieces"], strict=False)) * 10 ** (voice["gain_db"] / 20)
    mixture *= 10 ** (np.sin(np.arange(len(mixture)) / RATE) * 2 / 20)
    if row["buckets"]["capture"] == "phone_g711":
        mixture = signal.sosfiltfilt(signal.butter(6, (300, 3400), "bandpass", fs=RATE, output="sos"), mixture)
    sample = speech.track(3.0, [(0, speech.piece(rng, row["readers"]["target"], 3.0))])
    stems = {"mixture": mixture, "sample": sample, "target": target, "partner": partner}
    return {name: samples.clip(-1, 1) for name, samples in (stems | {"others": mixture - target - partner}).items()}


def files_of(root):
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}


class _HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        address, hub = urlsplit(self.path), self.server
        if address.path.startswith(f"/datasets/crele/rightvoice/resolve/{hub.revision}/"):
            return self.file(unquote(address.path).split("/", 6)[6])
        if address.path == "/api/datasets/crele/rightvoice":
            return self.answer(200, json.dumps({"id": "crele/rightvoice", "sha": hub.revision}).encode())
        if address.path == f"/api/datasets/crele/rightvoice/tree/{hub.revision}":
            return self.answer(200, json.dumps([_entry(*file) for file in hub.files.items()]).encode())
        return self.answer(404)

    do_HEAD = do_GET

    def file(self, name):
        data, faults = self.server.files[name], self.server.faults[name]
        entry = _entry(name, data)
        headers = {"X-Repo-Commit": self.server.revision, "ETag": f'"{entry.get("lfs", entry)["oid"]}"'}
        if self.command == "GET":
            self.server.sent.append(name)
            fault = faults.pop(0) if faults else None
            if fault == "refuse":
                return self.answer(403)
            data = data[::-1] if fault == "damage" else data
        return self.answer(200, data, headers)

    def answer(self, status, body=b"", headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _entry(name, data):
    git_id = hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()
    entry = {"type": "file", "path": name, "size": len(data), "oid": git_id}
    large = {"oid": "0" * 40, "lfs": {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}}
    return entry | large if name.endswith(".wav") else entry


class MockHub(ThreadingHTTPServer):
    """`faults[name]` lists what goes wrong in that file's next downloads, and `sent` names every download."""

    revision = "1" * 40
    request_queue_size = 64

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), _HubHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.sent, self.faults = files, [], defaultdict(list)
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()


if __name__ == "__main__":
    write_mock(Path(sys.argv[2]), Path(sys.argv[1]), clips=40, clip_s=16.0, long_s=130.0)
