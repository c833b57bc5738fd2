"""A table's rows: which are events, which are other data, and which are neither."""

import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from kinemap.core import limits
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput, NoEvents
from kinemap.core.groups import latest
from kinemap.core.parallel import in_parallel
from kinemap.core.plurals import counted
from kinemap.formats.cells import TOTALS, cleaned, heading
from kinemap.formats.logs import exports, repeats
from kinemap.formats.logs.headings import Headings
from kinemap.formats.logs.history import one_field, status_rows, with_kinds
from kinemap.formats.logs.lifecycle import unfinished
from kinemap.formats.logs.nulls import UNTYPED, case_without_nulls, names_without_nulls
from kinemap.formats.logs.pages import ERROR_PAGE, error_page
from kinemap.formats.logs.time_columns import time_texts
from kinemap.formats.table.batches import Batch, is_filled
from kinemap.formats.table.column import Column
from kinemap.formats.text import listed, shown

TIMED = "time", "start", "order"
NARROW = {ord("！") + offset: ord("!") + offset for offset in range(94)}  # an id in full-width digits is the same id
FILLED_DOWN = "each case id is written once, so rows without one were given the id above them"
NO_CASE_ROWS = "rows with no case"


def case_ids(cells: Column) -> Column:
    return cells.cleaned(lambda cell: cleaned(cell.translate(NARROW)))


