"""Options that several commands share."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from rightvoice.util.jobs import Shard, Workers

FOLDER = click.Path(file_okay=False, path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)


def _build_folder(flag: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        flag,
        "build_dir",
        type=FOLDER,
        default="rightvoice-set",
        envvar="RIGHTVOICE_BUILD",
        show_default=True,
        show_envvar=True,
        help="The build's folder.",
    )


build = _build_folder("--build")
out = _build_folder("--out")
scores = click.option(
    "--scores",
    "scores_dir",
    type=FOLDER,
    help="Keep scores and pages here, for a read-only build. [default: BUILD/scores]",
)
quick = click.option("--quick", is_flag=True, help="Only the quick subset and the swap triples.")
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
no_words = click.option("--no-words", is_flag=True, help="Skip the recogniser.")
recogniser = click.option(
    "--recogniser",
    metavar="MODEL",
    help="Whisper tiny, base, small, turbo or large-v3, a hub name, a folder, openai-whisper:SIZE or wav2vec2; "
    "or your own, as module:function or file.py:function. [default: small]",
)
language = click.option("--language", metavar="CODE", help="The recogniser's language. [default: the build's, or en]")
device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where the recogniser runs. [default: cuda where it works]",
)
jobs = click.option("--jobs", type=click.IntRange(min=1), help="Local processes. [default: one per core]")


def workers(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --jobs, --scheduler and --shard, and hands the command one `workers` argument."""

    @jobs
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster; it must see the same paths.")
    @click.option("--shard", metavar="I/N", help="Do part I of N, counted from 1, as one job of an array.")
    @wraps(command)
    def with_workers(jobs: int | None, scheduler: str | None, shard: str | None, **arguments: Any) -> Any:

        return command(workers=Workers(jobs, scheduler, Shard.parse(shard) if shard else None), **arguments)

    return with_workers


def _chosen_metrics(_: click.Context, __: click.Parameter, lists: tuple[str, ...]) -> tuple[str, ...]:
    """Here, so that a missing extra is found before a system has run for hours."""
    if not lists:
        return ()
    from rightvoice.scoring.metrics.quality import chosen_metrics

    return chosen_metrics(lists)


_with_metrics = click.option(
    "--with",
    "with_metrics",
    metavar="LIST",
    multiple=True,
    callback=_chosen_metrics,
    help="Also measure these, parted by commas: turns (it comes with words), pesq, stoi, sdr, dnsmos, similarity, "
    "similarity-campplus, similarity-ecapa. Some need an extra.",
)


def _vad_settings(_: click.Context, __: click.Parameter, text: str | None) -> object:
    if text is None:
        return None
    from rightvoice.scoring.metrics.vad import vad_settings

    return vad_settings(text)


_vad = click.option(
    "--vad",
    metavar="[livekit|pipecat,]KEY=VALUE,...",
    callback=_vad_settings,
    help="Measure turn-taking with these VAD settings, or with LiveKit's or Pipecat's own VAD. "
    "[default: on=0.5,off=0.35,min_speech_s=0.05,min_silence_s=0.55]",
)


def scoring(command: Callable[..., Any]) -> Callable[..., Any]:
    """The options of every command that scores."""
    return no_words(recogniser(language(device(_with_metrics(_vad(scores(command)))))))
