"""How likely each change was to happen just when it did, whatever the action log says.

A change that meets an action is evidence for a link only as far as that was unlikely. It was likely in a busy hour, in
a batch, and where the change follows the one before it after the usual wait.
"""

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.ordering import ascending
from kinemap.core.parallel import in_parallel, kernel

GROWTH = 4  # from one width of window to the next
SLACK = 1 / 8  # of a window's reach: a value that is this close to the last one counted takes its count
NO_CROWD = 1e-20  # that of an unknown value, which may be divided by


def rarity_of(kind: Ints, time: Floats, wait: Floats, tick: float) -> Floats:
    """Column j has 1/√p, where p is the probability that such a change falls within GROWTH**j ticks about its time.

    That is the share of the others of its kind that do, raised by as much as their waits are more alike than their
    times. The last column's window holds every time. There are at most 256 kinds.
    """
    extent = np.nan_to_num(np.fmax.reduce(time) - np.fmin.reduce(time))
    reaches = tick / 2 * float(GROWTH) ** np.arange(int(np.log(2 * extent / tick + 1) / np.log(GROWTH)) + 2)
    members = np.split(np.argsort(kind.astype(np.uint8), kind="stable"), np.cumsum(np.bincount(kind))[:-1])
    times = in_parallel(lambda these: _Sorted(time[these], reaches), members)
    waits = in_parallel(lambda these: _Sorted(wait[these], reaches), members)
    lone_times, lone_waits = _expected_when_alone(times), _expected_when_alone(waits)
    rarity = np.empty((len(kind), len(reaches)), np.float32)

    def fill(k: int) -> None:
        others = max(len(times[k].values) - 1, 1)
        _combine(times[k].crowds(lone_times[k]), waits[k].crowds(lone_waits[k]), others, members[k], rarity)

    in_parallel(fill, range(len(members)))
    return rarity


class _Sorted:
    """The times, or the waits, of one kind of change."""

    def __init__(self, values: Floats, reaches: Floats) -> None:
        self._order = ascending(values)[: np.count_nonzero(~np.isnan(values))]
        self._size, self._reaches = len(values), reaches
        self.values = values[self._order]
        self.alone, self.paired = _alone_and_paired(self.values, reaches)

    def crowds(self, when_alone: Floats) -> Floats:
        """Values × reaches: how many other values are that near."""
        crowds = np.full((self._size, len(self._reaches)), np.float32(NO_CROWD))
        _count_near(self.values, self._order, self._reaches, when_alone, crowds)
        return crowds


def _expected_when_alone(kinds: list[_Sorted]) -> Floats:
    """Kinds × reaches. A value that stands alone gets the count expected in another such log: Robbins's n₁ / n₀.

    A kind with few values leans on the others, in proportion to its size.
    """
    sizes = np.array([len(kind.values) for kind in kinds])
    alone, paired = np.array([(kind.alone, kind.paired) for kind in kinds]).transpose(1, 2, 0)
    expected = np.empty(alone.shape)
    unseen = 1.0  # pairs; where wider windows held none, narrower ones are expected to hold ever fewer
    for scale in reversed(range(len(alone))):
        usual = np.minimum((paired[scale].sum() + unseen) / (alone[scale] @ sizes + 1) * np.maximum(sizes, 1), 1)
        expected[scale] = (paired[scale] + 1) / (alone[scale] + 1 / usual)
        unseen = min((sizes.sum() - alone[scale].sum() + unseen) / np.sqrt(GROWTH), 1)
    return expected.T.copy()


@kernel
def _alone_and_paired(values: Floats, reaches: Floats) -> tuple[Ints, Ints]:
    """By reach: how many of the sorted values have no other that near, and how many have exactly one."""
    padded = np.full(len(values) + 4, np.inf)
    for i in range(len(values) + 2):
        padded[i] = values[i - 2] if i >= 2 else -np.inf
    alone, few = np.zeros(len(reaches), np.int64), np.zeros(len(reaches), np.int64)
    for i in range(2, len(values) + 2):
        left, right = padded[i] - padded[i - 1], padded[i + 1] - padded[i]
        nearest, second = min(left, right), min(max(left, right), padded[i] - padded[i - 2], padded[i + 2] - padded[i])
        for scale in range(len(reaches)):
            if second <= reaches[scale]:
                break
            alone[scale] += nearest > reaches[scale]
            few[scale] += 1
    return alone, few - alone


@kernel
def _count_near(values: Floats, order: Ints, reaches: Floats, when_alone: Floats, crowds: Floats) -> None:
    """Fills in row `order[i]` of `crowds` for each of the sorted values."""
    low, high = np.zeros(len(reaches), np.int64), np.zeros(len(reaches), np.int64)
    crowd, stale_after = np.empty(len(reaches), np.float32), np.full(len(reaches), -np.inf)
    for i, value in enumerate(values):
        nearest = min(value - values[i - 1] if i else np.inf, values[i + 1] - value if i + 1 < len(values) else np.inf)
        for scale, reach in enumerate(reaches):
            if value <= stale_after[scale]:
                break
            if reach < nearest:
                low[scale], crowd[scale] = i, when_alone[scale]
                continue
            first, end = low[scale], max(high[scale], i + 1)
            while values[first] < value - reach:
                first += 1
            while end < len(values) and values[end] <= value + reach:
                end += 1
            low[scale], high[scale], stale_after[scale] = first, end, value + SLACK * reach
            crowd[scale] = end - first - 1
        row = order[i]
        for scale in range(len(reaches)):
            crowds[row, scale] = crowd[scale]


@kernel
def _combine(at_that_time: Floats, after_that_wait: Floats, others: int, changes: Ints, rarity: Floats) -> None:
    """Fills in the rows of these changes."""
    one = np.float32(1)
    for row, change in enumerate(changes):
        raised = one
        for scale in range(rarity.shape[1] - 1, -1, -1):
            by_time, by_wait = at_that_time[row, scale], after_that_wait[row, scale]
            raised = max(raised, (by_wait + one) / (by_time + one))
            rarity[change, scale] = np.sqrt(max(np.float32(others) / max(by_time * raised, by_wait), one))
