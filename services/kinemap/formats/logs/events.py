"""A table's rows: which are events, which are other data, which are neither, and when each happened."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from kinemap.core import limits
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.parallel import in_parallel
from kinemap.formats.cells import TOTALS, cleaned, heading
from kinemap.formats.logs.columns import UNFINISHED
from kinemap.formats.logs.headings import Headings
from kinemap.formats.logs.history import status_rows
from kinemap.formats.logs.time_columns import time_texts
from kinemap.formats.logs.times import COUNT, DAY, Times
from kinemap.formats.table.arrays import spaced
from kinemap.formats.table.batches import Batch, is_filled
from kinemap.formats.table.column import Column
from kinemap.formats.text import listed, shown

TIMED = "time", "start", "order"
NARROW = {ord("！") + offset: ord("!") + offset for offset in range(94)}  # an id in full-width digits is the same id


class Events:
    """The chosen columns of every row of data, in file order."""

    def __init__(self, batches: Iterable[Batch], table: Headings) -> None:
        self._table, self._reading = table, table.reading
        self._parts: dict[str, list[pa.Array]] = defaultdict(list)  # by role; emptied as they are read, to free memory
        self._lines = self._gather(batches)
        named = {role: self._parts.pop(role) for role in table.roles if role not in TIMED}
        names = dict(zip(named, in_parallel(Column.joined, named.values()), strict=True))
        self.case = names.pop("case").cleaned(lambda cell: cleaned(cell.translate(NARROW))) if "case" in names else None
        self.names = {role: column.cleaned() for role, column in names.items()}
        self.is_event = np.ones(len(self._lines), bool)
        self._drop_layout(self.names["event"])
        self._drop_unwanted()
        self.is_data = self.is_event.copy()
        self._drop_other_data(self.names["event"])

    def _gather(self, batches: Iterable[Batch]) -> Ints:
        name, roles, lines, short, rows = self._table.name, self._table.roles, [], [], 0
        width, last = len(self._table.titles), max(map(max, roles.values()))
        # A moved cell would not be read as a time, so a time that follows the other chosen columns vouches for them.
        vouched = last in roles.get("time", ()) and last < width - 1
        for batch in batches:
            limits.at_most(f"the number of events in {name}", rows := rows + len(batch.lines), limits.EVENTS)
            lines.append(batch.lines)
            for line, cells in batch.misfits:
                if "".join(cells[width:]).strip() and not (vouched and cells[last]):
                    fix = "put quotes around a cell that holds the separator"
                    raise InvalidInput(f"{name}, line {line}: {len(cells)} cells under a header of {width}; {fix}")
            short += [row.line for row in batch.misfits if len(row.cells) <= last and is_filled(row)]
            for role, columns in roles.items():
                texts = [batch.columns[column] for column in columns]
                part = time_texts(self._table, role, texts) if role in TIMED else spaced(texts).dictionary_encode()
                self._parts[role].append(part)
        if not rows:
            raise InvalidInput(f"{name} holds no events")
        if short:
            self._reading.note(f"{len(short):,} rows end before a chosen column, the first on line {short[0]}")
        return np.concatenate(lines)

    def _drop(self, reason: str, rows: Bools) -> None:
        self._reading.skip(reason, int(np.count_nonzero(self.is_event & rows)))
        self.is_event[rows] = False

    def _drop_layout(self, event: Column) -> None:
        case, keep, numbers = self.case, self.is_event, np.arange(len(event.codes), dtype=np.int32)
        # A title that is a number stands for a column that has no name.
        titles = [
            (column, self._reading.columns[role]) for role, column in (("event", event), ("case", case)) if column
        ]
        repeats = [column.holds(*[] if t.isdecimal() else [t, t.replace("+", " ")]) for column, t in titles]
        self._drop("repeated headers", np.logical_and.reduce(repeats))
        if not case:
            return
        first = int(keep.argmax())
        if all(re.fullmatch(":?--+:?", column[first]) for column in (event, case)):  # from SQL tools and Markdown
            self._drop("rows that only rule off the header", numbers == first)
        last = len(keep) - 1 - int((keep & ~(event.holds("") & case.holds("")))[::-1].argmax())
        if {heading(case[last]), heading(event[last])} & {*TOTALS} and (
            not case[last] or case.holds(case[last]).sum() == 1
        ):
            self._drop("rows of totals", numbers == last)
        self._drop("rows of totals", case.holds("Subtotal"))
        named = keep & ~case.holds("")  # merged cells and pivot tables give a case's id on its first row only
        if (named != keep).any() and named[keep.argmax()] and np.bincount(case.codes[named]).max() == 1:
            self._reading.note("each case id is written once, so rows without one were given the id above them")
            self.case = case.take(latest(named))

    def _drop_unwanted(self) -> None:
        for role, values in self._table.where.items():
            self._drop("rows that --where leaves out", ~self._holding(role, values))
        if "type" in self.names:  # Salesforce logs a change of owner or account twice: by name, and by id
            self._drop("changes that are repeated by id", self.names["type"].holds("EntityId"))

    def _drop_other_data(self, event: Column) -> None:
        table, title = self._table, shown(self._reading.columns["event"])
        if table.status:
            self._drop("changes of the status", self._holding("field", table.status))
        elif "field" in self.names and "field" not in table.where:
            as_actions = table.roles["field"] == table.roles["event"]
            rows = status_rows(self.names["field"], self.is_event, as_actions, self._reading)
            self._drop(*("changes of the status", rows) if as_actions else ("changes of other fields", ~rows))
        if self.case:
            self._drop("rows with no case", self.case.holds(""))
        self._drop(f"rows with nothing in {title}", event.holds(""))
        if steps := self.names.get("lifecycle"):  # an activity that is only ever started still counts
            completes = np.isin(event.codes, event.codes[steps.where(lambda step: heading(step) == "complete")])
            self._drop(
                "lifecycle steps other than complete", completes & steps.where(lambda s: heading(s) in UNFINISHED)
            )
        if not self.is_event.any():
            dropped = "".join(f"; skipped {count:,} {reason}" for reason, count in self._reading.skipped.items())
            raise InvalidInput(f"{table.name} holds no events in column {title}{dropped}")

    def _holding(self, role: str, values: set[str]) -> Bools:
        if not (rows := self.names[role].where(lambda cell: cell.casefold() in values)).any():
            problem = f"no row has {listed(sorted(values))} in the column that --where names"
            raise InvalidInput(f"{self._table.name}: {problem}; it holds {listed(self.names[role].values)}")
        return rows

    def times(self) -> tuple[Floats | None, Floats | None]:
        """Each row's seconds, or its count where there are none, and its `Times.ticks`."""
        if not (role := next((role for role in ("time", "order") if role in self._parts), "")):
            return None, None
        reading, keep, title = self._reading, self.is_event, shown(self._reading.columns[role])

        def place(row: int) -> str:
            return f"{reading.name}, {self._table.unit} {self._lines[row % len(keep)]}, column {title}"

        # Starts are read with the ends, so that both have one order of day and month, but are never refused.
        needed = np.append(keep, np.zeros_like(keep)) if "start" in self._parts else keep
        form = reading.options.time_format if role == "time" else COUNT
        times = Times(self._parts.pop(role) + self._parts.pop("start", []), form, place, needed)
        pa.default_memory_pool().release_unused()
        reading.notes += times.notes if role == "time" else []
        seconds, ticks = times.seconds, times.ticks
        if "start" in self._table.roles:
            end, start = np.split(seconds, 2)
            if self._table.roles["time"][0] == self._table.roles["start"][0]:  # one date for both, so past midnight
                end[end < start] += DAY
            if (unended := np.isnan(end) & ~np.isnan(start) & keep).any():
                reading.note(f"{unended.sum():,} events have no end, and were timed by their start")
            seconds, ticks = (
                np.where(unended, start, end),
                None if ticks is None else np.where(~unended, *np.split(ticks, 2)),
            )
        if (missing := np.count_nonzero(np.isnan(seconds) & keep)) == np.count_nonzero(keep):
            if reading.options.gap:
                raise InvalidInput(
                    f"{reading.name}: --gap needs times, and column {title} is empty; give --time another"
                )
            reading.note(f"column {title} is empty, so events are in file order")
            return None, None
        if missing:
            reading.note(f"{missing:,} events have no time; each follows the event before it in its case")
        return seconds, ticks

    def steps(self) -> Floats | None:
        """A count beside the times, unless it cannot be read."""
        if not (parts := self._parts.pop("order", None)):
            return None
        try:
            counts = Times(parts, COUNT, str, self.is_event)
        except InvalidInput:
            self._reading.note(
                f"column {shown(self._reading.columns['order'])} is not all numbers, so it broke no ties"
            )
            return None
        return counts.seconds if counts.ticks is None else np.lexsort([counts.ticks, counts.seconds]).argsort() * 1.0


def latest(marked: Bools) -> Ints:
    """For each row, the last marked row up to it."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))
