"""Text and tables for a terminal of 80 columns."""

import textwrap
from collections.abc import Iterable, Sequence

from tabulate import simple_separated_format, tabulate

WIDTH = 80


def printable(text: str) -> str:
    """Users' text must not move the cursor or recolour the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def wrap(text: str, first: str = "", later: str = "") -> str:
    return textwrap.fill(printable(text), WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def listed(title: str, sentences: Iterable[str]) -> str:
    lines = [wrap(sentence, "- ", "  ") for sentence in sentences]
    return "\n".join([title, *lines]) if lines else ""


def table_lines(rows: Sequence[Sequence[str]], gap: int = 1) -> list[str]:
    """A line for each row, with the first column to the left and the others to the right."""
    return tabulate(
        [[printable(cell) for cell in row] for row in rows],
        tablefmt=simple_separated_format(" " * gap),
        colglobalalign="right",
        colalign=("left",),
        disable_numparse=True,
        preserve_whitespace=True,
    ).split("\n")
