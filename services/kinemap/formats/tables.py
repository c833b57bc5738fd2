"""Writing a table for programs (.jsonl) or for a spreadsheet (.csv)."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import escaped
from kinemap.formats.output import replacing_text
from kinemap.formats.text import extension

Cell: TypeAlias = str | int | float | bool | None

# These end a line for some readers, such as Python's `splitlines`, and JSON does not require their escapes.
LINE_BREAKS = "\x85\u2028\u2029"
ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Writes by the extension. `.jsonl` holds text exactly; `.csv` escapes what a spreadsheet would run."""
    match extension(path.name):
        case ".jsonl":
            write_json_lines(path, (dict(zip(columns, row, strict=True)) for row in rows))
        case ".csv":
            write_csv(path, columns, rows)
        case _:
            raise InvalidInput(f"cannot tell the format from the name {path.name!r}; end it in .csv or .jsonl")


def write_json_lines(path: Path, values: Iterable[object]) -> None:
    with replacing_text(path) as stream:
        for value in values:
            line = ENCODER.encode(value)
            if not line.isascii() and any(character in line for character in LINE_BREAKS):
                line = json.dumps(value)
            stream.write(line + "\n")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    with replacing_text(path) as stream:
        stream.write("\ufeff")  # without this mark, Excel takes UTF-8 for the machine's own code page
        writer = csv.writer(stream)
        writer.writerow(map(escaped, columns))
        writer.writerows([escaped(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
