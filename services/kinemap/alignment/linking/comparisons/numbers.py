"""Numbers that are equal once the finer is rounded, or cut off, to the decimals of the coarser.

Signs and currencies are left out, as one ledger's debit is another's credit.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.linking.comparisons.tokens import Tokeniser, Tokens
from kinemap.alignment.linking.comparisons.values import mostly
from kinemap.core.arrays import Floats, Ints
from kinemap.formats.table.arrays import to_arrow, to_numpy

GAPS = " '’\u00a0\u202f"  # between thousands, besides a point or a comma
AROUND = rf"(?:[-+−()\s{GAPS}\p{{Sc}}]|[A-Z]{{3}} | [A-Z]{{3}})*"
NUMBER = rf"^{AROUND}(?:\d{{1,12}}|[1-9]\d{{0,2}}(?:[.,{GAPS}]\d{{3}}){{1,3}})(?:[.,]\d+)?{AROUND}$"
MOST_DECIMALS = 6
SLACK = 1e-3  # of the last decimal, for numbers that a float holds a little too low


def _parsed(values: pa.Array) -> tuple[Ints, Floats]:
    value = np.flatnonzero(to_numpy(pc.match_substring_regex(values, NUMBER), bool))
    texts = pc.replace_substring_regex(values.take(to_arrow(value)), r"[^\d.,]+", "")
    for mark in ",.":
        if _parts_thousands(texts, mark):
            texts = pc.replace_substring(texts, mark, "")
    texts = pc.replace_substring(texts, ",", ".")
    is_clear = pc.less(pc.count_substring(texts, "."), 2)  # or else the column mixes both ways
    return value[to_numpy(is_clear, bool)], to_numpy(texts.filter(is_clear), np.float64)


def _parts_thousands(texts: pa.Array, mark: str) -> bool:
    """It does if it always can, but for a column that is all like `1.234`."""
    marked = texts.filter(pc.match_substring(texts, mark))
    grouped = rf"^[1-9]\d{{0,2}}(?:[{mark}]\d{{3}})+(?:[^\d{mark}]\d+)?$"
    can = len(marked) > 0 and not pc.match_substring_regex(marked, grouped).false_count
    return can and pc.match_substring_regex(texts, r"^\d+\.\d+$").false_count > 0


def _rounded(values: pa.Array, decimals: int) -> Tokens:
    """A number at the coarser decimals is one token. A finer one is also that which lies towards 0."""
    value, number = _parsed(values)
    both = np.floor(number[:, None] * 10.0**decimals + [SLACK, 0.5 + SLACK])
    return Tokens(value.repeat(2), to_arrow(both.astype(np.int64).ravel()).cast(pa.large_string()))


def _decimals(states: pa.Array, laws: pa.Array) -> int | None:
    if not (mostly(states, NUMBER) and mostly(laws, NUMBER)):
        return None
    scaled = (_parsed(values)[1][:, None] * 10.0 ** np.arange(MOST_DECIMALS + 1) for values in (states, laws))
    # A column that mixes decimals, such as one with some whole numbers, has those of nine tenths of its values.
    fits = [np.mean(np.abs(numbers - numbers.round()) < SLACK, axis=0) >= 0.9 for numbers in scaled]
    return int(np.argmax(np.append((fits[0] | fits[1])[:-1], True)))


NUMBERS = Tokeniser(_rounded, _rounded, _decimals)
