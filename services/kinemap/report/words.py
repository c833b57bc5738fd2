"""The plain words that the page and the terminal share. It imports nothing slow."""

import shlex
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from kinemap.core.durations import spoken
from kinemap.core.enums import enum_word
from kinemap.core.plurals import counted, ngettext

if TYPE_CHECKING:
    from kinemap.client.client import Client
    from kinemap.v1.alignment_pb2 import AlignResult, Question
    from kinemap.v1.common_pb2 import Run
    from kinemap.v1.linking_pb2 import CaseComparison, Comparison, LinkedLog, TimelineRow

NAMED = 3  # of a list in a title; the rest are counted
LAW = "A law is an action: what moves a case from one state to another."
TOO_NEW = "Upgrade kinemap to learn what that means."  # for a value that a later release added
NONE_VAGUE = "No term is vaguer than the rest beyond chance. More models (--members) would show smaller differences."
UNKNOWN_STATE = "have no known state, as when their case is not in the state log"
# What a verdict means for its reader, by what was judged.
MEANINGS = {
    "linked": {
        "reliable": "The logs record the same cases. You can use the merged log and the settled rows.",
        "uncertain": "The logs seem to share cases, but the links are not settled. Check a link before you rely on it.",
        "unrelated": "The logs do not seem to record the same cases. Do not use the merged log.",
    },
    "align": {
        "reliable": "The logs describe the same system. You can use the settled rows.",
        "uncertain": "The logs do not settle which law does what. Check a row before you rely on it.",
        "unrelated": "The logs do not seem to describe the same system. Do not use the dictionary.",
    },
    "map": {
        "reliable": "The two sides fit together. You can use the map and the settled matches.",
        "uncertain": "The data does not settle which token is which. Check a match before you rely on it.",
        "unrelated": "The two sides do not seem to describe the same things. Do not use the map.",
    },
}
BASES = {
    "times": "The links rest on times",
    "ids": "The links rest on shared ids",
    "ids-and-times": "The links rest on shared ids and on times",
    "columns": "The links rest on columns",
    "columns-and-times": "The links rest on columns and on times",
    "events": "Each action was linked by itself",
    "rows": "States and actions were joined by row",
}
COMPARED = {
    "time": "time",
    "order": "order",
    "row": "row",
    "answer": "your answers",
    "mention": "{state} in {law}",
    "mentioned": "{law} in {state}",
    "mapped": "{state} with {law}",
}
# Terms of art that a verdict may use, stored ones above all.
GLOSSARY = {
    "rewired": "A rewired copy joins the same states at random: it stands for an unrelated system.",
    "scrambled": "A scrambled log has the same states joined at random: it stands for an unrelated system.",
    "held-out": "What is held out is hidden from the fit, and then used to test it.",
}


class Doubt(NamedTuple):
    """How much of a dictionary is settled. The shares are of the law log's events, and a map has none."""

    settled: int
    rows: int
    share: float | None = None  # in the settled rows
    unknown: float = 0.0  # met no known state, in linked logs; their rows are neither settled nor in doubt
    laws: int = 0  # that have a settled row

    def sentences(self, noun: str = "rows") -> str:
        from kinemap.core.alignment import CONFIDENT

        sure, rest = f"settled (confidence {CONFIDENT} or more)", self.rows - self.settled
        unknown = f" {percent(self.unknown).capitalize()} of the actions {UNKNOWN_STATE}." if self.unknown else ""
        if not self.settled:
            return (
                f"{ngettext('The only one is not', f'None of the {self.rows:,} {noun} is', self.rows)} {sure}.{unknown}"
            )
        if not rest:
            return f"{ngettext('The only one is', f'All {self.rows:,} {noun} are', self.rows)} {sure}.{unknown}"
        held = "" if self.share is None else f", with {percent(self.share)} of the actions"
        first = f"{self.settled:,} of {self.rows:,} {noun} {ngettext('is', 'are', self.settled)} {sure}{held}"
        return f"{first}. The other {ngettext('one is', f'{rest:,} are', rest)} in doubt.{unknown}"


def doubt_of(client: "Client", run: "Run", result: "AlignResult") -> Doubt:
    from kinemap.core.alignment import CONFIDENT

    rows = client.dictionary(run, min_confidence=0 if result.link_basis else CONFIDENT)
    settled = [row for row in rows if row.confidence >= CONFIDENT]
    unknown = [row.count for row in rows if not row.HasField("target")]
    actions = sum(row.count for row in rows if not row.automatic)
    laws = len({row.law for row in settled if row.HasField("target") and not row.automatic})
    return Doubt(len(settled), result.rows - len(unknown), result.confident_share, sum(unknown) / (actions or 1), laws)


