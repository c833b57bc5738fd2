"""Texts as numbers: the distinct texts, and each cell's place among them or NONE."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Ints
from kinemap.formats.table.write import TEXT

NONE = -1


def coded(cells: pa.ChunkedArray) -> tuple[pa.Array, Ints]:
    """A source column's cells are trimmed, and a blank one is NONE."""
    encoded = cells.combine_chunks().dictionary_encode()
    texts = pc.utf8_trim_whitespace(encoded.dictionary.cast(TEXT))
    part = pc.if_else(pc.equal(texts, ""), None, texts), encoded.indices.fill_null(NONE).to_numpy()
    texts, (codes,) = on_one_vocabulary([part])
    return texts, codes


def on_one_vocabulary(parts: Sequence[tuple[pa.Array, Ints]]) -> tuple[pa.Array, list[Ints]]:
    """From parts that each have their own texts and codes: the distinct texts, and each part's codes in them."""
    encoded = pa.chunked_array([texts for texts, _ in parts], TEXT).combine_chunks().dictionary_encode()
    places = np.split(encoded.indices.fill_null(NONE).to_numpy(), np.cumsum([len(texts) for texts, _ in parts]))
    codes = [np.append(own, np.int32(NONE)).take(codes) for own, (_, codes) in zip(places, parts, strict=False)]
    return encoded.dictionary, codes
