"""When each of a table's rows happened."""

import numpy as np
import pyarrow as pa

from kinemap.core.arrays import Floats, Ints
from kinemap.core.durations import DAY
from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted
from kinemap.formats.logs.clocks import from_local, lacks_afternoons, placeholders
from kinemap.formats.logs.events import Events
from kinemap.formats.logs.headings import Headings
from kinemap.formats.logs.options import Reading
from kinemap.formats.logs.times import COUNT, FILE_ORDER, Times
from kinemap.formats.text import shown


def times_of(events: Events, table: Headings) -> tuple[Floats | None, Floats | None]:
    """Each row's seconds, or its count where there are none, and its `Times.ticks`."""
    if not (role := next((role for role in ("time", "order") if role in events.texts), "")):
        return None, None
    reading, keep, title = table.reading, events.is_event, shown(table.reading.columns[role])

    def place(row: int) -> str:
        return f"{events.place(row % len(keep))}, column {title}"

    # Starts are read with the ends, so that both have one order of day and month, but are never refused.
    needed = np.append(keep, np.zeros_like(keep)) if "start" in events.texts else keep
    form = reading.options.time_format if role == "time" else COUNT
    times = Times(events.texts.pop(role) + events.texts.pop("start", []), form, place, needed)
    pa.default_memory_pool().release_unused()
    seconds, ticks, cases = times.seconds, times.ticks, events.case.codes if events.case else None
    if role == "time":
        reading.notes += times.notes
        _drop_placeholders(seconds, cases, reading)
    if "start" in table.roles:
        end, start = np.split(seconds, 2)
        if table.roles["time"][0] == table.roles["start"][0]:  # one date for both, so past midnight
            end[end < start] += DAY
        if (unended := np.isnan(end) & ~np.isnan(start) & keep).any():
            reading.note(f"{counted(int(unended.sum()), 'event has', 'events have')} no end, so the start was used")
        seconds = np.where(unended, start, end)
        ticks = None if ticks is None else np.where(~unended, *np.split(ticks, 2))
    if (missing := np.count_nonzero(np.isnan(seconds) & keep)) == np.count_nonzero(keep):
        if reading.options.gap:
            raise InvalidInput(f"{reading.name}: --gap needs times, and column {title} is empty; give --time another")
        reading.note(f"column {title} is empty, so events are in file order")
        return None, None
    if missing:
        untimed = counted(int(missing), "event has", "events have")
        reading.note(f"{untimed} no time; each follows the event before it in its case")
    if times.is_24_hour and not reading.options.settled and lacks_afternoons(seconds, cases):
        raise InvalidInput(
            f"{reading.name}: column {title} has only the hours 1 to 12, as on a 12-hour clock without AM and PM. "
            f"Export it with a 24-hour clock, give a --time-format with %H if it has one, {FILE_ORDER}"
        )
    if (zones := events.zones) and times.is_local:
        seconds = from_local(np.where(events.is_data, seconds, np.nan), zones, events.place)
        reading.note(f"times were read in the zones of column {shown(reading.columns['zone'])}; --time alone does not")
    elif zones:
        del reading.columns["zone"]
    return seconds, ticks


def _drop_placeholders(seconds: Floats, cases: Ints | None, reading: Reading) -> None:
    if (found := placeholders(seconds, cases)) is not None:
        days = np.unique(seconds[found].clip(max=253_402_300_799) // DAY).astype(np.int64).astype("M8[D]")
        example = ", ".join(map(str, days[:3]))
        times = counted(int(found.sum()), "time is a placeholder", "times are placeholders")
        reading.note(f"{times} ({example}), read as no time")
        seconds[found] = np.nan


def steps_of(events: Events, reading: Reading) -> Floats | None:
    """A count beside the times, unless it cannot be read."""
    if not (parts := events.texts.pop("order", None)):
        return None
    try:
        counts = Times(parts, COUNT, str, events.is_event)
    except InvalidInput:
        reading.note(f"column {shown(reading.columns['order'])} is not all numbers, so it broke no ties")
        return None
    return counts.seconds if counts.ticks is None else np.lexsort([counts.ticks, counts.seconds]).argsort() * 1.0
