"""What a report's tables can have as a column: a metric, or a cost that was measured when the system ran."""

import difflib
import math
import textwrap
from dataclasses import dataclass

from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.catalogue import METRICS, Metric
from rightvoice.scoring.views.display import numbers

FACTOR = "times real time"


@dataclass(frozen=True)
class Heading:
    """`lines` head a narrow column. `counts` is what a cell's `n` counts; a cost has no count and no interval."""

    key: str
    title: str
    unit: str
    lines: tuple[str, ...]
    meaning: str = ""
    better: str | None = "lower"
    counts: str | None = None

    @property
    def symbol(self) -> str:
        return "" if self.unit == FACTOR else numbers.symbol(self.unit)

    @property
    def with_unit(self) -> str:
        return f"{self.title} ({self.symbol})" if self.symbol else self.title

    def number(self, value: float | None) -> str:
        """A small cost keeps two significant digits, since one missed deadline in 5,000 is not none."""
        if value is None or self.counts:
            return numbers.number(self.key if self.counts else self.unit, value)
        shown = value * numbers.scale(self.unit)
        needed = min(1 - math.floor(math.log10(abs(shown))), 5) if shown else 0
        return f"{shown:z.{max(needed, {FACTOR: 2, 'MB': 0}.get(self.unit, 1))}f}"

    def quantity(self, value: float | None) -> str:
        return self.number(value) + ("%" if self.symbol == "%" else f" {self.symbol}".rstrip())


def _of_metric(metric: Metric) -> Heading:
    column, counts = metric.column, "triple" if metric.of_triples else "item"
    lines = column.lines if column else textwrap.wrap(f"{metric.title} {numbers.symbol(metric.unit)}", 11)
    meaning = column.meaning if column else ""
    return Heading(metric.key, metric.title, metric.unit, tuple(lines), meaning, metric.better, counts)


COSTS = (
    Heading("latency_ms", "Latency", "ms", ("Latency", "ms"), "Frame, delay and look-ahead together."),
    Heading("frame_ms", "Frame", "ms", ("Frame", "ms"), "The audio that a streaming system waits for."),
    Heading("delay_ms", "Delay", "ms", ("Delay", "ms"), "How late the output is, as measured in scoring."),
    Heading(
        "look_ahead_ms", "Look-ahead", "ms", ("Ahead", "ms"), "How much later audio the system holds back or needs."
    ),
    Heading(
        "cpu_real_time_factor",
        "CPU real-time factor",
        FACTOR,
        ("CPU", "RTF"),
        "Seconds of CPU time for a second of audio. It misses what a GPU does.",
    ),
    Heading("real_time_factor", "Real-time factor", FACTOR, ("Wall", "RTF"), "The same by the wall clock."),
    Heading("peak_memory_mb", "Peak memory", "MB", ("Memory", "MB"), "The most that the system's process held."),
)
FRAME_TIMES = (
    Heading("enrollment_ms", "Enrollment time", "ms", ("Enroll", "ms"), "The time to take in the sample."),
    Heading("frame_p50_ms", "Frame time, p50", "ms", ("p50", "ms"), "The median time to process a frame."),
    Heading("frame_p99_ms", "Frame time, p99", "ms", ("p99", "ms"), "The time that one frame in 100 exceeds."),
    Heading("frame_worst_ms", "Frame time, worst", "ms", ("Worst", "ms"), "The longest time for a frame."),
    Heading(
        "missed_deadline_rate", "Missed deadlines", "share", ("Missed", "%"), "The share of frames not ready in time."
    ),
)
HEADINGS = {one.key: one for one in (*map(_of_metric, METRICS.values()), *COSTS, *FRAME_TIMES)}


def heading_named(key: str, subject: str) -> Heading:
    """For a key that the user typed."""
    if key not in HEADINGS:
        near = difflib.get_close_matches(key.lower(), HEADINGS)
        raise RightVoiceError(subject, f"there is no metric {key}", f"Use one of {', '.join(near or HEADINGS)}")
    return HEADINGS[key]
