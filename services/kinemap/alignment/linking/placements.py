"""The actions that each case of the state log is merged with, from all the action logs, on the state log's clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.cases import Linked
from kinemap.alignment.linking.causes.paired import Paired
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.logs import Steps
from kinemap.alignment.recovery.types import Hints
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import latest, offsets_of
from kinemap.core.log import Log


class _Actions(NamedTuple):
    case: Ints  # a position in the state log's Events
    action: Ints  # and in the law log
    time: Floats
    confidence: Floats
    moved: Floats  # the seconds by which its reading differs from its clock's usual one


@dataclass(frozen=True, eq=False)
class Placements:
    """As in Links."""

    # The logs with times together, then each without. Their actions have their placements as `log_event`.
    timelines: Sequence[Paired]
    repeated: Ints
    link_confidence: Floats
    reread: Ints
    reread_by: Floats  # seconds added to their times on the state log's clock


def placements_of(
    changes: Events, steps: Steps, logs: Sequence[Linked], states: Log, laws: Log, hints: Hints
) -> Placements:
    parts = [_merged_actions(changes, linked) for linked in logs]
    every = _joined(parts)
    # An action's likeliest case has its own placement, and its further cases have those after the law log's events.
    placement, is_further = every.action.copy(), np.zeros(len(every.action), bool)
    if len(several := np.flatnonzero(np.bincount(every.action)[every.action] > 1)):
        several = several[np.lexsort([-every.confidence[several], every.action[several]])]
        is_further[several[1:]] = np.diff(every.action[several]) == 0
        placement[is_further] = len(laws.tokens) + np.arange(np.count_nonzero(is_further))
    link_confidence = np.full(len(laws.tokens) + np.count_nonzero(is_further), np.nan)
    link_confidence[placement] = every.confidence

    def ask(question: str, law: Ints, step: Ints) -> Bools:
        found: Bools = getattr(hints, question)(
            states.vocabulary, laws.vocabulary, law, steps.source[step], steps.target[step]
        )
        return found

    noise = max((linked.origin.noise for linked in logs if linked.origin), default=0.0)
    share, timed = _linked_share(logs, laws), [number for number, linked in enumerate(logs) if linked.origin]
    own = np.split(placement, np.cumsum([len(part.case) for part in parts[:-1]], dtype=np.int64))

    def timeline(numbers: Sequence[int]) -> Paired:
        actions, places = _joined([parts[at] for at in numbers]), np.concatenate([own[at] for at in numbers])
        order: Ints | slice = slice(None)
        if len(numbers) > 1 or np.any((np.diff(actions.case) == 0) & (np.diff(actions.time) < 0)):
            known = latest(~np.isnan(actions.time))
            order = np.lexsort([actions.time[known], actions.case])  # one with no time stays after the one before it
        lengths = np.bincount(actions.case, minlength=len(changes))
        cases = changes if lengths.all() else changes.take(np.flatnonzero(lengths))
        events = Events(
            offsets_of(lengths[lengths > 0]),
            laws.tokens[actions.action[order]].astype(np.int64),
            laws.vocabulary,
            actions.time[order],
            min((logs[at].sides.units.resolution for at in numbers if at in timed), default=0.001),
            cases.log_case,
            places[order],
        )
        cases = replace(cases if numbers is timed else cases.untimed(), columns={})
        return Paired(cases, events, steps, share, noise, partial(ask, "allow"), partial(ask, "confirm"))

    groups = [timed, *([number] for number in range(len(logs)) if number not in timed)]
    reread, first = np.unique(every.action[every.moved != 0], return_index=True)
    timelines, moved = [timeline(numbers) for numbers in groups if numbers], every.moved[every.moved != 0][first]
    return Placements(timelines, every.action[is_further], link_confidence, reread, moved)


def _joined(parts: Sequence[_Actions]) -> _Actions:
    return parts[0] if len(parts) == 1 else _Actions._make(map(np.concatenate, zip(*parts, strict=True)))


def _linked_share(logs: Sequence[Linked], laws: Log) -> Floats:
    """By law, in logs without cases: the share of its actions that have a case. Idle ones have none there."""
    share: Floats = np.ones(len(laws.vocabulary))
    for linked in logs:
        if not linked.units.has_cases:
            kind = linked.sides.units.kind
            placed = kind[np.unique(linked.edges.unit[linked.merged])]
            counts, placed = (np.bincount(part, minlength=len(share)) for part in (kind, placed))
            share = np.where(counts > 0, (placed + 0.5) / (counts + 0.5), share)
    return share


def _merged_actions(changes: Events, linked: Linked) -> _Actions:
    """In order of case."""
    units, edges = linked.sides.units, linked.edges
    merged = np.flatnonzero(linked.merged)
    merged = merged[np.argsort(edges.case[merged], kind="stable")]
    events, lengths = units.events_of(edges.unit[merged]), units.lengths[edges.unit[merged]]
    case, shown, moved = edges.case[merged].repeat(lengths), units.time[events], np.zeros(len(events))
    time = np.full(len(events), np.nan)
    if linked.origin:
        clock = linked.origin.clock
        time = clock.on_state_clock(shown)
        if len(near := np.flatnonzero(clock.is_near_step(shown))):
            moved[near] = _better_reading(changes, case[near], clock.readings(shown[near])) - time[near]
    return _Actions(case, units.log_event[events], time + moved, edges.confidence[merged].repeat(lengths), moved)


def _better_reading(changes: Events, case: Ints, readings: Floats) -> Floats:
    """The other reading, where that is ten times as close to a change of the action's case."""
    distance = np.empty(readings.shape)
    for action, own in enumerate(case.tolist()):
        times = changes.time[changes.offsets[own] : changes.offsets[own + 1]]
        distance[:, action] = np.fmin.reduce(np.abs(times[:, None] - readings[:, action]))
    return np.asarray(np.where(10 * distance[1] < distance[0], readings[1], readings[0]))
