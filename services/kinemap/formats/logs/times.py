"""A column of times, as seconds since 1970 UTC. A time without a zone is taken as UTC."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import DAY
from kinemap.core.errors import InvalidInput
from kinemap.core.parallel import in_parallel
from kinemap.formats.logs.dates import (
    NO_TIME,
    NUMBER_SHAPE,
    SHAPES,
    WITH_UNIT,
    ZONES,
    clock_in,
    date_kind,
    parsed,
    plain,
    spelled,
)
from kinemap.formats.logs.options import DATE_ORDERS, TIME_UNITS
from kinemap.formats.table.arrays import changed, holding, text_bytes, to_arrow, to_numpy
from kinemap.formats.table.column import Column
from kinemap.formats.text import shown

EXCEL_DAYS = 25_569, 73_051  # the serial numbers of 1 January 1970 and 2100
EPOCH_UNITS = {"nanoseconds": 1e9, "microseconds": 1e6, "milliseconds": 1e3, "seconds": 1.0}
EPOCH_SECONDS = 1e8  # 1973; smaller counts of a unit are taken for a larger unit
EXCEL_LAST = 2_958_465  # 31 December 9999
# Counts from another day than 1970's first: their ticks a second, and the seconds from that day to 1970.
OTHER_EPOCHS = {
    "Windows FILETIME": (1e7, 11_644_473_600),
    "microseconds since 1601": (1e6, 11_644_473_600),
    ".NET ticks": (1e7, 62_135_596_800),
}
RECENT = 946_684_800, 2_524_608_000  # 2000 to 2050. Counted from 1970, the same numbers are before 1991 or after 2300
LATEST = 253_402_300_799 + DAY  # the end of the year 9999, in any zone
NO_DAY = re.compile(r"[0\W]+|1900\W+01\W+00\W*")  # the zero dates of MySQL and Excel
COMPACT_DATE = r"^(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d(?:\d{4}|\d{6})?$"
ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d{1,6})?(?P<zone>Z|[+-]\d\d:?\d\d)?")
FINE_DIGITS = re.compile(r"(?<=[.,])0{7,9}(?!0*e)|(?<=000)0{15}$")  # of a fraction, or of nanoseconds since 1970
COUNT = "count"  # in place of a time format, for numbers of any size that only give an order
NO_DATE = "is a time of day without a date; join two columns with --time DATE+TIME"
FILE_ORDER = "or give --time none to keep file order"
ONE_UNIT = "export them all in one unit"
UNREADABLE = f"is not a time that can be read; correct it, give --time-format (such as '%d/%m/%Y %H:%M'), {FILE_ORDER}"


class _Group(NamedTuple):
    """Texts of one shape from one part of the column, or what `parsed_if_iso` made of them."""

    shape: str
    rows: Ints
    texts: pa.Array
    unit: str = ""  # of numbers that were written with one

    def number(self, start: int, end: int) -> Ints:
        """The value of these digits in each text."""
        value: Ints = np.zeros(len(self.rows) if start < end else 1, np.int64)
        for digits in text_bytes(self.texts)[0].reshape(len(self.rows), -1).T[start:end]:
            value *= 10
            value += digits - ord("0")
        return value

    def ticks(self) -> Ints:
        start, end = digits.span() if (digits := FINE_DIGITS.search(self.shape)) else (0, 0)
        return self.number(start, end) * int(10 ** max(9 - end + start, 0)) if digits else np.zeros(1, np.int64)

    def dates(self) -> pa.DictionaryArray:
        clock = clock_in(self.shape)
        return (pc.binary_replace_slice(self.texts, *clock.span(), " ") if clock else self.texts).dictionary_encode()

    def microseconds(self) -> Floats | Ints:
        """Of the time of day in UTC, or infinity if there is no such time. Timestamps include their date."""
        if pa.types.is_timestamp(self.texts.type):
            return to_numpy(self.texts, np.int64)
        if not (clock := clock_in(self.shape)):
            return np.zeros(1)
        parts = "hour", "minute", "second", "zone_hour", "zone_minute"
        hour, minute, second, zone_hour, zone_minute = (self.number(*clock.span(part)) for part in parts)
        real = (minute < 60) & (second <= 60) & (zone_hour < 24)
        real &= hour <= 12 if clock["half"] else (hour < 24) | (hour * 3600 + minute * 60 + second == DAY)
        hour = hour % 12 + 12 * (clock["half"] == "p") if clock["half"] else hour
        east = (
            int(clock["sign"] + "1") * (zone_hour * 60 + zone_minute)
            if clock["sign"]
            else 60 * ZONES.get(clock["zone"], 0)
        )
        start, places = clock.start("fraction"), len((clock["fraction"] or "")[:6])
        fraction = self.number(start, start + places) * 10 ** (6 - places)
        return np.where(real, (hour * 3600 + (minute - east) * 60 + second) * 10**6 + fraction, np.inf)


class Times:
    """Reads a column in parts. A row that is not `needed` is never refused, and has no time if it is faulty."""

    def __init__(self, parts: list[pa.Array], time_format: str, place: Callable[[int], str], needed: Bools) -> None:
        """`place` names a row in a refusal."""
        self.notes: list[str] = []
        self.is_local = False  # times of day, none with a zone
        self.is_24_hour = False  # times of day that were read so for want of AM and PM
        self._parts, self._place, self._needed = parts, place, needed
        self._starts = np.cumsum([0, *map(len, parts)])
        self._groups = [] if "%" in time_format else list(chain(*in_parallel(self._grouped, range(len(parts)))))
        self.seconds, problem = self._read(time_format)  # NaN where there is no time
        self._refuse(faulty := np.flatnonzero(np.isinf(self.seconds)), problem)
        self.seconds[faulty] = np.nan
        # The last digits of times that are written more finely than a float64 holds them.
        self.ticks = self._filled(_Group.ticks) if any(FINE_DIGITS.search(g.shape) for g in self._groups) else None
        del self._parts, self._groups

    def _refuse(self, rows: Ints, problem: str) -> None:
        if len(rows := rows[self._needed[rows]]):
            at = np.searchsorted(self._starts, row := int(rows.min()), "right") - 1
            raise InvalidInput(f"{self._place(row)}: {shown(str(self._parts[at][row - self._starts[at]]))} {problem}")

    def _require(self, fits: Callable[[str], object], problem: str) -> None:
        """Refuses or leaves out the texts of any shape that does not fit."""
        for group in (group for group in self._groups if not fits(group.shape)):
            self._refuse(group.rows, problem)
        self._groups = [group for group in self._groups if fits(group.shape)]

    def _filled(self, read: Callable[[_Group], Floats | Ints]) -> Floats:
        values = np.full(len(self._needed), np.nan)
        in_parallel(lambda group: values.put(group.rows, read(group)), self._groups)
        return values

    def _grouped(self, part: int) -> list[_Group]:
        texts, rows = self._parts[part], np.arange(*self._starts[part : part + 2], dtype=np.int32)
        if pa.types.is_timestamp(texts.type):
            return [_Group("0000-00-00 00:00:00" + "z" * bool(texts.type.tz), rows, texts)]
        data, offsets = text_bytes(texts := changed(texts, holding(texts, bytes(range(128, 256))), plain))
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(data.tobytes().translate(SHAPES))]
        shapes = pa.Array.from_buffers(pa.string(), len(texts), buffers).dictionary_encode()
        codes, groups = to_numpy(shapes.indices, np.int32), []
        places = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
        for shape, own in zip(shapes.dictionary.to_pylist(), places, strict=False):
            if unit := next((unit for unit, pattern in WITH_UNIT.items() if pattern.fullmatch(shape)), ""):
                start, end = next(WITH_UNIT[unit].finditer(shape)).span(1)
                numbers = pc.utf8_slice_codeunits(texts.take(to_arrow(own)), start, end)
                groups.append(_Group(shape[start:end], rows[own], numbers, unit))
            elif NUMBER_SHAPE.fullmatch(shape) or date_kind(shape):
                groups.append(_Group(shape, rows[own], texts if len(own) == len(texts) else texts.take(to_arrow(own))))
            elif shape not in NO_TIME:
                self._refuse(rows[own], UNREADABLE)
        return groups

    def _read(self, form: str) -> tuple[Floats, str]:
        """The seconds, and what is wrong where they are infinite."""
        if "%" in form:
            texts = (plain(text) for part in self._parts for text in part.to_pylist())
            seconds = np.array([np.nan if text.lower() in NO_TIME else parsed(text, form) for text in texts])
            self.is_local, self.is_24_hour = "%z" not in form.lower(), "%I" in form and "%p" not in form
            return seconds, f"does not fit --time-format {shown(form)}"
        if not (deciding := [group for group in self._groups if self._needed[group.rows].any()]):
            return np.full(len(self._needed), np.nan), ""
        form = deciding[0].unit or form
        numbers = all(NUMBER_SHAPE.fullmatch(group.shape) for group in deciding)
        compact = (pc.all(pc.match_substring_regex(group.texts, COMPACT_DATE)).as_py() for group in deciding)
        return (
            self._numbers(form) if form in (*TIME_UNITS, COUNT) or (numbers and not all(compact)) else self._dates(form)
        )

    @np.errstate(over="ignore", invalid="ignore")
    def _numbers(self, unit: str) -> tuple[Floats, str]:
        """Whatever the unit is taken to be, the order of events is the same."""
        self._require(
            NUMBER_SHAPE.fullmatch, "is not a number" + f", which --time-format {unit} needs" * (unit != COUNT)
        )
        values = self._filled(lambda group: to_numpy(pc.replace_substring(group.texts, ",", "."), np.float64))
        if unit == COUNT:
            return values, "is too large a number"
        # Zero and the last date stand for no time, so they must not decide the unit.
        given = values[self._needed & (values > 1) & (np.floor(values) != EXCEL_LAST)]
        low, high = given.min(initial=np.inf), given.max(initial=0)
        if unit == "excel" or (unit not in TIME_UNITS and EXCEL_DAYS[0] <= low <= high <= EXCEL_DAYS[1]):
            self.notes.append("times were read as Excel serial dates")
            values = np.round((values - EXCEL_DAYS[0]) * DAY, 3)
        elif unit not in TIME_UNITS and high < EPOCH_SECONDS:
            if is_clock_numbers([text for group in self._groups for text in group.texts[:1000].to_pylist()]):
                self._require(lambda _: False, f"{NO_DATE}, give --time-format seconds if it is a count, {FILE_ORDER}")
            self.notes.append("times are too small to be dates, and were read as seconds from an unknown start")
        else:
            name, per_second, before = _epoch(given, unit)
            is_duration = self._groups[0].unit == "seconds"
            if unit not in TIME_UNITS:
                self._refuse(_in_larger_units(values, per_second), f"is not in {name}, as other times are; {ONE_UNIT}")
            self.notes.append(f"times were read as {'seconds from an unknown start' if is_duration else name}")
            values = (values - before * per_second) / per_second
        return np.where(np.abs(values) > LATEST, np.inf, values), UNREADABLE

    def _dates(self, order: str) -> tuple[Floats, str]:
        self._require(date_kind, UNREADABLE)
        self._require(lambda shape: date_kind(shape) != "clock", f"{NO_DATE}, {FILE_ORDER}")
        moments, read = self._filled(_Group.microseconds), ""
        if written := [group for group in self._groups if group.texts.type == pa.string()]:
            rows, dates = np.concatenate([g.rows for g in written]), Column.joined(in_parallel(_Group.dates, written))
            days, read = self._days(rows, dates, order)
            moments[rows] += (days * 1e6)[dates.codes]
            if read in DATE_ORDERS[:2]:
                self._swap_back(moments, rows[dates.where(_is_undecided)])
        self.notes += [f"dates were read {read}"] if read else []
        clocks = list(filter(None, map(clock_in, {group.shape for group in self._groups})))
        if len(zoned := {bool(clock["zone"] or clock["sign"]) for clock in clocks}) > 1:
            self.notes.append("only some times have a zone; the others were taken as UTC")
        self.is_local, self.is_24_hour = zoned == {False}, bool(clocks) and not any(clock["half"] for clock in clocks)
        moments /= 1e6
        return moments, f"is not a real date and time{read and f' when read {read}'}; correct it"

    def _swap_back(self, microseconds: Floats, texts: Ints) -> None:
        """Excel reads 03/04 in its own order and leaves 13/04 as text, so its dates may have day and month swapped.

        That shows as ISO dates that all have a day up to 12, beside the rows `texts` that all have a later one.
        """
        is_date = np.isfinite(microseconds)
        left = microseconds[texts[is_date[texts]]] // (DAY * 1e6)
        is_date[texts] = False
        if not (is_date.any() and len(left)):
            return
        read = microseconds[is_date] // (DAY * 1e6)
        days, left_days = read.astype(np.int64).astype("M8[D]"), left.astype(np.int64).astype("M8[D]")
        day, month = days - days.astype("M8[M]"), days.astype("M8[M]") - days.astype("M8[Y]")  # both from 0
        if day.astype(int).max() >= 12 or (left_days - left_days.astype("M8[M]")).astype(int).min() < 12:
            return
        swapped = ((days.astype("M8[Y]") + day.astype(int).astype("m8[M]")).astype("M8[D]") + month.astype(int)).astype(
            int
        )
        # A file that changed its format on the 13th looks the same, but swapping would scatter its dates over a year.
        if (swapped != read).any() and np.ptp(np.append(left, swapped)) <= np.ptp(np.append(left, read)) + 12:
            microseconds[is_date] += (swapped - read) * DAY * 1e6
            self.notes.append(
                f"a spreadsheet had swapped day and month in {len(read):,} dates, which were swapped back"
            )

    def _days(self, rows: Ints, dates: Column, given: str) -> tuple[Floats, str]:
        """The midnight of each date in the order that fits best, and that order, unless every date shows its own."""
        undecided = [date for date in dates.values if _is_undecided(date)]
        dotted = all(re.match(r"\D*\d+\.", date) for date in undecided)
        orders = [given] if given else _possible_orders(undecided, dotted)
        days = {order: np.array([_midnight(date, order) for date in dates.values]) for order in orders}
        uses = [
            np.bincount(codes, minlength=len(dates.values)) for codes in (dates.codes[self._needed[rows]], dates.codes)
        ]
        faults = {order: [counts[np.isinf(days[order])].sum() for counts in uses] for order in orders}
        order, *others = [order for order in orders if faults[order] == min(faults.values())]
        others = [other for other in others if not (dotted and (order, other) == DATE_ORDERS[:2])]
        differ = {other: (days[order] != days[other]) & (uses[0] > 0) for other in others}
        if (others := [other for other in others if differ[other].any()]) and not faults[order][0]:
            flags = " or ".join(f"--time-format {order}" for order in [order, *others])
            problem = f"could be {' or '.join([order, *others])}, like every date here; give {flags}"
            self._refuse(rows[differ[others[0]][dates.codes]], problem)
        return days[order], order if undecided else ""


def _epoch(values: Floats, unit: str) -> tuple[str, float, float]:
    """What such numbers count, how many make a second, and the seconds from their zero to 1970."""
    if unit not in TIME_UNITS:
        dates = values[values >= EPOCH_SECONDS]
        usual = np.quantile(np.unique(dates[:: len(dates) // 1000 + 1]), 0.5, method="lower")
        for name, (per_second, before) in OTHER_EPOCHS.items():
            if RECENT[0] <= usual / per_second - before <= RECENT[1]:
                return name, per_second, before
        unit = next(unit for unit, size in EPOCH_UNITS.items() if usual >= EPOCH_SECONDS * size)
    return f"{unit} since 1970", EPOCH_UNITS[unit], 0


def _in_larger_units(values: Floats, per_second: float) -> Ints:
    """The rows that would be dated 1970, and are recent as Excel's days or in a larger unit."""
    early = np.flatnonzero(values < EPOCH_SECONDS * per_second)
    dates = [(values[early] - EXCEL_DAYS[0]) * DAY, *(values[early] / size for size in EPOCH_UNITS.values())]
    return early[np.logical_or.reduce([(RECENT[0] <= own) & (own <= RECENT[1]) for own in dates])]


