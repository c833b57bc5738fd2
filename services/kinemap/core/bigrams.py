"""How often each token follows each other one, in sequences laid out as in a Log."""

from collections.abc import Callable

import numpy as np

from kinemap.core.arrays import Ints
from kinemap.core.blocks import over_groups

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, for Fibonacci hashing
SORTED_AT_ONCE = 1 << 21  # events: far more than the distinct bigrams of most logs, so adding up the parts is cheap


class Numbering:
    """Finds pairs of tokens in a sorted list. A hash table finds most of them in one step, not a search's twenty."""

    ABSENT, SHARED = -1, -2  # a slot that no listed pair has, and one that several have

    def __init__(self, first: Ints, second: Ints, size: int) -> None:
        self._size, self._bits = size, (8 * len(first) + 1).bit_length()
        self._keys = np.append(self._key(first, second), size**2)  # no pair has the last key
        slots = self._slots(self._keys[:-1])
        self._table = np.full(1 << self._bits, self.ABSENT, np.int32)
        self._table[slots] = np.arange(len(slots))
        self._table[slots[self._table[slots] != np.arange(len(slots))]] = self.SHARED

    def of(self, first: Ints, second: Ints) -> Ints:
        """Each pair's position in the list as int32, or -1."""
        keys = self._key(first, second)
        found = self._table.take(self._slots(keys))
        shared = np.flatnonzero(found == self.SHARED)
        found[shared] = np.searchsorted(self._keys, keys[shared])
        found[self._keys.take(found) != keys] = self.ABSENT
        return found

    def _key(self, first: Ints, second: Ints) -> Ints:
        keys: Ints = np.multiply(first, self._size, dtype=np.int64) + second
        return keys

    def _slots(self, keys: Ints) -> Ints:
        slots: Ints = (keys.view(np.uint64) * GOLDEN >> np.uint64(64 - self._bits)).view(np.int64)
        return slots


def count_bigrams(tokens: Ints, offsets: Ints, size: int) -> tuple[Ints, Ints]:
    """The distinct keys `token × size + next token`, in order, and the count of each."""
    return _counted(lambda part, ends: _bigram_keys(part, ends, size), tokens, offsets)


def count_continued_bigrams(tokens: Ints, offsets: Ints, size: int) -> tuple[Ints, Ints]:
    """The same for `bigram key × (size + 1) + the token after it`, which is `size` where the sequence ends."""

    def keys_of(part: Ints, ends: Ints) -> Ints:
        following = np.roll(part, -2)
        following[ends - 1] = size
        keys = _bigram_keys(part, ends, size)
        keys *= size + 1
        keys += following
        return keys

    return _counted(keys_of, tokens, offsets)


def _bigram_keys(tokens: Ints, ends: Ints, size: int) -> Ints:
    """One for each event, and -1 for the last of a sequence."""
    keys: Ints = np.multiply(tokens, size, dtype=np.int64)
    keys[:-1] += tokens[1:]
    keys[ends] = -1
    return keys


def _counted(keys_of: Callable[[Ints, Ints], Ints], tokens: Ints, offsets: Ints) -> tuple[Ints, Ints]:
    """`keys_of` takes some whole sequences and the positions of their last events. Negative keys are left out."""

    def count(first: int, beyond: int) -> tuple[Ints, Ints]:
        keys = keys_of(tokens[offsets[first] : offsets[beyond]], offsets[first + 1 : beyond + 1] - offsets[first] - 1)
        if keys.max(initial=0) < len(keys):  # a small vocabulary needs no sort
            counts = np.bincount(keys[keys >= 0])
            return np.flatnonzero(counts), counts[counts > 0]
        keys.sort()
        keys = keys[np.searchsorted(keys, 0) :]
        starts = _run_starts(keys)
        return keys[starts], np.diff(starts, append=len(keys))

    keys, counts = map(np.concatenate, zip(*over_groups(count, offsets, SORTED_AT_ONCE), strict=True))
    order = np.argsort(keys, kind="stable")  # merges the sorted parts
    keys = keys[order]
    starts = _run_starts(keys)
    return keys[starts], np.add.reduceat(counts[order], starts)


def _run_starts(keys: Ints) -> Ints:
    return np.flatnonzero(np.append(len(keys) > 0, keys[1:] != keys[:-1]))
