"""One item as the listening page shows it: who speaks when, its tracks, and each system's words."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from rightvoice.audio import Samples, active_frames, frame_power
from rightvoice.dataset.buckets import NOT_APPLICABLE, bucket_order, bucket_title, label_title
from rightvoice.dataset.items import Item
from rightvoice.dataset.trials import Label
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.metrics.stems import active_spans
from rightvoice.scoring.metrics.words import Span
from rightvoice.scoring.stats.coverage import item_values
from rightvoice.scoring.store.records import ItemScore, Scores
from rightvoice.scoring.views.display.numbers import quantity
from rightvoice.scoring.views.listen.audio import Media, Unplayable
from rightvoice.scoring.views.listen.choice import OUTRIGHT_FAILURES
from rightvoice.scoring.views.listen.drawings import outline, spectrogram
from rightvoice.scoring.views.listen.faults import ORACLE, JudgedWord, count_faults, judge

JOINED_PAUSE_S = 0.3
NEW_LINE_AFTER_S = 1.0
STEM_NOTES = {
    "mixture": "what a system hears",
    "target": "the right answer",
    "partner": "who must be removed",
    "others": "background and bystander",
    "headset": "the target's close microphone",
}
CONTROL_OF_STEM = {"mixture": "mixture", "target": ORACLE, "headset": "headset"}
CAPTURES = {
    "target_near": "Target near, partner far",
    "target_far": "Target far, partner near",
    "table": "Across a table",
    "call": "On one call",
}


@dataclass(frozen=True)
class Played:
    """The scores behind a track, and the oracle's if its words can be held against theirs."""

    scores: Scores
    has_words: bool
    oracle: Scores | None


@dataclass(frozen=True)
class Track:
    """`kind` is a stem's name or `system`. A track with no `address` cannot be played, and `note` says why.

    `words` is `None` without a transcript. `checked` is whether they were held against the oracle's.
    """

    name: str
    kind: str
    note: str
    address: str | None = None
    outline: str = ""
    spectrogram: str = ""
    words: list[JudgedWord] | None = None
    checked: bool = False
    result: str = ""

    @property
    def faults(self) -> Counter[str]:
        return count_faults(self.words or ())


@dataclass(frozen=True)
class Speaker:
    role: str
    reader: str | None
    spans: list[Span]


@dataclass(frozen=True)
class ItemView:
    item: Item
    summary: str
    conditions: list[tuple[str, str]]
    speakers: list[Speaker]
    tracks: list[Track]
    enrollment: Track
    script: list[Label]


def view(item: Item, controls: Mapping[str, Played], systems: Sequence[Played], media: Media) -> ItemView:
    """`controls` lend their words to the stems that they are."""
    stems = {name: item.audio(name) for name in STEM_NOTES if name == "mixture" or item.has(name)}
    peak = _peak(stems["mixture"])
    tracks = []
    for name, samples in stems.items():
        note = "empty: the target is absent" if name == "target" and item.target_absent else STEM_NOTES[name]
        track = Track(name, name, note, media.stem(item, name, samples))
        track = _drawn(track, samples, _peak(samples) if name == "headset" else peak)
        tracks.append(_with_score(track, item, controls.get(CONTROL_OF_STEM.get(name, ""))))
    tracks += [_with_score(_system_track(item, one.scores, media, peak), item, one) for one in systems]
    labels = sorted(item.buckets.items(), key=lambda pair: bucket_order(pair[0]))
    return ItemView(
        item=item,
        summary=_summary(item),
        conditions=[(bucket_title(bucket), label_title(label)) for bucket, label in labels if label != NOT_APPLICABLE],
        speakers=list(_known_speakers(item) if item.turns or item.labels else _detected_speakers(stems)),
        tracks=tracks,
        enrollment=_enrollment_track(item, media),
        script=_script(item),
    )


def _peak(samples: Samples) -> float:
    return float(np.abs(samples).max(initial=0.0))


def _drawn(track: Track, samples: Samples, peak: float) -> Track:
    return replace(track, outline=outline(samples, peak), spectrogram=spectrogram(samples, peak))


