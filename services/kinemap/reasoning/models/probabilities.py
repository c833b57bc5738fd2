"""The ensemble's probability that an atom is true, as calibrated on held-out facts."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from kinemap.core.arrays import Floats, Ints

# The one assumption: from a tenth to a quarter of all facts are missing. Here that is for each known fact.
FEWEST_MISSING, MOST_MISSING = 1 / 9, 1 / 3
EVEN = 0.5  # a formula is `plausible` iff its negation is `implausible`, so that takes at least even odds
LEVEL = 0.05  # the usual level of a test: nothing likelier is dismissed
LEAST = 0.001  # a smaller one is not stored, and is given as this: only logic is certain

# By predicate, sorted keys of atoms and their probabilities. NaN where a rule, and not learning, made an atom true.
Probabilities: TypeAlias = Mapping[str, tuple[Ints, Floats]]
NONE: tuple[Ints, Floats] = np.zeros(0, np.int64), np.zeros(0, np.float32)


def averaged(members: Sequence[Probabilities]) -> Probabilities:
    """Each predicate's, over the members that held out enough facts to have any for it."""
    mean = {}
    for name in dict.fromkeys(name for member in members for name in member):
        given = [member[name] for member in members if name in member]
        keys, places = np.unique(np.concatenate([keys for keys, _ in given]), return_inverse=True)
        total = np.bincount(places, np.concatenate([values for _, values in given]), len(keys))
        mean[name] = keys, (total / len(given)).astype(np.float32)
    return mean


def leads(stored: tuple[Ints, Floats], facts: int, atoms: int) -> Ints:
    """The keys of the atoms that cannot be dismissed: they reach the level, or stand out from the other unknown ones.

    Nearly all of those are false, so they are the null: to stand out is to be in their top LEVEL, above the base rate.
    """
    (keys, values), unknown = stored, max(atoms - facts, 1)
    ordinary = max(after_the_first(int(LEVEL * unknown), values), FEWEST_MISSING * facts / unknown, LEAST)
    return keys[values > min(LEVEL, ordinary)]


def after_the_first(count: int, values: Floats) -> float:
    """The probability that at most `count` of these exceed."""
    return float(np.sort(np.nan_to_num(values))[::-1][count:].max(initial=0))


def looked_up(stored: tuple[Ints, Floats], keys: Ints) -> Floats:
    known, values = np.append(stored[0], -1), np.append(stored[1], 0).astype(np.float64)
    places = np.searchsorted(stored[0], keys)
    return np.clip(np.where(known[places] == keys, values[places], 0), LEAST, 1 - LEAST)
