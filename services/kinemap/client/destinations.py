"""Where an export may go: a file, standard output, or a table of a database."""

import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from kinemap.client.connection import AnyPath
from kinemap.client.urls import is_url, without_password
from kinemap.core.errors import InvalidInput
from kinemap.formats.output import STANDARD_STREAM, replacing


@dataclass(frozen=True)
class Stdout:
    """Standard output, in the format that an extension such as `jsonl` stands for. `"-"` is the export's usual one."""

    format: str = ""

    def __str__(self) -> str:
        return STANDARD_STREAM


@dataclass(frozen=True, repr=False)
class Table:
    """A table of the SQLite or PostgreSQL database at a SQLAlchemy URL. It is replaced whole or not at all."""

    url: str
    name: str

    def __repr__(self) -> str:
        return f"Table({without_password(self.url)!r}, {self.name!r})"

    def __str__(self) -> str:
        return f"table {self.name!r} of {without_password(self.url)}"


Destination: TypeAlias = AnyPath | Stdout | Table


def save(out: Destination, call: Callable[[Any], Iterable[Any]], request: Any, usual: str = "csv") -> None:
    """Delivers what an `Export*` call sends."""
    with writing(out, usual) as (request.file_name, stream):
        stream.writelines(reply.chunk for reply in call(request))


@contextmanager
def writing(out: Destination, usual: str = "csv") -> Iterator[tuple[str, BinaryIO]]:
    """A file name that tells the format, and a stream for the bytes. `usual` is the format of standard output."""
    if isinstance(out := _checked(out), Stdout):
        sys.stdout.flush()
        yield _name(out, usual), sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with delivering(out) as path, replacing(path) as stream:
            yield path.name, stream


@contextmanager
def delivering(out: Destination, usual: str = "csv") -> Iterator[Path]:
    """`writing` for a writer that takes a path. A table's is that of a Parquet file."""
    if not isinstance(out := _checked(out), Stdout | Table):
        yield Path(out)
        return
    with tempfile.TemporaryDirectory(prefix="kinemap-") as folder:
        yield (path := Path(folder, _name(out, usual) if isinstance(out, Stdout) else "table.parquet"))
        if isinstance(out, Table):
            import pyarrow.parquet as pq

            from kinemap.client.tables import replace_table

            with pq.ParquetFile(path) as rows:
                replace_table(out.url, out.name, rows.schema_arrow, rows.iter_batches())
        else:
            with writing(out, usual) as (_, stream), path.open("rb") as file:
                shutil.copyfileobj(file, stream)


def _checked(out: Destination) -> Destination:
    if isinstance(out, str | os.PathLike) and (is_url(out) or without_password(text := os.fspath(out)) != text):
        fix = "for a database, give --table too, or in Python Table(url, name)"
        raise InvalidInput(f"{without_password(os.fspath(out))} is no file; {fix}")
    return Stdout() if out == STANDARD_STREAM else out


def _name(out: Stdout, usual: str) -> str:
    if not (format := out.format.removeprefix(".") or usual).isalnum():
        raise InvalidInput(f"--format takes an extension, such as {usual}, not {out.format!r}")
    return f"stdout.{format}"
