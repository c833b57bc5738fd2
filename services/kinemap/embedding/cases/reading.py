"""The histories of a merged log's cases, or of one log's."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa

from kinemap.core import limits
from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import WrongState
from kinemap.core.groups import in_use
from kinemap.core.log import case_ids
from kinemap.core.parallel import in_parallel, together
from kinemap.core.source import NO_ROW
from kinemap.embedding.cases.coding import attribute
from kinemap.formats.table.typed import PANDAS_INDEX
from kinemap.formats.table.write import TEXT
from kinemap.merged.aligned import LEVELS, AlignedLogs
from kinemap.merged.reading import Cases, MergedLog, known_times
from kinemap.merged.rows import Side, times_of
from kinemap.moments.histories import NONE, Histories, carried_forward, latest

MOST_COLUMNS = 64


def read_merged(logs: AlignedLogs) -> Histories:
    merged, sides = MergedLog(logs), (logs.states, logs.laws)
    own, tables = [_attributes(side) for side in sides], [(side.source.rows, [*side.source.columns]) for side in sides]
    shared = [name for name in own[0] if name in own[1]]
    if is_one_table := tables[0] == tables[1] and logs.links is not None and logs.links.logs[0].basis == "rows":
        own, shared = [shared, []], []
    own = [own[0][:MOST_COLUMNS], own[1][: max(MOST_COLUMNS - len(own[0]), 0)]]
    cases, cells = together(
        lambda: merged.cases(["time", "law", "target", "state_row", "law_row"]),
        lambda: {side: logs.cells(side, names) for side, names in enumerate(own) if names},
    )
    rows = [cases.fields[f"{level}_row"] for level in LEVELS]
    if is_one_table:
        rows[0] = np.where(rows[0] == NO_ROW, rows[1], rows[0])
    columns = {
        f"{level}:{name}" if name in shared else name: (cells[side][name], rows[side])
        for side, level in enumerate(LEVELS)
        for name in own[side]
    }
    return _histories(cases, logs.states.log.vocabulary, logs.laws.log.vocabulary, columns)


def read_alone(side: Side, read: Callable[[Sequence[str]], pa.Table]) -> Histories:
    """Each event is both the action and the state that it leaves the case in."""
    log, cells = side.log, read(names := _attributes(side)[:MOST_COLUMNS])
    fields = {"time": known_times(times_of(log, np.arange(len(log.tokens)))), "law": log.tokens, "target": log.tokens}
    cases = Cases(pa.array(case_ids(log), TEXT), log.offsets, fields, np.arange(0))
    columns = {name: (cells[name], side.source.event_row) for name in names}
    return _histories(cases, log.vocabulary, log.vocabulary, columns)


def _attributes(side: Side) -> list[str]:
    """The columns that are not the case, the event or the time."""
    taken = {name for part in side.parts for names in part.roles.values() for name in names}
    return [name for name in side.source.columns if name not in taken and not name.startswith(PANDAS_INDEX)]


def _histories(
    cases: Cases, states: Sequence[str], laws: Sequence[str], columns: Mapping[str, tuple[pa.ChunkedArray, Ints]]
) -> Histories:
    """`columns` has the cells of each, and each row's place among them."""
    ids, offsets, fields, _ = cases
    (states, state), (laws, law) = in_use(states, fields["target"]), in_use(laws, fields["law"])
    limits.at_most("the number of states in a space of cases", len(states), limits.CASE_STATES)
    limits.at_most("the number of actions in a space of cases", len(laws), limits.CASE_LAWS)
    found = zip(columns, in_parallel(lambda column: attribute(*column), columns.values()), strict=True)
    attributes = {name: each for name, each in found if each}
    value = np.empty((offsets[-1], len(attributes)), np.int16)
    for at, each in enumerate(attributes.values()):
        value[:, at] = carried_forward(each.codes, offsets)
    by_steps = bool(np.isnan(fields["time"][state != NONE]).mean() > 0.5)
    time = _steps(offsets) if by_steps else _in_order(fields["time"], offsets)
    # Actions may be logged for longer than states are. What became of a case by then is not known.
    end = np.inf if by_steps else float(np.nanmax(time[state != NONE]))
    log = Histories(
        cases=ids.to_pylist(),
        states=states,
        laws=laws,
        columns=list(attributes),
        values=[each.values for each in attributes.values()],
        rounded=[name for name, each in attributes.items() if each.is_rounded],
        by_steps=by_steps,
        offsets=offsets,
        seen_until=time[offsets[1:] - 1] if by_steps else np.full(len(ids), end),
        time=time,
        state=carried_forward(state, offsets),
        law=law,
        value=value,
    ).only(time <= end)
    if not log.cases:
        raise WrongState("no case has both a state and a time, so there is nothing to learn from")
    return log


def _steps(offsets: Ints) -> Floats:
    return np.arange(offsets[-1], dtype=float) - offsets[:-1].repeat(np.diff(offsets))


def _in_order(time: Floats, offsets: Ints) -> Floats:
    """A row is known no earlier than those before it. One with no time is known by the next that has one."""
    if np.isnan(time).any():
        time = time[::-1][latest(~np.isnan(time[::-1]), offsets[-1] - offsets[::-1])][::-1]
        time = time[latest(~np.isnan(time), offsets)]
    case = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    if not ((np.diff(time) < 0) & (np.diff(case) == 0)).any():
        return time
    distinct, rank = np.unique(time, return_inverse=True)
    ordered: Floats = distinct[np.maximum.accumulate(case * len(distinct) + rank) % len(distinct)]
    return ordered
