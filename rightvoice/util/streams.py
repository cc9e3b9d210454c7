"""Named random streams, so that no draw depends on what else was drawn, or where."""

import hashlib

import numpy as np


def stream(seed: int, *names: int | str) -> np.random.Generator:
    """The generator for one stage of one item, as in `stream(seed, index, "room")`.

    >>> stream(1, 0, "room").random() == stream(1, 0, "room").random()
    True
    """
    key = "\0".join(str(part) for part in (seed, *names))
    return np.random.Generator(np.random.PCG64(int.from_bytes(hashlib.sha256(key.encode()).digest()[:16], "little")))
