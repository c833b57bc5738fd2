"""A segment: rows of the logs with their links, as tables that can be filtered and joined with no renumbering.

Links name events by key, not by position. A *group* is a set of cases that merged links join; an update replaces whole
groups.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.blocks import by_blocks
from kinemap.core.groups import distinct
from kinemap.core.links import UNLINKED
from kinemap.formats.table.arrays import to_arrow, to_numpy

CELL = "cell:"  # before the name of a column of the user's file
STATE_LOG = 0  # the action logs follow
LOGS = 32  # more than an alignment can have
DENSE = 16  # places in a table for each key, which then takes about the memory of a hash table


class Stretches(NamedTuple):
    """A log's table in outline: by run of rows that have one log, one case and one group."""

    group: Ints
    log: Ints
    case: pa.Array
    rows: Ints  # how many
    events: Ints
    first: Floats  # of their times, on the state log's clock
    last: Floats
    last_row: Ints  # the highest of their numbers


class Rows(Protocol):
    """A Segment, or what can make any part of one. Its groups are numbered from 0, and each has a row."""

    @property
    def groups(self) -> Sequence[Ints]: ...

    @property
    def stretches(self) -> Sequence[Stretches]: ...

    def take(self, rows: Sequence[Ints]) -> "Segment": ...


class Segment(NamedTuple):
    """Both logs have these columns, and their cells. A case's events are in order.

    log: its number; case: blank in a log without cases; token: blank in a row with no event; time;
    row: its number in its log; is_old: the event is only the old value in that row; gap: its predecessor is missing.
    """

    states: pa.Table  # and cause, confidence
    laws: pa.Table  # and ahead, which is its clock's offset; and the columns of `further`, for its likeliest case
    further: pa.Table  # action, in_case, after, link_confidence, confidence: its placements in other cases
    edges: pa.Table  # case, action, confidence, merged, anchors, anchor_weights and weights; in the unit's group

    @classmethod
    def joined(cls, segments: Sequence["Segment"]) -> "Segment":
        return cls._make(map(stacked, zip(*segments, strict=True)))

    def each(self, change: Callable[[pa.Table], pa.Table]) -> "Segment":
        return Segment._make(map(change, self))

    def take(self, rows: Sequence[Ints]) -> "Segment":
        """The rows at these positions in each table."""
        return Segment._make(table.take(to_arrow(own)) for table, own in zip(self, rows, strict=True))

    def only(self, wanted: Callable[[Ints], Bools]) -> "Segment":
        """The groups whose numbers pass a test."""
        return self.each(lambda table: filtered(table, wanted(groups_of(table))))

    def regrouped(self, number: Callable[[Ints], Ints]) -> "Segment":
        return self.each(lambda table: with_columns(table, group=number(groups_of(table))))

    def renumbered(self) -> "Segment":
        """Its groups in the same order, from 0 and with no gaps."""
        used = distinct(*map(groups_of, self.rows))
        return self.regrouped(used.searchsorted)

    def of_log(self, number: int) -> pa.Table:
        rows = self.states if number == STATE_LOG else self.laws
        return filtered(rows, values(rows, "log") == number)

    @property
    def groups(self) -> Sequence[Ints]:
        """By row of each table."""
        return list(map(groups_of, self))

    @property
    def rows(self) -> tuple[pa.Table, pa.Table]:
        return self.states, self.laws

    @property
    def stretches(self) -> Sequence[Stretches]:
        """Of one row each."""

        def of(rows: pa.Table) -> Stretches:
            group, log, case, time = groups_of(rows), values(rows, "log"), in_one(rows["case"]), on_state_clock(rows)
            ones = np.ones(len(rows), np.int64)
            return Stretches(group, log, case, ones, ones * has_event(rows), time, time, values(rows, "row"))

        return list(map(of, self.rows))


def values(table: pa.Table, name: str, dtype: type = np.int64) -> NDArray[Any]:
    return to_numpy(in_one(table[name]), dtype)


