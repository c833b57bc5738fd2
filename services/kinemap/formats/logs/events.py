"""Events as a file holds them, before they are cleaned and grouped into cases."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Self

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.formats.cells import cleaned
from kinemap.formats.logs.options import Skipped


def numbering() -> defaultdict[str, int]:
    """Numbers the keys that it is asked for, by first appearance."""
    return defaultdict(count().__next__)


@dataclass(frozen=True, eq=False)
class Column:
    """Row i holds `values[codes[i]]`, so a test or a repair is made once for each distinct value."""

    codes: Ints
    values: list[str]

    @classmethod
    def of(cls, cells: Iterable[str]) -> Self:
        numbers = numbering()
        return cls(np.fromiter(map(numbers.__getitem__, cells), np.int32), list(numbers))

    def __getitem__(self, row: int) -> str:
        return self.values[int(self.codes[row])]

    def where(self, test: Callable[[str], object]) -> Bools:
        return np.fromiter(map(test, self.values), bool, len(self.values))[self.codes]

    def holds(self, value: str) -> Bools:
        if value not in self.values:
            return np.zeros(len(self.codes), bool)
        same: Bools = self.codes == self.values.index(value)
        return same

    def cleaned(self) -> "Column":
        """Merges the cells that hold the same name."""
        names = list(map(cleaned, self.values))
        if names == self.values:
            return self
        merged = Column.of(names)
        return Column(merged.codes[self.codes], merged.values)

    def take(self, rows: Bools | Ints) -> "Column":
        """These rows, without the values that none of them holds."""
        codes = self.codes[rows]
        used = np.zeros(len(self.values), bool)
        used[codes] = True
        if used.all():
            return Column(codes, self.values)
        values = [self.values[code] for code in np.flatnonzero(used).tolist()]
        return Column((np.cumsum(used, dtype=np.int32) - 1)[codes], values)


@dataclass(frozen=True, eq=False)
class Events:
    """One row an event, in file order."""

    event: Column
    case: Column | None = None
    lifecycle: Column | None = None
    time: list[str] | Floats | None = None  # as written, or already in seconds
    lines: Ints | None = None  # of each row, if they are not simply 1, 2, 3
    unit: str = "line"  # what messages call those numbers


@dataclass
class Findings:
    """What a reader has to tell the user, gathered as it goes."""

    columns: dict[str, str] = field(default_factory=dict)
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def skip(self, reason: str, number: int) -> None:
        if number:
            self.skipped.append(Skipped(reason, number))