def placed(result: "AlignResult", doubt: Doubt) -> str:
    """Such as `9 of 12 laws placed among 7 states, and 3 more only guessed`. A placed law has a settled row."""
    guessed = result.matched_laws - doubt.laws
    more = f", and {guessed:,}{' more' if doubt.laws else ''} only guessed" if guessed else ""
    return f"{doubt.laws:,} of {counted(result.laws, 'law')} placed among {counted(result.states, 'state')}{more}"


def listed(names: Sequence[str]) -> str:
    *firsts, last = names
    return f"{', '.join(firsts)} and {last}" if firsts else last


def explained(texts: Iterable[str]) -> list[str]:
    """What the terms of art in these texts mean."""
    text = " ".join(texts).lower()
    return [meaning for term, meaning in GLOSSARY.items() if term in text]


def percent(share: float) -> str:
    """Never 0% for some, or 100% for most."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:.0%}"


def signed(seconds: float) -> str:
    return ("-" if round(seconds, 3) < 0 else "") + spoken(seconds)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].removesuffix(".") + "."


def command(verb: str, run: "Run", *arguments: str) -> str:
    """A command on a run that is safe to paste into a shell."""
    name = run.name if run.holds_name and run.name.isprintable() and not run.name.startswith("-") else run.id
    return f"kinemap {verb} {shlex.join([name, *arguments])}"


def kind_of(comparison: "Comparison") -> str:
    return enum_word(comparison.DESCRIPTOR.fields_by_name["kind"].enum_type, comparison.kind)


def compared(comparison: "Comparison") -> str:
    """Such as `title`, `assignee = author` or `time`."""
    state, law = comparison.state_column or "id", comparison.law_column or "id"
    return COMPARED.get(kind_of(comparison), "{state}" if state == law else "{state} = {law}").format(
        state=state, law=law
    )


def evidence_in(comparisons: Iterable["Comparison"]) -> list["Comparison"]:
    """Those that were weighed, and not given."""
    return [one for one in comparisons if kind_of(one) not in ("row", "answer")]


def evidence_of(log: "LinkedLog") -> str:
    return listed(list(map(compared, log.comparisons)))


def relation_of(log: "LinkedLog") -> str:
    """Such as `commits.csv has no cases: 1,650 of its 2,667 actions belong to 880 cases`."""
    sure, column = log.confident_units, f" (in {log.case_column})" if log.case_column else ""
    share = f"{sure:,} of its {counted(log.units, 'case' if log.has_cases else 'action')}{column}"
    if log.has_cases and not (log.several_units or log.several_cases):
        return f"{log.name}: {share} {ngettext('is', 'are', sure)} linked one to one"
    cases = counted(log.confident_cases, "case") + (", some to several" if log.several_cases else "")
    subject = log.name if log.has_cases else f"{log.name} has no cases"
    return f"{subject}: {share} {ngettext('belongs', 'belong', sure)} to {cases}"


def partners_of(units: Sequence["CaseComparison"]) -> str:
    """Such as `c17, commits.csv:3 and 4 more`."""
    more = [f"{len(units) - NAMED:,} more"] if len(units) > NAMED else []
    return listed([*(unit.law_case for unit in units[:NAMED]), *more])


def folded(row: "TimelineRow") -> str:
    """Such as `and 12 more that changed nothing: comment (9) and push (3)`."""
    laws = sorted(row.folded, key=lambda law: (-row.folded[law], law))
    names = [f"{law} ({row.folded[law]:,})" for law in laws[:NAMED]] + ["others"] * (len(laws) > NAMED)
    return f"and {sum(row.folded.values()):,} more that changed nothing: {listed(names)}"


def rows_in(rows: Iterable["TimelineRow"]) -> int:
    """With those that were folded away."""
    return sum(1 + sum(row.folded.values()) for row in rows)


def stake_of(question: "Question") -> str:
    others = question.laws - (not question.row.silent)
    also = f" It also bears on {counted(others, 'other action')}." if others > 0 else ""
    return f"Events that an answer may correct: about {max(round(question.events), 1):,}.{also}"
