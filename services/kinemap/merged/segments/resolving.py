"""From a segment back to logs and their links."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import distinct, numbered, offsets_of
from kinemap.core.links import UNLINKED, Links
from kinemap.core.log import Log
from kinemap.core.parallel import together
from kinemap.core.source import NO_CASE, NO_ROW, Source
from kinemap.formats.table.arrays import text_array, to_arrow, to_numpy
from kinemap.formats.table.kept import compact
from kinemap.merged.rows import Side, case_of, picked
from kinemap.merged.segments.layout import Layout, extended, weight_column
from kinemap.merged.segments.tables import (
    CELL,
    STATE_LOG,
    Segment,
    has_event,
    in_one,
    is_filled,
    keys_of,
    positions,
    row_positions,
    values,
)

SAME_OFFSET = 1e-4  # seconds; a float holds a time since 1970 to within a microsecond


class Resolved(NamedTuple):
    """One side, and where its events and its source's rows are in the table that it came from."""

    side: Side
    events: Ints
    rows: Ints  # NO_ROW for one that only the other side of one table has

    def cells(self, table: pa.Table, names: Sequence[str]) -> pa.Table:
        """As `read_cells`, from that table or one with the same rows."""
        rows = pc.if_else(to_arrow(self.rows != NO_ROW), to_arrow(self.rows), pa.nulls(len(self.rows), pa.int64()))
        blank = pa.chunked_array([pa.nulls(len(table), pa.large_string())])
        columns = [table[CELL + name] if CELL + name in table.column_names else blank for name in names]
        return pa.Table.from_arrays([compact(column.take(rows)) for column in columns], names=list(names))


def sides_of(tables: Sequence[pa.Table], layout: Layout) -> tuple[Resolved, Resolved]:
    """From the state log's rows and the action logs'."""
    shared = distinct(*(values(table, "row") for table in tables)) if layout.is_one_table else None
    return together(
        lambda: _side(tables[0], layout, [STATE_LOG], shared),
        lambda: _side(tables[1], layout, range(STATE_LOG + 1, len(layout.files)), shared),
    )


