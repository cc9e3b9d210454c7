"""The sentences beside a report's tables: notes, warnings and the meaning of its terms."""

import shlex
from collections import Counter
from collections.abc import Iterator

from rightvoice.errors import counted
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.coverage import said_once
from rightvoice.scoring.views.display.numbers import quantity
from rightvoice.scoring.views.display.wording import CONTROL_MEANINGS
from rightvoice.scoring.views.report.records import Report, SystemReport


def headline_notes(report: Report) -> list[str]:
    """What the first table's numbers would let a reader miss."""
    entrants = [system for system in report.systems.values() if not system.control]
    notes = said_once({system.name: list(_doubts(system)) for system in entrants})
    if muting := [system for system in entrants if system.overall["muted_rate"].value]:
        mean = ", and pulls mean SI-SDR down" if any(system.overall["si_sdr"].n for system in muting) else ""
        who = "; ".join(map(_muted, muting))
        notes.append(f"Muting clips in which the target speaks flatters silence when absent{mean}: {who}.")
    return notes


def _doubts(system: SystemReport) -> Iterator[str]:
    controls: dict[str, list[str]] = {}
    for control, key in system.not_clearly_better_than.items():
        controls.setdefault(METRICS[key].title, []).append(control)
    if controls:
        against = ", or than ".join(f"{' or '.join(names)} on {title}" for title, names in controls.items())
        yield f"Not clearly better than {against}."


def _muted(system: SystemReport) -> str:
    muted, median = system.overall["muted_rate"], system.overall["si_sdr_median"].value
    share = f"{system.name} muted {round((muted.value or 0) * muted.n)} of {counted(muted.n, 'clip')}"
    return share if median is None else f"{share} (median SI-SDR {quantity('si_sdr', median)})"


def all_warnings(report: Report) -> list[str]:
    """The report's own warnings, then the systems'. One that differs only by the name in its command is given once."""
    general = {
        name: {text: text.replace(f"--system {shlex.quote(name)}", "--system NAME") for text in system.warnings}
        for name, system in report.systems.items()
    }
    uses = Counter(text for own in general.values() for text in own.values())
    worded = {name: [any_ if uses[any_] > 1 else text for text, any_ in own.items()] for name, own in general.items()}
    return [*report.warnings, *said_once(worded)]


def controls_explained(report: Report) -> str:
    names = (name for name, system in report.systems.items() if system.control)
    meanings = "; ".join(f"{name} is {CONTROL_MEANINGS[name]}" for name in names)
    return f"Of the controls, {meanings}." if meanings else ""
