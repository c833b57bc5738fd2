"""Links the new rows, with the earlier cases that they touch and enough others to learn causes and rates from."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from kinemap.alignment.inputs import hints_in, joining_of
from kinemap.alignment.linking.link import link
from kinemap.alignment.linking.model import Earlier, Trained
from kinemap.alignment.recovery.types import Recovery
from kinemap.alignment.requests import method_of
from kinemap.alignment.updating import scope
from kinemap.alignment.updating.rows import are_new, in_order, numbered_on
from kinemap.core import limits
from kinemap.core.arrays import Floats, Ints
from kinemap.core.durations import DAY, HOUR
from kinemap.core.errors import InvalidInput
from kinemap.core.groups import distinct
from kinemap.core.log import Log
from kinemap.core.parallel import in_parallel
from kinemap.core.progress import Progress
from kinemap.merged.segments.flattening import no_links, segment_of
from kinemap.merged.segments.layout import Layout, extended
from kinemap.merged.segments.resolving import sides_of
from kinemap.merged.segments.tables import (
    CELL,
    STATE_LOG,
    Segment,
    filtered,
    has_event,
    is_filled,
    on_state_clock,
    stacked,
    values,
    with_columns,
)
from kinemap.v1.alignment_pb2 import ALIGN_METHOD_LINKING, AlignRequest

CLOCK_DOUBT = 2 * DAY  # by which a row may have been stored under another offset than its clock now has
NO_LINKS = "with these rows no case links at all, so the alignment was left as it was; check that they are its logs"


class Relinked(NamedTuple):
    segment: Segment
    layout: Layout
    recovery: Recovery
    logs: tuple[Log, Log]


def new_rows(
    exports: dict[int, pa.Table], reader: scope.Reader, note: Callable[[int, str], None] = lambda number, text: None
) -> dict[int, pa.Table]:
    """By log: the rows of its export that the history lacks, with their offsets if they are actions."""
    history, layout = reader.history, reader.history.layout
    for number in exports.keys() - {STATE_LOG}:
        ahead = layout.logs[number - 1].ahead_at(values(exports[number], "time", float))
        exports[number] = with_columns(exports[number], ahead=np.nan_to_num(ahead))
    caseless = [filtered(rows, ~is_filled(rows["case"].combine_chunks())) for rows in exports.values()]
    is_untimed = any(np.isnan(values(rows, "time", float)).any() for rows in caseless)  # so its copy may be anywhere
    groups = reader.load_all() if is_untimed else reader.load(history.during(times_of(caseless), CLOCK_DOUBT))
    reader.load_holding(ids := scope.ids_in(list(exports.values())))
    stored = reader.rows(distinct(groups, reader.latest, reader.having(ids)))

    def new_in(number: int) -> pa.Table:
        is_new = are_new(exports[number], stored.of_log(number), layout.files[number], partial(note, number))
        return filtered(exports[number], is_new)

    new = dict(zip(exports, in_parallel(new_in, exports), strict=True))

    def numbers(own: int) -> Ints:
        sharing = new.values() if layout.is_one_table else [new[own]]
        return distinct(*(values(rows, "row") for rows in sharing))

    return {own: numbered_on(rows, numbers(own), history.rows[own]) for own, rows in new.items() if len(rows)}


def times_of(tables: Sequence[pa.Table]) -> Floats:
    """Sorted, on the state log's clock."""
    times = np.concatenate([np.empty(0), *map(on_state_clock, tables)])
    return np.unique(times[~np.isnan(times)])


def reach_of(models: Sequence[Trained | None]) -> float:
    """The seconds within which nine in ten anchors lie; at least the hour of summer time."""
    reach = HOUR
    for timing in (one.model.timing for one in models if one):
        if timing and len(share := timing.lags.searches.share):
            lags = np.abs(timing.lags.searches.lags).max(axis=1)
            order = np.argsort(lags)
            reach = max(reach, lags[order[np.searchsorted(np.cumsum(share[order]), 0.9 * share.sum())]])
    return reach


def grown(layout: Layout, new: dict[int, pa.Table]) -> Layout:
    """With the new rows' tokens and columns."""
    files, names = list(layout.files), [layout.states, layout.laws]
    for number, rows in new.items():
        cells = [name.removeprefix(CELL) for name in rows.column_names if name.startswith(CELL)]
        files[number] = files[number]._replace(columns=extended(files[number].columns, cells))
        tokens = filtered(rows.select(["token"]), has_event(rows))["token"].unique().to_pylist()
        names[number != STATE_LOG] = extended(names[number != STATE_LOG], tokens)
    limits.at_most("the number of distinct tokens", max(map(len, names)), limits.VOCABULARY)
    return replace(layout, files=files, states=names[0], laws=names[1])


def relinked(
    old: Segment,
    new: dict[int, pa.Table],
    layout: Layout,
    settings: AlignRequest,
    earlier: Earlier,
    seed: int,
    progress: Progress,
) -> Relinked:
    """`settings` has the answers that are new, and `earlier` those given before."""
    added = [[rows for number, rows in new.items() if (number != STATE_LOG) == side] for side in (False, True)]
    tables = in_parallel(lambda side: in_order(stacked([old[side], *added[side]]), layout.files), (0, 1))
    found = sides_of(tables, layout)
    states, laws = sides = [one.side for one in found]
    cells = in_parallel(lambda side: found[side].cells(tables[side], sides[side].source.columns), (0, 1))
    rows = (states.source.event_row, laws.source.event_row) if layout.is_one_table else None
    joining = joining_of(settings, sides, lambda side, names: cells[side].select(names), rows)
    insist = settings.method == ALIGN_METHOD_LINKING
    if layout.is_linked:
        recovery = link(states.log, laws.log, joining, insist, hints_in(settings), seed, progress, earlier)
    else:
        from kinemap.alignment.recovery.recover import recover  # loads SciPy, which linking does without

        recovery = recover(states.log, laws.log, method_of(settings), hints_in(settings), seed, progress, joining)
    if not isinstance(recovery, Recovery):
        raise InvalidInput(NO_LINKS)
    links = recovery.links or no_links(states, laws)
    return Relinked(segment_of(states, laws, links, cells), layout.linked_by(links), recovery, (states.log, laws.log))
