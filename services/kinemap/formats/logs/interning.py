"""Numbering millions of byte strings without making a Python object of each."""

from array import array

import numpy as np
from numpy.typing import NDArray

from kinemap.core.arrays import Ints

FREE = -1
WORD = 8
CELL_BYTES = 256  # cells are padded to the longest, so a longer one would waste too much room
MIXER = 0x9E3779B97F4A7C15  # 2^64 divided by the golden ratio, the usual multiplier of a multiplicative hash
SLOTS_A_NAME = 3  # at least; a fuller table needs more rounds of probing
PROBES = 500  # only names made to collide need this many


def cells_at(data: NDArray[np.uint8], starts: Ints, lengths: Ints) -> NDArray[np.bytes_]:
    """Slices of `data`, which must run on for CELL_BYTES past its last cell."""
    longest = max(int(lengths.max()), 1)
    from_each_byte: NDArray[np.bytes_] = np.ndarray(len(data) - longest + 1, f"S{longest}", data, strides=(1,))
    cells = from_each_byte[starts]
    if lengths.min() < longest:
        cells.view(np.uint8)[:] *= np.tri(longest + 1, longest, -1, np.uint8).take(lengths, axis=0).ravel()
    return cells


class Crowded(Exception):
    """Too many names share a hash."""


class Interner:
    """A hash table with linear probing, in which a whole block of cells probes at once."""

    def __init__(self) -> None:
        self._codes = array("i")
        self._count = 0
        self._slots = np.full(1, FREE, np.int32)
        self._names = np.zeros((0, 1), np.uint64)  # padded with zero bytes
        self._first_rows = np.zeros(0, np.int32)

    def __len__(self) -> int:
        return len(self._codes)

    def add(self, cells: NDArray[np.bytes_]) -> None:
        width = max(-(-cells.itemsize // WORD), self._names.shape[1])
        self._make_room(self._count + len(cells), width)
        words = cells.astype(f"S{WORD * width}").view(np.uint64).reshape(-1, width)
        codes = np.empty(len(cells), np.intc)
        rows, slots = np.arange(len(cells)), self._home(words)
        for _ in range(PROBES):
            self._claim(slots, rows, words)
            codes[rows] = found = self._slots.take(slots)
            different = self._names.take(found, axis=0) ^ words
            again = np.flatnonzero(np.bitwise_or.reduce(list(different.T)))
            if not len(again):
                self._codes.frombytes(codes.tobytes())
                return
            rows, slots, words = rows[again], (slots[again] + 1) % len(self._slots), words[again]
        raise Crowded

    def finish(self) -> tuple[Ints, NDArray[np.bytes_]]:
        """The number of each cell added, and the distinct cells, numbered by first appearance."""
        order = np.argsort(self._first_rows[: self._count], kind="stable")
        narrowest = np.min_scalar_type(-self._count - 1)  # most logs have few enough tokens for one or two bytes
        codes = np.argsort(order).astype(narrowest)[np.frombuffer(self._codes, np.intc)]
        return codes, self._names[order].view(f"S{WORD * self._names.shape[1]}")[:, 0]

    def _home(self, words: NDArray[np.uint64]) -> Ints:
        """Words of padding add nothing, so a name stays in place when longer ones arrive."""
        total = np.zeros(len(words), np.uint64)
        for place, word in enumerate(words.T):
            mixed = word * np.uint64(MIXER * (2 * place + 1) % 2**64)
            total += (mixed ^ (mixed >> np.uint64(29))) * np.uint64(MIXER)
        return ((total >> np.uint64(32)) * np.uint64(len(self._slots)) >> np.uint64(32)).astype(np.int64)

    def _claim(self, slots: Ints, rows: Ints, words: NDArray[np.uint64]) -> None:
        """Gives each free slot to the first cell that reached it."""
        waiting = np.flatnonzero(self._slots.take(slots) == FREE)
        claimed, first = np.unique(slots[waiting], return_index=True)
        new = slice(self._count, self._count + len(claimed))
        self._slots[claimed] = np.arange(new.start, new.stop)
        self._names[new], self._first_rows[new] = words[waiting[first]], len(self) + rows[waiting[first]]
        self._count = new.stop

    def _make_room(self, names: int, width: int) -> None:
        room = len(self._names) if names <= len(self._names) else 2 * names
        if (room, width) != self._names.shape:
            self._names = np.pad(self._names, ((0, room - len(self._names)), (0, width - self._names.shape[1])))
            self._first_rows = np.pad(self._first_rows, (0, room - len(self._first_rows)))
        if len(self._slots) < SLOTS_A_NAME * room:
            self._slots = np.full(SLOTS_A_NAME * room, FREE, np.int32)
            codes, slots = np.arange(self._count), self._home(self._names[: self._count])
            while len(codes):
                free = self._slots[slots] == FREE
                self._slots[slots[free]] = codes[free]
                again = self._slots[slots] != codes
                codes, slots = codes[again], (slots[again] + 1) % len(self._slots)
