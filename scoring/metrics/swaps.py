"""Whether a system follows the enrollment: one mixture, asked for each of its two voices and for an absent one."""

from rightvoice.dataset.items import Item
from rightvoice.scoring.metrics.selectivity import CLEARLY_LOUDER_DB, LOST_DB, ItemWindows, selectivity_db
from rightvoice.scoring.store.records import ItemScore, Tallies

ABSENT_BELOW_DB = 20.0


def swap_score(item: Item, windows: ItemWindows) -> ItemScore:
    """The level is the target's, or on the absent item the talkers'. Pooling judges the one against the others."""
    target_db, others_db = windows.target.level_db, windows.others.level_db
    right, level_db = None, None
    if item.target_absent and others_db is not None:
        right, level_db = absent_is_right(others_db), others_db
    elif target_db is not None and others_db is not None:
        right, level_db = present_is_right(target_db, others_db), target_db
    return ItemScore(id=item.id, output_digest="", swap_right=right, swap_level_db=level_db)


def present_is_right(target_db: float, others_db: float) -> bool:
    return target_db > LOST_DB and selectivity_db(target_db, others_db) >= CLEARLY_LOUDER_DB


def absent_is_right(talkers_db: float, present_db: float = 0.0) -> bool:
    """An item on its own has only the system's gain to be judged against."""
    return talkers_db <= present_db - ABSENT_BELOW_DB


def triple_tallies(a: ItemScore, b: ItemScore, absent: ItemScore) -> Tallies:
    """Empty if one of the three cannot be judged. Scorer version 1 stored no levels, and its own findings stand."""
    if a.swap_right is None or b.swap_right is None or absent.swap_right is None:
        return {}
    pair, quiet = a.swap_right and b.swap_right, absent.swap_right
    if a.swap_level_db is not None and b.swap_level_db is not None and absent.swap_level_db is not None:
        quiet = absent_is_right(absent.swap_level_db, min(a.swap_level_db, b.swap_level_db))
    return {"swap_pass_rate": (float(pair and quiet), 1.0), "swap_pair_rate": (float(pair), 1.0)}
