"""What a worker does with one item."""

import dataclasses
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from rightvoice.audio import Samples
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Word
from rightvoice.scoring.metrics.item_score import score_item
from rightvoice.scoring.metrics.labels.excerpt import evidence_from_recording
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.metrics.words import ReferenceTranscript
from rightvoice.scoring.outputs.check import Inventory, with_file_facts
from rightvoice.scoring.outputs.find import Source
from rightvoice.scoring.outputs.read import Decoded
from rightvoice.scoring.outputs.remarks import bandwidth_hz
from rightvoice.scoring.pipeline.calibration import Calibration, apply_calibration
from rightvoice.scoring.pipeline.calibration_evidence import Evidence, gather_evidence
from rightvoice.scoring.store.records import ItemScore
from rightvoice.scoring.words.from_labels import has_words
from rightvoice.scoring.words.reference import reference_from_stems
from rightvoice.scoring.words.transcription import Transcriber, holds_speech

NOT_TRANSCRIBED = (
    "its output holds speech, and the transcripts do not name it (to say that nothing was heard, give it a segment "
    "with no words, or in CTM the word @)"
)

Reading = tuple[Stems, Decoded, Samples]
# From the stems, the calibrated output and the system's delay in samples.
ChoiceScorer = Callable[[Stems, Samples, int], ItemScore]


@dataclass(frozen=True)
class Task:
    """`given` are the item's words in the user's transcripts, or those that its batch has heard."""

    item: Item
    source: Source
    digest: str
    reference: ReferenceTranscript | None = None
    given: list[Word] | None = None


def tasks_for(items: Sequence[Item], inventory: Inventory) -> list[Task]:
    """For those that have an output."""
    found = [item for item in items if item.id in inventory.sources]
    return [Task(item, inventory.sources[item.id], inventory.digests[item.id]) for item in found]


def find_evidence(task: Task) -> Evidence:
    if task.item.trial:
        return evidence_from_recording(task.item, task.source, task.digest)
    return gather_evidence(Stems(task.item), task.source.read(task.item).at_16k(), task.digest)


def score_batch(
    calibration: Calibration, transcriber: Transcriber | None, own_transcripts: bool, tasks: Sequence[Task]
) -> list[ItemScore]:
    """As `score_task` for each, with the outputs transcribed together."""
    readings: dict[str, Reading] = {}
    if transcriber and not own_transcripts and len(tasks) > 1:
        outputs = {}
        for task in (task for task in tasks if has_words(task.item)):
            stems, _, output = readings[task.item.id] = _read(calibration, task)
            outputs[task.item.id] = output if holds_speech(stems, output) else output[:0]
        # After a failure each is tried alone, which finds the item at fault or says what is wrong.
        with suppress(Exception):
            heard = dict(zip(outputs, transcriber.transcribe_many(list(outputs.values())), strict=True))
            tasks = [dataclasses.replace(task, given=heard.get(task.item.id)) for task in tasks]
    return [
        score_task(calibration, transcriber, own_transcripts, task, readings.pop(task.item.id, None)) for task in tasks
    ]


def score_task(
    calibration: Calibration,
    transcriber: Transcriber | None,
    own_transcripts: bool,
    task: Task,
    reading: Reading | None = None,
) -> ItemScore:
    item = task.item
    stems, decoded, output = reading or _read(calibration, task)
    words = None
    if transcriber and has_words(item):
        try:
            heard = _heard(task, stems, output, None if own_transcripts else transcriber)
            if heard is None:
                return ItemScore(id=item.id, output_digest=task.digest, error=NOT_TRANSCRIBED)
            words = (task.reference or reference_from_stems(stems, transcriber.transcribe), heard)
        except RightVoiceError:
            raise
        except Exception as error:  # whatever a recogniser raises fails this item alone; no words would score well
            return ItemScore(id=item.id, output_digest=task.digest, error=f"the recogniser failed ({error!r})")
    score = score_item(stems, output, calibration.delay_samples, words)
    score = replace(score, output_digest=task.digest, bandwidth_hz=bandwidth_hz(stems, output))
    return with_file_facts(score, item, decoded)


def measure_optional(calibration: Calibration, scorer: ChoiceScorer, tasks: Sequence[Task]) -> list[ItemScore]:
    """The tallies of one choice of `--with`, and no others."""
    return [_measured(calibration, scorer, task) for task in tasks]


def _measured(calibration: Calibration, scorer: ChoiceScorer, task: Task) -> ItemScore:
    if task.item.kind == "swap":
        return ItemScore(id=task.item.id, output_digest=task.digest)
    stems, _, output = _read(calibration, task)
    return replace(scorer(stems, output, calibration.delay_samples), output_digest=task.digest)


def _read(calibration: Calibration, task: Task) -> Reading:
    stems, decoded = Stems(task.item), task.source.read(task.item)
    output = apply_calibration(decoded.at_16k(), len(stems.mixture), calibration.delay_samples, calibration.gain_db)
    return stems, decoded, output


def _heard(task: Task, stems: Stems, output: Samples, transcriber: Transcriber | None) -> list[Word] | None:
    """`None` if there is speech that the user's transcripts should have covered."""
    if task.given is not None:
        return task.given
    if not holds_speech(stems, output):
        return []
    return transcriber.transcribe(output) if transcriber else None
