"""The prior over assignments: how many units belong to some case, and how many partners each side has.

The units of a case are a hurdle Poisson count: it has any with probability π, and then a Poisson number at the rate ν,
given that there is one. ν = 0 allows one at most. The cases of a unit are another such count.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from kinemap.alignment.linking.assignment import Posterior, Side, occupied, posterior_of
from kinemap.alignment.linking.counts import totals
from kinemap.alignment.linking.events import Events
from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import numbered, ranges

MOST_GROUPS, MOST_CLASSES = 39, 63  # the rarer ones are pooled
LEAST_RATE = 1e-3  # of further partners, where any are allowed
FIRST_RATE = 0.5
NEIGHBOURS = (
    32  # cases in order of time: few beside a stretch of the sample, and enough to show whether they are in one
)
_RATES = np.geomspace(LEAST_RATE, 1e4, 200)


@dataclass(frozen=True, eq=False)
class Relation:
    """A case's class is its last transition. Single actions are grouped by law, with room for each at a change."""

    groups: Sequence[str]
    classes: Sequence[str]
    linked: Floats  # by group: the share of its units that belong to a case
    filled: Floats  # by group: the cases that have a unit of it, for each such unit
    lift: (
        Floats  # groups × classes: how much more often than others its cases have one. It holds for any mix of classes
    )
    further_units: Floats  # groups × classes: ν
    further_cases: Floats  # by group

    @classmethod
    def first_guess(cls, cases: Events, units: Events, single: bool, has_cases: bool) -> Self:
        """Half of the smaller side has a partner."""
        groups, classes = units.commonest(MOST_GROUPS) * single, cases.commonest(MOST_CLASSES)
        lift = np.ones((len(groups) + 1, len(classes) + 1))
        share = np.full(len(lift), min(1, len(cases) / len(units)) / 2)
        further = np.full(lift.shape, 0.0 if has_cases else FIRST_RATE), np.zeros(len(lift))
        return cls(groups, classes, share, share, lift, *further)


