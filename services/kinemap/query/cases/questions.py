"""The cases that a request asks about, whether they are in the log or come with their events."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinemap.core import limits
from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput, NotFound
from kinemap.core.groups import offsets_of
from kinemap.moments.histories import NONE, Histories, column_named
from kinemap.moments.numbers import as_number
from kinemap.moments.space import present
from kinemap.query.cases.serving import ServedCases
from kinemap.query.searchable import unknown_token
from kinemap.rpc.wire import seconds_of
from kinemap.v1 import cases_pb2 as pb


class Question(NamedTuple):
    id: str
    own: int  # the log's case of that id, or NONE
    log: Histories  # the space's, or that of the request's live cases
    row: int  # its last
    is_over: bool
    vector: Floats

    @property
    def state(self) -> int:
        return int(self.log.state[self.row])


def questions_of(served: ServedCases, cases: Sequence[pb.Case], at: float | None) -> tuple[list[Question], list[str]]:
    """Also warns of what the live cases have and the space does not know."""
    if not cases:
        raise InvalidInput("the request holds no case")
    limits.at_most("the number of cases in one call", len(cases), limits.BATCH)
    live, ignored = [case for case in cases if case.events], dict[str, None]()
    if not live:
        return _logged(served, cases, at), []
    kinds = (
        iter(_logged(served, [case for case in cases if not case.events], at)),
        iter(_live(served, live, at, ignored)),
    )
    warnings = [f"Ignored, as the space does not know them: {', '.join(list(ignored)[:10])}."] if ignored else []
    return [next(kinds[bool(case.events)]) for case in cases], warnings


def _standing(served: ServedCases, cases: Ints, at: float | None) -> tuple[Floats, Sequence[bool]]:
    """The vectors of some of the log's cases, and whether each is over."""
    space = served.space
    if at is None:
        return served.present[cases], space.is_over[cases].tolist()
    moments, is_over = present(space.log, space.patience, cases, np.full(len(cases), at))
    return space.encoder.vectors(space.log, moments), is_over.tolist()


def _logged(served: ServedCases, cases: Sequence[pb.Case], at: float | None) -> list[Question]:
    try:
        numbers = [served.cases[case.id] for case in cases]
    except KeyError as error:
        refusal = unknown_token("case", error.args[0], served.log.cases)
        raise (refusal if at is None else NotFound(f"by that time there was {refusal}")) from None
    log = served.log
    vectors, is_over = _standing(served, np.array(numbers, np.intp), at)
    return [Question(log.cases[n], n, log, log.last[n], is_over[i], vectors[i]) for i, n in enumerate(numbers)]


def _live(served: ServedCases, cases: Sequence[pb.Case], at: float | None, ignored: dict[str, None]) -> list[Question]:
    histories = [_rows(served, case, at, ignored) for case in cases]
    time, state, law, exact, nearest = zip(*(row for rows in histories for row in rows), strict=True)
    shape = len(time), len(served.log.columns)
    log = replace(
        served.log,
        cases=[case.id for case in cases],
        offsets=offsets_of(np.array([len(rows) for rows in histories])),
        seen_until=np.array([rows[-1][0] if at is None else at for rows in histories]),
        time=np.array(time),
        state=np.array(state, np.int32),
        law=np.array(law, np.int32),
        value=np.array(nearest, np.int16).reshape(shape),
    )
    moments, is_over = present(log, served.space.patience, np.arange(len(cases)))
    vectors = served.space.encoder.vectors(log, moments)
    log = replace(log, value=np.array(exact, np.int16).reshape(shape))
    return [
        Question(case.id, served.cases.get(case.id, NONE), log, log.last[i], bool(is_over[i]), vectors[i])
        for i, case in enumerate(cases)
    ]


def _rows(
    served: ServedCases, case: pb.Case, at: float | None, ignored: dict[str, None]
) -> list[tuple[float, int, int, list[int], list[int]]]:
    """Each row's time, state, law and values; and its values again, with the nearest known for a new number."""
    log, rows = served.log, []
    is_one_log = log.states == log.laws
    time, state, exact, nearest = -math.inf, NONE, [NONE] * len(log.columns), [NONE] * len(log.columns)
    for step, event in enumerate(case.events):
        if not log.by_steps and not event.HasField("time"):
            raise InvalidInput("every event of a live case needs a time")
        if (when := float(step) if log.by_steps else seconds_of(event.time)) < time:
            raise InvalidInput("the events of a live case must be in order of time")
        time = when
        if at is not None and time > at:
            break
        name, action = (event.state or event.law,) * 2 if is_one_log else (event.state, event.law)
        if name and (state := served.states.get(name, NONE)) == NONE:
            raise unknown_token("state", name, log.states)
        if action and action not in served.laws:
            ignored[f"the action {action[: limits.NAME_CHARACTERS]!r}"] = None
        for cell in event.columns:
            try:
                column = column_named(log, cell.column)
            except NotFound:
                ignored[f"the column {cell.column[: limits.NAME_CHARACTERS]!r}"] = None
                continue
            if text := cell.value.strip():
                exact[column], nearest[column] = _codes(served, column, text)
        rows.append((time, state, served.laws.get(action, NONE), exact.copy(), nearest.copy()))
    if state == NONE:
        raise InvalidInput("a live case needs an event with a state, and no later than `at`")
    return rows


def _codes(served: ServedCases, column: int, text: str) -> tuple[int, int]:
    code, numbers = served.values[column].get(text, NONE), served.numbers[column]
    if code != NONE or numbers is None or math.isnan(number := as_number(text)):
        return code, code
    return NONE, int(np.nanargmin(np.abs(numbers - number)))
