"""The floor and the ceiling of every report. Unlike a system, a control may read the answers."""

from collections.abc import Callable

import numpy as np

from rightvoice.audio import Samples
from rightvoice.dataset.items import Item


def mixture(item: Item) -> Samples:
    return item.audio("mixture")


def silence(item: Item) -> Samples:
    return np.zeros_like(item.audio("mixture"))


def oracle(item: Item) -> Samples:
    return item.audio("target")


CONTROLS: dict[str, Callable[[Item], Samples]] = {"mixture": mixture, "silence": silence, "oracle": oracle}
