"""Preferred models: those in which similar terms lie close together.

The paper asks that SD = (1 − S) / D be near 1. Its sum of log SD lets errors of opposite sign cancel, and is 0/0
for a term with itself. So disparity here is log SD less its mean, which frees the scale, over pairs of different terms.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kinemap.core.arrays import Floats, Ints, unit_rows
from kinemap.core.errors import InvalidInput
from kinemap.core.space import Partition
from kinemap.reasoning.learning.examples import Examples

LEAST_GAP = 0.1  # added to 1 − S, as terms with S = 1 are still different things and cannot share a point
MEASURED_TERMS = 2_000  # disparity is measured on a sample of this many when there are more


@dataclass(frozen=True, eq=False)
class Similarity:
    """S between terms, from 0 to 1."""

    groups: Ints  # rows of terms that are sampled together: single terms, or the pairs of a table
    among: Callable[[Ints], Floats]  # the matrix for some terms; NaN where nothing is known

    def sample(self, count: int, rng: np.random.Generator) -> Ints:
        """At most `count` terms of which something is known, in order."""
        if len(terms := np.unique(self.groups)) <= count:
            return terms
        return np.unique(self.groups[rng.integers(len(self.groups), size=count // self.groups.shape[1])])

    def log_gaps(self, terms: Ints) -> Floats:
        """log(1 − S), and NaN for a term with itself."""
        gaps: Floats = np.log(1 + LEAST_GAP - np.clip(self.among(terms), 0, 1)).astype(np.float32)
        np.fill_diagonal(gaps, np.nan)
        return gaps


@dataclass(frozen=True)
class Disparity:
    """The paper's two measures of how far a model is from preferred."""

    mean: float = 0.0  # of the squared disparities
    worst: float = 0.0  # the largest absolute disparity of a pair


def from_facts(examples: Examples, terms: int) -> Similarity:
    """The cosine between what is said of two terms: which predicates they stand in, on which side, and with whom."""
    own = np.concatenate([examples.head, examples.tail])
    role = np.concatenate([2 * examples.predicate, 2 * examples.predicate + 1])
    with_partner = role * (examples.origin + 1) + np.concatenate([examples.tail, examples.head])
    rows, features = np.tile(own, 2), np.concatenate([-1 - role, with_partner])
    cells = np.unique(np.stack([rows, np.unique(features, return_inverse=True)[1]])[:, rows < terms], axis=1)
    counts = np.bincount(cells[0], minlength=terms)
    unit = sparse.csr_array((counts[cells[0]] ** -0.5, tuple(cells)), shape=(terms, len(features) + 1))
    return Similarity(np.flatnonzero(counts)[:, None], lambda chosen: (unit[chosen] @ unit[chosen].T).toarray())


def from_table(pairs: Iterable[tuple[str, str, float]], terms: Mapping[str, int]) -> Similarity:
    """Pairs that the table leaves out are free to lie anywhere."""
    known = {(terms[a], terms[b]): value for a, b, value in pairs if a != b and a in terms and b in terms}
    if not known:
        raise InvalidInput("the similarity table has no pair of the knowledge base's terms; check their spelling")
    cells = np.array(list(known))
    # Stored as S + 1, so that a missing entry differs from S = 0.
    table = sparse.csr_array((1 + np.array(list(known.values())), tuple(cells.T)), shape=(len(terms), len(terms)))
    table = table.maximum(table.T)

    def among(chosen: Ints) -> Floats:
        values = table[chosen][:, chosen].toarray()
        return np.where(values > 0, values - 1, np.nan)

    return Similarity(cells, among)


def from_space(partition: Partition, terms: Mapping[str, int]) -> Similarity:
    """(1 + cosine) / 2."""
    shared = [term for term in terms if term in partition.rows]
    if len(shared) < min(2, len(terms)):
        raise InvalidInput("the similarity space holds fewer than two of the knowledge base's terms; name another run")
    numbers = np.array([terms[term] for term in shared], np.int64)
    vectors = np.zeros((len(terms), partition.dimensions), np.float32)
    vectors[numbers] = unit_rows(partition.vectors[[partition.rows[term] for term in shared]])
    return Similarity(numbers[:, None], lambda chosen: (1 + vectors[chosen] @ vectors[chosen].T) / 2)


def disparity(points: Floats, similarity: Similarity) -> Disparity:
    terms = similarity.sample(MEASURED_TERMS, np.random.default_rng(0))
    errors, _, pairs = _disparities(points[terms].astype(np.float64), similarity.log_gaps(terms))
    return Disparity(float((errors**2).sum() / pairs), float(np.abs(errors).max(initial=0)))


def disparity_gradient(points: Floats, log_gaps: Floats) -> Floats:
    """The gradient of the mean squared disparity by the points."""
    errors, squared_distances, pairs = _disparities(points, log_gaps)
    pull = errors / squared_distances
    return np.asarray(np.float32(4 / pairs) * (pull @ points - pull.sum(1, keepdims=True) * points))


def _disparities(points: Floats, log_gaps: Floats) -> tuple[Floats, Floats, int]:
    lengths = (points**2).sum(1)
    squared_distances = np.maximum(lengths[:, None] + lengths - 2 * points @ points.T, 1e-6)
    known = ~np.isnan(log_gaps)
    pairs = max(int(known.sum()), 1)
    errors = np.where(known, log_gaps - np.log(squared_distances) / 2, 0)
    return (errors - errors.sum() / pairs) * known, squared_distances, pairs
