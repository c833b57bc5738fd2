"""What speaks for an atom that is not known: its distance, its lead in its row and column, and paths between its terms.

On a sparse graph the paths say more than vectors learned from so few facts.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.reasoning.learning.examples import Examples
from kinemap.reasoning.learning.geometry import Geometry, Mapped

FARTHEST = 30.0  # below a predicate's typical fact; one atom further off must not sway the regression
PATHS = 5  # features of a table: another predicate, walks, zigzags, and two for the reverse


@dataclass(frozen=True, eq=False)
class Block:
    """Atoms that share a base rate: a binary predicate's pairs, its terms with themselves, or a unary predicate's."""

    predicate: int
    keys: Ints  # of its atoms among the predicate's; a table for pairs, and else one row
    closeness: Floats  # the squared distance of a typical fact, less the atom's
    unknown: Bools
    facts: Floats  # each atom's weight as an example
    paths: Sequence[Floats]  # PATHS more tables, or for a row the company that its terms keep

    @property
    def is_table(self) -> bool:
        return len(self.keys) > 1

    def features(self) -> list[Floats]:
        """Each broadcasts to the block. A log-share is an atom's log-softmax less its closeness, so it is small."""
        masked, total = np.where(self.unknown, self.closeness, np.float32(-4 * FARTHEST)), float(self.facts.sum())
        odds = np.exp(np.maximum(masked - masked.max(), -2 * FARTHEST))

        def log_share(axis: int | None) -> Floats:
            return np.asarray(-masked.max() - np.log(odds.sum(axis, keepdims=True)))

        found = [np.ones((1, 1), np.float32), np.log(total) + log_share(None)]
        for axis in (1, 0) if self.is_table else ():
            degree = self.facts.sum(axis, keepdims=True)
            found += [log_share(axis), np.log1p(degree), (degree == 0).astype(np.float32)]
        return [*found, *self.paths]


def blocks_of(geometry: Geometry, examples: Examples, typical: Floats) -> Iterator[Block]:
    """`typical` is each predicate's usual squared distance."""
    size, pairs = examples.origin, examples.take((examples.head != examples.origin) & (examples.head != examples.tail))
    linked = np.zeros((size, size), np.float32)
    linked[pairs.head, pairs.tail] = 1
    walks, roles = _walks(linked), _roles(examples)
    for p, arity in enumerate(examples.arities):
        own = examples.take(examples.predicate == p)
        region = examples.region(p)[1:]
        margins = Mapped(geometry, slice(p, p + 1)).margins()[0][region].reshape(-1, size)
        closeness = np.clip(margins - geometry.reach[p] + np.nan_to_num(typical[p]), -FARTHEST, FARTHEST)
        keys, facts = np.arange(margins.size).reshape(margins.shape), np.zeros_like(margins)
        facts[own.head % size, own.tail] = own.weight
        unknown = facts == 0
        if arity == 1:
            yield Block(p, keys, closeness, unknown, facts, [_company(roles[np.arange(roles.shape[0]) != p], facts)])
            continue
        own_keys, own_closeness, loops = (np.diagonal(each)[None].copy() for each in (keys, closeness, facts))
        yield Block(p, own_keys, own_closeness, loops == 0, loops, [_company(roles, loops)])
        np.fill_diagonal(unknown, False)
        np.fill_diagonal(facts, 0)
        yield Block(p, keys, closeness, unknown, facts, [linked, walks, _zigzags(facts), *_reverses(facts)])


def _roles(examples: Examples) -> sparse.csr_array:
    """Which terms are a tail, or the only argument, of each predicate, and then which are a head of each."""
    own, count = examples.take(examples.head != examples.tail), len(examples.names)
    cells = np.append(own.predicate, count + own.predicate), np.append(own.tail, own.head)
    counts = sparse.csr_array((np.ones(2 * len(own)), cells), shape=(2 * count, own.origin + 1))
    return counts[:, :-1].sign()


def _company(roles: sparse.csr_array, facts: Floats) -> Floats:
    """The log of how much commoner the facts are among terms that share a role with each term: no dog is a cat.

    Each role counts one more term, at the base rate.
    """
    lifts = (roles @ facts[0] / max(float(facts.mean()), 1 / facts.size) + 1) / (roles.sum(1) + 1)
    return np.asarray(np.log(lifts) @ roles / np.maximum(roles.sum(0), 1), np.float32)[None]


def _walks(linked: Floats) -> Floats:
    """How much likelier than chance two or three random steps join two terms, by any predicate and either way."""
    step = _steps(np.maximum(linked, linked.T))
    two = step @ step.toarray()
    return np.asarray(np.log1p(len(linked) / 2 * (two + step @ two)))


def _zigzags(facts: Floats) -> Floats:
    """The same for h → u ← v → t by one predicate: heads that share a tail share others."""
    step = _steps(facts)
    return np.asarray(np.log1p(len(facts) * (step @ (step.T @ step.toarray()))))


def _steps(links: Floats) -> sparse.csr_array:
    """A product of these is the geometric mean of a random walk's probability and that of the walk back."""
    return sparse.csr_array(links / np.sqrt(np.maximum(links.sum(1, keepdims=True), 1) * np.maximum(links.sum(0), 1)))


def _reverses(facts: Floats) -> tuple[Floats, Floats]:
    """Whether the reverse is a fact, which speaks for an atom if the predicate is symmetric and else against it."""
    symmetry = float((facts * facts.T).sum()) / max(float(facts.sum()), 1)
    return symmetry * facts.T, (1 - symmetry) * facts.T
