"""What an alignment's result says of the links between its logs."""

from collections.abc import Sequence
from itertools import product

import numpy as np
from google.protobuf.timestamp_pb2 import Timestamp

from kinemap.core.alignment import CONFIDENT
from kinemap.core.arrays import Ints
from kinemap.core.durations import DAY
from kinemap.core.enums import enum_number
from kinemap.core.links import UNLINKED, Compared, LinkedLog, Links
from kinemap.core.log import Log
from kinemap.v1 import linking_pb2 as pb
from kinemap.v1.alignment_pb2 import AlignResult

MOST_CLOCK_STEPS = 200  # two a year for a century


def link_fields(states: Log, laws: Log, links: Links | None) -> AlignResult:
    """The fields about cases and clocks, for `AlignResult.MergeFrom`."""
    if links is None:
        return AlignResult(state_cases=len(states), law_cases=len(laws))
    logs = [_log_message(links, number) for number in range(len(links.logs))]
    first = next(log for log in logs if log.basis)
    return AlignResult(
        state_cases=len(states),
        law_cases=sum(log.units for log in logs if log.has_cases),
        linked_cases=links.linked_cases,
        confident_links=_distinct(links.state_case[links.confidence >= CONFIDENT]),
        link_basis=first.basis,
        clock_offset=first.clock_offset if first.HasField("clock_offset") else None,
        clock_drift=first.clock_drift,
        clock_steps=first.clock_steps,
        automatic_changes=_automatic_changes(states, links),
        linked_logs=logs,
    )


def totals_of(result: AlignResult) -> list[int]:
    """Those of its fields that add up over separate cases."""
    return [getattr(message, name) for message, name in _totals(result)]


def with_totals(result: AlignResult, totals: Sequence[int]) -> AlignResult:
    for (message, name), total in zip(_totals(result), totals, strict=True):
        setattr(message, name, total)
    return result


def _totals(result: AlignResult) -> list[tuple[object, str]]:
    of_logs = product(result.linked_logs, ["actions", "units", "linked_units", "confident_units", "confident_cases"])
    whole = "state_cases", "law_cases", "linked_cases", "confident_links", "automatic_changes"
    return [*product([result], whole), *of_logs]


def _log_message(links: Links, number: int) -> pb.LinkedLog:
    log = links.logs[number]
    beyond = links.logs[number + 1].first_event if number + 1 < len(links.logs) else len(links.action_law_case)
    merged = links.merged & (links.log_of(links.action) == number)
    sure, weights = merged & (links.confidence >= CONFIDENT), links.weights[merged].sum(axis=0) / max(merged.sum(), 1)
    spans, rises = np.diff(log.clock_times), np.diff(log.clock_ahead)
    steps = np.flatnonzero((spans == 0) & (rises != 0))[:MOST_CLOCK_STEPS]
    weightiest = sorted(log.comparisons, key=lambda at: (links.comparisons[at].kind == "answer", -weights[at]))
    return pb.LinkedLog(
        name=log.name,
        basis=basis_of([log]),
        has_cases=log.has_cases,
        case_column=log.case_column,
        several_units=log.several_units,
        several_cases=log.several_cases,
        units=_distinct(links.action_law_case[log.first_event : beyond]) if log.has_cases else beyond - log.first_event,
        actions=beyond - log.first_event,
        linked_units=_distinct(links.action[merged]),
        confident_units=_distinct(links.action[sure]),
        confident_cases=_distinct(links.state_case[sure]),
        comparisons=[comparison_of(links.comparisons[at], weights[at]) for at in weightiest],
        clock_offset=log.clock_offset,
        clock_drift=float(DAY * rises[spans > 0].sum() / spans.sum()) if spans.any() else 0,
        clock_steps=[pb.ClockStep(time=timestamp(log.clock_times[i]), seconds=rises[i]) for i in steps],
    )


def basis_of(logs: Sequence[LinkedLog]) -> pb.LinkBasis.ValueType:
    """That of the first log that shares cases."""
    word = next((log.basis for log in logs if log.basis), "")
    basis: pb.LinkBasis.ValueType = enum_number(pb.LinkBasis.DESCRIPTOR, word.replace(" ", "-"))
    return basis


def comparison_of(compared: Compared, weight: float) -> pb.Comparison:
    kind = enum_number(pb.ComparisonKind.DESCRIPTOR, compared.kind)
    return pb.Comparison(kind=kind, state_column=compared.state_column, law_column=compared.law_column, weight=weight)


def timestamp(seconds: float) -> Timestamp | None:
    if np.isnan(seconds):
        return None
    whole, micros = divmod(round(seconds * 1e6), 10**6)
    return Timestamp(seconds=whole, nanos=micros * 1000)


def _distinct(numbers: Ints) -> int:
    return int(np.count_nonzero(np.bincount(numbers)))


def _automatic_changes(states: Log, links: Links) -> int:
    """Neither a case's first state, which it may have had before the export began, nor a repeated one is a change."""
    later = states.followed() + 1
    changes = later[states.tokens[later] != states.tokens[later - 1]]
    return int(np.count_nonzero((links.cause[changes] == UNLINKED) & ~np.isnan(links.cause_confidence[changes])))
