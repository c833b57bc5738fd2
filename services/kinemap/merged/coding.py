"""Numbers the texts and the cases of a merged log that comes in batches, each with its own dictionaries."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Floats, Ints
from kinemap.formats.table.write import TEXT

NONE = -1


class Codes:
    """One column's texts, in the order of their first appearance."""

    def __init__(self) -> None:
        self._codes: list[Ints] = []
        self._texts: list[pa.Array] = []

    def add(self, cells: pa.ChunkedArray) -> None:
        for chunk in cells.chunks:
            is_coded = pa.types.is_dictionary(chunk.type)
            encoded = (chunk.indices if is_coded else chunk).dictionary_encode()
            texts = chunk.dictionary.take(encoded.dictionary) if is_coded else encoded.dictionary
            self._codes.append(encoded.indices.fill_null(NONE).to_numpy().astype(np.min_scalar_type(-len(texts) - 1)))
            self._texts.append(self._cleaned(texts.cast(TEXT)))

    def finish(self) -> tuple[pa.Array, Ints]:
        """The distinct texts, and each cell's place among them, or NONE."""
        texts, codes = on_one_vocabulary(list(zip(self._texts, self._codes, strict=True)))
        return texts, np.concatenate([np.empty(0, np.int32), *codes])

    def _cleaned(self, texts: pa.Array) -> pa.Array:
        return texts


class CellCodes(Codes):
    """A source column's. Its cells are trimmed, and a blank one is NONE."""

    def _cleaned(self, texts: pa.Array) -> pa.Array:
        texts = pc.utf8_trim_whitespace(texts)
        return pc.if_else(pc.equal(texts, ""), None, texts)


class CaseStarts:
    """Where each case begins, from a dictionary-encoded `case` column with no nulls."""

    def __init__(self) -> None:
        self._ids: list[pa.Array] = []
        self._starts: list[Ints] = []
        self._rows, self._last = 0, None

    def add(self, cases: pa.ChunkedArray) -> None:
        for chunk in filter(len, cases.chunks):
            codes = chunk.indices.to_numpy()
            starts = np.flatnonzero(np.append(chunk[0].as_py() != self._last, codes[1:] != codes[:-1]))
            self._ids.append(chunk.dictionary.take(codes[starts]))
            self._starts.append(self._rows + starts)
            self._rows, self._last = self._rows + len(chunk), chunk[-1].as_py()

    def finish(self) -> tuple[pa.ChunkedArray, Ints]:
        """The ids; and where each case starts, and then where the last one ends."""
        return pa.chunked_array(self._ids, TEXT), np.concatenate([*self._starts, [self._rows]])


def on_one_vocabulary(parts: Sequence[tuple[pa.Array, Ints]]) -> tuple[pa.Array, list[Ints]]:
    """From parts that each have their own texts and codes: the distinct texts, and each part's codes in them."""
    encoded = pa.chunked_array([texts for texts, _ in parts], TEXT).combine_chunks().dictionary_encode()
    places = np.split(encoded.indices.fill_null(NONE).to_numpy(), np.cumsum([len(texts) for texts, _ in parts]))
    codes = [np.append(own, np.int32(NONE)).take(codes) for own, (_, codes) in zip(places, parts, strict=False)]
    return encoded.dictionary, codes


def seconds(times: pa.ChunkedArray) -> Floats:
    """Since 1970, or NaN."""
    return np.asarray(times.cast(pa.int64()).to_numpy() / 1e6)
