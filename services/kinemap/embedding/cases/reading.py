"""The histories of a merged log's cases, or of one log's."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core import limits
from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import WrongState
from kinemap.core.log import Log
from kinemap.core.parallel import read_ahead
from kinemap.embedding.cases.coding import ColumnCodes
from kinemap.formats.table.write import TEXT, timestamps
from kinemap.merged.aligned import AlignedLogs
from kinemap.merged.coding import CaseStarts, Codes, seconds
from kinemap.merged.ids import case_ids
from kinemap.merged.reading import MergedLog
from kinemap.merged.rows import Side
from kinemap.moments.histories import NONE, Histories, carried_forward, latest

MOST_COLUMNS = 64
BATCH_ROWS = 1 << 17


def read_merged(logs: AlignedLogs) -> Histories:
    sources = {"state": logs.states.source, "law": logs.laws.source}
    own = {"state": _attributes(logs.states), "law": _attributes(logs.laws)}
    tables = [(source.rows, list(source.columns)) for source in sources.values()]
    if tables[0] == tables[1]:  # both logs are one table, so a row's cells are on either side or on both
        columns = {name: [f"state:{name}", f"law:{name}"] for name in own["state"] if name in own["law"]}
    else:
        clashing = set(own["state"]) & set(own["law"])
        columns = {
            f"{level}:{name}" if name in clashing else name: [f"{level}:{name}"]
            for level, names in own.items()
            for name in names
        }
    columns = dict(list(columns.items())[:MOST_COLUMNS])
    wanted = ["case", "time", "law", "to", *(name for names in columns.values() for name in names)]
    return _histories(read_ahead(MergedLog(logs).coded_batches(wanted)), columns)


def read_alone(side: Side, read: Callable[[Sequence[str]], pa.Table]) -> Histories:
    """Each event is both the action and the state that it leaves the case in."""
    names, rows = _attributes(side)[:MOST_COLUMNS], side.source.event_row
    cells = read(names).take(pa.array(rows, mask=rows < 0)) if names else None
    return _histories(_batches(side.log, cells), {name: [f"state:{name}"] for name in names})


def _attributes(side: Side) -> list[str]:
    """The columns that are not the case, the event or the time."""
    taken = {name for part in side.parts for names in part.roles.values() for name in names}
    return [name for name in side.source.columns if name not in taken]


def _batches(log: Log, cells: pa.Table | None) -> Iterator[pa.Table]:
    ids, names = pa.array(case_ids(log), TEXT), pa.array(log.vocabulary, TEXT)
    case = np.repeat(np.arange(len(log), dtype=np.int32), log.lengths)
    for start in range(0, len(case), BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        events = pa.DictionaryArray.from_arrays(log.tokens[rows], names)
        times = timestamps(np.full(len(events), np.nan) if log.times is None else log.times[rows])
        columns = {f"state:{name}": cells[name][rows] for name in cells.column_names} if cells else {}
        cases = pa.DictionaryArray.from_arrays(case[rows], ids)
        yield pa.table({"case": cases, "time": times, "law": events, "to": events, **columns})


def _histories(batches: Iterable[pa.Table], columns: Mapping[str, Sequence[str]]) -> Histories:
    """`columns` has, for each of the result's, those of the batches that may hold its cells."""
    starts, times = CaseStarts(), []
    states, laws, attributes = Codes(), Codes(), {name: ColumnCodes() for name in columns}
    for batch in batches:
        if batch["case"].null_count:
            batch = batch.filter(batch["case"].is_valid())
        starts.add(batch["case"])
        times.append(seconds(batch["time"]))
        states.add(batch["to"])
        laws.add(batch["law"])
        for name, codes in attributes.items():
            codes.add(_either(batch.select(columns[name]).columns))
    cases, offsets = starts.finish()
    (state_names, state), (law_names, law) = states.finish(), laws.finish()
    limits.at_most("the number of states in a space of cases", len(state_names), limits.CASE_STATES)
    limits.at_most("the number of actions in a space of cases", len(law_names), limits.CASE_LAWS)
    values: dict[str, list[str]] = {}
    value = np.empty((offsets[-1], len(columns)), np.int16)
    for name, codes in attributes.items():
        texts, code = codes.finish()
        if len(texts):
            value[:, len(values)], values[name] = carried_forward(code, offsets), texts.to_pylist()
    time = np.concatenate(times)
    by_steps = bool(np.isnan(time[state != NONE]).mean() > 0.5)
    time = _steps(offsets) if by_steps else _in_order(time, offsets)
    # Actions may be logged for longer than states are. What became of a case by then is not known.
    end = np.inf if by_steps else float(np.nanmax(time[state != NONE]))
    log = Histories(
        cases=cases.to_pylist(),
        states=state_names.to_pylist(),
        laws=law_names.to_pylist(),
        columns=list(values),
        values=list(values.values()),
        rounded=[name for name in values if attributes[name].is_rounded],
        by_steps=by_steps,
        offsets=offsets,
        seen_until=time[offsets[1:] - 1] if by_steps else np.full(len(cases), end),
        time=time,
        state=carried_forward(state, offsets),
        law=law,
        value=np.ascontiguousarray(value[:, : len(values)]),
    ).only(time <= end)
    if not log.cases:
        raise WrongState("no case has both a state and a time, so there is nothing to learn from")
    return log


def _either(sides: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """A column of one table, from whichever log has the row."""
    first, last = sides[0], sides[-1]
    return first if first is last or not first.null_count else pc.coalesce(first.cast(TEXT), last.cast(TEXT))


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
