"""Compares two columns by the tokens that they share, each weighted by its rarity."""

from collections import defaultdict
from collections.abc import Callable
from copy import copy
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.linking.candidates import Blocks
from kinemap.alignment.linking.comparisons.columns import LEVELS, MISSING, NOTHING_SHARED, Match
from kinemap.alignment.linking.counts import totals
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import BLANK, Column
from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import distinct, offsets_of, ranges
from kinemap.core.parallel import kernel, together
from kinemap.formats.table.arrays import to_arrow, to_numpy

NATS_A_LEVEL = 1.25  # so that the last level is a token of one case in 100,000
RARITY = np.r_[0, -1, NATS_A_LEVEL * (np.arange(LEVELS - 2) + 0.5)]  # by level: its weight before any is learned
DRAWS = 5000  # of the pairs that share a token


class Tokens(NamedTuple):
    value: Ints  # the position of the value that each token is from, in ascending order
    text: pa.Array


class Tokeniser(NamedTuple):
    """One way in which two columns can correspond. `detail` is None if a sample of their values rules it out."""

    of_states: Callable[[pa.Array, int], Tokens]
    of_laws: Callable[[pa.Array, int], Tokens]
    detail: Callable[[pa.Array, pa.Array], int | None]
    by_cosine: bool = False
    # If `of_laws` goes by a whole column: makes one that reads a few live values as it read that column.
    like: Callable[[pa.Array], Callable[[pa.Array, int], Tokens]] | None = None


def filled(texts: pa.Array, value: Ints | None = None) -> Tokens:
    kept = np.flatnonzero(to_numpy(pc.binary_length(texts), np.int64))
    return Tokens(kept if value is None else value[kept], texts.take(to_arrow(kept)).cast(pa.large_string()))


class Agreeing(NamedTuple):
    """A sample of all the pairs that share a token."""

    unit: Ints
    case: Ints
    level: Ints
    weight: Floats  # the number of pairs that each stands for


class _Sets(NamedTuple):
    """The distinct tokens of each case, in order."""

    offsets: Ints
    case: Ints
    token: Ints
    norm: Floats = np.empty(0)  # by case: the length of its vector of rarities

    def tokens_of(self, cases: Ints) -> tuple[Ints, Ints]:
        """Each token of these cases, after the position of its case among them."""
        start = self.offsets[cases]
        sizes = self.offsets[cases + 1] - start
        return np.repeat(np.arange(len(cases)), sizes), self.token[ranges(start, sizes)]


