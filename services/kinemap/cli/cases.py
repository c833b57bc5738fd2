"""Commands on cases: their precedents, and how they will go on."""

import importlib
import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from kinemap.cli.commands import Json, RunName, To, ToFormat, ToTable, app, examples
from kinemap.cli.output import destination, note, plain, print_json, print_table, say
from kinemap.cli.session import connect
from kinemap.core.durations import spoken
from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted

if TYPE_CHECKING:
    from kinemap.client.cases import ForecastArguments
    from kinemap.client.client import Client
    from kinemap.client.destinations import Destination
    from kinemap.v1.cases_pb2 import CaseProvenance, Outcomes
    from kinemap.v1.common_pb2 import Run

SHOWN_CASES = 20
SHOWN_STATES = 3
SHOWN_FACTS = 4  # that two cases have in common
NO_CAUSE = "This is observed, not proven cause: the cases may differ in ways that the log does not show."

At = Annotated[
    str | None,
    typer.Option(metavar="TIME", help="Now, in UTC unless it says otherwise. Default: the end of the state log."),
]
Without = Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave this column out. May be repeated.")]


@app.command(
    epilog=examples(
        "similar tickets T-1002",
        "similar tickets T-1002 --where team=Network",
        "similar tickets T-1002 --after escalate",
    )
)
def similar(
    run: RunName,
    case: Annotated[str, typer.Argument(help="A case's id in the state log.")],
    k: Annotated[int, typer.Option("-k", help="The most precedents, up to 1,000.")] = 10,
    where: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Only cases that had this value. May be repeated.")
    ] = None,
    after: Annotated[
        str, typer.Option(metavar="LAW", help="Only cases with this next action, beside the rest.", show_default=False)
    ] = "",
    at: At = None,
    without: Without = None,
    as_json: Json = False,
) -> None:
    """List the past cases that stood where this one stands, and how they went on."""
    from kinemap.client.cases import precedent_rows

    cells = dict(cell.partition("=")[::2] for cell in where or [])
    if len(cells) < len(where or []) or not all("=" in cell for cell in where or []):
        raise InvalidInput("write --where as COLUMN=VALUE, once for each column")
    with connect() as client:
        space = _space(client, run, at, without or [])
        reply = client.similar(space, case, k=k, where=cells, after=after, at=at)
    answer, by_steps = reply.answers[0], reply.provenance.by_steps
    rows = precedent_rows(answer)
    _warn(reply.provenance)
    if as_json:
        fields = {key: value for key, value in plain(answer).items() if key != "precedents"}
        results = [row | {"time": row["time"] and row["time"].isoformat().replace("+00:00", "Z")} for row in rows]
        return print_json(
            {**fields, "results": results, **plain(reply.provenance), "note": NO_CAUSE if after else None}
        )
    if answer.over:
        say(f"{case} ended in {answer.state}. To see it while it was open, give {'an earlier ' * bool(at)}--at.")
    if not rows:
        return say(f"No other case was seen in {answer.state}{' like that' if after or cells else ''}.")
    say(f"These cases were most like {case} in {answer.state}:")
    columns = ["case", "step" if by_steps else "when", "score", "in common", "next action", "outcome"]
    print_table(columns, [_precedent_cells(row, by_steps) for row in rows])
    if after:
        say()
        sides = {after: answer.after, "anything else": answer.rest}
        lines = [[name, *_outcome_cells(side, by_steps)] for name, side in sides.items()]
        print_table(["next action", "nearest cases", "ended in", "median time to the end"], lines)
        say(NO_CAUSE)
    return say(_quality(reply.provenance, "of the next action"))


@app.command(
    epilog=examples("forecast tickets --within 7d --out forecasts.csv", "forecast tickets T-1002 --until Resolved")
)
def forecast(
    run: RunName,
    cases: Annotated[list[str] | None, typer.Argument(help="Ids in the state log. Default: every open case.")] = None,
    within: Annotated[
        str, typer.Option(help="How far ahead, as in 7d; in steps if the log has no times.", show_default=False)
    ] = "",
    until: Annotated[
        str, typer.Option(metavar="STATE", help="Also the time until this state.", show_default=False)
    ] = "",
    at: At = None,
    without: Without = None,
    out: To = "",
    format: ToFormat = "",
    table: ToTable = "",
    as_json: Json = False,
) -> None:
    """Say where each open case will be, what is done next, and how likely that is."""
    if cases and out:
        raise InvalidInput("--out writes every open case; leave out either it or the ids")
    to = destination(out, format, table, as_json)
    with connect() as client:
        space = _space(client, run, at, without or [])
        arguments: ForecastArguments = {"within": within or None, "until": until, "at": at}
        if within.isdecimal():
            arguments |= {"within": None, "steps": int(within)}
        rows, count, reply = _forecasts(client, space.id, cases, to, None if as_json else SHOWN_CASES, arguments)
    provenance, by_steps = reply.provenance, reply.provenance.by_steps
    _warn(provenance)
    if out == "-":
        return None
    if as_json:
        fields = {"out": str(to)} if out else {"results": rows}
        return print_json({**fields, "cases": count, "horizon": reply.horizon, **plain(provenance)})
    ahead = _length(reply.horizon, by_steps)
    if out:
        say(f"Wrote {to}: {counted(count, 'open case')}, {ahead} ahead.")
    elif not rows:
        say("No case is open." + " To see the cases that were open at an earlier time, give --at." * (not by_steps))
    else:
        columns = ["case", "state", f"in {ahead}", "next action", *[f"until {until} (10% to 90%)"] * bool(until)]
        print_table([*columns, "precedents"], [_forecast_cells(row, by_steps) for row in rows])
        if count > len(rows):
            say(f"These are {len(rows)} of {count:,} open cases; --out writes them all.")
    return say(_quality(provenance, f"{_length(provenance.back_test.horizon, by_steps)} ahead"))


