"""kinemap update."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemap.cli.align import for_each_log, per_log
from kinemap.cli.commands import Json, app, examples
from kinemap.cli.output import note, print_table, say
from kinemap.cli.session import connect
from kinemap.cli.verdicts import report_alignment
from kinemap.cli.world import with_queries
from kinemap.core.plurals import counted

if TYPE_CHECKING:
    from kinemap.v1.updates_pb2 import UpdateSummary

SHOWN_LINKS = 20


@app.command(
    epilog=examples(
        "update tickets april_status.csv april_audit.csv",
        "update tickets '' late_audit.csv",
        "update tickets",
        "update tickets --refit",
    )
)
def update(
    alignment: Annotated[str, typer.Argument(help="The alignment's name, which the new run takes over.")],
    exports: Annotated[
        list[str] | None,
        typer.Argument(help="One for each log, as in `align`; '' for none. Default: the last sources are read again."),
    ] = None,
    refit: Annotated[
        bool, typer.Option("--refit", help="Learn the model again, and link every case anew. Alone, it reads nothing.")
    ] = False,
    known: Annotated[Path | None, typer.Option(help="Further answers, as in `align`. Alone, it reads nothing.")] = None,
    query: Annotated[list[str] | None, for_each_log("The SQL to run, for a log that is a SQLAlchemy URL.")] = None,
    case: Annotated[list[str] | None, for_each_log("The column of case ids, if it has a new name.")] = None,
    event: Annotated[list[str] | None, for_each_log("The column of states or laws, likewise.")] = None,
    time: Annotated[list[str] | None, for_each_log("The column of timestamps, likewise.")] = None,
    time_format: Annotated[list[str] | None, for_each_log("Such as day-first, if it has changed.")] = None,
    as_json: Json = False,
) -> None:
    """Add later exports to an alignment. They may overlap, cut through cases, or come late."""
    from kinemap.client.runs import result_of
    from kinemap.v1.alignment_pb2 import AlignResult, UpdateRequest

    sources = with_queries(exports or [], query) if exports or query else []
    columns = per_log(max(len(sources), 2), {"case": case, "event": event, "time": time, "time_format": time_format})
    with connect() as client:
        run = client.update(alignment, *sources, refit=refit, known=known or (), columns=columns)
        summary = result_of(run, AlignResult).update
        for log, given in zip(summary.logs, UpdateRequest.FromString(run.request.value).logs, strict=False):
            if log.new_rows or log.known_rows or log.notes:
                counts = f"{given.origin.name or log.name}: {counted(log.new_rows, 'new row')}."
                note(" ".join([counts, *(f"{text[0].upper()}{text[1:]}." for text in log.notes)]))
        if not as_json:
            _print_changes(summary)
        report_alignment(client, run, as_json=as_json)


def _print_changes(summary: "UpdateSummary") -> None:
    known = (max if summary.one_table else sum)(log.known_rows for log in summary.logs)
    there = f"{counted(known, 'row was', 'rows were')} there already"
    say(f"{counted(summary.new_cases, 'new case')}, {summary.continued_cases:,} went on; {there}.")
    for kind, tokens in ("states", summary.new_states), ("actions", summary.new_laws):
        if tokens:
            say(f"New {kind}: {', '.join(map(repr, tokens[:SHOWN_LINKS]))}{', ...' * (len(tokens) > SHOWN_LINKS)}.")
    if summary.refitted:
        say("The model was learned from all the rows.")
    if summary.overturned:
        rest = "; --json lists more" * (summary.overturned > SHOWN_LINKS)
        say(f"New evidence overturned {counted(summary.overturned, 'confident link')}{rest}:")
        print_table(
            ["state case", "law case", "before", "now", "now goes with"],
            (
                [link.state_case, link.law_case, link.before, link.after, link.new_state_case or None]
                for link in summary.overturned_links[:SHOWN_LINKS]
            ),
        )
    say()
