"""The geometry of the report's figures; `figures.svg` draws it.

Across, positions are shares of the width, so a figure fits any screen with its text unscaled. Down, they are pixels.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.intervals import Estimate, complement
from rightvoice.scoring.stats.summary import BuildSummary
from rightvoice.scoring.views.display import numbers, wording
from rightvoice.scoring.views.report.records import Report, SystemReport
from rightvoice.scoring.views.report.tables import Table

COLOURS = 8
PLOT_HEIGHT = 330
MARK_HEIGHT = 16
# A plot is drawn at some width between these. No badge may cover a point or another badge at any of them.
PLOT_WIDTHS = (220, 640)
BADGE_RADIUS = 9
POINT_RADIUS = 4


@dataclass(frozen=True)
class Axis:
    """From `low` to `high` in the unit shown, with a tick at each multiple of `step`. `key` may also be a unit."""

    key: str
    low: float
    high: float
    step: float

    @classmethod
    def around(cls, key: str, cells: Iterable[Estimate], *, whole: bool = False) -> "Axis":
        """Holds every value and interval. Unless `whole`, thin cells' intervals are cut, or they squeeze the rest."""
        shown = [
            number * numbers.scale(key)
            for cell in cells
            for number in ((cell.value,) if cell.thin and not whole else (cell.value, cell.low, cell.high))
            if number is not None
        ]
        return cls.between(key, min([0.0, *shown]), max([1.0, *shown]))

    @classmethod
    def between(cls, key: str, least: float, most: float, *, tight: bool = False) -> "Axis":
        """Unless `tight`, it ends on ticks."""
        power = 10 ** math.floor(math.log10((most - least) / 5))
        step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if (most - least) / (power * factor) <= 5)
        low, high = (least, most) if tight else (math.floor(least / step) * step, math.ceil(most / step) * step)
        return cls(key, low, high, step)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        first, last = math.ceil(round(self.low / self.step, 6)), math.floor(round(self.high / self.step, 6))
        values = (index * self.step for index in range(first, last + 1))
        return [((value - self.low) / (self.high - self.low), f"{value:zg}") for value in values]

    def span(self, cell: Estimate) -> "PlottedInterval":
        def place(number: float | None) -> float:
            shown = (number if number is not None else cell.value or 0.0) * numbers.scale(self.key)
            return round((shown - self.low) / (self.high - self.low), 6)

        low, high = place(cell.low), place(cell.high)
        return PlottedInterval(place(cell.value), max(low, 0.0), min(high, 1.0), low < 0, high > 1)


@dataclass(frozen=True)
class PlottedInterval:
    """An end that is cut goes on beyond the axis."""

    at: float
    low: float
    high: float
    cut_low: bool
    cut_high: bool


@dataclass(frozen=True)
class Mark:
    name: str
    x: PlottedInterval
    y: float
    cell: Estimate


@dataclass(frozen=True)
class Strip:
    """One label of a bucket, with a line for each system."""

    label: str
    rests_on: str
    marks: list[Mark]

    @property
    def height(self) -> int:
        return len(self.marks) * MARK_HEIGHT


@dataclass(frozen=True)
class Panel:
    """One bucket."""

    title: str
    axis: Axis
    strips: list[Strip]


@dataclass(frozen=True)
class Point:
    """`badge` is how many pixels across and down from the point its letter stands."""

    system: SystemReport
    x: PlottedInterval
    y: PlottedInterval
    badge: tuple[int, int]
    readings: tuple[str, str]

    @property
    def place(self) -> tuple[float, float]:
        return self.x.at, self.y.at


@dataclass(frozen=True)
class TradeOff:
    """`name` is its file's. `not_shown` says who has no point, and why. Each of `sweeps` is joined by a line."""

    name: str
    title: str
    x: Axis
    y: Axis
    x_title: str
    y_title: str
    points: list[Point]
    not_shown: list[str]
    sweeps: list[list[Point]]
    height: int = PLOT_HEIGHT

    @property
    def best_corner(self) -> str:
        return "Upper left" if METRICS[self.y.key].better == "higher" else "Lower left"


