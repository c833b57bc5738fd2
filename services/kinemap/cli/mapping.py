"""Commands that map one space to another."""

from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from kinemap.cli.alignment import columns_of
from kinemap.cli.commands import Force, Json, Name, RunName, Seed, To, ToFormat, ToTable, app, examples, exporting
from kinemap.cli.output import (
    destination,
    label,
    print_json,
    print_table,
    report_file,
    say,
    summary,
    trust_of,
    warn_unless_reliable,
)
from kinemap.cli.session import connect
from kinemap.cli.verdicts import SHOWN_ROWS, positional, print_next, print_verdict
from kinemap.cli.world import CaseColumn, EventColumn, TimeColumn, TimeFormat
from kinemap.core.plurals import counted
from kinemap.report.words import Doubt, command

if TYPE_CHECKING:
    from kinemap.client.client import Client
    from kinemap.v1.common_pb2 import Run

Kind = Annotated[str, typer.Option(help="Which vectors, if it has several kinds.", show_default=False)]


@app.command(
    "map",
    epilog=examples(
        "map new.vec old.vec --shared-tokens --name upgrade",
        "map en.vec it.vec --pairs en-it.tsv --name words",
        "map new.csv old.csv --logs --name renamed",
    ),
)
def map_spaces(
    source: Annotated[str, typer.Argument(help="A file of vectors, or a run that holds a space.")],
    target: Annotated[str, typer.Argument(help="The same. It may differ in size and dimension.")],
    name: Name = "",
    pairs: Annotated[Path | None, typer.Option(help="A table of source and target tokens that mean the same.")] = None,
    shared_tokens: Annotated[bool, typer.Option("--shared-tokens", help="Tokens spelled alike mean the same.")] = False,
    logs: Annotated[bool, typer.Option("--logs", help="The two are logs of one level, with renamed tokens.")] = False,
    source_kind: Kind = "",
    target_kind: Kind = "",
    case: CaseColumn = "",
    event: EventColumn = "",
    time: TimeColumn = "",
    time_format: TimeFormat = "",
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Put any two spaces in one and match their tokens: from pairs, from shared tokens, or from nothing."""
    with connect() as client:
        run = client.map(
            source,
            target,
            pairs=pairs or (),
            shared_tokens=shared_tokens,
            logs=logs,
            source_kind=source_kind,
            target_kind=target_kind,
            columns=columns_of(case, event, time, time_format),
            name=name,
            seed=seed,
            force=force,
        )
        if as_json:
            print_json(summary(run))
        else:
            _print_map(client, run)


@exporting.command("map", epilog=examples("export map upgrade --out maps.npz"))
def export_map(run: RunName, out: To, format: ToFormat = "", table: ToTable = "", as_json: Json = False) -> None:
    """Write the matrices of an alignment or a map as .npz, to apply to new vectors."""
    to = destination(out, format, table, as_json)
    with connect() as client:
        found = client.get_run(run)
        client.export_map(found, to)
    warn_unless_reliable(found.verdict)
    report_file(to, as_json=as_json)


def _print_map(client: "Client", run: "Run") -> None:
    from kinemap.client.alignment import paged
    from kinemap.client.runs import result_of
    from kinemap.core.alignment import CONFIDENT
    from kinemap.v1.alignment_pb2 import ListMatchesRequest, MapSpacesResult

    result, usable = result_of(run, MapSpacesResult), trust_of(run.verdict) != "unrelated"
    matches = paged(client._alignment.ListMatches, ListMatchesRequest(run=run.id), "matches", None)
    settled = list(takewhile(lambda match: match.confidence >= CONFIDENT, matches)) if usable else []
    start = counted(result.pairs, "pair") if result.pairs else "no pairs"
    say(f"{label(run)}: {result.source_tokens:,} tokens mapped to {result.target_tokens:,}, from {start}.")
    print_verdict(run.verdict, "map", Doubt(len(settled), result.rows).sentences("matches") if usable else "")
    commands = []
    if settled:
        say()
        say("The settled matches:" if len(settled) <= SHOWN_ROWS else f"The {SHOWN_ROWS} most confident matches:")
        rows = [(match.source, match.target, match.confidence) for match in settled[:SHOWN_ROWS]]
        print_table(["source", "target", "confidence"], rows)
        across = "--token-kind", "source", "--kind", "target", *positional(settled[0].source)
        commands.append(command("nearest", run, *across))
    if usable:
        commands.append(command("export dictionary", run, "--out", "matches.csv"))
        commands.append(command("export map", run, "--out", "maps.npz"))
    print_next([*commands, command("report", run, "--out", "report.html")])
