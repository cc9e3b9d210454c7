"""Reference words: what the scorer's own recogniser hears in the clean utterances, and when.

Whisper hears the parts of utterances that items use. A recogniser that gains nothing from short audio hears whole
files of `dry/`. Either is a function of the source alone, so its words are cached by its samples and the recogniser's
identity, and serve every build and seed. `word_timings.json` holds them by utterance, and travels with the build.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from pathlib import Path

import msgspec
import numpy as np
from rapidfuzz.distance import Levenshtein

from rightvoice.audio import pcm_hash, read_audio, to_pcm, to_samples
from rightvoice.dataset.build_folder import read_dry_index
from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.manifest import DryUtterance
from rightvoice.dataset.utterance_parts import Heard, UtterancePart, Wanted, covers, hear_parts, is_used
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.recogniser.base import BatchRecogniser, Recogniser, Word
from rightvoice.recogniser.gpu import workers_for
from rightvoice.recogniser.text import normalise, normalise_timed
from rightvoice.recogniser.windows import Span
from rightvoice.util.files import UnreadableFile, cache_dir, digest, read_json, write_json
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify
from rightvoice.util.store import Store

WORD_TIMINGS = "word_timings.json"
FORMAT_VERSION = 2
# One misheard name is two errors, and can be all of a short utterance.
SUSPECT_WER = 0.5
SUSPECT_ERRORS = 3

_WHOLE = UtterancePart(0.0, math.inf, confirmed=False)
# Enough to fill the recogniser's batches.
_UTTERANCES_TOGETHER = 48

Cuts = dict[str, list[Span]]


@dataclass
class WordTimings:
    """Times are from the utterance's start. `suspect` has the word error rates of those unlike their transcripts."""

    heard: dict[str, Heard] = field(default_factory=dict)
    suspect: dict[str, float] = field(default_factory=dict)

    @property
    def words(self) -> dict[str, tuple[Word, ...]]:
        return {name: _in_order(heard) for name, heard in sorted(self.heard.items())}

    def of(self, item: Item) -> tuple[dict[str, tuple[Word, ...]], set[str]]:
        """The words of an item's utterances, and which stay out of its word metrics, whatever else has been heard."""
        used = {
            name: {part: words for part, words in self.heard[name].items() if is_used(part.start_s, part.end_s, cuts)}
            for name, cuts in _cuts([item]).items()
        }
        doubted = {name for name, heard in used.items() if not all(part.confirmed for part in heard)}
        return {name: _in_order(heard) for name, heard in used.items()}, doubted & self.suspect.keys()

    def lacking(self, cuts: Cuts) -> Cuts:
        return {name: own for name, own in cuts.items() if not all(covers(self.heard.get(name, ()), c) for c in own)}

    def add(self, name: str, heard: Heard) -> None:
        self.heard[name] = self.heard.get(name, {}) | heard


class _Stored(msgspec.Struct):
    """An utterance that is not in `parts` was heard in one piece, as all were in format 1."""

    format_version: int
    build_id: str
    recogniser: str
    suspect: dict[str, float]
    words: dict[str, tuple[Word, ...]]
    parts: dict[str, list[UtterancePart]] = {}


@dataclass(frozen=True)
class _TimingTask:
    utterances: dict[str, DryUtterance]
    cuts: Cuts


def ensure_word_timings(
    build: Build,
    recogniser: Recogniser,
    workers: Workers,
    items: Sequence[Item] | None = None,
    fallback_dir: Path | None = None,
) -> WordTimings:
    """The words in the turns of `items`, or of the whole build; those not yet stored are made now.

    They are stored in the build, or in `fallback_dir` if it cannot be written to. A set made elsewhere has none.
    """
    timings = WordTimings()
    if build.info is None:
        return timings
    paths = _paths(build, fallback_dir)
    _add_stored(timings, build, recogniser, paths)
    if missing := timings.lacking(_cuts([item for item in build if item.kind != "swap"] if items is None else items)):
        _add_transcribed(timings, build, recogniser, workers_for(recogniser, workers), missing)
        # Another shard may have stored its part meanwhile. What a race still loses, the cache gives back.
        _add_stored(timings, build, recogniser, paths)
        _write(timings, build, recogniser, paths)
    return timings


def suspect_wer(words: Sequence[Word], transcript: str | None, language: str) -> float | None:
    """The word error rate, if it is so high that the audio, the transcript or the recogniser must be wrong."""
    written = normalise(transcript or "", language)
    if not written:
        return None
    errors = Levenshtein.distance(written, [word.text for word in words])
    wer = errors / len(written)
    return round(wer, 3) if wer > SUSPECT_WER and errors >= SUSPECT_ERRORS else None


def _in_order(heard: Heard) -> tuple[Word, ...]:
    return tuple(word for part in sorted(heard, key=lambda part: part.start_s) for word in heard[part])


def _cuts(items: Iterable[Item]) -> Cuts:
    cuts = defaultdict(list)
    for phrase in (phrase for item in items for turn in item.turns for phrase in turn.phrases):
        cuts[phrase.utterance].append((phrase.source_start_s, phrase.source_end_s))
    return dict(cuts)


def _length_s(cuts: Iterable[Span]) -> float:
    return sum(end_s - start_s for start_s, end_s in set(cuts))


def _paths(build: Build, fallback_dir: Path | None) -> list[Path]:
    return [folder / WORD_TIMINGS for folder in (build.home, fallback_dir) if folder]


