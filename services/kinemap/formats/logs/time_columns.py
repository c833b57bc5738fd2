"""Which of a table's columns tell when its events happened."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Floats
from kinemap.core.durations import DAY
from kinemap.core.errors import InvalidInput
from kinemap.formats.logs.clocks import zone_named
from kinemap.formats.logs.dates import time_kind
from kinemap.formats.logs.headings import Headings, words
from kinemap.formats.logs.options import DATE_ORDERS
from kinemap.formats.logs.times import COMPACT_DATE, EXCEL_DAYS, FILE_ORDER, Times, is_clock_numbers, parsed_if_iso
from kinemap.formats.table.arrays import spaced, stripped, text_array
from kinemap.formats.text import shown

END = words("completetimestamp completetime endtimestamp endtime enddate completedat end complete")
START = words("starttimestamp starttime startdate startedat start")
MOMENT = words("timetimestamp timestamp datetime eventtimestamp eventtime time ts date eventdate changedat updatedat")
MOMENT += ("sysupdatedat",)
SURE_TIMES = (*END, *MOMENT, *START, "createdat", "created")  # a column of any other name must also look like times
TIME_OF_DAY = words("time timeofday clock hour uhrzeit zeit heure hora ora tijd")
ENDING, STARTING = "^(?:end|stop|finish|complet|(?:to|until|bis)$)", "^(?:start|begin|(?:from|von)$)"
CHANGING = "update|modif|change|edit|occur|logged|creat"
TIME_LIKE = f"{ENDING}|{STARTING}|{CHANGING}|time|date|datum|fecha|stamp|when|unix|epoch"
# Databases fill a date out with midnight, and a time of day with their first day.
FILLER = r"[ T](?:0?0:00(?::00(?:\.0+)?)?Z?|12:00(?::00)? AM)$|^(?:1899-12-3[01]|1900-01-01)[ T]"
DATED = "moment", "date"
EPOCH = r"(?:1\d{9}(?:\d{3})*|1[23]\d{15,16}|6[34]\d{16})\b"  # a recent time, as a count since 1970, 1601 or the year 1
STAMP = re.compile(r"(?:^|[\W_])(?:ts|at|on|[mun]s)(?:$|[\W_])", re.IGNORECASE)  # as in `ts_ms`
BEFORE = "^(?:before|old|prev)|oldvalue$"
ZONE = "(?:time)?zone(?:name|id)?|tz(?:name|id)?|(?:utc|gmt|tz|(?:time)?zone)offset"


def choose_time(table: Headings, taken: list[int], level: str) -> tuple[list[int], list[int]]:
    """The columns that are joined to make the time and, if that is an action's end, those of its start."""
    kinds = {at: kind_of(table, at) for at in range(len(table.titles)) if at not in taken and not table.is_hidden(at)}
    ranked = sorted(kinds, key=lambda column: (_rank(table.words[column], level), -table.titles[column].count(".")))
    sure = [column for column in ranked if table.words[column] in SURE_TIMES]
    clocks = [column for column in ranked if kinds[column] == "clock"]
    dated = [_with_clock(table, column, clocks, level) for column in ranked if kinds[column] in DATED]
    parts = [column for part in ("year", "month", "day") for column in table.named([part], taken)[:1]]
    if not dated and len(parts) == 3 and not any(kinds[column] != "clock" for column in sure):
        return parts + clocks[:1], []
    if not any(columns[0] in sure for columns in dated):
        counts = [column for column in sure if kinds[column] == "count"]
        for column in [] if table.options.time_format else counts:
            cells = [cell for cell in table.cells(column) if cell.isdecimal()]
            if "date" in table.words[column] and max(map(len, cells), default=0) in (1, 2, 6):
                problem = f"column {table.listed([column])} holds numbers such as {cells[0]}, which are not whole dates"
                fix = f"join the parts, as in --time Year+Month+Date+Time, or give --time-format, {FILE_ORDER}"
                raise InvalidInput(f"{table.name}: {problem}; {fix}")
        if unread := counts or [column for column in sure if kinds[column] in ("text", "unreadable")]:
            return table.first(unread, "--time"), []
    if not dated:
        # Reading these fails, with the reason and the fix.
        time = ([column for column in ranked if kinds[column] == "unreadable"] or sure)[:1]
    else:
        faulty = [[c] for c in ranked if kinds[c] == "unreadable" and re.search(TIME_LIKE, table.words[c])]
        time = _best(table, dated + faulty, level)
        if _is_constant(table, time):  # the record's own date; a column of any name may have that of each change
            stamps = [[c] for c in ranked if kinds[c] == "count" and _is_epoch(table, c)]
            time = _best(table, dated + faulty + [c for c in stamps if not _is_constant(table, c)], level)
        if _is_constant(table, time) and re.search("creat|open", table.words[time[0]]) and "field" not in table.roles:
            problem = f"column {table.listed(time)} never changes within a case, so it may be when the case began"
            table.reading.note(f"{problem}; --time names another")
    coarse = not time or (len(time) == 1 and kinds[time[0]] == "date")
    unused = [c for c in ranked if kinds[c] == "unreadable" or (coarse and _may_be_time(table, c, kinds[c]))]
    if unused := [column for column in unused if column not in time and kinds[column] not in DATED]:
        table.reading.note(f"{table.listed(unused)} may hold times, and was not used; give --time, or A+B to join two")
    if level == "state" or not (dated and re.match(ENDING, table.words[time[-1]])):
        return time, []
    starts = [[time[0], clock] for clock in clocks if len(time) > 1] + dated
    starts.sort(key=lambda columns: not re.match(STARTING, table.words[columns[0]]))
    return time, next((columns for columns in starts if re.match(STARTING, table.words[columns[-1]])), [])


