"""What a comparison holds. Field names are the keys of `compare --json`."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from rightvoice.scoring.stats.coverage import Scope
from rightvoice.scoring.stats.summary import BuildSummary

COMPARISON_FORMAT_VERSION = 1

Verdict = Literal["better", "worse", "mixed", "no clear difference"]
Finding = Literal["better", "worse", "unclear"]


class Difference(Struct, frozen=True, kw_only=True):
    """B minus A, with its own 95% interval, on the items where both have the metric.

    `p_adjusted` allows for the other tests of its family. It and `finding` are `None` where no test was made.
    """

    a: float | None
    b: float | None
    value: float | None
    low: float | None
    high: float | None
    n: int
    readers: int | None
    thin: bool
    p_value: float | None
    p_adjusted: float | None = None
    finding: Finding | None = None


Differences = dict[str, Difference]


class SharedItems(Struct, frozen=True):
    """`dropped_by_b` are items in the scope of both that only A has a score for, and the other way round."""

    scope: Scope
    ids: tuple[str, ...]
    dropped_by_a: tuple[str, ...]
    dropped_by_b: tuple[str, ...]


class Comparison(Struct, frozen=True, kw_only=True):
    """The verdict is on B against A. `overall` is of clips and swap triples; it and `long` decide."""

    format_version: int = COMPARISON_FORMAT_VERSION
    a: str
    b: str
    verdict: Verdict
    reasons: tuple[str, ...]
    warnings: tuple[str, ...]
    signature: str
    recogniser: str | None
    build: BuildSummary
    items: int
    shared: SharedItems
    margins: dict[str, float]
    overall: Differences
    long: Differences | None
    buckets: dict[str, dict[str, Differences]]

    def as_json(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self))
