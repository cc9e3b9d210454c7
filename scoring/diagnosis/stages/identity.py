"""Identity: is the voice that was kept still the target's?

Output and clean target are each compared with another recording of the reader, dry and of other words, so that a
shared room or sentence earns nothing. The anchor is the clean target's similarity to that recording, and the floor is
its similarity to such recordings of other readers. (observed - floor) / (anchor - floor) is then 1 for a voice as
recognisable as the clean target, and 0 for a stranger's.
"""

from collections.abc import Mapping
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rightvoice.audio import Samples, samples_hash, to_samples
from rightvoice.dataset.items import Item
from rightvoice.errors import RightVoiceError, counted
from rightvoice.scoring.diagnosis.case import LOST_DB, SHORTEST_VOICE_S, Case, cache_entry, joined, speech_of
from rightvoice.scoring.diagnosis.departures import CleanAndOutput, paired, verdict, without_voice
from rightvoice.scoring.diagnosis.job import CannotRun, DiagnosisJob, status_of
from rightvoice.scoring.diagnosis.records import Measure, StageResult
from rightvoice.scoring.diagnosis.subset import reader_of
from rightvoice.scoring.views.display.numbers import SHARE, number, quantity
from rightvoice.speaker_encoders import TORCH_ENCODERS, load_encoder
from rightvoice.util.extras import MissingExtra, is_installed, missing_extra
from rightvoice.util.progress import notify

# A quarter of the way to a stranger, or a quarter of the items.
LIMIT = 0.25
_RECORDING_S = 8.0
_LEAST_CONTRAST = 0.02

Vector = list[float]


class Voices(Struct, frozen=True):
    """Unit vectors, empty where there is no such speech. A `recording` is a reader's other one."""

    clean: Vector = []
    output: Vector = []
    target_recording: Vector = []
    partner: Vector = []
    partner_recording: Vector = []


def run(job: DiagnosisJob) -> StageResult:
    name, source = _encoder(job.options.speaker_encoder)
    settings = {"speaker_encoder": load_encoder(name, source).label}
    voices = job.each("identity", settings, Voices, partial(_embed, name, source))
    voices = {item: own for item, own in voices.items() if own.clean and own.target_recording}
    strangers = _similarities_to_strangers(voices)
    if not strangers:
        raise CannotRun("It needs two readers, and a second of the target speaking alone. Diagnose more items.")
    floor, anchor = float(np.mean(strangers)), _mean([_alike(v.clean, v.target_recording) for v in voices.values()])
    facts = {"anchor": anchor, "floor_mean": floor, "floor_p95": float(np.percentile(strangers, 95))}
    notes = [
        f"Anchor {anchor:.2f}; floor {floor:.2f}, p95 {facts['floor_p95']:.2f}, from "
        f"{counted(len(strangers), 'pair')} with other readers."
    ]
    measures = {}
    if anchor - floor < _LEAST_CONTRAST:
        notes.append("The encoder does not tell these readers apart, so nothing is judged.")
    else:
        measures = _measures(voices, floor, anchor)
    return StageResult(
        status=status_of(measures.values()),
        settings=settings,
        alarms={key: _sentence(key, one) for key, one in measures.items() if one.verdict == "alarm"},
        notes=tuple(notes),
        measures=measures,
        facts={key: round(value, 6) for key, value in facts.items()},
    )


def _measures(voices: Mapping[Item, Voices], floor: float, anchor: float) -> dict[str, Measure]:
    kept = {item: own for item, own in voices.items() if own.output}
    target = {item: _both(own, own.target_recording) for item, own in kept.items()}
    partner = {item: _both(own, own.partner_recording) for item, own in kept.items() if own.partner_recording}
    partner_anchor = _mean([_alike(v.partner, v.partner_recording) for v in voices.values() if v.partner_recording])
    nearer = {
        item: CleanAndOutput(p.clean > target[item].clean, p.output > target[item].output)
        for item, p in partner.items()
    }

    def normalised(pairs: Mapping[Item, CleanAndOutput], top: float) -> dict[Item, CleanAndOutput]:
        span = max(top - floor, _LEAST_CONTRAST)
        return {
            item: CleanAndOutput((pair.clean - floor) / span, (pair.output - floor) / span)
            for item, pair in pairs.items()
        }

    def judged(measure: Measure, direction: int) -> Measure:
        return replace(measure, verdict=verdict(measure.difference, LIMIT, direction))

    return {
        "target": judged(paired("Target, normalised", "", normalised(target, anchor)), -1),
        "partner": paired("Partner, normalised", "", normalised(partner, partner_anchor)),
        "nearer_partner": judged(paired("Items nearer the partner", SHARE, nearer, bounded=True), 1),
        "no_voice": without_voice({item: not own.output for item, own in voices.items()}),
        "target_cosine": paired("Cosine to the target reader", "", target),
        "partner_cosine": paired("Cosine to the partner", "", partner),
        "clean_cosine": paired("Cosine to the clean target", "", {i: _both(v, v.clean) for i, v in kept.items()}),
    }


