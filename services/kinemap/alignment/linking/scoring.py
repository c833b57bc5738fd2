"""Two logs side by side, and the match weights of their likely pairs under a model."""

from collections.abc import Sequence
from copy import copy
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.candidates import Blocks, Index
from kinemap.alignment.linking.comparisons.choice import Columns
from kinemap.alignment.linking.comparisons.columns import Match
from kinemap.alignment.linking.comparisons.overlap import Overlaps
from kinemap.alignment.linking.comparisons.times import Compared, Lags, Times
from kinemap.alignment.linking.counts import best_of
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.model import LinkModel
from kinemap.alignment.linking.relation import Prior, Relation
from kinemap.core.alignment import CONFIDENT
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import HOUR

ANSWER = 1e4  # nats, for a link that the user confirms
MISTIMED = 1e-4  # of links, whose times say nothing; a sample is too small to rule out so few
STRONG = np.log(CONFIDENT / (1 - CONFIDENT))  # nats: the odds of a confident link
DECISIVE = 7.0  # nats: a thousand to one
LONGEST_BLOCK, RARE_BLOCK = 1024, 32  # cases that have a token, for it to propose them; and for it to count as rare


class Answers(NamedTuple):
    """What is known of some pairs. Cases are positions in the state log's Events."""

    unit: Ints
    case: Ints
    is_certain: Bools  # or else forbidden


NO_ANSWERS = Answers(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool))


class Sides:
    """A unit is a case of the action log or, if that has none, one action. Single actions are linked to single changes.

    So `cases` are the state log's cases or its changes, and `owner` gives each one's position in `changes`.
    """

    def __init__(self, changes: Events, actions: Events, has_cases: bool) -> None:
        self.changes, self.has_cases, self.has_times = changes, has_cases, changes.has_times and actions.has_times
        self.single = self.has_times and not has_cases
        self.is_coarse = max(changes.resolution, actions.resolution) >= HOUR  # most lags are then within a tick
        self.units = actions if has_cases else actions.one_event_a_case()
        self.cases = changes.with_blanks_filled().one_event_a_case() if self.single else changes
        self.owner = changes.case if self.single else np.arange(len(changes))
        self.columns, self.overlaps = Columns(self.cases, self.units), Overlaps(changes)
        self.answers = NO_ANSWERS
        self._times: Times | None = None
        self._numbers: tuple[Relation, Ints, Ints] | None = None

    def times(self, like: Lags | None = None) -> Times:
        if not self._times or (like and like.laws is not self._times.laws):
            self._times = Times(self.cases, self.units, self.single, like)
        return self._times

    def forget_times(self) -> None:
        """Frees their index, for later work to reuse."""
        self._times = None

    def names_cases(self, match: Match) -> bool:
        """Whether it is a key made of either log's case ids."""
        return match.is_key and any(self.are_ids(match))

    def are_ids(self, match: Match) -> list[bool]:
        """Whether its state column, and its law column, hold the log's case ids."""
        named = (self.cases.columns, match.state_column), (self.units.columns, match.law_column)
        return [name in columns and columns[name].is_case_id for columns, name in named]

    def prior(self, relation: Relation, units: Ints) -> Prior:
        if not self._numbers or self._numbers[0].classes is not relation.classes:
            self._numbers = relation, *Prior.numbers(relation, self.cases, self.units)
        return Prior(relation, self._numbers[1], self._numbers[2][units])


class Pairs(NamedTuple):
    """In order of unit."""

    unit: Ints
    case: Ints
    weights: Floats  # pairs × comparisons: the times, each of the model's matches, and the user's answer

    @classmethod
    def joined(cls, parts: Sequence["Pairs"]) -> "Pairs":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    @property
    def weight(self) -> Floats:
        weight: Floats = self.weights @ np.ones(self.weights.shape[1])
        return weight

    def leading(self, owner: Ints) -> tuple[Bools, Floats]:
        """Whether each pair is its unit's best, or its best with another owner; and how far it is behind the best."""
        weight, units, position = self.weight, self.unit.max(initial=-1) + 1, np.arange(len(self.unit))
        best = best_of(self.unit, weight, units)[self.unit]
        others = np.where(owner[self.case] == owner[self.case[best]], -np.inf, weight)
        return (position == best) | (position == best_of(self.unit, others, units)[self.unit]), weight[best] - weight

    def take(self, pairs: Ints | Bools) -> "Pairs":
        return Pairs(self.unit[pairs], self.case[pairs], self.weights[pairs])


