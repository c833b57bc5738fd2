"""An id inside a text or a URL: its words stand there in a row, as `ZK-12` does in `Fixes #zk-12.`"""

from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.linking.comparisons.text import words
from kinemap.alignment.linking.comparisons.tokens import Tokeniser, Tokens
from kinemap.alignment.linking.comparisons.values import mostly
from kinemap.formats.table.arrays import text_array, to_arrow

ID = r"^\S*\d\S*$"
MOST_WORDS = 5  # of a UUID
SPACE = text_array([" "]).cast(pa.large_string())[0]


def _runs(values: pa.Array, length: int) -> Tokens:
    """Every run of so many words."""
    value, text = words(values)
    first = np.flatnonzero(value[length - 1 :] == value[: max(len(value) - length + 1, 0)])
    parts = (text.take(to_arrow(first + place)) for place in range(length))
    return Tokens(value[first], pc.binary_join_element_wise(*parts, SPACE))


@lru_cache  # each column meets many others, and Arrow compiles the pattern of words anew at each call
def _usual_words(values: tuple[str, ...]) -> float:
    return float(np.median(np.bincount(words(text_array(values)).value, minlength=1)))


def _words_in_an_id(ids: pa.Array, texts: pa.Array) -> int | None:
    if not mostly(ids, ID):
        return None
    length, longer = (_usual_words(tuple(values[:100].to_pylist())) for values in (ids, texts))
    return int(length) if length <= MOST_WORDS and longer > length > 0 else None


MENTION = Tokeniser(_runs, _runs, _words_in_an_id)
MENTIONED = Tokeniser(_runs, _runs, lambda states, laws: _words_in_an_id(laws, states))
