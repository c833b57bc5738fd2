"""Values that go together though they differ, as a login goes with a full name: a learned table of P(law | state)."""

from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.linking.candidates import Blocks
from kinemap.alignment.linking.comparisons.columns import LEVELS, MISSING, NOTHING_SHARED, Match
from kinemap.alignment.linking.counts import totals
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import BLANK
from kinemap.core.arrays import Floats, Ints
from kinemap.formats.table.arrays import text_array, to_arrow, to_numpy

LEAST_NATS = -3  # of the level that shows least agreement; each further level is one nat more
LEAST_COUNT = 0.05  # of a row of the table that is kept


class Labels(NamedTuple):
    """Each case's first value in a column."""

    values: pa.Array  # distinct
    code: Ints

    @classmethod
    def of(cls, events: Events, name: str) -> "Labels":
        column, code = events.columns[name], np.full(len(events), BLANK)
        held = np.flatnonzero((cells := column.code[events.log_event]) != BLANK)[::-1]
        code[events.case[held]] = cells[held]
        coded = pc.utf8_trim_whitespace(column.values.take(to_arrow(code[code != BLANK]))).dictionary_encode()
        code[code != BLANK] = to_numpy(coded.indices, np.int32)
        return cls(coded.dictionary, code)

    def codes_of(self, names: list[str]) -> Ints:
        values = pa.concat_arrays([self.values, text_array(names).cast(self.values.type)]).dictionary_encode()
        code = to_numpy(values.indices, np.int64)[len(self.values) :]
        return np.where(code < len(self.values), code, BLANK)


class MappedValues:
    postings = np.empty(0, np.int64)

    def __init__(self, cases: Labels, units: Labels) -> None:
        self._cases, self._units, self._size = cases, units, len(units.values) + 1
        self._tables: dict[Match, tuple[Ints, Floats]] = {}

    def blocks(self, units: Ints, longest: int) -> Blocks:
        return Blocks(self.postings, self.postings, self.postings, np.empty(0))

    def with_units(self, match: Match, units: Events) -> "MappedValues":
        own, other = Labels.of(units, match.law_column), copy(self)
        codes = [*(self._codes.get(value, BLANK) for value in own.values.to_pylist()), BLANK]
        other._units = self._units._replace(code=np.array(codes)[own.code])
        return other

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {value: code for code, value in enumerate(self._units.values.to_pylist())}

    def levels(self, match: Match, unit: Ints, case: Ints) -> Ints:
        """The pair may be among those counted, so every count is discounted by 1."""
        if not (table := self._tables.get(match)):  # which another thread may clear
            state, law = self._cases.codes_of([*match.state_values]), self._units.codes_of([*match.law_values])
            order = np.argsort(keys := (state - BLANK) * self._size + law - BLANK)
            self._tables.clear()
            self._tables[match] = table = keys[order], match.counts[order]
        return self._levels(*table, self._keys(unit, case), 1.0)

    def learned(self, match: Match, unit: Ints, case: Ints, posterior: Floats) -> tuple[Match, Ints]:
        """A case counts once for a pair of values, however many of its units have it."""
        wanted = self._keys(unit, case)
        groups, group = np.unique(case * self._size + wanted % self._size, return_inverse=True)
        own, group_key = totals(group, posterior).clip(max=1), np.empty(len(groups), np.int64)
        group_key[group] = wanted
        keys, row = np.unique(group_key, return_inverse=True)
        counts, (state, law) = totals(row, own), np.divmod(keys, self._size)
        kept = (counts >= LEAST_COUNT) & (state > 0) & (law > 0)
        sides = (self._cases, state), (self._units, law)
        names = [side.values.take(to_arrow(code[kept] - 1)).to_pylist() for side, code in sides]
        match = replace(match, state_values=names[0], law_values=names[1], counts=counts[kept])
        return match, self._levels(keys[kept], counts[kept], wanted, own[group])

    def _keys(self, unit: Ints, case: Ints) -> Ints:
        return (self._cases.code[case] - BLANK) * self._size + self._units.code[unit] - BLANK

    def _levels(self, keys: Ints, counts: Floats, wanted: Ints, own: Floats | float) -> Ints:
        at, (state, law) = np.searchsorted(keys, wanted), np.divmod(wanted, self._size)
        together = np.where(np.append(keys, -1)[at] == wanted, np.append(counts, 0)[at], 0)
        own = np.minimum(own, together)
        of_state = totals(keys // self._size, counts, len(self._cases.values) + 1)[state] - own
        of_law = totals(keys % self._size, counts, self._size)[law] - own
        ratio = ((together - own) * counts.sum() / of_law.clip(LEAST_COUNT) + 1) / (of_state + 1)
        level = NOTHING_SHARED + (np.floor(np.log(ratio) + 0.5) - LEAST_NATS).clip(0, LEVELS - 2).astype(np.int64)
        # A value that one case alone has says nothing, of that case or of its rivals.
        return np.where((state > 0) & (law > 0) & (of_law + own > 1.5), level, MISSING)
