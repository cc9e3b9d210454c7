"""The judge's ranking in sentences: which system to pick, or who is in the running and what each costs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, islice

from rightvoice.errors import counted
from rightvoice.scoring.judge.paired import Change, Paired
from rightvoice.scoring.judge.ranking import BEATS_NOTHING, Lead, Ranking, costs
from rightvoice.scoring.metrics.catalogue import COLUMNS, HEADLINE, METRICS, QUESTIONS, TURN_KEYS
from rightvoice.scoring.stats.intervals import THIN_ITEMS, THIN_READERS, Estimate
from rightvoice.scoring.views.display.numbers import interval, quantity, symbol
from rightvoice.scoring.views.display.wording import joined
from rightvoice.scoring.views.report.columns import HEADINGS
from rightvoice.scoring.views.report.records import Outcome

NO_SYSTEMS = ("There is nothing to pick yet: there are scores of controls only.", "`rightvoice score` adds a system.")
# More systems than this are named, but get no sentence of their own.
MOST_DESCRIBED = 3
_STEADY = "avoiding outright failures"


def answer(ranking: Ranking, resampled: str) -> Iterator[str]:
    """Plain text, with users' names in it. The first sentence can stand alone."""
    order = ranking.order
    if ranking.partial:
        run = ranking.runs[order[0]]
        total = counted(len(run.missing) + len(run.items), "item")
        yield f"No pick yet: {joined(order)} {_has(order)} no score for {len(run.missing)} of {total}."
        yield "The rest may flatter a system, so score the missing ones first."
    elif not ranking.effects:
        yield "No pick: there are no scores of the mixture to hold the systems against."
        yield "`rightvoice score --system mixture` makes them."
    elif ranking.thin:
        yield _too_little(ranking, resampled)
        yield f"So far, against doing nothing, {order[0]} takes {_moves(_main(ranking.against_nothing[order[0]]))}."
    elif not ranking.rivals:
        yield from _none_is_useful(ranking)
    else:
        yield from _picked(ranking, ranking.pick) if ranking.pick else _not_picked(ranking)
        if harmful := [name for name in order if ranking.effects.get(name) == "harm"]:
            yield _out_of_the_running(ranking, harmful)


def answer_by_metric(
    ranking: Ranking, lead: Lead, values: Mapping[str, float], outcomes: Sequence[Outcome]
) -> Iterator[str]:
    """For `--pick`. `values` are of the systems that meet the requirements."""
    heading, name, tried = HEADINGS[lead.key], lead.name, len(ranking.runs)
    required = " and ".join(dict.fromkeys(one.requirement for one in outcomes))
    if lead.closest is None:
        yield f"Pick {name}: " + (f"it alone meets {required}." if required else "there is no other.")
        yield f"{heading.title}: {heading.quantity(values[name])}."
    else:
        figure = f"{_noun(lead.key)}, {heading.quantity(values[name])}"
        among = f"the {len(values)} that meet {required}" if required else f"the {len(values)} systems"
        yield f"Pick {name}: of {among}, it has the {'highest' if heading.better == 'higher' else 'lowest'} {figure}."
        over = f"Its lead over {lead.closest} ({heading.quantity(values[lead.closest])})"
        spread = _spread(lead)
        if not lead.close:
            yield f"{over} is clear{f', even among {tried} tried' * (tried > 2)}{spread}."
        else:
            why = "cannot be tested" if not spread else "is not clear" + f" among {tried} tried" * (tried > 2)
            yield f"{over} {why}, so either may be the better{spread}."
    yield from _ruled_out_for_want_of_items(outcomes)
    if ahead := [other for other in values if other in ranking.behind[name]]:
        yield f"On the deciding metrics as a whole, it is behind {joined(ahead)}."
    if name in ranking.effects:
        yield against_nothing(ranking, name)


def none_meets(outcomes: Sequence[Outcome]) -> Iterator[str]:
    yield f"No pick: no system meets {' and '.join(dict.fromkeys(one.requirement for one in outcomes))}."
    yield from _ruled_out_for_want_of_items(outcomes)


