"""What is true in a vector model, from its geometry alone.

This is what verifies generated models, so it shares no code with `learning` or `logic`: it computes distances
afresh in double precision, and tries every element for every variable of the formula as it was written.
"""

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput, unknown
from kinemap.reasoning.language import formula as f
from kinemap.reasoning.models.model import Affine, Listed, Translation, VectorModel

ROUNDING = 1e-6  # what an exact model may be off by
CERTAIN = 1e9  # the degree of an equality, which takes no part in a ranking
CELLS = 1 << 22  # evaluated at once; quantifiers loop until what is left fits
ARRAY_AXES = 30  # NumPy has 64

Degrees = NDArray[Any]
Values = Mapping[f.Variable, Ints]


def margins(model: VectorModel, meaning: Affine | Translation, heads: Ints, tails: Ints) -> Floats:
    """How far inside the predicate each head and tail are: positive iff it holds. A unary one ignores the heads."""
    at_heads, at_tails = model.points[heads].astype(np.float64), model.points[tails].astype(np.float64)
    if meaning.arity == 1:
        at_heads = np.zeros_like(at_heads)
    if isinstance(meaning, Affine):
        starts, ends = _blockwise(meaning.head, at_heads) + meaning.vector, _blockwise(meaning.tail, at_tails)
        if patch := meaning.patch:
            starts = np.hstack([starts, at_heads[:, patch.axes] @ patch.head.T + patch.vector])
            ends = np.hstack([ends, at_tails[:, patch.axes] @ patch.tail.T])
        return meaning.delta**2 - _squared_distances(starts, ends)
    starts, ends = at_heads[:, meaning.axes], at_tails[:, meaning.axes]
    # Differences are taken directly: expanding the square would lose the digits that an exact model needs.
    return np.array([_translation_margins(meaning, ends - start) for start in starts]).reshape(len(heads), len(tails))


def _translation_margins(meaning: Translation, steps: Floats) -> Floats:
    vector, allowed = meaning.vector.astype(np.float64), meaning.delta**2 + ROUNDING**2
    if meaning.mode == "distance":
        return np.asarray(allowed - ((steps - vector) ** 2).sum(1))
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    gaps = steps / np.where(lengths > 0, lengths, 1) - vector / np.linalg.norm(vector)
    return np.where(lengths[:, 0] > 0, allowed - (gaps**2).sum(1), -1.0)


def _blockwise(blocks: Floats, points: Floats) -> Floats:
    count, size, _ = blocks.shape
    matrix = np.einsum("gij,gh->gihj", blocks, np.eye(count)).reshape(count * size, -1)
    return np.asarray(points[:, : count * size] @ matrix.T)


def _squared_distances(starts: Floats, ends: Floats) -> Floats:
    return np.asarray((starts**2).sum(1)[:, None] + (ends**2).sum(1) - 2 * starts @ ends.T)


