"""Where a speaker talks alone, and which of it makes their enrollment."""

import math
from bisect import bisect_left
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rightvoice.builder.recorded.spans import spans_of, union, without
from rightvoice.builder.turn_taking import total_s
from rightvoice.data_sources.recordings.records import LabelledRecording
from rightvoice.dataset.trials import Span

SHORTEST_ENROLLMENT_S = 2.0
USUAL_ENROLLMENT_S = 3.0
LONGEST_ENROLLMENT_S = 10.0
# Labels are not exact, so another voice may reach this far outside its own.
_CLEAR_S = 0.1
_PAUSE_S = 0.5
_SHORTEST_RUN_S = 0.4
_STEP_S = 0.25


class RecordedEnrollment(NamedTuple):
    """A file that was given, or spans of a recording."""

    speaker: str
    file: Path | None = None
    recording: str | None = None
    spans: tuple[Span, ...] = ()


def solo_spans(recording: LabelledRecording, speaker: str, wanted_s: float, *, whole_labels: bool) -> tuple[Span, ...]:
    """About `wanted_s` in as few stretches as can be, or none if there is too little.

    With `whole_labels` they can be taken out of the recording, and the text that stays is still what is heard.
    """
    runs, chosen = _runs(recording, speaker, whole_labels), list[Span]()
    while runs and (lacking_s := wanted_s - total_s(chosen)) > 0:
        offers = [(run[0], run[min(bisect_left(run, run[0] + lacking_s, 1), len(run) - 1)]) for run in runs]
        at = min(range(len(runs)), key=lambda at: _misfit(offers[at], lacking_s))
        if total_s(chosen) >= SHORTEST_ENROLLMENT_S and total_s([offers[at]]) > lacking_s + USUAL_ENROLLMENT_S:
            break
        chosen.append(offers[at])
        del runs[at]
    return tuple(sorted(chosen)) if total_s(chosen) >= SHORTEST_ENROLLMENT_S else ()


def _misfit(offer: Span, lacking_s: float) -> float:
    """Falling short costs more than running over, as it needs another joint."""
    excess_s = offer[1] - offer[0] - lacking_s
    return round(excess_s if excess_s >= 0 else 1 - excess_s, 3)


def _runs(recording: LabelledRecording, speaker: str, whole_labels: bool) -> list[list[float]]:
    """Each unbroken stretch alone, as its start and the times at which it may end."""
    own = [label for label in recording.labels if label.speaker == speaker]
    others = spans_of((label for label in recording.labels if label.speaker != speaker), _CLEAR_S)
    barred = union([*others, *recording.unscored])
    if whole_labels and any(label.text for label in own):
        barred = union([*barred, *(span for span in spans_of(own) if without([span], barred) != [span])])
        pieces = without(spans_of(own), barred)
    else:
        pieces = [step for span in without(spans_of(own), barred) for step in _steps(span)]
    runs: list[list[float]] = []
    for start_s, end_s in pieces:
        gap = (runs[-1][-1] if runs else -math.inf, start_s)
        if gap[1] <= gap[0] or (gap[1] - gap[0] <= _PAUSE_S and without([gap], barred) == [gap]):
            runs[-1].append(round(end_s, 3))
        else:
            runs.append([round(start_s, 3), round(end_s, 3)])
    return [run for run in runs if run[-1] - run[0] >= _SHORTEST_RUN_S]


def _steps(span: Span) -> list[Span]:
    return list(pairwise(np.linspace(*span, math.ceil((span[1] - span[0]) / _STEP_S) + 1).round(3).tolist()))