def choose_zone(table: Headings) -> list[int]:
    """The column with the zone of each time. Where --time is given, it must be joined to the time's columns."""
    time = table.roles["time"]
    stems = "|".join(["", *(re.escape(re.sub("time$|at$", "", table.words[column])) for column in time)])
    zones = [at for at, word in enumerate(table.words) if re.fullmatch(f"(?:{stems})(?:time)?(?:{ZONE})", word)]
    if len(time) > 1 and time[-1] in zones:
        return [time.pop()]
    if not (time and zones and any(table.cells(zones[0]))) or re.search("utc|gmt", table.words[time[0]]):
        return []
    if not table.options.time and all(map(zone_named, set(table.cells(zones[0])))):
        return zones[:1]
    if table.words[zones[0]] != "zone":  # which is as often a place
        joined = "+".join(table.titles[column] for column in (*time, zones[0]))
        table.reading.note(f"column {table.listed(zones[:1])} was not used; --time {shown(joined)} reads it as zones")
    return []


def _is_constant(table: Headings, time: list[int]) -> bool:
    """Whether some cases have several rows, and none has several times."""
    cases = table.cases()
    return len(set(zip(cases, *map(table.cells, time), strict=True))) == len(set(cases)) < len(cases)


def _is_epoch(table: Headings, column: int) -> bool:
    cells = set(table.cells(column)) - {"", "0"}
    return bool(cells) and not table.words[column].endswith("id") and all(re.match(EPOCH, cell) for cell in cells)


def _may_be_time(table: Headings, column: int, kind: str) -> bool:
    cells, word = [cell for cell in table.cells(column) if cell], table.words[column]
    if re.search(f"{TIME_LIKE}|^(?:day|month|week)$", word) or word in SURE_TIMES + TIME_OF_DAY:
        return not word.endswith(("by", "id")) and any(map(str.isdigit, "".join(cells)))
    numbers = kind == "count" and not word.endswith("id")
    dates = numbers and all(re.match(f"{COMPACT_DATE}|{EPOCH}", cell) for cell in cells)
    return kind == "clock" or dates or (numbers and len(cells[0]) == 6 and is_clock_numbers(cells))


def kind_of(table: Headings, column: int) -> str:
    """What most cells are, as `time_kind` says, but with a `count` for numbers that are no date or time."""
    cells, word = Counter(table.cells(column)), table.words[column]
    kinds: Counter[str] = Counter()
    padded = all(re.search(FILLER, cell) for cell in cells if cell)
    for cell, count in cells.items():
        kinds[time_kind(re.sub(FILLER, "", cell) if padded else cell)] += count
    del kinds[""]
    if 2 * (kinds["moment"] + kinds["date"]) > kinds.total():
        return "moment" if kinds["moment"] else "date"
    if (kind := max(kinds, key=kinds.__getitem__, default="")) != "number":
        return kind
    numbers = [cell for cell in cells if time_kind(cell) == "number"]
    if not re.search(TIME_LIKE, word) and word not in SURE_TIMES + TIME_OF_DAY:
        return "moment" if STAMP.search(table.titles[column]) and _is_epoch(table, column) else "count"
    numbers = [cell for cell in numbers if cell != "0"] or numbers  # 0 may stand for no time
    if all(re.match(COMPACT_DATE, cell) for cell in numbers):
        return "date" if len(numbers[0]) == 8 else "moment"
    values = [float(cell.replace(",", ".")) for cell in numbers]
    if EXCEL_DAYS[0] <= min(values) <= max(values) <= EXCEL_DAYS[1] and (word in SURE_TIMES or "date" in word):
        return "date" if all(map(float.is_integer, values)) else "moment"
    if all(re.match(EPOCH, cell) for cell in numbers) or (word in SURE_TIMES and max(values) > 1e8):
        return "moment"
    return "clock" if "date" not in word and is_clock_numbers(numbers) else "count"


