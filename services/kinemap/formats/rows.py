"""The rows of a CSV, TSV or xlsx file, with their line numbers."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import cleaned
from kinemap.formats.text import first_bytes, line_blocks, listed, read_text, unpacked
from kinemap.formats.workbook import is_workbook, read_sheets

SEPARATORS = "\t;|,"  # rarest in ordinary text first, which settles a tie
SAMPLE_ROWS = 1000
TITLE_ROWS = 50  # how far down a header may be
SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\t;|,]*\n', re.IGNORECASE)  # Excel's way to declare one


class Row(NamedTuple):
    line: int  # where the row starts
    cells: list[str]


def read_rows(path: Path, name: str, *, spaces: bool = False) -> list[Row]:
    """Every row that holds something, the header included, with clean cells and no blank ones at its end.

    With `spaces`, cells may also be separated by spaces.
    """
    with unpacked(path, name) as plain:
        if is_workbook(first_bytes(plain, 4)):
            return _tidied(_only_sheet(plain, name))
        text = read_text(plain, name)
    separator = likely_separators(text)[0]
    if spaces:
        sample = sample_rows(text, separator)
        separator = " " if 2 * _regular_rows(sample) < max(len(sample), 1) else separator
    return _tidied(split_rows(text, name, separator))


def sheet_rows(sheet: list[list[str]]) -> Iterator[Row]:
    return (Row(line, cells) for line, cells in enumerate(sheet, 1))


def split_rows(text: str, name: str, separator: str) -> Iterator[Row]:
    """The rows as they are written, blank ones included. Quoting is strict, or a stray quote would swallow rows."""
    lines = (line + "\n" for _, block in line_blocks(text) for line in block)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 1
    try:
        if SEPARATOR_LINE.match(text):
            next(reader)
            line = 2
        for cells in reader:
            yield Row(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InvalidInput(
            f"{name}, line {line}: a quoted cell is not closed, or a cell is too long ({error}); "
            'put a cell that holds a quote inside quotes, and write the quote twice: "5"" disk"'
        ) from None


def sample_rows(text: str, separator: str) -> list[Row]:
    """The first rows that hold something, as far as they can be read with this separator."""
    sample: list[Row] = []
    with suppress(InvalidInput):
        sample.extend(islice(filter(is_filled, split_rows(text, "", separator)), SAMPLE_ROWS))
    return sample


def is_filled(row: Row) -> bool:
    return any(map(str.strip, row.cells))


def likely_separators(text: str) -> list[str]:
    """The usual separators, starting with the one that splits most rows into the same number of cells."""
    if declared := SEPARATOR_LINE.match(text):
        return [separator for separator in SEPARATORS if separator == declared[1]] or list(SEPARATORS)
    return sorted(SEPARATORS, key=lambda separator: -_regular_rows(sample_rows(text, separator)))


def _regular_rows(sample: list[Row]) -> int:
    return max(Counter(len(row.cells) for row in sample if len(row.cells) > 1).values(), default=0)


def _only_sheet(path: Path, name: str) -> Iterator[Row]:
    sheets = read_sheets(path, name)
    if len(sheets) > 1:
        raise InvalidInput(f"{name} has several sheets ({listed(list(sheets))}); save the one to read on its own")
    return sheet_rows(next(iter(sheets.values()), []))


def _tidied(rows: Iterable[Row]) -> list[Row]:
    tidy = []
    for line, cells in rows:
        cells = list(map(cleaned, cells))
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            tidy.append(Row(line, cells))
    margin = min((next(i for i, cell in enumerate(row.cells) if cell) for row in tidy), default=0)
    return [Row(line, cells[margin:]) for line, cells in tidy] if margin else tidy
