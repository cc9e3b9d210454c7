"""`rightvoice compare`."""

import json
import sys
from pathlib import Path

import click

from rightvoice.cli import options
from rightvoice.errors import RightVoiceError
from rightvoice.scoring.metrics.catalogue import DEFAULT_MARGINS, METRICS

DEFAULTS = ", ".join(f"{key}={margin:g}" for key, margin in DEFAULT_MARGINS.items())


@click.command("compare")
@click.argument("a")
@click.argument("b")
@options.build
@options.scores
@options.quick
@options.as_json
@click.option(
    "--margin",
    "margins",
    metavar="KEY=VALUE",
    multiple=True,
    help=f"The least difference that counts, or `off`. Rates are fractions, or end in %. [default: {DEFAULTS}]",
)
@click.option("--allow-mixed", is_flag=True, help="Exit 0 when B is worse in some ways but better in others.")
@click.option("--no-worse", is_flag=True, help="Exit 0 only if B is shown to be within every margin of A.")
def command(
    a: str,
    b: str,
    build_dir: Path,
    scores_dir: Path | None,
    quick: bool,
    as_json: bool,
    margins: tuple[str, ...],
    allow_mixed: bool,
    no_worse: bool,
) -> None:
    """Give a paired verdict on system B against system A.

    The verdict is better, worse, mixed or no clear difference. Exit status 1 means that B is worse in some way: the
    verdict is worse or mixed. With --no-worse it also means that these items cannot rule that out.
    """
    if no_worse and allow_mixed:
        raise RightVoiceError("--no-worse", "it allows no loss, and --allow-mixed allows one", "Leave one of them out")

    import msgspec

    from rightvoice.dataset.build_folder import open_build
    from rightvoice.scoring.store.folders import load_run, load_scores, scores_root
    from rightvoice.scoring.views.compare.text import describe, describe_shipped
    from rightvoice.scoring.views.compare.verdict import compare_with_shipped
    from rightvoice.scoring.views.v1_table import is_shipped
    from rightvoice.workflows.reporting import compared

    changes = dict(_parse_margin(text) for text in margins)
    build = open_build(build_dir)
    root = scores_root(build, scores_dir)
    of_a, of_b = (
        name if is_shipped(build, name) and not load_run(root, name) else load_scores(root, name) for name in (a, b)
    )
    if isinstance(of_a, str) or isinstance(of_b, str):
        if changes or no_worse:
            cause = "a shipped result has none of the metrics that they are for"
            raise RightVoiceError("--margin and --no-worse", cause, "Leave them out")
        with_shipped = compare_with_shipped(build, of_a, of_b, quick=quick)
        verdict, document, text = (
            with_shipped.verdict,
            msgspec.to_builtins(with_shipped),
            describe_shipped(with_shipped),
        )
    else:
        comparison = compared(build, of_a, of_b, root=root, quick=quick, margins=changes)
        verdict, document, text = comparison.verdict, comparison.as_json(), describe(comparison, no_worse=no_worse)
    click.echo(json.dumps(document, indent=1) if as_json else text)
    if no_worse and not document["no_worse"]["shown"]:
        sys.exit(1)
    if verdict == "worse" or (verdict == "mixed" and not allow_mixed):
        sys.exit(1)


def _parse_margin(text: str) -> tuple[str, float | None]:
    key, _, value = (part.strip() for part in text.partition("="))
    if value.lower() == "off":
        return key, None
    percent = value.endswith("%") and (key not in METRICS or METRICS[key].unit == "share")
    try:
        return key, float(value[:-1]) / 100 if percent else float(value)
    except ValueError:
        raise RightVoiceError(
            f"--margin {text}",
            "it is not KEY=VALUE with a number in the metric's unit",
            "Write it like --margin si_sdr=1, --margin wrong_voice_rate=2% or --margin si_sdr=off",
        ) from None
