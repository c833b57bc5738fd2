"""Events from rows: finding the header of a CSV file or a sheet, and gathering the chosen columns."""

from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import heading
from kinemap.formats.logs.columns import Choice, choose_columns, column_names, is_position, recognised_roles
from kinemap.formats.logs.events import Column, Events, Findings, numbering
from kinemap.formats.logs.options import LogOptions
from kinemap.formats.rows import (
    SAMPLE_ROWS,
    TITLE_ROWS,
    Row,
    is_filled,
    likely_separators,
    sample_rows,
    sheet_rows,
    split_rows,
)
from kinemap.formats.text import listed, shown
from kinemap.formats.workbook import read_sheets

BATCH_ROWS = 500  # few enough to be freed before the garbage collector looks at them


@dataclass(frozen=True)
class Head:
    """The start of a table."""

    header: list[str]  # column numbers if the table has no header
    line: int  # the last line above the events
    titles: int  # rows above the header
    sample: list[list[str]]
    roles: int  # how many of case, event and time the header names

    def choose(self, name: str, options: LogOptions, findings: Findings) -> Choice:
        choice = choose_columns(self.header, self.sample, name, options)
        findings.columns.update(column_names(choice, self.header))
        findings.skip("rows above the header", self.titles)
        return choice


def find_head(sample: list[Row], options: LogOptions) -> Head:
    """The header is the first row that names most roles; if none names two, it is the first row of full width."""
    if not sample:
        return Head([], 0, 0, [], 0)
    roles = [recognised_roles(row.cells, options) for row in sample[:TITLE_ROWS]]
    widths = [sum(bool(cell.strip()) for cell in row.cells) for row in sample]
    usual = Counter(widths).most_common(1)[0][0]
    at = roles.index(max(roles)) if max(roles) > 1 else next(i for i, width in enumerate(widths) if width >= usual)
    line, header = sample[at]
    below = [row.cells for row in sample[at + 1 :]]
    named = recognised_roles(header, options)
    if is_position(options.event) and named < 2 and not _stands_out(header, below):
        numbers = [str(column + 1) for column in range(max(len(row.cells) for row in sample))]
        return Head(numbers, line - 1, at, [header, *below], 0)
    return Head(header, line, at, below, named)


def _stands_out(first: list[str], below: list[list[str]]) -> bool:
    """Whether some column has digits in every row but the first, as below a header."""
    digits = [[any(map(str.isdigit, cell)) for cell in row] for row in [first, *below]]
    return bool(below) and any(not top and all(rest) for top, *rest in zip(*digits, strict=False))


def text_head(text: str, options: LogOptions) -> tuple[Head, str]:
    """The head, and the separator that gives the best header."""
    separators = [options.separator_character] if options.separator else [*likely_separators(text), " "]
    likeliest = find_head(sample_rows(text, separators[0]), options)
    for separator in separators[1:] if likeliest.roles < 2 else ():
        head = find_head(sample_rows(text, separator), options)
        if head.roles > 1 and (separator != " " or len(likeliest.header) < 2):
            return head, separator
    return likeliest, separators[0]


def csv_events(text: str, name: str, options: LogOptions, findings: Findings) -> Events:
    head, separator = text_head(text, options)
    if not head.sample:
        list(islice(split_rows(text, name, separator), SAMPLE_ROWS))  # names a fault that cut the sample short
    return _events_below(head, split_rows(text, name, separator), name, options, findings)


def sheet_events(path: Path, name: str, options: LogOptions, findings: Findings) -> Events:
    sheets = read_sheets(path, name)
    heads = {
        title: find_head(list(islice(filter(is_filled, sheet_rows(sheet)), SAMPLE_ROWS)), options)
        for title, sheet in sheets.items()
    }
    title = _sheet_title(heads, name, options.sheet)
    if len(sheets) > 1:
        findings.notes.append(f"read sheet {shown(title)} of {len(sheets)}")
    return _events_below(heads[title], sheet_rows(sheets[title]), name, options, findings)


def _sheet_title(heads: dict[str, Head], name: str, wanted: str) -> str:
    if not heads:
        raise InvalidInput(f"{name} is empty")
    if wanted:
        titles = [wanted] if wanted in heads else [title for title in heads if heading(title) == heading(wanted)]
    else:
        titles = [title for title, head in heads.items() if head.roles > 1] or list(heads)
    if len(titles) != 1:
        problem = f"has no sheet {shown(wanted)} with anything in it" if wanted else "has several sheets to choose from"
        raise InvalidInput(f"{name} {problem}; give --sheet and one of {listed(titles or list(heads))}")
    return titles[0]


def _events_below(head: Head, rows: Iterator[Row], name: str, options: LogOptions, findings: Findings) -> Events:
    if not head.header:
        raise InvalidInput(f"{name} is empty")
    choice = head.choose(name, options, findings)
    below = (row for row in rows if row.line > head.line)
    return gather(_of_full_width(below, head.header, choice, name, findings), choice, name)


def _of_full_width(
    rows: Iterable[Row], header: list[str], choice: Choice, name: str, findings: Findings
) -> Iterator[Row]:
    """Pads short rows, and refuses long ones if a stray separator could have moved the chosen cells unnoticed."""
    width = len(header)
    last = max(max(columns) for columns in choice.values())
    # A moved cell would not be read as a time, so a time that follows the other chosen columns vouches for them.
    vouched = last in choice.get("time", ()) and last < width - 1
    short = []
    for row in rows:
        if len(row.cells) < width:
            if len(row.cells) <= last and is_filled(row):
                short.append(row.line)
            row.cells.extend([""] * (width - len(row.cells)))
        elif len(row.cells) > width and "".join(row.cells[width:]).strip() and not (vouched and row.cells[last]):
            raise InvalidInput(
                f"{name}, line {row.line}: {len(row.cells)} cells under a header of {width}; "
                "put quotes around a cell that holds the separator"
            )
        yield row
    if short:
        findings.notes.append(f"{len(short):,} rows end before a chosen column, the first on line {short[0]}")


def gather(rows: Iterator[Row], choice: Choice, name: str) -> Events:
    """The chosen columns of rows that all reach them."""
    numbers = {role: numbering() for role in choice if role not in ("time", "order")}
    codes = {role: array("i") for role in numbers}
    times: list[str] = []
    lines = array("q")
    while batch := list(islice(rows, BATCH_ROWS)):
        lines.extend([row.line for row in batch])
        limits.at_most(f"the number of events in {name}", len(lines), limits.EVENTS)
        for role, columns in choice.items():
            cells = _cells(batch, columns)
            if role in numbers:
                codes[role].extend(map(numbers[role].__getitem__, cells))
            else:
                times += cells
    found = {role: Column(np.asarray(codes[role], np.int32), list(numbers[role])) for role in numbers}
    timed = len(numbers) < len(choice)
    return Events(
        found["event"], found.get("case"), found.get("lifecycle"), times if timed else None, np.asarray(lines)
    )


def _cells(batch: list[Row], columns: list[int]) -> list[str]:
    if len(columns) == 1:
        only = columns[0]
        return [cells[only] for _, cells in batch]
    return [" ".join([cells[column].strip() for column in columns]) for _, cells in batch]
