"""A table that is stacked from several exports: the rows that they share."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.formats.logs.headings import Headings
from kinemap.formats.logs.repeats import FEWEST_IDS, mixed, own_columns, seen_before
from kinemap.formats.table.arrays import to_arrow, to_numpy
from kinemap.formats.table.batches import Batch
from kinemap.formats.table.column import Column
from kinemap.formats.table.overlap import plain_value, there_already
from kinemap.formats.text import listed

IDENTITY = "case", "event", "field", "time"
FEWEST_TIMES = 20  # to show that two files cover one period, and were not cut within a day or a second


def require_columns(table: Headings) -> None:
    """An export without a chosen column would lose its rows in silence."""
    needed = [column for role in (*IDENTITY, *table.where) for column in table.roles.get(role, ())]
    for export in table.exports:
        if missing := [column for column in needed if column not in export.columns]:
            problem = f"{export.name} has no column {table.listed(missing)}, which other files of {table.name} have"
            raise InvalidInput(f"{problem}; rename its column, or leave the file out with a glob such as '*.csv'")


def ranks_by_time(exports: Ints, seconds: Floats | None) -> Ints:
    """For each row, the place of its export when they are sorted by their first time, then their last, then by name."""
    if seconds is None:
        return exports
    starts = np.flatnonzero(np.diff(exports, prepend=-1))
    order = np.lexsort([np.fmax.reduceat(seconds, starts), np.fmin.reduceat(seconds, starts)])
    return np.repeat(order.argsort(), np.diff(starts, append=len(exports)))


def shared_rows(
    table: Headings,
    batches: Sequence[Batch],
    events: Ints,
    cases: Ints | None,
    exports: Ints,
    rows: Ints,
    seconds: Floats | None = None,
) -> Bools:
    """Which of `rows` an earlier export has too. `events` is a hash of each row's case, time and event."""
    held = {column for role in (*IDENTITY, "start", "zone") for column in table.roles.get(role, ())}

    starts = np.flatnonzero(np.diff(exports, prepend=-1))
    places = np.arange(len(exports)) - np.repeat(starts, np.diff(starts, append=len(exports)))
    if batches[0].places is not None:
        places = np.concatenate([batch.places for batch in batches if batch.places is not None])

    def columns() -> Iterator[tuple[str, pa.DictionaryArray]]:
        for column in own_columns(table):
            if column not in held and all(column in export.columns for export in table.exports):
                texts = pa.chunked_array([batch.columns[column] for batch in batches]).cast(pa.large_string())
                cells = texts.combine_chunks().dictionary_encode()
                if not (describes_case(cells, cases, exports) or numbers_rows(texts, places)):
                    yield table.titles[column], cells

    return copies_among(events, exports, rows, columns(), seconds, table.reading.note)


def copies_among(
    events: Ints,
    exports: Ints,
    rows: Ints,
    columns: Iterable[tuple[str, pa.DictionaryArray]],
    seconds: Floats | None,
    note: Callable[[str], None],
) -> Bools:
    """Which of `rows` an earlier export has too. Where their `events` are equal, `columns` may tell them apart."""
    copies = np.zeros(len(events), bool)
    alike = rows[there_already(events[rows], exports[rows])]
    if not len(alike):
        return copies
    suspects, names, values, ids = rows[np.isin(events[rows], events[alike])], [], [], []
    for name, cells in columns:
        codes = to_numpy(cells.indices, np.int32)
        used, places = np.unique(codes[suspects], return_inverse=True)
        names.append(name)
        values.append(Column.of(map(plain_value, cells.dictionary.take(to_arrow(used)).to_pylist())).codes[places])
        if np.bincount(exports).max() >= FEWEST_IDS and not seen_before(mixed(exports, codes)).any():
            ids.append([values[-1]])

    def copies_by(columns: Sequence[Ints]) -> Bools:
        return there_already(mixed(events[suspects], *columns), exports[suspects])

    # An id that agrees proves a copy, even if a comment was edited between the exports.
    copies[suspects] = max(map(copies_by, [values, *ids]), key=np.count_nonzero)
    if (matched := np.count_nonzero(copies)) == len(alike):
        return copies
    differing = [name for name, own in zip(names, values, strict=True) if copies_by([own]).sum() < len(alike)]
    how = f"differ in {listed(differing) or 'other columns'}"
    if seconds is not None:
        suspects = suspects[np.argsort(~copies[suspects], kind="stable")]  # so that the rows that are left are the new
        is_repeat = np.isin(exports[suspects], _repeating(events[rows], exports[rows], seconds[rows]))
        copies[suspects] |= is_repeat & there_already(events[suspects], exports[suspects])
    if changed := np.count_nonzero(copies) - matched:
        note(f"{changed:,} rows of a period that another file has too were taken for its rows, though they {how}")
    if (kept := len(alike) - np.count_nonzero(copies)) > 0:
        note(f"{kept:,} rows have the time and event of a row in another file, and were kept because they {how}")
    return copies


def _repeating(events: Ints, exports: Ints, seconds: Floats) -> Ints:
    """The exports that repeat the period that they share with earlier ones, event for event.

    Of events that were dealt out among files at random, at most a quarter are once in one file and also in another.
    """
    size, keys = exports.max() + 1, mixed(exports, events)
    first, last = np.full(size + 1, np.nan), np.full(size + 1, np.nan)
    np.fmin.at(first, exports + 1, seconds)
    np.fmax.at(last, exports + 1, seconds)
    is_shared = (np.fmin.accumulate(first)[exports] <= seconds) & (seconds <= np.fmax.accumulate(last)[exports])
    is_again = is_shared & there_already(events, exports) & ~np.isin(keys, keys[seen_before(keys)])
    moments = exports[is_again][~seen_before(mixed(exports[is_again], seconds[is_again]))]
    shared, again, times = (
        np.bincount(own, minlength=size) for own in (exports[is_shared], exports[is_again], moments)
    )
    return np.flatnonzero((2 * again > shared) & (times >= FEWEST_TIMES))


def start_alike(cases: Ints | None, events: Ints, exports: Ints) -> bool:
    """Whether each case starts with the same event in every export, as when each holds its cases from their start."""
    if cases is None:
        return False
    firsts = ~seen_before(mixed(exports, cases))
    return len(np.unique(events[firsts])) == len(np.unique(cases[firsts]))


def describes_case(cells: pa.DictionaryArray, cases: Ints | None, exports: Ints) -> bool:
    """Such as a case's present owner or the day of the export, which can differ between copies of a row."""
    if cases is None:
        return False
    later = seen_before(groups := mixed(exports, cases))
    return bool(later.any()) and bool((seen_before(mixed(groups, to_numpy(cells.indices, np.int32))) == later).all())


def numbers_rows(texts: pa.ChunkedArray, places: Ints) -> bool:
    """Whether they are the rows' places in their exports, from 0 as pandas counts or from 1 as R does."""
    for first in 0, 1:
        if texts[0].as_py() == str(places[0] + first):
            return bool(texts.equals(pa.chunked_array([to_arrow(places + first).cast(texts.type)])))
    return False