def _ruled_out_for_want_of_items(outcomes: Sequence[Outcome]) -> Iterator[str]:
    failing = {one.system for one in outcomes if not one.met_by_value}
    if nearly := list(dict.fromkeys(one.system for one in outcomes if not one.met and one.system not in failing)):
        yield (
            f"The values of {joined(nearly)} are within the budget, but on too few items to show it. "
            "--on-value judges the values."
        )


def against_nothing(ranking: Ranking, name: str) -> str:
    """The trade that a system offers, in numbers."""
    paired, effect = ranking.against_nothing[name], ranking.effects[name]
    # Whatever removes sound leaves the recogniser less to get wrong, so fewer invented words are no news beside a gain.
    better = [one for one in paired.found("better") if one.key != "invented_per_min"] or paired.found("better")
    # Whoever scored turn-taking is choosing for live calls.
    in_turns = [change for change in better if change.key in TURN_KEYS and change not in _telling(better)]
    gains, losses = _moves([*_telling(better), *in_turns[:1]]), _moves(_costs(paired))
    failures = f"items that fail outright from {len(paired.collapses.recovered)} to {len(paired.collapses.collapsed)}"
    gains = gains or failures * (paired.collapses.finding == "better")
    losses = losses or failures * (paired.collapses.finding == "worse")
    if effect == "harm":
        return f"Against doing nothing, {name} does harm: it takes {losses}{f', for {gains}' if gains else ''}."
    if effect == "no clear gain":
        return f"{name} is not clearly better than doing nothing: it takes {_moves(_main(paired))}."
    cost = f" In return, it takes {losses}." if losses else ""
    if effect == "trade-off":
        return f"Against doing nothing, {name} is a trade-off: it takes {gains}.{cost}"
    how = "is clearly better than doing nothing" if effect == "better" else "beats doing nothing at a small cost"
    return f"{name} {how}: it takes {gains}.{cost}"


def _too_little(ranking: Ranking, resampled: str) -> str:
    cell = max(next(one for one in ranking.against_nothing.values() if one.thin).main.values(), key=lambda one: one.n)
    people = "speaker" if resampled == "reader" else resampled
    return (
        f"Too little audio to pick a system: {counted(cell.n, 'item')}"
        + (f" from {counted(cell.readers, people)}" if cell.readers else "")
        + f", where it takes at least {THIN_ITEMS} from {THIN_READERS} {people}s."
    )


def _none_is_useful(ranking: Ranking) -> Iterator[str]:
    order, harms = ranking.order, set(ranking.effects.values()) == {"harm"}
    if len(order) == 1:
        yield f"No pick: {order[0]} {'does harm' if harms else 'is not clearly better than doing nothing'}."
    elif harms:
        yield f"No pick: each of the {len(order)} systems does harm."
    else:
        yield f"No pick: none of the {len(order)} systems is clearly better than doing nothing."
    yield from (against_nothing(ranking, name) for name in order[:MOST_DESCRIBED] if name in ranking.effects)


def _out_of_the_running(ranking: Ranking, harmful: Sequence[str]) -> str:
    paired, one = ranking.against_nothing[harmful[0]], len(harmful) == 1
    said = f"{joined(harmful)} {'does harm, and is' if one else 'do harm, and are'} out of the running"
    if not (lost := _moves(_costs(paired)[:1])):
        return f"{said}."
    gained = _moves(_telling(paired.found("better"))[:1])
    return f"{said}: {'it' if one else harmful[0]} takes {lost}{f', for {gained}' * bool(gained)}."


