"""A column of times, as seconds since 1970 UTC. A time without a zone is taken as UTC."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.formats.logs.events import Findings, rows_by_value
from kinemap.formats.logs.layouts import NUMBER_SHAPE, Layout, layout_of, plain, shape_of
from kinemap.formats.logs.options import DATE_ORDERS, TIME_UNITS
from kinemap.formats.text import shown

DAY = 86_400
NO_TIME = frozenset(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "\\n", "?", "-"])
EXCEL_1970 = 25_569  # the serial number of 1 January 1970
EXCEL_DAYS = (EXCEL_1970, 73_051)  # up to 2100
EPOCH_UNITS = (("nanoseconds", 1e9), ("microseconds", 1e6), ("milliseconds", 1e3), ("seconds", 1.0))
EPOCH_SECONDS = 1e8  # 1973; smaller counts of a unit are taken for a larger unit
LATEST = 253_402_300_799  # the end of the year 9999
COMPACT_DATE = re.compile(r"(?:19|20)\d\d(?:0\d|1[0-2])[0-3]\d(?:\d{4}|\d{6})?")
FIRST_TWO_DIGIT_YEAR = 69  # as in POSIX, 69 is 1969 and 68 is 2068
PARTS = {
    "day-first": {"first": "day", "middle": "month", "last": "year"},
    "month-first": {"first": "month", "middle": "day", "last": "year"},
    "year-first": {"first": "year", "middle": "month", "last": "day"},
}


@dataclass(frozen=True, eq=False)
class _Texts:
    """The texts of a column, and for each shape the rows that have it."""

    texts: list[str]
    rows: Mapping[str, Ints]
    place: Callable[[int], str]

    def refusal(self, row: int, problem: str) -> InvalidInput:
        return InvalidInput(f"{self.place(row)}: {shown(self.texts[row])} {problem}")

    def unreadable(self, row: int) -> InvalidInput:
        fix = "correct it, give --time-format (such as '%d/%m/%Y %H:%M'), or give --time none to keep file order"
        return self.refusal(row, f"is not a time that can be read; {fix}")


def read_times(texts: list[str], time_format: str, place: Callable[[int], str], findings: Findings) -> Floats:
    """NaN where there is no time. `place` names a row in a refusal."""
    texts = list(map(plain, texts))
    rows = {shape: rows for shape, rows in rows_by_value(map(shape_of, texts)).items() if shape not in NO_TIME}
    column = _Texts(texts, rows, place)
    if not rows:
        return np.full(len(texts), np.nan)
    if "%" in time_format:
        return _by_format(column, time_format)
    if time_format in TIME_UNITS or _all_numbers(column):
        return _from_numbers(column, time_format, findings)
    return _from_dates(column, time_format, findings)


def _all_numbers(column: _Texts) -> bool:
    if not all(map(NUMBER_SHAPE.fullmatch, column.rows)):
        return False
    return not all(COMPACT_DATE.fullmatch(column.texts[row]) for rows in column.rows.values() for row in rows)


def _by_format(column: _Texts, time_format: str) -> Floats:
    seconds = np.full(len(column.texts), np.nan)
    for rows in column.rows.values():
        for row in rows.tolist():
            try:
                moment = datetime.strptime(column.texts[row], time_format)
            except (ValueError, re.error):
                raise column.refusal(row, f"does not fit --time-format {shown(time_format)}") from None
            seconds[row] = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return seconds


def _from_numbers(column: _Texts, unit: str, findings: Findings) -> Floats:
    numbers = np.full(len(column.texts), np.nan)
    for shape, rows in column.rows.items():
        if not NUMBER_SHAPE.fullmatch(shape):
            raise column.refusal(int(rows[0]), f"is not a number, which --time-format {unit} needs")
        numbers[rows] = [float(column.texts[row].replace(",", ".")) for row in rows.tolist()]
    seconds = in_seconds(numbers, unit, findings)
    if len(far := np.flatnonzero(np.abs(seconds) > LATEST)):
        raise column.unreadable(int(far[0]))
    return seconds


@np.errstate(over="ignore", invalid="ignore")
def in_seconds(numbers: Floats, unit: str, findings: Findings) -> Floats:
    """Whatever the unit is taken to be, the order of events is the same."""
    low, high = np.nanmin(numbers, initial=np.inf), np.nanmax(numbers, initial=-np.inf)
    if unit == "excel" or (unit not in TIME_UNITS and EXCEL_DAYS[0] <= low <= high <= EXCEL_DAYS[1]):
        findings.notes.append("times were read as Excel serial dates")
        return np.round((numbers - EXCEL_1970) * DAY, 3)
    if unit not in TIME_UNITS:
        unit = next((title for title, scale in EPOCH_UNITS if high >= EPOCH_SECONDS * scale), "seconds")
    findings.notes.append(f"times were read as {unit} since 1970")
    return numbers / dict(EPOCH_UNITS)[unit]


def _from_dates(column: _Texts, order: str, findings: Findings) -> Floats:
    layouts = {shape: _dated_layout(column, shape) for shape in column.rows}
    readings = {order: _reading(column, layouts, order) for order in ([order] if order else possible_orders(layouts))}
    faults = {order: np.flatnonzero(np.isinf(seconds)) for order, seconds in readings.items()}
    orders = distinct_orders({order: readings[order] for order in readings if not len(faults[order])}, layouts)
    if not orders:
        nearest = min(faults, key=lambda order: len(faults[order]))
        problem = f"is not a real date and time{f' when read {nearest}' if _undecided(layouts) else ''}; correct it"
        raise column.refusal(int(faults[nearest][0]), problem)
    if len(orders) > 1:
        row = int(np.argmax(np.abs(readings[orders[0]] - readings[orders[1]]) > 0))
        flags = " or ".join(f"--time-format {order}" for order in orders)
        raise column.refusal(row, f"could be {' or '.join(orders)}, like every date here; give {flags}")
    note_dates(orders[0], layouts, findings)
    return readings[orders[0]]


def possible_orders(layouts: Mapping[str, Layout]) -> list[str]:
    undecided = _undecided(layouts)
    if not undecided:
        return ["day-first"]  # any order gives the same reading
    like_short_iso = all(re.search("(?<!0)00-00-00(?!0)", shape) for shape in undecided)
    return [order for order in DATE_ORDERS if order != "year-first" or like_short_iso]


def distinct_orders(readings: Mapping[str, Floats], layouts: Mapping[str, Layout]) -> list[str]:
    """Of the orders under which every date is real, those that the user would have to choose between."""
    if "day-first" in readings and all(layouts[shape].date_mark == "." for shape in _undecided(layouts)):
        return ["day-first"]  # wherever dates are written with dots, the day comes first
    orders = list(readings)
    return orders[:1] + [o for o in orders[1:] if not np.array_equal(readings[o], readings[orders[0]], equal_nan=True)]


def note_dates(order: str, layouts: Mapping[str, Layout], findings: Findings) -> None:
    if _undecided(layouts):
        findings.notes.append(f"dates were read {order}")
    if len({layout.zone_hours is None for layout in layouts.values() if layout.has_clock}) > 1:
        findings.notes.append("only some times have a zone; the others were taken as UTC")


def _undecided(layouts: Mapping[str, Layout]) -> list[str]:
    return [shape for shape, layout in layouts.items() if "first" in layout.spans]


def _dated_layout(column: _Texts, shape: str) -> Layout:
    row = int(column.rows[shape][0])
    layout = layout_of(shape)
    if layout is None:
        raise column.unreadable(row)
    if not layout.has_date:
        fix = "join two columns with --time DATE+TIME, or give --time none to keep file order"
        raise column.refusal(row, f"is a time of day without a date; {fix}")
    return layout


def _reading(column: _Texts, layouts: Mapping[str, Layout], order: str) -> Floats:
    seconds = np.full(len(column.texts), np.nan)
    for shape, rows in column.rows.items():
        joined = "".join([column.texts[row] for row in rows.tolist()]).encode("ascii", "replace")
        seconds[rows] = moments(np.frombuffer(joined, np.uint8).reshape(len(rows), -1), layouts[shape], order)
    return seconds


def moments(characters: Ints, layout: Layout, order: str) -> Floats:
    """The seconds of texts of one layout, given as rows of bytes. Infinity where there is no such date or time."""
    digits = characters - ord("0")
    spans = {PARTS[order].get(part, part): span for part, span in layout.spans.items()}
    return _midnights(digits, spans, layout.month) + _since_midnight(digits, layout)


def _number(digits: Ints, span: tuple[int, int] | None) -> Ints:
    value = np.zeros(len(digits), np.int32)
    for position in range(*span) if span else ():
        value = value * 10 + digits[:, position]
    return value


def _midnights(digits: Ints, spans: dict[str, tuple[int, int]], named_month: int) -> Floats:
    year, month, day = (_number(digits, spans.get(part)) for part in ("year", "month", "day"))
    month = month + named_month
    if spans["year"][1] - spans["year"][0] < 4:
        year = year + np.where(year < FIRST_TWO_DIGIT_YEAR, 2000, 1900)
    months = (year - 1970) * 12 + month - 1
    first, following = ((months + ahead).astype("M8[M]").astype("M8[D]").astype(np.int64) for ahead in (0, 1))
    real = (year >= 1) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(real, (first + day - 1) * float(DAY), np.inf)


def _since_midnight(digits: Ints, layout: Layout) -> Floats:
    parts = ("hour", "minute", "second", "zone_hour", "zone_minute")
    hour, minute, second, zone_hour, zone_minute = (_number(digits, layout.spans.get(part)) for part in parts)
    real = (hour <= (12 if layout.half else 24)) & (minute < 60) & (second <= 60) & (zone_hour < 24)
    if layout.half:
        hour = hour % 12 + (12 if layout.half == "p" else 0)
    start, end = layout.spans.get("fraction", (0, 0))
    places = min(end - start, 6)  # a float64 holds today's times to the microsecond
    fraction = _number(digits, (start, start + places)) / 10**places
    zone = layout.zone_sign * (zone_hour * 3600 + zone_minute * 60) + (layout.zone_hours or 0) * 3600
    return np.where(real, hour * 3600 + minute * 60 + second - zone + fraction, np.inf)
