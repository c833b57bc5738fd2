"""A vector model: a point for each element, and a geometric meaning for each predicate.

A unary predicate is read as a binary one whose head is the origin, which makes it a region of points.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from kinemap.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Patch:
    """More rows for A, B and v, which read only some one-hot axes."""

    axes: Ints
    head: Floats  # (rows, axes)
    tail: Floats
    vector: Floats  # (rows,)


@dataclass(frozen=True, eq=False)
class Affine:
    """The default meaning: P(h, t) holds iff |A x_t − B x_h − v|² < δ²."""

    arity: int
    head: Floats  # the diagonal blocks of B, which read the first axes: (blocks, size, size)
    tail: Floats  # those of A
    vector: Floats
    delta: float
    patch: Patch | None = None


@dataclass(frozen=True, eq=False)
class Translation:
    """The paper's meanings, on d = x_t − x_h projected onto K axes. The model is exact if δ is 0.

    `distance`: P(h, t) holds iff |d − v| ≤ δ. `direction`: iff d is not zero, and |d/|d| − v/|v|| ≤ δ.
    """

    arity: int
    mode: Literal["distance", "direction"]
    axes: Ints
    vector: Floats  # (K,)
    delta: float


@dataclass(frozen=True, eq=False)
class Listed:
    """A predicate with no argument or more than two has no geometry, so its true tuples are listed."""

    arity: int
    tuples: Ints  # (tuples, arity)


Meaning: TypeAlias = Affine | Translation | Listed


@dataclass(frozen=True, eq=False)
class VectorModel:
    """The first points are those of the terms. Any others are witnesses: elements that no term names."""

    terms: Sequence[str]
    points: Floats  # (elements, axes)
    predicates: Mapping[str, Meaning]
    patch_axes: int = 0  # how many of the last axes are one-hot

    @cached_property
    def elements(self) -> dict[str, int]:
        return {term: element for element, term in enumerate(self.terms)}

    @property
    def learned_points(self) -> Floats:
        """The terms' points without the one-hot axes."""
        return self.points[: len(self.terms), : self.points.shape[1] - self.patch_axes]

    def name(self, element: int) -> str:
        return self.terms[element] if element < len(self.terms) else f"#witness{element - len(self.terms) + 1}"
