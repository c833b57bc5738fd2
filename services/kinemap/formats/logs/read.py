"""Reading a log in any of the formats that people keep them in."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from kinemap.core import limits
from kinemap.core.errors import InvalidInput, NoEvents
from kinemap.core.log import Log
from kinemap.core.source import Source
from kinemap.formats.logs.cases import log_of
from kinemap.formats.logs.columns import choose_columns
from kinemap.formats.logs.events import Events
from kinemap.formats.logs.exports import require_columns
from kinemap.formats.logs.headings import Headings
from kinemap.formats.logs.nulls import UNTYPED
from kinemap.formats.logs.objects import json_content
from kinemap.formats.logs.options import CONVERT, NO_COLUMN, LogOptions, Reading
from kinemap.formats.logs.sequences import joined_sequences, line_log
from kinemap.formats.logs.tables import csv_table, has_header, sheet_table
from kinemap.formats.table.batches import KEYS, Table
from kinemap.formats.table.kept import keeping
from kinemap.formats.table.stacked import stacked
from kinemap.formats.table.workbook import WORKBOOK_MAGIC
from kinemap.formats.text import Text, check_names, extension, first_bytes, listed, look_alikes, shown, unpacked

DEFAULTS = LogOptions()
XML_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:\?xml|(?:log|WorkflowLog)[\s>])")
HTML_START = re.compile(r"\s*<(?:!doctype html|html|head|meta|table)[\s>]", re.IGNORECASE)
JSON_START = re.compile(r'\s*(?:\[\s*["\[\]{]|\{\s*")')
MAGIC = {b"PAR1": "parquet", b"\xff\xff\xff\xff": "arrow"} | dict.fromkeys(WORKBOOK_MAGIC, "xlsx")
EXTENSIONS = {".csv": "csv", ".tsv": "csv", ".xes": "xes", ".xml": "xes", ".parquet": "parquet"}
EXTENSIONS |= {".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "json", ".jsonocel": "json"}
AS_URL = ", or read its tables with a sqlite:/// URL and --query"


def read_log(path: Path, name: str, options: LogOptions = DEFAULTS) -> tuple[Log, Reading]:
    """`name` is what the user calls the file: it hints at the format, and every refusal starts with it."""
    return read_log_and_source(path, name, options)[:2]


def read_log_and_source(
    path: Path, name: str, options: LogOptions, cells: Path | None = None
) -> tuple[Log, Reading, Source | None]:
    """A table also has a source. The columns that are to be kept are written to the file `cells`."""
    reading = Reading(name, options)
    with unpacked(path, name) as plain:
        return checked_log(content_of(plain, reading), reading, cells)


def read_exports(
    files: Iterable[tuple[Path, str]], name: str, options: LogOptions, cells: Path | None = None
) -> tuple[Log, Reading, Source | None]:
    """Several files, each with its name, as one log. A path is read whole before the next is asked for."""
    readings, empty, rows = list[Reading](), 0, 0
    tables: list[tuple[str, Table]] = []
    logs: list[tuple[str, Log]] = []
    for path, file in files:
        own = Reading(file, options, is_one_of_several=True)
        if (content := _whole(path, own)) is None:
            empty += 1
            continue
        if isinstance(content, Table):
            tables.append((file, content))
            rows += sum(len(batch.lines) for batch in content.batches)
        else:
            logs.append((file, content))
            rows += len(content.tokens)
        limits.at_most(f"the number of events in {name}", rows, limits.EVENTS)
        readings.append(own)
    reading = joint_reading(name, readings, empty)
    if tables and logs:
        problem = f"{tables[0][0]} is a table, and {logs[0][0]} is not"
        raise InvalidInput(f"{name}: {problem}; choose the log's files with a glob such as '*.csv'")
    whole = stacked(tables) if tables else joined_sequences([log for _, log in logs], reading)
    result = checked_log(whole, reading, cells)
    reading.format = ", ".join(sorted({own.format for own in readings}))
    return result


def joint_reading(name: str, each: Sequence[Reading], empty: int) -> Reading:
    """From those of a log's files that have rows, and the number of the others."""
    if not each:
        raise NoEvents(f"{name} holds no events")
    reading, noted = Reading(name, each[0].options), dict[str, list[str]]()
    reading.skip("files with no rows", empty)
    for own in each:
        reading.skipped += own.skipped
        for note in own.notes:
            noted.setdefault(note, []).append(own.name)
    reading.notes += [f"in {listed(noting)}, {note}" for note, noting in noted.items()]
    formats = (own.format for own in each)
    reading.format = min(formats, key=lambda format: (format not in UNTYPED, format))  # then `NULL` is a blank
    return reading


def is_empty(path: Path) -> bool:
    return path.stat().st_size < 16 and path.read_bytes().strip() in (b"", b"[]")


def _whole(path: Path, reading: Reading) -> Log | Table | None:
    """None for a file with no rows, such as the export of a quiet day."""
    with unpacked(path, reading.name) as plain:
        try:
            content = None if is_empty(plain) else content_of(plain, reading)
        except NoEvents:
            return None
        if not isinstance(content, Table):
            return content
        batches = [batch for batch in content.data(reading.skip) if len(batch.lines)] if content.header else []
    return content._replace(batches=batches) if batches else None


