"""The summary's table, as text and positions that its template only has to place."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from rightvoice.scoring.metrics.catalogue import RANKED_BY
from rightvoice.scoring.stats.intervals import WINDOWS_PER_MIN, Estimate
from rightvoice.scoring.views.display.numbers import interval, quantity
from rightvoice.scoring.views.report.records import Report, SystemReport
from rightvoice.scoring.views.summary.answer import Answer
from rightvoice.scoring.views.summary.failings import faults, figures_of, worst_condition

# As many as fit on a page; and as many as fit with room to spare.
MOST_SYSTEMS = 12
FEW_SYSTEMS = 5
# Of each, the first that the leading system has is a column.
_COLUMNS = (
    ("wrong_voice_rate", "leak_events_per_min"),
    ("target_lost_rate",),
    ("false_barge_ins_per_min",),
    ("missed_turn_rate",),
)


@dataclass(frozen=True)
class Whisker:
    """A value and its interval, each as a share of the axis."""

    low: float
    value: float
    high: float


@dataclass(frozen=True)
class SheetRow:
    """`tone` is the style of its `standing`. `costs` are latency, CPU and memory: `None` where not measured."""

    name: str
    standing: str
    tone: str
    score: str
    interval: str
    whisker: Whisker | None
    figures: list[str]
    costs: list[str | None]
    failings: list[str]


@dataclass(frozen=True)
class Sheet:
    """`key` ranks the rows, and `keys` are the other columns. `nothing` is the mixture's row."""

    key: str
    keys: list[str]
    rows: list[SheetRow]
    nothing: SheetRow | None
    not_shown: int


def make_sheet(report: Report, answer: Answer) -> Sheet | None:
    """`None` if there are only controls."""
    contest = answer.contest
    names = sorted([*contest.values, *answer.left_out], key=lambda name: name != contest.leader)
    systems = [report.systems[name] for name in names[:MOST_SYSTEMS]]
    if not systems:
        return None
    key = contest.key or _first_defined(systems, RANKED_BY) or RANKED_BY[-1]
    keys = [found for choices in _COLUMNS if (found := _first_defined(systems, choices))]
    mixture = report.systems.get("mixture")
    if mixture and mixture.recogniser not in (None, systems[0].recogniser):
        mixture = None
    drawn = [one for one in (*systems, mixture) if one and (one.control or one.name in contest.values)]
    ends = [end for one in drawn for end in _ends(figures_of(one)[key])]

    def row(system: SystemReport) -> SheetRow:
        figures = figures_of(system)
        standing, tone = ("the untouched audio", "nothing") if system.control else _standing(system, answer)
        places = [(end - min(ends)) / (max(ends) - min(ends) or 1) for end in _ends(figures[key]) if system in drawn]
        worst = worst_condition(system, key)
        failings = [*islice(faults(system), (3 if len(systems) <= FEW_SYSTEMS else 1) + (not worst)), worst]
        return SheetRow(
            name=system.name,
            standing=standing,
            tone=tone,
            score=_figure(key, figures[key]),
            interval=interval(key, figures[key]) if figures[key].low != figures[key].high else "",
            whisker=Whisker(*places) if places else None,
            figures=[_figure(other, figures[other]) for other in keys],
            costs=_costs(system),
            failings=[sentence for sentence in failings if sentence],
        )

    rows = [row(system) for system in systems]
    return Sheet(key, keys, rows, row(mixture) if mixture else None, len(names) - len(systems))


def _first_defined(systems: Sequence[SystemReport], keys: Sequence[str]) -> str | None:
    tables = [figures_of(system) for system in systems]
    return next((key for table in tables for key in keys if key in table and table[key].n), None)


def _ends(cell: Estimate) -> list[float]:
    if cell.value is None:
        return []
    return [cell.value if end is None else end for end in (cell.low, cell.value, cell.high)]


def _standing(system: SystemReport, answer: Answer) -> tuple[str, str]:
    contest, name = answer.contest, system.name
    if name in answer.left_out:
        why = {"partial": "items missing", "quick": "fewer items", "no words": "no word scores"}
        return f"Not compared: {next((why[one] for one in system.caveats if one in why), 'scored otherwise')}", "apart"
    if contest.ending in ("thin", "partial", "no metric"):
        return "Too early to say", "plain"
    if name == answer.pick:
        return "Pick" if len(contest.values) > 1 else "Beats doing nothing", "pick"
    if name not in contest.useful:
        over_silence = name in contest.gains and contest.gains[name].over == "silence"
        return "No gain over silence" if over_silence else "No clear gain", "warn"
    if contest.ending == "trade-off" and (name == contest.leader or name in contest.edges):
        return "A trade-off", "close"
    if name == contest.leader or (name in contest.close and not answer.pick):
        return "In the running", "close"
    return "Behind", "plain"


def _figure(key: str, cell: Estimate) -> str:
    if cell.value is None:
        return ""
    # Every window of the other voices' speech that leaks is one event, so this is the share of them.
    text = (
        quantity("share", cell.value / WINDOWS_PER_MIN) if key == "leak_events_per_min" else quantity(key, cell.value)
    )
    return text + "†" * cell.thin


def _costs(system: SystemReport) -> list[str | None]:
    latency, info = system.latency_ms, system.info
    cpu, memory = (info.cpu_real_time_factor, info.peak_memory_mb) if info else (None, None)
    return [
        None if latency is None else f"{latency:,.0f} ms",
        None if cpu is None else "<0.1%" if cpu < 0.001 else f"{100 * cpu:,.{int(cpu < 0.1)}f}%",
        None if memory is None else f"{memory:,.0f} MB",
    ]
