"""What was said in a real recording, as people wrote it down."""

from itertools import accumulate

from rightvoice.audio import FRAME_S
from rightvoice.dataset.items import Item
from rightvoice.dataset.trials import Label
from rightvoice.recogniser.text import normalise
from rightvoice.scoring.metrics.alignment import SpokenWord
from rightvoice.scoring.metrics.stems import active_spans, labelled_frames
from rightvoice.scoring.metrics.words import ReferenceTranscript
from rightvoice.scoring.words.reference import PAUSE_WITHIN_PHRASE_S, with_first_words


def has_text(item: Item) -> bool:
    return any(label.text is not None for label in item.labels)


def has_words(item: Item) -> bool:
    """Whether it gets word metrics. Without text, the reference is what the recogniser hears in the stems."""
    return item.kind != "swap" and (item.has("target") or has_text(item))


def reference_from_labels(item: Item, language: str) -> ReferenceTranscript:
    """Whatever is heard during a label with no known word counts for nobody."""
    words = [_words(label, language) for label in item.labels]
    unknown = [(label.start_s, label.end_s) for label, own in zip(item.labels, words, strict=True) if not own]
    others = labelled_frames(item, "partner", round(item.duration_s / FRAME_S))
    return ReferenceTranscript(
        words=with_first_words([word for own in words for word in own]),
        other_speech=tuple(active_spans(others, PAUSE_WITHIN_PHRASE_S)),
        suspect_speech=tuple(unknown),
        duration_s=item.duration_s,
    )


def _words(label: Label, language: str) -> list[SpokenWord]:
    """They share the label's time by their lengths, which places them on a page. Matching goes by the whole label."""
    texts, span = normalise(label.text or "", language), (label.start_s, label.end_s)
    letters = list(accumulate(map(len, texts), initial=0))
    times = [round(label.start_s + (label.end_s - label.start_s) * at / max(letters[-1], 1), 3) for at in letters]
    return [
        SpokenWord(text, times[at], times[at + 1], label.role, label.speaker, label_s=span)
        for at, text in enumerate(texts)
    ]
