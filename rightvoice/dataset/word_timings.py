"""Reference words: what is said in the clean utterances, and when.

Where the corpus has a transcript, they are its words, timed by forced alignment. Elsewhere they are the recogniser's.
Either depends on the utterance alone, so it is cached by its samples, and serves every build and seed.
`word_timings.json` holds them by utterance, and travels with the build.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import msgspec
from rapidfuzz.distance import Levenshtein

from rightvoice.audio import Samples, read_audio, samples_hash, to_samples
from rightvoice.dataset.build_folder import read_dry_index
from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.manifest import DryUtterance
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.recogniser.base import Recogniser, Word
from rightvoice.recogniser.gpu import workers_for
from rightvoice.recogniser.text import is_spoken, normalise
from rightvoice.recogniser.transcriber import Transcriber
from rightvoice.recogniser.whisper.forced_alignment import ALIGNMENT_VERSION, align, can_align, load_aligner
from rightvoice.recogniser.whisper.transcription import Whisper
from rightvoice.util.files import UnreadableFile, cache_dir, digest, read_json, write_json
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify
from rightvoice.util.store import Store

WORD_TIMINGS = "word_timings.json"
FORMAT_VERSION = 3
# One wrong name is two errors, and can be all of a short utterance.
SUSPECT_WER = 0.5
SUSPECT_ERRORS = 3
# A small model misspells many of another language's words, but gets most of their letters.
_SUSPECT_CER = 0.35
# Enough to fill the recogniser's batches.
_FILES_TOGETHER = 8

Utterances = dict[str, DryUtterance]
# Each utterance's words, and its word error rate if it is suspect.
Timed = dict[str, tuple[list[Word], float | None]]


@dataclass
class WordTimings:
    """Times are from the utterance's start. `suspect` has the word error rates of those unlike their transcripts."""

    words: dict[str, tuple[Word, ...]] = field(default_factory=dict)
    suspect: dict[str, float] = field(default_factory=dict)


class _Stored(msgspec.Struct, omit_defaults=True):
    """The words of the `aligned` utterances are their transcripts', and the rest are the `recogniser`'s.

    Formats 1 and 2 have only the latter. Of the utterances in `parts`, format 2 has only some stretches.
    """

    format_version: int
    build_id: str
    recogniser: str | None
    suspect: dict[str, float]
    words: dict[str, tuple[Word, ...]]
    aligned: list[str] = []
    alignment: str | None = None
    parts: dict[str, msgspec.Raw] = {}


def utterances_by_source(items: Iterable[Item], language: str) -> tuple[set[str], set[str]]:
    """The utterances whose transcripts are aligned, and those that need the recogniser."""
    texts = {phrase.utterance: phrase.transcript for item in items for turn in item.turns for phrase in turn.phrases}
    aligned = {name for name, text in texts.items() if is_spoken(text or "")} if can_align(language) else set()
    return aligned, texts.keys() - aligned


def ensure_word_timings(
    build: Build,
    recogniser: Recogniser | None,
    workers: Workers,
    items: Sequence[Item] | None = None,
    fallback_dir: Path | None = None,
    language: str | None = None,
) -> WordTimings:
    """The words in the turns of `items`, or of the whole build; those not yet stored are made now.

    They are stored in the build, or in `fallback_dir` if it cannot be written to. With no `recogniser`, utterances that
    have no transcript are left out.
    """
    items = [item for item in build if item.kind != "swap"] if items is None else items
    language = language or build.language
    file = _TimingsFile(build, recogniser, language, fallback_dir)
    timings = file.read()
    to_align, to_transcribe = (names - timings.words.keys() for names in utterances_by_source(items, language))
    timed: Timed = {}
    if to_align:
        timed |= _time_all(build.root, to_align, partial(_aligned, load_aligner(language)), workers, 1)
    if to_transcribe and recogniser:
        transcribe = partial(_transcribed, Transcriber(recogniser, cache_dir() / "transcripts"))
        timed |= _time_all(build.root, to_transcribe, transcribe, workers_for(recogniser, workers), _FILES_TOGETHER)
    if not timed:
        return timings
    if suspect := {name: wer for name, (_, wer) in timed.items() if wer}:
        notify(
            f"{len(suspect)} of {len(timed)} utterances disagree with their transcripts and stay out of the word "
            f"metrics ({name_some(sorted(suspect), 3)}); {WORD_TIMINGS} lists them"
        )
    # Another shard may have stored its part meanwhile. What a race still loses, the cache gives back.
    stored = file.read()
    timings.words |= stored.words | {name: tuple(words) for name, (words, _) in timed.items()}
    timings.suspect |= stored.suspect | suspect
    file.write(timings)
    return timings


def suspect_wer(words: Sequence[Word], transcript: str | None, language: str) -> float | None:
    """The word error rate, if it is so high that the audio, the transcript or the recogniser must be wrong."""
    written, found = normalise(transcript or "", language), [word.text for word in words]
    if not written:
        return None
    errors, letters = Levenshtein.distance(written, found), "".join(written)
    wer, cer = errors / len(written), Levenshtein.distance(letters, "".join(found)) / len(letters)
    return round(wer, 3) if wer > SUSPECT_WER and errors >= SUSPECT_ERRORS and cer > _SUSPECT_CER else None


