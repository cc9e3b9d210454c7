"""How late a system's output is on a live call: from a sound entering to its leaving, if computing took no time.

A streaming system waits for a frame, holds some audio back, and shifts what it returns by its delay. The runner sees
the first two exactly, and the probe would only count them again. A system that takes whole files shows its frame and
what it holds back together, as the probe's look-ahead.
"""

from msgspec import Struct

from rightvoice.audio import SAMPLE_RATE
from rightvoice.scoring.store.records import Run
from rightvoice.system_info import FrameTimes


class LatencyParts(Struct, frozen=True, kw_only=True):
    frame_ms: float
    delay_ms: float
    look_ahead_ms: float

    @property
    def total_ms(self) -> float:
        return round(self.frame_ms + self.delay_ms + self.look_ahead_ms, 1)


def latency_of(run: Run) -> LatencyParts | None:
    """`None` unless the system streamed or `probe` found a bound, and its outputs showed their delay."""
    if not run.info or "delay_past_limit" in run.flags or (not run.delay_samples and "uncalibrated" in run.flags):
        return None
    return latency_parts(run.info.frame_times, run.info.look_ahead_ms, run.delay_samples)


def latency_parts(frame_times: FrameTimes | None, probed_ms: float | None, delay_samples: int) -> LatencyParts | None:
    ahead_ms = frame_times.held_ms if frame_times else probed_ms
    if ahead_ms is None:
        return None
    delay_ms = 1000 * delay_samples / SAMPLE_RATE
    return LatencyParts(
        frame_ms=frame_times.frame_ms if frame_times else 0.0,
        delay_ms=round(max(0.0, delay_ms), 1),
        # An output that is shifted early seems to look that much further ahead, but nobody waits for it.
        look_ahead_ms=round(max(0.0, ahead_ms + min(0.0, delay_ms)), 1),
    )
