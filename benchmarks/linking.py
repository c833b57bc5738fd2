"""The whole `align` of two logs of the same cases, beside pandas reading the files and voting on their times."""

import os
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from statistics import median

import pandas as pd

from benchmarks.harness import KINEMAP, Measured, Row, command, middle, peer, stopwatch
from benchmarks.votes import VOTES
from examples.generate import SETTINGS
from kinemap import Client
from kinemap.formats.logs.write import write_log
from kinemap.world.settings import Clock
from kinemap.world.simulate import simulate
from kinemap.world.tickets import ticket_world

SMALL, MAIN, LARGE = 100_000, 200_000, 1_000_000
RUNS = 5
CLOCK = Clock(period_days=365)  # equal clocks and no lag, without which the votes find nothing


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    files = scratch / "linking-states.csv", scratch / "linking-laws.csv"
    _aligned(1000, files, scratch / "linking-warm")  # compiles the kernels
    ours = _aligned(MAIN, files, scratch / "linking-main")
    size = f"{MAIN:,} cases"
    # Timed apart from the memory, whose sampling takes a good part of a core, and in turn, as a machine's speed drifts.
    seconds, reads = zip(
        *((_seconds(files, scratch / "linking-main"), peer(_read, files)) for _ in range(RUNS)), strict=True
    )
    ours, read = replace(ours, seconds=median(seconds)), middle(reads)
    yield Row("`kinemap align`", size, ours, "pandas reading both files", read, target=0.1)
    for name in VOTES:
        yield Row("`kinemap align`", size, ours, name, peer(_voted, name, files))
    small, large = (_aligned(cases, files, scratch / f"linking-{cases}") for cases in (SMALL, LARGE))
    yield Row("`kinemap align`", f"{LARGE:,} cases", large, f"itself on {SMALL:,} cases", small, target=1 / 12)


def _aligned(cases: int, files: tuple[Path, Path], home: Path) -> Measured:
    peer(_write, cases, files)
    measured = command(_align(files), {"KINEMAP_HOME": str(home)})
    with Client(home) as client:
        pairs = client.cases_frame("large")
    return replace(measured, quality=_right(pairs[pairs["merged"]].set_index("state_case")["law_case"], files))


def _align(files: tuple[Path, Path]) -> list[str]:
    return [KINEMAP, "align", *map(str, files), "--name", "large", "--force"]


def _seconds(files: tuple[Path, Path], home: Path) -> float:
    with stopwatch() as seconds:
        subprocess.run(_align(files), env=os.environ | {"KINEMAP_HOME": str(home)}, check=True, capture_output=True)
    return seconds[0]


def _write(cases: int, files: tuple[Path, Path]) -> Measured:
    simulation = simulate(ticket_world(), replace(SETTINGS, walks=cases, overlap=1, clock=CLOCK), seed=0)
    states, laws, partner = simulation.states, simulation.laws, simulation.planted.partner
    write_log(files[0], states)
    write_log(files[1], laws)
    truth = pd.DataFrame({"law_case": pd.Series(laws.cases)[partner[partner >= 0]].to_numpy()})
    truth.set_index(pd.Index(states.cases)[partner >= 0]).to_parquet(files[0].with_suffix(".parquet"))
    return Measured(0)


def _right(found: pd.Series, files: tuple[Path, Path]) -> str:
    truth = pd.read_parquet(files[0].with_suffix(".parquet"))["law_case"]
    return f"{(found.astype(str).reindex(truth.index) == truth).mean():.3f} of partners right"


def _frames(files: tuple[Path, Path]) -> list[pd.DataFrame]:
    return [pd.read_csv(path, header=0, names=["case", "event", "time"], parse_dates=["time"]) for path in files]


def _read(files: tuple[Path, Path]) -> Measured:
    with stopwatch() as seconds:
        _frames(files)
    return Measured(seconds[0])


def _voted(name: str, files: tuple[Path, Path]) -> Measured:
    with stopwatch() as seconds:
        found = VOTES[name](*_frames(files))
    return Measured(seconds[0], _right(found, files))
