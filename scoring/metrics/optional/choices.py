"""What `--with` can name. A choice is one record, and its metrics' records in the catalogue."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rightvoice.audio import Samples
from rightvoice.errors import named
from rightvoice.scoring.metrics.catalogue import TURNS
from rightvoice.scoring.metrics.optional import quality
from rightvoice.scoring.metrics.stems import Stems
from rightvoice.scoring.store.records import ItemScore, Tallies
from rightvoice.util.extras import require_extra


@dataclass(frozen=True)
class OptionalMetric:
    """`tally` takes the stems, the calibrated output and the system's delay in samples."""

    tally: Callable[[Stems, Samples, int], Tallies]
    extra: str | None = None

    def score(self, stems: Stems, output: Samples, delay_samples: int) -> ItemScore:
        return ItemScore(id=stems.item.id, output_digest="", tallies=self.tally(stems, output, delay_samples))


OPTIONAL_METRICS = {
    "pesq": OptionalMetric(quality.pesq_tallies, "pesq"),
    "stoi": OptionalMetric(quality.stoi_tallies, "stoi"),
    "dnsmos": OptionalMetric(quality.dnsmos_tallies, "dnsmos"),
    "similarity": OptionalMetric(quality.similarity_tallies, quality.ENCODER),
    "similarity-campplus": OptionalMetric(quality.campplus_tallies),
}


def chosen_metrics(lists: str | Iterable[str]) -> tuple[str, ...]:
    """The names in comma lists, each once and in a fixed order. Refuses what is unknown or not installed."""
    text = lists if isinstance(lists, str) else ",".join(lists)
    names = text.lower().replace(",", " ").split()
    extras = {name: one.extra for name, one in OPTIONAL_METRICS.items()} | {TURNS: None}
    for name in names:
        if extra := named(extras, name, "choice of --with"):
            require_extra(extra, f"--with {name}")
    return tuple(name for name in extras if name in names)