def _space(client: "Client", run: str, at: str | None, without: Sequence[str]) -> "Run":
    if not os.environ.get("KINEMAP_SERVER"):  # this process will answer, so it loads its libraries while the job trains
        client.case_space(run, at=at, without=without, wait=False)
        importlib.import_module("kinemap.query.cases.files")
    return client.case_space(run, at=at, without=without)


def _forecasts(
    client: "Client",
    space: str,
    cases: Sequence[str] | None,
    out: "Destination",
    most: int | None,
    arguments: "ForecastArguments",
) -> tuple[list[dict[str, Any]], int, Any]:
    """The rows to show, the number of cases, and a reply with the horizon and the provenance."""
    if cases:
        reply = client.forecast_batch(space, cases, **arguments)
        return [plain(each) | {"next_law": each.next_law or None} for each in reply.forecasts], len(cases), reply
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "forecasts.jsonl")
        head = client.export_forecasts(space, out or path, **arguments)
        if out:
            return [], head.cases, head
        with path.open("rb") as lines:
            return [json.loads(line) for line in islice(lines, most)], head.cases, head


def _warn(provenance: "CaseProvenance") -> None:
    for warning in provenance.warnings:
        note(f"Warning: {warning}")


def _quality(provenance: "CaseProvenance", what: str) -> str:
    test = provenance.back_test
    if not test.cases:
        return f"The log is too short to back-test forecasts {what}."
    start = f"Back-test {what}, on {test.cases:,} held-out cases"
    calibration = f"probabilities were off by {test.calibration_error:.1%}"
    if not test.trust:
        return f"{start}: precedents did no better than a pivot table by state, so forecasts use that; {calibration}."
    return f"{start}: {test.gain:.0%} ± {test.gain_error:.0%} less error than a pivot table by state; {calibration}."


def _length(time: float | None, by_steps: bool) -> str:
    if time is None:
        return "?"
    return counted(round(time), "step") if by_steps else spoken(time)


def _shares(shares: Mapping[str, float]) -> str:
    likeliest = sorted(shares.items(), key=lambda item: (-item[1], item[0]))[:SHOWN_STATES]
    return ", ".join(f"{state} {share:.0%}" for state, share in likeliest if share >= 0.005)


def _precedent_cells(row: Mapping[str, Any], by_steps: bool) -> list[object]:
    ended, shared = row["ended_after"], row["in_common"]
    return [
        row["case"],
        row["step"] if by_steps else f"{row['time']:%Y-%m-%d %H:%M}",
        row["score"],
        ", ".join(shared[:SHOWN_FACTS] + [f"and {len(shared) - SHOWN_FACTS} more"] * (len(shared) > SHOWN_FACTS))
        or None,
        row["next_law"] and f"{row['next_law']} after {_length(row['next_law_after'], by_steps)}",
        f"still {row['last_state']}"
        if ended is None
        else row["last_state"] + f" after {_length(ended, by_steps)}" * (ended > 0),
    ]


def _outcome_cells(side: "Outcomes", by_steps: bool) -> list[object]:
    median = _length(side.median, by_steps) if side.HasField("median") else None
    return [side.cases, _shares(side.last_states) or None, median]


def _forecast_cells(row: Mapping[str, Any], by_steps: bool) -> list[object]:
    action = row["next_law"] and f"{row['next_law']} {row['next_law_probability']:.0%}"
    cells = [row["case"], row["state"] + " (over)" * row.get("over", False), _shares(row["then"]), action]
    if until := row.get("until"):
        low, median, high = (_length(until[key], by_steps) for key in ("low", "median", "high"))
        if until["median"] is None:
            cells.append(f"{until['probability']:.0%} get there")
        else:
            cells.append("there now" if until["high"] == 0 else f"{median} ({low} to {high})")
    return [*cells, ", ".join(row["precedents"]) or None]
