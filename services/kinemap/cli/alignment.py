"""Commands that read and use an alignment."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from kinemap.cli.commands import Json, Name, RunName, To, ToFormat, ToTable, app, examples, exporting
from kinemap.cli.output import (
    destination,
    note,
    plain,
    print_json,
    print_table,
    report_file,
    say,
    summary,
    trust_of,
    warn_unless_reliable,
)
from kinemap.cli.session import connect
from kinemap.cli.verdicts import print_dictionary, print_next
from kinemap.cli.world import CaseColumn, EventColumn, TimeColumn, TimeFormat
from kinemap.core.plurals import counted
from kinemap.report.words import command, stake_of

if TYPE_CHECKING:
    from kinemap.client.world import LogColumns
    from kinemap.v1.alignment_pb2 import Fault, Finding, Move

LevelWord = Annotated[
    str, typer.Option("--level", help="state or law: what the tokens are, if they could be either.", show_default=False)
]
Most = Annotated[int, typer.Option("-k", min=1, help="The most rows to show.")]
MOVE_COLUMNS = ["law", "from", "to", "probability"]


@exporting.command("dictionary", epilog=examples("export dictionary tickets --out dictionary.csv"))
def export_dictionary(run: RunName, out: To, format: ToFormat = "", table: ToTable = "", as_json: Json = False) -> None:
    """Write an alignment's or a map's dictionary as .csv or .jsonl."""
    to = destination(out, format, table, as_json)
    with connect() as client:
        found = client.get_run(run)
        client.export_dictionary(found, to)
    warn_unless_reliable(found.verdict)
    report_file(to, as_json=as_json)


@app.command(epilog=examples("dictionary tickets", "dictionary tickets --state Closed --min-confidence 0.9"))
def dictionary(
    run: RunName,
    law: Annotated[str | None, typer.Option(help="Only this law's rows.")] = None,
    state: Annotated[str | None, typer.Option(help="Only rows from or to this state.")] = None,
    min_confidence: Annotated[float, typer.Option(help="Only rows at least this confident.")] = 0.0,
    k: Most = 50,
    as_json: Json = False,
) -> None:
    """Show which law connects which states, the rows with the most events first."""
    with connect() as client:
        found = client.get_run(run)
        rows = client.dictionary(found, law=law, state=state, min_confidence=min_confidence, limit=k)
    warn_unless_reliable(found.verdict)
    if as_json:
        listed = [_from_and_to(plain(row)) | {"law": None if row.automatic else row.law} for row in rows]
        print_json({"rows": listed, "verdict": trust_of(found.verdict)})
    else:
        print_dictionary(rows)


@app.command(epilog=examples("review tickets", "review tickets --out questions.csv"))
def review(
    run: RunName,
    k: Annotated[int, typer.Option("-k", min=1, help="The most questions to ask.")] = 10,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Also write a table to fill in for --known.")] = None,
    as_json: Json = False,
) -> None:
    """Ask the few questions whose answers would settle the most."""
    from kinemap.report.questions import ANSWERS, FORGOTTEN, align_again

    with connect() as client:
        found = client.get_run(run)
        reply = client.review(found, k=k)
        again = align_again(client, found, str(out or ANSWERS))
        settings = client._settings(found) if out else None
    if out and settings is not None:
        from kinemap.client.alignment import answer_sheet
        from kinemap.formats.table.write import write_table

        write_table(out, *answer_sheet(reply.questions, reply.link_questions, [*settings.known, *settings.known_links]))
        if settings.HasField("known_file"):
            note(FORGOTTEN)
    if _answered_as_json(reply, as_json):
        return
    if not reply.questions and not reply.link_questions:
        say("No row is in enough doubt to ask about, nor any link.")
        return
    for question in reply.questions:
        say(f"{question.text} {stake_of(question)}")
        print_table(["law", "from", "to", "confidence"], map(_move, question.candidates))
        say()
    for link in reply.link_questions:
        say(link.text)
        print_table(["state case", "confidence"], [[one.state_case, one.confidence] for one in link.candidates])
        say()
    say(f"In the last column of {out or ANSWERS}, answer what you know:")
    say("  yes, no    the action does, or never does, make this change; or the link is right, or wrong")
    say("  automatic  no action causes this change")
    say("  nowhere    the action happens nowhere but where you wrote yes")
    writing = [] if out else [command("review", found, "--out", ANSWERS)]
    print_next([*writing, again])


@app.command(epilog=examples("translate tickets New Triaged Assigned", "translate tickets triage assign --level law"))
def translate(
    run: RunName,
    tokens: Annotated[list[str], typer.Argument(help="A case, or a piece of one, as states or as laws.")],
    level: LevelWord = "",
    alternatives: Annotated[int, typer.Option(min=0, help="The most alternatives for each step.")] = 3,
    as_json: Json = False,
) -> None:
    """Turn states into laws or laws into states, or name the step that was never seen."""
    with connect() as client:
        reply = client.translate(run, tokens, level=level, alternatives=alternatives)
    if _answered_as_json(reply, as_json):
        return
    if reply.steps:
        rows = [[*_move(step.move), "; ".join(map(_alternative, step.alternatives))] for step in reply.steps]
        print_table([*MOVE_COLUMNS, "or else"], rows)
    say(_fault(reply.fault) if reply.HasField("fault") else f"All steps together: {reply.probability:.3f}.")


@app.command("next", epilog=examples("next tickets New Triaged", "next tickets"))
def next_steps(
    run: RunName,
    tokens: Annotated[list[str] | None, typer.Argument(help="The case so far. With none, how cases begin.")] = None,
    level: LevelWord = "",
    k: Most = 10,
    as_json: Json = False,
) -> None:
    """Show the likely next steps of a case."""
    with connect() as client:
        reply = client.next_steps(run, tokens or [], level=level, k=k)
    if _answered_as_json(reply, as_json):
        return
    if reply.HasField("fault"):
        say(_fault(reply.fault))
        return
    ending = [[None, None, "(end)", reply.stop]] if reply.stop else []
    print_table(MOVE_COLUMNS, sorted([*map(_move, reply.moves), *ending], key=lambda row: -row[-1]))


@app.command(epilog=examples("check tickets actions.csv", "check tickets last-week --out findings.csv"))
def check(
    run: RunName,
    log: Annotated[str, typer.Argument(help="A log file, or an imported log, of states or of laws.")],
    level: LevelWord = "",
    k: Most = 10,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Also write the findings as .csv or .jsonl.")] = None,
    case: CaseColumn = "",
    event: EventColumn = "",
    time: TimeColumn = "",
    time_format: TimeFormat = "",
    name: Name = "",
    as_json: Json = False,
) -> None:
    """Find a log's cases with a step that was never seen or is surprising, each with that step."""
    from kinemap.client.runs import result_of
    from kinemap.formats.table.write import write_table
    from kinemap.v1.alignment_pb2 import CheckLogResult

    with connect() as client:
        checked = client.check(run, log, level=level, columns=columns_of(case, event, time, time_format), name=name)
        findings = client.findings(checked, limit=None if out else k)
    result = result_of(checked, CheckLogResult)
    warn_unless_reliable(result.alignment_verdict)
    columns = ["case", "finding", "step", "token", "probability", "reason", "expected"]
    if out:
        write_table(out, columns, (_finding(finding, "impossible") for finding in findings))  # programs read this word
    if as_json:
        listed = {"findings": [plain(finding) for finding in findings[:k]]}
        print_json(summary(checked) | listed | {"alignment_verdict": trust_of(result.alignment_verdict)})
        return
    unseen, surprising = counted(result.impossible, "takes", "take"), counted(result.surprising, "is", "are")
    say(f"Of {counted(result.cases, 'case')}, {unseen} a step never seen, and {surprising} surprising.")
    if result.slow:
        say(f"{counted(result.slow, 'surprising case has', 'surprising cases have')} only an unusually slow step.")
    if result.cut:
        cases = counted(result.cut, "case seems", "cases seem")
        say(f"{cases} to have begun before the log did. Such a case is checked from its first row.")
    if findings:
        print_table(columns, map(_finding, findings[:k]))
    if out:
        say(f"Wrote {counted(len(findings), 'finding')} to {out}.")


