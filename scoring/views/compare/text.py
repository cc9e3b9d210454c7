"""A comparison for a terminal of 80 columns. The verdict comes last, where a log's reader looks."""

from collections.abc import Iterable, Sequence

from rightvoice.dataset.buckets import bucket_title, label_title
from rightvoice.errors import counted, name_some
from rightvoice.scoring.judge.collapses import Collapse, Collapses
from rightvoice.scoring.judge.findings import Difference, Differences
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.intervals import FEWEST_ITEMS, Estimate
from rightvoice.scoring.views.compare.verdict import Comparison, ShippedComparison
from rightvoice.scoring.views.display.numbers import interval, number, quantity
from rightvoice.scoring.views.display.terminal import listed, printable, table_lines, wrap
from rightvoice.scoring.views.display.wording import heading, provenance, thin

MOST_BUCKET_FINDINGS = 8
MOST_COLLAPSES = 24
_DOUBTS = {
    "under_margin": "The difference is smaller than its margin",
    "chance": "The difference varies so much between items that it may be chance",
    "many_tests": "It would count alone, but may be chance among this many tests",
    "references_disagree": "The captured and the early target disagree, as when a system removes reverberation",
    "waveform_only": "Intelligibility and selectivity do not follow it, as with a filter or a new phase",
    "threshold_only": "The other voices' level does not follow it, as when a steady leak lies near the threshold",
    "volume_only": "The target's level moves with it, as when the volume is changed",
}
_VERDICTS = {
    "better": "better. {b} is better than {a}.",
    "worse": "worse. {b} is worse than {a}.",
    "mixed": "mixed. {b} is better than {a} in some ways and worse in others.",
    "no clear difference": "no clear difference between {b} and {a}.",
}
_NO_WIN = "no clear win. {b} is better than {a} in some ways, but is not shown to keep as much of the target."


def describe(comparison: Comparison, *, no_worse: bool = False) -> str:
    build = comparison.build
    opening = [
        *provenance(build, [comparison.words] if comparison.words else []),
        f"A is {comparison.a}; B is {comparison.b}. Paired on the {counted(comparison.items, 'item')} that both have"
        + (" in the quick subset." if comparison.shared.scope == "quick" else "."),
    ]
    tests: list[Difference | Collapses] = [
        *comparison.overall.values(),
        *(comparison.long or {}).values(),
        comparison.collapses,
    ]
    blocks = [
        "\n".join(map(wrap, opening)),
        _table("Clips", comparison.overall, comparison),
        _table("Long files", comparison.long or {}, comparison),
        wrap(
            f"*{thin(build)} Intervals are each metric's own; "
            "findings allow for all that are tested, and for the margins."
        ),
        _why_unclear(comparison),
        _collapses(comparison.collapses),
        _bucket_findings(comparison),
        comparison.v1.text() if comparison.v1 else "",
        listed("Warnings", comparison.warnings),
        f"Signature: {printable(comparison.signature)}",
        listed(
            wrap(_verdict(comparison, tests)),
            [*comparison.reasons, *(f"Caution for {one}" for one in comparison.cautions)],
        ),
    ]
    if no_worse:
        blocks.append(
            listed(f"No worse: {'' if comparison.no_worse.shown else 'not '}shown.", comparison.no_worse.reasons)
        )
    return "\n\n".join(block for block in blocks if block)


def describe_shipped(comparison: ShippedComparison) -> str:
    verdict = "Verdict: none, since their words were not measured alike. `score --protocol v1` does that."
    if "words_lost" in comparison.v1.differences:
        verdict = _verdict(comparison, comparison.v1.differences.values())
    return f"{comparison.v1.text()}\n\n{wrap(verdict)}"


def _verdict(comparison: Comparison | ShippedComparison, tests: Iterable[Difference | Collapses]) -> str:
    doubted = comparison.verdict == "no clear difference" and any(test.finding == "better" for test in tests)
    return "Verdict: " + (_NO_WIN if doubted else _VERDICTS[comparison.verdict]).format(a=comparison.a, b=comparison.b)


