"""Phones: which sound is wrong?

A token that the output has 20 dB under the clean target is lost. It counts as 20 dB too quiet and as having no
burst: leaving it out would judge a system by its survivors, and digital silence would swamp any mean. A difference is
scaled by the standard deviation between the clean readers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from rightvoice.audio import SAMPLE_RATE, samples_hash
from rightvoice.dataset.items import Item
from rightvoice.errors import counted
from rightvoice.scoring.diagnosis.case import LOST_DB, Case, at_speaking_level, cache_entry
from rightvoice.scoring.diagnosis.departures import (
    CleanAndOutput,
    Trait,
    against_readers,
    paired,
    pooled,
    reader_spread,
)
from rightvoice.scoring.diagnosis.job import CannotRun, DiagnosisJob, status_of, worst_alarms
from rightvoice.scoring.diagnosis.measures.aligner import Phone, align, find_textgrids, read_textgrid
from rightvoice.scoring.diagnosis.measures.phone_classes import CLASSES, VOWELS
from rightvoice.scoring.diagnosis.measures.phone_tokens import (
    TELEPHONE_TOP_HZ,
    Sound,
    Token,
    measure_sound,
    placed_tokens,
)
from rightvoice.scoring.diagnosis.records import Measure, StageResult, Verdict, WorstToken
from rightvoice.scoring.store.records import Tallies
from rightvoice.scoring.views.display.numbers import SHARE, quantity
from rightvoice.util.extras import require_extra
from rightvoice.util.files import digest, file_digest

# Microphones alone spread the level of /s/ by 8 dB between readers, so a wider limit lets a 4 kHz low-pass through.
LIMIT_DEVIATIONS = 1.0
MOST_LOST = 0.10
FEWEST_TOKENS = 5
WORST_TOKENS = 8
_SURELY_LOST = 0.02
_CLEAR_DB = 6.0  # another voice this far down adds at most 1 dB
_FAINTEST_DB = -45.0  # against the vowels: a clean token under this is not there to be lost
_NOTABLE_DB = 6.0
_SILENT_DB = -190.0
_TOP_HZ = SAMPLE_RATE // 2

QUALITIES = {
    "level": Trait("level", "dB", 3.0),
    "burst": Trait("burst", "dB", 3.0),
    "centroid": Trait("centroid", "Hz", 300.0),
    "surviving": Trait("duration", SHARE, 0.15),
}
_FALL_AND_RISE = {
    "level": ("too quiet", "too loud"),
    "burst": ("too weak in the burst", "too strong in the burst"),
    "centroid": ("too low in centroid", "too high in centroid"),
}


class ItemPhones(Struct, frozen=True):
    """Keys are `<class>.<quality>`, or `<class>.lost`. `reader` is of the dry phrases."""

    pairs: dict[str, CleanAndOutput]
    reader: Tallies
    worst: list[WorstToken]
    narrowband: bool
    phrases: int
    unaligned: int
    covered: int


@dataclass(frozen=True)
class _TokenMeasures:
    token: Token
    clean: Sound
    output: Sound

    @property
    def change_db(self) -> float:
        return self.output.level_db - self.clean.level_db

    @property
    def lost(self) -> bool:
        return self.change_db < LOST_DB


def run(job: DiagnosisJob) -> StageResult:
    grids = _textgrids(job)
    settings = {"aligner": "pocketsphinx" if grids is None else "TextGrids"}
    key = (settings, digest({name: file_digest(path) for name, path in (grids or {}).items()}))
    items = job.each("phones", key, ItemPhones, partial(_measure, grids))
    measures = {
        f"{name}.{quality}": measure
        for name in CLASSES
        for quality in ("lost", *QUALITIES)
        if (measure := _compare(name, quality, items)).tokens
    }
    if not measures:
        raise CannotRun("No phone could be aligned. It needs transcripts of English speech, or --textgrids.")
    worst = sorted((token for own in items.values() for token in own.worst), key=_how_bad)
    return StageResult(
        status=status_of(measures.values()),
        settings=settings,
        alarms={key: _sentence(key, measures[key]) for key in worst_alarms(measures, _magnitude)},
        notes=(_coverage(list(items.values())),),
        measures=measures,
        worst_tokens=tuple(worst[:WORST_TOKENS]),
    )


def _textgrids(job: DiagnosisJob) -> dict[str, Path] | None:
    if not all(item.dry_root for item in job.items):
        raise CannotRun("Only a set that rightvoice built has dry phrases to align.")
    require_extra("phones", "Aligning phones")
    if job.options.textgrids is None:
        if not job.language.lower().startswith("en"):
            raise CannotRun("The aligner knows only English. Give alignments in IPA with --textgrids.")
        return None
    turns = (turn for item in job.items for turn in item.turns if turn.role == "target")
    return find_textgrids(job.options.textgrids, {phrase.utterance for turn in turns for phrase in turn.phrases})


def _compare(name: str, quality: str, items: Mapping[Item, ItemPhones]) -> Measure:
    key = f"{name}.{quality}"
    pairs = {item: own.pairs[key] for item, own in items.items() if key in own.pairs}
    tokens = round(sum(pair.count for pair in pairs.values()))
    if quality == "lost":
        lost = pooled({item: (pair.output, pair.count) for item, pair in pairs.items()}, "share")
        sure: Verdict = "alarm" if (lost.low or 0) >= _SURELY_LOST else "unclear"
        found = sure if (lost.value or 0) >= MOST_LOST else "no_alarm"
        measure = Measure(title=f"{CLASSES[name].title} lost", unit=SHARE, difference=lost, verdict=found)
    else:
        own = QUALITIES[quality]
        spread = reader_spread((item, each.reader[key]) for item, each in items.items() if key in each.reader)
        measure = paired(f"{CLASSES[name].title} {own.title}", own.unit, pairs, bounded=own.unit == SHARE)
        measure = against_readers(measure, own, spread, spread.deviation if spread else 0.0, LIMIT_DEVIATIONS)
    return replace(measure, tokens=tokens, verdict=measure.verdict if tokens >= FEWEST_TOKENS else None)


def _magnitude(measure: Measure) -> float:
    """In multiples of the limit."""
    if measure.scaled is None:
        return (measure.difference.value or 0) / MOST_LOST
    return abs(measure.scaled) / LIMIT_DEVIATIONS


def _sentence(key: str, measure: Measure) -> str:
    name, quality = key.split(".")
    title, value, tokens = CLASSES[name].title, measure.difference.value or 0.0, measure.tokens or 0
    if quality == "lost":
        return f"{title}: {round(value * tokens)} of {counted(tokens, 'token')} lost."
    if quality == "surviving":
        how = f"keep {quantity(SHARE, measure.output)} of their duration, against {quantity(SHARE, measure.clean)}"
    else:
        how = f"{quantity(measure.unit, abs(value))} {_FALL_AND_RISE[quality][value > 0]}"
    return f"{title} {how} ({abs(measure.scaled or 0):.1f} SD, {counted(tokens, 'token')})."


def _coverage(items: Sequence[ItemPhones]) -> str:
    phrases = sum(own.phrases for own in items)
    return (
        f"Aligned {phrases - sum(own.unaligned for own in items)} of {counted(phrases, 'phrase')}. Left out: "
        f"{counted(sum(own.covered for own in items), 'token')} under another voice, and the sibilants of "
        f"{counted(sum(own.narrowband for own in items), 'narrowband item')}."
    )


def _how_bad(token: WorstToken) -> float:
    return -float("inf") if token.change_db is None else -abs(token.change_db)


def _measure(grids: Mapping[str, Path] | None, case: Case) -> ItemPhones:
    dry = case.dry
    if dry is None:
        return ItemPhones({}, {}, [], case.narrowband, 0, 0, 0)
    phones = {phrase.utterance: _phones(case, phrase.utterance, phrase.transcript, grids) for phrase in case.phrases}
    turns = [turn for turn in case.item.turns if turn.role == "target"]
    tokens = [t for turn in turns for t in placed_tokens(turn, phones) if t.phone.end_s <= case.phrases[-1].end_s]
    top_hz, others = TELEPHONE_TOP_HZ if case.narrowband else _TOP_HZ, case.stems.other_voices()
    measured, covered = [], 0
    for token in tokens:
        if case.narrowband and CLASSES[token.kind].sibilant:
            continue
        clean = measure_sound(case.clean, token, top_hz)
        if measure_sound(others, token, top_hz).level_db > clean.level_db - _CLEAR_DB:
            covered += 1
        else:
            measured.append(_TokenMeasures(token, clean, measure_sound(case.output, token, top_hz, clean.level_db)))
    vowels_db = _vowel_level([(each.token, each.clean) for each in measured])
    measured = [each for each in measured if vowels_db is not None and each.clean.level_db > vowels_db + _FAINTEST_DB]
    return ItemPhones(
        pairs=_pairs(measured),
        reader=_reader_tallies([(token, measure_sound(dry, token, _TOP_HZ)) for token in tokens]),
        worst=sorted(_notable(case.item, measured), key=_how_bad)[:2],
        narrowband=case.narrowband,
        phrases=len(case.phrases),
        unaligned=sum(not phones[phrase.utterance] for phrase in case.phrases),
        covered=covered,
    )


def _phones(case: Case, utterance: str, transcript: str | None, grids: Mapping[str, Path] | None) -> list[Phone]:
    if grids is not None:
        return read_textgrid(grids[utterance], case.dry_index[utterance].duration_s) if utterance in grids else []
    samples = case.utterance(utterance)
    entry = cache_entry("alignments", (samples_hash(samples), transcript))
    return case.cache.value(entry, list[Phone], lambda: align(at_speaking_level(samples), transcript or ""))


def _vowel_level(sounds: Sequence[tuple[Token, Sound]]) -> float | None:
    levels_db = [sound.level_db for token, sound in sounds if token.kind == VOWELS]
    return float(np.median(levels_db)) if levels_db else None


def _values(token: Token, sound: Sound, vowels_db: float | None) -> dict[str, float]:
    """Burst and centroid belong to a class of phones, not to a place in the turn. Vowels are the level's reference."""
    own_class = token.counted_as == token.kind
    values = {
        "level": None if vowels_db is None or token.counted_as == VOWELS else sound.level_db - vowels_db,
        "burst": sound.burst_db if own_class else None,
        "centroid": sound.centroid_hz if own_class else None,
        "surviving": sound.surviving,
    }
    return {quality: value for quality, value in values.items() if value is not None}


