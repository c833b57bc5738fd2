"""Events as a file holds them, before they are cleaned and grouped into cases."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Self, TypeVar

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.formats.cells import all_clean, cleaned

Value = TypeVar("Value")


def numbering() -> defaultdict[Any, int]:
    """Numbers the keys that it is asked for, by first appearance."""
    return defaultdict(count().__next__)


def rows_by_value(cells: Iterable[Value]) -> dict[Value, Ints]:
    numbers = numbering()
    codes = np.fromiter(map(numbers.__getitem__, cells), np.int32)
    groups = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
    return dict(zip(numbers, groups, strict=False))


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

    def cleaned(self, clean: Callable[[str], str] = cleaned) -> "Column":
        """Merges the cells that hold the same name."""
        if all_clean(self.values):
            return self
        merged = Column.of(map(clean, self.values))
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
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    notes: list[str] = field(default_factory=list)

    def skip(self, reason: str, number: int) -> None:
        if number:
            self.skipped[reason] += number

    def add(self, other: Self) -> None:
        self.columns |= other.columns
        self.skipped += other.skipped
        self.notes += other.notes
