"""Builds and scores that exist only in memory, for testing what is made of them.

Run as a module, it prints the rates of false findings in docs/statistics.md.
"""

import dataclasses
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from msgspec.structs import replace
from scipy import special
from support.simulation import World

from rightvoice.dataset.buckets import BUCKETS
from rightvoice.dataset.items import Build, Item
from rightvoice.dataset.manifest import SourceInfo, Swap
from rightvoice.scoring.judge.paired import pair
from rightvoice.scoring.metrics.catalogue import DEFAULT_MARGINS
from rightvoice.scoring.stats.coverage import coverage
from rightvoice.scoring.store.records import PART_LABELS, ItemScore, Run, Scores, Signature

BUILD_ID = "0123abcd"


def make_build(clips=96, *, long=0, triples=0, readers=24, quick=None, synthetic=False, root=Path("nowhere")):
    """Every twelfth clip is absent. An item's `row.effect` is how hard its readers and its own luck make it."""
    rng = np.random.default_rng(0)
    who, effects = World(readers, clips + long + 3 * triples).draw(rng)
    items = []
    for index, (target, partner) in enumerate(who):
        kind = "clip" if index < clips else "long" if index < clips + long else "swap"
        triple, role = divmod(index - clips - long, 3)
        swap = Swap(triple, ("a", "b", "absent")[role]) if kind == "swap" else None
        absent = role == 2 if swap else kind == "clip" and index % 12 == 11
        labels = {name: bucket.labels[rng.integers(len(bucket.labels))] for name, bucket in BUCKETS.items()}
        items.append(
            Item(
                id=f"{kind}{index:04}",
                index=index,
                kind=kind,
                duration_s=400.0 if kind == "long" else 30.0,
                target_absent=absent,
                quick=index < (quick or clips),
                target_reader=f"r{target}",
                partner_readers=(f"r{partner}",),
                buckets=labels | {"duration": "long" if kind == "long" else "clip"},
                folder=root / "items" / f"{kind}{index:04}",
                row=SimpleNamespace(effect=effects[index, 0]),
                files={"mixture": "mixture.wav", "target": "target.wav"},
                swap=swap,
                clusters=(f"r{target}", f"r{partner}"),
                target_dominates=(labels["capture"], labels["target_to_partner"]) == ("target_near", "8 dB or more"),
            )
        )
    sources = {"speech": SourceInfo("Invented speech", "0", readers)}
    return Build(root, BUILD_ID, tuple(items), seed=1, synthetic=synthetic, sources=sources)


def without_buckets(build):
    """Buckets take most of the time of a report or a comparison."""
    return dataclasses.replace(build, items=tuple(dataclasses.replace(item, buckets={}) for item in build))


def make_tallies(item, rng, leaks, keeps, words):
    """`leaks` and `keeps` are on the probit scale."""
    effect = item.row.effect + rng.normal(scale=0.2)
    spoken = int(np.random.default_rng(item.index).integers(10, 60))
    leak, keep = special.ndtr([leaks + effect, keeps - effect / 2])
    tallies = {
        "leak_events_per_min": (float(rng.poisson(6 * leak)), 0.2),
        "partner_suppression_db": (float(10 - 8 * (leaks + effect)), 1.0),
    }
    heard = {
        "wrong_voice_rate": (float(rng.binomial(spoken, leak)), float(spoken)),
        "invented_per_min": (float(rng.poisson(1)), 0.5),
    }
    if item.target_absent:
        tallies["absent_silent_rate"] = (float(rng.random() > leak), 1.0)
    else:
        si_sdr, selectivity = float(2 * keeps - 4 * leaks - 5 * effect), min(40.0, float(8 - 10 * leaks - 6 * effect))
        tallies |= {"si_sdr": (si_sdr, 1.0), "si_sdr_improvement": (si_sdr + 5 * float(item.row.effect), 1.0)}
        tallies |= {"selectivity_db": (selectivity, 1.0), "confusion_rate": (float(selectivity <= -6), 1.0)}
        tallies["estoi"] = (float(keep * (1 - leak / 4)), 1.0)
        tallies["muted_rate"] = (float(keep < 0.01), 1.0)
        tallies["target_lost_rate"] = (float(rng.binomial(50, (1 - keep) / 2)), 50.0)
        heard["target_word_recall"] = (float(rng.binomial(spoken, keep)), float(spoken))
        heard["target_wer"] = (spoken - heard["target_word_recall"][0] + heard["wrong_voice_rate"][0], float(spoken))
    return tallies | heard if words else tallies


