"""Which columns of two logs may correspond, judged by their values whatever their headers."""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.linking.comparisons.columns import Comparison, Match
from kinemap.alignment.linking.comparisons.mapped import Labels, MappedValues
from kinemap.alignment.linking.comparisons.mentions import MENTION, MENTIONED
from kinemap.alignment.linking.comparisons.numbers import NUMBERS
from kinemap.alignment.linking.comparisons.text import TEXT
from kinemap.alignment.linking.comparisons.tokens import SharedTokens, filled
from kinemap.alignment.linking.comparisons.values import IDS, VALUES
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import Column
from kinemap.formats.table.arrays import to_arrow

TOKENISERS = {
    "values": VALUES,
    "ids": IDS,
    "numbers": NUMBERS,
    "text": TEXT,
    "mention": MENTION,
    "mentioned": MENTIONED,
}
IN_COMMON = 1000  # values expected in both samples of two equal columns; an overlap of 1% then shows ten
LEAST_OVERLAP = 0.01
MOST_OVERLAPS, MOST_CATEGORIES = 16, 12  # the comparisons by tokens that are tried; the columns a side for tables


class Columns:
    """Makes each comparison once."""

    def __init__(self, changes: Events, actions: Events) -> None:
        self._changes, self._actions = changes, actions
        self._made: dict[tuple[str, str, str], Comparison] = {}
        self._labels = cache(Labels.of)

    def comparison(self, match: Match) -> Comparison:
        if match.key not in self._made:
            changes, actions = self._changes, self._actions
            self._made[match.key] = (
                MappedValues(self._labels(changes, match.state_column), self._labels(actions, match.law_column))
                if match.kind == "mapped"
                else SharedTokens(TOKENISERS[match.kind], match, changes, actions)
            )
        return self._made[match.key]

    def overlapping(self, matched: Sequence[tuple[str, str]], rng: np.random.Generator) -> list[Match]:
        """The comparisons under which two columns share tokens: those that the user `matched`, then the most."""
        sides = self._changes.columns, self._actions.columns
        samples = [{name: _sample(column, rng) for name, column in side.items()} for side in sides]

        @cache
        def tokens(side: int, name: str, kind: str, detail: int) -> pa.Array:
            how = TOKENISERS[kind]
            return pc.unique((how.of_laws if side else how.of_states)(samples[side][name], detail).text)

        def found(state: str, law: str) -> Iterator[tuple[bool, float, Match]]:
            drawn = max(len(samples[s][name]) / len(sides[s][name].values) for s, name in enumerate((state, law)))
            details = {kind: how.detail(samples[0][state], samples[1][law]) for kind, how in TOKENISERS.items()}
            if details["text"] is not None:
                details["values"] = None
            if not (sides[0][state].is_case_id or sides[1][law].is_case_id):
                details["ids"] = None
            equal = 0.0
            for kind, detail in details.items():
                if detail is not None:
                    fewer, more = sorted((tokens(0, state, kind, detail), tokens(1, law, kind, detail)), key=len)
                    shared = pc.is_in(more, fewer).true_count
                    overlap = shared / max(len(fewer), 1) / drawn
                    # A looser reading is tried only if it finds more than equal values do.
                    if shared > 1 and overlap >= LEAST_OVERLAP + equal * (kind in ("ids", "numbers")):
                        yield (state, law) in matched, overlap, Match(kind, state, law, detail)
                    equal = overlap if kind == "values" else equal

        pairs = [pair for pair in self._allowed(matched) if len(samples[0][pair[0]]) and len(samples[1][pair[1]])]
        ranked = sorted((item for pair in pairs for item in found(*pair)), key=lambda item: item[:2], reverse=True)
        return [match for *_, match in ranked[:MOST_OVERLAPS]]

    def mappable(self, matched: Sequence[tuple[str, str]]) -> list[Match]:
        """The pairs of columns whose values recur often enough for a table of them to be learned."""
        states, laws = (
            {*self._categories(side), *(pair[place] for pair in matched)}
            for place, side in enumerate((self._changes, self._actions))
        )
        return [Match("mapped", *pair) for pair in self._allowed(matched) if pair[0] in states and pair[1] in laws]

    def _allowed(self, matched: Sequence[tuple[str, str]]) -> list[tuple[str, str]]:
        """A column that the user has matched goes with no other."""
        states, laws = ({pair[side] for pair in matched} for side in (0, 1))
        every = product(self._changes.columns, self._actions.columns)
        return [pair for pair in every if pair in matched or not (pair[0] in states or pair[1] in laws)]

    def _categories(self, events: Events) -> list[str]:
        """Those with the most values first, as they can say the most."""
        columns = events.columns
        names = [name for name in columns if not columns[name].is_case_id and columns[name].repeats]
        sizes = {name: len(self._labels(events, name).values) for name in names}
        return sorted((name for name in names if 1 < sizes[name] <= len(events) / 2), key=lambda n: -sizes[n])[
            :MOST_CATEGORIES
        ]


def _sample(column: Column, rng: np.random.Generator) -> pa.Array:
    size = min(int(np.sqrt(IN_COMMON * len(column.values))) + 1, len(column.values))
    return filled(column.values.take(to_arrow(rng.choice(len(column.values), size, replace=False)))).text
