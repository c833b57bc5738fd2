"""Sorting millions of times and waits. A radix sort takes three or four passes over whole seconds."""

from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.parallel import kernel

DIGIT = 11  # bits, so that a pass writes to few enough places for the processor's cache
SIGN = np.uint64(1 << 63)


class Ordering(NamedTuple):
    order: Ints  # positions, by group and then by value, with NaN last in each group and equals in the order given
    starts: Ints  # by group
    known: Ints  # by group: how many of its values are not NaN


def ascending(values: Floats) -> Ints:
    """As a stable `np.argsort`, for fewer than 2³² values."""
    return _by_value(np.ascontiguousarray(values, np.float64))


def ordering_of(values: Floats, group: Ints, groups: int) -> Ordering:
    known = np.count_nonzero(~np.isnan(values))
    return Ordering(*_by_group(ascending(values), int(known), group.astype(np.int64, copy=False), int(groups)))


def distinct(values: Floats) -> Floats:
    """As `np.unique`, without NaN."""
    ordered = values[ascending(values)]
    return ordered[np.diff(ordered, prepend=-np.inf) > 0]


@kernel
def _by_value(values: Floats) -> Ints:
    bits, order, keys = values.view(np.uint64), np.empty(len(values), np.uint32), np.empty(len(values), np.uint64)
    known, varying = 0, np.uint64(0)
    for i in range(len(values)):
        if not np.isnan(values[i]):
            # As unsigned integers these are in the floats' order, and both zeros are one.
            order[known], keys[known] = i, ~bits[i] + np.uint64(1) if bits[i] & SIGN else bits[i] | SIGN
            varying |= keys[known] ^ keys[0]
            known += 1
    last = known
    for i in range(len(values) if known < len(values) else 0):
        if np.isnan(values[i]):
            order[last], last = i, last + 1
    next_order, next_keys, shift, mask = order.copy(), np.empty_like(keys), np.uint64(0), np.uint64((1 << DIGIT) - 1)
    while shift < 64 and varying >> shift:
        while not varying >> shift & np.uint64(1):  # bits that all values share need no pass
            shift += np.uint64(1)
        places = np.zeros((1 << DIGIT) + 1, np.uint32)
        for key in keys[:known]:
            places[(key >> shift & mask) + np.uint64(1)] += 1
        for place in range(1, len(places)):
            places[place] += places[place - 1]
        for i in range(known):
            digit = keys[i] >> shift & mask
            next_order[places[digit]], next_keys[places[digit]] = order[i], keys[i]
            places[digit] += 1
        order, keys, next_order, next_keys = next_order, next_keys, order, keys
        shift += np.uint64(DIGIT)
    return order


@kernel
def _by_group(by_value: Ints, known: int, group: Ints, groups: int) -> tuple[Ints, Ints, Ints]:
    sizes = np.zeros(groups, np.int64)
    for number in group:
        sizes[number] += 1
    starts, order = np.cumsum(sizes) - sizes, np.empty(len(group), np.int64)
    places = starts.copy()
    for position in by_value:
        order[places[group[position]]] = position
        places[group[position]] += 1
    for position in by_value[known:]:
        sizes[group[position]] -= 1
    return order, starts, sizes
