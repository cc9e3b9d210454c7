"""What `--with` can name. A choice is one record, and its metrics' records in the catalogue."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from rightvoice.audio import Samples
from rightvoice.errors import named
from rightvoice.scoring.optional import quality
from rightvoice.scoring.stems import Stems
from rightvoice.scoring.store.records import Tallies
from rightvoice.util.extras import require_extra


@dataclass(frozen=True)
class OptionalMetric:
    """`tally` takes the stems, the calibrated output and the system's delay in samples."""

    tally: Callable[[Stems, Samples, int], Tallies]
    extra: str | None = None


OPTIONAL_METRICS = {
    "pesq": OptionalMetric(quality.pesq_tallies, "pesq"),
    "stoi": OptionalMetric(quality.stoi_tallies, "stoi"),
    "dnsmos": OptionalMetric(quality.dnsmos_tallies, "dnsmos"),
    "similarity": OptionalMetric(quality.similarity_tallies, quality.ENCODER),
}


def chosen_metrics(lists: str | Iterable[str]) -> tuple[str, ...]:
    """The names in comma lists, each once and in a fixed order. Refuses what is unknown or not installed."""
    text = lists if isinstance(lists, str) else ",".join(lists)
    names = text.lower().replace(",", " ").split()
    for name in names:
        if extra := named(OPTIONAL_METRICS, name, "choice of --with").extra:
            require_extra(extra, f"--with {name}")
    return tuple(name for name in OPTIONAL_METRICS if name in names)