def _table(title: str, table: Differences, comparison: Comparison) -> str:
    shown = [
        (key, table[key])
        for deciding in comparison.margins
        for key in (deciding, METRICS[deciding].second_reference)
        if key and key in table and table[key].n
    ]
    rows = [
        (
            heading(key) if key in comparison.margins else "  against the early target",
            number(key, cell.a),
            number(key, cell.b),
            number(key, cell.value, signed=True),
            interval(key, Estimate(cell.value, cell.low, cell.high), ".."),
            f"{cell.n}{'*' if cell.thin else ' '}",
            _finding(cell) if key in comparison.margins else "",
        )
        for key, cell in shown
    ]
    header = (title, "A", "B", "B - A", "95% interval", "n ", "B is")
    return "\n".join(table_lines([header, *rows])) if rows else ""


def _finding(cell: Difference) -> str:
    return "equal" if cell.value == 0 and cell.why_unclear in ("equal", None) else cell.finding or "too few"


def _why_unclear(comparison: Comparison) -> str:
    titles: dict[str, list[str]] = {}
    for where, table in (("", comparison.overall), (" on long files", comparison.long or {})):
        for key, cell in table.items():
            if key in comparison.margins and cell.n and _finding(cell) in ("unclear", "too few"):
                why = _DOUBTS.get(cell.why_unclear or "", f"Too few items, as a test needs {FEWEST_ITEMS}")
                titles.setdefault(why, []).append(METRICS[key].title + where)
    return listed("Why unclear", (f"{why}: {'; '.join(which)}." for why, which in titles.items()))


def _collapses(found: Collapses) -> str:
    if not found.collapsed and not found.recovered:
        return ""
    if found.margin is None:
        finding = "That was not tested."
    elif found.finding in ("better", "worse"):
        finding = f"B is {found.finding}."
    else:
        finding = f"That {'is under the margin' if abs(found.net_rate) < found.margin else 'may be chance'}."
    title = (
        f"Collapsed: {len(found.collapsed)} of {counted(found.n, 'item')} failed outright in B alone, and "
        f"{len(found.recovered)} in A alone. {finding}"
    )
    return listed(wrap(title), _by_failure(found.collapsed)) or wrap(title)


def _by_failure(collapsed: Sequence[Collapse]) -> list[str]:
    ids = {one.failure: [item.id for item in collapsed if item.metric == key] for key, one in METRICS.items()}
    sentences = [f"{title}: {name_some(own, MOST_COLLAPSES)}." for title, own in ids.items() if own]
    return [*sentences, "`rightvoice listen --item ID` plays one, and --json has them all."] if sentences else []


def _bucket_findings(comparison: Comparison) -> str:
    tests = [
        (f"{bucket_title(bucket)}, {label_title(label)}", key, cell)
        for bucket, labels in comparison.buckets.items()
        for label, table in labels.items()
        for key, cell in table.items()
        if cell.finding
    ]
    found = [test for test in tests if test[2].finding != "unclear"]
    # A bucket that only repeats the overall finding is no news.
    news = [test for test in found if test[2].finding != comparison.overall[test[1]].finding]
    news.sort(key=lambda test: (test[2].finding != "worse", test[2].p_adjusted))
    summary = f"Buckets: {len(found)} of {counted(len(tests), 'test')} find a difference"
    if not news:
        return wrap(summary + (", each as found overall." if found else "."))
    sentences = [
        f"{where}: {cell.finding} on {METRICS[key].title}, from {quantity(key, cell.a)} to {quantity(key, cell.b)} "
        f"({counted(cell.n, 'item')})."
        for where, key, cell in news[:MOST_BUCKET_FINDINGS]
    ]
    if len(news) > MOST_BUCKET_FINDINGS:
        sentences.append(f"{len(news) - MOST_BUCKET_FINDINGS} more are in --json.")
    return listed(wrap(f"{summary}. Not found overall:"), sentences)
