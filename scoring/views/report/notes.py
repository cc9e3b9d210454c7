"""The sentences beside a report's tables: notes, warnings and the meaning of its terms."""

import shlex
from collections import Counter
from collections.abc import Iterator

from rightvoice.dataset.buckets import bucket_title, label_title
from rightvoice.errors import counted
from rightvoice.scoring.judge.weaknesses import Weakness
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.views.display.caveats import said_once
from rightvoice.scoring.views.display.numbers import quantity
from rightvoice.scoring.views.display.wording import CONTROL_MEANINGS
from rightvoice.scoring.views.report.records import Report, SystemReport


def headline_notes(report: Report) -> list[str]:
    """What the first table's numbers would let a reader miss."""
    entrants = report.entrants
    notes = said_once({system.name: list(_doubts(system)) for system in entrants})
    if muting := [system for system in entrants if system.overall["muted_rate"].value]:
        mean = ", and pulls mean SI-SDR down" if any(system.overall["si_sdr"].n for system in muting) else ""
        who = "; ".join(map(_muted, muting))
        notes.append(f"Muting clips in which the target speaks flatters silence when absent{mean}: {who}.")
    return notes


def _doubts(system: SystemReport) -> Iterator[str]:
    if key := system.not_clearly_better_than.get("mixture"):
        if system.against_nothing == "harm":
            yield f"Does harm: it is worse than the mixture on {METRICS[key].title}."
        elif system.against_nothing == "trade-off":
            yield f"Not clearly better than the mixture: it gains, but at a cost in {METRICS[key].title}."
        else:
            yield "Not clearly better than the mixture."
    if "silence" in system.not_clearly_better_than:
        yield "It keeps no more of the target than silence does."
    if system.delay_spread:
        yield f"Its delay differs by item: nine in ten are from {system.delay_spread}. Each item's own is undone."
    yield from system.cautions


def held_against(one: Weakness) -> str:
    return "overall" if one.of_all else "in comparable items"


def weakness_sentence(one: Weakness) -> str:
    return (
        f"{bucket_title(one.bucket)}, {label_title(one.label)}: {METRICS[one.key].title} "
        f"{quantity(one.key, one.cell.value)}, against {quantity(one.key, one.overall.value)} {held_against(one)} "
        f"({counted(one.cell.n, 'item')}{'' if one.sure else ': thin, so it may be chance'})."
    )


def weakest_or_why_none(system: SystemReport) -> tuple[str, ...]:
    comparable = any(
        sum(any(not cell.thin for cell in cells.values()) for cells in labels.values()) > 1
        for labels in system.buckets.values()
    )
    why = (
        "No bucket is clearly worse than the rest." if comparable else "There are too few items in the buckets to tell."
    )
    return system.weakest or (why,)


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
