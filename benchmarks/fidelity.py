"""Measures how true a build is to its sources: the figures in docs/building.md.

    uv run python benchmarks/fidelity.py BUILD [WORD_TIMES.tsv [ROOMS]]

The table has the columns utterance, start and end, from a forced aligner. ROOMS is the build's --rooms.
"""

import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from rightvoice.audio import SAMPLE_RATE
from rightvoice.builder.material.rirs import as_planned, drr_db
from rightvoice.builder.render.rooms import impulse_response
from rightvoice.builder.turn_taking import TurnTaking, bridged, talk_intervals, total_s, turn_taking
from rightvoice.dataset.buckets import BUCKETS, label_order
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.captures import HANDSET_M, NEAR_M, capture_named
from rightvoice.dataset.items import Item
from rightvoice.dataset.manifest import Row, SimulatedRir

TOLERANCE_S = 0.05
SHORT_TURN_S = 0.8


def print_cuts(rows: Sequence[Row], table: Path) -> None:
    words = defaultdict(list)
    with table.open(newline="") as file:
        for word in csv.DictReader(file, delimiter="\t"):
            words[word["utterance"]].append((float(word["start"]) + TOLERANCE_S, float(word["end"]) - TOLERANCE_S))
    between = defaultdict(list)
    for turn in (turn for row in rows for turn in row.turns):
        for phrase in (each for each in turn.phrases if each.utterance in words):
            for cut_s in (phrase.source_start_s, phrase.source_end_s):
                inside = any(start_s < cut_s < end_s for start_s, end_s in words[phrase.utterance])
                between[round(turn.end_s - turn.start_s, 2) >= SHORT_TURN_S].append(not inside)
    for is_long, title in ((True, "0.8 s or more"), (False, "under 0.8 s")):
        print(f"Turns of {title}: {np.mean(between[is_long]):.1%} of {len(between[is_long])} cuts are between words")


def summary(measured: Sequence[TurnTaking], duration_s: float) -> dict[str, str]:
    offsets_s = np.array([offset for each in measured for offset in each.offsets_s])
    insertions_s = np.array([length for each in measured for length in each.insertions_s])
    speech_s = sum(each.speech_s for each in measured)

    def spread(values: np.ndarray) -> str:
        return " / ".join(f"{value:.2f}" for value in np.percentile(values, [10, 50, 90]))

    return {
        "Silence, share of time": f"{1 - speech_s / duration_s:.1%}",
        "Overlap, share of speech": f"{sum(each.overlap_s for each in measured) / speech_s:.1%}",
        "Turn changes a minute": f"{60 * len(offsets_s) / duration_s:.2f}",
        "Turn changes that start in overlap": f"{np.mean(offsets_s < 0):.1%}",
        "Gap, s (p10 / p50 / p90)": spread(offsets_s[offsets_s >= 0]),
        "Overlap at a turn change, s": spread(-offsets_s[offsets_s < 0]),
        "Back-channels a minute": f"{60 * len(insertions_s) / duration_s:.2f}",
        "Back-channel length, s": spread(insertions_s),
    }


def print_turn_taking(items: Sequence[Item]) -> None:
    asked, rendered, leads = [], [], []
    for item in items:
        assert item.row
        roles = ("target", "partner")
        turns = [bridged((turn.start_s, turn.end_s) for turn in item.row.turns if turn.role == role) for role in roles]
        target, partner = (talk_intervals(item.audio(role)) for role in roles)
        asked.append(turn_taking(*turns))
        rendered.append(turn_taking(target, partner))
        louder = (item.row.measured.target_to_partner_db or 0) > 0
        leads.append((louder, target[0][0] < partner[0][0], total_s(target) > total_s(partner)))
    duration_s = sum(item.duration_s for item in items)
    print(f"\n| {len(items)} two-voice items | Meeting windows | Rendered stems |\n|---|---|---|")
    of_stems = summary(rendered, duration_s)
    for title, value in summary(asked, duration_s).items():
        print(f"| {title} | {value} | {of_stems[title]} |")
    print("\nThe target is louder in {:.1%}, first in {:.1%}, more talkative in {:.1%}".format(*np.mean(leads, axis=0)))


def print_silence(items: Sequence[Item]) -> None:
    """Any one value counts, since A-law has no zero."""
    for stem in ("mixture", "sample"):
        changes = (np.flatnonzero(np.r_[True, np.diff(item.audio(stem)) != 0, True]) for item in items)
        runs_ms = np.array([np.diff(each).max() for each in changes]) * 1000 / SAMPLE_RATE
        print(
            f"{stem}.wav: {np.sum(runs_ms >= 10)} of {len(items)} hold one value for 10 ms; at most {runs_ms.max()} ms"
        )


def print_seats(rows: Sequence[Row], rooms: Path) -> None:
    """Of the responses as they are rendered."""
    ratios_db = defaultdict(list)
    for row in rows:
        capture = capture_named(row.capture)
        talkers = (voice for voice in row.voices if voice.role != "bystander")
        for voice, distance_m in zip(talkers, (capture.target_m, capture.partner_m), strict=False):
            if seat := {HANDSET_M: "caller", NEAR_M: "near"}.get(distance_m):
                rir = impulse_response(voice.response, rooms)
                used_db = drr_db(as_planned(rir, voice.response))
                simulated = isinstance(voice.response, SimulatedRir)
                raised = simulated and used_db > drr_db(rir)
                ratios_db[seat, "simulated" if simulated else "measured"].append((used_db, raised))
    for (seat, kind), found in sorted(ratios_db.items()):
        used, raised = np.array(found).T
        print(
            f"{len(used)} {seat} seats, {kind}: DRR at least {used.min():.2f} dB, median {np.median(used):.1f}; "
            f"{raised.sum():.0f} had their direct sound raised"
        )


def print_buckets(items: Sequence[Item]) -> None:
    print("\n| Bucket | Items per label (quick) |\n|---|---|")
    for bucket in BUCKETS:
        every = Counter(item.buckets[bucket] for item in items)
        quick = Counter(item.buckets[bucket] for item in items if item.quick)
        labels = sorted(every, key=lambda label: label_order(bucket, label))
        print(f"| `{bucket}` | {'; '.join(f'{label}: {every[label]} ({quick[label]})' for label in labels)} |")


def main(build: str, word_times: str | None = None, rooms: str | None = None) -> None:
    items = [item for item in open_build(build) if item.kind != "swap"]
    print_silence(open_build(build).items)
    if rooms:
        print_seats([item.row for item in items if item.row], Path(rooms))
    if word_times:
        print_cuts([item.row for item in items if item.row], Path(word_times))
    print_turn_taking([item for item in items if item.partner_readers and not item.target_absent])
    print_buckets(items)


if __name__ == "__main__":
    main(*sys.argv[1:])
