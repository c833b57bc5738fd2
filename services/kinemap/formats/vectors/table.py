"""Reading vectors from a CSV file: a token, perhaps a kind, and one number a cell."""

import re
from collections.abc import Iterator
from itertools import chain, islice

from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import Row, cleaned, heading, is_number
from kinemap.formats.table.batches import is_filled
from kinemap.formats.table.delimited import likely_separators, split_rows
from kinemap.formats.table.rows import TITLE_ROWS, find_header, position, trimmed
from kinemap.formats.text import Text, shown
from kinemap.formats.vectors.entries import Entry
from kinemap.formats.vectors.names import NO_KIND

TOKEN_HEADINGS = ("token", "word", "term", "name", "label", "id", "key")


def csv_rows(text: Text) -> Iterator[Entry]:
    """Without a header, the token comes first and there is no kind."""
    name, separator = text.name, likely_separators(text.start)[0]
    rows = (Row(line, trimmed(cells)) for line, cells in filter(is_filled, split_rows(text.blocks(), name, separator)))
    first = list(islice(rows, TITLE_ROWS))
    header = find_header(first, [], is_data=_is_vector)
    headings = [] if header is None else list(map(heading, first[header].cells))
    token, kind = position(headings, TOKEN_HEADINGS) or 0, position(headings, ["kind"])
    only_dimensions = _dimension_order(headings) and re.fullmatch(r"-?\d+[.,]\d+", first[-1].cells[0].strip())
    if kind == token or only_dimensions:
        raise InvalidInput(f"{name} has no column named token; add one, or rename the column that holds them")
    order = _dimension_order([title for at, title in enumerate(headings) if at not in (token, kind)])
    for row in chain(first if header is None else first[header + 1 :], rows):
        word, group = cleaned(row.cell(token), plain_spaces=False), heading(row.cell(kind))
        if kind is not None and not group:
            raise InvalidInput(f"{name}, line {row.line}: {shown(word)} has no kind; give it one, or remove the row")
        numbers = [cell for at, cell in enumerate(row.cells) if at not in (token, kind)]
        if separator != ",":  # where the comma marks decimals, spreadsheets separate cells with something else
            numbers = [cell.replace(",", ".") for cell in numbers]
        numbers = [numbers[at] for at in order] if len(order) == len(numbers) else numbers
        yield Entry(row.line, word, numbers, group or NO_KIND)


def _is_vector(row: Row) -> bool:
    """A header has words, or numbers its columns as pandas does."""
    numbers = [cell.strip() for cell in row.cells if is_number(cell.replace(",", "."))]
    counted = any(numbers == list(map(str, range(start, start + len(numbers)))) for start in (0, 1))
    named = not {"", *TOKEN_HEADINGS}.isdisjoint(map(heading, row.cells))
    return bool(numbers) and len(row.cells) > 1 and not (counted and named)


def _dimension_order(headings: list[str]) -> list[int]:
    """Columns such as d0, d1, d2 keep that order, wherever a spreadsheet has moved them."""
    numbered = [re.fullmatch(r"(\D*)(\d{1,9})", title) for title in headings]
    keys = [(match[1], int(match[2])) for match in numbered if match]
    one_series = len(keys) == len(headings) and len({prefix for prefix, _ in keys}) == 1
    return sorted(range(len(keys)), key=keys.__getitem__) if one_series else []
