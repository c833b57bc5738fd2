"""A table as rows: a small file whole, and the header of any, told from the titles above it and the data below."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import Row, cleaned, heading
from kinemap.formats.table.workbook import WORKBOOK_MAGIC, read_sheets
from kinemap.formats.text import Text, first_bytes, listed, unpacked

TITLE_ROWS = 50  # how far down a header may be

Roles = Sequence[Collection[str]]  # for each column that is sought, its usual names as `heading` spells them


def read_rows(path: Path, name: str, *, spaces: bool = False) -> list[Row]:
    """Every row that holds something, the header included, with clean cells and no blank ones at its end.

    With `spaces`, cells may also be separated by spaces.
    """
    from kinemap.formats.table.delimited import likely_separators, split_rows

    with unpacked(path, name) as plain:
        if first_bytes(plain, 4) in WORKBOOK_MAGIC:
            if len(sheets := read_sheets(plain, name)) > 1:
                raise InvalidInput(f"{name} has several sheets ({listed([*sheets])}); save the one to read on its own")
            written = iter(next(iter(sheets.values()), []))
        else:
            text = Text(plain, name)
            written = split_rows(text.blocks(), name, likely_separators(text.start, spaces=spaces)[0])
        rows = [Row(line, kept) for line, cells in written if (kept := trimmed(list(map(cleaned, cells))))]
    margin = min((next(i for i, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    return [Row(line, cells[margin:]) for line, cells in rows] if margin else rows


def trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def roles_named(cells: Sequence[str], roles: Roles) -> int:
    headings = set(map(heading, cells))
    return sum(not headings.isdisjoint(names) for names in roles)


def find_header(
    rows: Sequence[Row], roles: Roles, least: int = 0, is_data: Callable[[Row], bool] = lambda row: False
) -> int | None:
    """The position of the first row that names most roles: all, or `least` of them. No row of data is above it.

    With no roles to name, it is the last row above the data.
    """
    best, most = None, (least or len(roles)) - 1
    for at, row in enumerate(rows[:TITLE_ROWS]):
        if roles and (named := roles_named(row.cells, roles)) > most:
            best, most = at, named
        if is_data(row):
            break
        best = best if roles else at
    return best


def stands_out(rows: Sequence[Row], test: Callable[[str], bool]) -> bool:
    """Whether in some column every cell passes the test but the first, as below a header."""
    columns = zip(*(row.cells for row in rows), strict=False)
    return len(rows) > 1 and any(not test(top) and all(map(test, rest)) for top, *rest in columns)


def below(rows: Sequence[Row], header: int) -> list[Row]:
    """The rows below the header, without its repeats."""
    return [row for row in rows[header + 1 :] if row.cells != rows[header].cells]


def position(headings: Sequence[str], names: Sequence[str]) -> int | None:
    """The column that has the first of these names."""
    return next((headings.index(name) for name in names if name in headings), None)
