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
from rightvoice.scoring.store import folders
from rightvoice.scoring.store.records import ItemScore, Run, Scores
from rightvoice.util.progress import notify


@dataclass(frozen=True)
class Draft:
    """`results` are all that were ever made this way, by item id and output digest."""

    run: Run
    inventory: Inventory
    results: Mapping[tuple[str, str], ItemScore]
    failed: Mapping[str, ItemScore]
    sharded: bool


def publish(build: Build, root: Path, draft: Draft) -> Scores:
    """Save the results that belong to the outputs as they are now."""
    run = draft.run
    previous = folders.published_run(root, run.system)
    current = {key[0]: draft.results[key] for key in draft.inventory.digests.items() if key in draft.results}
    current |= draft.failed
    if previous and previous.scope == "full" and run.scope == "quick":
        if kept := _full_results_that_hold(build, root, run, current, draft.inventory):
            run, current = replace(run, scope="full"), kept
        else:
            notify(
                f"The report will show this quick scoring of {run.system}: the full one had other outputs or settings. "
                "Its results are kept, and scoring that way again reuses them."
            )
    elif previous and previous.signature != run.signature:
        notify(
            f"{run.system} was last scored with another signature (recogniser: {previous.signature.recogniser}). "
            "Those results are kept, and scoring that way again reuses them."
        )
    in_scope = [item.id for item in build.select(quick=run.scope == "quick")]
    items = {item_id: current[item_id] for item_id in in_scope if item_id in current}
    missing = [item_id for item_id in in_scope if item_id not in items or items[item_id].error]
    warnings = (*_why_missing(missing, draft), *run.warnings, *describe_files(list(items.values())))
    if build.info is None:
        warnings += foreign_warnings(build, words=run.signature.recogniser is not None)
    scores = Scores(replace(run, missing=tuple(missing), warnings=warnings, item_count=len(items)), items)
    folders.save_scores(root, scores)
    return scores


def _full_results_that_hold(
    build: Build, root: Path, run: Run, current: Mapping[str, ItemScore], inventory: Inventory
) -> dict[str, ItemScore] | None:
    """The published full scoring, brought up to date, unless that would mix the results of two versions of a system."""
    with suppress(RightVoiceError):
        before = folders.load_scores(root, run.system)
        if before.run.work_id != run.work_id:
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