def _picked(ranking: Ranking, name: str) -> Iterator[str]:
    count, others = len(ranking.runs), [rival for rival in ranking.rivals if rival != name]
    if others:
        paired = ranking.against(others[0], name)
        rivals = others[0] if len(others) == 1 else f"each of its {len(others)} rivals"
        yield f"Pick {name}: it is clearly better than {rivals}, and clearly worse at nothing."
        gains = _telling(paired.found("better"))
        yield (
            f"Against {others[0]}{', the next best,' * (len(others) > 1)} it is better at {_skills(gains)}"
            f"{_readings(gains)}. That is unlikely to be chance{f', even among {count} systems' * (count > 2)}."
        )
    elif count > 1:
        yield f"Pick {name}: it is the only one of the {count} systems that beats doing nothing."
    yield against_nothing(ranking, name)
    pairs = [*(ranking.against(other, name) for other in others), ranking.against_nothing[name]]
    for paired in pairs:
        if (cell := paired.main["si_sdr"]).why_unclear == "waveform_only" and (cell.value or 0) < 0:
            yield (
                f"Its SI-SDR is {quantity('si_sdr', cell.b)} against {quantity('si_sdr', cell.a)} for {paired.a.name}. "
                "That did not count, as a filter or a new phase would explain it, so listen before you decide."
            )
            break


def _not_picked(ranking: Ranking) -> Iterator[str]:
    running = ranking.running
    pairs = [ranking.against(*names) for names in combinations(sorted(running), 2)]
    if len(running) == 1:
        yield _why_not(ranking, running[0])
    elif any(paired.gains_something or paired.loses_something for paired in pairs):
        yield f"It depends on what you need: {joined(running, 4)} are in the running."
        yield from (_strength_and_cost(ranking, name) for name in running[:MOST_DESCRIBED])
    else:
        yield f"No clear winner: {joined(running, 4)} are too close to call."
        paired = ranking.against(running[1], running[0])
        if paired.same:
            yield f"{running[0]} and {running[1]} have the same scores on every item."
        else:
            yield f"No measure differs beyond chance and its margin{_readings(_main(paired), *running[:2])}."
    described = [name for name in running[:MOST_DESCRIBED] if name in ranking.effects]
    if len(running) > 1 and all(ranking.effects.get(name) == "better" for name in running):
        yield f"{'Both are' if len(running) == 2 else 'All are'} clearly better than doing nothing."
    else:
        yield from (against_nothing(ranking, name) for name in described)
    # A lone leader that beats doing nothing has had this said of it, as the reason that it is not picked.
    if len(running) > 1 or ranking.effects.get(running[0]) not in BEATS_NOTHING:
        yield from islice(_behind_but_maybe_gentler(ranking), MOST_DESCRIBED)


def _behind_but_maybe_gentler(ranking: Ranking) -> Iterator[str]:
    for name in (name for name in ranking.rivals if name not in ranking.running):
        pairs = [ranking.against(name, ahead) for ahead in ranking.rivals if ahead in ranking.behind[name]]
        if all(paired.possible_losses for paired in pairs):
            ahead, figures = pairs[0].b.name, _telling(pairs[0].possible_losses)
            yield f"{name} is behind {ahead}, but may keep more of the target{_readings(figures, ahead, name)}."


def _why_not(ranking: Ranking, name: str) -> str:
    if ranking.effects.get(name) not in BEATS_NOTHING:
        doubt = name in ranking.effects and not ranking.against_nothing[name].loses_something
        gives = "may give" if doubt else "gives"
        return f"No pick: {name} {'leads, but ' * (len(ranking.runs) > 1)}{gives} up too much for what it removes."
    other = ranking.not_beaten_by(name)[0]
    paired = ranking.against(other, name)
    if losses := _costs(paired):
        why = f"it {'is' if paired.loses_something else 'may be'} worse than {other} at {_skills(losses)}"
        return f"No pick: {name} leads, but {why}{_readings(losses)}."
    if paired.gains_something:
        return f"No pick: {name} leads, but among {len(ranking.runs)} systems its lead over {other} may be luck."
    return f"No pick: {name} leads, but is not clearly better than {other}."


