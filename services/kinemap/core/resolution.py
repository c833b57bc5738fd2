"""The resolution of a log's timestamps: the coarsest grid that they lie on."""

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.durations import DAY, HOUR, MINUTE

RESOLUTIONS = DAY, HOUR, 30 * MINUTE, 15 * MINUTE, 10 * MINUTE, 5 * MINUTE, MINUTE, 1, 0.001
ON_THE_GRID = 0.99  # of a kind's times; a few that were typed in by hand do not make it finer
TIMES_TO_INSPECT = 20_000
FEWEST_TIMES = 10  # of one kind, to show its resolution


def resolution_of(times: Floats, kind: Ints, rng: np.random.Generator) -> float:
    """In seconds. The finest grid that any kind needs, so that a heartbeat on the minute does not coarsen the rest."""
    chance = TIMES_TO_INSPECT / np.count_nonzero(counts := np.bincount(kind)) / np.maximum(counts, 1)
    some = (rng.random(len(kind), np.float32) < chance.astype(np.float32)[kind]) & ~np.isnan(times)
    times, kind = times[some], kind[some]
    inspected = np.bincount(kind, minlength=len(counts))
    kind = np.where(inspected[kind] >= FEWEST_TIMES, kind, len(counts))  # rare kinds are judged together
    for unit in RESOLUTIONS if len(times) else ():
        # Relative to one of them, since midnight in another zone is as round as midnight in UTC.
        ticks = (times - np.quantile(times, 0.5, method="lower")) / unit
        off = np.abs(ticks - np.round(ticks)) * unit
        if unit == DAY:  # summer time moves midnight by an hour
            off = np.minimum(off, np.abs(off - HOUR))
        is_off = off >= RESOLUTIONS[-1] / 2
        if np.all(np.bincount(kind, is_off) <= (1 - ON_THE_GRID) * np.bincount(kind) + (len(times) > 100)):
            return float(unit)
    return RESOLUTIONS[-1]
