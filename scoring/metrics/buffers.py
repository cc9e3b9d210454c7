"""Arrays whose memory is used again. Fresh pages for every item's arrays take a third of the time of scoring it."""

import math
import weakref

import numpy as np
from numpy.typing import NDArray

# Holds a clip. A long file is rare enough to take fresh memory, and give it back.
_BLOCK_BYTES = 2**21
_MOST_KEPT = 24
_spare: list[bytearray] = []


def reused_array(*shape: int) -> NDArray[np.float32]:
    """As `np.empty`. Its memory is lent again only when the array and every view of it are gone.

    >>> first = reused_array(2, 3)[0]
    >>> np.shares_memory(first, reused_array(2, 3))
    False
    """
    count = math.prod(shape)
    if count * np.dtype(np.float32).itemsize > _BLOCK_BYTES:
        return np.empty(shape, dtype=np.float32)
    try:
        block = _spare.pop()
    except IndexError:
        block = bytearray(_BLOCK_BYTES)
    whole = np.frombuffer(block, dtype=np.float32)
    weakref.finalize(whole, _keep, block)
    return whole[:count].reshape(shape)


def reused_copy(samples: NDArray[np.float32]) -> NDArray[np.float32]:
    """The samples in such an array, so that their own memory is free for the next file to be read into."""
    if samples.nbytes > _BLOCK_BYTES:
        return samples
    copy = reused_array(*samples.shape)
    copy[:] = samples
    return copy


def _keep(block: bytearray) -> None:
    if len(_spare) < _MOST_KEPT:
        _spare.append(block)
