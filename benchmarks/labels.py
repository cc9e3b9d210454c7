"""Whether labels alone rank systems as stems do.

    python benchmarks/labels.py BUILD [--clips N] [--jobs N]

It scores the ladder's planted outputs twice on the first clips of a simulated build's quick subset: with the stems,
and from the mixtures and who spoke when. It prints the figures of docs/recordings.md.
"""

import argparse
import dataclasses
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rightvoice.dataset.build_folder import open_build
from rightvoice.scoring.views.display.numbers import quantity

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import labelled

KEYS = ("selectivity_db", "target_lost_rate", "activity_f1", "target_measurable_share", "leak_measurable_share")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--clips", type=int, default=40)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    build = open_build(arguments.build)
    clips = [item for item in build.select(quick=True) if item.kind == "clip"][: arguments.clips]
    build = dataclasses.replace(build, items=tuple(clips))
    print("| Output (with stems / from labels) |", " | ".join(KEYS), "|")
    print("|---" * (len(KEYS) + 1) + "|")
    selectivity = {}
    with TemporaryDirectory() as scratch:
        for name, *both in labelled.scored_both_ways(build, Path(scratch), labelled.outputs(build), arguments.jobs):
            cells = (" / ".join(quantity(key, values[key]) for values in both) for key in KEYS)
            print("|", " | ".join([name, *cells]), "|", flush=True)
            selectivity[name] = [values["selectivity_db"] for values in both]
    for title, names in (("rungs", labelled.RUNGS), ("outputs", selectivity)):
        print(f"Spearman over the {len(names)} {title}: {labelled.spearman(selectivity[name] for name in names):.3f}")


if __name__ == "__main__":
    main()
