"""Telling a control's scores from those of a user's system."""

from pathlib import Path

from rightvoice.scoring.store.folders import load_scores, published_run
from rightvoice.scoring.store.records import Scores
from rightvoice.system_info import CONTROL_NAMES, HEADSET, IDEAL_MASK


def is_control(scores: Scores) -> bool:
    """`ideal-mask` and `headset` are not reserved names, so there it depends on where the outputs came from."""
    if scores.run.system not in (IDEAL_MASK, HEADSET):
        return scores.run.system in CONTROL_NAMES
    return scores.run.outputs is None and all(
        item.output_digest.startswith("control") for item in scores.items.values()
    )


def taken_by_user(root: Path, name: str) -> bool:
    """Whether scoring the control of this name would replace the scores of a user's system."""
    return name not in CONTROL_NAMES and bool(published_run(root, name)) and not is_control(load_scores(root, name))
