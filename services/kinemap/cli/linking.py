"""What the commands say and write about two logs of the same cases."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinemap.cli.commands import Json, RunName, To, ToFormat, ToTable, app, examples, exporting
from kinemap.cli.output import (
    destination,
    note,
    plain,
    print_json,
    print_table,
    report_file,
    say,
    trust_of,
    warn_unless_reliable,
)
from kinemap.cli.session import connect
from kinemap.core.durations import DAY, spoken
from kinemap.core.plurals import counted
from kinemap.report.words import compared, evidence_in, evidence_of, folded, kind_of, partners_of, relation_of, rows_in

if TYPE_CHECKING:
    from google.protobuf.timestamp_pb2 import Timestamp

    from kinemap.v1.alignment_pb2 import AlignResult
    from kinemap.v1.common_pb2 import Run
    from kinemap.v1.linking_pb2 import CaseComparison, LinkedLog, TimelineRow

SHOWN_STEPS = 2
TIME_FIELDS = "state_time", "law_time"
LAG_FIELDS = "lag", "usual_lag"


@exporting.command(
    "events", epilog=examples("export events tickets --out merged.csv", "export events tickets --out merged.xes")
)
def export_events(
    run: RunName,
    out: To,
    min_confidence: Annotated[float, typer.Option(help="Undo the links with less. Their rows are kept, apart.")] = 0,
    format: ToFormat = "",
    table: ToTable = "",
    as_json: Json = False,
) -> None:
    """Write the merged log, each change beside its action, as .csv, .jsonl, .parquet, .xes or a FOLDER/ of Parquet."""
    to = destination(out, format, table, as_json)
    with connect() as client:
        found = client.get_run(run)
        client.export_events(found, to, min_confidence=min_confidence)
    warn_unless_reliable(found.verdict)
    if not _result(found).link_basis:
        _note_unlinked(found, "this is the law log, with the states that were decoded for each action")
    report_file(to, as_json=as_json)


@exporting.command("cases", epilog=examples("export cases tickets --out cases.csv"))
def export_cases(run: RunName, out: To, format: ToFormat = "", table: ToTable = "", as_json: Json = False) -> None:
    """Write which case is which, with the rivals of those in doubt, as .csv, .jsonl or .parquet."""
    to = destination(out, format, table, as_json)
    with connect() as client:
        found = client.get_run(run)
        client.export_cases(found, to)
    warn_unless_reliable(found.verdict)
    if not _result(found).link_basis:
        _note_unlinked(found, "the file has no rows")
    report_file(to, as_json=as_json)


@exporting.command("values", epilog=examples("export values tickets --out values.csv"))
def export_values(run: RunName, out: To, format: ToFormat = "", table: ToTable = "", as_json: Json = False) -> None:
    """Write the values that go together in two columns, such as logins and full names, as .csv, .jsonl or .parquet."""
    to = destination(out, format, table, as_json)
    with connect() as client:
        found = client.get_run(run)
        client.export_values(found, to)
    if not any(kind_of(one) == "mapped" for log in _result(found).linked_logs for one in log.comparisons):
        note("No link rests on a table of values, so the file has no rows.")
    report_file(to, as_json=as_json)


@app.command(epilog=examples("explain tickets T-1042", "explain tickets 77 --level law"))
def explain(
    run: RunName,
    case: Annotated[str, typer.Argument(help="A case's id in either log.")],
    level: Annotated[
        str, typer.Option(help="state or law: the log that the id is from, if both use it.", show_default=False)
    ] = "",
    as_json: Json = False,
) -> None:
    """Show a case's two timelines side by side, with the evidence for its link and for its nearest rival."""
    with connect() as client:
        reply = client.explain(run, case, level=level, fold=not as_json)
    warn_unless_reliable(reply.verdict)
    if as_json:
        print_json(plain(reply) | {"verdict": trust_of(reply.verdict)})
        return
    say(reply.summary)
    _print_comparison("", reply.link, reply.units)
    _print_weights([*reply.units, *([reply.rival] if reply.HasField("rival") else [])], len(reply.units))
    if reply.HasField("rival"):
        is_linked = reply.link.HasField("confidence")
        _print_comparison("The nearest rival: " if is_linked else "The closest case: ", reply.rival)


def link_sentence(result: "AlignResult") -> str:
    """Such as `linked 3,962 of 4,000 cases with confidence, and 12 more in doubt`."""
    doubtful = result.linked_cases - result.confident_links
    more = f", and {doubtful:,} more in doubt" if doubtful else ""
    return f"linked {result.confident_links:,} of {counted(result.state_cases, 'case')} with confidence{more}"


