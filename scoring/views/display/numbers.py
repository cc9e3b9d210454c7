"""How numbers read. Each function's `unit` may also be a metric's key, which stands for that metric's unit."""

import math

from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.intervals import Estimate

SHARE = "share"
# Any other unit is its own symbol.
_SYMBOLS = {
    "db": "dB",
    SHARE: "%",
    "ratio": "%",
    "per_min": "",
    "windows_per_min": "",
    "score": "",
    "fraction": "",
    "delay_ms": "ms",
}
_DECIMALS = {"Hz": 0, "": 2, "MOS": 2, "score": 2, "fraction": 3, "delay_ms": 0}


def symbol(unit: str) -> str:
    return _SYMBOLS.get(_resolved(unit), _resolved(unit))


def scale(unit: str) -> float:
    """Rates are stored as fractions and shown as percentages."""
    return 100.0 if symbol(unit) == "%" else 1.0


def number(unit: str, value: float | None, *, signed: bool = False) -> str:
    """
    >>> number("wrong_voice_rate", 0.1234), number("dB", -0.01, signed=True), number("Hz", None)
    ('12.3', '+0.0', '-')
    """
    return "-" if value is None else f"{value * scale(unit):{'+' if signed else ''}z.{_decimals(unit)}f}"


def quantity(unit: str, value: float | None) -> str:
    return number(unit, value) + ("%" if symbol(unit) == "%" else f" {symbol(unit)}".rstrip())


def interval(unit: str, estimate: Estimate, joint: str = " to ", *, brief: bool = False) -> str:
    """Rounded outwards, so that it never looks tighter than it is. `brief` drops the decimals from 10 up.

    >>> estimate = Estimate(10.0, 8.26, 11.71)
    >>> interval("si_sdr", estimate), interval("si_sdr", estimate, "..", brief=True)
    ('8.2 to 11.8', '8.2..12')
    """
    if estimate.low is None or estimate.high is None:
        return ""
    ends = []
    for bound, outwards in ((estimate.low * scale(unit), math.floor), (estimate.high * scale(unit), math.ceil)):
        decimals = (0 if abs(bound) >= 10 else min(_decimals(unit), 2)) if brief else _decimals(unit)
        ends.append(f"{outwards(round(bound * 10**decimals, 6)) / 10**decimals:.{decimals}f}")
    return joint.join(ends)


def _resolved(unit: str) -> str:
    return METRICS[unit].unit if unit in METRICS else unit


def _decimals(unit: str) -> int:
    """A score that ends at 1, as ESTOI does, has a margin in its second decimal."""
    if _resolved(unit) == "score" and unit in METRICS and (METRICS[unit].limits or (0, 0))[1] == 1:
        return 3
    return _DECIMALS.get(_resolved(unit), 1)
