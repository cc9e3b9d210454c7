"""Scoring systems on a set. An output is decoded twice: once to check it, and once to measure all that is asked.

Each stage keeps its result for every item in the system's `work/` folder, with a digest of all that the result rests
on. So only what has changed is done again, and a used folder gives the same scores as a fresh one.
"""

from collections.abc import Mapping
from contextlib import ExitStack

from rightvoice.dataset.items import Build
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import Outputs
from rightvoice.scoring.pipeline.calibrate import calibrate
from rightvoice.scoring.pipeline.check import check
from rightvoice.scoring.pipeline.job import prepare_scoring, resolved
from rightvoice.scoring.pipeline.measure import Measurement, measure
from rightvoice.scoring.pipeline.publish import publish
from rightvoice.scoring.store.records import Scores
from rightvoice.scoring.words.setup import set_up_words
from rightvoice.util.jobs import Workers


def score_system(build: Build, name: str, outputs: Outputs, options: ScoreOptions, workers: Workers) -> Scores:
    """Score, save and return."""
    return score_systems(build, {name: outputs}, options, workers)[0]


def score_systems(
    build: Build, systems: Mapping[str, Outputs], options: ScoreOptions, workers: Workers
) -> list[Scores]:
    """As `score_system` for each. It is quicker on a small set, but none is published until all are measured."""
    options = resolved(options, build)
    with ExitStack() as open_jobs:
        jobs = [open_jobs.enter_context(prepare_scoring(build, *each, options, workers)) for each in systems.items()]
        inspections = [check(job) for job in jobs]
        calibrations = [calibrate(job, own) for job, own in zip(jobs, inspections, strict=True)]
        words = set_up_words(build, options)
        measurements = [Measurement(job, own, words) for job, own in zip(jobs, calibrations, strict=True)]
        measure(measurements, words, workers)
    return [publish(measurement) for measurement in measurements]
