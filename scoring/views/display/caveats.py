"""What a reader must know of a run before trusting its numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from rightvoice.dataset.items import Build
from rightvoice.errors import name_some
from rightvoice.scoring.stats.coverage import Coverage, Scope, conflicts, rescoring, score_command
from rightvoice.scoring.store.records import FLAG_CAVEATS, Flag
from rightvoice.scoring.views.display.overlap import overlap_warnings

_CAUTIONS: dict[Flag, str] = {
    "copies_target": "Some outputs are copies of the target's clean audio, which no real system can make.",
    "normalised_per_file": "The outputs seem to be normalised file by file, which spoils the figures for silence.",
    "drifts": "The outputs drift against their input, which lowers the figures.",
    "delay_past_limit": "The outputs are too late to be aligned, so the figures do not describe the system.",
    "clipped": "The outputs are clipped, which lowers the figures.",
    "uneven_gain": "A few loud outputs set the gain, so the others may count as lost.",
    "given_calibration": "The delay or gain was given and not measured, which can flatter the figures.",
    "narrow_band": "The outputs lack the treble. The verdict does not weigh a loss above 3.4 kHz.",
}


@dataclass(frozen=True)
class RunNotes:
    """`caveats` are the `warnings` in a few words. `cautions` undermine a verdict, so they stand beside it."""

    caveats: list[str]
    warnings: list[str]
    cautions: list[str]


def notes_on(build: Build, run: Coverage) -> RunNotes:
    stored = run.scores.run
    caveats, warnings = [FLAG_CAVEATS[flag] for flag in stored.flags], list(stored.warnings)
    cautions = [_CAUTIONS[flag] for flag in stored.flags if flag in _CAUTIONS and not run.control]
    if stored.info and not stored.info.uses_sample and not run.control:
        caveats.append("no sample")
        cautions.append("It takes no voice sample, so it cannot know whose voice is wanted.")
    if stored.info and (overlaps := overlap_warnings(build, stored.info.trained_on)):
        caveats.append("possible training overlap")
        cautions.append("It may have been trained on this set's audio, which would flatter it.")
        warnings += overlaps
    if failed := [run.scores.items[item_id] for item_id in run.missing if item_id in run.scores.items]:
        warnings.append(f"Scoring failed on {name_some((item.id for item in failed), 4)}: {failed[0].error}")
    return RunNotes(caveats, warnings, cautions)


def unlike(run: Coverage, leading: Coverage, scope: Scope) -> Iterator[tuple[str, str]]:
    """How a run differs from the report's leading one: a short caveat and a warning for each way."""
    if run.missing:
        total = len(run.items) + len(run.missing)
        yield (
            "partial",
            f"No score for {len(run.missing)} of {total} items ({name_some(run.missing, 4)}). "
            "Its numbers are of the rest, and may flatter it.",
        )
    if run.scope != scope:
        yield "quick", "Scored on the quick subset only. `rightvoice report --quick` shows every system on those items."
    signature = run.signature
    if signature.vad and leading.signature.vad and signature.vad != leading.signature.vad:
        yield (
            "other VAD",
            f"Its turn-taking does not compare with {leading.name}'s: its VAD is {signature.vad}, "
            f"against {leading.signature.vad}.",
        )
    if leading.words and not run.words:
        yield (
            "no words",
            f"Scored without words. `{score_command(run.scores)}`, with the others' --recogniser, adds them.",
        )
    if changes := conflicts(signature, leading.signature):
        older = signature.scorer_version < leading.signature.scorer_version
        remedy = f" {rescoring(run.scores)}" if older else ""
        yield "other signature", f"Not scored as {leading.name} was: {'; '.join(changes)}.{remedy}"


def said_once(warnings: Mapping[str, Sequence[str]]) -> list[str]:
    """Each warning after the names of all the systems that have it.

    >>> said_once({"a": ["Late.", "Late."], "b": ["Late.", "Loud."]})
    ['a, b: Late.', 'b: Loud.']
    """
    every = dict.fromkeys(warning for own in warnings.values() for warning in own)
    return [f"{', '.join(name for name, own in warnings.items() if warning in own)}: {warning}" for warning in every]
