"""Groups of a large array's items: numbering them by key, and laying them end to end."""

from collections.abc import Sequence

import numpy as np

from kinemap.core.arrays import Bools, Ints


def numbered(keys: Ints) -> tuple[Ints, Ints]:
    """The distinct keys in order, and the position of each key among them. No key is negative."""
    if not len(keys) or keys.max() > 4 * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used = np.zeros(keys.max() + 1, bool)
    is_used[keys] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used) - 1)[keys]


def distinct(*keys: Ints) -> Ints:
    """In order, without repeats and without -1. `np.unique` hashes, which is several times slower."""
    ordered = np.concatenate(keys)
    ordered.sort()
    is_new = ordered >= 0
    is_new[1:] &= ordered[1:] != ordered[:-1]
    return ordered[is_new]


def latest(marked: Bools) -> Ints:
    """For each position: the last marked one up to it, or else 0."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def in_use(names: Sequence[str], codes: Ints) -> tuple[list[str], Ints]:
    """The names that occur, in the order of their first appearance, and the codes among those. A code of -1 stays."""
    first = np.full(len(names) + 1, len(codes))  # with a last place for -1
    np.minimum.at(first, codes, np.arange(len(codes)))
    used = first[:-1].argsort()[: np.count_nonzero(first[:-1] < len(codes))]
    number = np.full(len(first), -1, codes.dtype)
    number[used] = np.arange(len(used))
    return [names[each] for each in used.tolist()], number[codes]


def offsets_of(lengths: Ints) -> Ints:
    """Where each group starts, and then where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """The numbers from each start, as many as its length, end to end."""
    numbers: Ints = np.repeat(starts - offsets_of(lengths)[:-1], lengths)
    numbers += np.arange(len(numbers))
    return numbers


def ranks(counts: Ints) -> Ints:
    """Each group's place by size, from 0 for the largest. Ties keep their order."""
    return (-counts).argsort(kind="stable").argsort()
