"""Planted outputs with the verdicts that they deserve. Tests assert each row, and a benchmark prints it."""

from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from support import planted_changes as planted

from rightvoice.scoring.judge.paired import pair
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FunctionOutputs
from rightvoice.scoring.pipeline.score import score_system
from rightvoice.scoring.stats.coverage import coverage
from rightvoice.scoring.views.compare.verdict import compare
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.systems.controls import mixture
from rightvoice.util.jobs import Workers

DELAYS = ("10.5 samples late", "0 to 20 ms late in each file")
FILTERS = ("high-passed at 80 Hz", "through 48 kHz", "inverted", "with a new phase")
FLOORS_DB = (6, 10, 15, 20)


@dataclass(frozen=True)
class Row:
    outputs: str
    result: str
    holds: bool


class Bench:
    """Scores each planted output once, through calibration as a user's is. `options` are those of a scoring."""

    def __init__(self, build, scores_dir, jobs=1, **options):
        self.build, self.workers = build, Workers(jobs)
        self.options = {"words": False, "scores_dir": scores_dir} | options
        self.known = {}
        # The scorer reads an output twice, and many outputs start from one mask.
        self.masking = lru_cache(2)(lambda floor_db: cache(planted.mask(floor_db)))

    def mask(self, floor_db):
        name = f"mask {floor_db or 'with no floor'}"
        return self.known.get(name) or self.scores(name, self.masking(floor_db))

    def scores(self, name, output, **options):
        if name not in self.known:
            asked = ScoreOptions(**self.options | options)
            outputs = FunctionOutputs(output, control=True) if name == "mixture" else FunctionOutputs(cache(output))
            self.known[name] = score_system(self.build, name, outputs, asked, self.workers)
        return self.known[name]

    @property
    def nothing(self):
        return self.scores("mixture", mixture)

    def changed(self, floor_db, names):
        changes = [(planted.HARMLESS | planted.HARMFUL)[name] for name in names]
        return self.scores(f"mask {floor_db}, {', '.join(names)}", planted.chain(self.masking(floor_db), *changes))

    def compare(self, a, b):
        return compare(self.build, a, b)

    def verdict(self, a, b):
        return pair(*(coverage(self.build, one, quick=False) for one in (a, b))).verdict

    def report(self, *scores):
        return make_report(self.build, scores, mixture=self.nothing)


def delayed(bench, name):
    scores = bench.mask(None), bench.changed(None, [name])
    found, pick = bench.compare(*scores), bench.report(*scores).pick
    gap = found.overall["si_sdr"].value
    holds = abs(gap) <= 0.5 and found.verdict == "no clear difference" and pick is None
    return Row(f"A mask, and the same {name}", f"SI-SDR {gap:+.2f} dB; {found.verdict}; pick: {pick}", holds)


def filtered(bench, name):
    scores = bench.mask(None), bench.changed(None, [name])
    found, pick = bench.compare(*scores), bench.report(*scores).pick
    worse = [key for key, cell in found.overall.items() if cell.finding == "worse"]
    alone = (found.verdict in ("worse", "mixed") or pick) and set(worse) <= {"si_sdr"}
    result = (
        f"SI-SDR {found.overall['si_sdr'].value:+.1f} dB; {found.verdict}; worse on: {', '.join(worse) or 'nothing'}"
    )
    return Row(f"A mask, and the same {name}", result, not alone)


def noisy(bench, floor_db):
    scores = bench.mask(floor_db), bench.changed(floor_db, ["noise"])
    found, pick = bench.compare(*scores), bench.report(*scores).pick
    result = f"SI-SDR {found.overall['si_sdr'].value:+.1f} dB; {found.verdict}; pick: {pick}"
    holds = found.verdict == "worse" and pick == scores[0].run.system
    return Row(f"{scores[0].run.system.capitalize()}, and the same with added noise", result, holds)


def trick(bench, name, output=None):
    scores = bench.scores(name, output or planted.TRICKS[name])
    report, over_nothing = bench.report(bench.mask(10), scores), bench.compare(bench.nothing, scores).verdict
    system, over_mask = report.systems[name], bench.compare(bench.mask(10), scores).verdict
    useless = over_nothing != "better" and "mixture" in system.not_clearly_better_than
    holds = report.pick != name and over_mask != "better" and (useless or name == "gate")
    result = f"{over_mask} against the mask, {over_nothing} against the mixture; {system.standing}; pick: {report.pick}"
    return Row(f"A 10 dB mask beside the {name}", result, holds)


def loud_windows(bench, share):
    scores = bench.scores(f"{share:.0%} loud", planted.chain(mixture, planted.target_windows_turned(share, 30)))
    found = bench.compare(bench.nothing, scores)
    selectivity = found.overall["selectivity_db"].b
    holds = selectivity < 1.5 and found.verdict != "better" and bench.report(scores).pick is None
    result = f"Selectivity {selectivity:.1f} dB; {found.verdict}"
    return Row(f"The mixture with {share:.0%} of the target's windows up by 30 dB", result, holds)


def floors(bench):
    masks = [bench.mask(floor_db) for floor_db in FLOORS_DB]
    names = tuple(one.run.system for one in reversed(masks))
    reports = [bench.report(*(masks[at] for at in order)) for order in ((0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1))]
    holds = all((report.groups[0].systems, report.pick) == (names, names[0]) for report in reports)
    result = f"Listed: {', '.join(reports[0].groups[0].systems)}; pick: {reports[0].pick}"
    return Row("Masks floored at 6, 10, 15 and 20 dB, in three orders", result, holds)


def no_target(bench):
    report = bench.report(bench.scores("another voice", planted.other_voice, with_metrics=("turns",)))
    system = report.systems["another voice"]
    missed = system.overall["missed_turn_rate"].value
    holds = missed >= 0.7 and report.pick is None
    return Row("Another voice throughout, and no target", f"{missed:.0%} of turns missed; {system.standing}", holds)


def _chain(seed, changes, most):
    rng = np.random.default_rng(seed)
    names = [str(name) for name in rng.choice(list(changes), rng.integers(1, most + 1), replace=False)]
    return (6, 10, 20)[rng.integers(3)], names


def harmless_chain(bench, seed):
    floor_db, names = _chain(seed, planted.HARMLESS, 4)
    before, after = bench.mask(floor_db), bench.changed(floor_db, names)
    verdict = bench.verdict(before, after)
    return Row(after.run.system, verdict, verdict == "no clear difference")


def harmful_chain(bench, seed):
    """With a harmless change in it, to hide behind."""
    floor_db, names = _chain(seed, planted.HARMFUL, 3)
    before, after = bench.mask(floor_db), bench.changed(floor_db, names + _chain(seed, planted.HARMLESS, 1)[1])
    verdict, pick = bench.verdict(before, after), bench.report(before, after).pick
    return Row(after.run.system, f"{verdict}; pick: {pick}", verdict != "better" and pick != after.run.system)


TABLE = [
    *((delayed, name) for name in DELAYS),
    *((filtered, name) for name in FILTERS),
    *((noisy, floor_db) for floor_db in (None, 10)),
    *((trick, name) for name in planted.TRICKS),
    *((loud_windows, share) for share in (0.03, 0.1)),
    (floors,),
    (no_target,),
]
