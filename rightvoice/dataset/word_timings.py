"""Reference words: what the scorer's own recogniser hears in each clean utterance, and when.

A file in `dry/` is a function of the source alone, so its words are cached by its samples and the recogniser's
identity, and serve every build and seed. `word_timings.json` holds them by utterance, and travels with the build.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import msgspec
from rapidfuzz.distance import Levenshtein

from rightvoice.audio import pcm_hash, read_audio, to_pcm
from rightvoice.dataset.build_folder import read_dry_index
from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.manifest import DryUtterance
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.recogniser.base import Recogniser, Word
from rightvoice.recogniser.text import normalise, normalise_timed
from rightvoice.util.disk_cache import DiskCache
from rightvoice.util.files import UnreadableFile, cache_dir, digest, read_json, write_json
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify

WORD_TIMINGS = "word_timings.json"
FORMAT_VERSION = 1
# One misheard name is two errors, and can be all of a short utterance.
SUSPECT_WER = 0.5
SUSPECT_ERRORS = 3


@dataclass(frozen=True)
class WordTimings:
    """Times are from the utterance's start. The words of `suspect` utterances stay out of the word metrics."""

    words: dict[str, tuple[Word, ...]]
    suspect: frozenset[str]


class _Stored(msgspec.Struct):
    """`suspect` maps an utterance to its word error rate against its transcript."""

    format_version: int
    build_id: str
    recogniser: str
    suspect: dict[str, float]
    words: dict[str, tuple[Word, ...]]


def ensure_word_timings(
    build: Build,
    recogniser: Recogniser,
    workers: Workers,
    items: Sequence[Item] | None = None,
    fallback_dir: Path | None = None,
) -> WordTimings:
    """The words of every utterance in the turns of `items`, or in the build; those not yet stored are made now.

    They are stored in the build, or in `fallback_dir` if it cannot be written to. A set made elsewhere has none.
    """
    if build.info is None:
        return WordTimings({}, frozenset())
    paths = [folder / WORD_TIMINGS for folder in (build.root, fallback_dir) if folder]
    stored = _Stored(FORMAT_VERSION, build.id, recogniser.identity, {}, {})
    _add_stored(stored, paths)
    needed = set(read_dry_index(build.root)) if items is None else _in_turns(items)
    if missing := needed - stored.words.keys():
        _add_transcribed(stored, build, recogniser, workers, missing)
        # Another shard may have stored its part meanwhile. What a race still loses, the cache gives back.
        _add_stored(stored, paths)
        _write(stored, paths)
    return _normalised(stored, build, recogniser.language)


def suspect_wer(words: Sequence[Word], transcript: str | None, language: str) -> float | None:
    """The word error rate, if it is so high that the audio, the transcript or the recogniser must be wrong."""
    written = normalise(transcript or "", language)
    if not written:
        return None
    errors = Levenshtein.distance(written, [word.text for word in words])
    wer = errors / len(written)
    return round(wer, 3) if wer > SUSPECT_WER and errors >= SUSPECT_ERRORS else None


def _normalised(stored: _Stored, build: Build, language: str) -> WordTimings:
    """Stored words may be older than a rule of normalisation, and suspect only for the lack of it."""
    words = {name: tuple(normalise_timed(own, language)) for name, own in stored.words.items()}
    index = read_dry_index(build.root) if stored.suspect else {}
    cleared = {
        name
        for name in stored.suspect.keys() & index.keys() & words.keys()
        if not suspect_wer(words[name], index[name].transcript, language)
    }
    return WordTimings(words, frozenset(stored.suspect.keys() - cleared))


def _in_turns(items: Sequence[Item]) -> set[str]:
    return {phrase.utterance for item in items for turn in item.turns for phrase in turn.phrases}


def _add_stored(stored: _Stored, paths: Sequence[Path]) -> None:
    """A file that is missing, damaged, or from another recogniser or build adds nothing, and is then made again."""
    for path in paths:
        with suppress(OSError, UnreadableFile):
            found = read_json(path, _Stored, "Delete it", newest_format=FORMAT_VERSION)
            if (found.build_id, found.recogniser) == (stored.build_id, stored.recogniser):
                stored.words |= found.words
                stored.suspect |= found.suspect


def _add_transcribed(
    stored: _Stored, build: Build, recogniser: Recogniser, workers: Workers, missing: set[str]
) -> None:
    index = read_dry_index(build.root)
    if unknown := missing - index.keys():
        cause = f"it lacks utterances that the manifest uses ({name_some(sorted(unknown))})"
        raise RightVoiceError(build.root / "dry", cause, "Run the same `rightvoice build` command again")
    by_file: dict[Path, dict[str, DryUtterance]] = defaultdict(dict)
    for name, utterance in index.items():
        by_file[build.root / utterance.file][name] = utterance
    files = sorted({build.root / index[name].file for name in missing})
    for file, words in _transcribe_files(files, recogniser, workers):
        for name, own in _by_utterance(normalise_timed(words, recogniser.language), by_file[file]).items():
            stored.words[name] = own
            if wer := suspect_wer(own, index[name].transcript, recogniser.language):
                stored.suspect[name] = wer
    if suspect := missing & stored.suspect.keys():
        notify(
            f"{len(suspect)} of {len(missing)} utterances disagree with their transcripts and stay out of the word "
            f"metrics ({name_some(sorted(suspect), 3)}); {WORD_TIMINGS} lists them"
        )


def _transcribe_files(files: list[Path], recogniser: Recogniser, workers: Workers) -> Iterator[tuple[Path, list[Word]]]:
    """Files that another shard or command is working on are left to the end, and then come from the cache."""
    for wait in (False, True):
        taken = []
        for file, words in workers.map(partial(_file_words, recogniser, wait), files, "Timing words"):
            if words is None:
                taken.append(file)
            else:
                yield file, words
        files = taken


def _file_words(recogniser: Recogniser, wait: bool, file: Path) -> list[Word] | None:
    samples = read_audio(file)
    cache, name = DiskCache(cache_dir() / "word_timings" / digest(recogniser.identity)), pcm_hash(to_pcm(samples))[:32]
    with cache.claim(name, wait=wait) as free:
        return cache.value(name, list[Word], partial(recogniser.transcribe, samples)) if free else None


def _by_utterance(words: Sequence[Word], utterances: Mapping[str, DryUtterance]) -> dict[str, tuple[Word, ...]]:
    def within(time_s: float, utterance: DryUtterance) -> float:
        return round(min(max(time_s - utterance.offset_s, 0.0), utterance.duration_s), 3)

    return {
        name: tuple(
            Word(word.text, within(word.start_s, utterance), within(word.end_s, utterance))
            for word in words
            if 0 <= word.middle_s - utterance.offset_s < utterance.duration_s
        )
        for name, utterance in utterances.items()
    }


def _write(stored: _Stored, paths: Sequence[Path]) -> None:
    stored.words, stored.suspect = dict(sorted(stored.words.items())), dict(sorted(stored.suspect.items()))
    for path in paths:
        try:
            write_json(path, stored, indent=0)
            return
        except OSError as error:
            reason = error.strerror
    notify(f"{paths[-1]} cannot be written ({reason}); the word timings are kept only in {cache_dir()}")
