"""The null model of times: how many other actions of its kind lie near each action, at every scale.

A coincidence is evidence only as far as it was unlikely, and it was likely in a busy hour or in a batch.
"""

import numpy as np

from kinemap.alignment.linking.lags import LOW, WIDTH
from kinemap.core.arrays import Floats, Ints
from kinemap.core.ordering import stable_order
from kinemap.core.parallel import in_parallel, kernel

GROWTH = 4.0  # from one scale to the next
REACH = GROWTH ** np.arange(21) / 2  # in ticks, either way
SCALE = np.searchsorted(REACH, np.maximum(-LOW, LOW + WIDTH))  # by bin of lags: the least scale that reaches it
WINDOW = 2 * np.floor(REACH) + 1  # the ticks within each reach
UNIT = 1 / 8  # nats; a byte then holds counts from e⁻¹⁴ to e¹⁸
LEAST = -14.0


def neighbours(kind: Ints, ticks: Floats, fewest: int) -> Ints:
    """Actions × scales: the log of the expected number of others of its kind within reach, in UNITs above LEAST.

    A scale with less than `fewest` of them has an even share of the next, and the last scale reaches them all.
    """
    reaches = REACH[: np.searchsorted(REACH, np.ptp(ticks)) + 1]
    found = np.empty((len(kind), len(reaches)), np.uint8)
    members = np.split(stable_order(kind), np.cumsum(np.bincount(kind))[:-1])

    def sort(actions: Ints) -> tuple[Ints, Floats, Floats]:
        order = actions[np.argsort(ticks[actions])]
        return order, ticks[order], _alone_and_paired(ticks[order], reaches)

    def fill(k: int) -> None:
        order, ordered, _ = kinds[k]
        if len(order):
            _count(ordered, order, reaches, when_alone[k], _CODES, fewest, found)

    kinds = in_parallel(sort, members)
    when_alone = _expected_when_alone(np.array([counts for *_, counts in kinds]), np.bincount(kind))
    in_parallel(fill, range(len(kinds)))
    return found


def _coded(count: Floats) -> Ints:
    return np.round((np.log(count) - LEAST) / UNIT).clip(0, 255).astype(np.int64)


_CODES = _coded(np.arange(1 << 12).clip(1).astype(float))
_STEP = int(np.log(GROWTH) / UNIT)


def _alone_and_paired(ordered: Floats, reaches: Floats) -> Floats:
    """By reach: how many of the sorted times have no other that near, and how many have exactly one."""
    step = max(len(ordered) // 20_000, 1)
    padded = np.r_[-np.inf, -np.inf, ordered, np.inf, np.inf]
    near = np.sort([np.abs(padded[at : at + len(ordered) : step] - ordered[::step]) for at in (0, 1, 3, 4)], axis=0)
    alone, few = (step * (len(row) - np.searchsorted(np.sort(row), reaches, "right")) for row in near[:2])
    return np.array([alone, few - alone], float)


def _expected_when_alone(counts: Floats, sizes: Ints) -> Ints:
    """Kinds × scales, coded. A time that stands alone gets the count expected in another such log: Robbins's n₁ / n₀.

    A kind backs off to all kinds, in proportion to its size. Below the scale at which any pair is seen, pairs are
    taken to grow rarer with the square root of the reach, as times cluster.
    """
    alone, paired = counts.transpose(1, 2, 0)
    expected, unseen = np.empty(alone.shape), 1.0
    for scale in reversed(range(len(alone))):
        usual = np.minimum((paired[scale].sum() + unseen) / (alone[scale] @ sizes + 1) * np.maximum(sizes, 1), 1)
        expected[scale] = (paired[scale] + 1) / (alone[scale] + 1 / usual)
        unseen = min((max(sizes.sum() - alone[scale].sum(), 0) + unseen) / np.sqrt(GROWTH), 1)
    return _coded(expected.T.clip(max=1).copy())


@kernel
def _count(
    ordered: Floats, order: Ints, reaches: Floats, when_alone: Ints, codes: Ints, fewest: int, found: Ints
) -> None:
    """Fills in row `order[i]` for each of the sorted times. No scale is emptier than an even share of the next."""
    low, high = np.zeros(len(reaches), np.int64), np.zeros(len(reaches), np.int64)
    for i in range(len(ordered)):
        time, row, wider, others = ordered[i], order[i], 0, 1
        for scale in range(len(reaches) - 1, -1, -1):
            if others:
                first, end = low[scale], max(high[scale], i + 1)
                while ordered[first] < time - reaches[scale]:
                    first += 1
                while end < len(ordered) and ordered[end] <= time + reaches[scale]:
                    end += 1
                low[scale], high[scale], others = first, end, end - first - 1
            code, left = 0, others
            while left >= len(codes):
                code, left = code + _STEP, left >> 2
            code = code + codes[left] if others else when_alone[scale]
            wider = max(code if others >= fewest or not wider else 0, wider - _STEP)
            found[row, scale] = wider
