"""The gate's words again, by a recogniser of another kind, against the same reference."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.base import Recogniser
from rightvoice.recogniser.load import load_recogniser
from rightvoice.scoring.diagnosis.case import Case
from rightvoice.scoring.diagnosis.departures import CleanAndOutput, paired, pooled
from rightvoice.scoring.diagnosis.job import CannotRun, DiagnosisJob, default_model
from rightvoice.scoring.diagnosis.measures.word_errors import count_errors, reference_words
from rightvoice.scoring.diagnosis.records import Measure, StageResult
from rightvoice.scoring.views.display.numbers import SHARE, interval, number

DEFAULT = "wav2vec2"


class Both(Struct, frozen=True):
    first: CleanAndOutput
    second: CleanAndOutput


def run(job: DiagnosisJob) -> StageResult:
    second, first = _load(job), job.whisper
    if second.identity == first.identity:
        raise RightVoiceError("--second-recogniser", "it is the same as --recogniser", f"Name another, as {DEFAULT}")
    settings = {"recogniser": first.identity, "second_recogniser": second.identity}
    key = (settings, first.device, second.device)
    counts = job.each("second_recogniser", key, Both, partial(_transcribe, first, second), [first, second])
    counts = {item: both for item, both in counts.items() if both.first.count}
    if not counts:
        raise CannotRun("The recogniser hears no words in the target's own speech. Check --language.")

    def gap(title: str, errors: Callable[[CleanAndOutput], float]) -> Measure:
        gaps = {item: (errors(both.second) - errors(both.first), both.first.count) for item, both in counts.items()}
        return Measure(title=title, unit=SHARE, difference=pooled(gaps))

    measures = {
        "first_wer": paired("WER, first recogniser", SHARE, {item: both.first for item, both in counts.items()}),
        "second_wer": paired("WER, second recogniser", SHARE, {item: both.second for item, both in counts.items()}),
        "clean_gap": gap("Second - first, clean target", lambda pair: pair.clean),
        "output_gap": gap("Second - first, output", lambda pair: pair.output),
        "excess_gap": gap("Second - first, added errors", lambda pair: pair.output - pair.clean),
    }
    added = [number(SHARE, measures[key].difference.value) for key in ("first_wer", "second_wer")]
    between = interval(SHARE, measures["excess_gap"].difference, "..")
    note = f"The system adds {added[0]} points of WER by the first recogniser and {added[1]} by the second"
    return StageResult(
        status="measured",
        settings=settings,
        notes=(f"{note} (difference {between})." if between else f"{note}.",),
        measures=measures,
        per_item={
            item.id: {"first": (both.first.output, both.first.count), "second": (both.second.output, both.first.count)}
            for item, both in counts.items()
        },
    )


def _load(job: DiagnosisJob) -> Recogniser:
    named = job.options.second_recogniser
    if not named and not job.language.lower().startswith("en"):
        raise CannotRun("The default knows only English. Name a model with --second-recogniser wav2vec2:NAME.")
    load = partial(load_recogniser, named or DEFAULT, language=job.language, device=job.options.device)
    return default_model(load, named)


def _transcribe(first: Recogniser, second: Recogniser, case: Case) -> Both:
    reference = reference_words(case, first)
    return Both(count_errors(case, first, reference).words, count_errors(case, second, reference).words)
