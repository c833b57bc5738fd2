"""One alignment on a cluster. It needs what tests/stack/install.sh installs, and two cores.

`python -m benchmarks.cluster --help` runs it at other sizes.
"""

import argparse
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks.harness import KINEMAP, Measured, Row, command, peer
from benchmarks.linking import link_errors
from examples.generate import SETTINGS
from kinemap.core.log import Log
from kinemap.world.settings import Clock
from kinemap.world.simulate import simulate
from kinemap.world.tickets import ticket_world
from tests.stack.cluster import Cluster
from tests.stack.compose import Compose
from tests.stack.servers import TeamStorage

CASES, WINDOW = 300_000, 700_000
MEMORY_MB, WIDE_CASES, WIDE_WINDOW = 500, 200_000, 200_000
FILES, MESSAGES = 8, 50  # of each log
CLOCK = Clock(period_days=365, offset=2 * 3600, lag=3)
BILLION, WORKERS = 10**9, 32


def rows(data: Path, scratch: Path, cases: int = CASES, parts: str = "speed memory") -> Iterator[Row | str]:
    with ExitStack() as cleanup:
        bench = _Bench(cleanup.enter_context(Compose()), scratch / "cluster")
        cleanup.callback(_pin, os.sched_getaffinity(0))
        if "memory" in parts:
            yield _larger_than_memory(bench)
        if "speed" in parts:
            yield from _speeds(bench, cases)


def _speeds(bench: "_Bench", cases: int) -> Iterator[Row | str]:
    events = bench.write(cases, 0)
    flags, size = ["--window-events", WINDOW], f"{events / 1e6:.2g} million events"
    two, one = (bench.on_cluster(workers, flags) for workers in (2, 1))
    yield Row("Two workers", size, two, "one worker", one, target=1.6)
    yield Row("Two workers", size, two, "one machine, the same windows in turn", bench.alone(flags), target=0.5)
    yield Row("Two workers", size, two, "one machine, the logs whole", bench.alone([]))
    hours, efficiency = one.seconds * BILLION / events / 3600, min(1, one.seconds / two.seconds / 2)
    yield (
        f"**An estimate:** at one worker's rate, a billion events would take {hours:.1f} hours of one core, or"
        f" {60 * hours / WORKERS / efficiency:.0f} minutes on {WORKERS} cores, if they were used"
        " as well as two are and the object store kept up."
    )


def _larger_than_memory(bench: "_Bench") -> Row:
    """The limit ends any job or piece that passes it, and Dask restarts a worker that does."""
    events = bench.write(WIDE_CASES, 5 * MEMORY_MB << 20)
    limits = {"KINEMAP_HOME": str(bench.folder / "home"), "KINEMAP_JOB_MEMORY_MB": str(MEMORY_MB)}
    limits |= {"KINEMAP_DATABASE_URL": "", "KINEMAP_S3_URL": ""}  # as SeaweedFS would take most of the cores
    flags = ["--window-events", WIDE_WINDOW, "--ignore", "message"]
    measured = bench.on_cluster(2, flags, limits, f"--memory-limit={MEMORY_MB}MiB")
    size = sum(path.stat().st_size for path in bench.folder.glob("*/*.csv")) >> 20
    return Row(
        f"Two workers, each limited to {MEMORY_MB} MB", f"{size:,} MB, {events / 1e6:.2g} million events", measured
    )


