"""`rightvoice probe`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from rightvoice.cli import options, system_options
from rightvoice.errors import RightVoiceError

if TYPE_CHECKING:
    from rightvoice.systems.choice import Choice


@click.command("probe")
@system_options.system
@options.build
@click.option("--outputs", type=options.FOLDER, help="Record the result with this system's outputs, for reports.")
@system_options.timeout
@options.as_json
def command(choice: "Choice", build_dir: Path, outputs: Path | None, time_limit_s: float | None, as_json: bool) -> None:
    """Measure how far ahead of its output a system looks.

    It changes one of the build's mixtures from a time on, and finds how long before that the output changes.
    SYSTEM is as for `run`.
    """
    from contextlib import closing

    import msgspec

    from rightvoice.dataset.build_folder import open_build
    from rightvoice.systems.probe import busiest_excerpt, probe
    from rightvoice.systems.run.host import Host, SystemFailed
    from rightvoice.systems.run.output_folder import OutputFolder

    build = open_build(build_dir)
    present = [item for item in build if not item.target_absent] or list(build)
    item = next((item for item in present if item.buckets.get("capture") == "target_near"), present[0])
    mixture, sample = busiest_excerpt(item.audio("mixture"), item.audio("target")), item.audio("sample")
    with closing(Host(choice)) as host:
        traits, folder = host.traits, OutputFolder(outputs) if outputs else None
        if folder and not ((owner := folder.owner()) and owner.identity == traits.identity):
            raise RightVoiceError(
                outputs, f"it does not hold outputs of {traits.name} with these settings", "Run the system there first"
            )
        try:
            result = probe(lambda audio: host.extract(item.id, audio, sample, time_limit_s).output, mixture)
        except SystemFailed as failure:
            raise RightVoiceError(traits.name, f"it {failure.reason}", "Mend that and probe it again") from None
    if folder:
        folder.save_look_ahead(result.look_ahead_ms)
    if as_json:
        click.echo(msgspec.json.encode({"system": traits.name, "item": item.id, **msgspec.structs.asdict(result)}))
    else:
        click.echo(f"{traits.name} {result.describe()}")
