"""The words of a few items, as one worker gets them: each item's reference, and its output's transcript."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rightvoice.audio import SAMPLE_RATE, Samples
from rightvoice.dataset.items import Item
from rightvoice.recogniser.base import BatchRecogniser, Recogniser, Word
from rightvoice.recogniser.text import normalise_timed
from rightvoice.recogniser.transcriber import Transcriber
from rightvoice.scoring.metrics.spectra import ALIKE, band_power, likeness
from rightvoice.scoring.metrics.stems import Stems, speech_windows
from rightvoice.scoring.metrics.words import ReferenceTranscript
from rightvoice.scoring.words.reference import NotTranscribed, References, has_words
from rightvoice.util.jobs import Workers

# Sixteen clips fill the recogniser's batches, even when half of each is silence.
_BATCH_S = 480.0
_FAINTEST_VOICE = 1e-5  # 50 dB below the voice in the mixture
_FEWEST_WINDOWS = 2
_NOT_IN_TRANSCRIPTS = NotTranscribed(
    "its output holds speech, and the transcripts do not name it (to say that nothing was heard, give it a segment "
    "with no words, or in CTM the word @)"
)

# An item's stems, its calibrated output, and the delay in samples that was undone.
Output = tuple[Stems, Samples, float]
Transcripts = dict[str, list[Word] | NotTranscribed]


class ItemWords(NamedTuple):
    """`hypothesis` is `as_written`, normalised. All times are the calibrated output's."""

    reference: ReferenceTranscript
    hypothesis: list[Word]
    as_written: list[Word]


@dataclass(frozen=True)
class WordBatch:
    """`source` transcribes the outputs, or holds their words from `--transcripts`."""

    items: tuple[Item, ...]
    references: References
    source: Transcriber | Mapping[str, Sequence[Word]]
    language: str

    def transcribe(self, outputs: Sequence[Output]) -> list[ItemWords | NotTranscribed | None]:
        """For each of `items`; `None` for one without word metrics."""
        wanted = [each for each in outputs if isinstance(self.references.get(each[0].item.id), ReferenceTranscript)]
        source = self.source
        transcripts = _transcribed(source, wanted) if isinstance(source, Transcriber) else _given(source, wanted)
        return [self._item_words(item.id, transcripts) for item in self.items]

    def _item_words(self, item_id: str, transcripts: Transcripts) -> ItemWords | NotTranscribed | None:
        reference, words = self.references.get(item_id), transcripts.get(item_id, [])
        if not isinstance(reference, ReferenceTranscript):
            return reference
        if isinstance(words, NotTranscribed):
            return words
        return ItemWords(reference, normalise_timed(words, self.language), words)


def _transcribed(transcriber: Transcriber, outputs: Sequence[Output]) -> Transcripts:
    ungated = getattr(transcriber.recogniser, "ungated", False)
    speech = {stems.item.id: output for stems, output, _ in outputs if ungated or holds_speech(stems, output)}
    if len(speech) > 1:
        # After a failure each is tried alone, which finds the item at fault or says what is wrong.
        with suppress(Exception):
            return dict(zip(speech, transcriber.as_written(list(speech.values())), strict=True))
    transcripts: Transcripts = {}
    for item_id, output in speech.items():
        try:
            (transcripts[item_id],) = transcriber.as_written([output])
        except Exception as error:
            transcripts[item_id] = NotTranscribed.after(error)
    return transcripts


def _given(words: Mapping[str, Sequence[Word]], outputs: Sequence[Output]) -> Transcripts:
    transcripts: Transcripts = {}
    for stems, output, delay_samples in outputs:
        if stems.item.id in words:
            transcripts[stems.item.id] = moved(words[stems.item.id], -delay_samples)
        elif holds_speech(stems, output):
            transcripts[stems.item.id] = _NOT_IN_TRANSCRIPTS
    return transcripts


def holds_speech(stems: Stems, output: Samples) -> bool:
    """Whether to ask the recogniser, which makes words up on noise and music. It gets the whole output or none of it.

    The VAD can miss reverberant telephone speech altogether, so an output that follows one of the voices passes too.
    """
    if not output.any():
        return False
    windows = np.flatnonzero(speech_windows(stems.target_active | stems.others_active))
    output_power = band_power(output, windows)
    for voice in (stems.mixture,) if stems.from_labels else (stems.audio("target"), stems.other_voices()):
        voice_power = band_power(voice, windows)
        audible = output_power.sum(axis=(1, 2)) > _FAINTEST_VOICE * voice_power.sum(axis=(1, 2))
        if (audible & (likeness(np.sqrt(output_power), np.sqrt(voice_power)) >= ALIKE)).sum() >= _FEWEST_WINDOWS:
            return True
    from rightvoice.recogniser.vad import has_speech

    return has_speech(output)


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
