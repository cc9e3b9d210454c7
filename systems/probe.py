"""The causality probe: change the input from time t on, and see how long before t the output changes.

What it finds is a lower bound, since a system may read audio that happened not to sway it.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np
from msgspec import Struct

from rightvoice.audio import FRAME, FULL_SCALE, SAMPLE_RATE, Samples, amplitude, fit_length, frame_power, to_samples
from rightvoice.errors import RightVoiceError
from rightvoice.util.progress import progress_bar
from rightvoice.util.streams import stream

EXCERPT_S = 10.0
FIRST_CUT_S = 4.0
CUTS = 8
# A reach of more than this is told from the whole file's by nothing that matters to a live call.
LONGEST_S = 3.0
# Against the output's peak: a change under the first is rounding, and runs that differ by the second hide changes.
CHANGE_DB = -60.0
UNREPEATABLE_DB = -30.0
REPEATS = 2

Finding = Literal["bounded", "whole_file", "not_deterministic", "no_response"]


class Probe(Struct, frozen=True, kw_only=True):
    """`look_ahead_ms` is set only when the finding is `bounded`. `repeats_exactly` is of runs on one input."""

    finding: Finding
    look_ahead_ms: float | None = None
    repeats_exactly: bool

    def describe(self) -> str:
        if self.finding == "not_deterministic":
            return "cannot be probed: it gives different outputs for one input. Fix its random seed."
        if self.finding == "no_response":
            return "cannot be probed: its output never changed with its input."
        caveat = "" if self.repeats_exactly else " Its runs differ slightly, which could hide a faint dependence."
        if self.finding == "whole_file":
            return f"is not causal: it looks at the whole file, or more than {LONGEST_S:g} s ahead.{caveat}"
        return f"looks {self.look_ahead_ms:g} ms ahead (the most seen at {CUTS} points, so a lower bound).{caveat}"


def busiest_span(target: Samples) -> slice:
    """The stretch with most of the target in it, since a system that is silent shows nothing."""
    length, power = to_samples(EXCERPT_S), frame_power(target)
    if len(target) <= length:
        return slice(None)
    start = FRAME * int(np.argmax(np.convolve(np.sqrt(power), np.ones(length // FRAME), "valid")))
    return slice(start, start + length)


def probe(system: Callable[[Samples], Samples], mixture: Samples) -> Probe:
    """`system` maps a mixture to its output, with the sample already given."""
    if len(mixture) < to_samples(FIRST_CUT_S + 2):
        raise RightVoiceError("the probe's audio", f"it is under {FIRST_CUT_S + 2:g} s long", "Use a longer item")
    with progress_bar("probe", 1 + REPEATS + 2 * CUTS, "run") as bar:

        def run(audio: Samples) -> Samples:
            output = fit_length(system(audio), len(audio))
            bar.update()
            return output

        baseline = run(mixture)
        jitter = max(float(np.abs(run(mixture) - baseline).max()) for _ in range(REPEATS))
        peak = float(np.abs(baseline).max())
        if jitter > peak * amplitude(UNREPEATABLE_DB):
            return Probe(finding="not_deterministic", repeats_exactly=False)
        on_16_bit_grid = not (baseline * FULL_SCALE % 1).any()
        tolerance = max(peak * amplitude(CHANGE_DB), 4 * jitter, 1.5 / FULL_SCALE if on_16_bit_grid else 0.0)
        reaches = []
        for cut in _cuts(baseline):
            for future in _futures(mixture):
                moved = np.abs(run(np.concatenate([mixture[:cut], future[cut:]])) - baseline) > tolerance
                if moved.any():
                    reaches.append((cut - int(moved.argmax())) / SAMPLE_RATE)
                if reaches and reaches[-1] > LONGEST_S:
                    return Probe(finding="whole_file", repeats_exactly=not jitter)
    if not reaches:
        return Probe(finding="no_response", repeats_exactly=not jitter)
    return Probe(finding="bounded", look_ahead_ms=round(1000 * max(0.0, *reaches), 1), repeats_exactly=not jitter)


def _cuts(output: Samples) -> list[int]:
    """One just after the loudest moment of each slot, at odd offsets so that a block's edge is not always missed."""
    edges = np.linspace(to_samples(FIRST_CUT_S), len(output) - SAMPLE_RATE, CUTS + 1).astype(int)
    offsets = stream(0, "probe", "cuts").integers(to_samples(0.2), size=CUTS)
    return [
        int(start + np.abs(output[start:end]).argmax() + offset)
        for start, end, offset in zip(edges, edges[1:], offsets, strict=False)
    ]


def _futures(mixture: Samples) -> tuple[Samples, Samples]:
    """Silence, and other speech in noise that is louder than anything before it."""
    peak = float(np.abs(mixture).max())
    noise = stream(0, "probe", "noise").uniform(-peak, peak, len(mixture))
    loud = np.clip(2 * np.roll(mixture, len(mixture) // 2) + noise, -1, 1)
    return np.zeros_like(mixture), loud.astype(np.float32)
