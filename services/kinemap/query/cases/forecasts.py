"""Forecasts for a batch of cases, as arrays and as messages."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.parallel import in_parallel, kernel
from kinemap.moments.histories import NONE
from kinemap.query.cases.questions import questions_of
from kinemap.query.cases.serving import ServedCases
from kinemap.query.searchable import unknown_token
from kinemap.v1 import cases_pb2 as pb

BLOCK = 256  # cases, whose precedents then fit the processor's cache
PRECEDENTS = 3
CANDIDATES = 32  # moments, among which they are chosen
QUANTILES = {"low": 0.1, "median": 0.5, "high": 0.9}
ARRIVAL = "probability", *QUANTILES
DECIMALS = 4


@dataclass(frozen=True, eq=False)
class Forecasts:
    """By case. NONE and NaN stand for what one lacks."""

    state: Ints
    then: Floats  # cases × states
    next_law: Ints
    next_law_probability: Floats
    arrival: Floats | None  # cases × ARRIVAL
    precedents: Ints  # cases × PRECEDENTS

    def rows(self, served: ServedCases) -> Iterator[dict[str, Any]]:
        """With the fields of the message Forecast."""
        log = served.log
        arrivals = [None] * len(self.state) if self.arrival is None else self.arrival.tolist()
        columns = self.state, self.then, self.next_law, self.next_law_probability, self.precedents
        for state, then, law, probability, cases, arrival in zip(*(c.tolist() for c in columns), arrivals, strict=True):
            row = {
                "state": log.states[state],
                "then": {name: share for name, share in zip(log.states, then, strict=True) if share},
                "next_law": None if law == NONE else log.laws[law],
                "next_law_probability": probability,
                "precedents": [log.cases[case] for case in cases if case != NONE],
            }
            if arrival:
                row["until"] = {key: None if math.isnan(x) else x for key, x in zip(ARRIVAL, arrival, strict=True)}
            yield row


def forecast(served: ServedCases, request: pb.ForecastCasesRequest, at: float | None) -> pb.ForecastCasesResponse:
    horizon, target = outlook_of(served, request.outlook)
    questions, warnings = questions_of(served, request.cases, at)
    state, vectors, own = map(np.array, zip(*((each.state, each.vector, each.own) for each in questions), strict=True))
    is_over = np.array([each.is_over for each in questions])
    rows = predict(served, state, vectors, own, horizon, target, is_over).rows(served)
    forecasts = [pb.Forecast(case=q.id, over=q.is_over, **row) for q, row in zip(questions, rows, strict=True)]
    return pb.ForecastCasesResponse(
        forecasts=forecasts, horizon=horizon, provenance=served.provenance(horizon, warnings)
    )


def outlook_of(served: ServedCases, outlook: pb.Outlook) -> tuple[float, int]:
    """The horizon, and the state to wait for or NONE."""
    unit, horizons = outlook.WhichOneof("horizon"), served.tuning.horizons
    if unit and (unit == "steps") != served.log.by_steps:
        if served.log.by_steps:
            raise InvalidInput("this log has no times, so give the horizon in steps, as in --within 3")
        raise InvalidInput("this log has times, so give the horizon as a length of time, as in --within 7d")
    horizon = float(getattr(outlook, unit) if unit else horizons[len(horizons) // 2])
    if not 0 < horizon < 1e12:
        raise InvalidInput(f"the horizon must be above 0 and under 10¹² seconds, not {horizon:g}")
    if outlook.until and outlook.until not in served.states:
        raise unknown_token("state", outlook.until, served.log.states)
    return horizon, served.states[outlook.until] if outlook.until else NONE


def predict(
    served: ServedCases, state: Ints, vectors: Floats, own: Ints, horizon: float, target: int, is_over: Bools
) -> Forecasts:
    """A case that is over, or in a state with no precedent, is taken to stay there."""
    space, forecaster, count = served.space, served.forecaster, len(state)
    then, law, probability = np.zeros((count, len(served.log.states))), np.full(count, NONE), np.zeros(count)
    arrival, precedents = np.full((count, len(ARRIVAL)), np.nan), np.full((count, PRECEDENTS), NONE)
    then[np.arange(count), state], arrival[:, 0] = 1, 0

    def fill(rows: Ints) -> None:
        each = int(state[rows[0]])
        sample = forecaster.sample(each, vectors[rows], own[rows])
        then[rows] = forecaster.states_after(each, sample, horizon)
        actions = forecaster.next_actions(each, sample)
        law[rows], probability[rows] = actions.argmax(1), actions.max(1)
        precedents[rows] = _distinct_cases(space.case[sample.position[:, :CANDIDATES]], space.is_over, own[rows])
        if target not in (NONE, each):
            masses = forecaster.time_until(each, sample, target)
            arrival[rows] = np.column_stack([masses.mass.sum(1), *map(masses.quantile, QUANTILES.values())])

    blocks = []
    for each in filter(space.precedents.count, set(state[~is_over].tolist())):
        rows = np.flatnonzero((state == each) & ~is_over)
        blocks += [rows[at : at + BLOCK] for at in range(0, len(rows), BLOCK)]
    if count > BLOCK:
        in_parallel(fill, blocks)
    else:  # too few to repay starting threads
        for rows in blocks:
            fill(rows)
    arrival[state == target] = 1, 0, 0, 0
    probability = probability.round(DECIMALS)
    law[probability == 0] = NONE
    until = None if target == NONE else arrival.round(DECIMALS)
    return Forecasts(state, then.round(DECIMALS), law, probability, until, precedents)


@kernel
def _distinct_cases(case: Ints, is_over: Bools, own: Ints) -> Ints:
    """The first few of each row, with those that are over before the rest."""
    found = np.full((len(own), PRECEDENTS), NONE)
    for question in range(len(own)):
        count = 0
        for wanted in True, False:
            for each in case[question]:
                is_new = count < PRECEDENTS and each != own[question] and is_over[each] == wanted
                for earlier in range(count):
                    is_new &= each != found[question, earlier]
                if is_new:
                    found[question, count], count = each, count + 1
    return found
