"""How an alignment or a map is shown when it is made."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from kinemap.cli.linking import link_sentence, linked_log_sentence
from kinemap.cli.output import AUTOMATIC, label, print_json, print_table, say, summary, trust_of
from kinemap.core.durations import spoken
from kinemap.core.enums import enum_word
from kinemap.core.plurals import counted
from kinemap.report.words import LAW, MEANINGS, TOO_NEW, command, doubt_of, explained, placed, sentence, signed

if TYPE_CHECKING:
    from kinemap.client.client import Client
    from kinemap.v1.alignment_pb2 import DictionaryRow
    from kinemap.v1.common_pb2 import Run, Verdict
    from kinemap.v1.reproduction_pb2 import PaperScore

SHOWN_ROWS = 10
PLACE_COLUMNS = {"top10": "top 10%", "top30": "top 30%", "top50": "top 50%", "average": "avg"}


def report_alignment(client: "Client", run: "Run", *, as_json: bool) -> None:
    """The ending of a command that aligned two logs: the verdict, the settled rows and what to try next."""
    from kinemap.client.runs import result_of
    from kinemap.core.alignment import CONFIDENT
    from kinemap.v1.alignment_pb2 import AlignMethod, AlignResult

    if as_json:
        print_json(summary(run))
        return
    result = result_of(run, AlignResult)
    method = enum_word(AlignMethod.DESCRIPTOR, result.method)
    usable, doubt = trust_of(run.verdict) != "unrelated", doubt_of(client, run, result)
    laws = placed(result, doubt) if usable else f"{counted(result.laws, 'law')} and {counted(result.states, 'state')}"
    if result.link_basis:
        say(f"{label(run)}: {link_sentence(result)}.")
        for log in result.linked_logs:
            say(linked_log_sentence(log))
        say(f"Automatic changes: {result.automatic_changes:,}; {laws} (method: {method}).")
    else:
        say(f"{label(run)}: {laws} (method: {method}).")
    say(LAW)
    say()
    settled = client.dictionary(run, min_confidence=CONFIDENT, limit=SHOWN_ROWS) if usable else []
    print_verdict(run.verdict, "linked" if result.link_basis else "align", doubt.sentences() if usable else "")
    if result.paper_scores:
        say()
        _print_paper_scores(result.paper_scores)
    if settled:
        say()
        is_all = len(settled) == doubt.settled
        say("The settled rows:" if is_all else f"The {len(settled)} settled rows with the most events:")
        print_dictionary(settled)
    commands = [command("export events", run, "--out", "merged.csv")] if result.link_basis else []
    if usable:
        commands.append(command("export dictionary", run, "--out", "dictionary.csv"))
        if change := next((row for row in settled if row.HasField("source") and row.source != row.target), None):
            commands.append(command("between", run, *positional(change.source, change.target)))
        if doubt.settled < doubt.rows or result.confident_links < result.linked_cases:
            commands.append(command("review", run, "--out", "answers.csv"))
    print_next([*commands, command("report", run, "--out", "report.html")])


def print_verdict(verdict: "Verdict", judged: str = "map", amount_in_doubt: str = "") -> None:
    """What it means for the reader, and then why. `judged` is a key of MEANINGS."""
    say(f"Verdict: {trust_of(verdict)}. {MEANINGS[judged].get(trust_of(verdict), TOO_NEW)}")
    if amount_in_doubt:
        say(amount_in_doubt)
    say(f"Why: {sentence(verdict.reason)}")
    failed = [score for score in verdict.evidence if score.HasField("passed") and not score.passed]
    for score in failed:
        needed = f"at {'most' if score.value > score.needed else 'least'} {score.needed:z.3g}"
        say(f"Test failed: {score.title} (scored {score.value:z.3g}, needed {needed}).")
        if score.meaning:
            say(f"  {sentence(score.meaning)}")
    for meaning in explained([verdict.reason, *(score.meaning for score in failed)]):
        say(f"({meaning})")
    for warning in verdict.warnings:
        say(f"Warning: {sentence(warning)}")
    for advice in verdict.advice:
        say(f"What would help: {sentence(advice)}")


def print_dictionary(rows: Sequence["DictionaryRow"]) -> None:
    timed = any(row.HasField("lag") or row.HasField("dwell") for row in rows)

    def cells(row: "DictionaryRow") -> list[object]:
        times = _times(row) if timed else []
        if not row.HasField("target"):
            return [row.law, None, "(unknown)", _events(row), None, *times]
        source = row.source if row.HasField("source") else "(start)"
        return [AUTOMATIC if row.automatic else row.law, source, row.target, _events(row), row.confidence, *times]

    headings = ["lag", "lag spread", "dwell"] if timed else []
    print_table(["law", "from", "to", "events", "confidence", *headings], map(cells, rows))


def _events(row: "DictionaryRow") -> float:
    """Rounding would show 0 for a row that is expected less than once."""
    return row.count if 0 < row.count < 1 else round(row.count)


def _times(row: "DictionaryRow") -> list[str | None]:
    return [
        signed(row.lag) if row.HasField("lag") else None,
        spoken(row.lag_spread) if row.HasField("lag_spread") else None,
        spoken(row.dwell) if row.HasField("dwell") else None,
    ]


def print_next(commands: Iterable[str]) -> None:
    """Leaves out a command that `say` would escape, as it would then name another token."""
    say()
    say("Try next:")
    for line in filter(str.isprintable, commands):
        say(f"  {line}")


def positional(*tokens: str) -> list[str]:
    """Keeps a token such as `-100` from being read as an option."""
    return ["--", *tokens] if any(token.startswith("-") for token in tokens) else list(tokens)


def _print_paper_scores(scores: Iterable["PaperScore"]) -> None:
    rows = [[score.name, *(round(getattr(score.figures, field)) for field in PLACE_COLUMNS)] for score in scores]
    print_table(["equation 16, in percent", *PLACE_COLUMNS.values()], rows)
