"""Reading word2vec's text and binary files, and GloVe's, which is the text one without its first line."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.formats.cells import is_number
from kinemap.formats.text import numbered_lines
from kinemap.formats.vectors.entries import Entries, Entry, check_shape, parse_entries

HEADER = r"[ \t]*([0-9]{1,18})[ \t]+([0-9]{1,18})[ \t\r]*\n"
BLANKS = re.compile(r"[ \t]+")
TOKEN_BYTES = 4 * limits.TOKEN_CHARACTERS
CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x1f]")


def is_binary(start: bytes) -> bool:
    """Whether a file has the header and then bytes that no text holds."""
    return bool(re.match(HEADER.encode(), start) and CONTROL_BYTE.search(start))


def text_entries(text: str, name: str, may_have_header: bool) -> Entries:
    lines = numbered_lines(text)
    header = re.match(r"\s*" + HEADER, text) if may_have_header else None
    if header is None:
        return parse_entries(_rows(lines, 0, name), name)
    count, dimensions = map(int, header.groups())
    check_shape(count, dimensions, name)
    next(lines)
    entries = parse_entries(_rows(lines, dimensions, name), name)
    if (count, dimensions) != entries.vectors.shape:
        raise InvalidInput(
            f"{name} announces {count:,} vectors of {dimensions} numbers and holds {len(entries.tokens):,} of "
            f"{entries.vectors.shape[1]}; copy it again, or correct or remove its first line"
        )
    return entries


def _rows(lines: Iterator[tuple[int, str]], dimensions: int, name: str) -> Iterator[Entry]:
    """A token may hold spaces, as long as its later words are not numbers."""
    for number, line in lines:
        line = line.strip(" \t")
        words = BLANKS.split(line) if "\t" in line or "  " in line else line.split(" ")
        latest = max(len(words) - dimensions, 1)
        start = next((at for at in range(1, latest) if is_number(words[at])), latest)
        if not dimensions and start == len(words):
            expected = "a token and its numbers, separated by spaces; or give --format"
            raise InvalidInput(f"{name}, line {number}: expected {expected}")
        dimensions = dimensions or len(words) - start
        yield Entry(number, " ".join(words[:start]), words[start:])


def binary_entries(path: Path, name: str) -> Entries:
    data = path.read_bytes()
    header = re.match(HEADER.encode(), data)
    if header is None:
        raise InvalidInput(
            f"{name} does not start with a count and a dimension, as word2vec's binary format does; "
            "export a fastText or gensim model's vectors first"
        )
    count, dimensions = map(int, header.groups())
    check_shape(count, dimensions, name)
    damaged = InvalidInput(f"{name} does not hold the {count:,} binary vectors that it announces; copy it again")
    size, at = 4 * dimensions, header.end()
    if count * size > len(data):
        raise damaged
    tokens, vectors = [], np.empty((count, dimensions), np.float32)
    for row in range(count):
        end = data.find(b" ", at, at + TOKEN_BYTES)
        if end < 0 or end + size >= len(data):
            raise damaged
        # word2vec cuts long tokens short, sometimes in the middle of a character.
        tokens.append(data[at:end].lstrip(b"\n").decode(errors="replace"))
        vectors[row] = np.frombuffer(data, "<f4", dimensions, end + 1)
        at = end + 1 + size
    if data[at:].strip():
        raise damaged
    return Entries(tokens, vectors)
