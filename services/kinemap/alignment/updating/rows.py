"""Which rows of an export are new, and their places among a log's earlier rows."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Bools, Ints
from kinemap.core.source import Part
from kinemap.formats.logs.events import latest
from kinemap.formats.logs.exports import copies_among, describes_case, numbers_rows, start_alike
from kinemap.formats.logs.repeats import mixed
from kinemap.formats.table.arrays import to_arrow, to_numpy
from kinemap.merged.segments.tables import CELL, filtered, has_event, stacked, values, with_columns

IDENTITY = "case", "event", "field", "time", "start", "zone"  # the roles whose cells a row's case, token and time show


def are_new(export: pa.Table, earlier: pa.Table, file: Part) -> Bools:
    """By row of one log's export. An old value counts as the row that it stands in does."""
    own = filtered(export, ~values(export, "is_old", bool))
    earlier = filtered(earlier, ~values(earlier, "is_old", bool) & _may_match(earlier, own, file))
    both, exports = stacked([earlier, own]), np.repeat([0, 1], [len(earlier), len(own)])
    case, token, time = _codes(both["case"]), _codes(both["token"]), values(both, "time", float)
    held = {CELL + name for role in IDENTITY for name in file.roles.get(role, ())}

    def columns() -> Iterator[tuple[str, pa.DictionaryArray]]:
        for name in sorted(set(own.column_names).intersection(earlier.column_names) - held):
            if name.startswith(CELL) and not both[name].null_count:
                cells, new = both[name].combine_chunks().dictionary_encode(), slice(len(earlier), None)
                is_of_case = describes_case(cells[new], case[new], exports[new]) or describes_case(cells, case, exports)
                if not (is_of_case or numbers_rows(own[name], values(own, "row"))):
                    yield name, cells

    telling, copies = list(columns()), np.zeros(len(both), bool)
    # With no time and no other column, a repeated event is a copy only in an export that holds cases from their start.
    if telling or not np.isnan(time).all() or start_alike(case, token, exports):
        events = mixed(case, token, np.nan_to_num(time, nan=np.inf).round(6))
        copies = copies_among(events, exports, np.arange(len(both)), telling)[0]
    return np.isin(values(export, "row"), values(own, "row")[~copies[len(earlier) :]])


def _may_match(earlier: pa.Table, export: pa.Table, file: Part) -> Bools:
    name = "case" if file.has_ids else "time"
    return to_numpy(pc.is_in(earlier[name], export[name].combine_chunks().unique()).combine_chunks(), bool)


def in_order(rows: pa.Table) -> pa.Table:
    """Sorts each case of earlier rows followed by new ones. A row with no time stays beside its neighbour."""
    case = values(rows, "log") * len(rows) + _codes(rows["case"])
    is_event = has_event(rows)
    order = np.argsort(2 * case + ~is_event, kind="stable")
    run, is_old, time = (2 * case + ~is_event)[order], values(rows, "is_old", bool), values(rows, "time", float)[order]
    time = np.where(is_old[order], np.roll(time, -1), time)
    time = time[latest((np.diff(run, prepend=-1) != 0) | ~np.isnan(time))]
    order = order[np.lexsort([np.nan_to_num(time, nan=-np.inf), run])]
    rows = rows.take(to_arrow(order))
    return _chained(rows, case[order]) if is_old.any() else rows


def _chained(rows: pa.Table, case: Ints) -> pa.Table:
    """An old value that the event before it left is no event. Any other shows that rows are missing before it."""
    follows, token = values(rows, "is_old", bool) & (np.diff(case, prepend=-1) == 0), _codes(rows["token"])
    return filtered(
        with_columns(rows, gap=values(rows, "gap", bool) | follows), ~follows | (token != np.roll(token, 1))
    )


def numbered_on(export: pa.Table, new_rows: Ints, first: int) -> pa.Table:
    """Its `new_rows`, which are sorted, numbered from `first` and in no group."""
    export = with_columns(export, row=first + np.searchsorted(new_rows, values(export, "row")))
    return with_columns(export, group=np.full(len(export), -1))


def _codes(texts: pa.ChunkedArray) -> Ints:
    return to_numpy(texts.combine_chunks().dictionary_encode().indices, np.int64)
