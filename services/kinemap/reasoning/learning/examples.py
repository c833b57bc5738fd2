"""What a model is trained on: the facts, all that hard Horn rules derive from them, and what soft ones suggest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.reasoning.logic.closure import Closure


@dataclass(frozen=True, eq=False)
class Examples:
    """Distinct atoms of the unary and binary predicates, ordered by predicate."""

    names: Sequence[str]
    arities: Sequence[int]
    origin: int  # the head of a unary atom, and also the number of elements
    predicate: Ints
    head: Ints
    tail: Ints
    weight: Floats  # 1 for what is certain

    def __len__(self) -> int:
        return len(self.predicate)

    @property
    def cells(self) -> tuple[Ints, Ints, Ints]:
        return self.predicate, self.head, self.tail

    @property
    def keys(self) -> Ints:
        """Of each atom among its predicate's."""
        return self.head % self.origin * self.origin + self.tail

    def take(self, rows: Ints | Bools) -> "Examples":
        columns = self.predicate[rows], self.head[rows], self.tail[rows], self.weight[rows]
        return Examples(self.names, self.arities, self.origin, *columns)

    def region(self, predicate: int) -> tuple[int, int | slice, slice]:
        """Where a predicate's atoms are in an array of (predicates, heads, tails), in the order of their keys."""
        return predicate, slice(self.origin) if self.arities[predicate] == 2 else self.origin, slice(self.origin)


def examples_of(closure: Closure) -> Examples:
    arities = {name: arity for name, arity in closure.theory.arities.items() if arity in (1, 2)}
    size, suggested = closure.tables.size, _suggestions(closure)
    predicates, heads, tails = ([np.zeros(0, np.int64)] for _ in range(3))
    weights = [np.zeros(0)]
    for number, (name, arity) in enumerate(arities.items()):
        certain = closure.tables.true[name]
        batches = [(certain, np.inf), *suggested[name]]
        keys, places = np.unique(np.concatenate([keys for keys, _ in batches]), return_inverse=True)
        support = np.bincount(places, np.concatenate([np.full(len(keys), weight) for keys, weight in batches]))
        predicates.append(np.full(len(keys), number))
        heads.append(keys // size if arity == 2 else np.full(len(keys), size))
        tails.append(keys % size)
        weights.append(np.tanh(support / 2))  # the scale on which repair weighs beliefs
    columns = np.concatenate(predicates), np.concatenate(heads), np.concatenate(tails)
    return Examples(list(arities), list(arities.values()), size, *columns, np.concatenate(weights).astype(np.float32))


def _suggestions(closure: Closure) -> dict[str, list[tuple[Ints, float]]]:
    """The conclusion of each instance of a soft Horn clause that the closure breaks, with the clause's weight."""
    found = defaultdict(list)
    for clause in closure.clauses:
        if clause.statement.weight is not None and clause.is_horn and clause.conclusions:
            head = clause.conclusions[0]
            keys = closure.tables.keys(head.terms, closure.tables.matches(clause.breach))
            found[head.predicate].append((keys, clause.statement.weight))
    return found
