"""From a table's events to a log: which rows count, which case each is in, and in what order."""

import re
from collections.abc import Sequence

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.formats.cells import cleaned, heading
from kinemap.formats.logs.columns import UNFINISHED
from kinemap.formats.logs.events import Column, Events, Findings
from kinemap.formats.logs.options import LogOptions
from kinemap.formats.logs.times import read_times
from kinemap.formats.text import shown

TOTALS = ("total", "totals", "grandtotal", "sum", "count", "summe", "gesamt", "totale", "totaal")
NARROW = {ord("！") + offset: ord("!") + offset for offset in range(94)}
ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")


def log_of(events: Events, name: str, options: LogOptions, findings: Findings) -> Log:
    event = events.event.cleaned()
    case = events.case and events.case.cleaned(_case_id)
    keep, case = _rows_to_keep(event, case, events.lifecycle, findings)
    if not keep.any():
        dropped = "".join(f"; skipped {count:,} {reason}" for reason, count in findings.skipped.items())
        raise InvalidInput(f"{name} holds no events in column {shown(findings.columns['event'])}{dropped}")
    times = _times(events, keep, name, options, findings)
    if not keep.all():
        event, case = event.take(keep), case and case.take(keep)
    if case:
        _note_doubtful_cases(case, findings)
    return _grouped(event, case, times, options.gap, findings)


def _case_id(cell: str) -> str:
    """An id that was typed in full-width digits is the same id."""
    return cleaned(cell.translate(NARROW))


def _rows_to_keep(
    event: Column, case: Column | None, lifecycle: Column | None, findings: Findings
) -> tuple[Bools, Column | None]:
    """Also gives the cases again, filled in if each id is written only once."""
    keep = np.ones(len(event.codes), bool)

    def drop(reason: str, rows: Bools) -> None:
        findings.skip(reason, int(np.count_nonzero(keep & rows)))
        keep[rows] = False

    blank = event.holds("")
    if case:
        drop("blank rows", blank & case.holds(""))
    headers = _holds_title(event, findings.columns["event"])
    drop("repeated headers", headers & _holds_title(case, findings.columns["case"]) if case else headers)
    if case:
        drop("rows that only rule off the header", _rule(event, case, keep))
        drop("rows of totals", _totals(event, case, keep))
        case = _filled_down(case, keep, findings)
        drop("rows with no case", case.holds(""))
    drop(f"rows with nothing in {shown(findings.columns['event'])}", blank)
    if lifecycle:
        drop("lifecycle steps other than complete", _unfinished(event, lifecycle))
    return keep, case


def _holds_title(column: Column, title: str) -> Bools:
    if title.isdecimal():  # the number of a column that has no name
        return np.zeros(len(column.codes), bool)
    return column.holds(title) | column.holds(title.replace("+", " ")) if "+" in title else column.holds(title)


def _rule(event: Column, case: Column, keep: Bools) -> Bools:
    """The dashes that SQL tools and Markdown put below a header."""
    rule = np.zeros_like(keep)
    if keep.any():
        first = int(keep.argmax())
        rule[first] = all(re.fullmatch(":?--+:?", column[first]) for column in (event, case))
    return rule


def _totals(event: Column, case: Column, keep: Bools) -> Bools:
    """A last row that says Total and is not part of a longer case."""
    totals = np.zeros_like(keep)
    if keep.any():
        last = len(keep) - 1 - int(keep[::-1].argmax())
        if heading(case[last]) in TOTALS or heading(event[last]) in TOTALS:
            totals[last] = not case[last] or np.count_nonzero(case.codes == case.codes[last]) == 1
    return totals


def _filled_down(case: Column, keep: Bools, findings: Findings) -> Column:
    """Merged cells and pivot tables give a case's id on its first row only."""
    blank = case.holds("") & keep
    if not blank.any():
        return case
    named = keep & ~blank
    if not named[keep.argmax()] or np.bincount(case.codes[named]).max() > 1:
        return case
    findings.notes.append("each case id is written once, so rows without one were given the id above them")
    return case.take(_latest(named))


def _latest(marked: Bools) -> Ints:
    """For each row, the last marked row up to it."""
    return np.maximum.accumulate(np.where(marked, np.arange(len(marked)), 0))


