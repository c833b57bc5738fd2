"""Numbers a source column's values, rounding numbers where they are too many."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Ints
from kinemap.formats.table.write import TEXT
from kinemap.merged.coding import CellCodes

MOST_VALUES = np.iinfo(np.int16).max
DIGITS = 3  # kept of the numbers in a column that has more values than that


class ColumnCodes(CellCodes):
    """A column of ids or free text has no values, and is dropped as soon as that shows."""

    is_rounded = is_dropped = False

    def add(self, cells: pa.ChunkedArray) -> None:
        if self.is_dropped:
            return
        first = len(self._texts)
        super().add(cells)
        if self.is_rounded or sum(map(len, self._texts[first:])) > MOST_VALUES:
            self._round(first if self.is_rounded else 0)

    def finish(self) -> tuple[pa.Array, Ints]:
        if not self.is_dropped and pc.count_distinct(pa.chunked_array(self._texts, TEXT)).as_py() > MOST_VALUES:
            self._round(0)
        if self.is_dropped or len((found := super().finish())[0]) > MOST_VALUES:
            return pa.array([], TEXT), np.arange(0)
        return found

    def _round(self, first: int) -> None:
        self.is_rounded = True
        try:
            numbers = [texts.cast(pa.float64()).to_numpy(zero_copy_only=False) for texts in self._texts[first:]]
        except pa.ArrowInvalid:
            self.is_dropped, self._codes, self._texts = True, [], []
            return
        for at, each in enumerate(numbers, first):
            with np.errstate(all="ignore"):
                scale = 10 ** (DIGITS - 1 - np.floor(np.log10(np.where(each == 0, 1, np.abs(each)))))
                rounded = (each * scale).round() / scale
            self._texts[at] = pa.array(rounded, pa.float32(), mask=~np.isfinite(rounded)).cast(TEXT)
