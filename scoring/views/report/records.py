"""What a report holds. Field names are the keys of `report --json`."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from rightvoice.audio import SAMPLE_RATE
from rightvoice.scoring.judge.ranking import Effect
from rightvoice.scoring.judge.weaknesses import Weakness
from rightvoice.scoring.stats.coverage import Scope
from rightvoice.scoring.stats.curves import Curves
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.stats.summary import BuildSummary
from rightvoice.scoring.stats.units import Estimates
from rightvoice.scoring.store.latency import LatencyParts
from rightvoice.scoring.views.v1_table import V1Cells
from rightvoice.system_info import SystemInfo

REPORT_FORMAT_VERSION = 1

Labelled = dict[str, dict[str, Estimates]]
Standing = Literal[
    "pick",
    "in the running",
    "behind",
    "no clear gain",
    "does harm",
    "too early to say",
    "not compared",
    "ruled out",
]


class TextTable(Struct, frozen=True):
    """A cell's second line, if it has one, is its interval."""

    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


class Supplement(Struct, frozen=True):
    """A part of a report that comes worded, as a diagnosis does. Pages show all but `data`, which only JSON has."""

    sentences: tuple[str, ...] = ()
    tables: tuple[TextTable, ...] = ()
    data: Any = None
    notes: tuple[str, ...] = ()


class LongFiles(Struct, frozen=True):
    """`parts` is by `elapsed` and by `after_silence`, then by label."""

    overall: Estimates
    parts: Labelled


class SystemReport(Struct, frozen=True, kw_only=True):
    """`overall` and `buckets` are of clips, with the swap rates in `overall`. `caveats` are `warnings` in short.

    `cautions` are what undermines a verdict on it, and `words` says where its words come from. `behind` names the
    systems that are clearly better at something and clearly worse at nothing. `weakest` words its `weaknesses`.
    `not_clearly_better_than` has each of `mixture` and `silence` that it does not beat, with the metric's key.
    `curves` is by condition. `detection_curve` has a false alarm rate and a miss rate for each corner of the DET curve.
    `loudest_voice_db` is the loudest other voice, against the target, up to which it meets the requirements.
    """

    name: str
    control: bool
    signature: str
    recogniser: str | None
    words: str | None
    device: str | None
    scope: Scope
    partial: bool
    items: int
    missing: tuple[str, ...]
    delay_samples: int
    delay_range_samples: tuple[float, float] | None
    gain_db: float
    flags: tuple[str, ...]
    caveats: tuple[str, ...]
    cautions: tuple[str, ...]
    warnings: tuple[str, ...]
    info: SystemInfo | None
    overall: Estimates
    buckets: Labelled
    long: LongFiles | None
    no_sample_track: Estimates | None
    weaknesses: tuple[Weakness, ...]
    weakest: tuple[str, ...]
    diagnosis: Supplement | None
    standing: Standing | None = None
    against_nothing: Effect | None = None
    behind: tuple[str, ...] = ()
    not_clearly_better_than: dict[str, str] = {}
    on_clean_calls: str | None = None
    curves: Curves = {}
    detection_curve: tuple[tuple[float, float], ...] = ()
    loudest_voice_db: float | None = None
    latency_ms: float | None = None
    latency_parts: LatencyParts | None = None

    @property
    def label(self) -> str:
        return f"{self.name} ({', '.join(self.caveats)})" if self.caveats else self.name

    @property
    def delay_spread(self) -> str:
        """Of the middle nine tenths of its items, where they differ by more than a sample."""
        low, high = self.delay_range_samples or (0, 0)
        return f"{1000 * low / SAMPLE_RATE:z.1f} to {1000 * high / SAMPLE_RATE:z.1f} ms" if high - low > 1 else ""

    @property
    def figures(self) -> Estimates:
        """Of clips; or of long files, where the set has nothing else."""
        has_clips = "clip" in self.buckets.get("duration", {})
        return self.overall | self.long.overall if self.long and not has_clips else self.overall

    def figure(self, key: str) -> Estimate:
        """Of a metric or a cost."""
        return self.figures.get(key) or self.costs.get(key, Estimate())

    @property
    def digests(self) -> list[str]:
        """Each file that it was measured with, as its setting and the start of its SHA-256."""
        return [f"{setting} {digest[:12]}" for setting, digest in self.info.digests.items()] if self.info else []

    @property
    def costs(self) -> Estimates:
        """What is known of its latency, speed and memory, as cells with no interval."""
        known = {"latency_ms": self.latency_ms}
        if self.latency_parts:
            known |= msgspec.structs.asdict(self.latency_parts)
        if self.info:
            known["cpu_real_time_factor"] = self.info.cpu_real_time_factor
            known["real_time_factor"] = self.info.real_time_factor
            known["peak_memory_mb"] = self.info.peak_memory_mb
        if self.info and (times := self.info.frame_times):
            known["enrollment_ms"] = times.enrollment_ms
            known |= {"frame_p50_ms": times.p50_ms, "frame_p99_ms": times.p99_ms, "frame_worst_ms": times.worst_ms}
            known["missed_deadline_rate"] = times.missed_deadline_rate
        return {key: Estimate(value, n=self.items, thin=False) for key, value in known.items() if value is not None}


