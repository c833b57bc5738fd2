"""Whether an export is of its log, which of its rows are new, and their places among a log's earlier rows."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.groups import latest
from kinemap.core.source import Part
from kinemap.core.survival import extent
from kinemap.formats.logs.clocks import APART, YEAR
from kinemap.formats.logs.exports import copies_among, describes_case, numbers_rows, start_alike
from kinemap.formats.logs.repeats import FEWEST_IDS, mixed, seen_before
from kinemap.formats.logs.times import COUNT, Times
from kinemap.formats.table.arrays import text_array, to_arrow, to_numpy
from kinemap.formats.table.column import Column
from kinemap.formats.table.overlap import plain_value
from kinemap.formats.text import listed
from kinemap.merged.segments.history import History
from kinemap.merged.segments.tables import CELL, STATE_LOG, filtered, has_event, is_among, stacked, values, with_columns

IDENTITY = "case", "event", "field", "time", "start", "zone"  # the roles whose cells a row's case, token and time show
FEWEST_FOREIGN = 3  # names. A quiet day's export may hold only a new state or two
ALL_THE_SAME = "if the export is right, give it again with --refit"


def require_own(export: pa.Table, name: str, number: int, history: History) -> None:
    """Refuses an export that seems to be of another log, or whose times were misread."""
    own, others = (history.layout.states, history.layout.laws)[:: 1 if number == STATE_LOG else -1]
    counted = export["token"].filter(to_arrow(has_event(export))).value_counts()
    counts = dict(zip(*(part.to_pylist() for part in counted.flatten()), strict=True))
    unknown = sorted(counts.keys() - set(own), key=lambda token: (-counts[token], token))
    is_free_text = 2 * len(own) > sum(entry.events[number] for entry in history.segments)  # new names are then usual
    is_foreign = len(unknown) >= FEWEST_FOREIGN and 2 * len(unknown) > len(counts) and not is_free_text
    is_swapped = bool(unknown) and set(unknown) <= set(others) and len(unknown) == len(counts)
    if (is_foreign or is_swapped) and 2 * sum(map(counts.__getitem__, unknown)) > sum(counts.values()):
        kind = "states" if number == STATE_LOG else "actions"
        problem = f"{name} mostly has {kind} that {history.layout.files[number].name} never had ({listed(unknown)})"
        raise InvalidInput(f"{problem}. Give the exports in the order of `align`; {ALL_THE_SAME}")
    first, last = extent(values(export, "time", float))
    if first > history.span[1] + APART or last < history.span[0] - APART:
        problem = f"the times of {name} are over {APART // YEAR} years from all of the alignment's"
        raise InvalidInput(f"{problem}. Check their unit, which --time-format gives; {ALL_THE_SAME}")


def are_new(export: pa.Table, stored: pa.Table, file: Part, note: Callable[[str], None] = lambda text: None) -> Bools:
    """By row of one log's export. An old value counts as the row that it stands in does."""
    own, stored = (filtered(rows, ~values(rows, "is_old", bool)) for rows in (export, stored))
    earlier = filtered(stored, _may_match(stored, own, file))
    both, exports = stacked([earlier, own]), np.repeat([0, 1], [len(earlier), len(own)])
    case, time, new = _codes(both["case"]), values(both, "time", float), slice(len(earlier), None)
    shared = [name for name in sorted(both.column_names) if name.startswith(CELL) and not both[name].null_count]
    held = {CELL + name for role in IDENTITY for name in file.roles.get(role, ())}
    # Cells before tokens, since a row that is no event has no token, and a later export may show that it is none.
    named = [CELL + name for role in ("event", "field") for name in file.roles.get(role, ())]
    is_named = bool(file.roles.get("event")) and set(named) <= set(shared)
    token = mixed(*(_plain_codes(both[name]) for name in (named if is_named else ["token"])))

    def columns() -> Iterator[tuple[str, pa.DictionaryArray]]:
        for name in (name for name in shared if name not in held):
            cells = both[name].combine_chunks().dictionary_encode()
            is_of_case = describes_case(cells[new], case[new], exports[new]) or describes_case(cells, case, exports)
            if not (is_of_case or numbers_rows(own[name], values(own, "row"))):
                yield name.removeprefix(CELL), cells

    telling, events = list(columns()), mixed(case, token, np.nan_to_num(time, nan=np.inf).round(6))
    # With no time, step or id, an equal row may also be a later event of a case that goes on.
    is_keyed = not np.isnan(time).all() or any(_is_key(name, stored, file) for name, _ in telling)
    copies = copies_among(events, exports, np.arange(len(both)), telling, time, note if is_keyed else lambda _: None)
    if not (is_keyed or copies[new].all() or start_alike(case, token, exports)):
        if copies.any():
            note(f"{copies.sum():,} rows equal an earlier one, with no time or id, and were kept")
        return np.ones(len(export), bool)
    return np.isin(values(export, "row"), values(own, "row")[~copies[new]])


def _is_key(name: str, rows: pa.Table, file: Part) -> bool:
    """Whether a column tells the rows of a case apart, in too many cases for that to be chance."""
    if name in file.roles.get("order", ()):
        return True
    rows = rows.select(["case", CELL + name]).drop_null()
    case, cell = map(_codes, rows.columns)
    return int(seen_before(case).sum()) >= FEWEST_IDS and not seen_before(mixed(case, cell)).any()


def _may_match(earlier: pa.Table, export: pa.Table, file: Part) -> Bools:
    name = "case" if file.has_ids else "time"
    return is_among(earlier[name], export[name].combine_chunks().unique())


def in_order(rows: pa.Table, files: Sequence[Part] = ()) -> pa.Table:
    """Sorts each case of earlier rows followed by new ones. A row with no time stays beside its neighbour."""
    case = values(rows, "log") * len(rows) + _codes(rows["case"])
    is_event = has_event(rows)
    order = np.argsort(2 * case + ~is_event, kind="stable")
    run, is_old, time = (2 * case + ~is_event)[order], values(rows, "is_old", bool), _moments(rows, files)[order]
    time = np.where(is_old[order], np.roll(time, -1), time)
    time = time[latest((np.diff(run, prepend=-1) != 0) | ~np.isnan(time))]
    order = order[np.lexsort([np.nan_to_num(time, nan=-np.inf), run])]
    rows = rows.take(to_arrow(order))
    return _chained(rows, case[order]) if is_old.any() else rows


def _moments(rows: pa.Table, files: Sequence[Part]) -> Floats:
    """Times, or the step numbers of a log that has only those."""
    moments, log = values(rows, "time", float).copy(), values(rows, "log")
    for number, file in enumerate(files):
        own, name = log == number, CELL + "".join(file.roles.get("order", ()))
        if name in rows.column_names and own.any() and np.isnan(moments[own]).all():
            steps = rows[name].filter(to_arrow(own)).combine_chunks().cast(pa.string())
            moments[own] = Times([steps.fill_null(text_array([""])[0])], COUNT, str, has_event(rows)[own]).seconds
    return moments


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


def _plain_codes(texts: pa.ChunkedArray) -> Ints:
    """Equal where formats only spell a value differently."""
    cells = texts.combine_chunks().dictionary_encode()
    return Column.of(map(plain_value, cells.dictionary.to_pylist())).codes.take(to_numpy(cells.indices, np.int32))
