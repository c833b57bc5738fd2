"""The replies of AnalysisService."""

import re
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import groupby, islice
from operator import itemgetter

import numpy as np
import pyarrow as pa

from kinemap.analysis import waits
from kinemap.analysis.samples import Sample, cohorts_of, matched, split
from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.core.parallel import together
from kinemap.rpc.wire import seconds_of, verdict_message
from kinemap.store.store import Store
from kinemap.traces.reading import TraceReader
from kinemap.traces.traces import NONE, Traces
from kinemap.v1 import analysis_pb2 as pb

ACTORS = 3
ACTOR_HEADING = re.compile(
    r"law:(?:org:)?(?:agent|actor|user|resource|author|operator|(?:changed|created|updated|performed)[ _]?by)"
    r"(?:[ _.]?(?:name|id))?",
    re.IGNORECASE,
)


def waits_reply(store: Store, request: pb.GetWaitsRequest) -> pb.GetWaitsResponse:
    reader, by = TraceReader(store, request.run), request.by
    who = request.who if request.HasField("who") else next(filter(ACTOR_HEADING.fullmatch, reader.headings), "")
    traces = reader.read(filter(None, [by, who]))
    if by:
        limits.at_most(f"the number of values in {by!r}", len(traces.columns[by].values), limits.WAIT_GROUPS)
    groups = traces.columns[by].values.to_pylist() if by else []
    visits = waits.visits_of(traces, traces.changes, traces.period[1])
    group = traces.values_at(by, visits.row)[0] if by else np.full(len(visits.row), NONE)
    states, transitions = waits.waits_of(traces, visits, group)
    limits.at_most("the number of rows", len(states.state) + len(transitions.state), limits.WAIT_ROWS)
    reply = pb.GetWaitsResponse(
        states=_wait_messages(states, traces.states, groups),
        transitions=_wait_messages(transitions, traces.states, groups),
        actions=_action_messages(traces, waits.action_counts(traces, by, who), groups, who),
        who=who,
        verdict=verdict_message(reader.run.record.verdict),
    )
    limits.at_most("the size of the reply in bytes", reply.ByteSize(), limits.REPLY_BYTES)
    return reply


def comparison_reply(store: Store, request: pb.CompareRequest) -> pb.CompareResponse:
    if request.other and request.HasField("at"):
        raise InvalidInput("give a second alignment or a time, not both")
    readers = [TraceReader(store, run) for run in (request.run, *filter(None, [request.other]))]
    reply = pb.CompareResponse(verdicts=filter(None, (verdict_message(each.run.record.verdict) for each in readers)))
    # SciPy's statistics take as long to import as a large log to read.
    samples, at = together(lambda: _samples(readers, request), lambda: import_module("scipy.stats"))[0]
    from kinemap.analysis.comparison import UNKNOWN, Comparison

    if at is not None:
        reply.at.FromMicroseconds(round(at * 1e6))
    comparison = Comparison(*samples)
    found, reply.tests = comparison.differences()
    reply.cases_before, reply.cases_after = comparison.cases
    reply.total_differences = len(found)
    for each in found[: limits.PAGE_SIZE]:
        law = comparison.sole_cause(each.source, each.target) if each.law == UNKNOWN else each.law
        reply.differences.add(
            measure=f"MEASURE_{each.measure.upper()}",
            source=_name(comparison.states, each.source),
            target=_name(comparison.states, each.target),
            law=_name(comparison.laws, law),
            of_cause=each.law != UNKNOWN,
            before=each.before,
            after=each.after,
            cases=each.cases,
            stake=each.stake,
            q_value=each.p_value,
        )
    limits.at_most("the size of the reply in bytes", reply.ByteSize(), limits.REPLY_BYTES)
    return reply


def _samples(readers: Sequence[TraceReader], request: pb.CompareRequest) -> tuple[tuple[Sample, Sample], float | None]:
    """Also the time at which one log was split."""
    cohorts, at = cohorts_of([reader.read() for reader in readers]), None
    if len(cohorts) == 1:
        *cohorts, at = split(cohorts[0], seconds_of(request.at) if request.HasField("at") else None)
    return matched(*cohorts), at


def _name(names: Sequence[str], number: int) -> str | None:
    return names[number] if number >= 0 else None


def _wait_messages(found: waits.Waits, states: Sequence[str], groups: Sequence[str]) -> Iterator[pb.Wait]:
    order = np.lexsort([-found.stays, -found.share, found.group])
    for state, target, group, stays, open_, final, median, p90, share in zip(
        *(column[order].tolist() for column in found), strict=True
    ):
        yield pb.Wait(
            state=states[state],
            target=_name(states, target),
            group=_name(groups, group),
            stays=stays,
            open=open_,
            final=final,
            median=None if np.isnan(median) else round(median, 6),
            p90=None if np.isnan(p90) else round(p90, 6),
            share=share,
        )


def _action_messages(traces: Traces, counts: pa.Table, groups: Sequence[str], who: str) -> list[pb.ActionEffect]:
    order = [("group", "ascending"), ("law", "ascending"), ("events", "descending"), ("actor", "ascending")]
    messages = []
    for (group, law), found in groupby(counts.sort_by(order).to_pylist(), itemgetter("group", "law")):
        rows = list(found)
        events, idle = (sum(row[count] for row in rows) for count in ("events", "idle"))
        message = pb.ActionEffect(law=traces.laws[law], group=_name(groups, group), events=events, idle=idle)
        for row in islice((row for row in rows if row["actor"] != NONE), ACTORS):
            name = traces.columns[who].values[row["actor"]].as_py()
            message.actors.add(name=name, events=row["events"], idle=row["idle"])
        messages.append((group, -idle, -events, law, message))
        limits.at_most("the number of rows", len(messages), limits.WAIT_ROWS)
    return [message for *_, message in sorted(messages)]
