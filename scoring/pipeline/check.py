"""The first stage: each new output is decoded, so that every fault is named before anything is measured.

The same reading gives all that calibration needs.
"""

from functools import partial

from msgspec import Struct

from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.stems import Stems, StemsExcerpt
from rightvoice.scoring.outputs.check import read_each
from rightvoice.scoring.outputs.read import Decoded
from rightvoice.scoring.pipeline.evidence import Evidence, gather_evidence
from rightvoice.scoring.pipeline.job import ScoringJob


class Inspection(Struct, frozen=True):
    """Of an output that can be scored. Only the items that are calibrated on have `evidence`."""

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
    for item, inspection in read_each(job.inventory, new, partial(_inspect, calibrating), workers):
        store.keep(item.id, inspection, made_from[item.id])
        found[item.id] = inspection
    return found


def _inspect(calibrating: frozenset[str], item: Item, decoded: Decoded) -> Inspection:
    if item.id not in calibrating:
        return Inspection()
    if item.labels:
        excerpt = StemsExcerpt(item)
        return Inspection(gather_evidence(excerpt, excerpt.cut(decoded.at_16k())))
    return Inspection(gather_evidence(Stems(item), decoded.at_16k()))