def _sentence(key: str, measure: Measure) -> str:
    if key == "target":
        return (
            f"The voice is not the target's: {number('', measure.output)}, where a stranger's is 0 and the target's 1."
        )
    what = "holds no voice" if key == "no_voice" else "is nearer the partner's voice than the target's"
    return f"The output {what} in {quantity(SHARE, measure.output)} of the items."


def _similarities_to_strangers(voices: Mapping[Item, Voices]) -> list[float]:
    # With no dry speech, the partner's only recording shares the target's room, and is no part of the floor.
    known = {item: own for item, own in voices.items() if item.dry_root and own.partner_recording}
    recordings = {item.partner_readers[0]: own.partner_recording for item, own in known.items()}
    recordings |= {reader_of(item): own.target_recording for item, own in voices.items()}
    if not recordings:
        return []
    alike = np.array([own.clean for own in voices.values()]) @ np.array(list(recordings.values())).T
    return alike[np.array([reader_of(item) for item in voices])[:, None] != np.array(list(recordings))].tolist()


def _both(voices: Voices, other: Vector) -> CleanAndOutput:
    return CleanAndOutput(_alike(voices.clean, other), _alike(voices.output, other))


def _alike(first: Vector, second: Vector) -> float:
    return float(np.dot(first, second))


def _mean(values: list[float]) -> float:
    return sum(values) / max(len(values), 1)


def _encoder(named: str | None) -> tuple[str, str]:
    installed = list(filter(is_installed, TORCH_ENCODERS))
    if named:
        name, _, source = named.partition(":")
        load_encoder(name, source)
        return name, source
    for name in installed:
        try:
            load_encoder(name, "")
        except RightVoiceError as failure:
            notify(f"Passing over {name}: {failure.cause}.")
        else:
            return name, ""
    extra = next((name for name in TORCH_ENCODERS if name not in installed), "resemblyzer")
    error = missing_extra(extra, "A speaker encoder")
    raise MissingExtra(error.subject, error.cause, f"{error.remedy}, or use --speaker-encoder onnx")


def _embed(name: str, source: str, case: Case) -> Voices:
    encoder = load_encoder(name, source)

    def embed(speech: Samples) -> Vector:
        if len(speech) < to_samples(SHORTEST_VOICE_S / 2) or not speech.any():
            return []
        entry = cache_entry("voices", (encoder.label, samples_hash(speech)))
        return case.cache.array(entry, partial(encoder.embed_voice, speech)).tolist()

    if not case.alone_spans:
        return Voices()
    item, partner = case.item, speech_of(case.stems.audio("partner"))
    if item.dry_root:
        recordings = [
            _other_recording(case, reader) for reader in (item.target_reader or "", *item.partner_readers, "")
        ]
    else:
        recordings = [speech_of(item.audio("sample")), partner]
    partner_voice = embed(partner)
    return Voices(
        clean=embed(joined(case.clean, case.alone_spans, gap_s=0)),
        output=embed(_kept_speech(case)),
        target_recording=embed(recordings[0]),
        partner=partner_voice,
        partner_recording=embed(recordings[1]) if partner_voice else [],
    )


def _kept_speech(case: Case) -> Samples:
    """Where the target speaks alone. If the output is silent there, whatever voice it kept instead."""
    if case.keeps_voice(case.alone_spans):
        return joined(case.output, case.alone_spans, gap_s=0)
    speech, mixture = speech_of(case.output), speech_of(case.stems.mixture)
    audible = len(speech) and np.mean(speech**2) > np.mean(mixture**2) * 10 ** (LOST_DB / 10)
    return speech if audible else speech[:0]


def _other_recording(case: Case, reader: str) -> Samples:
    """Some 8 s of the reader's dry utterances that are not in the mixture."""
    mixed = {phrase.utterance for turn in case.item.turns for phrase in turn.phrases}
    speech = np.zeros(0, dtype=np.float32)
    for name in sorted(name for name, entry in case.dry_index.items() if entry.reader == reader and name not in mixed):
        speech = np.concatenate([speech, speech_of(case.utterance(name))])
        if len(speech) >= to_samples(_RECORDING_S):
            break
    return speech[: to_samples(_RECORDING_S)]
