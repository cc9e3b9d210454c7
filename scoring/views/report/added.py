"""For a user's calls with sound added: what each system does to the clean ones, and how it fares as the level grows."""

from collections.abc import Iterator, Mapping, Sequence

from rightvoice.dataset.buckets import label_order
from rightvoice.scoring.judge.paired import Paired, pair
from rightvoice.scoring.judge.ranking import costs
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.coverage import Coverage
from rightvoice.scoring.stats.intervals import Estimate, complement
from rightvoice.scoring.views.display.numbers import interval, quantity
from rightvoice.scoring.views.report.records import Supplement, SystemReport, TextTable

TITLE = "Your calls, clean and with sound added"
_LEVEL, _CLEAN = "added_level", "none"
_WORDS, _SPEECH, _TURNS = "target_word_recall", "target_lost_rate", "missed_turn_rate"
# Of each, the first that all the systems have is shown by level.
_BY_LEVEL = (
    {"false_barge_ins_per_min": "False barge-ins a minute", "selectivity_db": "Selectivity"},
    {_WORDS: "The caller's words lost", _SPEECH: "The caller's speech lost"},
    {_TURNS: "Missed turns"},
)
_NOTE = (
    "Levels are against the caller's speech, and each is added to the same excerpts. Each figure has its 95% interval."
    " The untouched call is the reference, so a system also loses a little by removing the line's own noise, and by any"
    " change in how the recogniser reads the call, right or wrong, unless labels give the words."
)


def on_clean_calls(run: Coverage, mixture: Coverage | None) -> str | None:
    """`None` in a set that has nothing added."""
    clean = [item for item in run.items if item.buckets.get(_LEVEL) == _CLEAN]
    if not clean or mixture is None:
        return None
    paired = pair(mixture.of(clean), run.of(clean))
    figures = " and ".join(_losses(paired)) or "has no measure of what it loses"
    # There is nobody to remove, so only what happens to the caller counts.
    if harms := [change for change in costs(paired) if METRICS[change.key].question == "kept"]:
        clear = [change for change in harms if change.cell.finding == "worse"]
        first = (clear or harms)[0]
        before, after = (quantity(first.key, value) for value in (first.cell.a, first.cell.b))
        verdict = f"That {'is' if clear else 'may be'} worse than doing nothing"
        if first.key not in (_WORDS, _TURNS):
            verdict = f"{METRICS[first.key].title} goes from {before} to {after}. {verdict}"
    else:
        verdict = "No harm is seen" + ", though there are few items" * paired.thin
    return f"On clean calls, {run.name} {figures}. {verdict}."


def _losses(paired: Paired) -> Iterator[str]:
    if (words := paired.main[_WORDS]).a is not None and words.b is not None:
        lost, anyway = (quantity(_WORDS, 1 - kept) for kept in (words.b, words.a))
        yield f"loses {lost} of the caller's words (doing nothing: {anyway})"
    elif (speech := paired.main[_SPEECH]).n:
        yield f"loses {quantity(_SPEECH, speech.b)} of the caller's speech"
    if (turns := paired.main[_TURNS]).n:
        yield f"misses {quantity(_TURNS, turns.b)} of their turns (doing nothing: {quantity(_TURNS, turns.a)})"


def by_added_level(systems: Mapping[str, SystemReport]) -> Supplement | None:
    entrants = [one for one in systems.values() if not one.control and _LEVEL in one.buckets]
    if not entrants:
        return None
    rows = {one.name: one for one in entrants} | ({"Doing nothing": systems["mixture"]} if "mixture" in systems else {})
    labels = sorted({label for one in entrants for label in one.buckets[_LEVEL]}, key=_clean_first)
    tables = []
    for choices in _BY_LEVEL:
        if key := next((key for key in choices if all(one.figures[key].n for one in entrants)), None):
            header = ("System", *("Clean" if label == _CLEAN else label for label in labels))
            cells = tuple((name, *_cells(one, key, labels)) for name, one in rows.items())
            tables.append(TextTable(choices[key], header, cells))
    sentences = tuple(one.on_clean_calls for one in entrants if one.on_clean_calls)
    return Supplement(sentences, tuple(tables), notes=(_NOTE,))


def _clean_first(label: str) -> tuple[object, ...]:
    return label != _CLEAN, *label_order(_LEVEL, label)


def _cells(system: SystemReport, key: str, labels: Sequence[str]) -> Iterator[str]:
    for label in labels:
        cell = system.buckets.get(_LEVEL, {}).get(label, {}).get(key, Estimate())
        cell = complement(cell) if key == _WORDS else cell
        yield "-" if cell.value is None else f"{quantity(key, cell.value)}\n{interval(key, cell, brief=True)}".strip()
