"""The demo: a small set of synthetic voices, built, scored and reported."""

from pathlib import Path
from tempfile import TemporaryDirectory

from rightvoice.builder.blueprint import Request, make_blueprint
from rightvoice.builder.recipe import Recipe, Shares
from rightvoice.builder.writing import check_folder, import_renderer, write_build
from rightvoice.data_sources.demo.sources import demo_sources
from rightvoice.dataset.build_folder import open_build
from rightvoice.dataset.items import Build
from rightvoice.recogniser.base import Recogniser
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.outputs.find import FolderOutputs, FunctionOutputs, Outputs
from rightvoice.scoring.pipeline.score import score_systems
from rightvoice.scoring.store.folders import scores_root
from rightvoice.scoring.views.listen.page import write_listen
from rightvoice.scoring.views.report.page import write_report
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.records import Report
from rightvoice.systems.choice import Choice
from rightvoice.systems.controls import CONTROLS
from rightvoice.systems.run.runner import RunOptions, run_system
from rightvoice.util.jobs import Workers
from rightvoice.workflows.references import usable_controls

SEED = 1
SWAP_TRIPLES = 2
BASELINE = "pitch-gate"


def run_demo(
    out: Path, clips: int, recogniser: Recogniser | None, workers: Workers, edition: int | None = None
) -> tuple[Report, Path, Path]:
    """The report, its page, and the listening page."""
    build = _build(out, clips, workers, edition)
    baseline = run_system(build, Choice(spec=BASELINE), build.root / "outputs" / BASELINE, RunOptions(), workers)
    options = ScoreOptions(words=recogniser is not None, recogniser=recogniser)
    systems: dict[str, Outputs] = {BASELINE: FolderOutputs(baseline.outputs)}
    for name in usable_controls(build, CONTROLS):
        systems[name] = FunctionOutputs(CONTROLS[name], control=True)
    scores = score_systems(build, systems, options, workers)
    report, root = make_report(build, scores), scores_root(build)
    return report, write_report(build, report, root), write_listen(build, root)


def _build(out: Path, clips: int, workers: Workers, edition: int | None) -> Build:
    check_folder(out, edition)
    workers.warm_up(import_renderer)
    recipe = Recipe(shares=Shares(measured_room=0))
    request = Request(SEED, clips, long=0, swap=SWAP_TRIPLES, recipe=recipe)
    with TemporaryDirectory(prefix="rightvoice-demo-") as scratch:
        write_build(out, make_blueprint(request, demo_sources(Path(scratch)), workers), workers, quick=False)
    return open_build(out)
