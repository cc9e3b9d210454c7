"""Whether the words are right: the recogniser's against faster-whisper's, and the references' against true ones.

    python benchmarks/word_accuracy.py decoding DATA BUILD [--recogniser SIZE] [--part held-out|tuning] [--share F]
    python benchmarks/word_accuracy.py references DATA BUILD [--clips N] [--jobs N]

DATA is the folder of real audio that docs/development.md describes, and BUILD is made from its speech.

`decoding` counts errors by edit distance from the true words, for our decoding and for faster-whisper's plain greedy
one with the same weights. Readers, calls and meetings alternate between a part to tune on and a part that is held out.
Both sides' transcripts are cached, ours by the version of its decoding.

`references` compares the quick clips' reference words with those of word_times.tsv, and then scores those true words as
the oracle's transcripts.
"""

import argparse
import csv
import json
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rapidfuzz.distance import Levenshtein

from rightvoice.audio import read_audio, samples_hash
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build
from rightvoice.dataset.manifest import Turn
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.load import load_whisper
from rightvoice.recogniser.text import normalise, normalise_timed, without_marks
from rightvoice.recogniser.transcriber import Transcriber
from rightvoice.recogniser.windows import shifted
from rightvoice.scoring.metrics.words import ReferenceTranscript
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.words.formats import write_transcripts
from rightvoice.scoring.words.reference import make_references
from rightvoice.util.files import cache_dir, digest
from rightvoice.util.jobs import Workers
from rightvoice.util.store import Store
from rightvoice.workflows.scoring import score_control

PARTS = ("tuning", "held-out")
FILES = {"Clean utterances": 110, "Oracle outputs": 40, "Sides of calls": 10, "Meetings": 7}

TrueWords = Mapping[str, Sequence[Word]]
# Its part, its file, and what is said in it.
Recording = tuple[str, Path, str]


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


def read_true_words(data: Path) -> TrueWords:
    words = defaultdict(list)
    for row in read_table(data / "speech" / "word_times.tsv"):
        words[row["utterance"]].append(Word(row["word"], float(row["start"]), float(row["end"])))
    return dict(words)


def placed_words(turns: Sequence[Turn], true: TrueWords) -> list[Word]:
    """On the item's clock. A word is in the cut that holds its middle."""
    return [
        word
        for phrase in (phrase for turn in turns for phrase in turn.phrases)
        for word in shifted(normalise_timed(true[phrase.utterance], "en"), phrase.start_s - phrase.source_start_s)
        if phrase.start_s <= word.middle_s < phrase.end_s
    ]


def text_of(words: Sequence[Word]) -> str:
    return " ".join(word.text for word in words)


def recordings(data: Path, build: Build) -> Iterator[tuple[str, Recording]]:
    true = read_true_words(data)
    readers = sorted({name.partition("-")[0] for name in true}, key=int)
    parts = {reader: PARTS[number % 2] for number, reader in enumerate(readers)}
    files, names = {file.stem: file for file in (data / "speech").rglob("*.flac")}, sorted(true)
    random.Random(0).shuffle(names)
    for name in names:
        yield "Clean utterances", (parts[name.partition("-")[0]], files[name], text_of(true[name]))
    for item in build:
        if item.kind == "clip" and not item.target_absent and item.target_reader in parts:
            words = placed_words([turn for turn in item.turns if turn.role == "target"], true)
            yield "Oracle outputs", (parts[item.target_reader], item.path("target"), text_of(words))
    calls = data / "conversations" / "harper_valley"
    for number, file in enumerate(sorted(calls.glob("transcript/*.json")), 1):
        segments = sorted(json.loads(file.read_bytes()), key=lambda segment: segment["start_ms"])
        for side in ("caller", "agent"):
            text = " ".join(each["human_transcript"] for each in segments if each["speaker_role"] == side)
            yield "Sides of calls", (PARTS[number % 2], calls / "audio" / side / f"{file.stem}.flac", text)
    meetings = data / "conversations" / "ami_excerpts"
    rows = sorted(read_table(meetings / "words.tsv"), key=lambda row: float(row["start"]))
    for number, file in enumerate(sorted(meetings.glob("audio/*.flac")), 1):
        yield "Meetings", (PARTS[number % 2], file, " ".join(row["word"] for row in rows if row["clip"] == file.stem))