def make_scores(build, name, *, leaks=-1.0, keeps=1.0, seed=0, recogniser="whisper-base", scope="full", **run):
    """`leaks` may be a function of the item."""
    rng = np.random.default_rng(seed)
    items = {}
    for item in build.select(quick=scope == "quick"):
        quality = (leaks(item) if callable(leaks) else leaks, keeps, recogniser)
        if item.swap:
            items[item.id] = ItemScore(id=item.id, output_digest="", swap_right=bool(rng.normal() > quality[0]))
            continue
        labels = PART_LABELS if item.kind == "long" else {}
        parts = {part: {label: make_tallies(item, rng, *quality) for label in labels[part]} for part in labels}
        items[item.id] = ItemScore(id=item.id, output_digest="", tallies=make_tallies(item, rng, *quality), parts=parts)
    fields = {"signature": Signature(build.id, 1, recogniser, {}), "device": "cpu", "delay_samples": 0, "gain_db": 0.0}
    return Scores(Run(format_version=1, system=name, scope=scope, **fields | run), items)


def make_controls(build, **options):
    qualities = {"oracle": (-5.0, 3.0), "mixture": (0.8, 1.2), "silence": (-9.0, -9.0)}
    return [make_scores(build, name, leaks=at[0], keeps=at[1], **options) for name, at in qualities.items()]


def without(scores, ids):
    return Scores(scores.run, {key: item for key, item in scores.items.items() if key not in ids})


def shifted(scores, ids=None, **amounts):
    """The same scores with an amount added to each metric named, on these items or on all."""
    changed = {
        item.id: replace(item, tallies={key: (n + amounts.get(key, 0) * d, d) for key, (n, d) in item.tallies.items()})
        for item in map(scores.items.get, ids or scores.items)
    }
    return Scores(scores.run, scores.items | changed)


def confused(scores, ids):
    """The same scores with the wrong speaker on these items."""
    wrong = {"si_sdr": -25.0, "si_sdr_improvement": -25.0, "selectivity_db": -30.0, "confusion_rate": 1.0}
    changed = {
        key: replace(item, tallies=item.tallies | {name: (value, 1.0) for name, value in wrong.items()})
        for key, item in scores.items.items()
        if key in ids and "si_sdr" in item.tallies
    }
    return Scores(scores.run, scores.items | changed)


def false_findings(build, trials, *, confusion=0.0):
    """How often two copies of one system, each with its own noise, differ: in the verdict, and in any bucket.

    Margins are zero, so that only the test stands in the way. Each copy has the wrong speaker on its own random
    share of the items, `confusion`.
    """
    verdicts = buckets = 0
    for trial in range(trials):
        a, b = (make_scores(build, name, seed=2 * trial + at) for at, name in enumerate("ab"))
        rng = np.random.default_rng([1, trial])
        a, b = (confused(one, {item.id for item in build if rng.random() < confusion}) for one in (a, b))
        runs = (coverage(build, one, quick=False) for one in (a, b))
        found = pair(*runs, dict.fromkeys(DEFAULT_MARGINS, 0.0))
        tables = [table for bucket, _, table in found.by_bucket() if bucket != "duration"] if build[0].buckets else []
        verdicts += found.verdict != "no clear difference"
        buckets += any(cell.finding in ("better", "worse") for table in tables for cell in table.values())
    return verdicts / trials, buckets / trials


if __name__ == "__main__":
    for readers in (24, 140):
        build = without_buckets(make_build(192, triples=32, readers=readers))
        shares = (false_findings(build, 200, confusion=confusion)[0] for confusion in (0.0, 0.05))
        print(f"| {readers} readers | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)
