"""Free text, by the cosine of its words weighted by inverse document frequency."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.linking.comparisons.tokens import Tokeniser, Tokens, filled
from kinemap.alignment.linking.comparisons.values import mostly
from kinemap.formats.table.arrays import to_numpy

SEVERAL_WORDS = r"\pL.*\s.*\pL"
MOST_CHARACTERS = 2000  # of one cell; a stack trace says no more than its start


def words(values: pa.Array, detail: int = 0) -> Tokens:
    # Unicode's classes take 2 ms to compile, which is ten times the rest of a live link.
    others = r"[^\pL\pN\pM ]+" if pc.string_is_ascii(values).false_count else r"[^a-zA-Z0-9 ]+"
    spaced = pc.replace_substring_regex(pc.utf8_slice_codeunits(values, 0, MOST_CHARACTERS), others, " ")
    lists = pc.ascii_split_whitespace(pc.utf8_lower(spaced))
    return filled(lists.flatten(), to_numpy(pc.list_parent_indices(lists), np.int64))


def _if_text(states: pa.Array, laws: pa.Array) -> int | None:
    return 0 if mostly(states, SEVERAL_WORDS) and mostly(laws, SEVERAL_WORDS) else None


TEXT = Tokeniser(words, words, _if_text, by_cosine=True)