def checked_log(log: Log | Table, reading: Reading, cells: Path | None) -> tuple[Log, Reading, Source | None]:
    name, options, source = reading.name, reading.options, None
    if isinstance(log, Table):
        log, source = _table_log(log, reading, cells)
    elif flag := "--gap" if options.gap else "--where" if options.where else "":
        raise InvalidInput(f"{name} holds whole sequences without columns or times; leave {flag} out")
    elif options.case or options.event or options.time:
        reading.note("the file has no columns, so --case, --event and --time were not used")
    if source and "json" in reading.format and (odd := next((t for t in log.vocabulary if t.startswith('["')), None)):
        raise InvalidInput(f"{name}: the event {shown(odd)} is a list; give one event an object")
    limits.at_most(f"the number of distinct tokens in {name}", len(log.vocabulary), limits.VOCABULARY)
    check_names(log.vocabulary, name)
    check_names(log.cases or (), name)
    reading.notes += look_alikes(log.vocabulary)
    return log, reading, source


def content_of(path: Path, reading: Reading) -> Log | Table:
    name, options, start = reading.name, reading.options, first_bytes(path, 256)
    if start.startswith(b"SQLite format 3"):
        raise InvalidInput(f"{name} is an SQLite database, as OCEL 2.0 may be, {CONVERT}{AS_URL}")
    marked = "xes" if XML_START.match(start) else "arrow" if start.startswith(b"ARROW1\0") else MAGIC.get(start[:4])
    reading.format = options.format or marked or EXTENSIONS.get(extension(name), "")
    match reading.format:
        case "xlsx":
            return sheet_table(path, reading)
        case "xes":
            from kinemap.formats.logs.xes import xes_table

            return xes_table(path, reading)
        case "parquet" | "arrow":
            from kinemap.formats.table.typed import typed_table

            return typed_table(path, name, reading.format)
    text = Text(path, name, options.encoding)
    if not options.format and HTML_START.match(text.start):  # as some `.xls` files of Jira and Salesforce are
        raise InvalidInput(f"{name} is a web page; if it shows a table, open it in Excel and save it as .xlsx or .csv")
    if not options.encoding and text.encoding != "utf-8":
        reading.note(f"the file is not UTF-8, and was read as {text.encoding}; --encoding names another")
    if "json" in reading.format or (not reading.format and JSON_START.match(text.start)):
        return json_content(text, reading)
    names_columns = options.case or options.event or options.time or options.gap or options.where
    reading.format = reading.format or ("csv" if names_columns or has_header(text, options) else "lines")
    return csv_table(text, reading) if reading.format == "csv" else line_log(text, reading)


def _table_log(table: Table, reading: Reading, cells: Path | None) -> tuple[Log, Source]:
    if not table.header:
        raise NoEvents(f"{reading.name} is empty, or holds no events")
    headings, case = Headings(table, reading), reading.options.case
    # A cell of OCEL's CSV lists an event's objects of one type, and is a case only if it never lists several.
    if types := [column for column, title in enumerate(headings.titles) if title.startswith("ocel:type:")]:
        objects = [cell for at in headings.given("--case", case) if at in types for cell in headings.cells(at)]
        if not case or "," in "".join(objects):
            raise InvalidInput(
                f"{reading.name} is OCEL CSV, whose cells list several objects; convert it to OCEL 2.0 JSON"
            )
    if table.omitted:
        problem = f"{len(table.omitted):,} columns past the limit of {KEYS:,} were not read"
        reading.note(f"{problem}, such as {shown(table.omitted[0])}; a column that a flag names is always read")
    choose_columns(headings)
    require_columns(headings)
    kept, batches = _kept_columns(headings) if cells else {}, table.data(reading.skip)
    log, source = log_of(Events(keeping(batches, kept, cells) if cells and kept else batches, headings), headings)
    names = {column: title for title, column in kept.items()}
    roles: dict[str, list[str]] = {}
    for role, columns in headings.roles.items():
        roles.setdefault(role.partition(" ")[0], []).extend(names[column] for column in columns if column in names)
    guesses = [names[column] for column in headings.case_guesses if column in names] if roles.get("case") else []
    return log, replace(source, columns=list(kept), case_guesses=guesses, roles=roles)


def _kept_columns(table: Headings) -> dict[str, int]:
    """By a name that no other has. One that is missing is no fault, as `align` gives both files the same names."""
    found = {wanted: table.matching(wanted) for wanted in table.options.keep if wanted != NO_COLUMN}
    table.reading.notes += [f"there is no column {shown(wanted)} to keep" for wanted in found if not found[wanted]]
    kept: dict[str, int] = {}
    for column, title in enumerate(table.titles):
        if not table.options.keep or any(column in columns for columns in found.values()):
            while title in kept:
                title += f"#{column + 1}"
            kept[title.encode(errors="backslashreplace").decode()] = column
    return kept
