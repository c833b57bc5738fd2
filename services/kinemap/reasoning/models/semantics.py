"""What is true in a vector model, from its geometry alone.

This is what verifies generated models, so it shares no code with `learning` or `logic`: it computes distances
afresh in double precision, and has its own joins for the quantifiers that are too large to try every element.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput, LimitExceeded, unknown
from kinemap.core.plurals import counted
from kinemap.reasoning import limits
from kinemap.reasoning.language import formula as f
from kinemap.reasoning.models import joins
from kinemap.reasoning.models.joins import Join, Values
from kinemap.reasoning.models.model import Affine, Listed, Meaning, Translation, VectorModel

ROUNDING = 1e-6  # what an exact model may be off by
CERTAIN = 1e9  # the degree of an equality, which takes no part in a ranking
CELLS = 1 << 22  # evaluated at once; a larger quantifier is joined, in pieces of this size
UNMATCHED = 1.0  # how false a joined `exists` is: the atoms that just fail are never visited
LEAST_STEP = 10_000  # rows that take as long as a step's overhead, so that endless branching meets the limit too
TABLE_CELLS = 1 << 24  # the most atoms of one predicate that are kept
ARRAY_AXES = 30  # NumPy has 64

Degrees = NDArray[Any]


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


@dataclass(frozen=True, eq=False)
class _Rows:
    """Values under trial in a join."""

    origin: Ints  # which of the questions each row extends
    degree: Degrees  # of the conjuncts that it has passed
    values: Values

    def take(self, rows: Ints) -> "_Rows":
        return _Rows(self.origin[rows], self.degree[rows], {x: column[rows] for x, column in self.values.items()})


class Interpretation:
    """Evaluates formulas in one model. A degree is positive iff the formula is true.

    If `graded`, an atom's degree is its margin, `and` takes the least degree and `or` the greatest; else it is ±1.
    A formula is refused as soon as one step of a join is seen to lead to more than `most_rows`.
    """

    def __init__(self, model: VectorModel, graded: bool = False, most_rows: int = limits.VERIFIED_ROWS) -> None:
        self._model, self._graded, self._most_rows = model, graded, most_rows
        self._elements = np.arange(len(model.points))
        self._tables: dict[str, Degrees] = {}
        self._tuples: dict[str, Ints] = {}
        self._names = count()
        self._repeats = 1  # how many pieces or branches like the present one there are
        self._tabulating = False

    def holds(self, formula: f.Formula) -> bool:
        return bool(self.degrees(formula, {}, 1)[0] > 0)

    def degrees(self, formula: f.Formula, values: Values, count: int) -> Degrees:
        """One degree for each of `count` rows of values for the free variables."""
        self._repeats, self._tabulating = 1, bool(f.nested_variables(formula))
        return np.broadcast_to(self._degree(formula, values, count, 1), (count,))

    def table(self, predicate: str) -> Degrees:
        """Every atom of a unary or binary predicate, by head and tail. A unary one has a single head."""
        if predicate not in self._tables:
            meaning = self._model.predicates[predicate]
            assert not isinstance(meaning, Listed)
            heads = self._elements if meaning.arity == 2 else self._elements[:1]
            self._tables[predicate] = self._of_margins(margins(self._model, meaning, heads, self._elements))
        return self._tables[predicate]

    def true_tuples(self, predicate: str) -> Ints:
        """The arguments of the true atoms, one atom a row."""
        if isinstance(meaning := self._meaning(predicate), Listed):
            return meaning.tuples
        if predicate not in self._tuples:
            everything = self._elements
            if meaning.arity == 1 or self._fits_a_table(meaning):
                found = np.argwhere(self.table(predicate) > 0)
            else:
                self._check_rows(len(everything) ** 2)
                blocks = np.array_split(everything, min(len(everything), 1 + len(everything) ** 2 // CELLS))
                inside = (np.argwhere(margins(self._model, meaning, heads, everything) > 0) for heads in blocks)
                found = np.vstack(
                    [cells + np.array([heads[0], 0]) for cells, heads in zip(inside, blocks, strict=True)]
                )
            self._tuples[predicate] = found[:, -meaning.arity :]
        return self._tuples[predicate]

    def _degree(self, formula: f.Formula, values: Values, cells: int, axes: int) -> Degrees:
        match formula:
            case f.Atom():
                return self._atom(formula.predicate, [self._element(term, values) for term in formula.terms])
            case f.Equal((left, right)):
                return self._of_truth(self._element(left, values) == self._element(right, values))
            case f.Closed(predicate=predicate, tuples=tuples):
                assert tuples is not None
                true = (tuple(map(self._model.name, row)) for row in self.true_tuples(predicate).tolist())
                return self._of_truth(np.array(set(tuples).issuperset(true)))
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
        if (instances := cells * size ** f.nested_variables(formula)) > CELLS or axes >= ARRAY_AXES:
            # Only trying every element tells how nearly true a false formula is, which a ranking needs.
            if not self._graded or instances * self._repeats > self._most_rows:
                return -self._joined(f.Not(formula), values) if every else self._joined(formula, values)
            each = (self._degree(body, {**values, variable: np.array(x)}, cells, axes) for x in range(size))
            return self._combine(every, each)
        spread = {**values, variable: self._elements.reshape(size, *[1] * axes)}
        degrees = self._degree(body, spread, cells * size, axes + 1)
        return degrees if degrees.ndim <= axes else np.asarray(degrees.min(0) if every else degrees.max(0))

    def _joined(self, formula: f.Formula, values: Values) -> Degrees:
        """The degrees of a formula that says that something exists."""
        free = f.free_variables(formula)
        shape = np.broadcast_shapes(*(values[variable].shape for variable in free))
        flat = {variable: np.broadcast_to(values[variable], shape).ravel() for variable in free}
        questions = np.arange(np.prod(shape, dtype=int))
        best = np.full(len(questions), -UNMATCHED if self._graded else np.int8(-1))
        self._search(self._conjuncts(formula), _Rows(questions, self._of_truth(questions >= 0), flat), best)
        return best.reshape(shape)

    def _conjuncts(self, formula: f.Formula) -> list[f.Formula]:
        return joins.conjuncts(formula, lambda: f.Variable(f"#{next(self._names)}"))

    def _search(self, parts: Sequence[f.Formula], rows: _Rows, best: Degrees) -> None:
        """Raises `best` for each question that has a row which can be extended to make all the parts true."""
        if not self._graded:
            rows = rows.take(np.flatnonzero(best[rows.origin] < 0))
        waiting = []
        for part in sorted(parts, key=f.nested_variables):
            if not rows.values.keys() >= set(f.free_variables(part)):
                waiting.append(part)
            elif len(rows.origin):
                degree = np.minimum(rows.degree, self._degree(part, rows.values, len(rows.origin), 1))
                rows = replace(rows, degree=degree).take(np.flatnonzero(degree > 0))
        if not (waiting and len(rows.origin)):
            np.maximum.at(best, rows.origin, rows.degree)
            return
        repeats, size = self._repeats, len(self._elements)
        join = min(self._joins(waiting, rows), key=lambda each: each.size, default=None)
        if join is None and (fork := next(filter(joins.branches, waiting), None)):
            self._repeats *= len(joins.branches(fork))
            self._check_rows(len(rows.origin))
            for branch in joins.branches(fork):
                self._search([*(part for part in waiting if part is not fork), *self._conjuncts(branch)], rows, best)
        else:
            variable = next(x for x in f.free_variables(waiting[0]) if x not in rows.values)
            join = join or joins.with_everything(variable, len(rows.origin), size)
            self._check_rows(join.size)
            self._repeats *= max(1, -(-join.size // CELLS))
            for start in range(0, join.size, CELLS):
                chosen, new = join.piece(start, start + CELLS)
                extended = rows.take(chosen)
                self._search(waiting, replace(extended, values={**extended.values, **new}), best)
        self._repeats = repeats

    def _joins(self, parts: Sequence[f.Formula], rows: _Rows) -> Iterable[Join]:
        """A way of giving values to more variables for each atom, and for each equality with one side known."""
        length = len(rows.origin)
        for part in parts:
            if isinstance(part, f.Atom | f.Equal):
                known = {
                    place: np.broadcast_to(self._element(term, rows.values), length)
                    for place, term in enumerate(part.terms)
                    if isinstance(term, str) or term in rows.values
                }
                if isinstance(part, f.Atom):
                    self._meaning(part.predicate, len(part.terms))
                    yield joins.with_atom(part, self.true_tuples(part.predicate), known, length, len(self._elements))
                elif known:
                    same = np.column_stack([self._elements, self._elements])
                    yield joins.with_atom(f.Atom("=", part.terms), same, known, length, len(self._elements))

    def _check_rows(self, rows: int) -> None:
        if (total := self._repeats * max(rows, min(LEAST_STEP, CELLS))) > self._most_rows:
            raise LimitExceeded(
                f"a formula has about {total:,} ground instances to evaluate, past the limit of {self._most_rows:,}; "
                "give it fewer variables, or premises that tie them together"
            )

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

    def _meaning(self, predicate: str, arity: int | None = None) -> Meaning:
        if (meaning := self._model.predicates.get(predicate)) is None:
            raise unknown("predicate", predicate, self._model.predicates)
        if arity not in (None, meaning.arity):
            raise InvalidInput(f"{predicate!r} takes {counted(meaning.arity, 'argument')}, not {arity}")
        return meaning

    def _fits_a_table(self, meaning: Meaning) -> bool:
        return bool(len(self._elements) ** meaning.arity <= TABLE_CELLS)

    def _atom(self, predicate: str, arguments: list[Ints]) -> Degrees:
        meaning = self._meaning(predicate, len(arguments))
        if isinstance(meaning, Listed):
            return self._of_truth(
                np.isin(self._number(arguments), self._number(meaning.tuples.T)) & bool(len(meaning.tuples))
            )
        heads, tails = arguments if meaning.arity == 2 else (np.array(0), arguments[0])
        if predicate in self._tables or (self._tabulating and self._fits_a_table(meaning)):
            return np.asarray(self.table(predicate)[heads, tails])
        if self._tabulating and not self._graded:  # a join's rows may name every head and every tail
            return self._of_truth(np.isin(self._number(arguments), self._number(self.true_tuples(predicate).T)))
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
