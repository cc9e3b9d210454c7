"""The words of a few items, as one worker gets them: each item's reference, and its output's transcript."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import BatchRecogniser, Recogniser, Word
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.words import ReferenceTranscript
from rightvoice.scoring.words.from_labels import has_words
from rightvoice.scoring.words.reference import reference_from_stems
from rightvoice.scoring.words.transcription import Transcriber, holds_speech
from rightvoice.util.jobs import Workers

# Sixteen clips fill the recogniser's batches, even when half of each is silence.
_BATCH_S = 480.0
_NOT_IN_TRANSCRIPTS = (
    "its output holds speech, and the transcripts do not name it (to say that nothing was heard, give it a segment "
    "with no words, or in CTM the word @)"
)

ItemWords = tuple[ReferenceTranscript, list[Word]]


@dataclass(frozen=True)
class NotTranscribed:
    """The item fails, since an empty transcript would score as no leak. The next scoring tries it again."""

    reason: str


@dataclass(frozen=True)
class WordBatch:
    """An item that is not in `references` gets one from its stems. `given` are the words of `--transcripts`."""

    items: tuple[Item, ...]
    transcriber: Transcriber
    references: Mapping[str, ReferenceTranscript]
    given: Mapping[str, Sequence[Word]] | None

    def transcribe(self, outputs: Sequence[tuple[Stems, Samples, float]]) -> list[ItemWords | NotTranscribed | None]:
        """From each item's stems, calibrated output and delay in samples. `None` for an item without word metrics."""
        speech = {
            stems.item.id: output
            for stems, output, _ in outputs
            if has_words(stems.item) and stems.item.id not in (self.given or ()) and holds_speech(stems, output)
        }
        together: dict[str, list[Word]] = {}
        if self.given is None and len(speech) > 1:
            # After a failure each is tried alone, which finds the item at fault or says what is wrong.
            with suppress(Exception):
                together = dict(zip(speech, self.transcriber.transcribe_many(list(speech.values())), strict=True))
        return [
            self._item_words(stems, speech.get(stems.item.id), delay_samples, together.get(stems.item.id))
            for stems, _, delay_samples in outputs
        ]

    def _item_words(
        self, stems: Stems, speech: Samples | None, delay_samples: float, hypothesis: list[Word] | None
    ) -> ItemWords | NotTranscribed | None:
        item = stems.item
        if not has_words(item):
            return None
        if self.given is not None:
            if speech is not None:
                return NotTranscribed(_NOT_IN_TRANSCRIPTS)
            hypothesis = moved(self.given.get(item.id, ()), -delay_samples)
        try:
            if hypothesis is None:
                hypothesis = [] if speech is None else self.transcriber.transcribe(speech)
            return self.references.get(item.id) or reference_from_stems(stems, self.transcriber.transcribe), hypothesis
        except RightVoiceError:
            raise
        except Exception as error:  # whatever a recogniser raises fails this item alone
            return NotTranscribed(f"the recogniser failed ({error!r})")


def moved(words: Sequence[Word], later_samples: float) -> list[Word]:
    later_s = later_samples / SAMPLE_RATE
    return [Word(word.text, round(word.start_s + later_s, 3), round(word.end_s + later_s, 3)) for word in words]


def grouped(items: Sequence[Item], recogniser: Recogniser, workers: Workers) -> list[list[Item]]:
    """Items to transcribe together, the slowest batches first and as many for each worker.

    Items on a GPU or a cluster go one by one. So do those without words, at the end, where they fill the workers' gaps.
    """
    if not isinstance(recogniser, BatchRecogniser) or recogniser.device == "cuda" or workers.scheduler:
        return [[item] for item in items]
    spoken = sorted(filter(has_words, items), key=_effort, reverse=True)
    count = min(len(spoken), workers.batch_count(sum(item.duration_s for item in spoken), _BATCH_S))
    groups: list[list[Item]] = [[] for _ in range(count)]
    efforts = np.zeros(count)
    for item in spoken:
        lightest = efforts.argmin()
        groups[lightest].append(item)
        efforts[lightest] += _effort(item)
    return groups + [[item] for item in items if not has_words(item)]


def _effort(item: Item) -> float:
    """A good output takes as long as the target talks and a poor one as long as the item, so both are evened out."""
    return item.duration_s + sum(turn.end_s - turn.start_s for turn in item.turns if turn.role == "target")
