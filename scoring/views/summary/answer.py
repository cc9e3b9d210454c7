"""Which system to pick and how sure that is, in one or two sentences."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from rightvoice.dataset.items import Build
from rightvoice.errors import counted
from rightvoice.scoring.metrics.catalogue import RANKED_BY
from rightvoice.scoring.stats.coverage import Coverage, coverage
from rightvoice.scoring.stats.intervals import THIN_ITEMS, THIN_READERS
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.views.display.numbers import interval, quantity, symbol
from rightvoice.scoring.views.report.records import Report
from rightvoice.scoring.views.summary.contest import Contest, hold
from rightvoice.scoring.views.summary.leads import WER, Lead, can_judge
from rightvoice.scoring.views.summary.phrases import RANKING_NAMES, joined, skills

_NOTHING = {"mixture": "the untouched audio", "silence": "silence"}


@dataclass(frozen=True)
class Answer:
    """`sentences` are plain text, with users' names in them. `left_out` are the systems that were not compared."""

    sentences: tuple[str, ...]
    contest: Contest
    left_out: tuple[str, ...] = ()

    @property
    def pick(self) -> str | None:
        """`None` unless the evidence shows a winner."""
        return self.contest.leader if self.contest.ending == "winner" else None


def answer(build: Build, scores: Sequence[Scores], report: Report) -> Answer:
    """Of the report's first group of systems. `scores` are those that the report was made from."""
    quick = report.build.scope == "quick"
    runs = {one.run.system: coverage(build, one, quick=quick) for one in scores if one.run.system in report.systems}
    groups = [group.systems for group in report.groups if not group.controls]
    if not groups:
        said = "There is nothing to pick yet: only controls have been scored.", "`rightvoice score` adds a system."
        return Answer(said, Contest("no systems"))
    alike = [runs[name] for name in groups[0]]
    key = next((key for key in RANKED_BY if any(can_judge(run, key) for run in alike)), None)
    entrants = [run for run in alike if key and can_judge(run, key)]
    contest = hold(build, entrants, runs.get("mixture"), key, quick=quick) if key else Contest("no metric")
    left_out = tuple(name for group in groups for name in group if name not in contest.values)
    if not any(run.items for run in alike):
        return Answer((f"No pick yet: no item of {joined(groups[0])} has a score.",), contest, left_out)
    if contest.ending == "no metric":
        said = (
            "No pick: these scores cannot show a gain over doing nothing.",
            "Score the systems and the mixture with words.",
        )
        return Answer(said, contest, left_out)
    verdict, certainty = _sentences(contest, entrants[0], report)
    if left_out and len(entrants) > 1 and contest.ending in ("winner", "no gain"):
        verdict = f"Of those scored alike, {verdict[0].lower()}{verdict[1:]}"
    return Answer(
        (f"{verdict}.", "; ".join([certainty, *_caveats(contest, left_out, report)]) + "."), contest, left_out
    )


