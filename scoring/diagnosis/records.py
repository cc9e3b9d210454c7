"""The stored form of a diagnosis, `scores/<system>/diagnosis/<stage>.json`, and what `diagnose --json` prints.

Field names are a file format. Shares and error rates are fractions.
"""

from typing import Literal

from msgspec import Struct

from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.store.records import Tallies

DIAGNOSIS_FORMAT_VERSION = 1
# Raise this whenever the same audio could be measured otherwise: cached measurements are then made again.
METHOD_VERSION = 1

CAVEAT = "None of this has been checked against listeners. It is not a quality score, and `compare` does not use it."

Status = Literal["alarm", "unclear", "no_alarm", "measured", "not_run"]
Verdict = Literal["alarm", "unclear", "no_alarm"]


class Measure(Struct, frozen=True, kw_only=True):
    """One quantity in the clean target and in the output; `difference` is the output's less the clean target's.

    `band` is what the clean readers span, and `scaled` is the difference in the stage's unit of reader spread. A
    measure with no `verdict` never raises an alarm. Where there are no two sides, `difference` is the quantity itself.
    """

    title: str
    unit: str
    difference: Estimate
    clean: float | None = None
    output: float | None = None
    band: tuple[float, float] | None = None
    scaled: float | None = None
    tokens: int | None = None
    verdict: Verdict | None = None


class WorstToken(Struct, frozen=True, kw_only=True):
    """A phone to listen to. `change_db` is output over clean target, and `None` where the output is silent."""

    item: str
    start_s: float
    phone: str
    word: str
    phone_class: str
    change_db: float | None
    lost: bool


class Subset(Struct, frozen=True, kw_only=True):
    """The items behind a stage's result. `asked` is `--items`, and `available` is how many it chose from."""

    scope: Literal["quick", "full"]
    asked: int | None
    available: int
    readers: int
    ids: tuple[str, ...]


class StageResult(Struct, frozen=True, kw_only=True):
    """`alarms` maps a measure's key to a sentence, worst first. `not_run` says what was not measured, and the remedy.

    `settings` name the models, and `per_item` holds what is compared between systems. `outputs_digest` ties the result
    to the outputs, delay and gain that were scored.
    """

    format_version: int = DIAGNOSIS_FORMAT_VERSION
    method_version: int = METHOD_VERSION
    status: Status
    subset: Subset | None = None
    outputs_digest: str = ""
    settings: dict[str, str] = {}
    alarms: dict[str, str] = {}
    notes: tuple[str, ...] = ()
    not_run: tuple[str, ...] = ()
    measures: dict[str, Measure] = {}
    facts: dict[str, float] = {}
    worst_tokens: tuple[WorstToken, ...] = ()
    per_item: dict[str, Tallies] = {}


class Place(Struct, frozen=True, kw_only=True):
    """`place` is by `mean_rank` over the encoders; `best` and `worst` are with any one reader left out."""

    system: str
    place: int
    mean_rank: float
    best: int
    worst: int
    distances: dict[str, float]
    gate: Literal["passed", "not_run"]


class DistanceRanking(Struct, frozen=True, kw_only=True):
    """`stability` is the share of readers who can be left out with no change in the order."""

    places: tuple[Place, ...]
    left_out: dict[str, str]
    items: int
    readers: int
    stability: float | None


class RecogniserOrder(Struct, frozen=True, kw_only=True):
    """`wer` is by system, under the first recogniser and under the second. `holds` needs two systems."""

    wer: dict[str, tuple[float, float]]
    reversed_pairs: tuple[tuple[str, str], ...]
    holds: bool | None
    left_out: dict[str, str]
    items: int


class SystemDiagnosis(Struct, frozen=True, kw_only=True):
    """`ranking` and `recogniser_order` set the system among the others diagnosed so far."""

    format_version: int = DIAGNOSIS_FORMAT_VERSION
    build_id: str
    system: str
    caveat: str = CAVEAT
    stages: dict[str, StageResult]
    ranking: DistanceRanking | None
    recogniser_order: RecogniserOrder | None
