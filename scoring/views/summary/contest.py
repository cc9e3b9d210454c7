"""Whether the evidence names a winner among systems that were scored alike.

A winner clearly beats doing nothing, and either leads every rival on the metric that ranks them or is "better" by
`compare` than each that it does not lead. No rival that also beats doing nothing may be clearly better in any way.

Any of k systems could come first by luck, so each two-sided p-value is multiplied by k. Each of the two ways to win
then names one of k equal systems about 2.5% of the time at most.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Literal

from rightvoice.dataset.items import Build
from rightvoice.scoring.metrics.catalogue import COLLAPSE_KEY, gain
from rightvoice.scoring.stats.coverage import Coverage
from rightvoice.scoring.stats.intervals import ALPHA
from rightvoice.scoring.views.compare.records import Comparison, Finding
from rightvoice.scoring.views.compare.verdict import compare
from rightvoice.scoring.views.summary.leads import Lead, column, lead, lead_over_nothing, ranking_items

Ending = Literal["winner", "trade-off", "tie", "no gain", "thin", "partial", "no systems", "no metric"]


@dataclass(frozen=True)
class Contest:
    """`values` are of `key`, best first. `leads` are the leader's over each rival; `gains` are over doing nothing.

    `close` are the rivals that the leader does not clearly lead. `edges` has the keys of what a system is clearly
    better at: a rival than the leader in a trade-off, or a winner than those that are close.
    """

    ending: Ending
    key: str | None = None
    leader: str | None = None
    values: Mapping[str, float] = field(default_factory=dict)
    leads: Mapping[str, Lead] = field(default_factory=dict)
    gains: Mapping[str, Lead] = field(default_factory=dict)
    close: tuple[str, ...] = ()
    edges: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def useful(self) -> list[str]:
        return [name for name in self.values if name in self.gains and self.gains[name].clear]


def hold(build: Build, runs: Sequence[Coverage], mixture: Coverage | None, key: str, *, quick: bool) -> Contest:
    """Every run must have `key`."""
    count, by_name = len(runs), {run.name: run for run in runs}
    tables = {run.name: column(run, ranking_items(run), key) for run in runs}
    values = {name: table.values[0] or 0.0 for name, table in tables.items()}
    values = dict(sorted(values.items(), key=lambda pair: (-gain(key, pair[1]), pair[0])))
    gains = {run.name: found for run in runs if (found := lead_over_nothing(run, mixture, count))}
    # Buckets take most of a comparison's time, and do not decide.
    plain = replace(build, items=tuple(replace(item, buckets={}) for item in build))

    @cache
    def compared(name: str, rival: str) -> Comparison:
        return compare(plain, by_name[rival].scores, by_name[name].scores, quick=quick)

    def led_by(name: str, ending: Ending) -> Contest:
        rivals = [rival for rival in values if rival != name]
        leads = {rival: found for rival in rivals if (found := lead(tables[name], tables[rival], rival, key, count))}
        close = tuple(rival for rival in rivals if rival not in leads or not leads[rival].clear)
        return Contest(ending, key, name, values, leads, gains, close)

    first = led_by(next(iter(values)), "no gain")
    useful = first.useful
    if runs[0].missing:
        return replace(first, ending="partial")
    if not gains:
        return replace(first, ending="no metric")
    if any(found.gap.thin for found in (*gains.values(), *first.leads.values())):
        return replace(first, ending="thin")
    if not useful or useful[0] not in (first.leader, *first.close):
        return first

    best = led_by(useful[0], "tie")
    for name in (name for name in useful if name == best.leader or name in best.close):
        candidate = led_by(name, "winner")
        wins = (compared(name, rival) for rival in candidate.close)
        if not all(one.verdict == "better" and _found(one, "better", count) for one in wins):
            continue
        losses = {rival: _found(compared(name, rival), "worse") for rival in useful if rival != name}
        if edges := {rival: keys for rival, keys in losses.items() if keys}:
            if not candidate.close:
                return replace(candidate, ending="trade-off", edges=edges)
        elif candidate.close:
            return replace(candidate, edges={name: _found(compared(name, candidate.close[0]), "better", count)})
        else:
            return candidate
    for rival in (rival for rival in best.close if rival in useful):
        both = compared(useful[0], rival)
        ahead, behind = _found(both, "better", count), _found(both, "worse", count)
        if ahead and behind:
            return replace(best, ending="trade-off", edges={rival: behind, useful[0]: ahead})
    return best


def _found(comparison: Comparison, finding: Finding, systems: int = 1) -> list[str]:
    """The keys with this finding, the surest first, that keep it among so many systems."""
    cells = [*comparison.overall.items(), *(comparison.long or {}).items()]
    tests = [(cell.p_adjusted or 0.0, key) for key, cell in cells if cell.finding == finding]
    if comparison.collapses.finding == finding:
        tests.append((comparison.collapses.p_adjusted or 0.0, COLLAPSE_KEY))
    return list(dict.fromkeys(key for p_value, key in sorted(tests) if p_value * systems < ALPHA))
