"""Commands that make, read and write worlds and logs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinemap.cli.commands import (
    Force,
    Json,
    Name,
    RunName,
    Seed,
    To,
    ToFormat,
    ToTable,
    app,
    examples,
    exporting,
    importing,
)
from kinemap.cli.output import destination, note, report_file, report_run
from kinemap.cli.session import connect
from kinemap.core.durations import seconds_in
from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted

if TYPE_CHECKING:
    from kinemap.client.sources import Query
    from kinemap.v1.common_pb2 import Run
    from kinemap.v1.world_pb2 import LogSummary


def _option(description: str) -> Any:
    return typer.Option(help=description, show_default=False)


def _count(description: str) -> Any:
    return typer.Option(help=description, show_default=False, min=0, max=2**32 - 1, metavar="N")


LogFormat = Annotated[str, _option("csv, xlsx, parquet, arrow, xes, jsonl, json or lines.")]
CaseColumn = Annotated[str, _option("The column of case ids: a name, a number from 1, A+B, or none.")]
EventColumn = Annotated[str, _option("The column of states or laws.")]
TimeColumn = Annotated[str, _option("The column of timestamps, or none.")]
TimeFormat = Annotated[
    str, _option("day-first, month-first, year-first, seconds, milliseconds, excel, or a format like %d/%m/%Y.")
]
Separator = Annotated[str, _option("One character, or comma, semicolon, tab, pipe or space.")]
Sheet = Annotated[str, _option("The sheet of a workbook.")]
Gap = Annotated[float, _option("A pause of more seconds than this starts a new sequence.")]


@importing.command(
    "log",
    epilog=examples(
        "import log states.csv --name statuses",
        "import log exports/ --name statuses",
        "import log postgresql://me@db/desk --query 'select * from history' --name statuses",
        "import log incidents.csv.gz --name incidents --case number --event incident_state --time sys_updated_at",
    ),
)
def import_log(
    sources: Annotated[
        list[str], typer.Argument(metavar="SOURCE...", help="Files, a folder, a glob, - for standard input, or a URL.")
    ],
    name: Name = "",
    query: Annotated[str, _option("The SQL to run, if the source is a SQLAlchemy URL.")] = "",
    case: CaseColumn = "",
    event: EventColumn = "",
    time: TimeColumn = "",
    level: Annotated[str, _option("state or law: which to read from a file that has both.")] = "",
    time_format: TimeFormat = "",
    format: LogFormat = "",
    separator: Separator = "",
    sheet: Sheet = "",
    gap: Gap = 0,
    encoding: Annotated[str, _option("Such as cp1251 or shift_jis. Default: Unicode or Windows-1252.")] = "",
    where: Annotated[list[str] | None, _option("COLUMN=VALUE: read only such rows. Repeatable.")] = None,
    keep: Annotated[list[str] | None, _option("A column to store, or none. Repeatable. Default: all.")] = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Read a log: a table of events, XES, JSON, or one sequence a line."""
    from kinemap.client.sources import Files

    source = with_queries(sources, [query])[0] if query else Files(sources)
    if query and len(sources) > 1:
        raise InvalidInput("--query takes one database URL; join its tables in the SQL")
    with connect() as client:
        run = client.import_log(
            source,
            level=level,
            format=format,
            case=case,
            event=event,
            time=time,
            time_format=time_format,
            separator=separator,
            sheet=sheet,
            gap=gap,
            encoding=encoding,
            where=list(filter(None, where or ())),
            keep=list(filter(None, keep or ())),
            name=name,
            force=force,
        )
    _report_log(run, as_json)


