"""`summary.html`: the answer and the figures behind it, on one page, for someone who has not read the docs."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from os.path import commonprefix

from rightvoice.dataset.buckets import BUCKETS, bucket_title, label_title
from rightvoice.dataset.items import Build
from rightvoice.errors import counted
from rightvoice.scoring.judge.weaknesses import Weakness
from rightvoice.scoring.metrics.catalogue import METRICS, QUESTIONS
from rightvoice.scoring.stats.intervals import WINDOWS_PER_MIN, Estimate
from rightvoice.scoring.views.display.html import render
from rightvoice.scoring.views.display.numbers import interval, quantity
from rightvoice.scoring.views.report import added
from rightvoice.scoring.views.report.notes import held_against
from rightvoice.scoring.views.report.records import Report, SystemReport

# As many as fit on a page; and as many as fit with room to spare.
MOST_SYSTEMS = 12
FEW_SYSTEMS = 4
LONGEST_NAME = 44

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
    "added": {"talker": "someone talks nearby", "tv": "a TV is on", "noise": "there is noise"},
    "first_voice": {"other": "the other voice starts first"},
}
_BY_BUCKET = {
    "overlap": "voices overlap {} of the time",
    "snr": "the signal-to-noise ratio is {}",
    "rt60": "the room rings for {}",
    "codec": "the codec is {}",
    "packet_loss": "packet loss is {}",
    "sample_length": "the voice sample lasts {}",
    "added_level": "the added sound is at {}",
}


@dataclass(frozen=True)
class SummaryRow:
    """`figures` are each a value and its interval. `costs` are latency, CPU and memory: `None` where not measured."""

    system: SystemReport
    standing: str
    figures: list[tuple[str, str]]
    costs: list[str | None]
    remarks: list[str]


def summary_page(build: Build, report: Report) -> str:
    shown = {one.name for one in sorted(report.entrants, key=lambda one: one.name != report.pick)[:MOST_SYSTEMS]}
    systems = [system for system in report.entrants if system.name in shown]
    keys, crowded = _columns(systems), len(systems) > FEW_SYSTEMS
    mixture = report.systems.get("mixture")
    if not systems or (mixture and mixture.words not in (None, *(system.words for system in systems[:1]))):
        mixture = None

    def row(system: SystemReport) -> SummaryRow:
        worst = [_worst_when(one) for one in system.weaknesses[:1]]
        remarks = [*islice(_faults(system), (1 if crowded else 3) + (not worst)), *worst]
        figures = [_figure(key, system.figures[key]) for key in keys]
        return SummaryRow(system, _standing(system, alone=len(report.entrants) == 1), figures, _costs(system), remarks)

    short = _short_names(list(report.systems))
    any_name = re.compile("|".join(map(re.escape, sorted(short, key=len, reverse=True))) or "(?!)")

    def shortened(sentence: str) -> str:
        return any_name.sub(lambda name: short[name[0]], sentence)

    return render(
        "summary.html",
        report=report,
        build=report.build,
        sentences=list(map(shortened, report.answer)),
        shortened=shortened,
        added=report.supplements.get(added.TITLE),
        added_title=added.TITLE,
        keys=keys,
        questions=Counter(METRICS[key].question for key in keys),
        titles=QUESTIONS,
        rows=list(map(row, systems)),
        nothing=row(mixture) if mixture else None,
        crowded=crowded,
        short=short,
        test_set=_test_set(build, report, quick=(systems[0].scope if systems else report.build.scope) == "quick"),
    )


def _columns(systems: Sequence[SystemReport]) -> list[str]:
    """By question. A metric of words gives way to its stand-in unless every system that was compared has it."""
    compared = [system.figures for system in systems if system.standing != "not compared"]
    plain = [key for question in QUESTIONS for key, one in METRICS.items() if one.plain and one.question == question]
    shown = [key for key in plain if any(figures[key].n for figures in compared)]
    for key in list(shown):
        if (preferred := METRICS[key].stands_in_for) in shown:
            shown.remove(key if all(figures[preferred].n for figures in compared) else preferred)
    return shown


def _standing(system: SystemReport, *, alone: bool) -> str:
    if system.standing == "not compared":
        why = "items missing" if system.partial else "fewer items" if "quick" in system.caveats else "scored otherwise"
        return f"Not compared: {why}"
    return "Beats doing nothing" if alone and system.standing == "pick" else (system.standing or "").capitalize()


def _figure(key: str, cell: Estimate) -> tuple[str, str]:
    if cell.value is None:
        return "", ""
    unit = key
    if METRICS[key].unit == "windows_per_min":
        # Every window of the other voices' speech that leaks is one event, so this is the share of them.
        value, low, high = (None if one is None else one / WINDOWS_PER_MIN for one in (cell.value, cell.low, cell.high))
        unit, cell = "share", Estimate(value, low, high, thin=cell.thin)
    text = quantity(unit, cell.value) + "/min" * (METRICS[key].unit == "per_min") + "†" * cell.thin
    return text, interval(unit, cell, brief=True) if cell.low != cell.high else ""


def _costs(system: SystemReport) -> list[str | None]:
    latency, info = system.latency_ms, system.info
    cpu, memory = (info.cpu_real_time_factor, info.peak_memory_mb) if info else (None, None)
    return [
        None if latency is None else f"{latency:,.0f} ms",
        None if cpu is None else "<0.1%" if cpu < 0.001 else f"{100 * cpu:,.{int(cpu < 0.1)}f}%",
        None if memory is None else f"{memory:,.0f} MB",
    ]


def _faults(system: SystemReport) -> Iterator[str]:
    """What it gets outright wrong, the gravest first."""
    if system.missing:
        yield f"No score for {len(system.missing)} of {counted(system.items + len(system.missing), 'item')}."
    if system.info and (times := system.info.frame_times) and times.missed_deadline_rate:
        late = quantity("share", times.missed_deadline_rate) if times.missed_deadline_rate >= 0.001 else "under 0.1%"
        yield f"Late with {late} of its {times.frame_ms:g} ms frames (worst: {times.worst_ms:.0f} ms)."
    counts = {"Mutes the wanted speaker": "muted_rate", "Follows the wrong speaker": "confusion_rate"}
    for fault, key in sorted(counts.items(), key=lambda one: -(system.figures[one[1]].value or 0)):
        cell = system.figures[key]
        if failed := round((cell.value or 0) * cell.n):
            yield f"{fault} in {failed} of {counted(cell.n, 'item')}."


def _worst_when(one: Weakness) -> str:
    if one.bucket in _BY_BUCKET and one.label not in ("none", "no background"):
        condition = _BY_BUCKET[one.bucket].format(label_title(one.label))
    else:
        general = f"“{bucket_title(one.bucket)[:32]}” is {label_title(one.label)[:24]}"
        condition = _BY_LABEL.get(one.bucket, {}).get(one.label, general)
    metric = METRICS[one.key]
    name = metric.plain.heading.lower() if metric.plain else metric.title
    value, overall = (_figure(one.key, cell)[0].removesuffix("†") for cell in (one.cell, one.overall))
    items = counted(one.cell.n, "item") if one.sure else f"only {counted(one.cell.n, 'item')}, so it may be chance"
    return f"Worst when {condition}: {name} {value}, against {overall} {held_against(one)} ({items})."


def _test_set(build: Build, report: Report, *, quick: bool) -> str:
    """Of the items that the page's figures rest on."""
    chosen = build.select(quick=quick)
    items = [item for item in chosen if item.kind == ("clip" if report.build.clips else "long")]
    minutes = sum(item.duration_s for item in items) / 60
    length = f"{minutes / 60:.1f} hours" if minutes >= 90 else counted(max(round(minutes), 1), "minute")
    size = f"{counted(len(items), 'item')} ({length})"
    if readers := report.build.readers:
        size += f" from {counted(readers, 'speaker' if build.resampled == 'reader' else build.resampled)}"
    task = "A system is given a sample of one person's voice and must keep only that voice."
    return f"{task} There are {size}. {build.origin}"


def _short_names(names: Sequence[str]) -> dict[str, str]:
    """Each name cut to fit. Names that would then be alike keep the part where they differ.

    >>> list(_short_names(["net", *(f"{'a' * 40}-v{n}-{'z' * 40}" for n in (1, 2))]).values())
    ['net', 'aaaaaaaaaaaaaa…aaaa-v1-zzzzzz…zzzzzzzzzzzzzz', 'aaaaaaaaaaaaaa…aaaa-v2-zzzzzz…zzzzzzzzzzzzzz']
    """
    half, third = LONGEST_NAME // 2, (LONGEST_NAME - 2) // 3
    cut = {name: name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}" for name in names}
    short: dict[str, str] = {}
    for name in names:
        text = cut[name]
        if twins := [other for other in names if other != name and cut[other] == text]:
            start = max(max(len(commonprefix([name, twin])) for twin in twins) - third // 2 + 1, 0)  # noqa: RUF071
            text = f"{name[:third]}…{name[start : start + third]}…{name[-third:]}"
        short[name] = f"{text} ({len(short) + 1})" if text in short.values() else text
    return short
