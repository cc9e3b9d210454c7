"""The `rightvoice` command: finds the subcommand, and turns a user's mistake into a message and exit status 2."""

import errno
import importlib
import io
import os
import sys
from typing import Any

import click

from rightvoice import __version__
from rightvoice.errors import RightVoiceError
from rightvoice.util.progress import hide_compile_warnings

# Each is the `command` of the module of that name in this package, in the order of --help.
COMMANDS = (
    "demo",
    "fetch",
    "build",
    "import",
    "verify",
    "items",
    "export",
    "run",
    "probe",
    "references",
    "check",
    "score",
    "report",
    "compare",
    "listen",
    "diagnose",
    "pack",
    "unpack",
)

REMEDIES = {
    errno.ENOSPC: "Free some space and run the command again: finished work is kept",
    errno.EDQUOT: "Free some space and run the command again: finished work is kept",
    errno.EACCES: "Check its permissions; for a read-only build, pass --scores DIR",
    errno.EROFS: "Choose a writable folder; for a read-only build, pass --scores DIR",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return importlib.import_module(f"rightvoice.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except RightVoiceError as error:
            mistake = error
        except BrokenPipeError:
            raise
        except OSError as error:
            remedy = REMEDIES.get(error.errno or 0, "Check the path and run the command again")
            mistake = RightVoiceError(error.filename or "the disk", error.strerror or str(error), remedy)
        except KeyboardInterrupt:
            click.echo("\nInterrupted. Run the same command again to resume.", err=True)
            sys.exit(130)
        click.echo(f"Error: {mistake}", err=True)
        sys.exit(2)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="rightvoice")
def main() -> None:
    """Build a target speaker extraction test from a seed, and score systems on it."""
    hide_compile_warnings()
    if sys.platform == "win32":
        # The hub's client copies where it may not link, and warns that it does.
        os.environ.setdefault("HF_HUB_DISABLE_SYMLINKS_WARNING", "1")
    # Redirected output on Windows is in the local code page, which may lack a letter of a name or a transcript.
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.encoding.lower().startswith("utf"):
        sys.stdout.reconfigure(errors="backslashreplace")
