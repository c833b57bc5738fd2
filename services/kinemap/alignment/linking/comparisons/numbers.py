"""Numbers that are equal once the finer is rounded, or cut off, to the decimals of the coarser.

Signs and currencies are left out, as one ledger's debit is another's credit.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.linking.comparisons.tokens import Tokeniser, Tokens
from kinemap.alignment.linking.comparisons.values import mostly
from kinemap.core.arrays import Floats, Ints
from kinemap.formats.table.arrays import to_arrow, to_numpy

GAPS = " '’\u00a0\u202f"  # between thousands, besides a point or a comma
AROUND = rf"(?:[-+−()%\s{GAPS}\p{{Sc}}]|[A-Z]{{1,2}}\$|[A-Z]{{3}} | [A-Z]{{3}})*"
LAKHS = r"[1-9]\d?(?:,\d\d){1,4},\d{3}"  # India's groups, as in 12,34,567
WITH_POINT = rf"^{AROUND}(?:\d{{1,12}}|[1-9]\d{{0,2}}(?:[,{GAPS}]\d{{3}}){{1,3}}|{LAKHS})(?:\.\d+)?{AROUND}$"
WITH_COMMA = rf"^{AROUND}(?:\d{{1,12}}|[1-9]\d{{0,2}}(?:[.{GAPS}]\d{{3}}){{1,3}})(?:,\d+)?{AROUND}$"
NUMBER = f"{WITH_POINT}|{WITH_COMMA}"
MOST_DECIMALS = 6
SLACK = 1e-3  # of the last decimal, for numbers that a float holds a little too low


class _Parsed(NamedTuple):
    value: Ints
    number: Floats
    by_comma: bool  # an ambiguous value, such as `1,234`, was read as having a decimal comma


def _parsed(values: pa.Array, by_comma: bool | None = None) -> _Parsed:
    """Unless it is given, an ambiguous value takes the decimal mark of most unambiguous ones."""
    point, comma = (to_numpy(pc.match_substring_regex(values, form), bool) for form in (WITH_POINT, WITH_COMMA))
    value = np.flatnonzero(point | comma)
    texts = pc.replace_substring_regex(values.take(to_arrow(value)), r"[^\d.,]+", "")
    if by_comma is None:
        lead = int(np.count_nonzero(comma) - np.count_nonzero(point))
        by_comma = lead > 0 or (lead == 0 and _points_part_thousands(texts))
    has_comma = comma if by_comma else ~point
    if_comma = pc.replace_substring(pc.replace_substring(texts, ".", ""), ",", ".")
    texts = pc.if_else(to_arrow(has_comma[value]), if_comma, pc.replace_substring(texts, ",", ""))
    return _Parsed(value, to_numpy(texts, np.float64), by_comma)


def _points_part_thousands(texts: pa.Array) -> bool:
    """Where no value shows its decimal mark: `1.234` is a whole number beside `980`, though not beside a mere `0`."""
    return (
        not pc.match_substring(texts, ",").true_count and pc.match_substring_regex(texts, r"^[1-9]\d*$").true_count > 0
    )


def _rounded(values: pa.Array, decimals: int, by_comma: bool | None = None) -> Tokens:
    """A number at the coarser decimals is one token. A finer one is also that which lies towards 0."""
    value, number, _ = _parsed(values, by_comma)
    both = np.floor(number[:, None] * 10.0**decimals + [SLACK, 0.5 + SLACK])
    return Tokens(value.repeat(2), to_arrow(both.astype(np.int64).ravel()).cast(pa.large_string()))


def _decimals(states: pa.Array, laws: pa.Array) -> int | None:
    if not (mostly(states, NUMBER) and mostly(laws, NUMBER)):
        return None
    scaled = (_parsed(values).number[:, None] * 10.0 ** np.arange(MOST_DECIMALS + 1) for values in (states, laws))
    # A column that mixes decimals, such as one with some whole numbers, has those of nine tenths of its values.
    fits = [np.mean(np.abs(numbers - numbers.round()) < SLACK, axis=0) >= 0.9 for numbers in scaled]
    return int(np.argmax(np.append((fits[0] | fits[1])[:-1], True)))


NUMBERS = Tokeniser(
    _rounded, _rounded, _decimals, like=lambda column: partial(_rounded, by_comma=_parsed(column).by_comma)
)
