"""Vectors as a file lists them, and the checks that make them a space."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kinemap.core import limits
from kinemap.core.arrays import Floats
from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted
from kinemap.core.space import Partition, Space
from kinemap.formats.cells import TOTALS, heading, is_number, respelled
from kinemap.formats.text import check_names, shown
from kinemap.formats.vectors.names import NO_KIND

KINDS = 64  # each is a partition with an index of its own
LARGEST = 1e17  # the squared distance between two such vectors still fits a float32


class Entry(NamedTuple):
    line: int
    token: str
    numbers: Sequence[str]
    kind: str = NO_KIND


@dataclass(frozen=True, eq=False)
class Entries:
    tokens: list[str]
    vectors: Floats
    kinds: list[str] | None = None


def parse_entries(rows: Iterable[Entry], name: str) -> Entries:
    """Every row must have as many numbers as the first."""
    tokens: list[str] = []
    kinds: list[str] = []
    vectors: list[Floats] = []
    for row in rows:
        dimensions = len(vectors[0] if vectors else row.numbers)
        check_shape(len(vectors) + 1, dimensions, name)
        vectors.append(_vector(row, dimensions, name))
        tokens.append(row.token)
        kinds.append(row.kind)
    check_shape(len(tokens), 1, name)
    return Entries(tokens, np.array(vectors), kinds)


def _vector(row: Entry, dimensions: int, name: str) -> Floats:
    if len(row.numbers) != dimensions:
        problem = f"has {len(row.numbers)} numbers, and the first vector has {dimensions}"
        raise InvalidInput(f"{name}, line {row.line}: {shown(row.token)} {problem}")
    try:
        return single_precision(row.numbers)
    except ValueError:
        odd = next((text for text in row.numbers if not is_number(text)), "")
        problem = f"the vector of {shown(row.token)} holds {shown(odd)}, which is not a number"
        raise InvalidInput(f"{name}, line {row.line}: {problem}") from None


def single_precision(numbers: Sequence[str] | Floats) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is refused as infinite
        return np.ascontiguousarray(numbers, np.float32)


def check_shape(count: int, dimensions: int, name: str) -> None:
    if count < 1 or dimensions < 1:
        raise InvalidInput(f"{name} holds no vectors; expected a token and its numbers on each line")
    limits.at_most(f"the number of dimensions in {name}", dimensions, limits.DIMENSIONS)
    limits.at_most(f"the number of vectors in {name}", count, limits.VOCABULARY)


def space_of(entries: Entries, name: str) -> tuple[Space, list[str]]:
    """One partition a kind, in file order, and notes on what was left out."""
    tokens, vectors = entries.tokens, entries.vectors
    check_names(tokens, name)
    if len(unsound := np.flatnonzero(~(np.maximum(vectors.max(1), -vectors.min(1)) <= LARGEST))):
        problem = f"holds NaN, infinity or a number past {LARGEST:g}; correct or remove it"
        raise InvalidInput(f"{name}: vector {unsound[0] + 1:,}, of {shown(tokens[unsound[0]])}, {problem}")
    if "" in tokens:
        raise InvalidInput(f"{name}: vector {tokens.index('') + 1:,} has no token; name or remove it")
    rows: dict[str, dict[str, int]] = {}
    repeated = [
        token
        for row, (token, kind) in enumerate(zip(tokens, entries.kinds or [NO_KIND] * len(tokens), strict=True))
        if rows.setdefault(kind or NO_KIND, {}).setdefault(token, row) != row
    ]
    limits.at_most(f"the number of kinds in {name}", len(rows), KINDS)
    check_names(list(rows), name)
    space = {
        kind: Partition(list(first), vectors if len(first) == len(tokens) else vectors[list(first.values())])
        for kind, first in rows.items()
    }
    later = counted(len(repeated), "later vector")
    notes = [f"skipped {later} of repeated tokens, such as {shown(t)}" for t in repeated[:1]]
    if odd := next((token for token in tokens if token != respelled(token).strip()), None):
        notes.append(
            f"tokens are kept as written, and {odd[:60]!a} has an outer or no-break space, or a separate accent"
        )
    if heading(tokens[-1]) in TOTALS and np.allclose(vectors[:-1].sum(0, np.float64), vectors[-1], 1e-3, 1e-3):
        notes.append(f"the last vector, {shown(tokens[-1])}, is the sum of the others; remove a row of totals")
    return space, notes
