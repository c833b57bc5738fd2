"""What linking is given besides the logs' tokens and times: their files' columns, and what the user says."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Ints
from kinemap.core.groups import numbered
from kinemap.core.links import KnownLink
from kinemap.formats.table.arrays import text_array, to_arrow

BLANK = -1
JOINER = "+"
Headers = Literal["as given", "swapped", "neither"]  # the order of the logs that their event columns' names suggest


class Column(NamedTuple):
    """Event i of the log holds `values[code[i]]`, or nothing if its code is BLANK."""

    values: pa.Array
    code: Ints
    is_case_id: bool = False

    @property
    def repeats(self) -> bool:
        return 2 * len(self.values) <= len(self.code)

    def joined(self, other: "Column") -> "Column":
        """Both values as one, where neither is blank."""
        is_filled, code = (self.code != BLANK) & (other.code != BLANK), np.full(len(self.code), BLANK)
        size = len(other.values)
        pairs, code[is_filled] = numbered(self.code[is_filled].astype(np.int64) * size + other.code[is_filled])
        parts = (
            pc.utf8_trim_whitespace(column.values.take(to_arrow(own)).cast(pa.large_string()))
            for column, own in zip((self, other), np.divmod(pairs, size), strict=True)
        )
        return Column(pc.binary_join_element_wise(*parts, text_array(["\x1f"]).cast(pa.large_string())[0]), code)


def parts_of(name: str, columns: Container[str]) -> list[str]:
    """The columns of a composite key, such as `order+line`, or else the one column."""
    return [name] if name in columns else name.split(JOINER)


@dataclass(frozen=True, eq=False)
class File:
    """One file of a log. A law log that combines several has them one after another."""

    name: str = ""
    first_case: int = 0
    has_ids: bool | None = None  # by default, as the log has
    id_column: str | None = "case"  # None if ids are not to be compared
    columns: Mapping[str, Column] = field(default_factory=dict)  # without those of the case, the event and the time
    case_guesses: Sequence[str] = ()  # if the case column was a guess: those of `columns` that may be it, it first
    rows: Ints | None = None  # by event of the whole log, counted from 0 in this file


@dataclass(frozen=True, eq=False)
class Joining:
    """How the logs fit together, as far as that is known."""

    clock_offset: float | None = None  # the seconds by which the action logs' clocks are ahead
    rows: tuple[Ints, Ints] | None = None  # if one table holds both logs: the row of each one's events
    states: File = File()
    laws: Sequence[File] = (File(),)
    matched: Sequence[tuple[str, str]] = ()  # a column of the state log, and one of an action log
    known: Sequence[KnownLink] = ()
    other_cases: int = 0  # that the law log names, but that have no event
    headers: Headers = "neither"


UNTOLD = Joining()
