"""How the scorer judges planted outputs between the mixture and the oracle, without words.

    python benchmarks/ladder.py BUILD [--jobs N]

It prints the table of docs/metrics.md, for the build's quick subset. tests/scoring/test_ladder.py holds the same
outputs to their right scores on the demo's voices.
"""

import argparse
import dataclasses
import sys
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from rightvoice.dataset.build_folder import open_build
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.display.numbers import quantity

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import planted

COLUMNS = {
    "si_sdr_improvement": "SI-SDR improvement",
    "selectivity_db": "Selectivity",
    "confusion_rate": "Confusion",
    "swap_pass_rate": "Swaps",
}


def print_ladder(ladder: planted.Ladder) -> None:
    def row(title: str, scores: Scores, against: str | None = None) -> None:
        values = ladder.values(scores)
        verdict = f"{ladder.compare(ladder.scores(against), scores).verdict} ({against})" if against else ""
        print("|", " | ".join([title, *(quantity(key, values[key]) for key in COLUMNS), verdict]), "|", flush=True)

    print("| Output |", " | ".join(COLUMNS.values()), "| Verdict (against) |")
    print("|---" * (len(COLUMNS) + 2) + "|")
    row("Mixture, untouched", ladder.scores("untouched"))
    for name in planted.VOLUMES:
        row(f"Mixture, {name}", ladder.scores(name), "untouched")
    for gain_db in planted.GIVEN_GAINS_DB:
        row(f"Mixture, `--gain-db {gain_db}`", ladder.scores("untouched", gain_db=gain_db), "untouched")
    for before, name in pairwise(["untouched", *(f"floored at {floor_db} dB" for floor_db in planted.FLOORS_DB)]):
        row(f"Ideal mask, {name}", ladder.scores(name), before)
    row("Ideal mask, plain", ladder.scores("plain mask"))
    row("Ideal mask, dereverberating", ladder.scores("dereverberating mask"), "plain mask")
    ids = planted.wrong_speaker_ids(ladder.build)
    wrong = ladder.with_wrong_speaker(frozenset(ids))
    row(f"Ideal mask, wrong speaker on {len(ids)} clips", wrong, "plain mask")
    row("Target", ladder.scores("target"))
    row("Target, 500 ms late", ladder.scores("500 ms late"), "target")
    for name in planted.CLEAN_TARGETS:
        row(f"Target, {name}", ladder.scores(name))

    listed = {one.id for one in ladder.compare(ladder.scores("plain mask"), wrong).collapses.collapsed}
    print(f"\n`compare` lists {len(listed & {*ids})} of the {len(ids)} wrong clips, and {len(listed - {*ids})} others.")
    verdicts = ladder.verdicts_on_noisy_copies()
    different = sum(verdict != "no clear difference" for verdict in verdicts)
    print(f"Of {len(verdicts)} pairs of noisy copies of one system, {different} are called different.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    build = open_build(arguments.build)
    with TemporaryDirectory() as scratch:
        quick = dataclasses.replace(build, items=tuple(build.select(quick=True)))
        print_ladder(planted.Ladder(quick, Path(scratch), arguments.jobs))


if __name__ == "__main__":
    main()