def peer_text(folder: Path, file: Path) -> str:
    segments, _ = _peer(folder).transcribe(read_audio(file), language="en", beam_size=1, temperature=0.0)
    return "".join(segment.text for segment in segments)


@cache
def _peer(folder: Path) -> Any:
    from faster_whisper import WhisperModel

    return WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=1)


def error_rates(truths: Sequence[list[str]], texts: Sequence[str]) -> str:
    pairs = zip(truths, texts, strict=True)
    edits = Counter(edit.tag for truth, text in pairs for edit in Levenshtein.editops(truth, normalise(text, "en")))
    words = sum(map(len, truths))
    return f"{edits.total() / words:.1%} | {(edits['replace'] + edits['delete']) / words:.1%}"


def decoding(data: Path, build: Build, model: str, part: str, share: float) -> None:
    whisper = load_whisper(model, device="cpu")
    ours = Transcriber(whisper, cache_dir() / "transcripts")
    peer = Store(cache_dir() / "transcripts" / digest("faster-whisper", whisper.weights.digest))
    every = list(recordings(data, build))
    print(f"{whisper.identity}, {part}\n| Audio | Files | Words | WER | Missed | faster-whisper's WER | Missed |")
    for kind, usual in FILES.items():
        chosen = [(file, text) for own, (its_part, file, text) in every if (own, its_part) == (kind, part)]
        files, texts = zip(*chosen[: math.ceil(usual * share)], strict=True)
        audios, truths = list(map(read_audio, files)), [normalise(without_marks(text), "en") for text in texts]
        theirs = [
            peer.value(samples_hash(samples), str, partial(peer_text, whisper.weights.folder, file))
            for file, samples in zip(files, audios, strict=True)
        ]
        rates = (error_rates(truths, each) for each in (list(map(text_of, ours.transcribe_many(audios))), theirs))
        print(f"| {kind} | {len(files)} | {sum(map(len, truths))} | {' | '.join(rates)} |", flush=True)


def references(data: Path, build: Build, clips: int | None, workers: Workers) -> None:
    true = read_true_words(data)
    quick = (item for item in build if item.quick and item.kind == "clip")
    timed = [item for item in quick if all(each.utterance in true for turn in item.turns for each in turn.phrases)]
    build = replace(build, items=tuple(timed[:clips]))
    with TemporaryDirectory() as scratch:
        made = make_references(build, build.items, None, "en", workers, Path(scratch))
        errors = words = 0
        for item in build:
            reference = made[item.id]
            assert isinstance(reference, ReferenceTranscript)
            for reader in {turn.reader for turn in item.turns}:
                truth = placed_words([turn for turn in item.turns if turn.reader == reader], true)
                own = [word.text for word in reference.words if word.reader == reader and not word.suspect]
                errors += Levenshtein.distance([word.text for word in truth], own)
                words += len(truth)
        print(f"{len(build)} clips: {errors} of {words} reference words differ ({errors / words:.2%})")

        path = Path(scratch) / "true.ctm"
        targets = {item.id: [turn for turn in item.turns if turn.role == "target"] for item in build}
        write_transcripts(path, {item_id: placed_words(turns, true) for item_id, turns in targets.items()})
        scores = score_control(build, "oracle", ScoreOptions(transcripts=path, scores_dir=Path(scratch)), workers)
    tallies = [item.tallies["target_wer"] for item in scores.items.values() if "target_wer" in item.tallies]
    wrong, spoken = map(sum, zip(*tallies, strict=True))
    print(f"The true words through --transcripts: {wrong:g} errors in {spoken:g} ({wrong / spoken:.2%} WER)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["decoding", "references"])
    parser.add_argument("data", type=Path)
    parser.add_argument("build", type=Path)
    parser.add_argument("--recogniser", default="base")
    parser.add_argument("--part", choices=PARTS, default="held-out")
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of files")
    parser.add_argument("--clips", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    build = open_build(arguments.build)
    if arguments.what == "decoding":
        decoding(arguments.data, build, arguments.recogniser, arguments.part, arguments.share)
    else:
        references(arguments.data, build, arguments.clips, Workers(arguments.jobs))


if __name__ == "__main__":
    main()