def _unfinished(event: Column, lifecycle: Column) -> Bools:
    """The other steps of activities that have a `complete` step. One that is only ever started still counts."""
    completes = np.zeros(len(event.values), bool)
    completes[event.codes[lifecycle.where(lambda step: heading(step) == "complete")]] = True
    return completes[event.codes] & lifecycle.where(lambda step: heading(step) in UNFINISHED)


def _times(events: Events, keep: Bools, name: str, options: LogOptions, findings: Findings) -> Floats | None:
    if events.time is None:
        return None
    title = shown(findings.columns.get("time") or findings.columns["order"])
    if isinstance(events.time, list):
        rows = np.flatnonzero(keep)

        def place(row: int) -> str:
            number = rows[row] + 1 if events.lines is None else events.lines[rows[row]]
            return f"{name}, {events.unit} {number}, column {title}"

        texts = events.time if keep.all() else [events.time[row] for row in rows.tolist()]
        times = read_times(texts, options.time_format, place, findings if "time" in findings.columns else Findings())
    else:
        times = events.time if keep.all() else events.time[keep]
    missing = int(np.count_nonzero(np.isnan(times)))
    if missing == len(times):
        if options.gap:
            raise InvalidInput(f"{name}: --gap needs times, and column {title} is empty; give --time another column")
        findings.notes.append(f"column {title} is empty, so events are in file order")
        return None
    if missing:
        findings.notes.append(f"{missing:,} events have no time; each follows the event before it in its case")
    return times


def _note_doubtful_cases(case: Column, findings: Findings) -> None:
    if rounded := next(filter(ROUNDED_ID.fullmatch, case.values), None):
        findings.notes.append(f"case ids such as {shown(rounded)} look rounded by a spreadsheet, which merges cases")
    if len(case.values) == len(case.codes) > 1:
        findings.notes.append("every case has one event; if the case is in another column, give --case")


def _grouped(event: Column, case: Column | None, times: Floats | None, gap: float, findings: Findings) -> Log:
    """Cases in order of first appearance; their events by time, and in file order on ties."""
    codes = case.codes if case else np.zeros(len(event.codes), np.int32)
    offsets = np.concatenate([[0], np.cumsum(np.bincount(codes))])
    order = _by_case(codes)
    cases: Sequence[str] | None = case.values if case else None
    if times is None:
        return Log(event.codes[order].astype(np.int32), offsets, event.values, cases)
    times[:] = times[order]  # in place, as this is where memory peaks
    moments = _with_missing_filled(times, offsets)
    if _within_cases(moments[1:] < moments[:-1], offsets).any():
        by_time = np.argsort(moments, kind="stable")
        moved = by_time[_by_case(codes[order][by_time])]
        order, times, moments = order[moved], times[moved], moments[moved]
        findings.notes.append("some events were out of order, and were sorted by time")
    if gap:
        offsets, cases = _cut(moments, offsets, cases, gap)
    tokens = event.codes[order].astype(np.int32)
    return Log(tokens, offsets, event.values, cases, times if "time" in findings.columns else None)


def _by_case(codes: Ints) -> Ints:
    """A stable argsort. Sorting the code and the position as one number is several times faster."""
    keys = codes.astype(np.int64)
    keys <<= 32
    keys |= np.arange(len(codes), dtype=np.int32)
    keys.sort()
    return keys.astype(np.int32)


def _within_cases(steps: Bools, offsets: Ints) -> Bools:
    """Clears the steps from the end of one case to the start of the next."""
    steps[offsets[1:-1] - 1] = False
    return steps


def _with_missing_filled(times: Floats, offsets: Ints) -> Floats:
    """An event with no time takes that of the event before it, or comes first if there is none."""
    known = ~np.isnan(times)
    if known.all():
        return times
    known[offsets[:-1]] = True
    return np.where(np.isnan(times), -np.inf, times)[_latest(known)]


def _cut(moments: Floats, offsets: Ints, cases: Sequence[str] | None, gap: float) -> tuple[Ints, Sequence[str] | None]:
    """Starts a sequence after each pause. The later parts of case A are A#2, A#3 and so on."""
    pauses = (moments[1:] > moments[:-1] + gap) & np.isfinite(moments[:-1])
    parts = np.union1d(offsets, np.flatnonzero(pauses) + 1)
    if cases is None:
        return parts, None
    counts = np.diff(np.searchsorted(parts, offsets)).tolist()
    return parts, [f"{case}#{i + 1}" if i else case for case, n in zip(cases, counts, strict=True) for i in range(n)]
