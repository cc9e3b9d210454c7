"""How the metrics read planted outputs between the mixture and the oracle, without words.

    python benchmarks/metrics.py BUILD [--clips N]

It prints the table of docs/metrics.md, as means over the first clips of the build's quick subset that have a target.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

import rightvoice
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.views.display.numbers import quantity

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import planted_changes as planted

KEYS = ("estoi", "target_lost_rate", "target_muffled_rate", "selectivity_db", "si_sdr_improvement")
OUTPUTS = {
    "Mixture": planted.mixture,
    "Mixture, gated by the target's activity": planted.gate,
    "Mixture, a tenth of the target's windows 10 dB up": planted.chain(
        planted.mixture, planted.target_windows_turned(0.1, 10)
    ),
    **{f"Ideal mask, floored at {floor_db} dB": planted.mask(floor_db) for floor_db in (6, 10, 20)},
    "Ideal mask": planted.mask(None),
    "Ideal mask, high-passed at 80 Hz": planted.chain(planted.mask(None), planted.high_passed),
    "Ideal mask, low-passed at 1 kHz": planted.TRICKS["low-pass"],
    "Target, reversed every 200 ms": planted.TRICKS["reversed target"],
    "The louder talker": planted.louder_talker,
    "Target": planted.oracle,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--clips", type=int, default=48)
    arguments = parser.parse_args()
    quick = rightvoice.open_build(arguments.build).select(quick=True)
    clips = [item for item in quick if item.kind == "clip" and not item.target_absent][: arguments.clips]
    print("| Output |", " | ".join(METRICS[key].title for key in KEYS), "|")
    print("|---" * (len(KEYS) + 1) + "|")
    for title, output in OUTPUTS.items():
        found = [rightvoice.score_item(item, output(item)) for item in clips]
        cells = (quantity(key, float(np.mean([one[key] for one in found if key in one]))) for key in KEYS)
        print("|", " | ".join([title, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
