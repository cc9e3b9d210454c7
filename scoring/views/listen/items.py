"""One item as the listening page shows it: who speaks when, its tracks, and each system's words."""

import math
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
from rightvoice.scoring.views.display.html import clock
from rightvoice.scoring.views.display.numbers import quantity
from rightvoice.scoring.views.listen.audio import Media, Unplayable
from rightvoice.scoring.views.listen.choice import OUTRIGHT_FAILURES
from rightvoice.scoring.views.listen.drawings import outline, spectrogram
from rightvoice.scoring.views.listen.faults import ORACLE, JudgedWord, count_faults, judge

JOINED_PAUSE_S = 0.3
NEW_LINE_AFTER_S = 1.0
# An item that could be turned up by less than the first of these is loud enough as it is.
LEAST_BOOST_DB, MOST_BOOST_DB = 18, 48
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
    Its file is `boost_db` louder than it is, so that the page can offer that much gain.
    """

    name: str
    kind: str
    note: str
    address: str | None = None
    boost_db: int = 0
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
    outputs = {one.scores.run.system: _output(item, one.scores, media) for one in systems}
    peak = _peak(stems["mixture"])
    on_one_scale = [samples for name, samples in stems.items() if name != "headset"]
    boost_db = _headroom_db([*on_one_scale, *(one for one in outputs.values() if not isinstance(one, Unplayable))])
    tracks = []
    for name, samples in stems.items():
        note = "empty: the target is absent" if name == "target" and item.target_absent else STEM_NOTES[name]
        own_db = min(boost_db, _headroom_db([samples]))
        track = Track(name, name, note, media.stem(item, name, samples, own_db), own_db)
        track = _drawn(track, samples, _peak(samples) if name == "headset" else peak)
        tracks.append(_with_score(track, item, controls.get(CONTROL_OF_STEM.get(name, ""))))
    for one, (name, output) in zip(systems, outputs.items(), strict=True):
        if isinstance(output, Unplayable):
            track = Track(name, "system", str(output))
        else:
            track = _drawn(Track(name, "system", "", media.copy(output, boost_db), boost_db), output, peak)
        tracks.append(_with_score(track, item, one))
    labels = sorted(item.buckets.items(), key=lambda pair: bucket_order(pair[0]))
    return ItemView(
        item=item,
        summary=_summary(item),
        conditions=[(bucket_title(bucket), label_title(label)) for bucket, label in labels if label != NOT_APPLICABLE],
        speakers=list(_known_speakers(item) if item.segments else _detected_speakers(stems)),
        tracks=tracks,
        enrollment=_enrollment_track(item, media),
        script=_script(item),
    )


def _peak(samples: Samples) -> float:
    return float(np.abs(samples).max(initial=0.0))


def _headroom_db(tracks: Sequence[Samples]) -> int:
    """In whole doublings."""
    peak = max(map(_peak, tracks))
    headroom_db = min(6 * math.ceil(-math.log2(peak) - 1), MOST_BOOST_DB) if peak else MOST_BOOST_DB
    return headroom_db if headroom_db >= LEAST_BOOST_DB else 0


def _drawn(track: Track, samples: Samples, peak: float) -> Track:
    return replace(track, outline=outline(samples, peak), spectrogram=spectrogram(samples, peak))


def _enrollment_track(item: Item, media: Media) -> Track:
    if not item.has("sample"):
        return Track("sample", "sample", "This set has no sample for the item.")
    samples = item.audio("sample")
    track = Track("sample", "sample", "the voice asked for", media.stem(item, "sample", samples))
    return _drawn(track, samples, _peak(samples))


def _output(item: Item, scores: Scores, media: Media) -> Samples | Unplayable:
    try:
        return media.output(item, scores)
    except Unplayable as reason:
        return reason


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
    if item.recording:
        added = (item.buckets.get(bucket, "none") for bucket in ("added", "added_level"))
        start = f" from {clock(item.recorded_spans_s[0][0])}" if item.recorded_spans_s else ""
        return ", ".join([item.recording + start, *(label_title(label) for label in added if label != "none")])
    return CAPTURES.get(item.buckets.get("capture", ""), "Conversation")


def _known_speakers(item: Item) -> Iterator[Speaker]:
    spans: dict[tuple[str, str], list[Span]] = {("target", item.target_speaker): []}
    for segment in item.segments:
        spans.setdefault((segment.role, segment.speaker), []).append((segment.start_s, segment.end_s))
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
