"""Sparse truth tables, and the joins that find which values make a formula true in them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kinemap.core.arrays import Bools, Ints
from kinemap.core.errors import LimitExceeded
from kinemap.core.groups import ranges
from kinemap.reasoning import limits
from kinemap.reasoning.language.formula import (
    And,
    Atom,
    Equal,
    Exists,
    ForAll,
    Formula,
    Not,
    Or,
    Term,
    Variable,
    free_variables,
)
from kinemap.reasoning.logic.clauses import negated

NOTHING: Ints = np.zeros(0, np.int64)
ROW = Variable("#row")


@dataclass(frozen=True, eq=False)
class Bindings:
    """Rows of values for some variables. With no variable there is one row or none: true or false."""

    count: int
    columns: Mapping[Variable, Ints]

    def take(self, rows: Ints) -> "Bindings":
        return Bindings(len(rows), {variable: values[rows] for variable, values in self.columns.items()})

    def where(self, kept: Bools) -> "Bindings":
        return self.take(np.flatnonzero(kept))

    def plus(self, columns: Mapping[Variable, Ints]) -> "Bindings":
        return Bindings(self.count, {**self.columns, **columns})

    def only(self, variables: Sequence[Variable]) -> "Bindings":
        """The distinct rows of some columns."""
        kept = Bindings(self.count, {variable: self.columns[variable] for variable in variables})
        if not variables or self.count < 2:
            return Bindings(min(self.count, 1), kept.columns)
        ordered = kept.take(np.lexsort(list(kept.columns.values())))
        changed = np.any([np.diff(values) != 0 for values in ordered.columns.values()], axis=0)
        return ordered.where(np.concatenate([[True], changed]))

    def row(self, index: int) -> dict[Variable, int]:
        return {variable: int(values[index]) for variable, values in self.columns.items()}


UNIT = Bindings(1, {})


@dataclass(frozen=True, eq=False)
class Tables:
    """The true atoms over elements 0 to `size` − 1. An atom's key is its arguments read as digits in base `size`."""

    size: int
    terms: Mapping[str, int]
    true: Mapping[str, Ints]  # sorted distinct keys, by predicate

    def values(self, term: Term, rows: Bindings) -> Ints:
        return np.full(rows.count, self.terms[term]) if isinstance(term, str) else rows.columns[term]

    def keys(self, terms: Sequence[Term], rows: Bindings = UNIT) -> Ints:
        keys = np.zeros(rows.count, np.int64)
        for term in terms:
            keys = keys * self.size + self.values(term, rows)
        return keys

    def arguments(self, keys: Ints, arity: int) -> list[Ints]:
        return [keys // self.size ** (arity - 1 - place) % self.size for place in range(arity)]

    def tuples(self, predicate: str, arity: int) -> Ints:
        """The arguments of the true atoms, one atom a row."""
        keys = self.true[predicate]
        return np.array(self.arguments(keys, arity), np.int64).T.reshape(len(keys), arity)

    def holds(self, predicate: str, keys: Ints) -> Bools:
        return among(keys, self.true.get(predicate, NOTHING))

    def matches(self, formula: Formula, rows: Bindings = UNIT) -> Bindings:
        """Each extension of `rows` to the free variables of a formula in normal form that makes it true."""
        match formula:
            case Atom():
                return self._join(formula, rows)
            case Equal((left, right)):
                return self._equal(left, right, rows)
            case And():
                waiting = list(formula.parts)
                while waiting:
                    cheapest = min(range(len(waiting)), key=lambda i: self._cost(waiting[i], rows))
                    rows = self.matches(waiting.pop(cheapest), rows)
                return rows
            case Or():
                return self._union(formula, rows)
            case Exists():
                found = self.matches(formula.body, rows)
                return found.only([variable for variable in found.columns if variable not in formula.variables])
            case Not() | ForAll():
                rows = self.spread(rows, free_variables(formula))
                # Numbering the rows tells which of them the opposite holds for.
                opposite = self.matches(negated(formula), rows.plus({ROW: np.arange(rows.count)}))
                return rows.where(np.bincount(opposite.columns[ROW], minlength=rows.count) == 0)
        raise AssertionError(f"not in normal form: {formula}")

    def spread(self, rows: Bindings, variables: Sequence[Variable]) -> Bindings:
        """Gives every element in turn to each of the variables that has no value yet."""
        missing = [variable for variable in variables if variable not in rows.columns]
        _check_rows(rows.count * self.size ** len(missing))
        for variable in missing:
            values = np.tile(np.arange(self.size), rows.count)
            rows = rows.take(np.repeat(np.arange(rows.count), self.size)).plus({variable: values})
        return rows

    def _cost(self, formula: Formula, rows: Bindings) -> tuple[int, int]:
        """Filters first, then joins on known values, and last whatever has to try every element."""
        missing = sum(variable not in rows.columns for variable in free_variables(formula))
        if not missing:
            return 0, isinstance(formula, Exists | ForAll)
        if isinstance(formula, Atom):
            return 2 if missing < len(formula.terms) else 3, len(self.true.get(formula.predicate, NOTHING))
        if isinstance(formula, Equal) and missing == 1:
            return 1, 0
        return 5 if isinstance(formula, Not | ForAll) else 4, missing

    def _join(self, atom: Atom, rows: Bindings) -> Bindings:
        known = [i for i, term in enumerate(atom.terms) if isinstance(term, str) or term in rows.columns]
        wanted = self.keys([atom.terms[i] for i in known], rows)
        if len(known) == len(atom.terms):
            return rows.where(self.holds(atom.predicate, wanted))
        true = self.true.get(atom.predicate, NOTHING)
        offered, agree = np.zeros(len(true), np.int64), np.ones(len(true), bool)
        new: dict[Variable, Ints] = {}
        for i, (term, values) in enumerate(zip(atom.terms, self.arguments(true, len(atom.terms)), strict=True)):
            if i in known:
                offered = offered * self.size + values
            elif isinstance(term, Variable):
                agree &= new.setdefault(term, values) == values
        order = np.flatnonzero(agree)[np.argsort(offered[agree], kind="stable")]
        first = np.searchsorted(offered[order], wanted, "left")
        counts = np.searchsorted(offered[order], wanted, "right") - first
        _check_rows(int(counts.sum()))
        chosen = order[ranges(first, counts)]
        return rows.take(np.repeat(np.arange(rows.count), counts)).plus({v: new[v][chosen] for v in new})

    def _equal(self, left: Term, right: Term, rows: Bindings) -> Bindings:
        if isinstance(left, Variable) and left not in rows.columns:
            left, right = right, left
        if isinstance(left, Variable):
            rows = self.spread(rows, [left])
        if isinstance(right, Variable) and right not in rows.columns:
            return rows.plus({right: self.values(left, rows)})
        return rows.where(self.values(left, rows) == self.values(right, rows))

    def _union(self, formula: Or, rows: Bindings) -> Bindings:
        variables = list(dict.fromkeys([*rows.columns, *free_variables(formula)]))
        branches = [self.spread(self.matches(part, rows), variables) for part in formula.parts]
        _check_rows(total := sum(branch.count for branch in branches))
        columns = {v: np.concatenate([NOTHING, *(branch.columns[v] for branch in branches)]) for v in variables}
        return Bindings(total, columns).only(variables)


def among(keys: Ints, ordered: Ints) -> Bools:
    """Which keys are in a sorted array."""
    if not len(ordered):
        return np.zeros(keys.shape, bool)
    found: Bools = ordered[np.minimum(np.searchsorted(ordered, keys), len(ordered) - 1)] == keys
    return found


def _check_rows(count: int) -> None:
    if count > limits.BINDINGS:
        raise LimitExceeded(
            f"a formula has {count:,} ground instances to look at, past the limit of {limits.BINDINGS:,}; "
            "give it fewer variables, or premises that tie them together"
        )
