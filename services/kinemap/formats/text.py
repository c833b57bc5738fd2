"""A user's file, gzipped or not, as bytes or text. `name` is what the user calls it, and is used in every message."""

import gzip
import re
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path, PurePath

from charset_normalizer import from_bytes

from kinemap.core import limits
from kinemap.core.errors import InvalidInput, LimitExceeded

GZIP_MAGIC = b"\x1f\x8b"
BLOCK_BYTES = 1 << 20
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
SHOWN_CHARACTERS = 60
SHOWN_ITEMS = 40
HALF_CHARACTER = re.compile("[\ud800-\udfff]")


def extension(name: str) -> str:
    """The extension that tells a file's format: `.csv` for `Log.CSV.gz`."""
    return PurePath(name.lower().removesuffix(".gz")).suffix


def first_bytes(path: Path, count: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(count)


@contextmanager
def unpacked(path: Path, name: str) -> Iterator[Path]:
    """The file itself, or a temporary gunzipped copy. Either is within the size limit."""
    try:
        gzipped = first_bytes(path, len(GZIP_MAGIC)) == GZIP_MAGIC
    except OSError as error:
        raise InvalidInput(f"cannot read {name}: {error.strerror}") from None
    limits.at_most(f"the size of {name} in bytes", path.stat().st_size, limits.FILE_BYTES)
    if not gzipped:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="kinemap-") as folder:
        copy = Path(folder, "unpacked")
        _gunzip(path, name, copy)
        yield copy


def _gunzip(path: Path, name: str, copy: Path) -> None:
    try:
        with gzip.open(path) as source, copy.open("wb") as target:
            while block := source.read(BLOCK_BYTES):
                limits.at_most(f"the size of {name} after gunzip", target.tell() + len(block), limits.FILE_BYTES)
                target.write(block)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInput(f"{name} is a damaged or incomplete gzip file ({error}); copy it again") from None
    except OSError as error:
        raise LimitExceeded(f"cannot unpack {name}: {error.strerror}; make room in the temporary folder") from None


def read_text(path: Path, name: str) -> str:
    """The whole text, with `\\n` for every line end."""
    with unpacked(path, name) as plain:
        # Codes and short names are not prose, and judging them as prose misreads valid UTF-8. These arguments
        # leave nothing to judge, so the first encoding that fits every byte is taken.
        match = from_bytes(
            plain.read_bytes(), steps=1, chunk_size=1, threshold=100, cp_isolation=ENCODINGS, preemptive_behaviour=False
        ).best()
    if match is None or "\0" in str(match):
        raise InvalidInput(f"{name} is not text in a known encoding, or holds NUL characters; save it as UTF-8")
    text = str(match)
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def line_blocks(text: str) -> Iterator[tuple[int, list[str]]]:
    """The lines in blocks small enough for the processor's cache, each with the number of its first line."""
    start, number = 0, 1
    while start < len(text):
        end = text.find("\n", start + (BLOCK_BYTES >> 4))
        end = len(text) - text.endswith("\n") if end < 0 else end
        lines = text[start:end].split("\n")
        yield number, lines
        start, number = end + 1, number + len(lines)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    for first, lines in line_blocks(text):
        yield from ((number, line) for number, line in enumerate(lines, first) if line.strip())


def check_names(names: Sequence[str], name: str) -> None:
    """Refuses tokens or case ids that could not be stored or sent."""
    longest = max(names, key=len, default="")
    limits.at_most(f"{name}: the length of {shown(longest)}", len(longest), limits.TOKEN_CHARACTERS)
    if HALF_CHARACTER.search("".join(names)):
        broken = next(filter(HALF_CHARACTER.search, names))
        raise InvalidInput(f"{name}: {shown(broken)} holds half of a Unicode character; correct or remove it")


def shown(value: str) -> str:
    """A user's value, quoted and cut short for a message."""
    return repr(value if len(value) <= SHOWN_CHARACTERS else value[:SHOWN_CHARACTERS] + "...")


def listed(values: Sequence[str]) -> str:
    """A user's values, quoted and cut short for a message."""
    more = f" and {len(values) - SHOWN_ITEMS:,} more" if len(values) > SHOWN_ITEMS else ""
    return ", ".join(map(shown, values[:SHOWN_ITEMS])) + more
