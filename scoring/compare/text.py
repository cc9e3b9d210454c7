"""A comparison for a terminal of 80 columns. The verdict comes last, where a log's reader looks."""

from rightvoice.dataset.buckets import bucket_title, label_title
from rightvoice.errors import counted
from rightvoice.scoring.compare.records import Comparison, Differences
from rightvoice.scoring.display.numbers import interval, number, quantity
from rightvoice.scoring.display.terminal import listed, printable, table_lines, wrap
from rightvoice.scoring.display.wording import THIN, heading, provenance
from rightvoice.scoring.metrics.catalogue import METRICS
from rightvoice.scoring.stats.intervals import Estimate

MOST_BUCKET_FINDINGS = 8
_VERDICTS = {
    "better": "better. {b} is better than {a}.",
    "worse": "worse. {b} is worse than {a}.",
    "mixed": "mixed. {b} is better than {a} in some ways and worse in others.",
    "no clear difference": "no clear difference between {b} and {a}.",
}


def describe(comparison: Comparison) -> str:
    build = comparison.build
    opening = [
        *provenance(build, [comparison.recogniser] if comparison.recogniser else []),
        f"A is {comparison.a}; B is {comparison.b}. Paired on the {counted(comparison.items, 'item')} that both have"
        + (" in the quick subset." if comparison.shared.scope == "quick" else "."),
    ]
    blocks = [
        "\n".join(map(wrap, opening)),
        _table("Clips", comparison.overall, comparison),
        _table("Long files", comparison.long or {}, comparison),
        wrap(f"*{THIN} Intervals are each metric's own; findings allow for all that are tested, and for the margins."),
        _bucket_findings(comparison),
        listed("Warnings", comparison.warnings),
        f"Signature: {printable(comparison.signature)}",
        listed(
            wrap("Verdict: " + _VERDICTS[comparison.verdict].format(a=comparison.a, b=comparison.b)), comparison.reasons
        ),
    ]
    return "\n\n".join(block for block in blocks if block)


def _table(title: str, table: Differences, comparison: Comparison) -> str:
    rows = [
        (
            heading(key),
            number(key, cell.a),
            number(key, cell.b),
            number(key, cell.value, signed=True),
            interval(key, Estimate(cell.value, cell.low, cell.high), ".."),
            f"{cell.n}{'*' if cell.thin else ' '}",
            cell.finding or "too few",
        )
        for key, cell in table.items()
        if key in comparison.margins and cell.n
    ]
    header = (title, "A", "B", "B - A", "95% interval", "n ", "B is")
    return "\n".join(table_lines([header, *rows])) if rows else ""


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
