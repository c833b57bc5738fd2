"""From a table's events to a log: which case each is in, and in what order."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import latest
from kinemap.core.log import Log
from kinemap.core.source import NO_CASE, NO_ROW, Source
from kinemap.formats.cells import FORMATTED, bare_number, heading
from kinemap.formats.logs.chains import states_of
from kinemap.formats.logs.columns import FRACTION
from kinemap.formats.logs.event_times import steps_of, times_of
from kinemap.formats.logs.events import Events
from kinemap.formats.logs.headings import Headings
from kinemap.formats.logs.options import Reading
from kinemap.formats.logs.untimed import placed
from kinemap.formats.table.arrays import taken
from kinemap.formats.table.column import Column
from kinemap.formats.text import shown

ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d\d")
MOSTLY = 9  # steps one way for each step the other way; a few go astray where clocks or pages were changed


def log_of(events: Events, table: Headings) -> tuple[Log, Source]:
    """Cases are in order of first appearance."""
    if not events.is_event.any():
        return _without_events(events, table)
    reading, (seconds, ticks) = table.reading, times_of(events, table)
    events.drop_repeats(seconds, ticks)
    keep, tokens = events.is_event, events.names["event"]
    case = events.case if keep.all() else events.case and events.case.take(keep)
    codes = case.codes if case else np.zeros(np.count_nonzero(keep), np.int32)
    offsets = np.concatenate([[0], np.cumsum(np.bincount(codes))])
    rows = _by_case(codes) if keep.all() else np.flatnonzero(keep).astype(np.int32)[_by_case(codes)]
    if seconds is not None and events.export_ranks is not None:
        rows = _by_export(rows, offsets, events.export_ranks, seconds, reading)
    if seconds is not None and not (table.is_ordered and _keep_order(rows, offsets, seconds, reading)):
        rows = _by_time(rows, offsets, seconds, ticks, steps_of(events, reading), reading)
        rows = _with_untimed_placed(rows, offsets, seconds, tokens, reading)
    seconds, gaps = seconds if "time" in reading.columns else None, None
    if old := events.names.get("old"):
        tokens, rows, offsets, gaps = states_of(tokens, old, rows, offsets, seconds, table.old_beside, reading)
        times = None if seconds is None else np.where(rows == NO_ROW, np.nan, seconds[rows])
    else:
        tokens, times = tokens.take(rows), None if seconds is None else taken(seconds, rows)
    whole = Log(tokens.codes, offsets, tokens.values, case.values if case else None, times, gaps)
    _note_doubtful_cases(whole, reading)
    log = _cut(whole, reading.options.gap) if reading.options.gap else whole
    other = np.flatnonzero(events.is_data & ~keep)
    other_time = np.full(len(other), np.nan) if seconds is None else seconds[other]
    other_case, other_ids = _other_cases(events.case and events.case.take(other), other_time, whole, log)
    return log, Source(len(keep), [], rows, other, other_case, other_time, other_ids)


def _without_events(events: Events, table: Headings) -> tuple[Log, Source]:
    """A later export may hold only other rows, such as the starts of activities."""
    events.is_event |= events.is_data  # so that their times are read
    seconds, ticks = times_of(events, table)
    events.drop_repeats(seconds, ticks)
    other, none = np.flatnonzero(events.is_data), np.zeros(0, np.int32)
    times = seconds[other] if seconds is not None and "time" in table.roles else np.full(len(other), np.nan)
    log = Log(none, np.zeros(1, np.int64), [], [] if events.case else None)
    cases, ids = _other_cases(events.case and events.case.take(other), times, log, log)
    return log, Source(len(events.is_data), [], none, other, cases, times, ids)


def _note_doubtful_cases(log: Log, reading: Reading) -> None:
    text = "".join(ids := log.cases or ())  # searched first, as there may be millions of ids
    if "E+" in text and (rounded := next(filter(ROUNDED_ID.fullmatch, ids), None)):
        reading.note(f"case ids such as {shown(rounded)} look rounded by a spreadsheet, which merges cases")
    if any(mark in text for mark in ",. "):
        bare = {bare_number(case): case for case in filter(FORMATTED.fullmatch, ids)}
        for case in islice(filter(bare.__contains__, ids), 1):
            reading.note(f"case ids such as {shown(case)} and {shown(bare[case])} look alike, and were kept apart")
    if reading.options.settled:  # a short export may well have one event a case
        return
    if len(log) == len(log.tokens) > 1:
        reading.note("every case has one event; if the case is in another column, give --case")
    elif len(log) > 1 and not any(_steps(log.tokens, log.offsets)):
        title = shown(reading.columns["event"])
        reading.note(f"column {title} never changes within a case, so it is no history; --event names another")


def _steps(values: Floats | Ints, offsets: Ints) -> tuple[int, int]:
    """How often the values fall, and how often they rise, from one event of a case to the next."""
    falls, rises = values[1:] < values[:-1], values[1:] > values[:-1]
    falls[offsets[1:-1] - 1] = rises[offsets[1:-1] - 1] = False
    return int(np.count_nonzero(falls)), int(np.count_nonzero(rises))


def _by_case(codes: Ints) -> Ints:
    """A stable argsort. Turning a sparse matrix from columns to rows is a counting sort, and ten times faster."""
    if np.all(codes[:-1] <= codes[1:]):  # as in most exports
        return np.arange(len(codes), dtype=np.int32)
    from scipy import sparse

    matrix = sparse.csc_array((np.ones(len(codes), bool), codes, np.arange(len(codes) + 1, dtype=np.int32)))
    return np.asarray(matrix.tocsr().sorted_indices().indices, np.int32)


def _keep_order(rows: Ints, offsets: Ints, seconds: Floats, reading: Reading) -> bool:
    """For a format that gives the order of each case. Erases the times that contradict it, unless most do."""
    back, forward = _steps(moments := _with_missing_filled(seconds[rows], offsets)[0], offsets)
    if back > forward:
        return False
    if back:
        ranks = np.unique(moments, return_inverse=True)[1] + np.repeat(offsets[:-1] * len(rows), np.diff(offsets))
        early = rows[(ranks < np.maximum.accumulate(ranks)) & ~np.isnan(seconds[rows])]
        seconds[early] = np.nan
        problem = (
            f"{len(early):,} events are dated before one that they follow, and kept their place but not their time"
        )
        reading.note(f"{problem}; --time {shown(reading.columns['time'])} sorts them")
    reading.columns.pop("order", None)
    return True


def _by_export(rows: Ints, offsets: Ints, ranks: Ints, seconds: Floats, reading: Reading) -> Ints:
    """Within each case, the oldest export's rows come first, and those of one that runs newest first are reversed."""
    cases = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))

    def steps(order: Ints, are_together: Bools | bool) -> Ints:
        """The falls and the rises of time, by export."""
        own, change = ranks[order], np.diff(seconds[order])
        counted = are_together & (own[1:] == own[:-1])
        return np.array(
            [np.bincount(own[1:][counted & way], minlength=ranks.max() + 1) for way in (change < 0, change > 0)]
        )

    counts = steps(rows, cases[1:] == cases[:-1])
    # An export with too little to go by is judged across its cases, and then as the others are.
    counts = np.where(counts.any(axis=0), counts, steps(np.sort(rows), True))
    back, forward = np.where(counts.any(axis=0), counts, counts.sum(axis=1, keepdims=True))
    if (is_reversed := back > MOSTLY * forward).any():
        reading.note("some files run newest first, so their events at the same time were also taken in reverse")
    return rows[np.lexsort([np.where(is_reversed[ranks[rows]], -rows, rows), ranks[rows], cases])]


