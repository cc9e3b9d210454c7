"""How `run` and `probe` are told which system, and how `run` and `references` say what happened."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from rightvoice.errors import RightVoiceError, name_some

if TYPE_CHECKING:
    from rightvoice.systems.run.runner import RunResult

SECONDS = click.FloatRange(min=0, max=1e7, min_open=True)

timeout = click.option(
    "--timeout",
    "time_limit_s",
    type=SECONDS,
    metavar="SECONDS",
    help="Time limit for one item. [default: 60 s plus 20 times its length]",
)


def parse_settings(pairs: tuple[str, ...]) -> dict[str, str]:
    for pair in pairs:
        if "=" not in pair[1:]:
            raise RightVoiceError(f"--set {pair}", "it is not KEY=VALUE", "Write it like --set device=cuda")
    return {key: value for key, _, value in (pair.partition("=") for pair in pairs)}


def system(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds SYSTEM and the options that shape it, and hands the command one `choice` argument."""

    @click.argument("spec", metavar="[SYSTEM]", required=False)
    @click.option(
        "--command",
        "template",
        metavar="TEMPLATE",
        help="A program, run with no shell, as in 'tool {mixture} {sample} {output}'.",
    )
    @click.option(
        "--set", "pairs", metavar="KEY=VALUE", multiple=True, help="A setting, a keyword, or a command's {KEY}."
    )
    @click.option(
        "--rate",
        type=click.IntRange(1000, 384_000),
        metavar="HZ",
        help="The sample rate it works at. [default: its own, or 16000]",
    )
    @click.option(
        "--chunk",
        type=click.FloatRange(0.1, 1e7),
        metavar="SECONDS",
        help="Cut longer mixtures into overlapping chunks of this length.",
    )
    @click.option("--no-sample", is_flag=True, help="It takes no sample: withhold it, and use the no-sample track.")
    @click.option(
        "--sample-s", type=float, metavar="SECONDS", help="Give it only this much of the start of each sample."
    )
    @click.option("--threads", type=click.IntRange(min=1), default=1, show_default=True, help="Threads for each copy.")
    @wraps(command)
    def with_choice(
        spec: str | None,
        template: str | None,
        pairs: tuple[str, ...],
        rate: int | None,
        chunk: float | None,
        **arguments: Any,
    ) -> Any:
        from rightvoice.workflows.running import chosen_system

        changes = {name: arguments.pop(name) for name in ("no_sample", "sample_s", "threads")}
        settings = tuple(parse_settings(pairs).items())
        with chosen_system(spec, template, settings=settings, sample_rate=rate, chunk_s=chunk, **changes) as choice:
            return command(choice=choice, **arguments)

    return with_choice


def show_run(result: "RunResult") -> None:
    from rightvoice.systems.run.output_folder import describe_shortening

    info, outputs = result.info, result.outputs
    counts = [f"{result.made} outputs made"]
    counts += [f"{result.kept} kept from before"] if result.kept else []
    counts += [f"{len(result.failures)} failed"] if result.failures else []
    lines = [f"{info.name}: {', '.join(counts)}, in {outputs}"]
    if info.real_time_factor is not None:
        memory = f", peak memory {info.peak_memory_mb:.0f} MB" if info.peak_memory_mb else ""
        lines.append(f"Real-time factor {info.real_time_factor:g} ({info.cpu_real_time_factor:g} in CPU time){memory}")
    if times := info.frame_times:
        lines.append(
            f"A {times.frame_ms:g} ms frame takes {times.p50_ms:g} ms (p99 {times.p99_ms:g}, worst {times.worst_ms:g})"
            f", and {times.missed_deadline_rate:.2%} miss their deadline; starting takes {times.enrollment_ms:g} ms"
        )
    if info.licence:
        lines.append(f"Runs at {info.sample_rate} Hz; licence: {info.licence}")
    if info.sample_s:
        lines.append(describe_shortening(info.sample_s, info.short_samples))
    if result.empty:
        lines.append(f"Empty, and scored as silence: {name_some(result.empty)}.")
    by_reason: dict[str, list[str]] = {}
    for item_id, reason in result.failures.items():
        by_reason.setdefault(reason, []).append(item_id)
    lines += [f"No output for {name_some(ids)}: the system {reason}." for reason, ids in list(by_reason.items())[:20]]
    if result.failures:
        lines.append(f"Every failure is in {outputs / 'system.json'}. Run the command again to retry them.")
    click.echo("\n".join(lines))
