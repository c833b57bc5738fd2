"""Similar spelling as a prior, for users who ask for it: `close` probably leads to `Closed`."""

import re
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Floats, Ints

SOURCE_WEIGHT = 0.5  # actions are named for what they bring about more often than for what they leave
WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+|[^\W\d_]+")  # splits snake_case and camelCase alike
CHUNK = 1 << 18  # pairs compared at once, to bound memory


class Spelling:
    """Compares law names with state names by the cosine of their IDF-weighted letter trigrams."""

    def __init__(self, states: Sequence[str], laws: Sequence[str]) -> None:
        vectors = _trigram_vectors([*states, *laws])
        self._states, self._laws = vectors[: len(states)], vectors[len(states) :]

    def similarity(self, law: Ints, source: Ints, target: Ints) -> Floats:
        """From 0 to 1: how much each law is spelled like its transition. The three arrays broadcast together."""
        law, source, target = np.broadcast_arrays(law, source, target)
        to_source = np.where(source == NO_STATE, 0, self.cosine(law, source))
        both: Floats = (self.cosine(law, target) + SOURCE_WEIGHT * to_source) / (1 + SOURCE_WEIGHT)
        return both

    def cosine(self, law: Ints, state: Ints) -> Floats:
        """From 0 to 1: how much each law is spelled like the state in the same position."""
        laws, states = law.ravel(), state.ravel()
        cosines = np.zeros(len(laws))
        for start in range(0, len(laws), CHUNK):
            part = slice(start, start + CHUNK)
            cosines[part] = self._laws[laws[part]].multiply(self._states[states[part]]).sum(axis=1)
        return np.minimum(cosines, 1).reshape(law.shape)


def _trigram_vectors(names: Sequence[str]) -> sparse.csr_array:
    numbers: dict[str, int] = {}
    rows = [[numbers.setdefault(trigram, len(numbers)) for trigram in _trigrams(name)] for name in names]
    row = np.repeat(np.arange(len(rows)), [len(trigrams) for trigrams in rows])
    column = np.array([trigram for trigrams in rows for trigram in trigrams], np.int64)
    weight = np.log1p(len(names) / np.bincount(column)[column])
    weight /= np.sqrt(np.bincount(row, weight**2))[row]
    return sparse.csr_array((weight, (row, column)), shape=(len(names), len(numbers)))


def _trigrams(name: str) -> list[str]:
    padded = [f" {word.casefold()} " for word in WORD.findall(name)]
    return sorted({word[i : i + 3] for word in padded for i in range(len(word) - 2)})
