"""Writing a file so that a failure leaves what was there before."""

import errno
import gzip
import io
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from kinemap.core.errors import InvalidInput, LimitExceeded

GZIP_LEVEL = 6  # the gzip command's own; Python's 9 is much slower for little gain


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A stream whose bytes replace `path` once all are written, gzipped if it ends in `.gz`."""
    draft = path.parent / f".kinemap-{uuid.uuid4().hex}"
    try:
        with draft.open("xb") as stream:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", GZIP_LEVEL, stream, mtime=0) as packed:
                    yield cast(BinaryIO, packed)
            else:
                yield stream
        draft.replace(path)
    except OSError as error:
        refusal = LimitExceeded if error.errno in (errno.ENOSPC, errno.EDQUOT) else InvalidInput
        raise refusal(f"cannot write {path}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def replacing_text(path: Path) -> Iterator[TextIO]:
    """`replacing` for UTF-8 text, with line ends written as given."""
    with replacing(path) as stream, io.TextIOWrapper(stream, "utf-8", newline="") as text:
        yield text
