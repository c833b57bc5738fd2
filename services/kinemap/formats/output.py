"""Writing a file so that a failure leaves what was there before."""

import errno
import gzip
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from kinemap.core.errors import InvalidInput, LimitExceeded

GZIP_LEVEL = 6  # the gzip command's own; Python's 9 is much slower for little gain


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it takes a name such as Excel's `~$log.xlsx` as it stands."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` once all are written, gzipped if it ends in `.gz`."""
    target = Path(os.path.realpath(user_path(path)))  # a link stays a link
    draft = target.parent / f".kinemap-{uuid.uuid4().hex}"
    try:
        if target.exists() and not target.is_file():
            raise InvalidInput(f"cannot write {path}: it is a folder, a pipe or a device; give a file's name")
        with draft.open("xb") as stream:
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
