"""The files that a path, a folder or a glob stands for."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.formats.output import user_path

# Hidden files, Spark's markers, Office's locks, and what Windows and people leave beside exports.
NO_EXPORT = re.compile(r"[._]|~\$|(?:thumbs\.db|desktop\.ini|readme(?:\.\w+)?)$", re.IGNORECASE)


def is_glob(path: str) -> bool:
    """A file whose name only looks like a pattern is itself."""
    return glob.escape(path) != path and not os.path.lexists(user_path(path))


def absolute(path: str) -> str:
    here = glob.escape(str(Path.cwd())) if is_glob(path) else Path.cwd()
    return str(Path(here, user_path(path)))


def files_of(paths: Iterable[str]) -> list[Path]:
    """Each file once. Those of a folder or a glob are sorted by name, with 2 before 10."""
    files: dict[Path, None] = {}
    for path in paths:
        if not (found := list(islice(_matches(path), limits.FILES + 1))):
            raise InvalidInput(f"no file matches {path}" if is_glob(path) else f"the folder {path} holds no files")
        files |= dict.fromkeys(sorted(found, key=_natural))
        if len(files) > limits.FILES:
            limits.at_most(f"the number of files found so far in {path}", len(files), limits.FILES)
    return list(files)


def _matches(path: str) -> Iterator[Path]:
    if not is_glob(path):
        yield from _within(user_path(path))
        return
    for match in map(Path, glob.iglob(str(user_path(path)), recursive=True)):  # noqa: PTH207
        yield from _within(match) if not match.name.startswith("~$") else ()


def _within(path: Path) -> Iterator[Path]:
    if not os.path.isdir(path):  # noqa: PTH112
        yield path
        return
    try:
        entries = [entry for entry in path.iterdir() if not NO_EXPORT.match(entry.name)]
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
    for entry in entries:
        # A link to a folder may lead back here, and a pipe would never end. A broken link is refused when it is read.
        if entry.is_file() or not entry.exists() or (entry.is_dir() and not entry.is_symlink()):
            yield from _within(entry)


def _natural(path: Path) -> list[str | int]:
    return [int(part) if at % 2 else part for at, part in enumerate(re.split("([0-9]+)", str(path)))]
