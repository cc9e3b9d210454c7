"""Progress and notices. Both go to stderr: stdout is for results."""

import sys
import warnings
from time import monotonic
from typing import Any, Self

from tqdm import tqdm

# A log gets a line at each quarter of the work, but no sooner and no later than these after the last.
_SHORTEST_GAP_S = 10.0
_LONGEST_GAP_S = 1800.0


class _ProgressLines:
    """Progress for a log file: plain lines, with no bar and no carriage return."""

    def __init__(self, label: str, total: float | None, unit: str) -> None:
        self.n = 0.0
        self.total = total
        self._label = label
        self._unit = unit
        self._started = self._told_at = monotonic()
        self._told_quarter = -1
        self._told_n = 0.0

    def update(self, count: float = 1) -> None:
        self.n += count
        gap_s = monotonic() - self._told_at
        if gap_s >= _LONGEST_GAP_S or (gap_s >= _SHORTEST_GAP_S and self._quarter() > self._told_quarter):
            self._tell(ended=False)

    def close(self) -> None:
        if self._told_quarter >= 0 and self.n != self._told_n:
            self._tell(ended=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _quarter(self) -> int:
        return int(4 * self.n / self.total) if self.total else 0

    def _tell(self, ended: bool) -> None:
        self._told_at, self._told_quarter, self._told_n = monotonic(), self._quarter(), self.n
        spent_s = self._told_at - self._started
        done = " of ".join(map(self._amount, (self.n, self.total) if self.total else (self.n,)))
        units = "" if self._unit == "B" else f" {self._unit}s"
        line = f"{self._label}: {done}{units} in {tqdm.format_interval(spent_s)}"
        if not ended and self.total and 0 < self.n < self.total:
            line += f", about {tqdm.format_interval(spent_s * (self.total - self.n) / self.n)} left"
        notify(line)

    def _amount(self, count: float) -> str:
        return tqdm.format_sizeof(count, "B") if self._unit == "B" else f"{count:,.0f}"


def progress_bar(label: str, total: float | None, unit: str = "item") -> Any:
    """A bar with time left on a terminal, and a few lines elsewhere. Quick work shows none.

    Use it in a `with`, through `update` and `n`.
    """
    if not sys.stderr.isatty():
        return _ProgressLines(label, total, unit)
    return tqdm(
        desc=label,
        total=total,
        unit=unit,
        unit_scale=unit == "B",
        file=sys.stderr,
        delay=0.5,
        mininterval=0.2,
        smoothing=0.0,
        dynamic_ncols=True,
    )


def hide_compile_warnings() -> None:
    """Importing whisper-normalizer warns of a backslash in a docstring; before Python 3.12, as a deprecation."""
    for category in (SyntaxWarning, DeprecationWarning):
        warnings.filterwarnings("ignore", ".*invalid escape sequence", category)


def notify(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
