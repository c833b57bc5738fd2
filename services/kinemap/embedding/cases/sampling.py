"""Chooses the moments of a space, and the scales of its times."""

import numpy as np

from kinemap.core.arrays import Floats
from kinemap.core.groups import ranges
from kinemap.moments.histories import NONE, Histories, Moments

PLENTY = 30_000  # moments; a log that gives fewer is sampled more densely
DENSEST, SPARSEST = 3.0, 1.0
INSTANTS = 0.1  # the moments just after an event, for each event and unit of density
HORIZONS = 5


def typical_wait(log: Histories) -> float:
    """The mean time between a case's events, without the longest twentieth."""
    waits = np.diff(log.time)[np.diff(log.case) == 0]
    waits = waits[waits > 0]
    return float(np.minimum(waits, np.quantile(waits, 0.95)).mean()) if len(waits) else 1.0


def horizons(log: Histories, wait: float) -> Floats:
    """Evenly spaced on a log scale, from a part of a typical wait to the length of a long case."""
    longest = max(float(np.quantile(log.time[log.last] - log.time[log.offsets[:-1]], 0.8)), wait)
    if log.by_steps:
        return np.unique(np.geomspace(1, longest, HORIZONS).round())
    return np.geomspace(wait / 2, longest, HORIZONS)


def sample(
    log: Histories, patience: Floats, wait: float, most: int, rng: np.random.Generator
) -> tuple[Moments, Floats]:
    """Moments in the order of their rows, and the length of time that each stands for.

    After each event they come at the rate density / (wait + idle time), until the next event or the case is over.
    That rate does not depend on when the next event comes, so being chosen says nothing of a moment's future.
    """
    has_state = log.state != NONE
    if log.by_steps:
        row = np.sort(rng.permutation(np.flatnonzero(has_state))[:most])
        return Moments(row, log.time[row]), np.ones(len(row))
    gap = np.diff(log.time, append=0)
    gap[log.last] = log.seen_until - log.time[log.last]
    is_settled = gap > 0  # of rows that share a time, only the last shows the case as it then stood
    is_settled[log.last] = True
    row = np.flatnonzero(has_state & is_settled)
    length = np.log1p(np.minimum(gap[row], patience[log.state[row]]) / wait)
    expected = length.sum() + INSTANTS * len(row)
    density = min(np.clip(PLENTY / expected, SPARSEST, DENSEST), most / expected)
    phase = rng.random(len(row))
    count = (density * length + phase).astype(np.int64)
    idle = wait * np.expm1((ranges(np.ones(len(row), np.int64), count) - phase.repeat(count)) / density)
    # Every moment of a rare state is wanted, or it might have none.
    state_rows = np.bincount(log.state[row])[log.state[row]]
    instant = row[rng.random(len(row)) < np.maximum(INSTANTS * density, 100 / state_rows)]
    row = np.append(row.repeat(count), instant)
    time = log.time[row] + np.append(idle, np.zeros(len(instant)))
    exposure = np.append((wait + idle) / density, np.full(len(instant), wait * 1e-9))
    order = row.argsort(kind="stable")
    return Moments(row[order], time[order]), exposure[order]
