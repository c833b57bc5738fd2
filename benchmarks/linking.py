"""The whole `align` of two logs of the same cases, beside scripts of DuckDB and of Splink."""

import os
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd

from benchmarks.harness import KINEMAP, Measured, Row, command, peer, stopwatch
from examples.generate import SETTINGS
from kinemap import Client
from kinemap.world.settings import Clock
from kinemap.world.simulate import simulate
from kinemap.world.tickets import ticket_world

SMALL, MAIN, LARGE = 100_000, 200_000, 1_000_000
RUNS = 5
CLOCK = Clock(period_days=365)  # equal clocks and no lag, without which the ASOF join finds nothing
SHARED, MISTYPED, DELAY = 0.9, 0.1, 1800  # with columns: of the cases, of each column's values, and seconds
PEERS = Path(__file__).with_name("peers")


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    folder = scratch / "linking"
    folder.mkdir()
    for has_columns in False, True:
        _aligned(1000, has_columns, folder)  # compiles the kernels
    for cases, has_columns, script, name, target in (
        (MAIN, False, "duckdb_asof.py", "DuckDB's ASOF join", 1 / 4),
        (SMALL, True, "splink_columns.py", "Splink", 2),
    ):
        ours, other = _aligned(cases, has_columns, folder), [sys.executable, PEERS / script, *_files(folder)]
        other.append(found := folder / "found.parquet")
        theirs = replace(command(other), quality=link_errors(pd.read_parquet(found), folder))
        # Timed apart from the memory, whose sampling takes a good part of a core, and in turn, as speed drifts.
        times = np.array([[_seconds(one, folder) for one in (_align(folder), other)] for _ in range(RUNS)])
        ours, theirs = (replace(one, seconds=median(own)) for one, own in zip((ours, theirs), times.T, strict=True))
        yield Row("`kinemap align`", f"{cases:,} cases" + " with columns" * has_columns, ours, name, theirs, target)
    small, large = (_aligned(cases, False, folder) for cases in (SMALL, LARGE))
    yield Row("`kinemap align`", f"{LARGE:,} cases", large, f"itself on {SMALL:,} cases", small, target=1 / 12)


def _aligned(cases: int, has_columns: bool, folder: Path) -> Measured:
    peer(_write, cases, has_columns, folder)
    measured = command(_align(folder), {"KINEMAP_HOME": str(folder / "home")})
    with Client(folder / "home") as client:
        pairs = client.cases_frame("large")
    return replace(measured, quality=link_errors(pairs[pairs["merged"]], folder))


def _files(folder: Path) -> list[Path]:
    return [folder / "states.csv", folder / "laws.csv"]


def _align(folder: Path) -> list[object]:
    return [KINEMAP, "align", *_files(folder), "--name", "large", "--force"]


def _seconds(arguments: Sequence[object], folder: Path) -> float:
    variables = os.environ | {"KINEMAP_HOME": str(folder / "home")}
    with stopwatch() as seconds:
        subprocess.run(list(map(str, arguments)), env=variables, check=True, capture_output=True)
    return seconds[0]


def _write(cases: int, has_columns: bool, folder: Path) -> Measured:
    settings = replace(SETTINGS, walks=cases, overlap=SHARED if has_columns else 1, clock=CLOCK)
    simulation, rng = simulate(ticket_world(), settings, seed=0), np.random.default_rng(0)
    states, laws, partner = simulation.states, simulation.laws, simulation.planted.partner
    shared = np.flatnonzero(partner >= 0)
    truth = {"state_case": np.array(states.cases)[shared], "law_case": np.array(laws.cases)[partner[shared]]}
    pd.DataFrame(truth).to_parquet(folder / "truth.parquet")
    ours, theirs = _columns(len(states), rng), _columns(len(laws), rng)
    for own, other in zip(ours, theirs, strict=True):
        copied = shared[rng.random(len(shared)) >= MISTYPED]
        other[partner[copied]] = own[copied]
    sides = (states, 0, ours, ("customer", "amount", "city")), (laws, DELAY, theirs, ("client", "total", "site"))
    for path, (log, delay, columns, names) in zip(_files(folder), sides, strict=True):
        times = log.times + rng.normal(0, delay * has_columns, len(log)).repeat(log.lengths)
        table = {"case": np.repeat(log.cases, log.lengths), "event": np.array(log.vocabulary)[log.tokens]}
        table["time"] = (1000 * times).round().astype("datetime64[ms]")
        table |= {name: cells.repeat(log.lengths) for name, cells in zip(names, columns, strict=True) if has_columns}
        pd.DataFrame(table).to_csv(path, index=False)
    return Measured(0)


def _columns(cases: int, rng: np.random.Generator) -> list[np.ndarray]:
    """A customer with about five cases, an amount in cents, and one of 200 cities of very different sizes."""
    return [
        np.array([f"C{number}" for number in rng.integers(cases // 5, size=cases)], object),
        rng.lognormal(5, 1, cases).round(2),
        np.array([f"city-{number}" for number in (200 ** rng.random(cases)).astype(int)], object),
    ]


def link_errors(found: pd.DataFrame, folder: Path) -> str:
    """Of pairs of cases, against the folder's truth.parquet."""
    truth, links = (
        set(zip(table["state_case"].astype(str), table["law_case"].astype(str), strict=True))
        for table in (pd.read_parquet(folder / "truth.parquet"), found)
    )
    return f"{len(truth - links):,} links missed and {len(links - truth):,} wrong"