def time_texts(table: Headings, role: str, parts: list[pa.Array]) -> pa.Array:
    """One text a row. A time of day such as 231500 gets its colons, and the zeros that a spreadsheet dropped."""
    columns, form = table.roles[role], table.options.time_format
    if len(parts) > 1 and any(re.search(FILLER, cell) for part in parts for cell in part[:100].to_pylist()):
        parts = [pc.replace_substring_regex(part, FILLER, "") for part in parts]
    if (
        len(parts) == 2
        and "%" not in form
        and time_kind(next(filter(None, table.cells(columns[0])), "")) in ("date", "number")
    ):
        longest = max((len(cell) for cell in table.cells(columns[1]) if cell.isdecimal()), default=0)
        if 3 <= longest <= 6:
            clock = pc.utf8_lpad(digits := pc.utf8_trim_whitespace(parts[1]), width := longest + longest % 2, "0")
            for at in range(width - 2, 0, -2):
                clock = pc.binary_replace_slice(clock, at, at, ":")
            parts = [parts[0], pc.if_else(pc.ascii_is_decimal(digits), clock, digits)]
    return stripped(spaced(parts)) if form else parsed_if_iso(stripped(spaced(parts)))


def _rank(word: str, level: str) -> int:
    """A state is entered when its row starts, and a law has had its effect when its row ends."""
    if level == "state":
        order = *START, *MOMENT, STARTING, *END, *SURE_TIMES[-2:], *CHANGING.split("|"), "start$", ENDING
    else:
        order = *END, *MOMENT, ENDING, *START, *SURE_TIMES[-2:], *CHANGING.split("|"), "end$", STARTING
    if word in SURE_TIMES:
        return order.index(word)
    if re.search(BEFORE, word):  # of the record as it was
        return len(order) + 1
    return next((at for at, part in enumerate(order) if part not in SURE_TIMES and re.search(part, word)), len(order))


def _with_clock(table: Headings, column: int, clocks: list[int], level: str) -> list[int]:
    if kind_of(table, column) != "date":
        return [column]
    own = table.named([table.words[column].replace("date", "time")]) if table.words[column] != "date" else []
    named = [c for c in clocks if table.words[c] in TIME_OF_DAY or _rank(table.words[c], level) < _rank("", level)]
    hours = [c for c in table.named(TIME_OF_DAY) if is_clock_numbers(table.cells(c), beside_date=True)]
    return [column, *([clock for clock in own if clock in clocks] + named + hours)[:1]]


def _best(table: Headings, dated: list[list[int]], level: str) -> list[int]:
    """Of the columns that differ within a case and are mostly filled, the best named, or a finer one that agrees."""
    cells = [[" ".join(row).strip() for row in zip(*map(table.cells, columns), strict=True)] for columns in dated]
    cases = table.cases()
    filled = [[pair for pair in zip(cases, texts, strict=True) if time_kind(pair[1])] for texts in cells]
    faults = [
        (2 * len(pairs) < max(map(len, filled)), len(set(pairs)) == len(dict(pairs)), _rank(table.words[at[0]], level))
        for at, pairs in zip(dated, filled, strict=True)
    ]
    best = faults.index(min(faults))
    equals = [columns[0] for columns, fault in zip(dated, faults, strict=True) if fault == faults[best]]
    if faults[best][-1] == _rank("", level) and len({table.leaves[column] for column in equals}) > 1:
        table.only(equals, "--time")
    table.first(equals, "--time")
    for other in range(len(dated)):
        if len(set(filled[other])) > len(set(filled[best])) and _agree(cells[best], cells[other]):
            best = other
    return dated[best]


def _agree(coarse: list[str], fine: list[str]) -> bool:
    """Whether two columns tell the same times, as closely as the first is written. A date may be of another zone."""
    for one in _readings(coarse):
        grain = 1.5 * DAY if not np.nansum(one % DAY) else 60 if not np.nansum(one % 60) else 1
        gaps = [np.abs(one - other)[~np.isnan(one + other)] for other in _readings(fine)]
        if any(len(gap) and gap.max() < grain for gap in gaps):
            return True
    return False


def _readings(cells: list[str]) -> list[Floats]:
    readings = []
    for order in DATE_ORDERS:
        with suppress(InvalidInput):
            readings.append(Times([text_array(cells)], order, str, np.ones(len(cells), bool)).seconds)
    return readings