def in_one(column: pa.ChunkedArray) -> pa.Array:
    """`combine_chunks` copies even a lone chunk, and imports pandas if there is none."""
    if column.num_chunks == 1:
        return column.chunk(0)
    return column.combine_chunks() if column.num_chunks else pa.nulls(0, column.type)


def groups_of(table: pa.Table) -> Ints:
    return values(table, "group")


def on_state_clock(rows: pa.Table) -> Floats:
    time: Floats = values(rows, "time", float)
    return time - values(rows, "ahead", float) if "ahead" in rows.column_names else time


def has_event(rows: pa.Table) -> Bools:
    tokens = in_one(rows["token"])
    if pa.types.is_dictionary(tokens.type):
        return is_filled(tokens.dictionary).take(to_numpy(tokens.indices, np.int32))
    return is_filled(tokens)


def is_among(column: pa.ChunkedArray, values: pa.Array) -> Bools:
    return to_numpy(in_one(pc.is_in(column, values)), bool)


def is_filled(texts: pa.Array) -> Bools:
    return to_numpy(pc.binary_length(texts), np.int64) > 0


def keys_of(rows: pa.Table) -> Ints:
    """Each row's is its own within its side, and stays when rows are added."""
    return key_of(values(rows, "row"), values(rows, "is_old"), values(rows, "log"))


def key_of(row: Ints, is_old: Ints | Bools, log: Ints) -> Ints:
    return np.asarray((2 * row + is_old) * LOGS + log)


def positions(keys: Ints, *wanted: Ints) -> list[Ints]:
    """Where each wanted key is, or UNLINKED."""
    found = pc.index_in(to_arrow(np.concatenate(wanted)), to_arrow(keys))
    numbers = np.where(to_numpy(found.is_valid(), bool), to_numpy(found, np.int32), UNLINKED)
    return np.split(numbers.astype(np.int64), np.cumsum([len(some) for some in wanted[:-1]], dtype=np.int64))


def row_positions(keys: Ints, *wanted: Ints) -> list[Ints]:
    """As `positions`, for the keys of rows. Those of a whole log are dense, so they index a table, with no hashing."""
    rows, logs = int(keys.max(initial=0)) // LOGS + 1, int((keys % LOGS).max(initial=0)) + 1
    if rows * logs > DENSE * len(keys):
        return positions(keys, *wanted)

    def slots(some: Ints) -> Ints:
        row, log = some // LOGS, some % LOGS
        return np.where((some >= 0) & (row < rows) & (log < logs), row * logs + log, -1)

    table = np.full(rows * logs + 1, UNLINKED, np.int32)  # the last place is for the keys beyond it
    table[by_blocks(slots, keys)] = np.arange(len(keys), dtype=np.int32)
    return [by_blocks(lambda some: table.take(slots(some)).astype(np.int64), own) for own in wanted]


def table_of(**columns: NDArray[Any] | pa.Array | pa.ChunkedArray) -> pa.Table:
    arrays = [to_arrow(column) if isinstance(column, np.ndarray) else column for column in columns.values()]
    return pa.Table.from_arrays(arrays, names=list(columns))


def with_columns(table: pa.Table, **columns: NDArray[Any] | pa.Array | pa.ChunkedArray) -> pa.Table:
    return table_of(**dict(zip(table.column_names, table.columns, strict=True)) | columns)


def filtered(table: pa.Table, kept: Bools) -> pa.Table:
    return table if kept.all() else table.filter(to_arrow(kept))


def stacked(tables: Sequence[pa.Table]) -> pa.Table:
    """A column is null in the rows of a table that lacks it."""
    return pa.concat_tables(map(decoded, tables), promote_options="default")


def decoded(table: pa.Table) -> pa.Table:
    """With plain text in place of dictionaries, each of which may be a whole log's."""
    types = [pa.large_string() if pa.types.is_dictionary(one.type) else one.type for one in table.schema]
    return table.cast(pa.schema(zip(table.column_names, types, strict=True)))
