"""What describes an item: buckets with their labels, in the order a report shows them, and measured conditions."""

import math
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from rightvoice.dataset.captures import CAPTURES
from rightvoice.dataset.codecs import CODEC_FAMILIES
from rightvoice.dataset.trials import Label

NOT_APPLICABLE = "n/a"


@dataclass(frozen=True)
class Bucket:
    """`edges` split a measured value among the first labels; a value on an edge takes the higher one."""

    title: str
    labels: tuple[str, ...]
    edges: tuple[float, ...] = ()

    def label(self, value: float | None, missing: str = NOT_APPLICABLE) -> str:
        return missing if value is None else self.labels[bisect_right(self.edges, value)]


BUCKETS = {
    "overlap": Bucket("Overlap", ("under 1%", "1-10%", "10-20%", "20% or more"), (0.01, 0.10, 0.20)),
    "target_to_partner": Bucket(
        "Target-to-partner level",
        ("under -8 dB", "-8 to -3 dB", "-3 to 3 dB", "3 to 8 dB", "8 dB or more"),
        (-8, -3, 3, 8),
    ),
    "snr": Bucket("SNR", ("under 5 dB", "5-15 dB", "15 dB or more", "no background"), (5, 15)),
    "rt60": Bucket("RT60", ("under 0.3 s", "0.3-0.6 s", "0.6 s or more"), (0.3, 0.6)),
    "room_kind": Bucket("Room kind", ("simulated", "measured")),
    "capture": Bucket("Capture branch", tuple(CAPTURES)),
    "background": Bucket("Background", ("none", "noise", "music", "noise and music")),
    "bystander": Bucket("Bystander", ("none", "tv", "phone", "echo", "live", "two")),
    "codec": Bucket("Codec", tuple(CODEC_FAMILIES)),
    "packet_loss": Bucket("Packet loss", ("none", "under 5%", "5% or more"), (1e-9, 0.05)),
    "clipping": Bucket("Clipping", ("none", "clipped"), (1e-9,)),
    "gain_control": Bucket("Gain control", ("off", "on")),
    "sex_pairing": Bucket("Sex pairing", ("same", "different", "unknown")),
    "target_sex": Bucket("Target's sex", ("female", "male", "unknown")),
    "input_level": Bucket("Input level", ("under -34 dBFS", "-34 to -26 dBFS", "-26 dBFS or more"), (-34, -26)),
    "sample_length": Bucket("Sample length", ("under 5 s", "5-7.5 s", "7.5 s or more"), (5, 7.5)),
    "sample_kind": Bucket("Sample kind", ("clean", "noisy", "phone")),
    "sample_chapter": Bucket("Sample's chapter", ("other", "same")),
    "longest_silence": Bucket("Longest silence before re-entry", ("under 5 s", "5-12 s", "12 s or more"), (5, 12)),
    "reader_subset": Bucket("Reader subset", ("dev", "test", "train", "all")),
    "duration": Bucket("Duration", ("clip", "long")),
    "voices": Bucket("Who talks", ("target and partner", "target alone", "target absent")),
}
# With those of imported sets and the published one. The labels of `added_level` are the levels that the user asked for.
ALL_BUCKETS = {
    "added_level": Bucket("Added level", ("none",)),
    "added": Bucket("Added", ("none", "talker", "tv", "noise")),
    "first_voice": Bucket("First voice", ("caller", "other")),
    **BUCKETS,
    "sample_source": Bucket("Sample's source", ()),
    "tir_db": Bucket("Target's level over the loudest other voice, dB", ()),
    "reentry": Bucket("Re-entry", ()),
    "bystanders": Bucket("Bystanders", ()),
    "sample_s": Bucket("Sample length, s", ()),
    "sample_device": Bucket("Sample's device", ("same", "other")),
    "same_sex": Bucket("Same sex", ("true", "false")),
}
LABEL_TITLES = {name: capture.title for name, capture in CAPTURES.items()} | CODEC_FAMILIES | {"tv": "TV"}


@dataclass(frozen=True)
class Condition:
    title: str
    unit: str


CONDITIONS = {
    "added_level_db": Condition("Added level", "dB"),
    "target_to_others_db": Condition("Level over the other voices", "dB"),
    "snr_db": Condition("SNR", "dB"),
    "overlap_share": Condition("Overlap", "share"),
    "sample_s": Condition("Sample length", "s"),
    "rt60_s": Condition("RT60", "s"),
    "input_level_db": Condition("Input level", "dBFS"),
}


def known_conditions(**values: float | None) -> dict[str, float]:
    """Those of the values that are conditions, and that the item has."""
    return {key: value for key in CONDITIONS if (value := values.get(key)) is not None}


def overlap_share(segments: Sequence[Label]) -> float | None:
    """Of the time that the target or a partner talks, the share in which both do.

    >>> overlap_share([Label("a", "target", 0, 3), Label("b", "partner", 2, 4), Label("c", "partner", 2.5, 4)])
    0.25
    """
    target_s, partner_s, either_s = (
        _covered_s(one for one in segments if one.role in roles)
        for roles in (["target"], ["partner"], ["target", "partner"])
    )
    return round((target_s + partner_s) / either_s - 1, 4) + 0.0 if target_s and partner_s else None


def _covered_s(segments: Iterable[Label]) -> float:
    covered_s = reached_s = 0.0
    for one in sorted(segments, key=lambda one: one.start_s):
        covered_s += max(0.0, one.end_s - max(one.start_s, reached_s))
        reached_s = max(reached_s, one.end_s)
    return covered_s


def label_order(bucket: str, label: str) -> tuple[int, float, str]:
    """A sort key. Labels that we do not know follow ours, by the first number in them.

    >>> sorted(["-5 dB", "+5 dB", "none", "-15 dB"], key=lambda label: label_order("added_level", label))
    ['none', '-15 dB', '-5 dB', '+5 dB']
    """
    known = ALL_BUCKETS[bucket].labels if bucket in ALL_BUCKETS else ()
    place = known.index(label) if label in known else len(known) + (label == NOT_APPLICABLE)
    number = re.search(r"(?<!\w)-?\d+(\.\d+)?", label)
    below = label.startswith(("<", "under"))
    return (place, -math.inf if below else float(number[0]) if number else math.inf, label)


def bucket_order(bucket: str) -> tuple[int, str]:
    return (list(ALL_BUCKETS).index(bucket) if bucket in ALL_BUCKETS else len(ALL_BUCKETS), bucket)


def bucket_title(bucket: str) -> str:
    return ALL_BUCKETS[bucket].title if bucket in ALL_BUCKETS else bucket


def label_title(label: str) -> str:
    return LABEL_TITLES.get(label, label)