class Group(Struct, frozen=True):
    """Systems that may be ranked against each other, best first; or the controls."""

    title: str
    systems: tuple[str, ...]
    controls: bool = False


class Sweep(Struct, frozen=True):
    """The rows that are one system at several values of one setting, in the order of the values."""

    system: str
    key: str
    rows: tuple[str, ...]


class Outcome(Struct, frozen=True):
    """Whether one system meets one requirement."""

    system: str
    requirement: str
    met: bool
    reason: str
    met_by_value: bool


class Cell(Struct, frozen=True):
    """One estimate with its place, for a flat table. `bucket` and `label` are empty where a table has none."""

    system: str
    table: Literal["overall", "bucket", "long", "no_sample_track", "curve", "cost", "v1"]
    bucket: str
    label: str
    metric: str
    value: float | None
    low: float | None
    high: float | None
    n: int
    readers: int | None
    thin: bool


class Report(Struct, frozen=True, kw_only=True):
    """`answer` says in sentences why `pick` is the system to pick, or why there is none.

    Only a pick by one metric can fail to be clear. `columns` are the keys chosen with `--metric`, or none for all.
    `v1` has the published set's own measures, of our systems and its shipped ones. JSON has them under `systems`.
    """

    format_version: int = REPORT_FORMAT_VERSION
    build: BuildSummary
    groups: tuple[Group, ...]
    warnings: tuple[str, ...]
    systems: dict[str, SystemReport]
    answer: tuple[str, ...] = ()
    pick: str | None = None
    pick_is_clear: bool = False
    requirements: tuple[Outcome, ...] = ()
    columns: tuple[str, ...] = ()
    sweeps: tuple[Sweep, ...] = ()
    supplements: dict[str, Supplement] = {}
    v1: dict[str, V1Cells] = {}

    @property
    def entrants(self) -> list[SystemReport]:
        return [system for system in self.systems.values() if not system.control]

    @property
    def diagnoses(self) -> dict[str, Supplement]:
        """By title, as `supplements` are."""
        return {f"Diagnosis of {name}": one.diagnosis for name, one in self.systems.items() if one.diagnosis}

    @property
    def recognisers(self) -> list[str]:
        return list(dict.fromkeys(system.words for system in self.entrants or self.systems.values() if system.words))

    def as_json(self) -> dict[str, Any]:
        systems = {name: _with_columns(system, self.columns) for name, system in self.systems.items()}
        # Through the encoder, so that tuples are lists and any NaN is null.
        document: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(replace(self, systems=systems)))
        for name, cells in document.pop("v1").items():
            document["systems"].setdefault(name, {"name": name, "shipped": True})["v1"] = cells
        return document

    def rows(self) -> list[Cell]:
        """Every defined estimate. A `v1` measure has the tool that took it as its label."""
        cells = [cell for system in self.systems.values() for cell in _cells(system)]
        cells += (
            Cell(name, "v1", "", one.tool, key, one.value, one.low, one.high, one.n, one.readers, one.thin)
            for name, measures in self.v1.items()
            for key, one in measures.items()
        )
        return [cell for cell in cells if not self.columns or cell.metric in self.columns]


def _with_columns(system: SystemReport, keys: Sequence[str]) -> SystemReport:
    def chosen(cells: Estimates) -> Estimates:
        return {key: cells[key] for key in keys if key in cells}

    def in_each(tables: Labelled) -> Labelled:
        return {name: {label: chosen(cells) for label, cells in labels.items()} for name, labels in tables.items()}

    if not keys:
        return system
    return replace(
        system,
        overall=chosen(system.overall),
        buckets=in_each(system.buckets),
        curves={
            condition: tuple(replace(point, estimates=chosen(point.estimates)) for point in points)
            for condition, points in system.curves.items()
        },
        long=LongFiles(chosen(system.long.overall), in_each(system.long.parts)) if system.long else None,
        no_sample_track=chosen(system.no_sample_track) if system.no_sample_track else None,
    )


def _cells(system: SystemReport) -> list[Cell]:
    tables: list[tuple[Any, Labelled]] = [("overall", {"": {"": system.overall}}), ("bucket", system.buckets)]
    if system.long:
        tables.append(("long", {"": {"": system.long.overall}, **system.long.parts}))
    if system.no_sample_track:
        tables.append(("no_sample_track", {"": {"": system.no_sample_track}}))
    curves = {key: {f"{point.at:g}": point.estimates for point in points} for key, points in system.curves.items()}
    tables.append(("curve", curves))
    tables.append(("cost", {"": {"": system.costs}}))
    return [
        Cell(system.name, table, bucket, label, key, *msgspec.structs.astuple(estimate))
        for table, buckets in tables
        for bucket, labels in buckets.items()
        for label, estimates in labels.items()
        for key, estimate in estimates.items()
        if estimate.value is not None
    ]
