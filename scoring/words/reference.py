"""What was said in an item, and when: the reference that an output's words are matched against."""

from collections.abc import Callable, Mapping, Sequence, Set

from msgspec.structs import replace

from rightvoice.audio import Samples
from rightvoice.dataset.items import Item
from rightvoice.dataset.manifest import Role
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.alignment import SpokenWord
from rightvoice.scoring.metrics.stems import LONG_SILENCE_S, Stems, active_spans
from rightvoice.scoring.metrics.words import ReferenceTranscript, Span

PAUSE_WITHIN_PHRASE_S = 0.3


def reference_from_plan(item: Item, timings: Mapping[str, Sequence[Word]], suspect: Set[str]) -> ReferenceTranscript:
    """The dry utterances' words whose midpoints fall inside the cuts, moved to where the cuts were placed."""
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
                for word in (timings.get(phrase.utterance, ()) if doubted else timings[phrase.utterance])
                if phrase.source_start_s <= word.middle_s < phrase.source_end_s
            ]
    return ReferenceTranscript(with_first_words(words), tuple(other_speech), tuple(suspect_speech), item.duration_s)


def reference_from_stems(stems: Stems, transcribe: Callable[[Samples], Sequence[Word]]) -> ReferenceTranscript:
    """For a set made elsewhere, which has no plan: what the recogniser hears in each voice's own stem."""
    roles: tuple[Role, ...] = ("target", "partner", "bystander")
    words = [
        SpokenWord(word.text, word.start_s, word.end_s, role, role)
        for role in roles
        for word in transcribe(stems.audio(role))
    ]
    other_speech = active_spans(stems.others_active, PAUSE_WITHIN_PHRASE_S)
    return ReferenceTranscript(with_first_words(words), tuple(other_speech), (), stems.item.duration_s)


def with_first_words(words: list[SpokenWord]) -> tuple[SpokenWord, ...]:
    marked = []
    silent_since_s = 0.0
    for word in sorted(words, key=lambda word: word.middle_s):
        first = word.role == "target" and word.start_s - silent_since_s >= LONG_SILENCE_S
        marked.append(replace(word, first=True) if first else word)
        if word.role == "target":
            silent_since_s = word.end_s
    return tuple(marked)