def _is_undecided(date: str) -> bool:
    return spelled(date) != spelled(date, "month-first")


def _midnight(date: str, order: str) -> float:
    return np.nan if NO_DAY.fullmatch(date) else parsed(*spelled(date, order))


def _possible_orders(dates: list[str], dotted: bool) -> Sequence[str]:
    if not dates or not all(re.search(r"(?<!\d)\d\d[-/. ]\d\d[-/. ]\d\d(?!\d)", date) for date in dates):
        return DATE_ORDERS[:2]
    # A log has more days of the month than years, so a number with over twice the values of the other is no year.
    first, _, last = (len(set(numbers)) for numbers in zip(*(re.findall(r"\d+", date) for date in dates), strict=True))
    if dotted:
        return DATE_ORDERS[::2] if last > 2 * first else DATE_ORDERS[:2]
    return DATE_ORDERS[:2] if first > 2 * last else DATE_ORDERS


def parsed_if_iso(texts: pa.Array) -> pa.Array:
    """Timestamps, if the texts are all whole ISO times of one length. Those need no look at the rest of a column."""
    if texts.type == pa.string() and len(texts) and not np.ptp(np.diff(text_bytes(texts)[1])):
        with suppress(pa.ArrowInvalid):  # Arrow takes neither 24:00 nor a leap second, and names no row
            if iso := ISO_TIME.fullmatch(texts[0].as_py()):
                return texts.cast(pa.timestamp("us", "UTC" if iso["zone"] else None))
    return texts


def is_clock_numbers(cells: Sequence[str], beside_date: bool = False) -> bool:
    """Whether numbers are times of day such as 231500 or 0930. Without a date beside them, 2315 is a count."""
    cells = [cell for cell in cells if cell]
    width = max(map(len, cells), default=0)
    valid = all(re.fullmatch(r"(?:[01]\d|2[0-3])(?:[0-5]\d){1,2}", cell.zfill(width + width % 2)) for cell in cells)
    padded = min(map(len, cells), default=0) > 3 and any(cell[0] == "0" for cell in cells)
    return valid and width in (4, 6) and (beside_date or padded or min(map(len, cells)) >= 5)