class Events:
    """The chosen columns of every row of data, in file order."""

    def __init__(self, batches: Iterable[Batch], table: Headings) -> None:
        self._table, self._reading, self._settled = table, table.reading, table.options.settled
        self.texts: dict[str, list[pa.Array]] = defaultdict(list)  # by role; emptied as they are read, to free memory
        self._has_ids = repeats.has_row_ids(table)
        self._hashes: list[Ints] = []  # of the cells that are not held in another way
        self._batches = list(batches) if len(table.exports) > 1 else []  # kept to compare the exports' rows
        self._lines = self._gather(self._batches or batches)
        sizes = [len(batch.lines) for batch in self._batches]
        self._exports = np.repeat([batch.export for batch in self._batches], sizes) if sizes else None
        self.export_ranks: Ints | None = None  # by row, once `drop_repeats` has put several exports in order
        named = {role: self.texts.pop(role) for role in table.roles if role not in TIMED}
        names = dict(zip(named, in_parallel(Column.joined, named.values()), strict=True))
        self.case = case_ids(names.pop("case")) if "case" in names else None
        self.names = {role: column.cleaned() for role, column in names.items()}
        self.zones = self.names.pop("zone", None)
        self.is_event = np.ones(len(self._lines), bool)
        self._drop_layout(self.names["event"])
        self.case = self.case and case_without_nulls(self.case, table)
        self.names = names_without_nulls(self.names, table)
        if "kind" in self.names:
            self.names["event"] = with_kinds(self.names["event"], self.names["kind"])
        self._drop_unwanted()
        self.is_data = self.is_event.copy()
        self._drop_other_data(self.names["event"])

    def place(self, row: int) -> str:
        export = self._table.exports[0 if self._exports is None else self._exports[row]]
        return f"{export.name}, {export.unit} {self._lines[row]}"

    def _gather(self, batches: Iterable[Batch]) -> Ints:
        name, roles, lines, short, rows = self._table.name, self._table.roles, [], [], 0
        held = {column for role, columns in roles.items() if role not in ("start", "order") for column in columns}
        may_repeat = self._has_ids or "time" in roles or "order" in roles
        rest = [column for column in repeats.own_columns(self._table) if may_repeat and column not in held]
        for batch in batches:
            limits.at_most(f"the number of events in {name}", rows := rows + len(batch.lines), limits.EVENTS)
            lines.append(batch.lines)
            if rest:
                self._hashes.append(repeats.hashes([batch.columns[column] for column in rest]))
            file, _, places = self._table.exports[batch.export]
            width, last = len(places), max(places.get(column, 0) for columns in roles.values() for column in columns)
            # A moved cell would not be read as a time, so a time after the other chosen columns vouches for them.
            vouched = last in map(places.get, roles.get("time", ())) and last < width - 1
            for line, cells in batch.misfits:
                if ERROR_PAGE.match(cells[0]):
                    raise error_page(f"{file}, line {line}", cells[0])
                if "".join(cells[width:]).strip() and not (vouched and cells[last]):
                    fix = "put quotes around a cell that holds the separator"
                    raise InvalidInput(f"{file}, line {line}: {len(cells)} cells under a header of {width}; {fix}")
            short += [row.line for row in batch.misfits if len(row.cells) <= last and is_filled(row)]
            for role, columns in roles.items():
                texts = [batch.columns[column] for column in columns]
                part = time_texts(self._table, role, texts) if role in TIMED else batch.encoded(columns)
                self.texts[role].append(part)
        if not rows:
            raise NoEvents(f"{name} holds no events")
        if short:
            ending = counted(len(short), "row ends", "rows end")
            self._reading.note(f"{ending} before a chosen column, the first on line {short[0]}")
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
        if self._reading.format not in UNTYPED or (self._settled and self._settled.has_every_id):
            return
        if (named != keep).any() and named[keep.argmax()] and np.bincount(case.codes[named]).max() == 1:
            self._reading.note(FILLED_DOWN)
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
            rows = status_rows(self.names, self.is_event, as_actions, self._reading)
            self._drop(*("changes of the status", rows) if as_actions else ("changes of other fields", ~rows))
        if self.case:
            self._drop(NO_CASE_ROWS, self.case.holds(""))
        self._drop(f"rows with nothing in {title}", event.holds(""))
        if steps := self.names.get("lifecycle"):
            others = unfinished(steps, event, self.case, self.is_event, self._settled.steps if self._settled else ())
            self._drop("lifecycle steps other than complete", others)
        if not (self.is_data if self._settled else self.is_event).any():
            dropped = "".join(f"; skipped {count:,} {reason}" for reason, count in self._reading.skipped.items())
            raise NoEvents(f"{table.name} holds no events in column {title}{dropped}")

    def _holding(self, role: str, values: set[str]) -> Bools:
        rows = self.names[role].where(lambda cell: cell.casefold() in values)
        if not rows.any() and not (self._settled and self._table.status and role == "field"):
            problem = f"no row has {listed(sorted(values))} in the column that --where names"
            raise NoEvents(f"{self._table.name}: {problem}; it holds {listed(self.names[role].values)}")
        if role != "field" or len(values) > 1:
            return rows
        wanted = [cleaned(condition.partition("=")[2]) for condition in self._reading.options.where]
        return self.names[role].holds(*one_field(self.names, self.names[role].take(rows).values, wanted, self._reading))

    def drop_repeats(self, seconds: Floats | None, ticks: Floats | None) -> None:
        self._drop_copies(seconds, ticks)
        if self._exports is not None:
            self.export_ranks = exports.ranks_by_time(self._exports, seconds)
            self._drop_shared(self.export_ranks, seconds, ticks)
            self._batches.clear()

    def _drop_shared(self, ranks: Ints, seconds: Floats | None, ticks: Floats | None) -> None:
        """A row that several exports hold counts once."""
        cases, rows = self.case.codes if self.case else None, np.flatnonzero(self.is_data)
        times = (np.nan_to_num(part) for part in (seconds, ticks) if part is not None)
        events = repeats.mixed(cases, *times, *(self.names[r].codes for r in ("event", "field") if r in self.names))
        copies = exports.shared_rows(
            self._table, self._batches, events, cases, ranks, rows, seconds if "time" in self._table.roles else None
        )
        # With no time or id, an equal row may also be a later event of a case that goes on in the next file.
        if seconds is not None or self._has_ids or exports.start_alike(cases, events, ranks):
            self._drop("rows that another file has too", copies)
            self.is_data &= ~copies
        elif copies.any():
            problem = f"kept {counted(int(copies.sum()), 'row')} equal to a row of another file, with no time or id"
            self._reading.note(f"{problem}; if the files overlap, remove them")

    def _drop_copies(self, seconds: Floats | None, ticks: Floats | None) -> None:
        """Rows that one file repeats whole count once, if an id, their order or their old values show the copies."""
        names, cases = self.names, self.case.codes if self.case else None
        old, new = (names.get(role) for role in (("was", "now") if "now" in names else ("old", "event")))
        old = old if self._table.change else None
        if not self._has_ids and (seconds is None or (not old and repeats.is_in_order(seconds, cases))):
            return
        rest = np.concatenate(self._hashes) if self._hashes else None
        keys = repeats.mixed(self._exports, cases, seconds, ticks, rest, *(column.codes for column in names.values()))
        if not (copies := repeats.seen_before(keys)).any():
            return
        if seconds is not None and not self._has_ids:
            if old and new:
                copies &= ~np.isnan(seconds)
                copies &= repeats.cannot_recur(repeats.mixed(cases, seconds, names["field"].codes), old, new)
            copies = self._in_blocks(keys, seconds, cases, copies & bool(old))
        self._drop("rows that duplicate an earlier one", copies)
        self.is_data &= ~copies

    def _in_blocks(self, keys: Ints, seconds: Floats, cases: Ints | None, known: Bools) -> Bools:
        """The copies that lie in blocks, with those that are `known` already."""
        copies = repeats.displaced(keys, seconds)
        if (timed := repeats.with_timed(copies, seconds)).any() and repeats.are_blocks(timed, keys, seconds, cases):
            known = known | timed
        if kept := np.count_nonzero(copies & ~known & self.is_event):
            problem = f"kept {counted(int(kept), 'duplicate')} of an earlier row, with no id and in no block"
            self._reading.note(f"{problem}; if exports overlap, remove them")
        return known
