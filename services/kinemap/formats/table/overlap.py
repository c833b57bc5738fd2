"""Which rows of an export were there already."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Context

import numpy as np

from kinemap.core.arrays import Bools, Ints
from kinemap.formats.cells import NUMBER, cleaned

ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
WORDS = {"true": "1", "false": "0", "null": "", "\\n": "", "nan": ""}
EXACT = Context(prec=100, traps=[])


def there_already(keys: Ints, exports: Ints) -> Bools:
    """The rows to drop for a multiset union. Equal rows have equal `keys`, and `exports` numbers each row's export.

    Two equal rows of one export are two events, so a row counts as often as any one export holds it. The copies in the
    export with the lowest number are kept.
    """
    order = np.lexsort([exports, keys])
    places, copies = np.arange(len(keys)), np.zeros(len(keys), bool)
    new_key = np.append(True, keys[order][1:] != keys[order][:-1])[: len(keys)]
    new_export = np.append(True, exports[order][1:] != exports[order][:-1])[: len(keys)]
    first = np.maximum.accumulate(places * new_key)
    rank = places - np.maximum.accumulate(places * (new_key | new_export))
    slots = first + rank  # one for each key's first copy, one for its second, and so on
    copies[order[1:]] = slots[1:] <= np.maximum.accumulate(slots)[:-1]
    return copies


def plain_value(cell: str) -> str:
    """One spelling of a value that formats write differently: `1.0` and `1`, `True` and `true`, or an ISO time."""
    cell = cleaned(cell)
    if NUMBER.fullmatch(cell) and (number := EXACT.create_decimal(cell)).is_finite():
        return str(number.normalize(EXACT)) if len(cell) < EXACT.prec else cell
    if ISO_DATE.match(cell):
        with suppress(ValueError, OverflowError):
            time = datetime.fromisoformat(cell)
            return str(time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time)
    return WORDS.get(cell.lower(), cell)
