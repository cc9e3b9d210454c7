"""The geometry of the report's curves; `curves.svg` draws it. Positions are shares of the plot, from its lower left."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from rightvoice.dataset.buckets import CONDITIONS
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.intervals import Estimate
from rightvoice.scoring.views.display import numbers, wording
from rightvoice.scoring.views.report.figures import BADGE_RADIUS, Axis, PlottedInterval
from rightvoice.scoring.views.report.records import Report, SystemReport

LEAST_HEIGHT = 220
# The systems' marks at one point are spread over this many pixels, so that their intervals can be told apart.
SPREAD = 16
DET_RATES = (0.01, 0.05, 0.2, 0.5, 0.8, 0.95)
# Rates of 0 and 1 have no place on a normal scale, and are drawn at the edge.
DET_LIMITS = (0.005, 0.98)

Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class CurveMark:
    x: float
    y: PlottedInterval
    thin: bool
    reading: str


@dataclass(frozen=True)
class CurveLine:
    """It is drawn `shift` pixels to the right. Its letter stands beside the plot, `badge_y` pixels from the top."""

    system: SystemReport
    path: list[tuple[float, float]]
    marks: list[CurveMark]
    shift: float
    badge_y: float


@dataclass(frozen=True)
class CurvePlot:
    """`name` is its file's."""

    name: str
    title: str
    x_title: str
    y_title: str
    x_ticks: Ticks
    y_ticks: Ticks
    lines: list[CurveLine]
    height: int


def condition_plots(report: Report, key: str) -> list[CurvePlot]:
    """One for each condition, all on one axis. `silence` is the same everywhere, and is left out."""
    cells = {
        condition: {
            name: own
            for name, system in report.systems.items()
            if name != "silence" and len(own := _points(system, condition, key)) > 1
        }
        for condition in CONDITIONS
    }
    y_axis = Axis.around(key, (cell for curves in cells.values() for own in curves.values() for cell in own.values()))
    return [
        _condition_plot(report, condition, curves, y_axis)
        for condition, curves in cells.items()
        if any(not report.systems[name].control for name in curves) or (curves and not report.entrants)
    ]


def det_plot(report: Report) -> CurvePlot | None:
    """Both axes are on the normal scale, as is usual."""
    systems = [system for system in report.entrants if system.detection_curve]
    if not systems:
        return None
    paths = [_on_normal_scale(_in_small_steps(system.detection_curve)).round(4).tolist() for system in systems]
    # The letters stand at the right, which every curve meets at its foot. So they go in the order of the error rates.
    rates = [system.figure("absent_eer") for system in systems]
    height = _height(len(systems))
    places = [float(_on_normal_scale(rate.value or 0.0)) for rate in rates]
    lines = [
        CurveLine(system, [(x, y) for x, y in path], _equal_error_mark(rate), 0, badge_y)
        for system, path, rate, badge_y in zip(systems, paths, rates, _badge_ys(places, height), strict=True)
    ]
    ticks = [(float(_on_normal_scale(rate)), f"{100 * rate:g}") for rate in DET_RATES]
    titles = ("Detecting an absent target", "Absent, taken for present (%)", "Present, taken for absent (%)")
    return CurvePlot("det", *titles, ticks, ticks, lines, height)


def _points(system: SystemReport, condition: str, key: str) -> dict[float, Estimate]:
    points = system.curves.get(condition, ())
    return {point.at: cell for point in points if (cell := point.estimates.get(key)) and cell.value is not None}


def _condition_plot(report: Report, condition: str, curves: dict[str, dict[float, Estimate]], y: Axis) -> CurvePlot:
    title, unit = CONDITIONS[condition].title, CONDITIONS[condition].unit
    measured = [at * numbers.scale(unit) for own in curves.values() for at in own]
    # With room at each end for the spread.
    room = (max(measured) - min(measured)) / 20
    x = Axis.between(unit, min(measured) - room, max(measured) + room, tight=True)
    height, shifts = _height(len(curves)), np.linspace(-0.5, 0.5, len(curves)) * min(SPREAD, 4 * (len(curves) - 1))

    def mark(at: float, cell: Estimate) -> CurveMark:
        value = f"{numbers.quantity(y.key, cell.value)} ({numbers.interval(y.key, cell) or 'no interval'})"
        reading = f"at {numbers.quantity(unit, at)}, {value}; {wording.support(cell, report.build)}"
        return CurveMark(x.span(Estimate(at)).at, y.span(cell), cell.thin, reading)

    marks = [[mark(*point) for point in own.items()] for own in curves.values()]
    badge_ys = _badge_ys([own[-1].y.at for own in marks], height)
    lines = [
        CurveLine(report.systems[name], [(one.x, one.y.at) for one in own], own, round(float(shift), 1), badge_y)
        for name, own, shift, badge_y in zip(curves, marks, shifts, badge_ys, strict=True)
    ]
    heading = f"{METRICS[y.key].title} against {title if title.isupper() else title[0].lower() + title[1:]}"
    titles = (heading, f"{title} ({numbers.symbol(unit)})", wording.heading(y.key))
    return CurvePlot(f"{y.key}_by_{condition}", *titles, x.ticks, y.ticks, lines, height)


def _height(lines: int) -> int:
    return max(LEAST_HEIGHT, 2 * BADGE_RADIUS * lines)


def _badge_ys(places: Sequence[float], height: int) -> list[float]:
    """As near to these places as they can be, in their order, with none covering another."""
    order = sorted(range(len(places)), key=lambda line: -places[line])
    ys, above = [0.0] * len(places), -np.inf
    for rank, line in enumerate(order):
        lowest = height - 2 * BADGE_RADIUS * (len(order) - 1 - rank)
        ys[line] = above = round(min(max((1 - places[line]) * height, above + 2 * BADGE_RADIUS), lowest), 1)
    return ys


def _on_normal_scale(rates: float | Sequence[tuple[float, float]]) -> np.ndarray:
    least, most = special.ndtri(DET_LIMITS)
    return (special.ndtri(np.clip(rates, *DET_LIMITS)) - least) / (most - least)


def _in_small_steps(corners: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Items with equal levels give a sloping step. It is straight in the rates, and so bent on the normal scale."""

    def steps(start: tuple[float, float], end: tuple[float, float]) -> Iterator[tuple[float, float]]:
        sloping = start[0] != end[0] and start[1] != end[1]
        yield from ((x, y) for x, y in np.linspace(start, end, 25 if sloping else 2)[1:].tolist())

    return [corners[0], *(point for pair in pairwise(corners) for point in steps(*pair))]


def _equal_error_mark(rate: Estimate) -> list[CurveMark]:
    if rate.value is None:
        return []
    at, low, high = (float(_on_normal_scale(rate.value if n is None else n)) for n in (rate.value, rate.low, rate.high))
    reading = f"equal error rate {numbers.quantity('absent_eer', rate.value)} ({numbers.interval('absent_eer', rate)})"
    return [CurveMark(at, PlottedInterval(at, low, high, False, False), rate.thin, reading)]
