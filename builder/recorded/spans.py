"""Arithmetic on stretches of time: joining them, taking some out, and cutting a recording at its pauses."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import maximum_filter1d

from rightvoice.audio import FRAME_S
from rightvoice.builder.turn_taking import bridged
from rightvoice.dataset.trials import Span
from rightvoice.formats.timed_text import Segment

# For each frame of 10 ms.
Mask = NDArray[np.bool_]


def spans_of(labels: Iterable[Segment], margin_s: float = 0.0) -> list[Span]:
    return union((label.start_s - margin_s, label.end_s + margin_s) for label in labels)


def union(spans: Iterable[Span]) -> list[Span]:
    """Spans that only touch stay apart, since a cut may fall between two words."""
    return bridged(spans, 0.0)


def without(spans: Iterable[Span], holes: Sequence[Span]) -> list[Span]:
    """`holes` are a `union`.

    >>> without([(0, 9)], [(1, 2), (8, 10)])
    [(0, 1), (2, 8)]
    """
    kept = []
    for start_s, end_s in spans:
        at = bisect_right(holes, start_s, key=lambda hole: hole[1])
        while at < len(holes) and holes[at][0] < end_s:
            kept.append((start_s, holes[at][0]))
            start_s, at = holes[at][1], at + 1
        kept.append((start_s, end_s))
    return [(start_s, end_s) for start_s, end_s in kept if end_s > start_s]


def mask_of(spans: Iterable[Span], frames: int) -> Mask:
    mask = np.zeros(frames, dtype=bool)
    for span in spans:
        start, end = (round(min(max(edge_s / FRAME_S, 0), frames)) for edge_s in span)
        mask[start:end] = True
    return mask


def spans_in(mask: Mask, bridge_s: float = 0.0) -> list[Span]:
    """Its runs, joined across gaps of up to `bridge_s`.

    >>> spans_in(mask_of([(0.1, 0.2), (0.3, 0.4), (0.8, 0.9)], 100), 0.2)
    [(0.1, 0.4), (0.8, 0.9)]
    """
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    starts, ends = edges[::2], edges[1::2]
    apart = np.flatnonzero((starts[1:] - ends[:-1]) * FRAME_S > bridge_s)
    starts, ends = np.r_[starts[:1], starts[apart + 1]], np.r_[ends[apart], ends[-1:]]
    return list(zip((starts * FRAME_S).round(2).tolist(), (ends * FRAME_S).round(2).tolist(), strict=True))


def widened(mask: Mask, margin_s: float) -> Mask:
    return maximum_filter1d(mask, 2 * round(margin_s / FRAME_S) + 1)


def within_s(mask: Mask, span: Span) -> float:
    """How much of the span the mask covers."""
    return float(mask[round(span[0] / FRAME_S) : round(span[1] / FRAME_S)].sum() * FRAME_S)


def divided(labels: Iterable[Segment], spans: Sequence[Span], *, join: bool = False) -> list[list[Segment]]:
    """Each span's labels, timed from its start, or with `join` from the start of them all, end to end.

    A label with text goes whole to the span that holds its middle, so that no word is counted twice.
    """
    offsets = list(accumulate((end - start if join else 0 for start, end in spans), initial=0.0))
    starts, parts = [start for start, _ in spans], [list[Segment]() for _ in spans]
    for label in labels:
        middle_s = (label.start_s + label.end_s) / 2
        if label.text:
            places = [at for at in [bisect_right(starts, middle_s) - 1] if at >= 0 and middle_s <= spans[at][1]]
        else:
            places = list(range(max(bisect_right(starts, label.start_s) - 1, 0), bisect_left(starts, label.end_s)))
        for at in places:
            (start, end), shift_s = spans[at], offsets[at] - starts[at]
            start_s, end_s = round(max(label.start_s, start) + shift_s, 3), round(min(label.end_s, end) + shift_s, 3)
            if label.text or end_s > start_s:
                parts[at].append(label._replace(start_s=start_s, end_s=end_s))
    return parts


def cut_at_pauses(labels: Sequence[Segment], duration_s: float, clip_s: float) -> list[Span]:
    """Clips of half `clip_s` to `clip_s`, each ending in the longest pause on offer.

    Where there is none, speech without text is cut through, and a clip runs on to the end of speech with text.
    """
    speech, worded = spans_of(labels), spans_of(label for label in labels if label.text)
    pauses = list(zip([0.0, *(end for _, end in speech)], [*(start for start, _ in speech), duration_s], strict=True))
    cuts = [0.0]
    while duration_s - cuts[-1] > clip_s:
        first_s, last_s = cuts[-1] + clip_s / 2, min(cuts[-1] + clip_s, duration_s - clip_s / 2)
        near = pauses[
            bisect_left(pauses, first_s, key=lambda p: p[1]) : bisect_right(pauses, last_s, key=lambda p: p[0])
        ]
        if near:
            start_s, end_s = max(near, key=lambda pause: (round(pause[1] - pause[0], 3), pause[0]))
            cut_s = (
                last_s
                if end_s - last_s > 1 and last_s - start_s > 1
                else min(max((start_s + end_s) / 2, first_s), last_s)
            )
        else:
            cut_s = next((end_s for start_s, end_s in worded if start_s < last_s < end_s), last_s)
        if duration_s - cut_s < 1:
            break
        cuts.append(round(cut_s, 3))
    return list(zip(cuts, [*cuts[1:], duration_s], strict=True))
