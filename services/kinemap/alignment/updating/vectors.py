"""Vectors for the states and laws that an update brings. The others keep theirs, so earlier answers still hold."""

from collections.abc import Sequence

import numpy as np

from kinemap.core.arrays import unit_rows
from kinemap.core.log import Log
from kinemap.core.space import Partition


def folded_in(trained: Partition, log: Log, new: Sequence[str]) -> Partition:
    """Each new token is the mean of the tokens beside it in the log, or of all if none of those has a vector."""
    if not new:
        return trained
    tokens, known = [*trained.tokens, *new], len(trained.tokens)
    rows = {token: row for row, token in enumerate(tokens)}
    row, before = np.array([rows.get(token, -1) for token in log.vocabulary])[log.tokens], log.followed()
    own, other = np.r_[row[before], row[before + 1]], np.r_[row[before + 1], row[before]]
    beside, unit = (own >= known) & (other >= 0) & (other < known), unit_rows(trained.vectors)
    sums = np.zeros((len(new), trained.dimensions), np.float32)
    np.add.at(sums, own[beside] - known, unit[other[beside]])
    sums[~sums.any(axis=1)] = unit.sum(axis=0)
    return Partition(tokens, np.vstack([trained.vectors, unit_rows(sums)]).astype(np.float32))
