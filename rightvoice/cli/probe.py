"""`rightvoice probe`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rightvoice.cli import options, system_options

if TYPE_CHECKING:
    from rightvoice.systems.choice import Choice


@click.command("probe")
@system_options.system
@options.build
@click.option("--outputs", type=options.FOLDER, help="Record the result with this system's outputs, for reports.")
@system_options.timeout
@options.as_json
def command(choice: "Choice", build_dir: Path, outputs: Path | None, time_limit_s: float | None, as_json: bool) -> None:
    """Measure how far ahead of its output a system looks, and its latency.

    It changes one of the build's mixtures from a time on, and finds how long before that the output changes.
    SYSTEM is as for `run`.
    """
    import msgspec

    from rightvoice.dataset.build_folder import open_build
    from rightvoice.workflows.running import probe_system

    probed = probe_system(open_build(build_dir), choice, outputs, time_limit_s)
    if as_json:
        found = {"system": probed.name, "item": probed.item.id, **msgspec.structs.asdict(probed.result)}
        latency = {"latency_ms": probed.latency and probed.latency.total_ms, "latency_parts": probed.latency}
        click.echo(msgspec.json.encode(found | latency))
    else:
        click.echo(probed.describe())