def _pairs(measured: Sequence[_TokenMeasures]) -> dict[str, CleanAndOutput]:
    kept = [each for each in measured if not each.lost]
    clean_db = _vowel_level([(each.token, each.clean) for each in kept])
    output_db = _vowel_level([(each.token, each.output) for each in kept])
    sums: dict[str, CleanAndOutput] = {}
    for each in measured:
        clean = _values(each.token, each.clean, clean_db) | {"lost": 0.0}
        output = _values(each.token, each.output, output_db) | {"lost": 0.0}
        if each.lost:
            output = {"lost": 1.0, "surviving": each.output.surviving, "burst": 0.0}
            output |= {"level": clean["level"] + LOST_DB} if "level" in clean else {}
        for quality in sorted(clean.keys() & output.keys()):
            key = f"{each.token.counted_as}.{quality}"
            so_far = sums.get(key, CleanAndOutput(0, 0, 0))
            sums[key] = CleanAndOutput(so_far.clean + clean[quality], so_far.output + output[quality], so_far.count + 1)
    return sums


def _reader_tallies(sounds: Sequence[tuple[Token, Sound]]) -> Tallies:
    vowels_db = _vowel_level(sounds)
    tallies: Tallies = {}
    for token, sound in sounds:
        for quality, value in _values(token, sound, vowels_db).items():
            total, count = tallies.get(key := f"{token.counted_as}.{quality}", (0.0, 0.0))
            tallies[key] = (total + value, count + 1)
    return tallies


def _notable(item: Item, measured: Sequence[_TokenMeasures]) -> Iterator[WorstToken]:
    for each in measured:
        if abs(each.change_db) >= _NOTABLE_DB:
            phone = each.token.phone
            yield WorstToken(
                item=item.id,
                start_s=round(phone.start_s, 2),
                phone=phone.symbol,
                word=phone.word,
                phone_class=each.token.counted_as,
                change_db=round(each.change_db, 1) if each.output.level_db > _SILENT_DB else None,
                lost=each.lost,
            )