def _side(table: pa.Table, layout: Layout, logs: Sequence[int], shared: Ints | None) -> Resolved:
    files, vocabulary = [layout.files[at] for at in logs], layout.states if logs[0] == STATE_LOG else layout.laws
    log, time, is_old = values(table, "log") - logs[0], values(table, "time", float), values(table, "is_old", bool)
    ids, has_ids = in_one(table["case"]).dictionary_encode(), np.array([file.has_ids for file in files])[log]
    is_event, size = has_event(table), len(ids.dictionary) + 1
    case = log * size + to_numpy(ids.indices, np.int64)

    numbers = values(table, "row")
    span = (numbers if shared is None else shared).max(initial=0) + 1
    places, row = numbered(log * span + numbers) if shared is None else (shared, np.searchsorted(shared, numbers))
    rows = np.full(len(places), NO_ROW)
    rows[row[~is_old]] = np.flatnonzero(~is_old)

    events = np.flatnonzero(is_event)
    if not has_ids.all():
        events = events[np.lexsort([np.where(has_ids, 0, key)[events] for key in (row, time)])]
    events = events[np.argsort(case[events], kind="stable")]
    starts = np.flatnonzero(np.diff(case[events], prepend=-1))
    others = np.flatnonzero(~is_event)
    others = others[np.argsort(row[others])]
    is_named = is_filled(ids.dictionary)[case[others] % size]
    cases = np.r_[
        case[events[starts]], np.setdiff1d(distinct(case[others[is_named]]), case[events[starts]], assume_unique=True)
    ]
    names = [name or "1" for name in ids.dictionary.take(to_arrow(cases % size)).to_pylist()]

    tokens = to_numpy(pc.index_in(table["token"], text_array(vocabulary)).combine_chunks(), np.int32)[events]
    gaps = np.flatnonzero(values(table, "gap", bool)[events])
    whole = Log(
        tokens,
        np.append(starts, len(events)),
        vocabulary,
        names[: len(starts)] if len(files) > 1 or files[0].has_ids else None,
        None if np.isnan(time[events]).all() else time[events],
        gaps if len(gaps) else None,
    )
    source = Source(
        len(places),
        extended((), (name for file in files for name in file.columns)),
        np.where(is_old, NO_ROW, row)[events],
        row[others],
        np.where(is_named, positions(cases, case[others])[0], NO_CASE),
        time[others],
        names[len(starts) :],
        numbers=places % span,
    )
    each = np.arange(len(files))
    firsts = np.searchsorted(log[events[starts]], each).tolist(), np.searchsorted(places // span, each).tolist()
    parts = [file._replace(first_case=case, first_row=row) for file, case, row in zip(files, *firsts, strict=True)]
    return Resolved(Side(whole, replace(source, parts=parts), files[0].name), events, rows)


def links_of(segment: Segment, states: Resolved, laws: Resolved, layout: Layout) -> Links:
    """Without the edges to cases that the segment lacks."""
    ours, theirs, further, edges = segment
    state_log, law_log = states.side.log, laws.side.log

    def placed(name: str, dtype: type = np.int64) -> NDArray[Any]:
        return np.append(values(theirs, name, dtype)[laws.events], values(further, name, dtype))

    anchors, anchor_weights = (edges[name].combine_chunks() for name in ("anchors", "anchor_weights"))
    (case, in_case, after), (cause, repeated, action, anchor) = together(
        lambda: row_positions(keys_of(ours)[states.events], values(edges, "case"), placed("in_case"), placed("after")),
        lambda: row_positions(
            keys_of(theirs)[laws.events],
            values(ours, "cause")[states.events],
            values(further, "action"),
            values(edges, "action"),
            to_numpy(anchors.flatten(), np.int64),
        ),
    )
    case, action_case, actions = case_of(state_log, case), case_of(state_log, in_case), len(law_log.tokens)
    if len(repeated):
        own = cause * len(state_log) + case_of(state_log, np.arange(len(cause)))
        (other,) = positions(repeated * len(state_log) + action_case[actions:], own)
        cause = np.where(other == UNLINKED, cause, actions + other)

    weights = np.zeros((len(edges), len(layout.comparisons)), np.float32)
    for place, name in enumerate(map(weight_column, layout.comparisons)):
        if name in edges.column_names:
            weights[:, place] = _filled(edges[name].combine_chunks())
    confidence, sizes = values(edges, "confidence", np.float32), to_numpy(anchors.value_lengths(), np.int64)
    kept = np.flatnonzero(case != UNLINKED)
    kept = kept[np.lexsort([-weights[kept].sum(axis=1), -confidence[kept], case[kept]])]
    is_current = sizes[kept] == state_log.lengths[case[kept]]  # a rival's case may have gone on since

    firsts = law_log.offsets[[part.first_case for part in laws.side.parts]]
    logs = [log._replace(first_event=int(first)) for log, first in zip(layout.logs, firsts, strict=True)]
    unit = np.repeat(np.arange(len(law_log)), law_log.lengths)
    for log, first, beyond in zip(logs, firsts, [*firsts[1:], actions], strict=True):
        if not log.has_cases:
            unit[first:beyond] = UNLINKED
    links = Links(
        logs=logs,
        comparisons=layout.comparisons,
        action_law_case=unit,
        more_ids=[],
        reread=np.empty(0, np.int64),
        reread_ahead=np.empty(0),
        state_case=case[kept],
        law_case=picked(unit, action[kept], UNLINKED),
        action=action[kept],
        confidence=confidence[kept].astype(float),
        weights=weights[kept],
        merged=values(edges, "merged", bool)[kept],
        first_anchor=np.where(is_current, offsets_of(sizes)[kept], UNLINKED),
        anchor=anchor,
        anchor_weight=to_numpy(anchor_weights.flatten(), np.float32),
        cause=cause,
        cause_confidence=values(ours, "confidence", float)[states.events],
        repeated=repeated,
        action_case=action_case,
        link_confidence=placed("link_confidence", np.float32),
        action_after=after,
        action_confidence=placed("confidence", float),
    )
    if law_log.times is None:
        return links
    # An action keeps the offset that it was linked under, whatever was learned of its clock later.
    ahead, usual = values(theirs, "ahead", float)[laws.events], links.on_state_clock(np.arange(actions), law_log.times)
    reread = np.flatnonzero(np.abs(law_log.times - usual - ahead) > SAME_OFFSET)
    return replace(links, reread=reread, reread_ahead=ahead[reread])


def resolved(segment: Segment, layout: Layout) -> tuple[Side, Side, Links]:
    states, laws = sides_of(segment.rows, layout)
    return states.side, laws.side, links_of(segment, states, laws, layout)


def _filled(weights: pa.Array) -> Floats:
    return np.where(to_numpy(weights.is_valid(), bool), to_numpy(weights, np.float32), 0)
