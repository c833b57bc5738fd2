"""Links one action log's units to the state log's cases: `fit`, `calibrate` and `apply`, for each way to cut it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinemap.alignment.linking.answers import Answered
from kinemap.alignment.linking.apply import Edges, apply
from kinemap.alignment.linking.calibrate import Test, calibrate
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.fit import fit
from kinemap.alignment.linking.following import followed
from kinemap.alignment.linking.learning import Given
from kinemap.alignment.linking.logs import Units
from kinemap.alignment.linking.model import LinkModel, Trained
from kinemap.alignment.linking.origin import Origin, origin_of
from kinemap.alignment.linking.relation import Relation
from kinemap.alignment.linking.scoring import Sides
from kinemap.core.alignment import CONFIDENT
from kinemap.core.arrays import Bools
from kinemap.core.progress import Progress, portion

TIED = 1e-3  # twins are each this close to an even chance, and neither is merged


@dataclass(frozen=True, eq=False)
class Linked:
    units: Units
    sides: Sides
    model: LinkModel
    edges: Edges
    origin: Origin | None  # if times were compared
    test: Test | None = None  # None if the links were given
    by_order: bool = False  # the first of the weights is that of order, in place of times

    @cached_property
    def merged(self) -> Bools:
        """By edge: it is more likely right than wrong."""
        return self.edges.confidence > 0.5 + TIED

    @cached_property
    def sure_units(self) -> int:
        return int(np.count_nonzero(np.bincount(self.edges.unit[self.edges.confidence >= CONFIDENT])))

    @property
    def trained(self) -> Trained | None:
        if not self.test:
            return None
        if not (self.origin and self.model.timing):
            return Trained(self.model, self.test, len(self.sides.units.kind))
        lag = self.origin.clock.at_knots[0] - self.model.timing.clock.at_knots[0]
        return Trained(self.model, self.test, len(self.sides.units.kind), float(lag), self.origin.noise)

    def explained(self) -> float:
        """How many changes are in sure links: all of a case that has a law case, or those that have an action."""
        partners = np.unique(self.edges.partner[self.edges.confidence >= CONFIDENT])
        return float(self.sides.cases.lengths[partners].sum())


def link_units(
    changes: Events,
    ways: Sequence[Units],
    given: Given,
    answered: Answered,
    rng: np.random.Generator,
    progress: Progress,
) -> Linked | Test | None:
    """The links of the way that explains most. Without any, the test that came closest to showing shared cases."""
    found = [
        _link(changes, units, given, answered, rng, portion(progress, number / len(ways), (number + 1) / len(ways)))
        for number, units in enumerate(ways)
    ]
    linked = [one for one in found if isinstance(one, Linked)]
    if len(ways) > 1:  # a person passes for a case that belongs to several, or for one case of the many it touches
        linked = [one for one in linked if not (one.units.has_cases and one.model.relation.further_cases.any())]
        most = max((one.explained() for one in linked), default=0)
        linked = [one for one in linked if one.explained() >= CONFIDENT * most]
    return linked[0] if linked else next((one for one in found if isinstance(one, Test)), None)


def _link(
    changes: Events, units: Units, given: Given, answered: Answered, rng: np.random.Generator, progress: Progress
) -> Linked | Test | None:
    sides = Sides(changes, units.actions, units.has_cases)
    sides.answers = answered.about(sides, units)
    test = None
    for fitted in fit(sides, given, rng, portion(progress, 0, 0.7)):
        model, test = calibrate(fitted.estimate)
        test = test._replace(is_contradicted=fitted.is_contradicted, is_unconfirmed=fitted.is_unconfirmed)
        if fitted.is_enough and test.is_passed:
            origin = origin_of(fitted.estimate, given.clock_offset is not None)
            return Linked(units, sides, model, apply(model, sides, portion(progress, 0.7, 1)), origin, test)
    if sides.answers.is_certain.any():
        return only_answers(units, sides)
    return test if test and test.is_a_sign else None


def link_as_trained(
    changes: Events,
    units: Units,
    trained: Trained,
    since: float | None,
    answered: Answered,
    rng: np.random.Generator,
    progress: Progress,
) -> Linked:
    """Learns nothing but how the clock went on after `since`, and not even that if it is None."""
    sides = Sides(changes, units.actions, units.has_cases)
    sides.answers = answered.about(sides, units)
    model = trained.model if since is None else followed(trained.model, sides, since, rng)
    origin = Origin(model.timing.clock.moved(trained.lag), trained.noise) if model.timing else None
    return Linked(units, sides, model, apply(model, sides, progress), origin, Test(*trained.test))


def only_answers(units: Units, sides: Sides) -> Linked:
    model = LinkModel(Relation.first_guess(sides.cases, sides.units, sides.single, sides.has_cases))
    return Linked(units, sides, model, apply(model, sides), None)


def with_actions(changes: Events, others: Sequence[Linked]) -> Events:
    """The state log with the sure actions of other logs as further changes, so that a unit can link through those."""
    case, kind, time, kinds = [changes.case], [changes.kind], [changes.time], [*changes.kinds]
    for other in others:
        assert other.origin
        units, sure = other.sides.units, other.edges.confidence >= CONFIDENT
        events = units.events_of(other.edges.unit[sure])
        case.append(other.edges.case[sure].repeat(units.lengths[other.edges.unit[sure]]))
        kind.append(units.kind[events] + len(kinds))
        time.append(other.origin.clock.on_state_clock(units.time[events]))
        kinds += units.kinds
    cases, added = np.concatenate(case), np.concatenate(case[1:])
    order = np.lexsort([np.concatenate(time), cases])
    return replace(
        changes,
        offsets=np.searchsorted(cases[order], np.arange(len(changes) + 1)),
        kind=np.concatenate(kind)[order],
        kinds=kinds,
        time=np.concatenate(time)[order],
        log_event=np.r_[changes.log_event, changes.log_event[changes.offsets[added]]][order],  # for their columns
    )
