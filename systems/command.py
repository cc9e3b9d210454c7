"""A program as a system. It runs with no shell, on copies of the two inputs in a folder that holds nothing else."""

import io
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Protocol

import soundfile

from rightvoice.audio import AUDIO_SUFFIXES, Samples, to_pcm
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.systems.protocol import System
from rightvoice.systems.temporary import check_space, writing_temporary


class OutputAudio(Protocol):
    """Mono, at the file's own rate."""

    @property
    def samples(self) -> Samples: ...
    @property
    def sample_rate(self) -> int: ...


# Reading an output file is the scorer's job, so it is passed in.
OutputReader = Callable[[Path], OutputAudio]

# Where each call gets a folder with a random name. Nothing in a path tells which item it is.
work_folder: ContextVar[Path] = ContextVar("work_folder")

FILES = ("mixture", "sample", "output")
FOLDER_OUTPUT = re.compile(r"\{output\}[/\\]")
# As in C:\models. Linux runs Windows programs too, under WSL or Wine.
WINDOWS_PATH = re.compile(r"(^|[\s=])[A-Z]:\\\w")
SHELL_OPERATORS = ("|", "||", "&&", ";", "&", "<", ">", ">>", "2>", "2>&1")
EXAMPLE = "Write it like --command 'tool {mixture} {sample} {output}'"


class CommandFailed(Exception):
    """The message completes "the system ..."."""


def parse_command(template: str, settings: Mapping[str, str]) -> tuple[str, ...]:
    """Split before filling in, so that a path or a setting's value stays one argument whatever it holds."""
    try:
        arguments = _split(template)
    except ValueError as error:
        raise RightVoiceError("--command", f"it cannot be split into arguments ({error})", EXAMPLE) from None
    for name in ("mixture", "output"):
        if not any(f"{{{name}}}" in argument for argument in arguments):
            raise RightVoiceError("--command", f"it has no {{{name}}}", EXAMPLE)
    for key in settings:
        if key in FILES or f"{{{key}}}" not in template:
            cause = "the command has no place for this setting"
            raise RightVoiceError(key, cause, "Write {KEY} where the value goes, with a key of your own")
    for argument in arguments:
        if argument in SHELL_OPERATORS:
            raise RightVoiceError("--command", f"it uses {argument}, but runs with no shell", "Put it in a script")
        if re.fullmatch(r"\{\w+\}", argument) and argument[1:-1] not in (*FILES, *settings):
            cause = f"{argument} is not a placeholder, and no --set gives its value"
            raise RightVoiceError("--command", cause, EXAMPLE)
    arguments = tuple(_filled(argument, settings) for argument in arguments)
    if not shutil.which(arguments[0]):
        raise RightVoiceError(
            arguments[0], "there is no such program, or it is not executable", "Give its path, or name its interpreter"
        )
    return arguments


def _split(template: str) -> tuple[str, ...]:
    """As a POSIX shell would, except that among Windows paths a backslash is an ordinary character."""
    lexer = shlex.shlex(template, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32" or WINDOWS_PATH.search(template):
        lexer.escape = ""
    return tuple(lexer)


def _filled(argument: str, values: Mapping[str, object]) -> str:
    return re.sub(r"\{([^{}]+)\}", lambda match: str(values.get(match[1], match[0])), argument)


def command_system(
    arguments: tuple[str, ...], settings: Mapping[str, str], rate: int, read_output: OutputReader
) -> System:
    return System(
        load=lambda **_: partial(_run, arguments, rate, read_output),
        uses_sample=any("{sample}" in argument for argument in arguments),
        sample_rate=rate,
        settings=settings,
    )


def describe_exit(status: int) -> str:
    """
    >>> describe_exit(3), describe_exit(-11)
    ('exited with status 3', 'was killed by SIGSEGV')
    """
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by {next((known.name for known in signal.Signals if known == -status), f'signal {-status}')}"


def _run(arguments: tuple[str, ...], rate: int, read_output: OutputReader, *inputs: Samples) -> tuple[Samples, int]:
    scratch = work_folder.get()
    with writing_temporary(scratch), tempfile.TemporaryDirectory(dir=scratch, prefix="") as name:
        folder = Path(name)
        paths = {name: folder / f"{name}.wav" for name in FILES}
        for path, audio in zip(paths.values(), inputs, strict=False):
            # Through a Python file, a full disk is an OSError that says so.
            soundfile.write(data := io.BytesIO(), to_pcm(audio), rate, subtype="PCM_16", format="WAV")
            path.write_bytes(data.getbuffer())
        if any(map(FOLDER_OUTPUT.search, arguments)):
            paths["output"] = folder / "output"
            paths["output"].mkdir()
        filled = [_filled(argument, paths) for argument in arguments]
        status = subprocess.run(filled, check=False).returncode
        # A program that ran out of space may leave an empty or a short file, and still exit with 0.
        check_space(scratch)
        try:
            output = _read_result(status, paths["output"], read_output)
        except CommandFailed:
            # It may have deleted what it could not finish.
            check_space(scratch, inputs[0].nbytes)
            raise
        return output.samples, output.sample_rate


def _read_result(status: int, output: Path, read_output: OutputReader) -> OutputAudio:
    """`output` is the file, or a folder that holds one audio file at any depth."""
    if status:
        raise CommandFailed(describe_exit(status))
    inside = (path for path in output.rglob("[!.]*") if path.suffix.lower() in AUDIO_SUFFIXES)
    files = sorted(path for path in (inside if output.is_dir() else [output]) if path.is_file())
    if not files:
        raise CommandFailed("wrote no output file")
    if len(files) > 1:
        names = name_some(path.relative_to(output) for path in files)
        raise CommandFailed(f"wrote {len(files)} audio files ({names}), and must leave only the target's")
    try:
        return read_output(files[0])
    except RightVoiceError as error:
        raise CommandFailed(f"wrote a file that cannot be scored: {error.cause}") from None