class _TimingsFile:
    """`word_timings.json`, as far as it holds for this build, language and recogniser."""

    def __init__(self, build: Build, recogniser: Recogniser | None, language: str, fallback_dir: Path | None) -> None:
        self._paths = [folder / WORD_TIMINGS for folder in (build.home, fallback_dir) if folder]
        self._build_id = build.id
        self._aligned, without_text = utterances_by_source(build, language)
        self._recogniser = recogniser.identity if recogniser and without_text else None
        self._alignment = f"{language}/v{ALIGNMENT_VERSION}"

    def read(self) -> WordTimings:
        """A file that is missing, damaged or from another build adds nothing, and is then made again."""
        timings = WordTimings()
        for path in self._paths:
            with suppress(OSError, UnreadableFile):
                stored = read_json(path, _Stored, "Delete it", newest_format=FORMAT_VERSION)
                valid = self._valid_in(stored)
                timings.words |= {name: words for name, words in stored.words.items() if name in valid}
                timings.suspect |= {name: wer for name, wer in stored.suspect.items() if name in valid}
        return timings

    def _valid_in(self, stored: _Stored) -> set[str]:
        valid: set[str] = set()
        if (stored.build_id, stored.alignment) == (self._build_id, self._alignment):
            valid |= set(stored.aligned)
        if (stored.build_id, stored.recogniser) == (self._build_id, self._recogniser):
            valid |= stored.words.keys() - stored.aligned - stored.parts.keys() - self._aligned
        return valid

    def write(self, timings: WordTimings) -> None:
        suspect, words = dict(sorted(timings.suspect.items())), dict(sorted(timings.words.items()))
        aligned = sorted(self._aligned & words.keys())
        stored = _Stored(FORMAT_VERSION, self._build_id, self._recogniser, suspect, words, aligned, self._alignment)
        for path in self._paths:
            try:
                write_json(path, stored, indent=0)
                return
            except OSError as error:
                reason = error.strerror
        notify(f"{self._paths[-1]} cannot be written ({reason}); the word timings are kept only in {cache_dir()}")


def _time_all(root: Path, names: Collection[str], time: "partial[Timed]", workers: Workers, together: int) -> Timed:
    """A task is the wanted utterances of `together` files, so that each file is read once."""
    index = read_dry_index(root)
    if unknown := set(names) - index.keys():
        cause = f"it lacks utterances that the manifest uses ({name_some(sorted(unknown))})"
        raise RightVoiceError(root / "dry", cause, "Run the same `rightvoice build` command again")
    by_file: dict[str, Utterances] = defaultdict(dict)
    for name in sorted(names):
        by_file[index[name].file][name] = index[name]
    files = list(by_file.values())
    count = min(len(files), workers.batch_count(len(files), together))
    tasks = [{name: each for file in files[first::count] for name, each in file.items()} for first in range(count)]
    results = workers.map(partial(time, root), tasks, "Timing words", len, size=len, unit="utterance")
    return {name: own for _, timed in results for name, own in timed.items()}


def _aligned(aligner: Whisper, root: Path, utterances: Utterances) -> Timed:
    store = Store(cache_dir() / "word_timings" / digest(aligner.identity, ALIGNMENT_VERSION))
    timed = {}
    for name, samples in _audio(root, utterances).items():
        transcript = utterances[name].transcript or ""
        key = digest(samples_hash(samples), normalise(transcript, aligner.language), length=32)
        make = partial(_aligned_and_checked, aligner, samples, transcript)
        timed[name] = store.value(f"{key[:2]}/{key}", tuple[list[Word], float | None], make)
    return timed


def _aligned_and_checked(aligner: Whisper, samples: Samples, transcript: str) -> tuple[list[Word], float | None]:
    """Any text can be aligned, so one that does not fit is checked against what the aligner transcribes."""
    alignment = align(aligner, samples, normalise(transcript, aligner.language))
    if not alignment.fits:
        found = Transcriber(aligner).transcribe(samples)
        if wer := suspect_wer(found, transcript, aligner.language):
            return found, wer
    return alignment.words, None


def _transcribed(transcriber: Transcriber, root: Path, utterances: Utterances) -> Timed:
    audio, language = _audio(root, utterances), transcriber.recogniser.language
    try:
        transcripts = transcriber.transcribe_many(list(audio.values()))
    except RightVoiceError:
        raise
    except Exception as error:  # whatever a recogniser raises
        cause = f"the recogniser failed on this clean speech ({error!r})"
        raise RightVoiceError(name_some(audio, 3), cause, "Run the command again: what is done is kept") from None
    return {
        name: (words, suspect_wer(words, utterances[name].transcript, language))
        for name, words in zip(audio, transcripts, strict=True)
    }


def _audio(root: Path, utterances: Mapping[str, DryUtterance]) -> dict[str, Samples]:
    files = {file: read_audio(root / file) for file in {utterance.file for utterance in utterances.values()}}
    return {
        name: files[each.file][to_samples(each.offset_s) :][: to_samples(each.duration_s)]
        for name, each in utterances.items()
    }