def linked_log_sentence(log: "LinkedLog") -> str:
    """How one action log goes with the state log, and on what evidence."""
    if not log.basis:
        return f"{log.name} shares no case."
    clock = _clock(log)
    return f"{relation_of(log)}, by {evidence_of(log)}{f'; {clock}' if clock else ''}."


def _clock(log: "LinkedLog") -> str:
    if not log.HasField("clock_offset") or any(kind_of(one) == "row" for one in log.comparisons):
        return ""
    changes = [
        f"goes {'forward' if step.seconds > 0 else 'back'} {spoken(step.seconds)} on {step.time.ToDatetime():%Y-%m-%d}"
        for step in log.clock_steps
    ]
    if len(changes) > SHOWN_STEPS:
        changes = [f"jumps {len(changes)} times"]
    if round(log.clock_drift, 2):
        changes.append(f"{'gains' if log.clock_drift > 0 else 'loses'} {spoken(log.clock_drift)} a day")
    if round(log.clock_offset):
        clock = f"its clock is {spoken(log.clock_offset)} {'ahead' if log.clock_offset > 0 else 'behind'}"
    else:
        clock = "its clock mostly agrees" if changes else "the clocks agree"
    return ", and ".join([clock, *changes])


def _note_unlinked(run: "Run", consequence: str) -> None:
    note(f"No case was linked, so {consequence}.")
    if not _result(run).state_cases:
        logs = f"{run.inputs['states']} {run.inputs['laws']}"
        note(f"The version that made this alignment did not link cases. To try that: kinemap align {logs}")


def _result(run: "Run") -> "AlignResult":
    from kinemap.client.runs import result_of
    from kinemap.v1.alignment_pb2 import AlignResult

    return result_of(run, AlignResult)


def _print_weights(links: Sequence["CaseComparison"], merged: int) -> None:
    """A column for each comparison. The links after the `merged` ones are rivals."""
    titles = list(dict.fromkeys(compared(one) for link in links for one in evidence_in(link.weights)))
    if not titles:
        return
    weights = [{compared(one): f"{one.weight:+.1f}" for one in link.weights} for link in links]
    say()
    say("What each comparison says for a link, in log-odds (+3 is twenty to one for it, and -3 against):")
    rows = [
        [
            link.state_case,
            link.law_case,
            "yes" if number < merged else "no",
            *map(weights[number].get, titles),
            link.confidence,
        ]
        for number, link in enumerate(links)
    ]
    print_table(["case", "with", "merged", *titles, "confidence"], rows)


def _print_comparison(title: str, pair: "CaseComparison", units: Sequence["CaseComparison"] = ()) -> None:
    """Leaves out the columns that are empty, such as those of times in logs that have none."""
    columns = ["changed at", "state", "action", "acted at", "lag", "usual lag", "evidence", "confidence"]
    times = [getattr(row, field) for row in pair.rows for field in TIME_FIELDS]
    are_dates = not any(time.seconds % DAY or time.nanos for time in times)
    rows: list[list[Any]] = []
    for row in pair.rows:
        rows.append(_timeline_cells(row, are_dates))
        if row.folded:
            rows.append([folded(row) if name == "action" else None for name in columns])
    filled = [i for i in range(len(columns)) if any(row[i] is not None for row in rows)]
    say()
    say(title + " beside ".join(filter(None, [pair.state_case, partners_of(units) if units else pair.law_case])))
    print_table([columns[i] for i in filled], [[row[i] for i in filled] for row in rows])
    if (shown := rows_in(pair.rows)) < pair.total_rows:
        say(f"These are the first {shown:,} of {pair.total_rows:,} rows; `kinemap export events` has them all.")
    for reason in pair.reasons:
        say(reason)


def _timeline_cells(row: "TimelineRow", are_dates: bool) -> list[Any]:
    def given(field: Any, shown: Callable[[Any], Any] = lambda value: value) -> Any:
        return shown(getattr(row, field)) if row.HasField(field) else None

    def moment(time: "Timestamp") -> str:
        return time.ToDatetime().date().isoformat() if are_dates else time.ToDatetime().isoformat(" ", "seconds")

    def length(lag: float) -> str:
        return "same day" if are_dates and not lag else ("-" if round(lag, 3) < 0 else "") + spoken(lag)

    changed, acted = (given(field, moment) for field in TIME_FIELDS)
    lags = [given(field, length) for field in LAG_FIELDS]
    return [changed, given("state"), given("law"), acted, *lags, row.weight or None, given("confidence")]