class Prior:
    """A relation, applied to all the cases and some of the units. Pairs number those units from 0."""

    def __init__(self, relation: Relation, case_class: Ints, group: Ints) -> None:
        self.relation, self._class, self._group = relation, case_class, group
        self._units = np.bincount(group, minlength=len(relation.linked))
        self._cases = np.bincount(case_class, minlength=relation.lift.shape[1])
        mix = relation.lift * (self._cases + 1e-9)
        self._filled = mix * (relation.filled / mix.sum(axis=1))[:, None]
        filled = np.minimum(self._filled * self._units[:, None], self._cases) + 1e-9
        first = filled / (self._cases - filled + 1) * _lone_share(relation.further_units)
        linked = relation.linked * self._units + 1e-9
        self._log_odds = np.log(first * (_lone_share(relation.further_cases) / (self._units - linked + 1))[:, None])
        empty = 1 - filled / (self._cases + 1)
        self._crowding = np.where(
            relation.further_units > 0, np.log(empty + (1 - empty) * relation.further_units / first), 0
        )
        self._further_units = relation.further_units / first
        self._further_cases = np.expm1(relation.further_cases) * (self._units - linked + 1) / linked

    @staticmethod
    def numbers(relation: Relation, cases: Events, units: Events) -> tuple[Ints, Ints]:
        """The class of each case, and the group of each unit."""
        return _classes(cases, relation.classes), units.numbered(relation.groups)[units.offsets[:-1]]

    def log_odds(self, unit: Ints, case: Ints) -> Floats:
        """That a unit and a case are partners, against neither having one."""
        return np.asarray(self._log_odds[self._group[unit], self._class[case]])

    def log_odds_of_joining(self, unit: Ints, case: Ints) -> Floats:
        """The same for one more unit, where a case may have several and so may have some already."""
        return np.asarray((self._log_odds + self._crowding)[self._group[unit], self._class[case]])

    def posterior(self, unit: Ints, case: Ints, weight: Floats) -> Posterior:
        return posterior_of(*self._sides(unit, case), weight + self.log_odds(unit, case))

    def log_chance(self, unit: Ints, case: Ints) -> Floats:
        """That a unit which belongs to some case belongs to this one."""
        return self.log_chance_in(self._group[unit], case)

    def log_chance_in(self, group: Ints | int, case: Ints) -> Floats:
        """The same for any unit of a group."""
        return np.asarray(self._log_chance[group, self._class[case]])

    @cached_property
    def _log_chance(self) -> Floats:
        units = self._filled * _mean(self.relation.further_units)
        return np.asarray(np.log(units / units.sum(axis=1, keepdims=True) / self._cases.clip(1)))

    def likelihood(self, unit: Ints, case: Ints, weight: Floats) -> float:
        """The log of the ratio to no unit having a case, with each unit taken on its own."""
        linked = self.relation.linked[self._group]
        total = np.log1p(-linked)
        np.logaddexp.at(total, unit, weight + self.log_chance(unit, case) + np.log(linked)[unit])
        return float(total.sum())

    def estimated(self, unit: Ints, case: Ints, posterior: Posterior) -> Relation:
        """The M step."""
        relation, (rows, columns) = self.relation, self._sides(unit, case)
        has_case, has_unit = occupied(rows, posterior.on_row), occupied(columns, posterior.on_column)
        cell = self._group[unit] * len(self._cases) + self._class[case]
        of_column = np.zeros(len(has_unit), np.int64)
        of_column[columns.of] = cell
        filled = totals(of_column, has_unit, relation.lift.size).reshape(relation.lift.shape)
        linked = totals(self._group[: len(has_case)], has_case, len(self._units))
        # Further partners with diffuse probabilities cannot be told from the background, so only probable ones count.
        probable = np.flatnonzero(posterior.probability > 0.5)
        links, rooms = (
            np.bincount(cells, minlength=filled.size).reshape(filled.shape)
            for cells in (cell[probable], of_column[np.unique(columns.of[probable])])
        )
        further_units = _rate(links, rooms) if relation.groups else _rate(links.sum(), rooms.sum())
        units = np.bincount(self._group[np.unique(unit[probable])], minlength=len(self._units))
        return replace(
            relation,
            linked=(linked + 0.5) / (self._units + 1),
            filled=(filled.sum(axis=1) + 0.5) / (self._units + 1),
            lift=self._lift(filled, has_unit),
            further_units=further_units * (relation.further_units > 0),
            further_cases=_rate(links.sum(axis=1), units) * (relation.further_cases > 0),
        )

    def _lift(self, filled: Floats, has_unit: Floats) -> Floats:
        """Observed over expected, shrunk towards 1.

        A sample of units reaches only the cases of its own time, and open cases all lie at the end of a log. So a case
        is expected to have a unit as often as its neighbours do, and a class that is missed is as likely as any.
        """
        if self.relation.groups:
            share = (self._cases + 1e-9) / self._cases.sum()
            return np.asarray((filled / share + 1) / (filled.sum(axis=1, keepdims=True) + 1))
        blocks = np.add.reduceat(has_unit, np.arange(0, len(has_unit), NEIGHBOURS))
        first = np.flatnonzero(blocks) * NEIGHBOURS
        sizes = (len(self._class) - first).clip(max=NEIGHBOURS)
        rate = np.repeat(blocks[blocks > 0] / sizes, sizes)
        return np.asarray((filled + 1) / (totals(self._class[ranges(first, sizes)], rate, len(self._cases)) + 1))

    def _sides(self, unit: Ints, case: Ints) -> tuple[Side, Side]:
        group = self._group[unit]
        further_units = self._further_units[group, self._class[case]]
        return Side(unit, self._further_cases[group]), Side(self.rooms(unit, case), further_units)

    def rooms(self, unit: Ints, case: Ints) -> Ints:
        """By pair: the place that its unit would take, as a case has one for each group."""
        return numbered(case * len(self._units) + self._group[unit])[1] if self.relation.groups else case


def _classes(cases: Events, names: Sequence[str]) -> Ints:
    return cases.numbered(names)[cases.offsets[1:] - 1]


def _lone_share(rate: Floats) -> Floats:
    """The probability of one partner, given any."""
    rate = np.clip(rate, 1e-12, 500)
    return np.asarray(rate / np.expm1(rate))


def _mean(rate: Floats) -> Floats:
    """The number of partners, given any."""
    rate = rate.clip(1e-12)
    return -rate / np.expm1(-rate)


def _rate(links: Ints, partnered: Ints) -> Floats:
    return np.asarray(np.interp(1 + (links - partnered + 0.5) / (partnered + 5), _mean(_RATES), _RATES))
