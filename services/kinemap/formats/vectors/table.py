"""Reading vectors from a CSV file: a token, perhaps a kind, and one number a cell."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import cleaned, heading
from kinemap.formats.rows import TITLE_ROWS, Row, is_filled, likely_separators, split_rows
from kinemap.formats.text import shown
from kinemap.formats.vectors.entries import Entry, is_number
from kinemap.formats.vectors.names import NO_KIND

TOKEN_HEADINGS = ("token", "word", "term", "name", "label", "id", "key")


def csv_rows(text: str, name: str) -> Iterator[Entry]:
    """Without a header, the token comes first and there is no kind."""
    separator = likely_separators(text)[0]
    rows = (Row(line, _trimmed(cells)) for line, cells in filter(is_filled, split_rows(text, name, separator)))
    first = list(islice(rows, TITLE_ROWS))
    titles = _header_position(first)
    headings = list(map(heading, first[titles].cells)) if titles >= 0 else []
    token = next((headings.index(title) for title in TOKEN_HEADINGS if title in headings), 0)
    kind = headings.index("kind") if "kind" in headings else None
    if kind == token:
        raise InvalidInput(f"{name} has no column named token; add one, or rename the column that holds them")
    order = _dimension_order([title for at, title in enumerate(headings) if at not in (token, kind)])
    for line, cells in chain(first[titles + 1 :], rows):
        names = [cleaned(cells[at]) if at is not None and at < len(cells) else "" for at in (token, kind)]
        if kind is not None and not heading(names[1]):
            raise InvalidInput(f"{name}, line {line}: {shown(names[0])} has no kind; give it one, or remove the row")
        numbers = [cell for at, cell in enumerate(cells) if at not in (token, kind)]
        if separator != ",":  # where the comma marks decimals, spreadsheets separate cells with something else
            numbers = [cell.replace(",", ".") for cell in numbers]
        numbers = [numbers[at] for at in order] if len(order) == len(numbers) else numbers
        yield Entry(line, names[0], numbers, heading(names[1]) or NO_KIND)


def _header_position(rows: list[Row]) -> int:
    """The last of the rows above the first vector, or -1. A header has words, or numbers its columns as pandas does."""
    for at, (_, cells) in enumerate(rows):
        headings = list(map(heading, cells))
        numbers = [cell.strip() for cell in cells if is_number(cell.replace(",", "."))]
        counted = any(numbers == list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
        named = not {"", *TOKEN_HEADINGS}.isdisjoint(headings)
        if numbers and len(cells) > 1 and not (counted and named):
            return at - 1
    return len(rows) - 1


def _dimension_order(headings: list[str]) -> list[int]:
    """Columns such as d0, d1, d2 keep that order, wherever a spreadsheet has moved them."""
    numbered = [re.fullmatch(r"(\D*)(\d{1,9})", title) for title in headings]
    keys = [(match[1], int(match[2])) for match in numbered if match]
    one_series = len(keys) == len(headings) and len({prefix for prefix, _ in keys}) == 1
    return sorted(range(len(keys)), key=keys.__getitem__) if one_series else []


def _trimmed(cells: list[str]) -> list[str]:
    while not cells[-1].strip():
        cells.pop()
    return cells
