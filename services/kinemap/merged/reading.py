"""The one way to read a stored alignment's merged log. Arrow is imported late, as the numbers do not need it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.durations import YEARS
from kinemap.core.errors import NotFound, WrongState
from kinemap.core.links import UNLINKED
from kinemap.core.log import Log
from kinemap.core.parallel import read_ahead, together
from kinemap.merged.aligned import LEVELS, AlignedLogs
from kinemap.merged.others import all_rows, other_rows
from kinemap.merged.rows import MergedRows, at_least, decoded_rows, linked_rows, rounded, source_headings

if TYPE_CHECKING:
    import pyarrow as pa

# From the state log and the law log to each action's source, target and confidence.
Decode = Callable[[Log, Log], tuple[Ints, Ints, Floats]]
MEASURES = "time", "lag", "confidence", "link_confidence"


class Cases(NamedTuple):
    """The whole merged log as numbers. Case i has the rows from `offsets[i]` to `offsets[i + 1]`."""

    ids: "pa.Array"
    offsets: Ints
    fields: dict[str, np.ndarray]
    caseless: Ints  # by action log: its actions that belong to no case, and so have no row here


class MergedLog:
    """The rows of `export events`. Logs that share no case can be read only with `decode`.

    Links with a confidence below `least` are undone.
    """

    def __init__(self, logs: AlignedLogs, decode: Decode | None = None, least: float = 0) -> None:
        self._links = logs.links and at_least(least, logs.links, logs.states.log)  # which loads the logs beside them
        self._logs, self._states, self._laws = logs, logs.states, logs.laws
        if self._links is None:
            if decode is None:
                label = logs.run.record.label
                raise WrongState(f"the logs of {label} share no case, so their events are not merged")
            self._decoded = decode(self._states.log, self._laws.log)

    @cached_property
    def schema(self) -> "pa.Schema":
        from kinemap.merged.tables import events_schema

        return events_schema(self._states, self._laws)

    @property
    def headings(self) -> list[str]:
        """Those of `schema` that come from the source files."""
        return source_headings(self._states, self._laws)

    def batches(self, columns: Sequence[str] | None = None) -> Iterator["pa.Table"]:
        """A case's rows come together and in order, and may run on into the next batch."""
        import pyarrow as pa

        from kinemap.merged.tables import event_batches

        wanted = self.schema.names if columns is None else list(columns)
        if unknown := [name for name in wanted if name not in self.schema.names]:
            raise NotFound(f"the merged log has no column {unknown[0]!r}")
        cells = {}
        for side, level in list(enumerate(LEVELS))[self._links is None :]:
            if names := [name.removeprefix(f"{level}:") for name in wanted if name.startswith(f"{level}:")]:
                cells[level] = self._logs.cells(side, names)
        schema = pa.schema(map(self.schema.field, wanted))
        batches = event_batches(self._states, self._laws, self._links, self._events(), cells, wanted)
        return (rows.cast(schema) for rows in batches)

    def cases(self, fields: Sequence[str]) -> Cases:
        """With these fields of `MergedRows`, or `log` for the number of the file. Measures are rounded."""
        others = other_rows(self._states, self._laws, self._links)
        numbers, ids = together(lambda: self._numbers(others, fields), lambda: self._ids(others))
        whole, caseless = numbers
        case = whole.pop("case")
        starts = np.flatnonzero(np.diff(case, prepend=np.int32(UNLINKED)) != 0)
        return Cases(ids.take(case[starts]), np.append(starts, len(case)), whole, caseless)

    def _ids(self, others: MergedRows) -> "pa.Array":
        from kinemap.merged.tables import merged_ids

        return merged_ids(self._states, self._laws, self._links, others)

    def _numbers(self, others: MergedRows, fields: Sequence[str]) -> tuple[dict[str, np.ndarray], Ints]:
        states, laws, links = self._states, self._laws, self._links
        most = len(states.log.tokens) + len(links.action_case if links else laws.log.tokens) + len(others.time)
        whole = {name: np.empty(most, float if name in MEASURES else np.int32) for name in ("case", *fields)}
        caseless, done = np.zeros(len(laws.parts), int), 0
        for rows in read_ahead(all_rows(states, laws, links, self._events(), others)):
            if (is_lost := (case := rows.case(len(states.ids))) == UNLINKED).any():
                lost = rows.law_row[is_lost & (rows.law != UNLINKED)]
                caseless += np.bincount(laws.part_of(lost), minlength=len(caseless))
                rows, case = rows.take(~is_lost), case[~is_lost]
            here = slice(done, done := done + len(case))
            whole["case"][here] = case
            for name in fields:
                values: np.ndarray = laws.part_of(rows.law_row) if name == "log" else getattr(rows, name)
                shown = known_times if name == "time" else rounded
                whole[name][here] = shown(values) if name in MEASURES else values
        return {name: values[:done] for name, values in whole.items()}, caseless

    def _events(self) -> Iterator[MergedRows]:
        if self._links is None:
            return decoded_rows(self._laws, *self._decoded)
        return linked_rows(self._states, self._laws, self._links)


def known_times(seconds: Floats) -> Floats:
    """As a table shows them."""
    return rounded(np.where((seconds >= YEARS[0]) & (seconds < YEARS[1]), seconds, np.nan))
