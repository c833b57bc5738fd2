"""The replies to ReasoningService's audits. Arrow is imported late, while the logs are read on another core."""

from collections.abc import Iterator

from kinemap.core.limits import PAGE_SIZE, REPLY_BYTES, at_most, within
from kinemap.core.parallel import read_ahead
from kinemap.formats.output import TABLE_SUFFIXES
from kinemap.reasoning.audit.checking import Findings, check_all
from kinemap.reasoning.audit.events import Evidence
from kinemap.reasoning.audit.rules import Rule, read_rules
from kinemap.rpc.exports import in_chunks, suffix_among
from kinemap.rpc.wire import verdict_message
from kinemap.store.store import Store
from kinemap.traces.reading import TraceReader
from kinemap.traces.traces import Traces
from kinemap.v1 import audit_pb2 as pb

FINDINGS = 10


def audit_reply(store: Store, request: pb.AuditRequest) -> pb.AuditResponse:
    return _audit(store, request)[0]


def findings_file(store: Store, request: pb.ExportFindingsRequest) -> Iterator[pb.ExportFindingsResponse]:
    suffix = suffix_among(request.file_name, TABLE_SUFFIXES)
    reply, traces, checked = _audit(store, request.audit)
    from kinemap.formats.table.write import table_bytes
    from kinemap.reasoning.audit.findings import SCHEMA, findings_table

    yield pb.ExportFindingsResponse(audit=reply)
    tables = read_ahead(findings_table(traces, found) for found in checked if len(found.case))
    for chunk in in_chunks(table_bytes(SCHEMA, tables, suffix)):
        yield pb.ExportFindingsResponse(chunk=chunk)


def suggestions_reply(store: Store, request: pb.SuggestRulesRequest) -> pb.SuggestRulesResponse:
    from kinemap.reasoning.audit.suggesting import named, suggest

    reader = TraceReader(store, request.run)
    suggested = suggest(Evidence(reader.read()))
    rules = [_result(named(found.rule, number), found) for number, found in enumerate(suggested, 1)]
    reply = pb.SuggestRulesResponse(rules=rules, verdict=verdict_message(reader.run.record.verdict))
    at_most("the size of the reply in bytes", reply.ByteSize(), REPLY_BYTES)
    return reply


def _audit(store: Store, request: pb.AuditRequest) -> tuple[pb.AuditResponse, Traces, list[Findings]]:
    room = request.limit if request.HasField("limit") else FINDINGS
    within("limit", room, 0, PAGE_SIZE)
    reader, rules = TraceReader(store, request.run), read_rules(request.rules, request.rules_name or "the rules")
    traces = reader.read(name for rule in rules for name in rule.columns)
    checked = check_all(Evidence(traces), rules)
    from kinemap.reasoning.audit.findings import findings_table

    reply = pb.AuditResponse(cases=len(traces), verdict=verdict_message(reader.run.record.verdict))
    for found in checked:
        reply.rules.append(_result(found.rule, found))
        for row in findings_table(traces, found, room).to_pylist():
            reply.findings.add(**row | {"status": f"FINDING_STATUS_{row['status'].upper()}"})
        at_most("the size of the reply in bytes", reply.ByteSize(), REPLY_BYTES)
    return reply, traces, checked


def _result(rule: Rule, found: Findings) -> pb.RuleResult:
    broken, pending, unknown = found.counts
    holds = found.cases - len(found.case)
    return pb.RuleResult(name=rule.name, text=rule.text, holds=holds, broken=broken, pending=pending, unknown=unknown)