def _sentences(contest: Contest, run: Coverage, report: Report) -> tuple[str, str]:
    leader, key, count = contest.leader or "", contest.key or "", len(contest.values)
    metric, nearest = RANKING_NAMES[key], next(iter(contest.leads.values()), None)
    gained = contest.gains.get(leader)

    if contest.ending == "partial":
        have = "has" if count == 1 else "have"
        return (
            f"No pick yet: {joined([*contest.values])} {have} no score for {len(run.missing)} of "
            f"{counted(len(run.missing) + len(run.items), 'item')}",
            "The rest may flatter a system, so score the missing ones first",
        )
    if contest.ending == "thin":
        gap = next(found.gap for found in (*contest.gains.values(), *contest.leads.values()) if found.gap.thin)
        people = "recording" if report.build.resampled == "recording" else "speaker"
        shown = nearest or gained
        return (
            f"Too little audio to pick a system: {counted(gap.n, 'item')}"
            + (f" from {counted(gap.readers, people)}" if gap.readers else "")
            + f", where it takes at least {THIN_ITEMS} from {THIN_READERS} {people}s",
            f"So far {leader} has {_against(shown)}" if shown else "Add more",
        )
    if contest.ending == "no gain":
        name = leader if gained else next(iter(contest.gains))
        gained = contest.gains[name]
        who = {1: f"{name} is not", 2: "neither system is"}.get(count, f"none of the {count} systems is")
        floor = "doing nothing" if contest.useful else f"doing nothing on {RANKING_NAMES[gained.key]}"
        if gained.over == "silence":
            floor = (
                "silence, though it beats the untouched audio" if count == 1 else "both the untouched audio and silence"
            )
        if contest.useful:
            who, floor = f"{name} leads on {metric}, but is not", "silence" if gained.over == "silence" else floor
        shortfall = f", {_too_little(count)}" if (gained.gap.low or 0) > 0 else ""
        return (
            f"No pick: {who} clearly better than {floor}",
            f"{'It' if count == 1 else f'The best, {name},'} has {_against(gained)}{shortfall} "
            f"({_range(gained, 'gain')})",
        )
    if contest.ending == "trade-off":
        rival, keys = next(iter(contest.edges.items()))
        strength = f"at {skills(contest.edges[leader])}" if leader in contest.edges else f"on {metric}"
        shown = contest.leads.get(rival) or contest.gains[leader]
        return (
            f"It depends on what you need: {leader} is clearly better {strength}, and {rival} at {skills(keys)}",
            f"Both clearly beat doing nothing, and {leader} has {_against(shown)}",
        )
    if contest.ending == "tie":
        verdict = f"No clear winner: {joined([leader, *contest.close])} are too close to call on {metric}"
        if contest.useful == [leader]:
            verdict += f", though only {leader} clearly beats doing nothing"
        if (closest := contest.leads.get(contest.close[0])) is None:
            return verdict, "They share no item that measures it"
        return verdict, f"{leader} has {_against(closest, named=False)}, {_doubt(closest, count)}"

    assert gained
    if nearest is None:
        return (
            f"{leader} is clearly better than doing nothing: it has {_against(gained)}",
            f"That is unlikely to be chance ({_range(gained, 'gain')})",
        )
    sure = f"is unlikely to be chance{f', even among {count} systems' if count > 2 else ''}"
    if contest.close:
        return (
            f"Pick {leader}: it is close to {joined(contest.close)} on {metric}, and clearly better at "
            f"{skills(contest.edges[leader])}",
            f"That {sure}, and it clearly beats doing nothing",
        )
    return (
        f"Pick {leader}: it has {_against(nearest)}{', the next best' if count > 2 else ''}",
        f"That {sure} ({_range(nearest, 'lead')}), and it clearly beats doing nothing",
    )


def _caveats(contest: Contest, left_out: Sequence[str], report: Report) -> Iterator[str]:
    leader = report.systems[contest.leader or ""]
    if contest.ending in ("winner", "trade-off", "tie") and leader.info and not leader.info.uses_sample:
        yield f"{leader.name} takes no voice sample, though, so it cannot know whose voice is wanted"
    if contest.ending == "no gain" and contest.key == WER and any(one.key != WER for one in contest.gains.values()):
        yield "score the mixture with the same recogniser to judge by words"
    if left_out:
        yield f"{joined(left_out, 2)} could not be compared with {leader.name}"


def _against(found: Lead, *, named: bool = True) -> str:
    metric = f"a {RANKING_NAMES[found.key]} of " if named else ""
    other = _NOTHING.get(found.over, found.over)
    return f"{metric}{quantity(found.key, found.own)} against {quantity(found.key, found.other)} for {other}"


def _range(found: Lead, noun: str) -> str:
    unit = symbol(found.key).replace("%", "points")
    return f"95% interval of the {noun}: {interval(found.key, found.gap)} {unit}, on {counted(found.gap.n, 'item')}"


def _doubt(found: Lead, systems: int) -> str:
    if found.own == found.other:
        return "which is no difference at all"
    if (found.gap.low or 0) <= 0:
        return f"which may be chance ({_range(found, 'lead')})"
    return f"{_too_little(systems)} ({_range(found, 'lead')})"


def _too_little(systems: int) -> str:
    """Why an interval above zero still names no winner."""
    return "which is too little to count" + (f" among {systems} systems" if systems > 1 else "")
