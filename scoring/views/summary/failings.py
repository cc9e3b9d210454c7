"""Where a system fails, in short sentences: what it gets outright wrong, and the condition that it does worst in."""

from collections.abc import Iterator

from rightvoice.dataset.buckets import BUCKETS, NOT_APPLICABLE, bucket_title, label_title
from rightvoice.errors import counted
from rightvoice.scoring.metrics.catalogue import gain
from rightvoice.scoring.stats.intervals import FEWEST_ITEMS
from rightvoice.scoring.stats.units import Estimates
from rightvoice.scoring.views.display.numbers import quantity
from rightvoice.scoring.views.report.records import SystemReport

_LEVELS = ("much louder", "louder", "as loud", "quieter", "much quieter")
# The conditions that a buyer can recognise in their own calls. Each follows "when".
_BY_LABEL = {
    "target_to_partner": {
        label: f"the other voice is {level}"
        for label, level in zip(BUCKETS["target_to_partner"].labels, _LEVELS, strict=True)
    },
    "capture": {
        "target_near": "the wanted speaker is the nearer one",
        "target_far": "the wanted speaker is the farther one",
        "table": "both sit round a table",
        "call": "both are on a call",
    },
    "bystander": {"tv": "a TV is on", "phone": "a speakerphone is on", "echo": "the agent's voice echoes back"},
    "background": {"music": "music plays", "noise and music": "there is noise and music"},
    "sample_kind": {"noisy": "the voice sample is noisy", "phone": "the voice sample came by phone"},
    "sex_pairing": {"same": "both speakers are of one sex"},
    "target_sex": {"female": "the wanted speaker is a woman", "male": "the wanted speaker is a man"},
    "clipping": {"clipped": "the audio clips"},
}
_BY_BUCKET = {
    "overlap": "voices overlap {} of the time",
    "snr": "the signal-to-noise ratio is {}",
    "rt60": "the room rings for {}",
    "codec": "the codec is {}",
    "packet_loss": "packet loss is {}",
    "sample_length": "the voice sample lasts {}",
}
_NO_CONDITION = (NOT_APPLICABLE, "none", "no background")


def figures_of(system: SystemReport) -> Estimates:
    """Of clips; or of long files, where the set has nothing else."""
    return system.long.overall if system.long and not system.buckets.get("duration", {}).get("clip") else system.overall


def faults(system: SystemReport) -> Iterator[str]:
    """The gravest first."""
    figures = figures_of(system)
    if system.missing:
        yield f"No score for {len(system.missing)} of {counted(system.items + len(system.missing), 'item')}."
    if system.info and not system.info.uses_sample:
        yield "Takes no voice sample, so cannot know who is wanted."
    if system.info and (times := system.info.frame_times) and times.missed_deadline_rate:
        late = quantity("share", times.missed_deadline_rate) if times.missed_deadline_rate >= 0.001 else "under 0.1%"
        yield f"Late with {late} of its {times.frame_ms:g} ms frames (worst: {times.worst_ms:.0f} ms)."
    muted, confused, silent = (figures[key] for key in ("muted_rate", "confusion_rate", "absent_silent_rate"))
    # Losing the caller is graver than passing a stranger, unless it is rare.
    counts = (
        ("Mutes the wanted speaker in {}.", muted.value, muted.n, 20),
        ("Follows the wrong speaker in {}.", confused.value, confused.n, 20),
        ("Lets others through in {} where the wanted speaker is absent.", 1 - (silent.value or 0), silent.n, 1),
    )
    for sentence, share, count, _ in sorted(counts, key=lambda one: -(one[1] or 0) * one[3]):
        if failed := round((share or 0) * count):
            yield sentence.format(f"{failed} of {counted(count, 'item')}")


def worst_condition(system: SystemReport, key: str) -> str | None:
    """By the value alone, so its count of items goes with it."""
    overall = figures_of(system)[key].value
    cells = [
        (cells[key], condition)
        for bucket, labels in system.buckets.items()
        for label, cells in labels.items()
        if (condition := _condition(bucket, label)) and cells[key].n >= FEWEST_ITEMS
    ]
    cell, condition = min(cells, key=lambda one: gain(key, one[0].value), default=(None, ""))
    if cell is None or gain(key, cell.value) >= gain(key, overall):
        return None
    return f"Worst when {condition}: {quantity(key, cell.value)} ({'only ' * cell.thin}{counted(cell.n, 'item')})."


def _condition(bucket: str, label: str) -> str | None:
    if label in _NO_CONDITION:
        return None
    if bucket in _BY_BUCKET:
        return _BY_BUCKET[bucket].format(label_title(label))
    if bucket in BUCKETS:
        return _BY_LABEL.get(bucket, {}).get(label)
    return f"{bucket_title(bucket)[:24]} is {label[:24]}"
