"""When each step happens, and what the law log's clock makes of that."""

from datetime import UTC, datetime

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import DAY, HOUR
from kinemap.core.log import Log
from kinemap.core.parallel import kernel
from kinemap.world.settings import Clock
from kinemap.world.system import System

EPOCH = datetime(2024, 1, 1, tzinfo=UTC).timestamp()
WAIT_SPREAD = 0.5  # σ of the log-normal around a step's median wait
LAG_SPREAD = 0.25  # the same for its lag
BATCH_TIME = 2 * HOUR  # the nightly job runs at 02:00:00 UTC


def period_of(clock: Clock, period: int) -> tuple[float, float]:
    """Its beginning and its end."""
    begin = EPOCH + period * clock.period_days * DAY
    return begin, begin + clock.period_days * DAY


def times_of(
    walks: Log, system: System, period: int, clock: Clock, rng: np.random.Generator, lag_rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """By step of the walks: the true time of its change, and that at which its action is logged.

    Cases open evenly through the period. For cutting they open before it too, as in a system long at work.
    """
    waits = system.wait[walks.tokens] * rng.lognormal(0, WAIT_SPREAD, len(walks.tokens))
    nightly, lags = system.nightly[walks.tokens], system.lag[walks.tokens]
    if clock.batched_openings:
        nightly[walks.offsets[:-1]] = lag_rng.random(len(walks)) < clock.batched_openings
    if lags.any():
        lags *= lag_rng.lognormal(0, LAG_SPREAD, len(lags)) * ~nightly
        waits += lags.clip(0)  # so that an action meets the state that it changes, however slow its effect
    elapsed = np.cumsum(waits)
    elapsed -= np.repeat(elapsed[walks.offsets[:-1]], walks.lengths)
    begin, end = period_of(clock, period)
    if clock.rate:
        span = len(walks) / clock.rate * DAY
        begin, end = (end - span, end) if clock.cut else (begin, begin + span)
    elif clock.cut:
        begin -= elapsed.max()
    times = np.repeat(rng.uniform(begin, end, len(walks)), walks.lengths) + elapsed
    if nightly.any():
        _put_off(times, walks.offsets, nightly)
    return times, times - lags


def clock_ahead(clock: Clock, period: int, times: Floats) -> Floats:
    """The seconds by which the law log's clock is ahead at these true times."""
    ahead: Floats = clock.offset + clock.gain * (times - period_of(clock, period)[0]) / DAY
    return ahead + HOUR * _in_summer(times) if clock.summer_time and len(times) else ahead


def _in_summer(times: Floats) -> Bools:
    """By the European rule: from 01:00 UTC on the last Sunday of March to the same in October."""
    first, last = np.array([times.min(), times.max()]).astype(np.int64).astype("M8[s]").astype("M8[Y]")
    months = np.arange(first, last + 1).astype("M8[M]")[:, None] + np.array([3, 10])
    sundays = np.busday_offset(months.ravel().astype("M8[D]") - 1, 0, roll="backward", weekmask="Sun")
    summer: Bools = np.searchsorted(sundays.astype(np.int64) * DAY + HOUR, times, "right") % 2 == 1
    return summer


@kernel
def _put_off(times: Floats, offsets: Ints, nightly: Bools) -> None:
    """Moves each nightly step to the next run of the job, and the rest of its case by as much."""
    for case in range(len(offsets) - 1):
        delay = 0.0
        for event in range(offsets[case], offsets[case + 1]):
            due = times[event] + delay
            times[event] = np.ceil((due - BATCH_TIME) / DAY) * DAY + BATCH_TIME if nightly[event] else due
            delay += times[event] - due
