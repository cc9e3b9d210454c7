"""How much less than its usual 30 s a Whisper model can be given, which depends on its size."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rightvoice.audio import SAMPLE_RATE, Samples

States = NDArray[np.float32]

STATE_S = 0.02
# The decoder's lengths of input. A batch has one length, so there are few, and a piece's own length alone chooses.
CONTEXTS_S = (8, 19, 30)
_WIDTH_OF_SMALL = 768


@dataclass(frozen=True)
class Savings:
    """The decoder reads all its rows at every step, so a row may be the mean of several of the encoder's states."""

    states_a_row: int
    padding_s: float
    shortest_padded_s: float

    @property
    def row_s(self) -> float:
        return self.states_a_row * STATE_S

    def rows(self, states: States) -> States:
        means: States = states.reshape(-1, self.states_a_row, states.shape[1]).mean(axis=1)
        return means

    def padded_s(self, samples: Samples) -> float:
        """A whole number of rows."""
        padded_s = math.ceil((len(samples) / SAMPLE_RATE + self.padding_s) / self.row_s) * self.row_s
        return min(max(padded_s, self.shortest_padded_s), CONTEXTS_S[-1])

    def context_s(self, samples: Samples) -> int:
        return next((context_s for context_s in CONTEXTS_S if self.padded_s(samples) < context_s), CONTEXTS_S[-1])


# With states in threes, words are lost. With much less padding, Whisper misses the end and loops.
_UP_TO_SMALL = Savings(states_a_row=2, padding_s=0.8, shortest_padded_s=3)
# With either of those savings, `turbo` hears some short utterances as "you".
_LARGER = Savings(states_a_row=1, padding_s=1.5, shortest_padded_s=4)


def savings_for(width: int) -> Savings:
    """
    >>> [savings_for(width).states_a_row for width in (384, 512, 768, 1024, 1280)]
    [2, 2, 2, 1, 1]
    """
    return _UP_TO_SMALL if width <= _WIDTH_OF_SMALL else _LARGER