def _strength_and_cost(ranking: Ranking, name: str) -> str:
    pairs = [ranking.against(other, name) for other in ranking.running if other != name]
    gains = [(paired, change) for paired in pairs for change in paired.found("better")]
    losses = [(paired, change) for paired in pairs for change in paired.found("worse")]
    # It is not best at a skill in which it is beaten, nor on a metric where another has the better value.
    beaten_at = {_skills([change]) for _, change in losses}
    trailing = {change.key for paired in pairs for change in paired.changes if change.loss > 0}
    best = [(paired, one) for paired, one in gains if _skills([one]) not in beaten_at and one.key not in trailing]

    def described(found: Sequence[tuple[Paired, Change]]) -> str:
        """Against the rival that shows it most."""
        telling = _telling(change for _, change in sorted(found, key=lambda one: -abs(one[1].loss)))
        rivals = {id(change): paired.a.name for paired, change in found}
        figures = "; ".join(_reading(change, rival=rivals[id(change)]) for change in telling)
        return f"{_skills(telling)} ({figures})"

    if best:
        strength = f"is best at {described(best)}"
    elif gains:
        strength = f"is better{' than some' * (len(pairs) > 1)} at {described(gains)}"
    else:
        steadier = any(paired.collapses.finding == "better" for paired in pairs)
        strength = f"is best at {_STEADY}" if steadier else "is clearly better than the others at nothing"
    return f"{name} {strength}" + (f", but worse at {described(losses)}." if losses else ".")


def _costs(paired: Paired) -> list[Change]:
    found = costs(paired)
    return [change for change in found if change is found[0] or not METRICS[change.key].needs_waveform][:2]


def _main(paired: Paired) -> list[Change]:
    """What to show where nothing was found."""
    return _telling(paired.changes)[:2]


def _telling(changes: Iterable[Change]) -> list[Change]:
    """For two questions, a change that a reader will know from the first table. SI-SDR only for want of any."""

    def prominence(change: Change) -> tuple[bool, bool, int]:
        place = COLUMNS[change.key].place if change.key in COLUMNS else len(METRICS)
        return change.on_long_files, change.key not in HEADLINE, place

    by_question = {METRICS[change.key].question: change for change in sorted(changes, key=prominence)[::-1]}
    asked = [by_question[question] for question in QUESTIONS if question in by_question]
    return sorted(asked, key=lambda change: change.key not in HEADLINE)[:2] or list(by_question.values())


def _skills(changes: Iterable[Change]) -> str:
    skills = dict.fromkeys(METRICS[change.key].skill or _noun(change.key) for change in changes)
    return " and ".join(skills) or _STEADY


def _noun(key: str) -> str:
    """A metric's name inside a sentence."""
    title = HEADINGS[key].title
    return title if title[1].isupper() else title[0].lower() + title[1:]


def _named(change: Change) -> str:
    return _noun(change.key) + " on long files" * change.on_long_files


def _moves(changes: Iterable[Change]) -> str:
    return ", and ".join(
        f"{_named(one)} from {quantity(one.key, one.cell.a)} to {quantity(one.key, one.cell.b)}" for one in changes
    )


def _reading(change: Change, name: str = "", rival: str = "") -> str:
    own, other = (quantity(change.key, value) for value in (change.cell.b, change.cell.a))
    # It stands in brackets itself.
    title = _named(change).replace("(", "by ").replace(")", "")
    return f"{title} {own}{f' for {name}' * bool(name)} against {other}{f' for {rival}' * bool(rival)}"


def _readings(changes: Iterable[Change], name: str = "", rival: str = "") -> str:
    figures = "; ".join(_reading(change, name, rival) for change in changes)
    return f" ({figures})" if figures else ""


def _spread(lead: Lead) -> str:
    if lead.gap is None or lead.gap.low is None:
        return ""
    ends = interval(lead.key, Estimate(lead.gap.value, lead.gap.low, lead.gap.high))
    return f" (95% interval of the difference: {f'{ends} {symbol(lead.key)}'.replace('%', 'points').strip()})"


def _has(names: Sequence[str]) -> str:
    return "has" if len(names) == 1 else "have"
