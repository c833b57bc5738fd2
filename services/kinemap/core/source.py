"""Where a log's events stand in the table that it was imported from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from kinemap.core.arrays import Floats, Ints

NO_ROW = NO_CASE = -1


class Part(NamedTuple):
    """One of the files of a log that combines several. The last three are as its own Source had them."""

    name: str
    first_case: int
    first_row: int
    has_ids: bool
    columns: Sequence[str]
    case_guesses: Sequence[str]
    roles: Mapping[str, Sequence[str]]


def distinct_names(names: Sequence[str]) -> list[str]:
    """Files of one name are numbered, as `audit.csv` and `audit.csv#2`."""
    return [f"{name}#{names[:at].count(name) + 1}" if name in names[:at] else name for at, name in enumerate(names)]


@dataclass(frozen=True, eq=False)
class Source:
    """Rows are numbered from 0 in file order, without titles, blank rows and repeated headers.

    The numbers do not depend on the level that was read, so two imports of one table agree on them.
    """

    rows: int
    columns: Sequence[str]  # those whose cells were kept; all differ

    # By event. A field history's first old value is a state that has NO_ROW, and no time.
    event_row: Ints

    # The rows that hold data but no event, such as a blank state or the start of an activity, in file order.
    # Rows of totals, and rows that `--where` left out, are neither here nor in `event_row`.
    other_row: Ints
    other_case: Ints  # a position in the log's sequences followed by `other_cases`, or NO_CASE
    other_time: Floats  # NaN where unknown
    other_cases: Sequence[str]  # the ids of cases that have no event

    # Both name kept columns only.
    case_guesses: Sequence[str] = ()  # if the case column was a guess: the one that was used, and then its rivals
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)  # the columns of the case, event, time and so on
    parts: Sequence[Part] = ()  # if it combines several files
    numbers: Ints | None = None  # by row, if it holds only some rows of a log: its number in that log
