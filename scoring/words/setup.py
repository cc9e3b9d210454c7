"""Where a scoring's words come from: the reference's from the recogniser, the output's from it or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rightvoice.audio import SAMPLE_RATE
from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.words import ReferenceTranscript
from rightvoice.scoring.pipeline.options import ScoreOptions
from rightvoice.scoring.words.from_labels import has_text, reference_from_labels
from rightvoice.scoring.words.reference import reference_from_plan
from rightvoice.scoring.words.transcription import Transcriber
from rightvoice.util.files import cache_dir
from rightvoice.util.jobs import Workers


@dataclass(frozen=True)
class WordSetup:
    """`transcripts` are the user's own, by item id, in the outputs' time."""

    transcriber: Transcriber
    transcripts: dict[str, list[Word]] | None

    def planned_references(
        self, build: Build, items: Sequence[Item], workers: Workers, root: Path
    ) -> dict[str, ReferenceTranscript]:
        """An item with neither a plan nor labels with text is left out: its reference is made from its stems."""
        if build.imported:
            language = self.transcriber.recogniser.language
            return {item.id: reference_from_labels(item, language) for item in items if has_text(item)}
        planned = [item for item in items if item.turns]
        if not planned:
            return {}
        from rightvoice.dataset.word_timings import ensure_word_timings

        timings = ensure_word_timings(build, self.transcriber.recogniser, workers, items, root)
        return {item.id: reference_from_plan(item, *timings.of(item)) for item in planned}

    def given_words(self, item: Item, delay_samples: int) -> list[Word] | None:
        if self.transcripts is None or item.id not in self.transcripts:
            return None
        return moved(self.transcripts[item.id], -delay_samples)


def set_up_words(build: Build, options: ScoreOptions) -> WordSetup | None:
    if not options.words:
        if options.transcripts:
            raise RightVoiceError("--transcripts", "it cannot be used with --no-words", "Leave one of them out")
        return None
    recogniser = options.recogniser
    info = build.info or build.imported
    language = options.language or (info.language if info else "en")
    transcripts = None
    if options.transcripts:
        from rightvoice.scoring.words.formats import read_transcripts

        spoken = language if recogniser is None or isinstance(recogniser, str) else recogniser.language
        transcripts = read_transcripts(options.transcripts, {item.id: item.duration_s for item in build}, spoken)
    if recogniser is None or isinstance(recogniser, str):
        from rightvoice.recogniser.load import load_recogniser

        recogniser = load_recogniser(recogniser, language=language, device=options.device)
    return WordSetup(Transcriber(recogniser, cache_dir() / "transcripts" if options.cache else None), transcripts)


def moved(words: Sequence[Word], later_samples: int) -> list[Word]:
    later_s = later_samples / SAMPLE_RATE
    return [Word(word.text, round(word.start_s + later_s, 3), round(word.end_s + later_s, 3)) for word in words]
