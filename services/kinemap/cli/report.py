"""Commands that show a run to people and to graph tools."""

from pathlib import Path
from typing import Annotated

import typer

from kinemap.cli.commands import Json, Out, RunName, To, ToFormat, ToTable, app, examples, exporting
from kinemap.cli.output import destination, note, report_file, warn_unless_reliable
from kinemap.cli.session import connect


@app.command(epilog=examples("report tickets --out tickets.html --open", "report tickets --out tickets.html --cases"))
def report(
    run: RunName,
    out: Out,
    show: Annotated[bool, typer.Option("--open", help="Show it in the default browser.")] = False,
    cases: Annotated[bool, typer.Option("--cases", help="Show a few cases and values, with ids and times.")] = False,
    case: Annotated[list[str] | None, typer.Option(help="Draw the case with this id instead. Repeatable.")] = None,
    rules: Annotated[Path | None, typer.Option(help="Audit this .rules file. Default: suggest rules.")] = None,
    as_json: Json = False,
) -> None:
    """Write one HTML page, which needs no network, on an alignment, a map or a knowledge base."""
    import webbrowser

    from kinemap.report.write import write_report

    with connect() as client:
        write_report(client, run, out, cases=case or cases, rules=rules)
    report_file(out, as_json=as_json)
    if show and not webbrowser.open(out.resolve().as_uri()):
        note("Found no browser to start; open the file in one yourself.")


@exporting.command("machine", epilog=examples("export machine tickets --out tickets.dot"))
def export_machine(run: RunName, out: To, format: ToFormat = "", table: ToTable = "", as_json: Json = False) -> None:
    """Write an alignment's state machine as .dot or .graphml, with counts and confidence."""
    to = destination(out, format, table, as_json)
    with connect() as client:
        found = client.get_run(run)
        client.export_machine(found, to)
    warn_unless_reliable(found.verdict)
    report_file(to, as_json=as_json)