def _by_time(
    rows: Ints, offsets: Ints, seconds: Floats, ticks: Floats | None, steps: Floats | None, reading: Reading
) -> Ints:
    """Sorts each case's rows by time, ticks and count. What is still tied keeps the file's direction."""
    back, forward = _steps(moments := taken(seconds, rows), offsets)
    if back < 2 and not forward:  # too little to go by, so the steps between cases count too
        across = _steps(seconds[~np.isnan(seconds)], offsets[:0])
        back, forward = across if back or across[0] > 1 else (back, forward)  # of two cases, either may be listed first
    if back > MOSTLY * forward:
        reading.note("the file runs newest first, so events at the same time were also taken in reverse")
        rows = rows[np.repeat(offsets[:-1] + offsets[1:] - 1, np.diff(offsets)) - np.arange(len(rows))]
        moments = seconds[rows]
    moments, timed = _with_missing_filled(moments, offsets)
    if disordered := _steps(moments, offsets)[0]:
        reading.note("some events were out of order, and were sorted by time")

    def order(*finer: Floats | None) -> Ints:
        by_time = np.lexsort([*(key[rows[timed]] for key in finer if key is not None), moments])
        return by_time[_by_case(np.repeat(np.arange(len(offsets) - 1, dtype=np.int32), np.diff(offsets))[by_time])]

    if steps is not None:
        # A column named `position` or `order` may count something else, and then it does not rise as the times do.
        falls, rises = _steps(steps[rows[by_step := order(steps, ticks)]], offsets)
        if heading(reading.columns["order"]) in FRACTION or MOSTLY * falls <= rises:
            return rows[by_step]
        reading.note(f"column {shown(reading.columns['order'])} does not follow the times, so it broke no ties")
    if "time" in reading.columns:
        reading.columns.pop("order", None)
    return rows[order(ticks)] if disordered or ticks is not None else rows


