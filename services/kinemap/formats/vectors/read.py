"""Reading a file of vectors as a space."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from kinemap.core.errors import InvalidInput
from kinemap.core.space import Space
from kinemap.formats.cells import cleaned, heading
from kinemap.formats.records import json_objects
from kinemap.formats.rows import Row, is_filled, likely_separators, split_rows
from kinemap.formats.text import extension, first_bytes, listed, read_text, unpacked
from kinemap.formats.vectors.arrays import NPY_MAGIC, npy_entries, npz_entries
from kinemap.formats.vectors.entries import Entries, Entry, is_number, parse_entries, space_of
from kinemap.formats.vectors.names import NO_KIND, format_of
from kinemap.formats.vectors.word2vec import binary_entries, is_binary, text_entries
from kinemap.formats.workbook import ZIP_MAGIC

TOKEN_HEADINGS = ("token", "word", "term", "name", "label", "id", "key")
START_BYTES = 4096


def read_vectors(path: Path, name: str, format: str = "") -> tuple[Space, list[str]]:
    """The space, and notes for the user. Of a repeated token's vectors the first is kept, as gensim does."""
    with unpacked(path, name) as plain:
        named = format_of(name, format) or ("csv" if extension(name) == ".tsv" else "")
        chosen = format or _format_by_content(first_bytes(plain, START_BYTES)) or named
        space, notes = space_of(_entries(plain, name, chosen), name)
    if chosen == "npy":
        notes.append("a .npy file has no tokens, so its rows are named 0, 1, 2 and so on")
    return space, notes


def _format_by_content(start: bytes) -> str:
    if start.startswith(NPY_MAGIC):
        return "npy"
    return "npz" if start.startswith(ZIP_MAGIC) else "word2vec-binary" if is_binary(start) else ""


def _entries(path: Path, name: str, format: str) -> Entries:
    match format:
        case "npy":
            return npy_entries(path, name)
        case "npz":
            return npz_entries(path, name)
        case "word2vec-binary":
            return binary_entries(path, name)
        case "jsonl":
            return parse_entries(_json_rows(read_text(path, name), name), name)
        case "csv":
            return parse_entries(_csv_rows(read_text(path, name), name), name)
        case _:
            return text_entries(read_text(path, name), name, may_have_header=format != "glove")


def _json_rows(text: str, name: str) -> Iterator[Entry]:
    for line, record in json_objects(text, name):
        token, vector, kind = record.get("token"), record.get("vector"), record.get("kind") or NO_KIND
        named = isinstance(token, str) and isinstance(kind, str)
        if not (named and isinstance(vector, list) and set(map(type, vector)) <= {str}):
            example = '{"token": "New", "vector": [0.1, 0.2]}'
            raise InvalidInput(f"{name}, line {line}: expected an object such as {example}, not {listed(list(record))}")
        yield Entry(line, str(token), vector, str(kind))


def _csv_rows(text: str, name: str) -> Iterator[Entry]:
    """A token, perhaps a kind, and one number a cell. Without a header, the token comes first and there is no kind."""
    separator = likely_separators(text)[0]
    rows = (Row(line, _trimmed(cells)) for line, cells in filter(is_filled, split_rows(text, name, separator)))
    first = next(rows, Row(1, [""]))
    headings = list(map(heading, first.cells))
    token = next((headings.index(title) for title in TOKEN_HEADINGS if title in headings), 0)
    kind = headings.index("kind") if "kind" in headings[1:] or ("kind" in headings and token) else None
    if not _is_header(first.cells[1:], separator):
        rows, token, kind = (row for row in chain([first], rows)), 0, None
    for line, cells in rows:
        names = [cleaned(cells[at]) if at is not None and at < len(cells) else "" for at in (token, kind)]
        numbers = [_with_point(cell, separator) for at, cell in enumerate(cells) if at not in (token, kind)]
        yield Entry(line, names[0], numbers, names[1])


def _is_header(cells: list[str], separator: str) -> bool:
    """Columns are named by words, or numbered from 0 or 1 as pandas does."""
    numbered = any([cell.strip() for cell in cells] == list(map(str, range(n, len(cells) + n))) for n in (0, 1))
    words = [cell for cell in cells if not is_number(_with_point(cell, separator))]
    return (numbered and len(cells) > 1) or len(words) == len(cells) or "kind" in map(heading, words)


def _trimmed(cells: list[str]) -> list[str]:
    while not cells[-1].strip():
        cells.pop()
    return cells


def _with_point(cell: str, separator: str) -> str:
    """Where the comma marks decimals, spreadsheets separate cells with something else."""
    return cell if separator == "," else cell.replace(",", ".")