def columns_of(case: str, event: str, time: str, time_format: str) -> "LogColumns":
    """Only those that were given."""
    given = {"case": case, "event": event, "time": time, "time_format": time_format}
    return cast("LogColumns", {option: value for option, value in given.items() if value})


def _answered_as_json(reply: Any, as_json: bool) -> bool:
    """Warns if the alignment is not reliable, and prints the reply if JSON was asked for."""
    warn_unless_reliable(reply.verdict)
    if as_json:
        print_json(_from_and_to(plain(reply)) | {"verdict": trust_of(reply.verdict)})
    return as_json


def _from_and_to(value: Any) -> Any:
    """Gives transitions the keys that an exported dictionary has. `from` cannot be a field's name in Python."""
    if isinstance(value, dict):
        return {{"source": "from", "target": "to"}.get(key, key): _from_and_to(each) for key, each in value.items()}
    return [_from_and_to(each) for each in value] if isinstance(value, list) else value


def _source(move: "Move") -> str:
    return move.source if move.HasField("source") else "(start)"


def _law(move: "Move") -> str | None:
    return "(no action)" if move.silent else move.law or None


def _move(move: "Move") -> list[Any]:
    return [_law(move), _source(move), move.target, move.probability]


def _described(move: "Move") -> str:
    return f"{_law(move) or '-'}: {_source(move)} -> {move.target}"


def _alternative(move: "Move") -> str:
    return f"{_described(move)} ({move.probability:.2f})"


def _fault(fault: "Fault") -> str:
    expected = f" Expected: {', '.join(fault.expected)}." if fault.expected else ""
    return f"Step {fault.position + 1} was never seen: {fault.reason.removesuffix('.')}.{expected}"


def _finding(finding: "Finding", unseen: str = "never seen") -> list[Any]:
    """Cases without an id, and steps, are counted from 1."""
    fault = finding.fault
    return [
        finding.case if finding.HasField("case") else f"#{finding.sequence + 1}",
        unseen if finding.impossible else "surprising",
        fault.position + 1,
        fault.token if fault.HasField("token") else None,
        finding.probability,
        fault.reason,
        ", ".join(fault.expected),
    ]
