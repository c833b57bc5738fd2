"""The commands that ask the merged log: audit, waits and compare."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemap.cli.commands import EXPORT_HELP, Json, RunName, ToFormat, ToTable, app, examples
from kinemap.cli.output import destination, note, plain, print_json, print_table, say, trust_of, warn_unless_reliable
from kinemap.cli.session import connect
from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted
from kinemap.report import analysis_words as words

if TYPE_CHECKING:
    from kinemap.v1.audit_pb2 import SuggestRulesResponse

BROKEN_EXIT = 3  # 1 is a refusal, and 2 a wrong flag


@app.command(
    epilog=examples("audit tickets house.rules --out findings.csv --fail", "audit tickets --suggest --out house.rules")
)
def audit(
    run: RunName,
    rules: Annotated[Path | None, typer.Argument(metavar="[FILE]", help="A .rules file.", show_default=False)] = None,
    out: Annotated[
        str, typer.Option("--out", "-o", help=f"For all findings, or the suggested rules. {EXPORT_HELP}")
    ] = "",
    format: ToFormat = "",
    table: ToTable = "",
    suggest: Annotated[bool, typer.Option("--suggest", help="Write the rules that nearly always hold.")] = False,
    fail: Annotated[bool, typer.Option("--fail", help=f"Exit with {BROKEN_EXIT} if a rule is broken.")] = False,
    k: Annotated[int, typer.Option("-k", min=0, max=1000, help="How many findings to list for each rule.")] = 5,
    as_json: Json = False,
) -> None:
    """Check rules such as `Billed only after Released` on every case, or suggest some."""
    from kinemap.client.urls import is_url

    if suggest == (rules is not None) or (suggest and fail):
        raise InvalidInput("give a .rules file to check, or else --suggest, without --fail, to get one")
    to = destination(out, format, table, as_json)
    if suggest and (is_url(out) or format):
        raise InvalidInput("suggested rules are text; give --out a file")
    with connect() as client:
        if rules is None:
            _print_suggestions(client.suggest_rules(run), Path(out) if out not in ("", "-") else None, as_json)
            return
        reply = client.audit(run, rules, out=to or None, k=k)
    warn_unless_reliable(reply.verdict)
    if as_json:
        print_json(plain(reply) | {"verdict": trust_of(reply.verdict), "out": str(to) or None})
    elif out != "-":
        print_table(*words.rules_table(reply.rules))
        if broken := [row for row in map(plain, reply.findings) if row["status"] == "broken"]:
            columns = ["rule", "case", "time", "event", "other_event", "confidence"]
            say()
            print_table([name.replace("_", " ") for name in columns], [[row[c] for c in columns] for row in broken])
        if out:
            findings = sum(rule.broken + rule.pending + rule.unknown for rule in reply.rules)
            say(f"Wrote {counted(findings, 'finding')} to {to}.")
    if fail and any(rule.broken for rule in reply.rules):
        raise typer.Exit(BROKEN_EXIT)


@app.command(epilog=examples("waits tickets", "waits tickets --by priority --who agent"))
def waits(
    run: RunName,
    by: Annotated[str, typer.Option(metavar="COLUMN", help="Group by this column of either log.")] = "",
    who: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Who acted. Default: a column such as agent or user.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Show how long cases stay in each state, allowing for open ones, and which actions change nothing."""
    from kinemap.client.analysis import records

    with connect() as client:
        reply = client.waits(run, by=by, who=who)
    warn_unless_reliable(reply.verdict)
    if not reply.states:
        note("The state log has no times, so there are no waits.")
    if as_json:
        tables = {"rows": "states", "transitions": "transitions", "actions": "actions"}
        listed = {key: records(reply, table) for key, table in tables.items()}
        print_json(listed | {"who": reply.who or None, "verdict": trust_of(reply.verdict)})
        return
    for columns, rows in words.waits_tables(reply, by):
        if rows:
            print_table(columns, rows)
            say()
    if not all(wait.HasField("p90") for wait in reply.states):
        say(words.NO_QUANTILE)


@app.command(epilog=examples("compare january february", "compare tickets --at 2024-02-01"))
def compare(
    run: RunName,
    other: Annotated[str, typer.Argument(metavar="[OTHER]", help="The later alignment.", show_default=False)] = "",
    at: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Split NAME's cases by when they began, in UTC. Default: in halves."),
    ] = None,
    k: Annotated[int, typer.Option("-k", min=0, help="How many to print. --json has them all.")] = 20,
    as_json: Json = False,
) -> None:
    """Show what has changed between two alignments, or in one since a date."""
    from kinemap.client.analysis import records

    with connect() as client:
        reply = client.compare(run, other, at=at)
    for verdict in reply.verdicts:
        warn_unless_reliable(verdict)
    if as_json:
        verdicts = list(map(trust_of, reply.verdicts))
        print_json(plain(reply) | {"differences": records(reply, "differences"), "verdicts": verdicts})
        return
    when = f" Split at {reply.at.ToDatetime():%Y-%m-%d %H:%M:%S}." if reply.HasField("at") else ""
    say(words.comparison_sentence(reply) + when)
    if reply.differences[:k]:
        print_table(*words.differences_table(reply.differences[:k]))


def _print_suggestions(reply: "SuggestRulesResponse", out: Path | None, as_json: bool) -> None:
    from kinemap.client.analysis import rules_text
    from kinemap.formats.output import replacing

    warn_unless_reliable(reply.verdict)
    text = rules_text(reply.rules)
    if out:
        with replacing(out) as file:
            file.write(text.encode())
    if as_json:
        print_json(plain(reply) | {"verdict": trust_of(reply.verdict), "out": out and str(out)})
    elif out:
        say(f"Wrote {counted(len(reply.rules), 'rule')} to {out}. Keep those that should hold.")
    else:
        for line in text.splitlines():
            say(line)
    if not reply.rules:
        note("No rule holds more often than chance would have it.")