class Interpretation:
    """Evaluates formulas in one model. A degree is positive iff the formula is true.

    If `graded`, an atom's degree is its margin, `and` takes the least degree and `or` the greatest; else it is ±1.
    """

    def __init__(self, model: VectorModel, graded: bool = False) -> None:
        self._model, self._graded = model, graded
        self._elements = np.arange(len(model.points))
        self._tables: dict[str, Degrees] = {}

    def holds(self, formula: f.Formula) -> bool:
        return bool(self.degrees(formula, {}, 1)[0] > 0)

    def degrees(self, formula: f.Formula, values: Values, count: int) -> Degrees:
        """One degree for each of `count` rows of values for the free variables."""
        return np.broadcast_to(self._degree(formula, values, count, 1), (count,))

    def table(self, predicate: str) -> Degrees:
        """Every atom of a unary or binary predicate, by head and tail. A unary one has a single head."""
        if predicate not in self._tables:
            meaning = self._model.predicates[predicate]
            assert not isinstance(meaning, Listed)
            heads = self._elements if meaning.arity == 2 else self._elements[:1]
            self._tables[predicate] = self._of_margins(margins(self._model, meaning, heads, self._elements))
        return self._tables[predicate]

    def _degree(self, formula: f.Formula, values: Values, cells: int, axes: int) -> Degrees:
        match formula:
            case f.Atom():
                return self._atom(formula.predicate, [self._element(term, values) for term in formula.terms])
            case f.Equal((left, right)):
                return self._of_truth(self._element(left, values) == self._element(right, values))
            case f.Not():
                return -self._degree(formula.body, values, cells, axes)
            case f.Implies((premise, conclusion)):
                return self._degree(f.Or((f.Not(premise), conclusion)), values, cells, axes)
            case f.Iff():
                one, other = (self._degree(part, values, cells, axes) for part in formula.parts)
                return np.asarray(np.sign(one) * np.sign(other) * np.minimum(abs(one), abs(other)))
            case f.And() | f.Or():
                parts = (self._degree(part, values, cells, axes) for part in formula.parts)
                return self._combine(isinstance(formula, f.And), parts)
            case f.ForAll() | f.Exists():
                return self._quantified(formula, values, cells, axes)
        raise AssertionError(formula)

    def _quantified(self, formula: f.ForAll | f.Exists, values: Values, cells: int, axes: int) -> Degrees:
        variable, *others = formula.variables
        body = type(formula)(tuple(others), formula.body) if others else formula.body
        size, every = len(self._elements), isinstance(formula, f.ForAll)
        if cells * size ** f.nested_variables(formula) > CELLS or axes >= ARRAY_AXES:
            each = (self._degree(body, {**values, variable: np.array(x)}, cells, axes) for x in range(size))
            return self._combine(every, each)
        spread = {**values, variable: self._elements.reshape(size, *[1] * axes)}
        degrees = self._degree(body, spread, cells * size, axes + 1)
        return degrees if degrees.ndim <= axes else np.asarray(degrees.min(0) if every else degrees.max(0))

    def _combine(self, every: bool, parts: Iterable[Degrees]) -> Degrees:
        result = self._of_truth(np.array(every))
        for part in parts:
            result = np.minimum(result, part) if every else np.maximum(result, part)
            if not self._graded and (result.max() < 0 if every else result.min() > 0):
                break
        return result

    def _element(self, term: f.Term, values: Values) -> Ints:
        if isinstance(term, f.Variable):
            return values[term]
        if term not in self._model.elements:
            raise unknown("term", term, self._model.terms)
        return np.array(self._model.elements[term])

    def _atom(self, predicate: str, arguments: list[Ints]) -> Degrees:
        if (meaning := self._model.predicates.get(predicate)) is None:
            raise unknown("predicate", predicate, self._model.predicates)
        if len(arguments) != meaning.arity:
            raise InvalidInput(f"{predicate!r} takes {meaning.arity} argument(s), not {len(arguments)}")
        if isinstance(meaning, Listed):
            return self._of_truth(
                np.isin(self._number(arguments), self._number(meaning.tuples.T)) & bool(len(meaning.tuples))
            )
        heads, tails = arguments if meaning.arity == 2 else (np.array(0), arguments[0])
        if len(self._elements) ** meaning.arity <= 4 * CELLS:
            return np.asarray(self.table(predicate)[heads, tails])
        (rows, row), (columns, column) = np.unique(heads, return_inverse=True), np.unique(tails, return_inverse=True)
        found = margins(self._model, meaning, rows, columns)
        return self._of_margins(found[row.reshape(heads.shape), column.reshape(tails.shape)])

    def _number(self, digits: Iterable[Ints]) -> Ints:
        return reduce(lambda number, digit: number * len(self._elements) + digit, digits, np.array(0))

    def _of_margins(self, found: Floats) -> Degrees:
        # A margin of 0 is false, so its negation has to be true.
        return np.where(found == 0, -ROUNDING, found) if self._graded else self._of_truth(found > 0)

    def _of_truth(self, truth: NDArray[np.bool_]) -> Degrees:
        return np.where(truth, CERTAIN, -CERTAIN) if self._graded else np.where(truth, np.int8(1), np.int8(-1))