def _with_untimed_placed(rows: Ints, offsets: Ints, seconds: Floats, tokens: Column, reading: Reading) -> Ints:
    if (
        not (untimed := np.isnan(seconds)).any()
        or (order := placed(tokens.codes[rows], offsets, untimed[rows])) is None
    ):
        return rows
    if (order != np.arange(len(rows))).any():
        reading.note("the file has the events with no time at one end, so some were put where other cases have them")
    return rows[order]


def _with_missing_filled(times: Floats, offsets: Ints) -> tuple[Floats, Ints | slice]:
    """An event with no time takes that of the event before it, or comes first. Also gives whose time each has."""
    if (known := ~np.isnan(times)).all():
        return times, slice(None)
    known[offsets[:-1]] = True
    return np.where(np.isnan(times), -np.inf, times)[timed := latest(known)], timed


def _cut(log: Log, gap: float) -> Log:
    """Starts a sequence after each pause. The later parts of case A are A#2, A#3 and so on."""
    assert log.times is not None
    moments, _ = _with_missing_filled(log.times, log.offsets)
    pauses = (moments[1:] > moments[:-1] + gap) & np.isfinite(moments[:-1])
    parts = np.union1d(log.offsets, np.flatnonzero(pauses) + 1)
    counts = zip(log.cases or (), np.diff(np.searchsorted(parts, log.offsets)).tolist(), strict=False)
    cases = [f"{case}#{i + 1}" if i else case for case, count in counts for i in range(count)]
    gaps = None if log.gaps is None else np.setdiff1d(log.gaps, parts)
    return replace(log, offsets=parts, cases=cases or None, gaps=gaps)


def _other_cases(case: Column | None, times: Floats, whole: Log, log: Log) -> tuple[Ints, Sequence[str]]:
    """The sequence of each row that is no event, and the ids of the cases that have only such rows."""
    if not len(times):
        return np.zeros(0, np.int32), []
    owners: Ints = np.zeros(len(times), np.int64)
    ids = []
    if case:
        merged = Column.of(["", *(whole.cases or ()), *case.values])
        owners, ids = merged.codes[len(whole) + 1 :][case.codes] + NO_CASE, merged.values[len(whole) + 1 :]
    if len(log) > len(whole) and log.times is not None:  # a row is in the last part that began before it
        firsts = np.searchsorted(log.offsets, whole.offsets[:-1])
        began = np.nan_to_num(log.times[log.offsets[:-1]])
        began[firsts] = np.finfo(float).min
        keys = np.searchsorted(whole.offsets, log.offsets[:-1], "right") - 1 + 1j * began  # sorted by case, then time
        parts = np.searchsorted(keys, owners + 1j * np.nan_to_num(times, nan=np.finfo(float).min), "right") - 1
        owners = np.where(owners < len(whole), parts, owners + len(log) - len(whole))
    return owners.astype(np.int32), ids