class SharedTokens:
    def __init__(self, how: Tokeniser, match: Match, changes: Events, actions: Events) -> None:
        columns = changes.column(match.state_column), actions.column(match.law_column)
        ours, theirs = together(
            lambda: how.of_states(columns[0].values, match.detail), lambda: how.of_laws(columns[1].values, match.detail)
        )
        coded = pa.concat_arrays([ours.text, theirs.text]).dictionary_encode()
        codes, self._size = to_numpy(coded.indices, np.int32), len(coded.dictionary) + 1  # the last is any other
        self._how, self._texts, self._law_values = how, coded.dictionary, columns[1].values
        self._cases, self._units = together(
            lambda: _sets(changes, columns[0], ours.value, codes[: len(ours.value)], self._size),
            lambda: _sets(actions, columns[1], theirs.value, codes[len(ours.value) :], self._size),
        )
        self._holders = np.bincount(self._cases.token, minlength=self._size)
        # A token is as common as in the log that has it more often. A few actions cannot show that it is common.
        of_units = np.bincount(self._units.token, None, self._size) / max(len(actions), len(changes))
        share = np.maximum(self._holders / len(changes), of_units)
        rarity = -np.log(share.clip(1 / max(len(actions), len(changes))))
        self._terms = np.column_stack([rarity, rarity**2, 1 / self._holders.clip(1)])
        self._among_cases: Floats | None = None
        self._namesakes: dict[bool, Ints] = {}
        self._by_cosine = how.by_cosine
        self._cases, self._units = (
            side._replace(norm=np.sqrt(totals(side.case, rarity[side.token] ** 2, len(side.offsets) - 1)) + 1e-9)
            for side in (self._cases, self._units)
        )

    @cached_property
    def postings(self) -> Ints:
        cases = len(self._cases.offsets)
        postings: Ints = np.sort(self._cases.token * cases + self._cases.case) % cases
        return postings

    @cached_property
    def _starts(self) -> Ints:
        return offsets_of(self._holders)

    def blocks(self, units: Ints, longest: int) -> Blocks:
        unit, token = self._units.tokens_of(units)
        rare = self._holders[token] <= longest
        return Blocks(unit[rare], self._starts[token[rare]], self._starts[token[rare] + 1], np.ones(rare.sum()))

    def with_units(self, match: Match, units: Events) -> "SharedTokens":
        column = units.column(match.law_column)
        value, texts = self._of_live(column.values, match.detail)
        unseen = defaultdict[str, int](count(self._size).__next__)
        codes = [self._codes[text] if text in self._codes else unseen[text] for text in texts.to_pylist()]
        sets = _sets(units, column, value, np.array(codes, np.int64), self._size + len(unseen))
        token = sets.token.clip(max=self._size - 1)
        other = copy(self)
        other._starts, norm = self._starts, np.sqrt(totals(sets.case, self._terms[token, 1], len(units))) + 1e-9
        other._units, other._namesakes = sets._replace(token=token, norm=norm), {}
        return other

    @cached_property
    def _of_live(self) -> Callable[[pa.Array, int], Tokens]:
        return self._how.like(self._law_values) if self._how.like else self._how.of_laws

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {text: code for code, text in enumerate(self._texts.to_pylist())}

    def agreeing(self, units: Ints, rng: np.random.Generator, draws: int = DRAWS) -> Agreeing:
        return self._sampled(self._units, units, draws, rng)

    def among_cases(self, owner: Ints, rng: np.random.Generator) -> Floats:
        """By level: the share of the pairs of different state cases, which are surely no links."""
        if self._among_cases is None:
            pairs, known = self.agreeing_cases(owner, rng), int(np.count_nonzero(np.diff(self._cases.offsets)))
            self._among_cases = totals(pairs.level, pairs.weight, LEVELS) / max(known, 1) ** 2
        return self._among_cases

    def agreeing_cases(self, owner: Ints, rng: np.random.Generator) -> Agreeing:
        """Of the state log with its own other cases."""
        pairs = self._sampled(self._cases, np.arange(len(owner)), 10 * DRAWS, rng)
        return Agreeing._make(part[owner[pairs.unit] != owner[pairs.case]] for part in pairs)

    def namesakes(self, owner: Ints, or_unit: bool) -> Ints:
        """Sorted `unit * len(owner) + owner` of the pairs that share a token which names an owner, `or_unit`.

        A token names an owner if no other has it, and most owners have such a token. Owners that have only a
        placeholder, a token that most cases share, are not counted.
        """
        if or_unit not in self._namesakes:
            cases = self._cases._replace(case=owner[self._cases.case])
            unit, case = _namesakes(cases, self._units, self._size)
            if or_unit:
                case, unit = np.hstack([(case, unit), _namesakes(self._units, cases, self._size)])
            self._namesakes[or_unit] = distinct(unit * len(owner) + case)
        return self._namesakes[or_unit]

    def levels(self, match: Match, unit: Ints, case: Ints) -> Ints:
        return self._compared(self._units, unit, case)[0]

    def learned(self, match: Match, unit: Ints, case: Ints, posterior: Floats) -> tuple[Match, Ints]:
        return match, self.levels(match, unit, case)

    def _sampled(self, side: _Sets, units: Ints, draws: int, rng: np.random.Generator) -> Agreeing:
        """Importance sampling: draws a token of a unit, and then a case that has it."""
        unit, token = side.tokens_of(units)
        held = np.flatnonzero(self._holders[token])
        drawn = rng.choice(held, draws if len(held) else 0)
        case = self.postings[rng.integers(self._starts[token[drawn]], self._starts[token[drawn] + 1])]
        level, chance = self._compared(side, units[unit[drawn]], case)
        return Agreeing(unit[drawn], case, level, len(held) / draws / chance)

    def _compared(self, side: _Sets, unit: Ints, case: Ints) -> tuple[Ints, Floats]:
        """The level is the rarity of what is shared, times the cosine for text. Also Σ 1 / holders over it."""
        sums = np.zeros((len(unit), 3))
        _sum_shared(side, self._cases, self._terms, unit, case, sums)
        rarity, squares, chance = sums.T
        found = (rarity / NATS_A_LEVEL).clip(max=LEVELS - 2)
        if self._by_cosine:
            found *= squares / self._cases.norm[case] / side.norm[unit]
        return np.where(rarity < 0, MISSING, NOTHING_SHARED + np.ceil(found).astype(np.int64)), chance


@kernel
def _sum_shared(units: _Sets, cases: _Sets, terms: Floats, unit: Ints, case: Ints, sums: Floats) -> None:
    """By pair: the sum of each term over the shared tokens. The first is -1 if a side has no token."""
    for pair in range(len(unit)):
        low, end = cases.offsets[case[pair]], cases.offsets[case[pair] + 1]
        first, beyond = units.offsets[unit[pair]], units.offsets[unit[pair] + 1]
        sums[pair, 0] = -1 if low == end or first == beyond else 0
        for entry in range(first, beyond):
            token, high = units.token[entry], end
            while low < high:  # binary search, from the last token's place
                middle = (low + high) >> 1
                low, high = (middle + 1, high) if cases.token[middle] < token else (low, middle)
            if low < end and cases.token[low] == token:
                for term in range(terms.shape[1]):
                    sums[pair, term] += terms[token, term]


def _sets(events: Events, column: Column, value: Ints, token: Ints, size: int) -> _Sets:
    code, values = column.code[events.log_event].astype(np.int64), len(column.values)
    held = np.flatnonzero((code != BLANK) & (events.opens | (np.diff(code, prepend=BLANK) != 0)))
    case, code = np.divmod(distinct(events.case[held] * values + code[held]), values)
    counts = np.bincount(value, minlength=values)
    keys = np.repeat(case, counts[code]) * size + token[ranges(offsets_of(counts)[code], counts[code])]
    case, token = np.divmod(distinct(keys), size)
    return _Sets(offsets_of(np.bincount(case, minlength=len(events))), case, token)


def _namesakes(named: _Sets, others: _Sets, tokens: int) -> tuple[Ints, Ints]:
    holder = np.full(tokens, -1)
    holder[named.token] = named.case
    holder[named.token[holder[named.token] != named.case]] = -1
    own = holder[others.token]
    is_placeholder = 2 * np.bincount(named.token) > len(named.offsets)
    filled_in = distinct(named.case[~is_placeholder[named.token]])
    is_named = (own >= 0) & (2 * len(distinct(holder)) >= len(filled_in))
    return others.case[is_named], own[is_named]
