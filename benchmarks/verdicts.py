"""What `compare` and the report's pick make of planted outputs, on the clips of a build's quick subset.

    python benchmarks/verdicts.py BUILD [--recogniser NAME] [--chains N] [--jobs N]

It prints the table of docs/statistics.md, and exits with 1 if a row fails. tests/scoring/judge/test_verdicts.py holds
the same rows on the demo's voices.
"""

import argparse
import dataclasses
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from rightvoice.dataset.build_folder import open_build

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support import verdicts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("build", type=Path)
    parser.add_argument("--recogniser", help="Score with words too, by this model.")
    parser.add_argument("--chains", type=int, default=0, help="Add this many random chains of each kind of change.")
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    build = open_build(arguments.build)
    # Buckets decide nothing, and would take most of the time.
    items = tuple(dataclasses.replace(item, buckets={}) for item in build.select(quick=True) if item.kind == "clip")
    words = {"words": True, "recogniser": arguments.recogniser} if arguments.recogniser else {}
    chains = [
        (kind, seed) for kind in (verdicts.harmless_chain, verdicts.harmful_chain) for seed in range(arguments.chains)
    ]
    failed = 0
    print("| Outputs | Result | As it should be |\n|---|---|---|")
    with TemporaryDirectory() as scratch:
        bench = verdicts.Bench(dataclasses.replace(build, items=items), Path(scratch), arguments.jobs, **words)
        for make_row, *settings in (*verdicts.TABLE, *chains):
            row = make_row(bench, *settings)
            failed += not row.holds
            print(f"| {row.outputs} | {row.result} | {'yes' if row.holds else 'NO'} |", flush=True)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
