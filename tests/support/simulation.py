"""Scores with known reader effects. Run this file to print the coverage table of docs/statistics.md."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from rightvoice.scoring.stats.intervals import TallyTable, pool, reader_matrix

# Name, unit, and the location on the scale where effects add: dB, probit or log.
KINDS = (
    ("mean", "db", 8.0),
    ("word share", "share", -1.2),
    ("rare word share", "share", -2.8),
    ("item share", "share", 0.6),
    ("events a minute", "per_min", 1.5),
)
UNITS = [unit for _, unit, _ in KINDS]


@dataclass(frozen=True)
class World:
    """Spreads of a reader's effect as target, as partner (correlated 0.5), and of an item's own."""

    readers: int
    items: int
    target_sd: float = 0.35
    partner_sd: float = 0.3
    item_sd: float = 0.5
    partners: int = 1

    @property
    def truths(self):
        variance = self.target_sd**2 + self.partner_sd**2 + self.item_sd**2
        links = {
            "db": lambda at: at,
            "share": lambda at: special.ndtr(at / np.sqrt(1 + variance)),
            "per_min": lambda at: np.exp(at + variance / 2),
        }
        return np.array([links[unit](at) for _, unit, at in KINDS])

    def draw(self, rng, repeats=1):
        """Who reads each item (target first), and each item's effect, in a column per repeat."""
        who = np.argsort(rng.random((self.items, self.readers)), axis=1)[:, : 1 + self.partners]
        as_target, other = rng.normal(size=(2, self.readers, repeats))
        as_partner = 0.5 * as_target + np.sqrt(0.75) * other
        partner = as_partner[who[:, 1:]].sum(axis=1) / np.sqrt(self.partners)
        own = rng.normal(size=(self.items, repeats))
        return who, self.target_sd * as_target[who[:, 0]] + self.partner_sd * partner + self.item_sd * own

    def table(self, rng, repeats):
        """A column per kind and repeat. Repeats share who reads what, and nothing else."""
        who, effect = self.draw(rng, repeats)
        words, ones = rng.integers(5, 70, effect.shape), np.ones(effect.shape)
        numerators = [
            KINDS[0][2] + 6 * effect,
            rng.binomial(words, special.ndtr(KINDS[1][2] + effect)),
            rng.binomial(words, special.ndtr(KINDS[2][2] + effect)),
            rng.binomial(1, special.ndtr(KINDS[3][2] + effect)),
            rng.poisson(np.exp(KINDS[4][2] + effect) * words / 150),
        ]
        denominators = [ones, words, words, ones, words / 150]
        return TallyTable(np.hstack(numerators), np.hstack(denominators), reader_matrix(who.tolist()))


def coverage(world, trials, *, readers_known=True, repeats=50):
    """The share of trials whose interval holds the truth, by kind."""
    rng = np.random.default_rng(1)
    truths = np.repeat(world.truths, repeats)
    hits = []
    for _ in range(trials // repeats):
        table = world.table(rng, repeats)
        if not readers_known:
            table = TallyTable(table.numerators, table.denominators, reader_matrix([()] * world.items))
        cells = pool(table, np.repeat(UNITS, repeats))
        hits.append([cell.low <= truth <= cell.high for cell, truth in zip(cells, truths, strict=True)])
    shares = np.reshape(hits, (-1, len(KINDS), repeats)).mean(axis=(0, 2))
    return dict(zip([name for name, _, _ in KINDS], shares, strict=True))


if __name__ == "__main__":
    for title, world, known in (
        ("24 readers, 192 items", World(24, 192), True),
        ("24 readers, 1,500 items", World(24, 1500), True),
        ("140 readers, 192 items", World(140, 192), True),
        ("140 readers, 1,500 items", World(140, 1500), True),
        ("140 readers, 121 absent items", World(140, 121, partners=2), True),
        ("24 readers, 15 absent items", World(24, 15, partners=2), True),
        ("24 readers, 4 items", World(24, 4), True),
        ("6 readers, 12 items", World(6, 12), True),
        ("6 readers, 32 items", World(6, 32), True),
        ("24 readers, 192 items, no reader effects", World(24, 192, 0, 0), True),
        ("24 readers, 192 items, readers unknown", World(24, 192), False),
    ):
        shares = coverage(world, 4000, readers_known=known).values()
        print(f"| {title} | " + " | ".join(f"{share:.1%}" for share in shares) + " |", flush=True)
