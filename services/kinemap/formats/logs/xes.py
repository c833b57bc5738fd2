"""An XES file (IEEE 1849) as a table, with a row for each event."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import heading
from kinemap.formats.logs.columns import LAW, column_rank
from kinemap.formats.logs.options import CONVERT, Reading
from kinemap.formats.table.batches import Record, Table, record_table
from kinemap.formats.text import shown, xml_tags

CASE, ACTIVITY, TIMESTAMP = "case:concept:name", "concept:name", "time:timestamp"
OTHER_FORMATS = {"WorkflowLog": "MXML", "object-types": "OCEL 2.0 XML", "events": "OCEL XML", "objects": "OCEL XML"}


def xes_table(path: Path, reading: Reading) -> Table:
    """A trace's attributes have `case:` before their keys. The options get what the standard says of the columns."""
    table, options = record_table(_records(path, reading), rank=partial(column_rank, reading.options)), reading.options
    rivals = [t for t in table.header if ACTIVITY in table.header and t != ACTIVITY and heading(t) in LAW]
    time = options.time or (TIMESTAMP if TIMESTAMP in table.header else "")
    reading.options = replace(options, case=options.case or CASE, time=time)
    labels = ["" if t.startswith("case:") or t in rivals else t for t in table.header]
    return table._replace(labels=labels, is_ordered=time == TIMESTAMP and not (options.time or options.case))


def _records(path: Path, reading: Reading) -> Iterator[Record]:
    """Attributes nested in other attributes are metadata, and are passed over."""
    name, titles, trace, events = reading.name, set[str](), dict[str, str](), list[Record]()
    before: tuple[str, ...] = ()
    contents = set[int]()
    for line, tags, attributes in chain(xml_tags(path, name, reading.options.encoding), [(0, ("log",), {})]):
        if len(tags) <= 2 and before[1:2] == ("trace",):
            # A trace is a case whatever it is called, so a missing or repeated name must not merge two of them.
            title = trace.get(CASE, "").strip()
            content = hash((title, *(tuple(values.items()) for _, values in events)))
            if title and content in contents and any(TIMESTAMP in values for _, values in events):
                reading.skip("rows that duplicate an earlier one", len(events))
                events = []
            else:
                reading.skip("traces with no events", not events)
            if events and not title and reading.options.settled:
                raise InvalidInput(f"{name}, line {events[0][0]}: a trace that is added needs its id in concept:name")
            contents.add(content)
            title = title or f"{name}#{len(titles) + 1}" * reading.is_one_of_several
            while not title or title in titles:
                title += f"#{len(titles) + 1}"
            titles.add(title)
            yield from ((start, values | trace | {CASE: title}) for start, values in events)
            trace, events = {}, []
        match before := tags:
            case "log", "trace", "event", _:
                events[-1][1][attributes.get("key", "")] = attributes.get("value", "")
            case "log", "trace", "event":
                events.append((line, {}))
            case "log", "trace", _:
                trace["case:" + attributes.get("key", "")] = attributes.get("value", "")
            case [tag] | ["log", tag] if tag in OTHER_FORMATS:
                raise InvalidInput(f"{name} is {OTHER_FORMATS[tag]}, {CONVERT}")
            case "log", "event":
                reading.skip("events outside any trace", 1)
            case "log", "classifier" if not reading.options.event:
                keys = [key.strip("'") for key in re.findall(r"'[^']*'|\S+", attributes.get("keys", ACTIVITY))]
                if keys != [ACTIVITY]:
                    unused = f"the file declares the classifier {shown(attributes.get('name', ''))}, which was not used"
                    reading.note(f"{unused}; --event {shown('+'.join(keys))} reads it")
            case [tag] if tag != "log":
                raise InvalidInput(
                    f"{name}, line {line}: an XES file starts with <log>; remove or replace {shown(tag)}"
                )
