"""A log in a CSV file or a sheet: its header, and the rows below it."""

import re
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from kinemap.core.errors import InvalidInput, NoEvents
from kinemap.core.parallel import read_ahead
from kinemap.formats.cells import Row, heading
from kinemap.formats.logs.columns import header_roles
from kinemap.formats.logs.dates import time_kind
from kinemap.formats.logs.headings import is_position
from kinemap.formats.logs.options import LogOptions, Reading
from kinemap.formats.logs.time_columns import DATED
from kinemap.formats.table.batches import BATCH_ROWS, SAMPLE_ROWS, Table, batch_of, is_filled
from kinemap.formats.table.delimited import likely_separators, sample_rows, split_batches, split_rows
from kinemap.formats.table.rows import find_header, roles_named, stands_out
from kinemap.formats.table.workbook import read_sheets
from kinemap.formats.text import Text, listed, shown


class Head(NamedTuple):
    """The start of a table."""

    header: list[str]
    lines: int  # above the events
    titles: int  # rows above the header
    sample: list[list[str]]
    roles: int  # how many of case, event and time the header names


def _head(sample: list[Row], options: LogOptions) -> Head:
    """The header is the first row that names most roles; if none names two, it is the first row of full width."""
    if not sample:
        return Head([], 0, 0, [], 0)
    roles = header_roles(options)
    if (at := find_header(sample, roles, least=2)) is None:
        widths = [sum(bool(cell.strip()) for cell in row.cells) for row in sample]
        usual = Counter(widths).most_common(1)[0][0]
        at = next(i for i, width in enumerate(widths) if width >= usual)
    (line, header), rows = sample[at], [row.cells for row in sample[at:]]
    named = roles_named(header, roles)
    if is_position(options.event) and named < 2 and not stands_out(sample[at:], lambda c: any(map(str.isdigit, c))):
        return Head([str(column + 1) for column in range(max(len(row.cells) for row in sample))], line - 1, at, rows, 0)
    header = header + [""] * _has_unnamed_last(header, rows[1:])
    return Head(header, line + "".join(header).count("\n"), at, rows[1:], named)


def _has_unnamed_last(header: list[str], rows: list[list[str]]) -> bool:
    """Whether the rows have one more cell than the header, at their end. R writes such a cell at their start."""
    longer = [row for row in rows if len(row) == len(header) + 1 and row[-1].strip()]
    if 2 * len(longer) <= len(rows) or any(len(row) == len(header) for row in rows):
        return False
    for at in (at for at, title in enumerate(header) if re.search("time|date", heading(title))):
        here, beyond = (time_kind(cell) in DATED for cell in longer[0][at : at + 2])
        if here != beyond:
            return here
    return len({row[0] for row in longer}) < len(longer)  # the names of rows all differ


def _text_head(text: Text, options: LogOptions) -> tuple[Head, str]:
    """The head, and the separator that gives the best header."""
    separators = [options.separator_character] if options.separator else likely_separators(text.start)
    likeliest = _head(sample_rows(text.start, separators[0]), options)
    for separator in separators[1:] if likeliest.roles < 2 else ():
        if separator in text.start and (separator != " " or len(likeliest.header) < 2):
            head = _head(sample_rows(text.start, separator), options)
            if head.roles > 1:
                return head, separator
    return likeliest, separators[0]


def has_header(text: Text, options: LogOptions) -> bool:
    """Sequences can hold words such as `start` and `action` too, but they repeat them, and they differ in length."""
    head, _ = _text_head(text, options)
    words = set(head.header) - {""}
    widths = Counter(len(row) for row in head.sample if words.isdisjoint(row))
    return head.roles > 1 and (
        2 * max(widths.values(), default=0) >= len(head.sample) if head.sample else not head.titles
    )


def csv_table(text: Text, reading: Reading) -> Table:
    head, separator = _text_head(text, reading.options)
    if not head.sample:
        list(islice(split_rows(text.blocks(), text.name, separator), SAMPLE_ROWS))  # names a fault that cut it short
    reading.skip("rows above the header", head.titles)
    batches = split_batches(text.blocks(), text.name, separator, len(head.header), head.lines)
    return Table(head.header, head.sample, read_ahead(batches))


def sheet_table(path: Path, reading: Reading) -> Table:
    name, options = reading.name, reading.options
    if not (sheets := read_sheets(path, name)):
        raise NoEvents(f"{name} is empty")
    heads = {title: _head(list(islice(filter(is_filled, sheets[title]), SAMPLE_ROWS)), options) for title in sheets}
    if wanted := options.sheet:
        titles = [wanted] if wanted in heads else [title for title in heads if heading(title) == heading(wanted)]
    else:
        titles = [title for title, head in heads.items() if head.roles > 1] or list(heads)
    if len(titles) != 1:
        problem = f"has no sheet {shown(wanted)} with anything in it" if wanted else "has several sheets to choose from"
        raise InvalidInput(f"{name} {problem}; give --sheet and one of {listed(titles or list(heads))}")
    if len(sheets) > 1:
        reading.note(f"read sheet {shown(titles[0])} of {len(sheets)}")
    head = heads[titles[0]]
    reading.skip("rows above the header", head.titles)
    rows = sheets[titles[0]][head.lines - "".join(head.header).count("\n") :]
    batches = (batch_of(rows[at : at + BATCH_ROWS], len(head.header)) for at in range(0, len(rows), BATCH_ROWS))
    return Table(head.header, head.sample, batches)
