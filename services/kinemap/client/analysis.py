"""Questions to a merged log: who broke a rule, where cases wait, and what has changed."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from kinemap.client.cases import Time, timestamp_of
from kinemap.client.connection import AnyPath
from kinemap.client.destinations import Destination, writing
from kinemap.client.linking import LinkingCalls
from kinemap.client.runs import RunLike, reference
from kinemap.client.typed import exported_frame, frame_of
from kinemap.core import limits
from kinemap.core.enums import enum_word
from kinemap.core.errors import InvalidInput
from kinemap.v1 import analysis_pb2 as pb
from kinemap.v1 import audit_pb2
from kinemap.v1.analysis_pb2_grpc import AnalysisServiceStub
from kinemap.v1.reasoning_pb2_grpc import ReasoningServiceStub

if TYPE_CHECKING:
    from pandas import DataFrame

Rules: TypeAlias = AnyPath | Sequence[str]  # a .rules file, or its lines

# By table: its columns, and the fields that they come from where the names differ.
COLUMNS = {
    "states": ["state", "group", "stays", "open", "final", "median", "p90", "share"],
    "transitions": ["from", "to", "group", "stays", "median", "p90", "share"],
    "actions": ["law", "group", "events", "idle", "actors"],
    "actors": ["name", "events", "idle"],
    "differences": ["measure", "law", "from", "to", "of_cause", "before", "after", "cases", "stake", "q_value"],
}
FIELDS = {("transitions", "from"): "state", ("differences", "from"): "source"}


class AnalysisCalls(LinkingCalls):
    def audit(
        self, run: RunLike, rules: Rules, *, out: Destination | None = None, k: int | None = None
    ) -> audit_pb2.AuditResponse:
        """Checks rules on every case, and returns their counts with the first `k` findings of each.

        `rules` is a .rules file, or a list of its lines. `out` gets all findings, as `.csv`, `.jsonl` or `.parquet`.
        """
        request, stub = audit_pb2.AuditRequest(run=reference(run), limit=k), self._stub(ReasoningServiceStub)
        request.rules, request.rules_name = _text_and_name(rules)
        if out is None:
            return stub.Audit(request)
        with writing(out) as (name, file):
            replies = stub.ExportFindings(audit_pb2.ExportFindingsRequest(audit=request, file_name=name))
            summary = next(replies).audit
            file.writelines(reply.chunk for reply in replies)
        return summary

    def audit_frame(self, run: RunLike, rules: Rules) -> "DataFrame":
        """Every finding."""
        return exported_frame(lambda run, path: self.audit(run, rules, out=path, k=0), run)

    def suggest_rules(self, run: RunLike) -> audit_pb2.SuggestRulesResponse:
        """The rules that nearly always hold, with the fewest exceptions first."""
        return self._stub(ReasoningServiceStub).SuggestRules(audit_pb2.SuggestRulesRequest(run=reference(run)))

    def waits(self, run: RunLike, *, by: str = "", who: str | None = None) -> pb.GetWaitsResponse:
        """How long cases stay in each state and before each transition, and how often each action changes nothing."""
        return self._stub(AnalysisServiceStub).GetWaits(pb.GetWaitsRequest(run=reference(run), by=by, who=who))

    def waits_frame(self, run: RunLike, *, by: str = "", who: str | None = None, of: str = "states") -> "DataFrame":
        """One table of `waits`: `states`, `transitions` or `actions`."""
        if of not in ("states", "transitions", "actions"):
            raise InvalidInput(f"no table {of!r}; choose from states, transitions, actions")
        return _frame(self.waits(run, by=by, who=who), of)

    def compare(self, run: RunLike, other: RunLike = "", *, at: Time | None = None) -> pb.CompareResponse:
        """What differs in `other`, or in the cases that began from `at`. With neither, in the later half of them."""
        time = None if at is None else timestamp_of(at)
        request = pb.CompareRequest(run=reference(run), other=reference(other), at=time)
        return self._stub(AnalysisServiceStub).Compare(request)

    def compare_frame(self, run: RunLike, other: RunLike = "", *, at: Time | None = None) -> "DataFrame":
        """The differences of `compare`."""
        return _frame(self.compare(run, other, at=at), "differences")


def records(reply: Any, table: str) -> list[dict[str, Any]]:
    """A list of a reply as plain rows, with `from` and `to` as in the merged log."""

    def cell(message: Any, column: str) -> Any:
        name = FIELDS.get((table, column), "target" if column == "to" else column)
        field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
        if field.message_type:
            return records(message, name)
        if field.has_presence and not message.HasField(name):
            return None
        return enum_word(field.enum_type, value) if field.enum_type else value

    return [{column: cell(message, column) for column in COLUMNS[table]} for message in getattr(reply, table)]


def rules_text(rules: Iterable[audit_pb2.RuleResult]) -> str:
    """As a .rules file, with each rule's support and exceptions in a comment."""
    return "".join(
        f"{rule.name}: {rule.text}  # holds in {rule.holds:,}, broken in {rule.broken:,}"
        f"{f', pending in {rule.pending:,}' if rule.pending else ''}\n"
        for rule in rules
    )


def _frame(reply: Any, table: str) -> "DataFrame":
    fields = reply.DESCRIPTOR.fields_by_name[table].message_type.fields_by_name
    return frame_of(records(reply, table), COLUMNS[table], fields)


def _text_and_name(rules: Rules) -> tuple[str, str]:
    from kinemap.formats.text import read_text

    if isinstance(rules, Sequence) and not isinstance(rules, str):
        return "\n".join(rules), ""
    path = Path(rules)
    limits.at_most(f"the size of {path.name} in bytes", path.stat().st_size, limits.CHUNK_BYTES)
    return read_text(path, path.name), path.name
