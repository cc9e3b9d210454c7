"""The gate: are these still the target's words, in the target's language?

It is there to catch gross failure, so it is decided on the pooled values and gives no benefit of the doubt.
"""

from collections import Counter
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from rightvoice.audio import Samples, samples_hash
from rightvoice.errors import name_some
from rightvoice.recogniser.whisper.transcription import Whisper
from rightvoice.scoring.diagnosis.case import Case, cache_entry, joined
from rightvoice.scoring.diagnosis.departures import CleanAndOutput, against_clean, paired
from rightvoice.scoring.diagnosis.job import CannotRun, DiagnosisJob, status_of
from rightvoice.scoring.diagnosis.measures.word_errors import Errors, count_errors, reference_words
from rightvoice.scoring.diagnosis.records import StageResult
from rightvoice.scoring.views.display.numbers import SHARE

# The most by which the output may exceed the clean target.
LIMITS = {"wer": 0.25, "cer": 0.20, "other_language": 0.25}
_SURE = 0.5


class GateCounts(Struct, frozen=True):
    """A language is empty where there is no voice, or Whisper is not sure of one."""

    errors: Errors
    clean_language: str
    output_language: str


def run(job: DiagnosisJob) -> StageResult:
    whisper = job.whisper
    settings = {"recogniser": whisper.identity}
    counts = job.each("gate", (settings, whisper.device), GateCounts, partial(_transcribe, whisper), [whisper])
    words = {item: each.errors.words for item, each in counts.items() if each.errors.words.count}
    if not words:
        raise CannotRun("The recogniser hears no words in the target's own speech. Check --language.")
    ours = ("", whisper.language)
    foreign = {
        item: CleanAndOutput(each.clean_language not in ours, each.output_language not in ours)
        for item, each in counts.items()
    }
    measures = {
        "wer": paired("WER", SHARE, words),
        "cer": paired("CER", SHARE, {item: counts[item].errors.characters for item in words}),
    }
    detects = any(each.clean_language for each in counts.values())
    if detects:
        measures["other_language"] = paired("Items in another language", SHARE, foreign, bounded=True)
    for key, one in measures.items():
        measures[key] = replace(one, verdict="alarm" if (one.difference.value or 0) > LIMITS[key] else "no_alarm")
    languages = Counter(each.output_language or "none" for each in counts.values()).most_common()
    return StageResult(
        status=status_of(measures.values()),
        settings=settings,
        alarms={key: against_clean(one) for key, one in measures.items() if one.verdict == "alarm"},
        notes=(f"Languages in the output: {name_some(f'{code} ({count})' for code, count in languages)}.",) * detects,
        not_run=() if detects else ("Language: none was detected in the clean target. Use a multilingual Whisper.",),
        measures=measures,
        per_item={item.id: {"excess_wer": (pair.output - pair.clean, pair.count)} for item, pair in words.items()},
    )


def _transcribe(whisper: Whisper, case: Case) -> GateCounts:
    errors = count_errors(case, whisper, reference_words(case, whisper))
    clean = _language(whisper, case, case.clean)
    return GateCounts(errors, clean, _language(whisper, case, case.output) if case.keeps_voice(case.spans) else "")


def _language(whisper: Whisper, case: Case, track: Samples) -> str:
    speech = joined(track, case.spans)
    if whisper.weights.source.endswith(".en") or not speech.any():
        return ""
    entry = cache_entry("language", (whisper.identity, whisper.device, samples_hash(speech)))
    code, probability = case.cache.value(entry, tuple[str, float], partial(whisper.detect_language, speech))
    return code if probability >= _SURE else ""
