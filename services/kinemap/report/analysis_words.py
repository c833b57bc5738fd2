"""Audits, waits and comparisons as tables for people, in the terminal and in the report."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from kinemap.core.durations import spoken
from kinemap.core.enums import enum_word
from kinemap.core.plurals import counted
from kinemap.report.words import percent, signed

if TYPE_CHECKING:
    from kinemap.v1.analysis_pb2 import ActionEffect, CompareResponse, Difference, GetWaitsResponse, Wait
    from kinemap.v1.audit_pb2 import RuleResult

Rows: TypeAlias = list[list[str | int | None]]
Table: TypeAlias = tuple[list[str], Rows]

MEASURES = "median", "90th percentile", "share of waiting"
QUANTITIES = {*MEASURES, "changes nothing", "before", "after"}  # the columns whose text is a number with its unit
NO_QUANTILE = "A dash means that too few stays have ended to tell, as where cases end."


def rules_table(rules: Iterable["RuleResult"]) -> Table:
    rows: Rows = [[r.name, r.text, r.holds, r.broken, r.pending, r.unknown] for r in rules]
    return ["name", "rule", "holds", "broken", "pending", "unknown"], rows


def waits_tables(reply: "GetWaitsResponse", by: str = "") -> list[Table]:
    """Of states, transitions and actions."""

    def table(columns: list[str], rows: Rows, messages: "Sequence[Wait | ActionEffect]") -> Table:
        groups = [each.group if each.HasField("group") else None for each in messages]
        grouped = [[group, *row] for group, row in zip(groups, rows, strict=True)]
        return ([by, *columns], grouped) if by else (columns, rows)

    def times(wait: "Wait") -> list[str | None]:
        lengths = [(wait.median, wait.HasField("median")), (wait.p90, wait.HasField("p90"))]
        return [*(spoken(seconds) if is_known else None for seconds, is_known in lengths), percent(wait.share)]

    def actors(action: "ActionEffect") -> list[str]:
        shares = (f"{actor.name} {percent(actor.events / action.events)}" for actor in action.actors)
        return [", ".join(shares)] * bool(reply.who)

    states: Rows = [[w.state, w.stays, w.open, w.final, *times(w)] for w in reply.states]
    transitions: Rows = [[w.state, w.target, w.stays, *times(w)] for w in reply.transitions]
    actions: Rows = [[a.law, a.events, percent(a.idle / a.events), *actors(a)] for a in reply.actions]
    return [
        table(["state", "stays", "open", "final", *MEASURES], states, reply.states),
        table(["from", "to", "stays", *MEASURES], transitions, reply.transitions),
        table(["action", "events", "changes nothing", *["mostly by"] * bool(reply.who)], actions, reply.actions),
    ]


def comparison_sentence(reply: "CompareResponse") -> str:
    count = reply.total_differences
    found = counted(count, "difference") if count else "No difference"
    sides = f"{counted(reply.cases_before, 'case')} and {reply.cases_after:,}"
    return f"{found} beyond chance between {sides}, in {counted(reply.tests, 'test')}."


def differences_table(differences: Iterable["Difference"]) -> Table:
    return ["what", "change", "before", "after", "at stake"], list(map(_difference_row, differences))


def _difference_row(found: "Difference") -> list[str | int | None]:
    measure = enum_word(found.DESCRIPTOR.fields_by_name["measure"].enum_type, found.measure)
    what = f"{found.source if found.HasField('source') else '(start)'} -> {found.target}"
    if not found.HasField("target"):
        what = f"staying in {found.source}"
    elif found.of_cause:
        what += f" by {found.law}" if found.HasField("law") else " with no action"
    has_risen = found.after > found.before
    if measure == "share":
        change = (
            "new" if not found.before else "gone" if not found.after else f"{'more' if has_risen else 'less'} often"
        )
        return [what, change, *_told_apart(found, percent, "{:.2%}"), f"{percent(found.stake)} of cases"]
    change = f"{'longer' if has_risen else 'shorter'} {'wait' if measure == 'dwell' else measure}"
    return [what, change, *_told_apart(found, signed, "{:,.3f} s"), f"{percent(found.stake)} of waiting"]


def _told_apart(found: "Difference", rounded: Callable[[float], str], exact: str) -> list[str]:
    spell = exact.format if rounded(found.before) == rounded(found.after) else rounded
    return [spell(found.before), spell(found.after)]
