"""Where a scoring's words come from: the outputs' from a recogniser or a file, and the references' from the set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word, check_name
from rightvoice.recogniser.gpu import workers_for
from rightvoice.recogniser.transcriber import Transcriber
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.words.batch import WordBatch, grouped
from rightvoice.scoring.words.formats import read_transcripts
from rightvoice.scoring.words.reference import References, make_references, reference_sources
from rightvoice.util.files import cache_dir, file_digest
from rightvoice.util.jobs import Workers


@dataclass(frozen=True)
class WordSetup:
    """`identity` names what transcribes the outputs. It and `settings` go into the signature.

    `given` are the words of `--transcripts`, by item id, and `key` is that file's digest. There is then no
    `transcriber`, unless the references need one.
    """

    identity: str
    settings: dict[str, str]
    language: str
    transcriber: Transcriber | None
    given: Mapping[str, Sequence[Word]] | None = None
    key: str | None = None

    @property
    def device(self) -> str | None:
        return self.transcriber.recogniser.device if self.transcriber else None

    def workers(self, workers: Workers) -> Workers:
        """Those that score the batches."""
        return workers_for(self.transcriber.recogniser, workers) if self.transcriber and not self.key else workers

    def references(self, build: Build, items: Sequence[Item], workers: Workers, root: Path) -> References:
        return make_references(build, items, self.transcriber, self.language, workers, root)

    def batches(self, build: Build, items: Sequence[Item], workers: Workers, root: Path) -> list[WordBatch]:
        """Every item is in one. Their references are made now."""
        references = self.references(build, items, workers, root)

        def batch(group: Sequence[Item], source: Transcriber | Mapping[str, Sequence[Word]]) -> WordBatch:
            own = {item.id: references[item.id] for item in group if item.id in references}
            return WordBatch(tuple(group), own, source, self.language)

        if (given := self.given) is not None:
            return [batch([item], {item.id: given[item.id]} if item.id in given else {}) for item in items]
        assert self.transcriber, "without transcripts there is a recogniser"
        return [batch(group, self.transcriber) for group in grouped(items, self.transcriber.recogniser, workers)]


def set_up_words(build: Build, options: ScoreOptions) -> WordSetup | None:
    path, name = options.transcripts, options.transcripts_name
    if name is not None and not path:
        raise RightVoiceError("--transcripts-name", "there are no transcripts to name", "Give --transcripts too")
    if not options.words:
        if path:
            raise RightVoiceError("--transcripts", "it cannot be used with --no-words", "Leave one of them out")
        return None
    language = options.language or build.language
    if options.recogniser is not None and not isinstance(options.recogniser, str):
        language = options.recogniser.language
    sources = reference_sources(build, language)
    settings = {"references": "+".join(sources)}
    if not path:
        transcriber = _transcriber(options, language)
        return WordSetup(transcriber.recogniser.identity, settings, language, transcriber)
    name = "unnamed" if name is None else check_name(name, "--transcripts-name")
    given = read_transcripts(path, {item.id: item.duration_s for item in build})
    settings["transcripts"] = "given"
    if for_references := _transcriber(options, language) if "recogniser" in sources else None:
        settings["reference_recogniser"] = for_references.recogniser.identity
    return WordSetup(name, settings, language, for_references, given, file_digest(path))


def _transcriber(options: ScoreOptions, language: str) -> Transcriber:
    recogniser = options.recogniser
    if recogniser is None or isinstance(recogniser, str):
        from rightvoice.recogniser.load import load_recogniser

        recogniser = load_recogniser(recogniser, language=language, device=options.device)
    return Transcriber(recogniser, cache_dir() / "transcripts" if options.cache else None)
