"""Sending a file that is written for one call."""

from collections.abc import Callable, Iterator
from pathlib import Path

from kinemap.core.settings import Settings
from kinemap.formats.text import extension
from kinemap.rpc.wire import chunks
from kinemap.store.objects import scratch

LONGEST_EXTENSION = 16


def exported(settings: Settings, file_name: str, write: Callable[[Path], None]) -> Iterator[bytes]:
    """What `write` makes, in pieces. Of the caller's file name, only a plain extension reaches the file system."""
    suffix = extension(file_name)
    is_plain = suffix[1:].isalnum() and len(suffix) < LONGEST_EXTENSION
    with scratch(settings) as folder:
        write(path := folder / f"export{suffix if is_plain else ''}")
        yield from chunks(path)
