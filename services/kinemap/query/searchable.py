"""A space ready for questions. Its tokens are numbered across partitions, so that one ranking can mix kinds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kinemap.core import limits
from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput, NotFound, unknown
from kinemap.core.space import Space
from kinemap.index.metrics import Metric, best_first

if TYPE_CHECKING:
    from kinemap.index.search import Index

NO_TOKEN = -1
SPELLINGS_COMPARED = 5000  # keeps the reply to a typing slip quick in a large space


class Search(NamedTuple):
    k: int = 10
    metric: Metric = "cosine"
    exact: bool = False


@dataclass(frozen=True, eq=False)
class Ranking:
    """The results of several questions, end to end, each one's best first."""

    counts: Ints
    numbers: Ints
    scores: Floats

    @classmethod
    def joined(cls, rankings: Sequence["Ranking"]) -> "Ranking":
        columns = zip(*((ranking.counts, ranking.numbers, ranking.scores) for ranking in rankings), strict=True)
        return cls(*map(np.concatenate, columns))


class Searchable:
    def __init__(self, space: Space, indexes: Mapping[str, "Index"]) -> None:
        self.space = space
        self.indexes = indexes
        sizes = [len(partition.tokens) for partition in space.values()]
        self.first = dict(zip(space, accumulate(sizes, initial=0), strict=False))
        self.tokens = np.array([token for partition in space.values() for token in partition.tokens], object)
        self.kinds = np.repeat(np.array(list(space), object), sizes)
        self.dimensions = next(iter(space.values())).dimensions

    def number(self, token: str, kind: str = "", preferred: str = "") -> int:
        """`kind` is demanded, while `preferred` only settles a spelling that several kinds have."""
        kinds = self.kinds_named(kind)
        found = [candidate for candidate in kinds if token in self.space[candidate].rows]
        if not found:
            raise self._unknown(token, kind)
        if len(found) > 1 and preferred not in found:
            raise InvalidInput(f"{token!r} is both a {' and a '.join(found)}; say which with --token-kind (token_kind)")
        chosen = preferred if len(found) > 1 else found[0]
        return self.first[chosen] + self.space[chosen].rows[token]

    def numbers(self, tokens: Sequence[str], kind: str) -> list[int]:
        """`number` for a batch, which needs only one look-up a token when one kind is searched."""
        only, *others = self.kinds_named(kind)
        rows, first = self.space[only].rows, self.first[only]
        return [first + rows[token] if not others and token in rows else self.number(token, kind) for token in tokens]

    def kinds_named(self, kind: str) -> list[str]:
        """That kind, or all if it is empty."""
        if kind and kind not in self.space:
            raise InvalidInput(f"this space has no kind {kind!r}; it has: {', '.join(self.space)}")
        return [kind] if kind else list(self.space)

    def vectors(self, numbers: Sequence[int]) -> Floats:
        kinds = self.kinds[numbers].tolist()
        if len(set(kinds)) == 1:
            return self.space[kinds[0]].vectors[np.subtract(numbers, self.first[kinds[0]])]
        rows = [
            self.space[kind].vectors[number - self.first[kind]] for kind, number in zip(kinds, numbers, strict=True)
        ]
        return np.array(rows, np.float32).reshape(len(rows), self.dimensions)

    def nearest(self, queries: Floats, own: Ints, kind: str, search: Search) -> Ranking:
        """`own` is queries × any width: the tokens to leave out of each one's results, padded with NO_TOKEN."""
        found = []
        for name in self.kinds_named(kind):
            scores, rows = self.indexes[name].search(
                queries, search.k + own.shape[1], search.metric, exact=search.exact
            )
            found.append((scores, rows + self.first[name]))
        scores, numbers = found[0]
        if len(found) > 1:
            scores, numbers = (np.concatenate(column, axis=1) for column in zip(*found, strict=True))
            order = np.arange(len(queries))[:, None], best_first(search.metric, scores)
            scores, numbers = scores[order], numbers[order]
        kept = (numbers[:, None, :] != own[:, :, None]).all(1)
        kept &= kept.cumsum(1) <= search.k
        return Ranking(kept.sum(1), numbers[kept], scores[kept])

    def _unknown(self, token: str, kind: str) -> NotFound:
        if others := [other for other, partition in self.space.items() if token in partition.rows]:
            return NotFound(f"no {kind} {token!r}; there is a {others[0]} of that name")
        return unknown_token(kind or "token", token, self.space[kind].tokens if kind else self.tokens.tolist())


def unknown_token(what: str, token: str, known: Sequence[str]) -> NotFound:
    """Among many tokens, only those that begin or end like this one are compared with it."""
    limits.at_most(f"the length of a {what}", len(token), limits.TOKEN_CHARACTERS)
    if len(known) <= SPELLINGS_COMPARED:
        return unknown(what, token, known)
    folded = token.casefold()
    part = max(1, (len(folded) - 1) // 2)  # one slip, or one swap, leaves at least this much at an end
    head, tail = folded[:part], folded[-part:]
    alike = (name for name in known if (lower := name.casefold()).startswith(head) or lower.endswith(tail))
    return unknown(
        what, token, islice((name for name in alike if abs(len(name) - len(token)) <= 2), SPELLINGS_COMPARED)
    )
