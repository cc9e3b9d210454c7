"""What was said in an item, and when: the reference that an output's words are matched against.

It comes from the best that the item has: the text of its labels, the words of the utterances that were placed in it, or
else the recogniser's reading of each voice's own stem.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path

from msgspec.structs import replace

from rightvoice.audio import FRAME_S, Samples, samples_hash
from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.manifest import Phrase, Role
from rightvoice.dataset.published_set import utterance_words
from rightvoice.dataset.trials import Label
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.gpu import workers_for
from rightvoice.recogniser.text import normalise, normalise_timed
from rightvoice.recogniser.transcriber import Transcriber
from rightvoice.scoring.metrics.alignment import SpokenWord
from rightvoice.scoring.metrics.stems import LONG_SILENCE_S, Stems, active_spans, labelled_frames
from rightvoice.scoring.metrics.words import ReferenceTranscript, Span
from rightvoice.util.jobs import Workers

_PAUSE_WITHIN_PHRASE_S = 0.3
# Whisper gives a pause to the word after it, so a word's start and middle can lie before the cut that holds it.
_BEFORE_WORD_END_S = 0.06
_DRY_STEM = "partner_dry"


@dataclass(frozen=True)
class NotTranscribed:
    """The item fails, since an empty transcript would score as no leak. The next scoring tries it again."""

    reason: str

    @classmethod
    def after(cls, error: Exception) -> "NotTranscribed":
        """Whatever a recogniser raises fails one item, but our own errors, such as a full GPU, stop the scoring."""
        if isinstance(error, RightVoiceError):
            raise error
        return cls(f"the recogniser failed ({error!r})")


References = dict[str, ReferenceTranscript | NotTranscribed]


def has_words(item: Item) -> bool:
    """Whether it gets word metrics."""
    return item.kind != "swap" and (item.has("target") or _has_text(item))


def reference_sources(build: Build, language: str) -> list[str]:
    """Which of `labels`, `published`, `recogniser` and `text` the whole set's references come from."""
    items = list(filter(has_words, build))
    used = {"labels": any(map(_has_text, items)), "recogniser": any(map(_needs_stems, items))}
    if build.shipped_timings:
        used["published"] = True
    elif any(item.turns for item in items):
        from rightvoice.dataset.word_timings import utterances_by_source

        aligned, transcribed = utterances_by_source(items, language)
        used |= {"text": bool(aligned), "recogniser": used["recogniser"] or bool(transcribed)}
    return sorted(source for source, is_used in used.items() if is_used)


def make_references(
    build: Build, items: Sequence[Item], transcriber: Transcriber | None, language: str, workers: Workers, root: Path
) -> References:
    """For those of `items` that get word metrics. `root` takes the word timings if the build cannot."""
    items = list(filter(has_words, items))
    references: References = {}
    if placed := [item for item in items if item.turns]:
        words_of, suspect = _phrase_words(build, placed, transcriber, language, workers, root)
        references |= {item.id: reference_from_plan(item, words_of, suspect) for item in placed}
    by_excerpt: dict[str | int, list[Item]] = defaultdict(list)
    for item in items:
        if _needs_stems(item):
            by_excerpt[item.added.excerpt if item.added else item.id].append(item)
        elif not item.turns:
            references[item.id] = reference_from_labels(item, language)
    if by_excerpt and transcriber:
        workers = workers_for(transcriber.recogniser, workers)
        tasks = list(by_excerpt.values())
        for _, made in workers.map(partial(_from_stems, transcriber), tasks, "Timing words", len, size=len):
            references |= made
    return references


def reference_from_plan(
    item: Item, words_of: Callable[[Phrase], Sequence[Word]], suspect: Set[str]
) -> ReferenceTranscript:
    """The utterances' words that lie inside the cuts, moved to where the cuts were placed."""
    words: list[SpokenWord] = []
    other_speech: list[Span] = []
    suspect_speech: list[Span] = []
    for turn in item.turns:
        for phrase in turn.phrases:
            doubted = phrase.utterance in suspect
            if doubted or turn.role != "target":
                (suspect_speech if doubted else other_speech).append((phrase.start_s, phrase.end_s))
            shift_s = phrase.start_s - phrase.source_start_s
            words += [
                SpokenWord(
                    word.text,
                    round(word.start_s + shift_s, 3),
                    round(word.end_s + shift_s, 3),
                    turn.role,
                    turn.reader,
                    backchannel=turn.backchannel,
                    suspect=doubted,
                )
                for word in _within(words_of(phrase), phrase.source_start_s, phrase.source_end_s)
            ]
    return ReferenceTranscript(_with_first_words(words), tuple(other_speech), tuple(suspect_speech), item.duration_s)


