"""The first stage: each new output is decoded, so that every fault is named before anything is measured.

The same reading gives the output's own delay, and what it says about the system's gain.
"""

from collections.abc import Container
from functools import partial

from msgspec import Struct

from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.stems import StemsExcerpt
from rightvoice.scoring.outputs.check import read_each
from rightvoice.scoring.outputs.read import Decoded
from rightvoice.scoring.pipeline.delay import Delay, find_delay
from rightvoice.scoring.pipeline.evidence import Evidence, gather_evidence
from rightvoice.scoring.pipeline.job import ScoringJob


class Inspection(Struct, frozen=True):
    """Of an output that can be scored. Only the items that are calibrated on have `evidence`."""

    delay: Delay | None = None
    evidence: Evidence | None = None


def check(job: ScoringJob) -> dict[str, Inspection]:
    """By item id. A control is made here, and needs no check."""
    if job.control:
        return {}
    store, calibrating = job.store("inspections"), frozenset(item.id for item in job.calibrating)
    items = list({item.id: item for item in (*job.share, *job.calibrating)}.values())
    made_from = {item.id: job.made_from(item.id, item.id in calibrating) for item in job.with_output(items)}
    found = {key: kept for key, made in made_from.items() if (kept := store.find(key, Inspection, made))}
    new = [item for item in items if item.id not in found]
    workers = job.workers.if_worth_starting(sum(item.duration_s for item in new) / 2)
    for item, inspection in read_each(job.inventory, new, partial(inspect, calibrating=calibrating), workers):
        store.keep(item.id, inspection, made_from[item.id])
        found[item.id] = inspection
    return found


def inspect(item: Item, decoded: Decoded, calibrating: Container[str] = ()) -> Inspection:
    stems = StemsExcerpt(item)
    output = stems.cut(decoded.at_16k())
    delay = find_delay(output, stems.mixture, stems.audio("target"))
    if item.id not in calibrating:
        return Inspection(delay)
    return Inspection(delay, gather_evidence(stems, output, delay.samples if delay else 0))
