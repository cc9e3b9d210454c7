"""A report on scored systems, with the controls that it needs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError
from rightvoice.recogniser.load import model_name
from rightvoice.scoring.diagnosis.display import for_report
from rightvoice.scoring.judge.paired import Margins
from rightvoice.scoring.metrics.catalogue import TURNS
from rightvoice.scoring.metrics.vad import vad_settings
from rightvoice.scoring.options import ScoreOptions
from rightvoice.scoring.store.folders import list_systems, load_scores, scores_root
from rightvoice.scoring.store.records import SCORER_VERSION, Scores, is_control
from rightvoice.scoring.store.stems import why_stale
from rightvoice.scoring.views.compare.verdict import Comparison, compare
from rightvoice.scoring.views.report.pooling import make_report
from rightvoice.scoring.views.report.records import Report
from rightvoice.scoring.views.report.requirements import Goal
from rightvoice.system_info import CONTROL_NAMES, IDEAL_MASK
from rightvoice.systems.controls import why_no_control
from rightvoice.util.files import cache_dir
from rightvoice.util.jobs import Workers
from rightvoice.util.progress import notify
from rightvoice.workflows.scoring import score_control

_SCORE_AGAIN = "Score it again on this set"


def report_on(build: Build, scores: Sequence[Scores], *, quick: bool = False, goal: Goal | None = None) -> Report:
    """Of these scores alone. If the mixture is not among them, its stored scores or new ones stand in."""
    stale = _stale(build, None, scores)
    fresh = [one for one in scores if one.run.system not in stale]
    with suppress(RightVoiceError):
        if not why_stale(build, None, stored := load_scores(scores_root(build), "mixture")):
            fresh.append(stored)
    _refuse_stale(stale, goal)
    mixture = _mixture(build, fresh, replace(_control_options(scores, quick=quick), vad=None), Workers(1))
    return make_report(build, scores, quick=quick, mixture=mixture, goal=goal, stale=stale)


def compared(
    build: Build, a: Scores, b: Scores, *, root: Path | None = None, quick: bool = False, margins: Margins | None = None
) -> Comparison:
    """`root` is the folder of scores, where digests of the set's audio are remembered."""
    comparison = compare(build, a, b, quick=quick, margins=margins)
    for name, why in _stale(build, root, (a, b)).items():
        raise RightVoiceError(name, why, _SCORE_AGAIN)
    return comparison


class StoredScores:
    """Everything in a folder of scores. The controls are scored first if need be, with what is cheap: all but words.

    `ideal-mask` is shown only if it has been scored.
    """

    def __init__(self, build: Build, root: Path, workers: Workers, *, quick: bool) -> None:
        self.build, self.quick = build, quick
        stored = {name: load_scores(root, name) for name in list_systems(root)}
        stale = _stale(build, root, stored.values())
        fresh = {name: one for name, one in stored.items() if name not in stale}
        options = replace(_control_options([*fresh.values()], quick=quick), scores_dir=root)
        if recogniser := _recogniser_for_the_mixture(build, fresh):
            notify("Scoring the mixture with words, to show what doing nothing gives on these recordings.")
            with _or_go_on("The mixture could not be scored with words."):
                in_words = replace(options, words=True, recogniser=recogniser)
                fresh["mixture"] = score_control(build, "mixture", in_words, workers)
        # What is stored under a control's name may be a user's system, or belong to another set.
        others = {name for name, one in stored.items() if not is_control(one) or one.run.signature.build_id != build.id}
        possible = [
            name for name in CONTROL_NAMES if name not in {IDEAL_MASK, *others} and not why_no_control(build, name)
        ]
        if wanted := [name for name in possible if _is_wanted(fresh.get(name), [*fresh.values()], options)]:
            command = f"rightvoice score --system {wanted[0]}{' --quick' if options.quick else ''}"
            hint = f" `{command}` adds a control's words." if build.has_stems or build.has_text else ""
            notify(f"Scoring controls without words: {', '.join(wanted)}.{hint}")
            fresh |= {name: score_control(build, name, options, workers) for name in wanted}
        self.scores = list(fresh.values())
        self._stale = {name: why for name, why in stale.items() if name not in fresh}
        self._mixture = _mixture(build, self.scores, options, workers)
        self._diagnoses = for_report(build, root, self.scores)

    def report(self, goal: Goal | None = None, names: Collection[str] = (), *, other_controls: bool = True) -> Report:
        """Of the systems named, or of all."""
        _refuse_stale(self._stale, goal)
        kept = [one for one in self.scores if one.run.system in names or (other_controls and is_control(one))]
        return make_report(
            self.build,
            kept if names else self.scores,
            quick=self.quick,
            diagnoses=self._diagnoses,
            mixture=self._mixture,
            goal=goal,
            stale={} if names else self._stale,
        )


