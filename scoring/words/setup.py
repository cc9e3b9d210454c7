"""Where a scoring's words come from: the reference's from the recogniser, the output's from it or from a file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.recogniser.gpu import workers_for
from rightvoice.scoring.metrics.words import ReferenceTranscript
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.words.batch import WordBatch, grouped
from rightvoice.scoring.words.from_labels import has_text, reference_from_labels
from rightvoice.scoring.words.reference import reference_from_plan
from rightvoice.scoring.words.transcription import Transcriber
from rightvoice.util.files import cache_dir, file_digest
from rightvoice.util.jobs import Workers


@dataclass(frozen=True)
class WordSetup:
    """`transcripts` are the user's own, by item id, in the outputs' time."""

    transcriber: Transcriber
    transcripts: dict[str, list[Word]] | None
    key: str | None = None

    @property
    def identity(self) -> str:
        return self.transcriber.recogniser.identity

    @property
    def settings(self) -> dict[str, str]:
        return {} if self.transcripts is None else {"transcripts": "given"}

    @property
    def device(self) -> str | None:
        return self.transcriber.recogniser.device

    def workers(self, workers: Workers) -> Workers:
        return workers_for(self.transcriber.recogniser, workers)

    def batches(self, build: Build, items: Sequence[Item], workers: Workers, root: Path) -> list[WordBatch]:
        """Every item is in one. The references that items share are made now."""
        references = self.planned_references(build, [item for item in items if item.kind != "swap"], workers, root)
        given = self.transcripts
        groups = grouped(items, self.transcriber.recogniser, workers) if given is None else [[item] for item in items]
        return [
            WordBatch(
                tuple(group),
                self.transcriber,
                {item.id: references[item.id] for item in group if item.id in references},
                None if given is None else {item.id: given[item.id] for item in group if item.id in given},
            )
            for group in groups
        ]

    def planned_references(
        self, build: Build, items: Sequence[Item], workers: Workers, root: Path
    ) -> dict[str, ReferenceTranscript]:
        """An item with neither a plan nor labels with text is left out: its reference is made from its stems."""
        if build.has_text:
            language = self.transcriber.recogniser.language
            return {item.id: reference_from_labels(item, language) for item in items if has_text(item)}
        planned = [item for item in items if item.turns]
        if not planned:
            return {}
        from rightvoice.dataset.word_timings import ensure_word_timings

        timings = ensure_word_timings(build, self.transcriber.recogniser, workers, items, root)
        return {item.id: reference_from_plan(item, *timings.of(item)) for item in planned}


def set_up_words(build: Build, options: ScoreOptions) -> WordSetup | None:
    if not options.words:
        if options.transcripts:
            raise RightVoiceError("--transcripts", "it cannot be used with --no-words", "Leave one of them out")
        return None
    recogniser = options.recogniser
    language = options.language or build.language
    transcripts = None
    if options.transcripts:
        from rightvoice.scoring.words.formats import read_transcripts

        spoken = language if recogniser is None or isinstance(recogniser, str) else recogniser.language
        transcripts = read_transcripts(options.transcripts, {item.id: item.duration_s for item in build}, spoken)
    if recogniser is None or isinstance(recogniser, str):
        from rightvoice.recogniser.load import load_recogniser

        recogniser = load_recogniser(recogniser, language=language, device=options.device)
    transcriber = Transcriber(recogniser, cache_dir() / "transcripts" if options.cache else None)
    return WordSetup(transcriber, transcripts, file_digest(options.transcripts) if options.transcripts else None)
