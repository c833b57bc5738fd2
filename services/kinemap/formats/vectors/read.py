"""Reading a file of vectors as a space."""

from collections.abc import Iterator
from pathlib import Path

from kinemap.core.errors import InvalidInput
from kinemap.core.space import Space
from kinemap.formats.table.workbook import ZIP_MAGIC
from kinemap.formats.text import Text, extension, first_bytes, json_objects, read_text, unpacked
from kinemap.formats.vectors.arrays import NPY_MAGIC, numpy_entries
from kinemap.formats.vectors.entries import Entries, Entry, parse_entries, space_of
from kinemap.formats.vectors.names import NO_KIND, format_of
from kinemap.formats.vectors.word2vec import binary_entries, is_binary, text_entries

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
        case "npy" | "npz":
            return numpy_entries(path, name)
        case "word2vec-binary":
            return binary_entries(path, name)
        case "jsonl":
            return parse_entries(_json_rows(read_text(path, name), name), name)
        case "csv":
            from kinemap.formats.vectors.table import csv_rows

            return parse_entries(csv_rows(Text(path, name)), name)
        case _:
            return text_entries(read_text(path, name), name, may_have_header=format != "glove")


def _json_rows(text: str, name: str) -> Iterator[Entry]:
    for line, record in json_objects(text, name):
        token, vector, kind = record.get("token"), record.get("vector"), record.get("kind") or NO_KIND
        named = isinstance(token, str) and isinstance(kind, str)
        if not (named and isinstance(vector, list) and set(map(type, vector)) <= {str}):
            example = '{"token": "New", "vector": [0.1, 0.2]}'
            raise InvalidInput(f"{name}, line {line}: expected a token and an array of numbers, as in {example}")
        yield Entry(line, str(token), vector, str(kind))
