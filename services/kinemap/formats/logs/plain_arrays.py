"""The fast way through a large JSON Lines file as programs write it: an array of strings a line, and nothing else."""

import json
from collections.abc import Iterator

import numpy as np

from kinemap.core.arrays import Ints
from kinemap.formats.logs.events import Column
from kinemap.formats.logs.interning import CELL_BYTES, Crowded, Interner, cells_at
from kinemap.formats.text import BLOCK_BYTES

QUOTE = ord('"')
NEXT_TOKEN, NEXT_TOKEN_SPACED, NEXT_LINE = (int.from_bytes(gap, "little") for gap in (b',"', b', "', b']\n["'))


def plain_arrays(text: str) -> tuple[Column, Ints] | None:
    """The tokens and the length of each line, or None if the file needs a JSON parser."""
    if not text or '\\"' in text:  # otherwise every quote opens or closes a token
        return None
    interner, lengths = Interner(), []
    try:
        for block in _blocks(text):
            lengths.append(_add(block, interner))
        codes, cells = interner.finish()
        spellings = Column.of(json.loads(b'["' + b'","'.join(cells.tolist()) + b'"]'))  # undoes the escapes
    except (ValueError, Crowded):
        return None
    return Column(spellings.codes[codes], spellings.values), np.concatenate(lengths)


def _blocks(text: str) -> Iterator[bytes]:
    start = 0
    while start < len(text):
        end = text.find("\n", start + BLOCK_BYTES // 4) + 1 or len(text)
        yield text[start:end].removesuffix("\n").encode()
        start = end


def _add(block: bytes, interner: Interner) -> Ints:
    """Checks every byte between tokens, by reading the four after each as one number."""
    data = np.frombuffer(block + b'\n["' + bytes(CELL_BYTES), np.uint8)
    quotes = np.flatnonzero(data == QUOTE)
    if not block.startswith(b'["') or len(quotes) % 2 == 0 or b"\0" in block:
        raise ValueError("not plain")
    starts, ends = quotes[:-1:2] + 1, quotes[1::2].copy()
    after: Ints = np.ndarray(len(data) - 4, "<u4", data, offset=1, strides=(1,))[ends]
    last = after == NEXT_LINE
    followed = (after & 0xFFFF == NEXT_TOKEN) | (after & 0xFFFFFF == NEXT_TOKEN_SPACED)
    if not (len(ends) and (last | followed).all() and last[-1] and (ends - starts).max() <= CELL_BYTES):
        raise ValueError("not plain")
    interner.add(cells_at(data, starts, ends - starts))
    return np.diff(np.flatnonzero(last), prepend=-1)
