"""What a real recording is calibrated on."""

from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.stems import StemsExcerpt
from rightvoice.scoring.outputs.find import Source
from rightvoice.scoring.pipeline.calibration_evidence import Evidence, gather_evidence


def evidence_from_recording(item: Item, source: Source, output_digest: str) -> Evidence:
    stems = StemsExcerpt(item)
    output = stems.cut(source.read(item).at_16k())
    return gather_evidence(stems, output, output_digest)
