"""What a comparison holds. Field names are the keys of `compare --json`."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from rightvoice.scoring.stats.coverage import Scope
from rightvoice.scoring.stats.summary import BuildSummary

COMPARISON_FORMAT_VERSION = 1

Verdict = Literal["better", "worse", "mixed", "no clear difference"]
Finding = Literal["better", "worse", "unclear"]
Doubt = Literal["equal", "under_margin", "references_disagree", "chance", "many_tests"]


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
    why_unclear: Doubt | None = None


Differences = dict[str, Difference]


class SharedItems(Struct, frozen=True):
    """`dropped_by_b` are items in the scope of both that only A has a score for, and the other way round."""

    scope: Scope
    ids: tuple[str, ...]
    dropped_by_a: tuple[str, ...]
    dropped_by_b: tuple[str, ...]


class Collapse(Struct, frozen=True):
    """`metric` is the key of the one that shows the failure."""

    id: str
    metric: str


class Collapses(Struct, frozen=True, kw_only=True):
    """Of `n` items with the target present, those that fail outright in B alone, and those that do in A alone."""

    collapsed: tuple[Collapse, ...]
    recovered: tuple[Collapse, ...]
    n: int
    margin: float | None
    p_value: float | None
    p_adjusted: float | None = None
    finding: Finding | None = None

    @property
    def net_rate(self) -> float:
        return (len(self.collapsed) - len(self.recovered)) / max(self.n, 1)


class NoWorse(Struct, frozen=True):
    """Whether B is shown to be within every margin of A."""

    shown: bool
    reasons: tuple[str, ...]


class Comparison(Struct, frozen=True, kw_only=True):
    """The verdict is on B against A. `overall` is of clips and swap triples; it, `long` and `collapses` decide."""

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
    collapses: Collapses = Collapses(collapsed=(), recovered=(), n=0, margin=None, p_value=None)
    no_worse: NoWorse = NoWorse(False, ())

    def as_json(self) -> dict[str, Any]:
        return msgspec.json.decode(msgspec.json.encode(self))
