"""Where a log may come from. Each source becomes files on this machine, so a server only ever sees uploads."""

import json
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, Protocol, TypeAlias, TypeGuard, cast

from kinemap.client.connection import AnyPath
from kinemap.client.folders import absolute, files_of
from kinemap.client.urls import is_url, without_password
from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.formats.output import STANDARD_STREAM
from kinemap.v1.world_pb2 import LogOrigin

SEQUENCES_AT_ONCE = 4096


@dataclass(frozen=True, repr=False)
class Query:
    """The rows that `sql` gives in the database at a SQLAlchemy URL. The client runs it."""

    url: str
    sql: str

    def __repr__(self) -> str:
        return f"Query({without_password(self.url)!r}, {self.sql!r})"


@dataclass(frozen=True)
class Files:
    """Several files, folders or globs that hold one log."""

    paths: Sequence[AnyPath]


class Frame(Protocol):
    """A table with Arrow's C stream interface, as those of pandas, Polars, PyArrow and DuckDB have."""

    def __arrow_c_stream__(self, requested_schema: None = None) -> object: ...


LogSource: TypeAlias = AnyPath | Files | Query | Frame | Iterable[Sequence[str]]


@dataclass(frozen=True)
class Fetched:
    files: list[tuple[str, Path]]  # with what messages call each
    origin: LogOrigin
    format: str = ""  # if the client wrote the file


def is_frame(source: object) -> TypeGuard[Frame]:
    """A Series has the interface too, and holds sequences. Only its type is asked, as a lazy frame may run a query."""
    return hasattr(source, "__arrow_c_stream__") and not hasattr(type(source), "dtype")


def is_table(source: object) -> TypeGuard[Frame]:
    """A frame that any thread may read. A stream or a query may rest on a connection that only its own thread can."""
    return is_frame(source) and hasattr(type(source), "shape") and not hasattr(type(source), "fetchall")


def is_sequences(source: object) -> bool:
    return not (isinstance(source, str | os.PathLike | Files | Query) or is_frame(source))


@contextmanager
def fetched(source: LogSource | Fetched, level: str = "") -> Iterator[Fetched]:
    """A stream goes to a temporary file, which can be uploaded twice, and keeps no server waiting for a slow query."""
    source = Files([source]) if isinstance(source, str | os.PathLike) else source
    if isinstance(source, Fetched):
        yield source
    elif isinstance(source, Files) and not any(map(_is_stream, paths := _paths(source))):
        yield _in_place(paths)
    else:
        with tempfile.TemporaryDirectory(prefix="kinemap-") as folder:
            origin, format, chunks = streamed(source, level)
            with (path := Path(folder, "log")).open("wb") as file:
                for chunk in chunks:
                    limits.at_most(f"the size of {origin.name} in bytes", file.tell() + len(chunk), limits.FILE_BYTES)
                    file.write(chunk)
            yield Fetched([(origin.name, path)], origin, format)


def _paths(files: Files) -> list[str]:
    paths = [os.fspath(path) for path in ([files.paths] if isinstance(files.paths, str) else files.paths)]
    for path in paths:
        if is_url(path) or without_password(path) != path:
            fix = "for a database, give its SQLAlchemy URL with --query, or in Python as Query(url, sql)"
            raise InvalidInput(f"{without_password(path)} is no file; {fix}")
    if not (paths and all(paths)):
        raise InvalidInput("a log's path is empty; give a file, a folder or a glob")
    if len(paths) > 1 and any(map(_is_stream, paths)):
        raise InvalidInput("standard input or a pipe cannot be read together with other files; give it alone")
    return paths


def _is_stream(path: str) -> bool:
    return path == STANDARD_STREAM or (os.path.exists(path) and Path(path).is_fifo())  # noqa: PTH110


def _in_place(paths: list[str]) -> Fetched:
    files, recorded = files_of(paths), list(map(absolute, paths))
    whole = [file.absolute() for file in files]
    root = Path(os.path.commonpath([file.parent for file in whole]))
    name = Path(recorded[0]).name if len(paths) == 1 else root.name
    if list(map(_spelled, recorded)) != recorded:  # protobuf holds only Unicode
        recorded = []
    names = [_spelled(str(file.relative_to(root))) for file in whole]
    return Fetched(list(zip(names, files, strict=True)), LogOrigin(name=_spelled(name), paths=recorded))


def _spelled(name: str) -> str:
    return name.encode(errors="replace").decode()


def streamed(
    source: Files | Query | Frame | Iterable[Sequence[str]], level: str
) -> tuple[LogOrigin, str, Iterable[bytes]]:
    """Its origin, its format if that is known, and its bytes."""
    if isinstance(source, Files):
        if (path := _paths(source)[0]) == STANDARD_STREAM:
            return LogOrigin(name="standard input"), "", _blocks(cast(BinaryIO, sys.stdin.buffer))
        return LogOrigin(name=_spelled(Path(path).name)), "", _pipe_blocks(Path(path))
    if isinstance(source, Query):
        from kinemap.client.databases import query_batches, recorded_url
        from kinemap.client.frames import ipc_bytes

        url = recorded_url(source.url)
        name = f"query on {url.partition('?')[0].rpartition('/')[2]}"
        return (
            LogOrigin(name=name, url=url, query=source.sql),
            "arrow",
            ipc_bytes(query_batches(source.url, source.sql)),
        )
    if is_frame(source):
        from kinemap.client.frames import frame_batches, ipc_bytes

        return LogOrigin(name=f"{level or 'data'} frame"), "arrow", ipc_bytes(frame_batches(source))
    return LogOrigin(name=f"{level or 'sequence'}s.jsonl"), "", _json_lines(cast(Iterable[Sequence[str]], source))


def _blocks(stream: BinaryIO) -> Iterator[bytes]:
    return iter(lambda: stream.read(limits.CHUNK_BYTES), b"")


def _pipe_blocks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from _blocks(stream)


def _json_lines(sequences: Iterable[Sequence[str]]) -> Iterator[bytes]:
    lines = (_json_line(number, sequence) for number, sequence in enumerate(sequences, 1))
    while block := "".join(islice(lines, SEQUENCES_AT_ONCE)):
        yield block.encode()


def _json_line(number: int, sequence: Sequence[str]) -> str:
    try:
        if not isinstance(sequence, str | bytes | Mapping):
            return json.dumps(list(sequence)) + "\n"
    except TypeError:
        pass
    raise InvalidInput(f"sequence {number} is not a list of strings; give a log as [['New', 'Closed'], ...]")