class Scorer:
    def __init__(self, sides: Sides, model: LinkModel) -> None:
        self._sides, self._model = sides, model
        self._times = sides.times(model.timing.lags) if model.timing else None
        self._columns = [sides.columns.comparison(match) for match in model.matches]
        postings = [column.postings for column in self._columns] + ([self._times.index.postings] if self._times else [])
        self._index = Index(postings, len(sides.cases), sides.single)

    def with_units(self, units: Events) -> "Scorer":
        """For a few other units, with the indexes and the rates that it has."""
        other, timing = copy(self), self._model.timing
        other._times = self._times.with_actions(units, timing.lags) if self._times and timing else None
        other._columns = [
            own.with_units(match, units) for own, match in zip(self._columns, self._model.matches, strict=True)
        ]
        return other

    def pairs(self, units: Ints) -> Pairs:
        """The candidates of these units, which are in order and which it numbers from 0."""
        on = self._on(units)
        blocks = [column.blocks(units, LONGEST_BLOCK) for column in self._columns] + ([on.blocks()] if on else [])
        return self._with_times(self._by_columns(units, blocks), on)

    def cascaded(self, units: Ints) -> Pairs:
        """As `pairs`, but a unit that its rare values settle has only its two best cases, and no search by time.

        Its columns must give one case a thousand times the odds of any other, and of all unlisted cases together,
        and its times must agree.
        """
        sides = self._sides
        if not (self._times and self._columns) or sides.single or self._model.relation.further_cases.any():
            return self.pairs(units)
        pairs = self._by_columns(units, [column.blocks(units, RARE_BLOCK) for column in self._columns])
        is_leading, behind = pairs.leading(sides.owner)
        is_clear = (behind == 0) & (pairs.weight > np.log(len(sides.cases)) + DECISIVE)
        is_clear &= np.bincount(pairs.unit[behind < DECISIVE], minlength=len(units))[pairs.unit] == 1
        kept = is_leading & np.isin(pairs.unit, pairs.unit[is_clear], kind="table")
        pairs = self._with_times(pairs.take(kept), self._on(units))
        is_settled = np.zeros(len(units), bool)
        is_settled[pairs.unit[is_clear[kept] & (pairs.weights[:, 0] > 0)]] = True
        if is_settled.all():
            return pairs
        rest = self.pairs(units[~is_settled])
        rest = rest._replace(unit=np.flatnonzero(~is_settled)[rest.unit])
        pairs = Pairs.joined([pairs.take(is_settled[pairs.unit]), rest])
        return pairs.take(np.argsort(pairs.unit, kind="stable"))

    def _on(self, units: Ints) -> Compared | None:
        timing = self._model.timing
        return self._times.on(units, timing.lags, timing.clock) if self._times and timing else None

    def _by_columns(self, units: Ints, blocks: Sequence[Blocks]) -> Pairs:
        """The candidates that these blocks propose, with every weight but that of times."""
        unit, case = self._index.candidates(blocks, len(units))
        answered, size = self._answered(units), len(self._sides.cases)
        if len(answered.unit):
            keys, is_certain = answered.unit * size + answered.case, answered.is_certain
            listed = np.setdiff1d(np.r_[unit * size + case, keys], keys[~is_certain])
            unit, case = np.divmod(listed, size)
        weights = np.zeros((len(unit), 2 + len(self._columns)), np.float32)
        if len(answered.unit):
            weights[:, -1] = ANSWER * np.isin(listed, keys)
        gross: list[Floats] = []
        for match, column in zip(self._model.matches, self._columns, strict=True):
            gross.append(match.weights[column.levels(match, units[unit], case)])
            weights[:, len(gross)] = match.net(gross[-1], gross[:-1])
        return Pairs(unit, case, weights)

    def _with_times(self, pairs: Pairs, on: Compared | None) -> Pairs:
        if on:
            weight = on.weights(pairs.unit, pairs.case) + self._model.bias[on.size[pairs.unit]]
            pairs.weights[:, 0] = np.logaddexp(weight, np.log(MISTIMED)) if self._columns else weight
        return pairs

    def _answered(self, units: Ints) -> Answers:
        """In the numbers of `pairs`."""
        sides, answers = self._sides, self._sides.answers
        if not len(answers.unit):
            return answers
        own = np.isin(answers.unit, units)
        unit, case, is_certain = answers.unit[own], answers.case[own], answers.is_certain[own]
        if not sides.single:
            return Answers(np.searchsorted(units, unit), case, is_certain)
        changes = sides.changes.lengths[case]
        return Answers(
            np.searchsorted(units, unit).repeat(changes), sides.changes.events_of(case), is_certain.repeat(changes)
        )
