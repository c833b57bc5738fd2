"""The cases that once stood where another stands, and how they went on."""

from collections.abc import Sequence

import numpy as np

from kinemap.core import limits
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.index.cells import exact
from kinemap.moments.histories import NONE, Histories, column_named
from kinemap.moments.space import MomentSpace
from kinemap.moments.survival import time_to
from kinemap.query.cases.questions import Question, questions_of
from kinemap.query.cases.serving import ServedCases
from kinemap.query.searchable import unknown_token
from kinemap.v1 import cases_pb2 as pb

DEFAULT_K = 10
MOST_PRECEDENTS = 20_000  # in one reply
COMPARED = 100  # cases on each side; a share then has a standard error of at most 0.05
MOST_PASSED = 200  # open cases, in search of finished ones; any farther are hardly precedents
WIDENING = 4  # of a search that found too few cases


def similar(served: ServedCases, request: pb.SimilarCasesRequest, at: float | None) -> pb.SimilarCasesResponse:
    k = request.k if request.HasField("k") else DEFAULT_K
    limits.within("k", k, 1, limits.NEIGHBOURS)
    limits.at_most("cases × k in one call", len(request.cases) * k, MOST_PRECEDENTS)
    space, log = served.space, served.log
    conditions = [_condition(served, cell) for cell in request.where]
    if request.after and request.after not in served.laws:
        raise unknown_token("law", request.after, log.laws)
    questions, warnings = questions_of(served, request.cases, at)
    reply = pb.SimilarCasesResponse(provenance=served.provenance(None, warnings))
    for question in questions:
        answer = reply.answers.add(case=question.id, state=log.states[question.state], over=question.is_over)
        among = _meeting(space, question.state, conditions) if conditions or request.after else None
        if among is not None and request.after:
            taken, other = _by_next_action(space, among, served.laws[request.after])
            among, others = among[taken], among[other]
            _summarise(space, _nearest_cases(space, question, COMPARED, among, False)[1], answer.after)
            _summarise(space, _nearest_cases(space, question, COMPARED, others, False)[1], answer.rest)
        _describe(served, question, *_nearest_cases(space, question, k, among, True), answer)
    return reply


def _condition(served: ServedCases, cell: pb.ColumnValue) -> tuple[int, int]:
    column = column_named(served.log, cell.column)
    if (name := served.log.columns[column]) in served.log.rounded:
        raise InvalidInput(f"the column {name!r} has too many values to filter by")
    if (value := served.values[column].get(cell.value.strip())) is None:
        raise unknown_token(f"value of {name}", cell.value, served.log.values[column])
    return column, value


def _meeting(space: MomentSpace, state: int, conditions: Sequence[tuple[int, int]]) -> Ints:
    span = space.precedents.span(state)
    position = np.arange(span.start, span.stop)
    for column, value in conditions:
        position = position[space.log.value[space.precedents.row[position], column] == value]
    return position


def _by_next_action(space: MomentSpace, position: Ints, law: int) -> tuple[Bools, Bools]:
    """Those that took it, and those that did not. An open case with no next action yet is neither."""
    log, row = space.log, space.precedents.row[position]
    following = log.next_action[row]
    taken = (following != NONE) & (log.law[following] == law)
    return taken, ~taken & ((following != NONE) | space.is_over[log.case[row]])


def _nearest_cases(
    space: MomentSpace, question: Question, k: int, among: Ints | None, finished_first: bool
) -> tuple[Floats, Ints]:
    """The squared distance and the position of the nearest moment of each of k other cases."""
    precedents, state, query = space.precedents, question.state, question.vector[None]
    size = precedents.count(state) if among is None else len(among)
    if not size:
        return np.zeros(0), np.arange(0)
    vectors, wanted = None if among is None else precedents.vectors[among], k
    while True:
        wanted *= WIDENING
        distances, found = (
            precedents.nearest(state, query, wanted) if vectors is None else exact(query, vectors, wanted)
        )
        position = found[0] if among is None else among[found[0]]
        case = space.case[position]
        seen, first, last = {question.own}, list[int](), list[int]()
        for place, (each, is_over) in enumerate(zip(case.tolist(), space.is_over[case].tolist(), strict=True)):
            if each not in seen:
                seen.add(each)
                (first if is_over or not finished_first else last).append(place)
                if len(first) == k:
                    break
        if len(first) == k or wanted >= size or len(last) >= max(k, MOST_PASSED):
            places = np.array((first + last)[:k], np.intp)
            return distances[0, places], position[places]


def _describe(
    served: ServedCases, question: Question, distance: Floats, position: Ints, answer: pb.SimilarCases
) -> None:
    space, log, case = served.space, served.log, served.space.case[position]
    own_values, own_law, own_origin = _facts(question.log, question.row)
    shared = [
        (at, value, f"{log.columns[at]} = {log.values[at][value]}")
        for at, value in enumerate(own_values)
        if value != NONE
    ]
    shared.sort(key=lambda each: served.value_counts[each[0]].item(each[1]))  # the rarest say the most
    # A few scalars are read faster one by one than through NumPy's indexing.
    for squared, at, each in zip(distance.tolist(), position.tolist(), case.tolist(), strict=True):
        row, time, last = space.precedents.row.item(at), space.precedents.time.item(at), log.last.item(each)
        values, law, origin = _facts(log, row)
        in_common = []
        if law == own_law != NONE and log.laws[law] != answer.state:
            in_common.append(f"last action {log.laws[law]}")
        if origin == own_origin != NONE:
            in_common.append(f"came from {log.states[origin]}")
        in_common += [text for column, value, text in shared if values[column] == value]
        precedent = answer.precedents.add(
            case=log.cases[each],
            step=row - log.offsets.item(each) + 1,
            score=1 / (1 + max(squared, 0) ** 0.5),
            in_common=in_common,
            last_state=log.states[log.state.item(last)],
        )
        if not log.by_steps:
            precedent.time.seconds = int(time // 1)
            precedent.time.nanos = int(time % 1 * 1e3) * 1_000_000
        if (following := log.next_action.item(row)) != NONE:
            precedent.next_law = log.laws[log.law.item(following)]
            precedent.next_law_after = log.time.item(following) - time
        if space.is_over.item(each):
            precedent.ended_after = max(log.time.item(log.entered.item(last)) - time, 0)


def _facts(log: Histories, row: int) -> tuple[list[int], int, int]:
    """A row's values, its case's last action, and the state before its own."""
    return log.value[row].tolist(), log.law.item(log.acted.item(row)), log.origin.item(row)


def _summarise(space: MomentSpace, position: Ints, outcomes: pb.Outcomes) -> None:
    outcomes.cases = len(position)
    if not len(position):
        return
    log, moments, case = space.log, space.precedents.moments.take(position[None]), space.case[position[None]]
    end = np.where(space.is_over[case], log.entered[log.last[case]], NONE)
    masses = time_to(log, moments, end, np.ones(case.shape))
    shares = masses.shares(log.state[end], len(log.states))[0]
    outcomes.last_states.update({log.states[state]: shares[state] for state in np.flatnonzero(shares).tolist()})
    if not np.isnan(median := masses.quantile(0.5)[0]):
        outcomes.median = max(median, 0)
