"""Estimates from weighted precedents whose futures are right-censored. Arrays are questions × precedents."""

from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.parallel import kernel
from kinemap.moments.histories import NONE, Histories, Moments

STAGES = 6  # of a horizon, at each of which censored precedents hand on their weight


class Masses(NamedTuple):
    """A Kaplan-Meier estimate. A row's masses add up to the probability that the event ever comes."""

    order: Ints  # of the precedents, by duration
    duration: Floats  # in that order
    mass: Floats

    def quantile(self, share: float) -> Floats:
        """NaN where the event is less likely than that ever to come."""
        reached = self.mass.cumsum(1) >= share - 1e-9
        return np.where(reached.any(1), self.duration[np.arange(len(reached)), reached.argmax(1)], np.nan)

    def shares(self, kind: Ints, kinds: int) -> Floats:
        """Questions × kinds: the cumulative incidence of each kind of event."""
        rows = np.arange(len(kind))[:, None]
        cells = rows * kinds + np.maximum(kind[rows, self.order], 0)
        return np.bincount(cells.ravel(), self.mass.ravel(), len(kind) * kinds).astype(float).reshape(-1, kinds)


def kaplan_meier(duration: Floats, happened: Bools, weight: Floats) -> Masses:
    """At a tie, events come before censoring."""
    order = np.where(happened, duration, np.nextafter(duration, np.inf)).argsort(1)
    at = np.arange(len(order))[:, None], order
    weight = weight[at]
    at_risk = weight[:, ::-1].cumsum(1)[:, ::-1]
    hazard = weight * happened[at] / np.maximum(at_risk, np.finfo(float).tiny)
    hazard[:, 1:] *= np.cumprod(1 - hazard[:, :-1], 1)
    return Masses(order, duration[at], hazard)


def time_to(log: Histories, moments: Moments, row: Ints, weight: Floats, end: float = np.inf) -> Masses:
    """From each moment to a later row of its case, which is NONE if it has not come. None would show after `end`."""
    happened, follow_up = row != NONE, np.minimum(log.follow_up(moments), end - moments.time)
    return kaplan_meier(np.where(happened, log.time[row] - moments.time, follow_up), happened, weight)


def paths(log: Histories, moments: Moments, horizon: float) -> Ints:
    """Each precedent's state now and at each stage of the horizon; NONE once it is censored."""
    return states_at(log, moments, horizon * np.arange(STAGES + 1) / STAGES)


def states_at(log: Histories, moments: Moments, delays: Floats) -> Ints:
    """Each moment's state after each of these delays, which ascend, on a last axis. NONE where it is censored."""
    row, time = moments.row.ravel().astype(np.int64), moments.time.ravel()
    found = np.empty((len(row), len(delays)), np.int16)
    case = log.case[row]
    _trace(row, time, log.last[case], log.seen_until[case], log.time, log.state, delays, found)
    return found.reshape(*moments.row.shape, len(delays))


def aalen_johansen(path: Ints, chosen: Ints, weight: Floats, states: int) -> Floats:
    """Questions × states: where each question's `chosen` precedents are at the end of their `paths`."""
    shares = np.zeros((len(weight), states))
    _redistribute(path, np.ascontiguousarray(chosen), weight / weight.sum(1, keepdims=True), shares)
    return shares


@kernel
def _trace(
    row: Ints, start: Floats, last: Ints, seen_until: Floats, time: Floats, state: Ints, delays: Floats, found: Ints
) -> None:
    for i in range(len(row)):
        at = row[i]
        for stage, delay in enumerate(delays):
            then = start[i] + delay
            while at < last[i] and time[at + 1] <= then:
                at += 1
            found[i, stage] = state[at] if then <= seen_until[i] else NONE


@kernel
def _redistribute(path: Ints, chosen: Ints, weight: Floats, shares: Floats) -> None:
    """A censored precedent's weight goes to those still seen in its state. If there are none, it stays there."""
    lost, kept = np.zeros(shares.shape[1]), np.zeros(shares.shape[1])
    for question in range(len(weight)):
        own, mass = chosen[question], weight[question]
        for stage in range(STAGES):
            any_lost = False
            for i in range(len(mass)):
                if mass[i] and path[own[i], stage + 1] == NONE:
                    lost[path[own[i], stage]] += mass[i]
                    mass[i], any_lost = 0, True
            if not any_lost:
                continue
            for i in range(len(mass)):
                if mass[i]:
                    kept[path[own[i], stage]] += mass[i]
            for i in range(len(mass)):
                if mass[i]:
                    mass[i] *= 1 + lost[path[own[i], stage]] / kept[path[own[i], stage]]
            for state in range(len(lost)):
                if not kept[state]:
                    shares[question, state] += lost[state]
                lost[state] = kept[state] = 0
        for i in range(len(mass)):
            if mass[i]:
                shares[question, path[own[i], STAGES]] += mass[i]
