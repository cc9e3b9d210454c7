"""How a diagnosis's numbers read."""

import math

from rightvoice.scoring.diagnosis.records import Measure
from rightvoice.scoring.stats.intervals import Estimate

SHARE = "share"
_DECIMALS = {"Hz": 0, "": 2, "MOS": 2}


def number(value: float | None, unit: str, *, signed: bool = False) -> str:
    """
    >>> number(0.123, SHARE), number(-0.01, "dB", signed=True), number(None, "Hz")
    ('12.3', '+0.0', '-')
    """
    if value is None:
        return "-"
    return f"{value * _scale(unit):{'+' if signed else ''}z.{_DECIMALS.get(unit, 1)}f}"


def symbol(unit: str) -> str:
    return "%" if unit == SHARE else unit


def quantity(value: float | None, unit: str) -> str:
    return number(value, unit) + ("%" if unit == SHARE else f" {unit}".rstrip())


def interval(estimate: Estimate, unit: str) -> str:
    """Rounded outwards."""
    if estimate.low is None or estimate.high is None:
        return ""
    steps = 10 ** _DECIMALS.get(unit, 1) * _scale(unit)
    low, high = math.floor(round(estimate.low * steps, 6)), math.ceil(round(estimate.high * steps, 6))
    return f"{number(low / steps, unit)}..{number(high / steps, unit)}"


def against_clean(measure: Measure) -> str:
    output, clean = quantity(measure.output, measure.unit), quantity(measure.clean, measure.unit)
    bands = f" ({abs(measure.scaled):.1f} bands)" if measure.scaled else ""
    return f"{measure.title}: {output}, against {clean} in the clean target{bands}."


def _scale(unit: str) -> float:
    return 100.0 if unit == SHARE else 1.0
