"""A column of text that holds each distinct value once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import compress, count
from typing import Self

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Bools, Ints
from kinemap.formats.cells import cleaned
from kinemap.formats.table.arrays import to_numpy


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `values[codes[i]]`, so a test or a repair is made once for each distinct value."""

    codes: Ints
    values: list[str]

    @classmethod
    def of(cls, cells: Iterable[str]) -> Self:
        numbers = defaultdict[str, int](count().__next__)
        return cls(np.fromiter(map(numbers.__getitem__, cells), np.int32), list(numbers))

    @classmethod
    def joined(cls, parts: list[pa.DictionaryArray]) -> Self:
        """Parts that each have a dictionary of their own, end to end. The list is emptied."""
        whole = pa.chunked_array(parts).cast(pa.dictionary(pa.int32(), pa.large_string())).combine_chunks()
        parts.clear()
        pa.default_memory_pool().release_unused()  # Python cannot reuse what Arrow's allocator holds back
        return cls(to_numpy(whole.indices, np.int32), whole.dictionary.to_pylist())

    def __getitem__(self, row: int) -> str:
        return self.values[int(self.codes[row])]

    def where(self, test: Callable[[str], object]) -> Bools:
        return np.fromiter(map(test, self.values), bool, len(self.values))[self.codes]

    def holds(self, *values: str) -> Bools:
        return np.isin(self.codes, [self.values.index(value) for value in values if value in self.values])

    def cleaned(self, clean: Callable[[str], str] = cleaned) -> Self:
        """Merges the cells that hold the same name."""
        text = "".join(self.values)
        if text.isascii() and "'" not in text and list(map(str.strip, self.values)) == self.values:
            return self  # a quick proof that there is nothing to clean
        merged = self.of(map(clean, self.values))
        return type(self)(merged.codes[self.codes], merged.values)

    def take(self, rows: Bools | Ints) -> Self:
        """These rows, without the values that none of them holds."""
        used = np.zeros(len(self.values), bool)
        used[codes := self.codes[rows]] = True
        if used.all():
            return type(self)(codes, self.values)
        return type(self)((np.cumsum(used, dtype=np.int32) - 1)[codes], list(compress(self.values, used.tolist())))
