"""How late a system's output is on a live call."""

from msgspec import Struct

from rightvoice.audio import SAMPLE_RATE
from rightvoice.scoring.store.records import Run


class LatencyParts(Struct, frozen=True, kw_only=True):
    frame_ms: float
    delay_ms: float
    look_ahead_ms: float

    @property
    def total_ms(self) -> float:
        return round(self.frame_ms + self.delay_ms + self.look_ahead_ms, 1)


def latency_of(run: Run) -> LatencyParts | None:
    """`None` unless the system streamed, or `probe` found a bound to how far it looks ahead."""
    if not run.info or not (run.info.frame_times or run.info.look_ahead_ms is not None):
        return None
    return LatencyParts(
        frame_ms=run.info.frame_times.frame_ms if run.info.frame_times else 0.0,
        delay_ms=round(1000 * run.delay_samples / SAMPLE_RATE, 1),
        look_ahead_ms=run.info.look_ahead_ms or 0.0,
    )