@importing.command(
    "world",
    epilog=examples("import world tcp.dot --name tcp", "import world routes.dat --name routes --source 3 --target 5"),
)
def import_world(
    file: Path,
    name: Name = "",
    format: Annotated[str, _option("edges, gml, graphml or dot. Default: by the extension.")] = "",
    source: Annotated[str, _option("An edge list's column of earlier states: a name, or a number from 1.")] = "",
    target: Annotated[str, _option("Its column of later states.")] = "",
    law: Annotated[str, _option("The column or edge attribute of laws, or none.")] = "",
    weight: Annotated[str, _option("The column or edge attribute of weights, or none.")] = "",
    undirected: Annotated[bool, typer.Option("--undirected", help="Every edge also goes the other way.")] = False,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Read a world: an edge list, GML, GraphML or DOT."""
    with connect() as client:
        run = client.import_world(
            file,
            format=format,
            source=source,
            target=target,
            law=law,
            weight=weight,
            undirected=undirected,
            name=name,
            force=force,
        )
    _report_world(run, as_json)


@app.command(epilog=examples("generate --name maze --states 100 --laws 15", "generate --name desk --preset tickets"))
def generate(
    name: Name = "",
    states: Annotated[int | None, _count("Default: 10.")] = None,
    density: Annotated[float | None, _option("Transitions a state. Default: 2.1.")] = None,
    sinks: Annotated[int | None, _count("States that get no way out. Default: 1.")] = None,
    two_way: Annotated[float, _option("The share of transitions drawn as pairs, one each way.")] = 0,
    laws: Annotated[int | None, _count("Transitions share this many laws. Default: each has its own.")] = None,
    weight_spread: Annotated[float, _option("The standard deviation of log-weights. Default: 0.")] = 0,
    connected: Annotated[bool, typer.Option("--connected", help="Keep the world in one piece.")] = False,
    names: Annotated[str, _option("opaque (S7, L12; the default) or paper (1, 1s4).")] = "",
    preset: Annotated[str, _option("tickets: a help desk's workflow instead of a random world.")] = "",
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Make a random world."""
    with connect() as client:
        run = client.generate(
            preset=preset,
            names=names,
            states=states,
            density=density,
            sinks=sinks,
            two_way=two_way,
            laws=laws,
            weight_spread=weight_spread,
            connected=connected,
            name=name,
            seed=seed,
            force=force,
        )
    _report_world(run, as_json)


@app.command(
    epilog=examples(
        "simulate maze --level state --name maze-states --seed 1",
        "simulate maze --level law --name maze-laws --seed 2 --noise 0.05 --timestamps",
    )
)
def simulate(
    world: Annotated[str, typer.Argument(help="A generated or imported world.")],
    level: Annotated[str, _option("state or law: which log to record.")],
    name: Name = "",
    walks: Annotated[int | None, _count("Default: 10,000.")] = None,
    min_length: Annotated[int | None, _count("The fewest states that a walk is allowed. Default: 2.")] = None,
    max_length: Annotated[int | None, _count("The most. Default: 20.")] = None,
    noise: Annotated[float, _option("The share of this log's events replaced at random.")] = 0,
    rare: Annotated[int, _count("Tokens outside the world, which each replace two events.")] = 0,
    opening: Annotated[bool, typer.Option("--opening", help="Start each case with an opening action.")] = False,
    idle: Annotated[float, _option("The chance that a step is an action that changes nothing.")] = 0,
    idle_laws: Annotated[int | None, _count("How many such actions there are. Default: 3.")] = None,
    changes_only: Annotated[bool, typer.Option("--changes-only", help="Record a state only when it changes.")] = False,
    period: Annotated[int, _count("The period of the walks, from 0. It sets the dates and the drift.")] = 0,
    drift: Annotated[float, _option("The standard deviation of the change in log-weights each period.")] = 0,
    automatic: Annotated[float, _option("The share of the world's edges that are taken with no action.")] = 0,
    automatic_law: Annotated[list[str] | None, _option("A law that is never logged. May be repeated.")] = None,
    bursts: Annotated[float, _option("The share of edges on which one action causes two changes.")] = 0,
    lost: Annotated[float, _option("The share of this log's rows that are missing.")] = 0,
    overlap: Annotated[float | None, _option("The share of each log's cases that the other has. Default: 1.")] = None,
    ids: Annotated[str, _option("Give cases ids: opaque, shared or colliding between the two logs.")] = "",
    renamed: Annotated[float, _option("With shared ids, the share of cases that have another in the law log.")] = 0,
    timestamps: Annotated[bool, typer.Option("--timestamps", help="Record times. Flags about time imply it.")] = False,
    period_days: Annotated[float | None, _option("The length of a period. Default: 365.")] = None,
    jitter: Annotated[float, _option("The standard deviation, in seconds, of a law log's clock error.")] = 0,
    dates_only: Annotated[bool, typer.Option("--dates-only", help="Record no time of day.")] = False,
    cut: Annotated[bool, typer.Option("--cut", help="Cut cases at the edges of the period.")] = False,
    rate: Annotated[float | None, _option("Cases opened a day. Default: what fills the period.")] = None,
    clock_offset: Annotated[str, _option("How far a law log's clock is ahead: seconds, or as in 2h or -90m.")] = "0",
    clock_gain: Annotated[float, _option("The seconds that a law log's clock gains a day.")] = 0,
    summer_time: Annotated[bool, typer.Option("--summer-time", help="A law log's clock follows summer time.")] = False,
    resolution: Annotated[str, _option("Round this log's times down, as in 1m or 1d. Default: 1s.")] = "",
    lag: Annotated[str, _option("The usual time from an action to its change, as in 5s. Each law has its own.")] = "0",
    late: Annotated[float, _option("The share of laws that are logged a moment after their effect.")] = 0,
    batched: Annotated[float, _option("The share of edges that a nightly job takes, all in one second.")] = 0,
    batched_openings: Annotated[float, _option("The share of cases that the nightly job opens.")] = 0,
    seed: Seed = 0,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Walk a world and record one log. The same seed gives the same walks, and another gives independent ones."""
    from kinemap.v1.world_pb2 import Clock

    tick = seconds_in(resolution, "--resolution") if resolution else None
    clock = Clock(
        period_days=period_days,
        jitter=jitter,
        dates_only=dates_only,
        cut=cut,
        rate=rate,
        offset=seconds_in(clock_offset, "--clock-offset"),
        gain=clock_gain,
        summer_time=summer_time,
        resolution=tick if level == "law" else None,
        state_resolution=tick if level == "state" else None,
        lag=seconds_in(lag, "--lag"),
        late=late,
        batched=batched,
        batched_openings=batched_openings,
    )
    with connect() as client:
        run = client.simulate(
            world,
            level,
            walks=walks,
            min_length=min_length,
            max_length=max_length,
            noise=noise if level == "law" else 0,
            state_noise=noise if level == "state" else 0,
            rare_laws=rare if level == "law" else 0,
            rare_states=rare if level == "state" else 0,
            opening=opening,
            idle=idle,
            idle_laws=idle_laws,
            changes_only=changes_only,
            period=period,
            drift=drift,
            automatic=automatic,
            automatic_laws=automatic_law or [],
            bursts=bursts,
            lost=lost if level == "law" else 0,
            state_lost=lost if level == "state" else 0,
            overlap=overlap,
            ids=ids,
            renamed=renamed,
            clock=clock if timestamps or clock.ListFields() else None,
            name=name,
            seed=seed,
            force=force,
        )
    _report_log(run, as_json)


@exporting.command("log", epilog=examples("export log maze-laws --out laws.csv"))
def export_log(run: RunName, out: To, format: ToFormat = "", table: ToTable = "", as_json: Json = False) -> None:
    """Write a log as .csv, with its cases and times, or as .jsonl."""
    to = destination(out, format, table, as_json)
    with connect() as client:
        client.export_log(run, to)
    report_file(to, as_json=as_json)


@exporting.command("world", epilog=examples("export world maze --out maze.dot"))
def export_world(run: RunName, out: To, format: ToFormat = "", table: ToTable = "", as_json: Json = False) -> None:
    """Write a world as .dot, .graphml or .csv."""
    to = destination(out, format, table, as_json)
    with connect() as client:
        client.export_world(run, to)
    report_file(to, as_json=as_json)


def with_queries(sources: list[str], queries: list[str] | None) -> "list[str | Query]":
    """One --query is for every URL. Two are for the states and then the actions, and more are one for each source."""
    from kinemap.client.sources import Query
    from kinemap.client.urls import is_url

    queries = queries or [""]
    if len(queries) not in (1, 2, len(sources)) or len(queries) > len(sources):
        raise InvalidInput("give --query once for all URLs, twice (states, then laws), or once for each log")
    if len(queries) == 1 and any(map(is_url, sources)):
        queries = [queries[0] * is_url(source) for source in sources]
    each = (queries[min(at, len(queries) - 1)] for at in range(len(sources)))
    return [Query(source, sql) if sql else source for source, sql in zip(sources, each, strict=True)]


def log_sentence(log: "LogSummary") -> str:
    counts = {"sequence": log.sequences, "event": log.events, "distinct token": log.vocabulary}
    words = [counted(count, thing) for thing, count in counts.items()]
    if log.columns and "case" not in log.columns and log.sequences == 1:
        return f"{words[1]} with no cases, {words[2]}"
    return ", ".join(words)


def log_remarks(log: "LogSummary") -> list[str]:
    """How a file was read, and what was skipped or assumed."""
    columns = "".join(f", {role} from {log.columns[role]!r}" for role in sorted(log.columns))
    read = [f"Read as {log.format}{columns}."] if log.format else []
    skipped = [f"Skipped {skip.reason}: {skip.count:,}." for skip in log.skipped]
    return [*read, *skipped, *(f"{remark[:1].upper()}{remark[1:]}." for remark in log.notes)]


def _report_log(run: "Run", as_json: bool) -> None:
    from kinemap.client.runs import result_of
    from kinemap.v1.world_pb2 import LogSummary

    log = result_of(run, LogSummary)
    for remark in log_remarks(log):
        note(remark)
    report_run(run, log_sentence(log), as_json=as_json)


def _report_world(run: "Run", as_json: bool) -> None:
    from kinemap.client.runs import result_of
    from kinemap.v1.world_pb2 import WorldSummary

    world = result_of(run, WorldSummary)
    for remark in world.notes:
        note(remark)
    counts = f"{counted(world.states, 'state')} ({world.dead_ends:,} with no way out)"
    report_run(
        run, f"{counts}, {counted(world.transitions, 'transition')}, {counted(world.laws, 'law')}", as_json=as_json
    )