def _add_stored(timings: WordTimings, build: Build, recogniser: Recogniser, paths: Sequence[Path]) -> None:
    """A file that is missing, damaged, or from another recogniser or build adds nothing, and is then made again."""
    for path in paths:
        with suppress(OSError, UnreadableFile):
            found = read_json(path, _Stored, "Delete it", newest_format=FORMAT_VERSION)
            if (found.build_id, found.recogniser) == (build.id, recogniser.identity):
                for name, words in found.words.items():
                    in_parts = {part: tuple(filter(part.holds, words)) for part in found.parts.get(name, ())}
                    timings.add(name, in_parts or {_WHOLE: words})
                timings.suspect |= found.suspect


def _add_transcribed(
    timings: WordTimings, build: Build, recogniser: Recogniser, workers: Workers, missing: Cuts
) -> None:
    index = read_dry_index(build.root)
    if unknown := missing.keys() - index.keys():
        cause = f"it lacks utterances that the manifest uses ({name_some(sorted(unknown))})"
        raise RightVoiceError(build.root / "dry", cause, "Run the same `rightvoice build` command again")
    for name, heard in _hear_all(build.root, _tasks(index, missing, recogniser, workers), recogniser, workers):
        timings.add(name, heard)
        # With a part that is not confirmed, the whole utterance has been heard.
        doubted = not all(part.confirmed for part in heard)
        if doubted and (wer := suspect_wer(_in_order(heard), index[name].transcript, recogniser.language)):
            timings.suspect[name] = wer
    if suspect := missing.keys() & timings.suspect.keys():
        notify(
            f"{len(suspect)} of {len(missing)} utterances disagree with their transcripts and stay out of the word "
            f"metrics ({name_some(sorted(suspect), 3)}); {WORD_TIMINGS} lists them"
        )


def _tasks(
    index: Mapping[str, DryUtterance], missing: Cuts, recogniser: Recogniser, workers: Workers
) -> list[_TimingTask]:
    names = sorted(missing, key=lambda name: (index[name].file, name))
    if isinstance(recogniser, BatchRecogniser):
        count = workers.batch_count(len(names), _UTTERANCES_TOGETHER)
        # Runs with as much to hear, so that the workers end together and each reads few files.
        reached_s = np.cumsum([min(_length_s(missing[name]), index[name].duration_s) for name in names])
        edges = np.searchsorted(reached_s, np.arange(count) * reached_s[-1] / count).tolist()
        groups = (names[start:end] for start, end in pairwise([*edges, len(names)]) if start < end)
        return [
            _TimingTask({name: index[name] for name in own}, {name: missing[name] for name in own}) for own in groups
        ]
    by_file: dict[str, dict[str, DryUtterance]] = defaultdict(dict)
    for name, utterance in index.items():
        by_file[utterance.file][name] = utterance
    return [_TimingTask(by_file[file], {}) for file in dict.fromkeys(index[name].file for name in names)]


def _hear_all(
    root: Path, tasks: list[_TimingTask], recogniser: Recogniser, workers: Workers
) -> Iterator[tuple[str, Heard]]:
    """What another shard or command is working on is left to the end, and then comes from the cache."""
    for wait in (False, True):
        taken = []
        hear = partial(_hear, root, recogniser, wait)
        for task, heard in workers.map(
            hear, tasks, "Timing words", size=lambda own: len(own.utterances), unit="utterance"
        ):
            if heard is None:
                taken.append(task)
            else:
                yield from heard.items()
        tasks = taken


def _hear(root: Path, recogniser: Recogniser, wait: bool, task: _TimingTask) -> dict[str, Heard] | None:
    cache = Store(cache_dir() / "word_timings" / digest(recogniser.identity))
    files = {file: read_audio(root / file) for file in {utterance.file for utterance in task.utterances.values()}}
    if isinstance(recogniser, BatchRecogniser):
        wanted = {
            name: Wanted(
                files[own.file][to_samples(own.offset_s) :][: to_samples(own.duration_s)],
                own.transcript,
                task.cuts[name],
            )
            for name, own in task.utterances.items()
        }
        with cache.claim(digest(task.cuts), wait=wait) as free:
            return hear_parts(recogniser, cache, wanted) if free else None
    (samples,) = files.values()
    entry = pcm_hash(to_pcm(samples))[:32]
    with cache.claim(entry, wait=wait) as free:
        if not free:
            return None
        words = normalise_timed(
            cache.value(entry, list[Word], partial(recogniser.transcribe, samples)), recogniser.language
        )
    return {name: {_WHOLE: _within(words, utterance)} for name, utterance in task.utterances.items()}


def _within(words: Sequence[Word], utterance: DryUtterance) -> tuple[Word, ...]:
    def own(time_s: float) -> float:
        return round(min(max(time_s - utterance.offset_s, 0.0), utterance.duration_s), 3)

    return tuple(
        Word(word.text, own(word.start_s), own(word.end_s))
        for word in words
        if 0 <= word.middle_s - utterance.offset_s < utterance.duration_s
    )


def _write(timings: WordTimings, build: Build, recogniser: Recogniser, paths: Sequence[Path]) -> None:
    parts = {
        name: sorted(heard, key=lambda part: part.start_s)
        for name, heard in sorted(timings.heard.items())
        if _WHOLE not in heard
    }
    suspect = dict(sorted(timings.suspect.items()))
    stored = _Stored(FORMAT_VERSION, build.id, recogniser.identity, suspect, timings.words, parts)
    for path in paths:
        try:
            write_json(path, stored, indent=0)
            return
        except OSError as error:
            reason = error.strerror
    notify(f"{paths[-1]} cannot be written ({reason}); the word timings are kept only in {cache_dir()}")
