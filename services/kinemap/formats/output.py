"""Writing a file so that a failure leaves what was there before."""

import errno
import gzip
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from kinemap.core.errors import InvalidInput, LimitExceeded

TABLE_SUFFIXES = ".csv", ".jsonl", ".parquet"
STANDARD_STREAM = "-"  # in place of a file's name
GZIP_LEVEL = 6  # the gzip command's own; Python's 9 is much slower for little gain


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it takes a name such as Excel's `~$log.xlsx` as it stands."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path, *, mode: int | None = None) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` once all are written, gzipped if it ends in `.gz`.

    Without a `mode`, the file has that of the one that it replaces, or else the umask's.
    """
    target = Path(os.path.realpath(user_path(path)))  # a link stays a link
    draft = target.parent / f".kinemap-{uuid.uuid4().hex}"
    try:
        if target.exists() and not target.is_file():
            raise InvalidInput(f"cannot write {path}: it is a folder, a pipe or a device; give a file's name")
        with _drafting(draft, mode or (target.stat().st_mode & 0o777 if target.exists() else 0o666)) as stream:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", GZIP_LEVEL, stream, mtime=0) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield stream
        draft.replace(target)
    except OSError as error:
        refusal = LimitExceeded if error.errno in (errno.ENOSPC, errno.EDQUOT) else InvalidInput
        raise refusal(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """A folder that appears at `path` once it is filled. One that is there already must be empty."""
    target = Path(os.path.realpath(user_path(path)))
    draft = target.parent / f".kinemap-{uuid.uuid4().hex}"
    try:
        if target.exists() and (not target.is_dir() or any(target.iterdir())):
            raise InvalidInput(f"cannot write {path}: it exists and is not an empty folder; give a new one")
        draft.mkdir()
        yield draft
        draft.replace(target)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _drafting(draft: Path, mode: int) -> Iterator[BinaryIO]:
    """On Linux's own file systems the draft has no name until it is whole, so even SIGKILL leaves nothing."""
    try:
        descriptor, is_named = os.open(draft.parent, os.O_WRONLY | os.O_TMPFILE, mode), False
    except (AttributeError, OSError):
        descriptor, is_named = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), True
    with os.fdopen(descriptor, "wb") as stream:
        yield stream
        if not is_named:
            stream.flush()
            os.link(f"/proc/self/fd/{descriptor}", draft, src_dir_fd=descriptor)  # with which Python follows the link
