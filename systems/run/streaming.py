"""Feeding a streaming system one item, a frame at a time, and timing only its own work."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from statistics import median
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from rightvoice.audio import Samples, as_samples, fit_length
from rightvoice.errors import RightVoiceError
from rightvoice.system_info import FrameTimes

# The longest delay that scoring can undo, and so the most that a system may hold back or need pushed out.
FLUSH_S = 1.0
# Against the output's peak. What follows the item's end is kept as far as it is louder.
TAIL_FLOOR = 1e-4
# Times are counted in bins, each this much wider than the last, so that each item's are small enough to keep.
BIN_RATIO = 1.02
SHORTEST_S = 1e-6


class StreamTimes(Struct, frozen=True, kw_only=True):
    """One item's. `held_s` is the most audio that the system had taken and not yet given back, after any frame.

    `flushed_s` is the silence that it was fed after the item, whose frames are not counted in `bins`.
    """

    frame_s: float
    enrollment_s: float
    bins: dict[int, int]
    worst_s: float
    missed: int
    held_s: float
    flushed_s: float


def stream_through(start: Callable[[], Any], audio: Samples, rate: int, frame_s: float) -> tuple[Samples, StreamTimes]:
    """The output is as long as `audio`, with the tail that a delay pushed past its end; or empty, if none came."""
    size = round(frame_s * rate)
    if size < 1:
        raise RightVoiceError("frame_s", f"{frame_s:g} s is under one sample at {rate} Hz", "Give it in seconds")
    started = time.perf_counter()
    process = start()
    enrollment_s = time.perf_counter() - started
    if not callable(process):
        cause = f"its `start` returned {type(process).__name__}"
        raise RightVoiceError("the system", cause, "Return a function of one frame")
    frames = fit_length(audio, -(-len(audio) // size) * size).reshape(-1, size)
    flush = getattr(process, "flush", None)
    silences = 0 if callable(flush) else -(-round(FLUSH_S * rate) // size)
    pieces, times_s = _fed(process, chain(frames, np.zeros((silences, size), np.float32)), rate)
    del times_s[len(frames) :]
    held = size * np.arange(1, len(pieces) + 1) - np.cumsum([len(piece) for piece in pieces])
    ending = [_returned_samples(flush(), "what `flush` returned")] if callable(flush) else []
    output = np.concatenate(pieces + ending)
    if len(output):
        if held[: len(frames)].max() > FLUSH_S * rate:
            raise _out_of_step(f"it runs over {FLUSH_S:g} s behind the input", rate)
        _check_drift(held, len(frames), size, sum(map(len, ending)), rate)
        # The zeros that filled the last frame are no part of the tail.
        unpadded = output[: max(1, len(output) - (frames.size - len(audio)))]
        output = fit_length(output, len(audio) + _tail_length(unpadded, len(audio), rate))
    return output, StreamTimes(
        frame_s=size / rate,
        enrollment_s=enrollment_s,
        bins=_binned(times_s),
        worst_s=max(times_s, default=0.0),
        missed=_missed_deadlines(times_s, size / rate),
        held_s=float(held[: len(frames)].max(initial=0)) / rate if len(output) else 0.0,
        flushed_s=silences * size / rate,
    )


def _fed(process: Callable[[Samples], Any], frames: Iterable[Samples], rate: int) -> tuple[list[Samples], list[float]]:
    """What came back for each frame, and how long that took."""
    pieces, times_s = [], []
    given = returned = 0
    for frame in frames:
        # A copy, since a view would lead to the rest of the item.
        frame = frame.copy()
        started = time.perf_counter()
        result = process(frame)
        if hasattr(result, "detach"):  # A GPU has not finished until its tensor is fetched.
            result = result.detach().cpu()
        times_s.append(time.perf_counter() - started)
        pieces.append(_returned_samples(result, f"the output for the frame at {given / rate:.2f} s"))
        given, returned = given + len(frame), returned + len(pieces[-1])
        # At once, or a system that returns all its audio so far would fill the memory.
        if returned - given > FLUSH_S * rate:
            cause = f"after {given / rate:.2f} s it runs over {FLUSH_S:g} s ahead of the input"
            raise _out_of_step(cause, rate)
    return pieces, times_s


def _returned_samples(result: object, subject: str) -> Samples:
    if result is None:
        return np.zeros(0, np.float32)
    if isinstance(result, bytes | bytearray) or (isinstance(result, memoryview) and result.itemsize == 1):
        if len(data := bytes(result)) % 2:
            raise RightVoiceError(subject, f"it has {len(data)} bytes", "Return whole 16-bit little-endian samples")
        result = np.frombuffer(data, "<i2")
    # A copy, since the system may write its next output into the same buffer.
    return as_samples(result, subject).copy()


def _check_drift(held: NDArray[np.int64], frames: int, size: int, flushed: int, rate: int) -> None:
    """A stream that loses or adds samples slides against its input, and no delay undoes that.

    `held` is the samples taken and not given back, after each of the item's `frames` and then each of silence. Between
    bursts it rises, so its least value is compared: in the first second of output, and from the item's last second on.
    """
    returned = size - np.diff(held, prepend=0)
    first, window = int(np.argmax(returned > 0)), max(1, round(FLUSH_S * rate / size))
    at_start, at_end = held[first : first + window].min(), held[max(first, frames - window) :].min()
    lost, added = min(at_end, held[-1] - flushed) - at_start, min(at_start, 0) - at_end
    # Where bursts and frames differ in length, the least value wanders by less than a burst.
    if max(lost, added) >= max(size, returned[first + 1 :].max(initial=0)):
        amount = f"{1000 * max(lost, added) / rate:.0f} ms {'less' if lost > added else 'more'}"
        raise _out_of_step(f"the stream returned {amount} than it was given, and so slid against its input", rate)


def _out_of_step(cause: str, rate: int) -> RightVoiceError:
    remedy = f"Return one sample for each that comes in, at {rate} Hz: zeros for silence, and bytes as 16-bit PCM"
    return RightVoiceError("the output", cause, remedy)


def _tail_length(output: Samples, length: int, rate: int) -> int:
    tail = output[length : length + round(FLUSH_S * rate)]
    audible = np.flatnonzero(np.abs(tail) > TAIL_FLOOR * np.abs(output).max())
    return int(audible[-1]) + 1 if len(audible) else 0


def _binned(times_s: Sequence[float]) -> dict[int, int]:
    bins = np.rint(np.log(np.maximum(times_s, SHORTEST_S) / SHORTEST_S) / np.log(BIN_RATIO))
    return dict(sorted(Counter(bins.astype(int).tolist()).items()))


def _missed_deadlines(times_s: Sequence[float], frame_s: float) -> int:
    """A frame is due when the next arrives. Frames queue behind a stall, as on a call, until the system catches up.

    >>> _missed_deadlines([1, 40, 1, 1, 1, 1], frame_s=10)
    4
    """
    behind_s, missed = 0.0, 0
    for time_s in times_s:
        behind_s = max(0.0, behind_s + time_s - frame_s)
        missed += behind_s > SHORTEST_S
    return missed


def pooled_times(items: Sequence[StreamTimes]) -> FrameTimes | None:
    bins = sum((Counter(item.bins) for item in items), Counter[int]())
    if not bins:
        return None
    worst_s, ordered = max(item.worst_s for item in items), sorted(bins)
    running = np.cumsum([bins[each] for each in ordered])

    def percentile_ms(share: float) -> float:
        return _ms(min(worst_s, SHORTEST_S * BIN_RATIO ** ordered[np.searchsorted(running, share * bins.total())]))

    return FrameTimes(
        frame_ms=round(1000 * items[0].frame_s, 3),
        enrollment_ms=_ms(median(item.enrollment_s for item in items)),
        p50_ms=percentile_ms(0.5),
        p99_ms=percentile_ms(0.99),
        worst_ms=_ms(worst_s),
        missed_deadline_rate=sum(item.missed for item in items) / bins.total(),
        held_ms=round(1000 * max(item.held_s for item in items), 3),
    )


def _ms(seconds: float) -> float:
    return float(f"{1000 * seconds:.3g}")
