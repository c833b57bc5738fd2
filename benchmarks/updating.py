"""`kinemap update` of the latest rows beside `align` of the history, and a live link beside an empty call."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from pathlib import Path

import grpc
import numpy as np
import pandas as pd

from benchmarks.harness import KINEMAP, Measured, Row, middle, peer, stopwatch
from benchmarks.linking import link_errors
from benchmarks.querying import AUTHORIZATION, TOKEN, calls, median, serving
from examples.generate import SETTINGS
from kinemap import Client
from kinemap.v1.alignment_pb2_grpc import AlignmentServiceStub
from kinemap.v1.updates_pb2 import LinkActionsRequest, NewAction
from kinemap.world.settings import Clock
from kinemap.world.simulate import simulate
from kinemap.world.tickets import ticket_world

HISTORIES, ADDED = (100_000, 1_000_000), 10_000  # cases
UPDATES, RATE = 4, 2800  # cases a day: a million a year
CALLS, EXAMPLES = 2000, Path(__file__).parents[1] / "examples"
LOGS = "states", "laws"


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    folder = scratch / "updating"
    folder.mkdir()
    _timed(1000, 100, folder)  # compiles the kernels
    (_, _, short), (aligning, first, later) = (_timed(cases, ADDED, folder) for cases in HISTORIES)
    size = f"{ADDED:,} cases on {HISTORIES[1]:,}"
    yield Row("`kinemap update`, the first", size, first, "`align` of the history", aligning, 10)
    yield Row("`kinemap update`, later ones", size, later, "`align` of the history", aligning, 10)
    yield Row("`kinemap update`, later ones", size, later, f"itself on {HISTORIES[0]:,}", short)
    yield from _live(folder)


def _live(folder: Path) -> Iterator[Row]:
    """On the long history: by time, of new law cases. On the example: by time and text."""
    opening = pd.read_csv(folder / f"laws{UPDATES}.csv", parse_dates=["time"]).query("event == 'open'")[:CALLS]
    timed = [NewAction(law="open", time=time.to_pydatetime(), case="new") for time in opening["time"]]
    commits = pd.read_csv(EXAMPLES / "commits.csv", parse_dates=["timestamp"]).itertuples()
    texts = [
        NewAction(law="commit", time=row.timestamp.to_pydatetime(), columns={"message": row.message}) for row in commits
    ]
    with serving(folder / f"home{HISTORIES[1]}") as (address, _), grpc.insecure_channel(address) as channel:
        with Client(server=address, token=TOKEN) as client:
            client.align(EXAMPLES / "statuses.csv", EXAMPLES / "commits.csv", name="code")
        stub = AlignmentServiceStub(channel)
        for run, actions, size in (
            ("desk", timed, f"by time, of {HISTORIES[1]:,} cases"),
            ("code", texts, "by time and text, of 600 cases"),
        ):
            requests = cycle([LinkActionsRequest(run=run, actions=[action]) for action in actions])
            ours = median(lambda _, own=requests: stub.LinkActions(next(own), metadata=AUTHORIZATION), CALLS)
            yield Row(
                "`LinkActions`", size, ours, "an empty call", Measured(float(np.median(calls(address, "empty")))), 1 / 5
            )


def _timed(cases: int, added: int, folder: Path) -> tuple[Measured, Measured, Measured]:
    """Of aligning, of the first update, and of the median later one."""
    peer(_write, cases, added, folder)
    variables, runs = os.environ | {"KINEMAP_HOME": str(folder / f"home{cases}")}, []
    for period in range(UPDATES + 1):
        files = [str(folder / f"{log}{period}.csv") for log in LOGS]
        arguments = ["update", "desk", *files] if period else ["align", *files, "--name", "desk"]
        with stopwatch() as seconds:
            subprocess.run([KINEMAP, *arguments], env=variables, check=True, capture_output=True)
        runs.append(Measured(seconds[0]))
    with Client(variables["KINEMAP_HOME"]) as client:
        errors = link_errors(client.cases_frame("desk").query("merged"), folder)
    return runs[0], runs[1], Measured(middle(runs[2:]).seconds, f"{errors} in all")


def _write(cases: int, added: int, folder: Path) -> Measured:
    """Each export ends when its last case begins, and overlaps the one before by a tenth."""
    settings = replace(SETTINGS, walks=cases + (UPDATES + 1) * added, clock=Clock(rate=RATE, offset=7200, lag=3))
    simulation = simulate(ticket_world(), settings, seed=0)
    logs, partner = (simulation.states, simulation.laws), simulation.planted.partner
    began = [log.times[log.offsets[:-1]] for log in logs]
    ends = np.quantile(began[0], (cases + added * np.arange(UPDATES + 1)) / settings.walks)
    shared = np.flatnonzero((partner >= 0) & (began[0] < ends[-1]) & (began[1][partner] < ends[-1]))
    truth = {"state_case": np.array(logs[0].cases)[shared], "law_case": np.array(logs[1].cases)[partner[shared]]}
    pd.DataFrame(truth).to_parquet(folder / "truth.parquet")
    for name, log in zip(LOGS, logs, strict=True):
        table = pd.DataFrame({"case": np.repeat(log.cases, log.lengths), "event": np.array(log.vocabulary)[log.tokens]})
        table["time"] = (1000 * log.times).round().astype("datetime64[ms]")
        for period, (start, end) in enumerate(zip([-np.inf, *(ends[:-1] - np.diff(ends) / 10)], ends, strict=True)):
            table[(log.times >= start) & (log.times < end)].to_csv(folder / f"{name}{period}.csv", index=False)
    return Measured(0)
