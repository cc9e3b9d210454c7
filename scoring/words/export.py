"""A scoring's words, for other tools. Times are the outputs' own, as `--transcripts` reads them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.basis import lacks_words
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.store.folders import scores_root
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.words.batch import moved
from rightvoice.scoring.words.formats import write_transcripts
from rightvoice.scoring.words.reference import NotTranscribed, has_words
from rightvoice.scoring.words.setup import set_up_words
from rightvoice.util.jobs import Workers


def export_hypotheses(build: Build, scores: Scores, path: Path) -> None:
    """The words transcribed from the outputs."""
    hypotheses = {
        item.id: [
            Word(word.text, word.start_s, word.end_s) for word in scores.items[item.id].words if word.mark != "lost"
        ]
        for item in _with_words(build, scores, path)
    }
    write_transcripts(path, _as_output(hypotheses, scores))


def export_reference(build: Build, scores: Scores, options: ScoreOptions, workers: Workers, path: Path) -> None:
    """The target's words that those were matched against. One that people labelled has its label's times."""
    items = _with_words(build, scores, path)
    setup = set_up_words(build, options)
    assert setup is not None, "the scores have words, so their options do"
    references = setup.references(build, items, workers, scores_root(build, options.scores_dir))
    target = {}
    for item_id, reference in references.items():
        if isinstance(reference, NotTranscribed):
            raise RightVoiceError(item_id, reference.reason, "Run the command again")
        counted = (word for word in reference.words if word.role == "target" and not word.suspect)
        target[item_id] = [Word(word.text, *word.label_s) if word.label_s else word for word in counted]
    write_transcripts(path, _as_output(target, scores))


def _as_output(words: Mapping[str, Sequence[Word]], scores: Scores) -> dict[str, list[Word]]:
    return {item_id: moved(own, scores.delay_of(item_id)) for item_id, own in words.items()}


def _with_words(build: Build, scores: Scores, path: Path) -> list[Item]:
    if scores.run.signature.recogniser is None:
        remedy = "Import labels with text" if lacks_words(build) else "Leave out --no-words"
        raise RightVoiceError(path, "a scoring without words has none to export", remedy)
    return [item for item in build if has_words(item) and item.id in scores.items and not scores.items[item.id].error]
