"""The published set's own table: our scorings beside its shipped results, compared only where the tools are alike."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from msgspec import Struct, field
from msgspec.structs import asdict, replace

from rightvoice.dataset.items import Build, Item
from rightvoice.errors import RightVoiceError, counted, name_some
from rightvoice.scoring.judge.findings import Difference, Differences, differences, with_findings
from rightvoice.scoring.stats.intervals import Estimate, TallyTable, pool, reader_matrix, within
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.v1.measures import MEASURES, ToolKind
from rightvoice.scoring.v1.results import CONTROLS, THEIR_TOOLS, Results, own_results, shipped_names, shipped_results
from rightvoice.scoring.views.display.numbers import interval, number
from rightvoice.scoring.views.display.terminal import table_lines, wrap
from rightvoice.system_info import CONTROL_NAMES

TITLE = "The published RightVoice v1 measures"
# After a shipped system's name, where one of our scorings has that name too.
SHIPPED = "@shipped"
UNLIKE = "†"

_METRICS = [measure.metric for measure in MEASURES.values()]
_METHOD = (
    "By Crele's definitions, with no delay undone. Wrong counts other voices' words; Silent and Absent count any words "
    "while the target is so. Shipped rows are pooled from the set's own scores."
)


class V1Cell(Estimate, frozen=True):
    """`like_shipped` says whether `tool` is the one behind the shipped results.

    `against` has this value minus each shipped system's, on the items of both, where the two used the same tool.
    """

    tool: str = ""
    like_shipped: bool = True
    against: dict[str, Difference] = field(default_factory=dict)


V1Cells = dict[str, V1Cell]


@dataclass(frozen=True)
class V1Row:
    """`cells` are by the keys of `MEASURES`, and as JSON has them."""

    name: str
    shipped: bool
    cells: V1Cells

    def shown(self, key: str) -> tuple[str, str]:
        """A value with its mark, and its interval."""
        cell = self.cells.get(key, V1Cell())
        unit, mark = MEASURES[key].shown_as, "" if cell.like_shipped else UNLIKE
        return number(unit, cell.value) + mark, interval(unit, cell)


@dataclass(frozen=True)
class V1Table:
    """`findings` and `notes` are sentences."""

    rows: Sequence[V1Row]
    findings: Sequence[str]
    notes: Sequence[str]
    title: str = TITLE

    @property
    def headings(self) -> dict[str, str]:
        """Of the measures that some row has."""
        return {key: one.heading for key, one in MEASURES.items() if any(key in row.cells for row in self.rows)}


class V1Comparison(Struct, frozen=True):
    """`differences` are B minus A, for the measures that both took with the same tool."""

    a: str
    b: str
    of_a: V1Cells
    of_b: V1Cells
    differences: Differences

    def text(self) -> str:
        a, b = V1Row(self.a, False, self.of_a), V1Row(self.b, False, self.of_b)
        lines = [["", self.a, self.b, "Change", "95%", ""]]
        unlike: dict[tuple[str, str], None] = {}
        for key in (key for key in MEASURES if key in self.of_a.keys() | self.of_b.keys()):
            values = [number(MEASURES[key].shown_as, row.cells.get(key, V1Cell()).value) for row in (a, b)]
            if cell := self.differences.get(key):
                bounds = interval(MEASURES[key].shown_as, Estimate(cell.value, cell.low, cell.high), "..")
                values += [number(MEASURES[key].shown_as, cell.value, signed=True), bounds, cell.finding or "too few"]
            elif key in self.of_a.keys() & self.of_b.keys():
                unlike[self.of_a[key].tool, self.of_b[key].tool] = None
                values = [*(value + UNLIKE for value in values), "", "", ""]
            lines.append([MEASURES[key].heading, *values, *[""] * (5 - len(values))])
        notes = [f"{UNLIKE} Not compared: {self.a} used {of_a}, and {self.b} used {of_b}." for of_a, of_b in unlike]
        title = f"{TITLE}: {self.b} against {self.a}"
        return "\n".join([wrap(title), *(line.rstrip() for line in table_lines(lines, gap=2)), *map(wrap, notes)])


def v1_table(build: Build, scores: Sequence[Scores], *, quick: bool) -> V1Table | None:
    """`None` for a set with neither shipped results nor scorings on their measures."""
    items = build.select(quick=quick)
    own = [results for one in scores if one.run.signature.build_id == build.id and (results := own_results(one))]
    shipped, notes = {}, [_METHOD]
    for shown, name in _shipped_names(build, scores).items():
        try:
            shipped[shown] = shipped_results(build, name)
        except RightVoiceError as error:
            notes.append(f"{name} is left out. {error}")
    if not own and not shipped:
        return None
    tools = _shipped_tools(list(shipped.values()))
    rivals = {shown: one for shown, one in shipped.items() if one.name not in CONTROLS}
    rows, findings = [], []
    for one in own:
        compared = {} if one.name in CONTROL_NAMES else {name: _paired(rivals[name], one, items) for name in rivals}
        rows.append(V1Row(one.name, False, _cells(one, items, tools, compared)))
        findings += [_in_words(one.name, name, found) for name, found in compared.items() if found]
        findings += (
            _agreement(one, their, items) for their in shipped.values() if CONTROLS.get(their.name) == one.name
        )
    rows += [V1Row(shown, True, _cells(one, items, tools, {})) for shown, one in shipped.items()]
    for row, one in zip(rows, (*own, *shipped.values()), strict=True):
        if (count := sum(item.id in one.tallies for item in items)) < len(items):
            notes.append(f"{row.name} has {count:,} of the {counted(len(items), 'item')}.")
    lacking = [one.run.system for one in scores if one.run.signature.recogniser is None]
    if lacking := [name for name in lacking if name not in CONTROL_NAMES]:
        notes.append(f"Scored without words, and so not in this table: {name_some(lacking)}.")
    return V1Table(rows, [finding for finding in findings if finding], [*notes, *_unlike_notes(rows, tools)])


def is_shipped(build: Build, name: str) -> bool:
    return name.removesuffix(SHIPPED) in shipped_names(build)


def compare_v1(build: Build, a: Scores | str, b: Scores | str, *, quick: bool) -> V1Comparison | None:
    """A name stands for that shipped system. `None` if one of the two has none of these measures."""
    of_a, of_b = (
        shipped_results(build, side.removesuffix(SHIPPED)) if isinstance(side, str) else own_results(side)
        for side in (a, b)
    )
    if of_a is None or of_b is None:
        return None
    items = [item for item in build.select(quick=quick) if item.id in of_a.tallies and item.id in of_b.tallies]
    shipped = []
    for name in shipped_names(build):
        with suppress(RightVoiceError):
            shipped.append(shipped_results(build, name))
    names = [side if isinstance(side, str) else side.run.system for side in (a, b)]
    cells = [_cells(one, items, _shipped_tools(shipped), {}) for one in (of_a, of_b)]
    return V1Comparison(names[0], names[1], cells[0], cells[1], _paired(of_a, of_b, items))


def _shipped_names(build: Build, scores: Sequence[Scores]) -> dict[str, str]:
    taken = {one.run.system for one in scores}
    return {name + SHIPPED * (name in taken): name for name in shipped_names(build)}


def _shipped_tools(shipped: Sequence[Results]) -> dict[ToolKind, str]:
    """Those that most of them used."""
    return {
        kind: max((counts := Counter(one.tools[kind] for one in shipped)), key=counts.__getitem__, default=usual)
        for kind, usual in THEIR_TOOLS.items()
    }


def _table(results: Results, items: Sequence[Item]) -> TallyTable:
    rows = [[results.tallies.get(item.id, {}).get(key, (0, 0)) for key in MEASURES] for item in items]
    tallies = np.array(rows, dtype=np.float64).reshape(len(items), len(MEASURES), 2)
    return TallyTable(tallies[..., 0], tallies[..., 1], reader_matrix([item.clusters for item in items]))


def _cells(
    results: Results, items: Sequence[Item], tools: Mapping[ToolKind, str], compared: Mapping[str, Differences]
) -> V1Cells:
    estimates = pool(_table(results, items), [metric.unit for metric in _METRICS])
    estimates = [within(metric.limits, one) for metric, one in zip(_METRICS, estimates, strict=True)]
    return {
        key: V1Cell(
            **asdict(replace(estimate, **_scaled(key, estimate))),
            tool=results.tools[measure.tool],
            like_shipped=results.tools[measure.tool] == tools[measure.tool],
            against={name: found[key] for name, found in compared.items() if key in found},
        )
        for (key, measure), estimate in zip(MEASURES.items(), estimates, strict=True)
        if estimate.value is not None
    }


def _paired(a: Results, b: Results, items: Sequence[Item]) -> Differences:
    """B against A, on the measures that they took with the same tool."""
    found = differences(_table(a, items), _table(b, items), _METRICS)
    alike = {key: cell for key, cell in found.items() if cell.n and _alike(a, b, key)}
    (judged,), _ = with_findings([alike], _METRICS)
    return {key: replace(cell, **_scaled(key, cell)) for key, cell in judged.items()}


def _alike(a: Results, b: Results, key: str) -> bool:
    return a.tools[MEASURES[key].tool] == b.tools[MEASURES[key].tool]


def _scaled(key: str, cell: Estimate | Difference) -> dict[str, float]:
    values = {name: getattr(cell, name, None) for name in ("a", "b", "value", "low", "high")}
    return {name: round(value * MEASURES[key].scale, 9) for name, value in values.items() if value is not None}


def _in_words(name: str, rival: str, found: Differences) -> str:
    parts = []
    for finding, words in (("better", "better at"), ("worse", "worse at"), ("unclear", "not clearly apart in")):
        cells = [(key, cell) for key, cell in found.items() if (cell.finding or "unclear") == finding]
        if cells:
            parts.append(f"{words} {', '.join(_both(key, cell) for key, cell in cells)}")
    return f"{name} against {rival}: {'; '.join(parts)}."


def _both(key: str, cell: Difference, more: str = "") -> str:
    measure = MEASURES[key]
    own, other = (number(measure.shown_as, value) for value in (cell.b, cell.a))
    return f"{measure.metric.title} ({own} against {other}{more})"


def _agreement(own: Results, theirs: Results, items: Sequence[Item]) -> str:
    """The same audio went through both scorers, so whatever differs is the scorers'."""
    parts = []
    for key, cell in _paired(theirs, own, items).items():
        tallies = ([one.tallies.get(item.id, {}).get(key) for one in (own, theirs)] for item in items)
        pairs = [(a, b) for a, b in tallies if a and b and a[1] and b[1]]
        near = sum(abs(a[0] / a[1] - b[0] / b[1]) < (MEASURES[key].metric.margin or 0) for a, b in pairs)
        parts.append(_both(key, cell, f"; {near:,} of {counted(len(pairs), 'item')} agree"))
    return f"How far our {own.name} agrees with their {theirs.name}: {', '.join(parts)}." if parts else ""


def _unlike_notes(rows: Sequence[V1Row], tools: Mapping[ToolKind, str]) -> Iterator[str]:
    unlike = {
        f"{cell.tool} in place of {tools[MEASURES[key].tool]}": None
        for row in rows
        for key, cell in row.cells.items()
        if not cell.like_shipped
    }
    if unlike:
        yield (
            f"{UNLIKE} Measured with other tools than the shipped results, and not compared with them: "
            f"{'; '.join(unlike)}. `rightvoice score --protocol v1` uses theirs."
        )
