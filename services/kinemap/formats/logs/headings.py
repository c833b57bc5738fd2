"""A table's columns, found by the user's word or by their usual names."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import cleaned, heading
from kinemap.formats.logs.options import NO_COLUMN, Reading
from kinemap.formats.table.batches import Export, Table
from kinemap.formats.text import listed, shown


class Change(NamedTuple):
    """The columns of a field history."""

    field: int
    old: int | None
    new: int


class Headings:
    """`roles` has the positions of the columns that are joined to make each role.

    Beside `case`, `event`, `time` and `lifecycle`: an `order` is a count; `start` is when an action began; `zone`
    is that of the time; states may have an `old` value; a field history has a `field`, and its actions have the values
    `was` and `now`, a `type` of value and a `kind` of entry; and each of `where` is a role.
    """

    def __init__(self, table: Table, reading: Reading) -> None:
        self.reading, self.name, self.options = reading, reading.name, reading.options
        self.roles: dict[str, list[int]] = {}
        self.where: dict[str, set[str]] = {}  # the values that a row may have, by role
        self.change: Change | None = None
        self.old_beside = ""  # what stands beside a state's old value, as `states_of` takes it
        self.is_ordered = table.is_ordered
        self.exports = table.exports or [Export(self.name, table.unit, {at: at for at in range(len(table.header))})]
        self.depths = table.depths or [0] * len(table.header)
        self.case_guesses: list[int] = []  # if the case is a guess: its column, and then its rivals
        self.status: set[str] = set()  # the field that is no action, if the user names it
        self.sample = [row for row in table.sample if sum(map(bool, row)) > 1] or table.sample  # without footnotes
        self.titles = [cleaned(title) or str(column + 1) for column, title in enumerate(table.header)]
        self.words = list(map(heading, table.labels or table.header))
        # The last part of `items.field` or `Changes - Field name`.
        labels = [label.removesuffix(".display_value") for label in table.labels or table.header]
        self.leaves = [heading(re.split(r"\.(?=\w)| - |: ", label)[-1]) for label in labels]
        self._whole = list(map(heading, table.header))

    def cells(self, column: int) -> list[str]:
        return [row[column].strip() if column < len(row) else "" for row in self.sample]

    def is_hidden(self, column: int) -> bool:
        """Whether the format says that this column is never to be guessed, by giving it no label."""
        return bool(self._whole[column]) and not self.words[column]

    def cases(self) -> list[str]:
        return self.cells(self.roles["case"][0]) if self.roles.get("case") else [""] * len(self.sample)

    def named(self, usual: Sequence[str], taken: Sequence[int] = ()) -> list[int]:
        """In the order of `usual`; of two paths that end alike, the longer first."""
        found = [column for column, word in enumerate(self.words) if word in usual and column not in taken]
        return sorted(found, key=lambda column: (usual.index(self.words[column]), -len(self._whole[column])))

    def first(self, columns: list[int], flag: str) -> list[int]:
        """The first of these columns, unless another of the same name holds something else."""
        twins = [column for column in columns if self._whole[column] == self._whole[columns[0]]]
        if any(self.cells(twin) != self.cells(twins[0]) for twin in twins):
            choices = " or ".join(f"{flag} {twin + 1}" for twin in twins)
            raise InvalidInput(f"{self.name} has several columns named {shown(self.titles[twins[0]])}; give {choices}")
        return twins[:1]

    def only(self, columns: list[int], flag: str) -> list[int]:
        if len(columns) > 1:
            raise self.ambiguity(columns, flag)
        return columns

    def ambiguity(self, columns: list[int], flag: str) -> InvalidInput:
        titles = self.listed(columns)
        return InvalidInput(f"{self.name}: the {flag[2:]} could be any of {titles}; give {flag} and one of them")

    def matching(self, wanted: str) -> list[int]:
        """The columns with this number or name. The start of a path may be left out, or be that of the whole file."""
        if is_position(wanted) and 1 <= int(wanted) <= len(self.titles):
            return [int(wanted) - 1]
        wanted = cleaned(wanted)
        exact = [column for column, title in enumerate(self.titles) if title == wanted]
        if exact or "+" in wanted or not is_name(wanted):
            return exact
        end, rest = f".{wanted}", wanted.partition(".")[2]
        paths = [at for at, title in enumerate(self.titles) if rest and (title.endswith(end) or title == rest)]
        loose = [column for column, word in enumerate(self._whole) if word == heading(wanted)]
        return loose or paths or self.named([heading(wanted)])

    def settled(self, role: str) -> list[int]:
        """The column that had this role in the log's earlier exports."""
        title = self.options.settled and self.options.settled.columns.get(role)
        return self.matching(title)[:1] if title else []

    def given(self, flag: str, wanted: str) -> list[int]:
        if not wanted or (wanted == NO_COLUMN and flag in ("--case", "--time")):
            return []
        if columns := self.matching(wanted):
            return self.first(columns, flag)
        if "+" in wanted and all(parts := wanted.split("+")):
            return [column for part in parts for column in self.given(flag, part)]
        raise self.refusal(f"there is no column {shown(wanted)}", flag)

    def listed(self, columns: Sequence[int]) -> str:
        return listed([self.titles[column] for column in columns])

    def refusal(self, problem: str, flag: str, otherwise: str = "") -> InvalidInput:
        fix = f"give {flag} and a column's name or number{otherwise}"
        return InvalidInput(f"{self.name}: {problem}. Its columns are {listed(self.titles)}; {fix}")


def is_position(wanted: str) -> bool:
    return wanted.isdecimal() and len(wanted) < 7


def is_name(wanted: str) -> bool:
    return bool(heading(wanted)) and wanted != NO_COLUMN and not heading(wanted).isdecimal()


def words(text: str) -> tuple[str, ...]:
    """Headings as `heading` spells them, the surest first."""
    return tuple(text.split())