class _Bench:
    def __init__(self, compose: Compose, folder: Path) -> None:
        self._compose, self._storage, self.folder = compose, TeamStorage(compose), folder
        self._cores = sorted(os.sched_getaffinity(0))[:2]

    def write(self, cases: int, size: int) -> int:
        """Returns the number of events."""
        shutil.rmtree(self.folder, ignore_errors=True)
        return int(peer(_write, cases, size, self.folder).quality)

    def alone(self, flags: list[object]) -> Measured:
        _pin(self._cores)
        return self._aligned(flags, {"KINEMAP_HOME": tempfile.mkdtemp(dir=self.folder)})

    def on_cluster(self, workers: int, flags: list[object], variables: Mapping[str, str] = {}, *more: str) -> Measured:
        """Each worker has a core. The command, the scheduler and the stores share the workers' cores."""
        variables = dict(variables or self._storage.fresh())
        cluster = Cluster(self._compose, variables)
        for _ in range(workers):
            cluster.add_worker("--nthreads=1", *more)
        cluster.restore()
        variables |= cluster.variables
        examples = Path(__file__).parents[1] / "examples"
        warming = [KINEMAP, "align", examples / "statuses.csv", examples / "audit.csv", "--window-events", 4000]
        command(warming, variables)  # as a cluster that is in use has its libraries loaded
        _pin(self._cores[:workers])
        for worker, core in zip(cluster.workers, self._cores, strict=False):
            _pin([core], worker.process.pid)
        try:
            return replace(self._aligned(flags, variables), megabytes=None)
        finally:
            _pin(self._cores)
            cluster.close()
            for worker in cluster.workers:
                assert "exceeded 95% memory" not in worker.log.read_text(), "Dask restarted a worker"

    def _aligned(self, flags: list[object], variables: Mapping[str, str]) -> Measured:
        folder = self.folder
        measured = command([KINEMAP, "align", folder / "states", folder / "laws", "--name", "large", *flags], variables)
        command([KINEMAP, "export", "cases", "large", "--out", folder / "found.parquet"], variables)
        return replace(measured, quality=link_errors(pd.read_parquet(folder / "found.parquet").query("merged"), folder))


def _pin(cores: list[int], pid: int | None = None) -> None:
    """Every thread of a process and of its descendants."""
    first = psutil.Process(pid)
    for process in first, *first.children(recursive=True):
        with suppress(psutil.NoSuchProcess, ProcessLookupError):
            for thread in process.threads():
                os.sched_setaffinity(thread.id, cores)


def _write(cases: int, size: int, folder: Path) -> Measured:
    """With a `size`, each row has a message that brings the logs to at least so many bytes."""
    simulation = simulate(ticket_world(), replace(SETTINGS, walks=cases, clock=CLOCK), seed=0)
    states, laws, partner = simulation.states, simulation.laws, simulation.planted.partner
    shared, events = np.flatnonzero(partner >= 0), len(states.tokens) + len(laws.tokens)
    for name, log in ("states", states), ("laws", laws):
        (folder / name).mkdir(parents=True)
        _write_log(log, -(-size // events), folder / name)
    truth = {"state_case": np.array(states.cases)[shared], "law_case": np.array(laws.cases)[partner[shared]]}
    pq.write_table(pa.table(truth), folder / "truth.parquet")
    return Measured(0, str(events))


def _write_log(log: Log, width: int, folder: Path) -> None:
    """As exports of consecutive periods. Messages recur, as a service's do."""
    rng, case = np.random.default_rng(0), np.repeat(np.arange(len(log)), log.lengths)
    messages = pa.array([" ".join(rng.bytes(4).hex() for _ in range(max(width - 30, 0) // 9)) for _ in range(MESSAGES)])
    ids, tokens = pa.array(log.cases), pa.array(log.vocabulary)
    for number, events in enumerate(np.array_split(np.argsort(log.times, kind="stable"), FILES)):
        table = {"case": ids.take(case[events]), "event": tokens.take(log.tokens[events])}
        table["time"] = (1000 * log.times[events]).round().astype("datetime64[ms]")
        if width:
            table["message"] = messages.take(rng.integers(len(messages), size=len(events)))
        csv.write_csv(pa.table(table), folder / f"{number}.csv", csv.WriteOptions(quoting_style="none"))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=CASES, help="for the comparisons of speed")
    parser.add_argument("--only", choices=["speed", "memory"], default="speed memory")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows(Path(), Path(scratch), options.cases, options.only):
            print(row, flush=True)
