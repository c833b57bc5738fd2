"""Times that read well and mean something else: placeholders, a 12-hour clock, and local times."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import DAY, HOUR
from kinemap.core.errors import InvalidInput
from kinemap.formats.logs.dates import ZONES
from kinemap.formats.logs.nulls import NO_VALUE
from kinemap.formats.table.column import Column
from kinemap.formats.text import shown

YEAR = 365 * DAY
NEVER = -62_135_596_800 + YEAR, 253_402_300_800 - YEAR  # the years 1 and 9999, which no log is of
APART = 5 * YEAR  # between a placeholder and the nearest real time. 2030 is a placeholder in logs of 2024
NEW_YEAR = 2  # days either side: 30 December 1899 is a spreadsheet's zero, and a zone moves any date by one
OFFSET = re.compile(r"\(?(?:UTC|GMT)? ?([+-])([01]?\d)(?::?([0-5]\d))?\)?", re.IGNORECASE)
QUARTER = 900  # seconds: a zone's offset changes on a quarter of an hour
BUSY = 10  # events in an hour. As many are then missing from the next with a chance of 2⁻¹⁰
FEWEST_WRAPS = 3


def placeholders(seconds: Floats, cases: Ints | None) -> Bools | None:
    """The times that stand for none, if there are any.

    They lie years away from the rest of the log, and are a New Year, or one moment that several cases share, or one
    round moment after the rest.
    """
    low, high = np.fmin.reduce(seconds), np.fmax.reduce(seconds)
    if not (high - low > APART or low < NEVER[0] or high > NEVER[1]):
        return None
    found = (seconds < NEVER[0]) | (seconds > NEVER[1])
    moments = np.unique(seconds[~found & ~np.isnan(seconds)])
    starts = np.flatnonzero(np.diff(moments, prepend=-np.inf) > APART)
    ends = np.append(starts[1:], len(moments))[: len(starts)] - 1
    first, last = moments[starts], moments[ends]
    new_year = (last + NEW_YEAR * DAY).astype(np.int64).astype("M8[s]").astype("M8[Y]").astype("M8[s]").astype(np.int64)
    is_round = (first >= new_year - NEW_YEAR * DAY) & (last <= new_year + NEW_YEAR * DAY)
    is_shared = (starts == ends) & _in_several_cases(first, seconds, cases)
    is_round |= np.abs(first - 2**31) + np.abs(last - 2**31) < 2 * DAY  # the last time that 32 bits hold
    if len(moments) and 2 * (sizes := ends - starts).max() > len(moments):  # a log may start thinly, but never ends so
        is_typed = (first + 1) % QUARTER <= 1  # midnight in some zone, or the second before it
        is_shared |= (starts == ends) & is_typed & (first > last[sizes.argmax()])
    is_shared &= (~is_round & ~is_shared).any()
    if len(real := np.flatnonzero(~is_round & ~is_shared)):
        # In a log that is itself decades long, a lone day is no surprise.
        span = last[real[-1]] - first[real[0]]
        is_far = (first > last[real[-1]] + span) | (last < first[real[0]] - span)
        for cluster in np.flatnonzero(is_round | (is_shared & is_far)):
            found |= (seconds >= first[cluster]) & (seconds <= last[cluster])
    return found if found.any() else None


def _in_several_cases(moments: Floats, seconds: Floats, cases: Ints | None) -> Bools:
    """An old case may well have several events at one moment. With no cases, each row stands for one."""
    rows = np.flatnonzero(np.isin(seconds, moments))
    owners = rows if cases is None else cases[rows % len(cases)]  # the starts follow the ends
    pairs = np.unique([np.searchsorted(moments, seconds[rows]), owners], axis=1)
    return np.bincount(pairs[0], minlength=len(moments)) > 1


def lacks_afternoons(seconds: Floats, cases: Ints | None) -> bool:
    """Whether the hours run from 1 to 12 because the clock had twelve, and not because the work ends at noon."""
    for some in seconds[:1000], seconds:
        hours = some[~np.isnan(some)] % DAY // HOUR
        if not len(hours) or hours.min() < 1 or hours.max() > 12:
            return False
    counts = np.bincount(hours.astype(int), minlength=13)
    if min(counts[1], counts[12]) >= BUSY and np.count_nonzero(counts) > 6:  # work does not start and stop so sharply
        return True
    # In a file that is otherwise in order, the time falls by most of a turn of the clock within a day.
    rows = np.flatnonzero(~np.isnan(seconds))
    rows = rows if cases is None else rows[np.argsort(cases[rows], kind="stable")]
    inner = np.ones(len(rows) - 1, bool) if cases is None else np.diff(cases[rows]) == 0
    steps, same_day = np.diff(seconds[rows])[inner], (np.diff(seconds[rows] // DAY) == 0)[inner]
    is_wrap = same_day & (np.abs(steps) > 6 * HOUR)
    against = steps * np.sign(np.sign(steps[~is_wrap]).sum()) < 0
    wraps = np.count_nonzero(against & is_wrap)
    return bool(wraps >= FEWEST_WRAPS and wraps > np.count_nonzero(against & ~is_wrap))


def zone_named(name: str) -> tzinfo | None:
    """`Europe/Berlin`, `CET` or `UTC+01:00`. A blank is UTC."""
    if not name or name in NO_VALUE or name.lower() in ZONES:
        return timezone(timedelta(hours=ZONES.get(name.lower(), 0)))
    if offset := OFFSET.fullmatch(name):
        sign, hours, minutes = offset.groups("0")
        return timezone(int(sign + "1") * timedelta(hours=int(hours), minutes=int(minutes)))
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        return None


def from_local(seconds: Floats, zones: Column, place: Callable[[int], str]) -> Floats:
    """UTC for times on the clock of each row's zone. A time that a clock shows twice is taken as the first."""
    timed = np.flatnonzero(~np.isnan(seconds))
    known = list(map(zone_named, zones.values))
    for row in timed[zones.where(lambda name: zone_named(name) is None)[timed]][:1].tolist():
        fix = "correct it, or give --time the time's column alone"
        raise InvalidInput(f"{place(row)}: {shown(zones[row])} is not a zone such as Europe/Berlin or +01:00; {fix}")
    keys = (seconds[timed] // QUARTER).astype(np.int64) * len(known) + zones.codes[timed]
    distinct, inverse = np.unique(keys, return_inverse=True)
    east = []
    for quarter, zone in (divmod(key, len(known)) for key in distinct.tolist()):
        local = datetime.fromtimestamp(quarter * QUARTER, UTC).replace(tzinfo=known[zone])
        east.append(quarter * QUARTER - local.timestamp())
    moved = seconds.copy()
    moved[timed] -= np.array(east)[inverse]
    return moved
