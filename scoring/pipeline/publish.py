"""From per-item results to the `run.json` and `items.jsonl` that reports read."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from rightvoice.dataset.foreign_set import foreign_warnings
from rightvoice.dataset.items import Build
from rightvoice.errors import RightVoiceError, name_some
from rightvoice.scoring.outputs.check import Inventory, describe_files, describe_missing
from rightvoice.scoring.outputs.remarks import describe_bandwidth, describe_copies
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import ItemScore, Run, Scores
from rightvoice.util.progress import notify

_KEPT = "Those results are kept, and scoring that way again reuses them."


@dataclass(frozen=True)
class Draft:
    """`results` are all that were ever made this way, by item id and output digest."""

    run: Run
    inventory: Inventory
    results: Mapping[tuple[str, str], ItemScore]
    failed: Mapping[str, ItemScore]
    sharded: bool
    control: bool


def publish(build: Build, root: Path, draft: Draft) -> Scores:
    """Save the results that belong to the outputs as they are now."""
    run = draft.run
    previous = folders.published_run(root, run.system)
    current = {key[0]: draft.results[key] for key in draft.inventory.digests.items() if key in draft.results}
    current |= draft.failed
    if previous and previous.scope == "full" and run.scope == "quick":
        if kept := _full_results_that_hold(build, root, run, current, draft.inventory):
            run, current = replace(run, scope="full"), kept
        elif previous.signature.with_vad(None) == run.signature.with_vad(None):
            notify(
                f"The report will show this quick scoring of {run.system}: the full one had other outputs or settings. "
                + _KEPT
            )
    if previous and (change := _what_is_replaced(previous, run)):
        notify(change)
    in_scope = [item.id for item in build.select(quick=run.scope == "quick")]
    items = {item_id: current[item_id] for item_id in in_scope if item_id in current}
    missing = [item_id for item_id in in_scope if item_id not in items or items[item_id].error]
    warnings = (*_why_missing(missing, draft), *run.warnings, *describe_files(list(items.values()), run.info))
    if not draft.control:
        warnings += (*describe_copies(list(items.values())), *describe_bandwidth(list(items.values())))
    if not (build.info or build.imported):
        warnings += foreign_warnings(build, words=run.signature.recogniser is not None)
    return folders.save_scores(root, Scores(replace(run, missing=tuple(missing), warnings=warnings), items))


def _what_is_replaced(previous: Run, run: Run) -> str | None:
    was, now = previous.signature, run.signature
    if was.scorer_version != now.scorer_version:
        return f"This replaces the {previous.scope} scoring of {run.system} by scorer version {was.scorer_version}."
    if was.build_id == now.build_id and was.settings.get("stems") != now.settings.get("stems"):
        return f"The set's stems have changed since {run.system} was scored. Score the other systems again too."
    if was.with_vad(None) != now.with_vad(None):
        return f"{run.system} was last scored with another signature (recogniser: {was.recogniser}). {_KEPT}"
    if was.vad and now.vad and was.vad != now.vad:
        return f"{run.system} was last scored with another VAD ({was.vad}). {_KEPT}"
    if dropped := [name for name in previous.with_metrics if name not in run.with_metrics]:
        return f"{run.system} was last scored --with {','.join(dropped)}, and now is not. {_KEPT}"
    return None


def _full_results_that_hold(
    build: Build, root: Path, run: Run, current: Mapping[str, ItemScore], inventory: Inventory
) -> dict[str, ItemScore] | None:
    """The published full scoring, brought up to date, unless that would mix the results of two versions of a system."""
    with suppress(RightVoiceError):
        before = folders.load_scores(root, run.system)
        if len({(one.work_id, one.with_metrics, one.signature.vad) for one in (before.run, run)}) > 1:
            return None
        lacking = before.items.keys() - current.keys()
        changed = any(
            item_id in inventory.faults or inventory.digests.get(item_id, score.output_digest) != score.output_digest
            for item_id, score in before.items.items()
        )
        quick_lacking = any(item.id in lacking for item in build.select(quick=True))
        if not (lacking and changed) and not quick_lacking:
            return before.items | dict(current)
    return None


def _why_missing(missing: list[str], draft: Draft) -> list[str]:
    without_output = [item_id for item_id in missing if item_id not in draft.inventory.sources]
    warnings = describe_missing(without_output, draft.run.info)
    if draft.failed:
        reason = next(iter(draft.failed.values())).error
        warnings.append(
            f"Partial: {len(draft.failed)} items could not be scored ({name_some(draft.failed)}): {reason}."
        )
    if waiting := len(missing) - len(without_output) - len(draft.failed):
        whose = " They are other shards' to do." if draft.sharded else ""
        warnings.append(f"Partial: {waiting} items are not scored yet.{whose}")
    return warnings