def reference_from_labels(item: Item, language: str, added_voice: Sequence[Word] = ()) -> ReferenceTranscript:
    """A label with no text gets its words from `added_voice`, if it is that voice's. Or else it counts for nobody."""
    words: list[SpokenWord] = []
    unknown = []
    for label in item.labels:
        own = _label_words(label, language)
        if not own and label.role != "target":
            found = _within(added_voice, label.start_s, label.end_s + _PAUSE_WITHIN_PHRASE_S)
            own = [SpokenWord(word.text, word.start_s, word.end_s, label.role, label.speaker) for word in found]
        words += own
        unknown += [] if own else [(label.start_s, label.end_s)]
    others = active_spans(labelled_frames(item, "partner", round(item.duration_s / FRAME_S)), _PAUSE_WITHIN_PHRASE_S)
    return ReferenceTranscript(_with_first_words(words), tuple(others), tuple(unknown), item.duration_s)


def _has_text(item: Item) -> bool:
    return any(label.text is not None for label in item.labels)


def _needs_stems(item: Item) -> bool:
    if _has_text(item):
        return item.has(_DRY_STEM) and any(not label.text for label in item.labels if label.role != "target")
    return not item.turns


def _phrase_words(
    build: Build, items: Sequence[Item], transcriber: Transcriber | None, language: str, workers: Workers, root: Path
) -> tuple[Callable[[Phrase], Sequence[Word]], Set[str]]:
    """The words of a phrase's utterance, and the suspect utterances."""
    if shipped := build.shipped_timings:
        return lambda phrase: normalise_timed(utterance_words(shipped, phrase), language), set()
    from rightvoice.dataset.word_timings import ensure_word_timings

    recogniser = transcriber.recogniser if transcriber else None
    timings = ensure_word_timings(build, recogniser, workers, items, root, language)
    return lambda phrase: timings.words[phrase.utterance], timings.suspect.keys()


def _from_stems(transcriber: Transcriber, items: Sequence[Item]) -> References:
    """The items share stems, and each of those is transcribed once."""
    known: dict[str, list[Word]] = {}

    def transcribe(samples: Samples) -> list[Word]:
        if (key := samples_hash(samples)) not in known:
            known[key] = transcriber.transcribe(samples)
        return known[key]

    references: References = {}
    for item in items:
        try:
            references[item.id] = _reference_from_stems(Stems(item), transcribe, transcriber.recogniser.language)
        except Exception as error:
            references[item.id] = NotTranscribed.after(error)
    return references


def _reference_from_stems(
    stems: Stems, transcribe: Callable[[Samples], Sequence[Word]], language: str
) -> ReferenceTranscript:
    """An added voice is transcribed as it was before the room, which is the same at every level."""
    item = stems.item
    if _has_text(item):
        return reference_from_labels(item, language, transcribe(stems.audio(_DRY_STEM)))
    partner = _DRY_STEM if item.has(_DRY_STEM) else "partner"
    voices: dict[Role, str] = {"target": "target", "partner": partner, "bystander": "bystander"}
    words = [
        SpokenWord(word.text, word.start_s, word.end_s, role, role)
        for role, stem in voices.items()
        for word in transcribe(stems.audio(stem))
    ]
    other_speech = active_spans(stems.others_active, _PAUSE_WITHIN_PHRASE_S)
    return ReferenceTranscript(_with_first_words(words), tuple(other_speech), (), item.duration_s)


def _within(words: Iterable[Word], start_s: float, end_s: float) -> list[Word]:
    """Those that end in a stretch, with their times kept inside it."""
    return [
        Word(word.text, max(word.start_s, start_s), min(word.end_s, end_s))
        for word in words
        if start_s <= max(word.end_s - _BEFORE_WORD_END_S, word.middle_s) < end_s
    ]


def _label_words(label: Label, language: str) -> list[SpokenWord]:
    """They share the label's time by their lengths, which places them on a page. Matching goes by the whole label."""
    texts, span = normalise(label.text or "", language), (label.start_s, label.end_s)
    letters = list(accumulate(map(len, texts), initial=0))
    times = [round(label.start_s + (label.end_s - label.start_s) * at / max(letters[-1], 1), 3) for at in letters]
    return [
        SpokenWord(text, times[at], times[at + 1], label.role, label.speaker, label_s=span)
        for at, text in enumerate(texts)
    ]


def _with_first_words(words: list[SpokenWord]) -> tuple[SpokenWord, ...]:
    marked = []
    silent_since_s = 0.0
    for word in sorted(words, key=lambda word: word.middle_s):
        first = word.role == "target" and word.start_s - silent_since_s >= LONG_SILENCE_S
        marked.append(replace(word, first=True) if first else word)
        if word.role == "target":
            silent_since_s = word.end_s
    return tuple(marked)