def letters(report: Report) -> dict[str, str]:
    """What stands for each system in a figure, since long names differ only at their ends and colours run out."""
    return {name: chr(ord("A") + at % 26) + str(at // 26 or "") for at, name in enumerate(report.systems)}


def styles(report: Report) -> dict[str, str]:
    """The CSS classes of each system's marks. Controls are grey; past the last colour, marks are hollow.

    The settings of one sweep share theirs.
    """
    family = {one.name: one.name for one in report.entrants}
    family |= {name: sweep.rows[0] for sweep in report.sweeps for name in sweep.rows}
    own = {
        name: f"s{at % COLOURS}{' hollow' * (at // COLOURS % 2)}"
        for at, name in enumerate(dict.fromkeys(family.values()))
    }
    return {name: own[family[name]] if name in family else f"control {name}" for name in report.systems}


def bucket_panels(tables: Sequence[Table], key: str, build: BuildSummary) -> list[Panel]:
    """All on one axis. `silence` is left out: it is the same everywhere, and would stretch the axis.

    A bucket with one label has no panel, as it only repeats the whole.
    """
    shown = [
        {
            section.title: cells
            for section in table.sections
            if (
                cells := {
                    r.system.name: r.cell(key) for r in section.rows if r.system.name != "silence" and r.cell(key).n
                }
            )
        }
        for table in tables
    ]
    axis = Axis.around(key, (cell for labels in shown for cells in labels.values() for cell in cells.values()))

    def strip(label: str, cells: dict[str, Estimate]) -> Strip:
        fewest, most = min(cell.n for cell in cells.values()), max(cells.values(), key=lambda cell: cell.n)
        rests_on = (f"{fewest} to " if fewest < most.n else "") + wording.support(most, build) + ", thin" * most.thin
        marks = [
            Mark(name, axis.span(cell), (at + 0.5) * MARK_HEIGHT, cell) for at, (name, cell) in enumerate(cells.items())
        ]
        return Strip(label, rests_on, marks)

    return [
        Panel(table.title, axis, [strip(*label) for label in labels.items()])
        for table, labels in zip(tables, shown, strict=True)
        if len(labels) > 1
    ]


def trade_offs(report: Report) -> list[TradeOff]:
    """What gets through against what is lost: in words, in turns, and in signal too if a system has no words."""
    in_words = _trade_off(report, "trade_off", "target_word_recall", "wrong_voice_rate")
    in_turns = _trade_off(report, "trade_off_turns", "missed_turn_rate", "false_barge_ins_per_min")
    in_signal = None
    if not in_words or len(report.entrants) > sum(not point.system.control for point in in_words.points):
        name = "trade_off_signal" if in_words else "trade_off"
        # Not leak events: they stay at their ceiling until other voices are 20 dB down, which few systems reach.
        in_signal = _trade_off(report, name, "target_lost_rate", "selectivity_db")
    return [plot for plot in (in_words, in_turns, in_signal) if plot]


def _trade_off(report: Report, name: str, x_key: str, y_key: str) -> TradeOff | None:
    in_words = METRICS[x_key].needs_words
    x_title = "Target words lost" if in_words else METRICS[x_key].title
    systems, absent = [], dict[str, list[str]]()
    # `silence` is always in the same corner, and would squeeze the rest into the other.
    for system in (one for one in report.systems.values() if one.name != "silence"):
        if system.figure(x_key).n and system.figure(y_key).n:
            systems.append(system)
        else:
            why = "scored without words" if in_words and not system.recogniser else "no item measures both"
            absent.setdefault(why, []).append(system.name)
    if all(system.control for system in systems) and (report.entrants or not systems):
        return None
    lost = [complement(one.figure(x_key)) if in_words else one.figure(x_key) for one in systems]
    leaked = [one.figure(y_key) for one in systems]
    x_axis, y_axis = Axis.around(x_key, lost, whole=True), Axis.around(y_key, leaked, whole=True)
    badges = _badges(
        [(x_axis.span(x).at, (1 - y_axis.span(y).at) * PLOT_HEIGHT) for x, y in zip(lost, leaked, strict=True)]
    )
    points = [
        Point(system, x_axis.span(x), y_axis.span(y), badge, (_reading(x_key, x), _reading(y_key, y)))
        for system, x, y, badge in zip(systems, lost, leaked, badges, strict=True)
    ]
    not_shown = [f"Not shown ({why}): {', '.join(names)}." for why, names in absent.items()]
    title = f"{METRICS[y_key].title} against {x_title.lower()}"
    point_of = {point.system.name: point for point in points}
    sweeps = [
        own for sweep in report.sweeps if len(own := [point_of[row] for row in sweep.rows if row in point_of]) > 1
    ]
    return TradeOff(name, title, x_axis, y_axis, f"{x_title} (%)", wording.heading(y_key), points, not_shown, sweeps)


def _reading(key: str, cell: Estimate) -> str:
    return numbers.number(key, cell.value) + "†" * cell.thin


def _badges(points: Sequence[tuple[float, float]]) -> Iterator[tuple[int, int]]:
    """For each point, the nearest free place inside the plot."""
    taken = [(at, 0.0, y, POINT_RADIUS) for at, y in points]

    def free(at: float, dx: float, y: float) -> bool:
        left, right = at * PLOT_WIDTHS[0] + dx, (1 - at) * PLOT_WIDTHS[0] - dx
        if min(left, PLOT_HEIGHT - y) < BADGE_RADIUS or min(right, y) < -BADGE_RADIUS:
            return False
        for other_at, other_dx, other_y, radius in taken:
            gaps = [(at - other_at) * width + dx - other_dx for width in PLOT_WIDTHS]
            across = 0 if gaps[0] * gaps[1] < 0 else min(map(abs, gaps))
            if max(across, abs(y - other_y)) < BADGE_RADIUS + radius + 2:
                return False
        return True

    # Diagonals come first, since the intervals run across and down.
    angles = [math.radians(degrees) for degrees in (-45, 45, -135, 135, *range(-160, 180, 20))]
    offsets = [
        (round(far * math.cos(angle)), round(far * math.sin(angle))) for far in range(22, 300, 8) for angle in angles
    ]
    for at, y in points:
        dx, dy = next(((dx, dy) for dx, dy in offsets if free(at, dx, y + dy)), offsets[0])
        taken.append((at, dx, y + dy, BADGE_RADIUS))
        yield dx, dy
