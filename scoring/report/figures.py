"""The geometry of the report's figures; `figures.svg` draws it.

Across, positions are shares of the width, so a figure fits any screen with its text unscaled. Down, they are pixels.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from rightvoice.scoring.display import numbers, wording
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.report.records import Report
from rightvoice.scoring.report.tables import Table
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.stats.summary import BuildSummary

COLOURS = 8
PLOT_HEIGHT = 330
LABEL_HEIGHT = 20
MARK_HEIGHT = 10
# Labels are kept apart as if the plot were this narrow, and each character this wide.
NARROWEST_PLOT = 300
CHARACTER_WIDTH = 7
LONGEST_LABEL = 32


@dataclass(frozen=True)
class Axis:
    """From `low` to `high` in the unit shown, with a tick every `step`."""

    key: str
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, key: str, cells: Iterable[Estimate]) -> "Axis":
        """Holds every value, and the intervals of all but thin cells, which would squeeze the rest."""
        shown = [
            number * numbers.scale(key)
            for cell in cells
            for number in ((cell.value,) if cell.thin else (cell.value, cell.low, cell.high))
            if number is not None
        ]
        least, most = min([0.0, *shown]), max([1.0, *shown])
        power = 10 ** math.floor(math.log10((most - least) / 5))
        step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if (most - least) / (power * factor) <= 5)
        return cls(key, math.floor(least / step) * step, math.ceil(most / step) * step, step)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        count = round((self.high - self.low) / self.step)
        return [(index / count, f"{self.low + index * self.step:zg}") for index in range(count + 1)]

    def span(self, cell: Estimate) -> "PlottedInterval":
        def place(number: float | None) -> float:
            shown = (number if number is not None else cell.value or 0.0) * numbers.scale(self.key)
            return min(max((shown - self.low) / (self.high - self.low), 0.0), 1.0)

        return PlottedInterval(place(cell.value), place(cell.low), place(cell.high))


@dataclass(frozen=True)
class PlottedInterval:
    at: float
    low: float
    high: float


@dataclass(frozen=True)
class Mark:
    style: str
    x: PlottedInterval
    y: float
    thin: bool
    tip: str


@dataclass(frozen=True)
class Panel:
    """One bucket. `labels` are (y, label, what it rests on)."""

    title: str
    axis: Axis
    labels: list[tuple[float, str, str]]
    marks: list[Mark]
    height: float


@dataclass(frozen=True)
class Point:
    style: str
    name: str
    x: PlottedInterval
    y: PlottedInterval
    label_y: float
    label_left: bool
    tip: str


@dataclass(frozen=True)
class TradeOff:
    title: str
    x: Axis
    y: Axis
    x_title: str
    y_title: str
    points: list[Point]
    height: int = PLOT_HEIGHT


def styles(report: Report) -> dict[str, str]:
    """The CSS classes of each system's marks. Controls are grey; past the last colour, marks are hollow."""
    entrants = [name for name, system in report.systems.items() if not system.control]
    own = {name: f"s{at % COLOURS}{' hollow' * (at // COLOURS % 2)}" for at, name in enumerate(entrants)}
    return {name: own.get(name, f"control {name}") for name in report.systems}


def bucket_panels(tables: Sequence[Table], key: str, style_of: Mapping[str, str], build: BuildSummary) -> list[Panel]:
    """All on one axis. `silence` is left out: it is the same everywhere, and would stretch the axis."""
    shown = [
        {
            section.title: rows
            for section in table.sections
            if (rows := [row for row in section.rows if row.system.name != "silence" and row.cells[key].n])
        }
        for table in tables
    ]
    axis = Axis.around(key, (row.cells[key] for labels in shown for rows in labels.values() for row in rows))
    panels = []
    for table, rows_by_label in zip(tables, shown, strict=True):
        labels, marks, y = [], [], 0.0
        for label, rows in rows_by_label.items():
            widest = max((row.cells[key] for row in rows), key=lambda cell: cell.n)
            labels.append((y, label, wording.support(widest, build) + ", thin" * widest.thin))
            y += LABEL_HEIGHT + MARK_HEIGHT / 2
            for row in rows:
                cell = row.cells[key]
                tip = f"{row.system.label}: {_reading(key, cell)}; {wording.support(cell, build)}"
                marks.append(Mark(style_of[row.system.name], axis.span(cell), y, cell.thin, tip))
                y += MARK_HEIGHT
            y += MARK_HEIGHT / 2
        if marks:
            panels.append(Panel(table.title, axis, labels, marks, y))
    return panels


def trade_off(report: Report, style_of: Mapping[str, str]) -> TradeOff | None:
    """What gets through against what is lost: in words, or without them in signal."""
    with_words = any(system.overall["target_word_recall"].n for system in report.systems.values())
    x_key, y_key = (
        ("target_word_recall", "wrong_voice_rate") if with_words else ("target_lost_rate", "leak_events_per_min")
    )
    x_title = "Target words lost" if with_words else METRICS[x_key].title
    cells = [
        (system, _complement(system.overall[x_key]) if with_words else system.overall[x_key], system.overall[y_key])
        for system in report.systems.values()
        if system.overall[x_key].n and system.overall[y_key].n
    ]
    if not cells:
        return None
    x_axis, y_axis = Axis.around(x_key, (x for _, x, _ in cells)), Axis.around(y_key, (y for _, _, y in cells))
    points: list[Point] = []
    for system, lost, leaked in cells:
        x, y = x_axis.span(lost), y_axis.span(leaked)
        name = system.name if len(system.name) <= LONGEST_LABEL else system.name[: LONGEST_LABEL - 1] + "…"
        name += f" ({system.caveats[0]})" if system.name not in report.groups[0].systems and system.caveats else ""
        tip = f"{system.label}: {METRICS[y_key].title} {_reading(y_key, leaked)}; {x_title} {_reading(x_key, lost)}"
        points.append(Point(style_of[system.name], name, x, y, _free_label_y(name, x, y, points), x.at > 0.55, tip))
    title = f"{METRICS[y_key].title} against {x_title.lower()}"
    return TradeOff(title, x_axis, y_axis, f"{x_title} (%)", wording.heading(y_key), points)


def _complement(share: Estimate) -> Estimate:
    value, low, high = (None if number is None else 1 - number for number in (share.value, share.high, share.low))
    return Estimate(value, low, high, share.n, share.readers, share.thin)


def _reading(key: str, cell: Estimate) -> str:
    bounds = numbers.interval(key, cell)
    return numbers.quantity(key, cell.value) + (f" ({bounds})" if bounds else "")


def _free_label_y(name: str, x: PlottedInterval, y: PlottedInterval, placed: Sequence[Point]) -> float:
    """Just above its point, or the nearest line above or below that no earlier label takes."""

    def extent(text: str, at: float) -> tuple[float, float]:
        width = (len(text) + 2) * CHARACTER_WIDTH / NARROWEST_PLOT
        return (at - width, at) if at > 0.55 else (at, at + width)

    left, right = extent(name, x.at)
    near = [one.label_y for one in placed if left < (other := extent(one.name, one.x.at))[1] and other[0] < right]
    first = (1 - y.at) * PLOT_HEIGHT - 8
    tries = (first + offset for step in range(2 * len(placed) + 1) for offset in (-15 * step, 23 + 15 * step))
    free = (at for at in tries if -10 < at < PLOT_HEIGHT - 3 and all(abs(at - taken) >= 14 for taken in near))
    return next(free, first)