def _enrollment_track(item: Item, media: Media) -> Track:
    if not item.has("sample"):
        return Track("sample", "sample", "This set has no sample for the item.")
    samples = item.audio("sample")
    track = Track("sample", "sample", "the voice asked for", media.stem(item, "sample", samples))
    return _drawn(track, samples, _peak(samples))


def _system_track(item: Item, scores: Scores, media: Media, peak: float) -> Track:
    name = scores.run.system
    try:
        address, samples = media.output(item, scores)
    except Unplayable as reason:
        return Track(name, "system", str(reason))
    return _drawn(Track(name, "system", "", address), samples, peak)


def _with_score(track: Track, item: Item, played: Played | None) -> Track:
    if played is None or (score := _score_of(item, played.scores)) is None:
        return track
    oracle = _score_of(item, played.oracle)
    words = judge(score.words, oracle.words if oracle else ()) if played.has_words and item.kind != "swap" else None
    return replace(track, words=words, checked=oracle is not None, result=" · ".join(_results(score)))


def _score_of(item: Item, scores: Scores | None) -> ItemScore | None:
    score = scores.items.get(item.id) if scores else None
    return None if score is None or score.error else score


def _results(score: ItemScore) -> Iterator[str]:
    if score.swap_right is not None:
        yield "follows the sample" if score.swap_right else "does not follow the sample"
    values = item_values(score)
    if "absent_silent_rate" in values:
        yield "silent" if values["absent_silent_rate"] else "not silent"
    yield from (METRICS[key].title for key in OUTRIGHT_FAILURES if values.get(key))
    keys = ["si_sdr", "selectivity_db", *(["target_lost_rate"] if values.get("target_lost_rate") else [])]
    for key in (key for key in keys if key in values):
        yield f"{METRICS[key].title} {quantity(key, values[key])}".replace(" ", "\N{NO-BREAK SPACE}")


def _summary(item: Item) -> str:
    if item.target_absent:
        return "Target absent"
    if item.buckets.get("voices") == "target alone":
        return "Target alone"
    if item.trial:
        return item.trial.recording
    return CAPTURES.get(item.buckets.get("capture", ""), "Conversation")


def _known_speakers(item: Item) -> Iterator[Speaker]:
    target = (item.target_reader or "").removeprefix(f"{item.trial.recording}/" if item.trial else "")
    spans: dict[tuple[str, str], list[Span]] = {("target", target): []}
    for label in item.labels:
        spans.setdefault((label.role, label.speaker), []).append((label.start_s, label.end_s))
    for turn in item.turns:
        # By reader, since the items of a swap triple share their turns.
        role = "target" if turn.reader == item.target_reader else turn.role.replace("target", "partner")
        spans.setdefault((role, turn.reader), []).extend((phrase.start_s, phrase.end_s) for phrase in turn.phrases)
    for role, reader in sorted(spans, key=lambda who: ("target", "partner", "bystander").index(who[0])):
        yield Speaker(role, reader, _joined(sorted(spans[role, reader])))


def _script(item: Item) -> list[Label]:
    """The labels' text, with a speaker's labels joined up to a pause."""
    lines: list[Label] = []
    latest: dict[str, int] = {}
    for label in (label for label in item.labels if label.text):
        at = latest.get(label.speaker)
        if at is not None and label.start_s - lines[at].end_s < NEW_LINE_AFTER_S:
            line = lines[at]
            lines[at] = msgspec.structs.replace(line, end_s=label.end_s, text=f"{line.text} {label.text}")
        else:
            latest[label.speaker] = len(lines)
            lines.append(label)
    return lines


def _detected_speakers(stems: Mapping[str, Samples]) -> Iterator[Speaker]:
    for role in ("target", "partner"):
        if role in stems:
            yield Speaker(role, None, active_spans(active_frames(frame_power(stems[role])), JOINED_PAUSE_S))


def _joined(spans: list[Span]) -> list[Span]:
    joined: list[Span] = []
    for start_s, end_s in spans:
        if joined and start_s - joined[-1][1] < JOINED_PAUSE_S:
            start_s, end_s = joined[-1][0], max(end_s, joined.pop()[1])
        joined.append((start_s, end_s))
    return joined
