"""Links actions as they happen, to the cases that an alignment has."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.apply import look_alikes
from kinemap.alignment.linking.counts import totals
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import BLANK, Column, parts_of
from kinemap.alignment.linking.model import LinkModel
from kinemap.alignment.linking.scoring import Scorer, Sides
from kinemap.core.arrays import Floats, Ints
from kinemap.formats.table.arrays import text_array


class Action(NamedTuple):
    law: str
    time: float  # NaN if unknown
    cells: Mapping[str, str]  # by column, that of its case's id among them


class LiveLinker:
    """For one action log. `taken` has, by case of the state log, the probability that it has a unit of that log."""

    def __init__(self, model: LinkModel, sides: Sides, taken: Floats) -> None:
        if timing := model.timing:  # the state log may go further than the actions did
            clock = timing.clock.carried_to(*(sides.changes.span + timing.clock.at_knots[[0, -1]]))
            model = replace(model, timing=replace(timing, clock=clock))
        self._model, self._sides, self._scorer = model, sides, Scorer(sides, model)
        self._prior, self._only = sides.prior(model.relation, np.arange(len(sides.units))), np.zeros(1, np.int64)
        self._groups = {law: number for number, law in enumerate(model.relation.groups)}
        self._case = sides.changes.log_case[sides.owner]
        is_exclusive = sides.has_cases and not model.relation.further_units.any()
        self._free = 1 - taken[self._case] * is_exclusive
        stored = sides.units.columns
        names = (name for match in model.matches for name in parts_of(match.law_column, stored))
        self.columns = {name: stored[name].is_case_id for name in names}

    def cases(self, actions: Sequence[Action], forbidden: Sequence[int]) -> tuple[Ints, Floats]:
        """The likely cases of one unit and their probabilities, the likeliest first.

        The odds are even that it has a stored case at all, since its own may be newer than the last export.
        """
        pairs = self._scorer.with_units(self._events(actions)).pairs(self._only)
        if forbidden:
            pairs = pairs.take(~np.isin(self._case[pairs.case], forbidden))
        group = self._groups.get(actions[0].law, len(self._groups))
        share = pairs.weight + self._prior.log_chance_in(group, pairs.case)
        most = share.max(initial=0)
        odds = np.exp(share - most) * self._free[pairs.case]
        probability = odds / (np.exp(-most) + odds.sum()) * (1 - look_alikes(self._model, self._sides, pairs, share))
        cases, owner = np.unique(self._case[pairs.case], return_inverse=True)
        order = np.argsort(-(confidence := totals(owner, probability)), kind="stable")
        return cases[order], confidence[order]

    def _events(self, actions: Sequence[Action]) -> Events:
        stored, every = self._sides.units, np.arange(len(actions))
        actions = [actions[at] for at in np.argsort([action.time for action in actions], kind="stable")]
        columns = {}
        for name, is_id in self.columns.items():
            cells = [action.cells.get(name, "") for action in actions]
            columns[name] = Column(text_array(cells), np.where(list(map(bool, cells)), every, BLANK), is_id)
        return replace(
            stored,
            offsets=np.array([0, len(actions)]),
            kind=every,
            kinds=[action.law for action in actions],
            time=np.array([action.time for action in actions]) + stored.resolution / 2,
            log_case=self._only,
            log_event=every,
            columns=columns,
        )