def _stale(build: Build, root: Path | None, scores: Iterable[Scores]) -> dict[str, str]:
    return {one.run.system: why for one in scores if (why := why_stale(build, root, one))}


def _refuse_stale(stale: Mapping[str, str], goal: Goal | None) -> None:
    """A report can leave a system out, but not one that was asked for or that a requirement is of."""
    asked = goal.names or (stale if goal.requirements and not goal.pick else ()) if goal else ()
    for name in (name for name in asked if name in stale):
        raise RightVoiceError(name, stale[name], _SCORE_AGAIN)


def _recogniser_for_the_mixture(build: Build, scores: Mapping[str, Scores]) -> str | None:
    """Where the answer rests on words: on calls with sound added, and without stems, where nothing else shows whether
    the target can be understood. Never a user's own recogniser, which may cost money.
    """
    mixture = scores.get("mixture")
    needs_words = not build.has_stems or any(item.added for item in build)
    if not needs_words or (mixture and mixture.run.signature.recogniser):
        return None
    signatures = [one.run.signature for one in scores.values() if not is_control(one)]
    used = [one.recogniser for one in signatures if one.recogniser and "transcripts" not in one.settings]
    return model_name(max(used, key=used.count)) if used else None


def _control_options(scores: Sequence[Scores], *, quick: bool) -> ScoreOptions:
    """For the items and the VAD that the systems have."""
    runs = [one.run for one in scores if not is_control(one)] or [one.run for one in scores]
    vads = sorted(run.signature.vad for run in runs if run.signature.vad)
    # The first part of a VAD's identity names its model.
    vad = vad_settings(max(vads, key=vads.count).partition(",")[2]) if vads else None
    return ScoreOptions(quick=quick or {run.scope for run in runs} == {"quick"}, words=False, vad=vad)


def _serves(control: Scores, scores: Sequence[Scores], options: ScoreOptions) -> bool:
    """Whether it has every item, by a scorer that measures all that the systems have."""
    newest = max((one.run.signature.scorer_version for one in scores if not is_control(one)), default=0)
    run = control.run
    in_scope = options.quick or run.scope == "full"
    return in_scope and not run.missing and run.signature.scorer_version >= min(newest, SCORER_VERSION)


def _is_wanted(stored: Scores | None, scores: Sequence[Scores], options: ScoreOptions) -> bool:
    """Whether a control is to be scored: never in place of scores that cost more to make than the new ones."""
    if stored is None:
        return True
    run = stored.run
    if run.signature.recogniser or set(run.with_metrics) - {TURNS}:
        return False
    # An earlier scorer's control is left as it is, to stay comparable with that scorer's systems.
    lacks_turns = options.vad is not None and not run.signature.vad and run.signature.scorer_version == SCORER_VERSION
    return lacks_turns or not _serves(stored, scores, options)


def _mixture(build: Build, scores: Sequence[Scores], options: ScoreOptions, workers: Workers) -> Scores | None:
    """Scores that stand for doing nothing. New ones go in the cache, so that they replace nothing that is stored."""
    if stored := next((one for one in scores if one.run.system == "mixture" and _serves(one, scores, options)), None):
        return stored
    if all(map(is_control, scores)):
        return None
    with _or_go_on("The mixture, which systems are held against, could not be scored."):
        return score_control(build, "mixture", replace(options, scores_dir=cache_dir() / "mixture" / build.id), workers)
    return None


@contextmanager
def _or_go_on(what_failed: str) -> Iterator[None]:
    """The report then says what it lacks."""
    try:
        yield
    except (RightVoiceError, OSError) as error:
        notify(f"{what_failed} {error}")
