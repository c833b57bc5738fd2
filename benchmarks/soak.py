"""Pipelines under kills and outages: `python -m benchmarks.soak`. It needs what tests/stack/install.sh installs.

Three servers, each with a worker, share PostgreSQL and SeaweedFS. A few pipelines first run undisturbed, and are then
repeated while processes are killed, the two stores go away, and queries go on. Exits with 1 unless every run ends once,
with the same bytes. With `--cluster` the jobs run on Dask, whose workers and scheduler are killed too.
"""

import argparse
import json
import random
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from typing import TypeVar

import psutil

from kinemap import Client
from kinemap.core.errors import Corrupt, KinemapError, Unavailable
from kinemap.store import reading
from kinemap.store.run import UNFINISHED, RunRecord, State
from kinemap.store.store import Store
from kinemap.store.tables import runs as table
from kinemap.v1.alignment_pb2 import ALIGN_METHOD_MATCHING
from kinemap.v1.common_pb2 import File, Run
from kinemap.v1.embedding_pb2 import TRAINER_SKIP_GRAM, Training
from kinemap.v1.runs_pb2 import RunPipelineRequest
from tests.processes import ROOT, TOKEN, ServerProcess, eventually, is_gone
from tests.stack.cluster import Cluster
from tests.stack.compose import Compose, free_ports
from tests.stack.servers import TeamStorage
from tests.storage import settings_from

WORKERS = 3
DISTINCT = 5  # pipelines, which differ in their seed
WINDOW_EVENTS = 5000
IN_FLIGHT = 6
VICTIMS = ["job", "worker", "server"] * 2 + ["postgres", "job", "worker", "server", "objects", "job"]  # in rotation
CLUSTER_VICTIMS = ["dask worker", "scheduler", "job", "dask worker", "server", "worker"] * 2 + ["postgres", "objects"]
OUTAGES = [(store, how) for how in ("killed", "frozen") for store in ("objects", "postgres")]
QUERY_PAUSE_SECONDS = 0.05
CANCELS = 10
CANCEL_SECONDS = 2
NAME = "soak"

Value = TypeVar("Value")


class Fleet:
    """The processes under test. Only those that it started, and their children, are ever killed."""

    def __init__(self, compose: Compose, cleanup: ExitStack, rng: random.Random, *, has_cluster: bool) -> None:
        self.variables = TeamStorage(compose).fresh() | {"KINEMAP_TOKEN": TOKEN}
        self.victims = CLUSTER_VICTIMS if has_cluster else VICTIMS
        self._cluster = Cluster(compose, self.variables) if has_cluster else None
        if self._cluster:
            for _ in range(WORKERS):
                self._cluster.add_worker()
            self._cluster.restore()
            self.variables |= self._cluster.variables
        self.store_outages = 0  # odd while one lasts
        self._compose = compose
        self._cleanup = cleanup
        self._rng = rng
        self._servers = [self._serve(f"127.0.0.1:{port}") for port in free_ports(WORKERS)]
        self.address = "ipv4:" + ",".join(server.address for server in self._servers)  # gRPC tries them in turn

    def processes(self, kind: str) -> list[psutil.Process]:
        # Dask's nanny is to its worker what a server is to its own.
        parents = self._cluster.workers if self._cluster and kind == "job" else self._servers
        found = [psutil.Process(parent.process.pid) for parent in parents]
        for _ in range(["server", "worker", "forkserver", "job"].index(kind)):
            found = [child for parent in found for child in _children(parent)]
        return [process for process in found if not is_gone(process.pid)]

    def kill(self, kind: str) -> bool:
        """Kills one process of this kind, if there is one just now, and restarts what a supervisor would."""
        if kind in ("postgres", "objects"):
            self.take_away(kind, "killed", 0)
        elif kind in ("dask worker", "scheduler"):
            (self._cluster.scheduler if kind == "scheduler" else self._rng.choice(self._cluster.workers)).kill()
            self._cluster.restore()
        elif kind == "server":
            server = self._servers.pop(self._rng.randrange(WORKERS))
            server.process.kill()
            server.process.wait()
            self._servers.append(self._serve(server.address))
        else:
            try:
                self._rng.choice(self.processes(kind)).kill()
            except (IndexError, psutil.NoSuchProcess):
                return False
        return True

    def take_away(self, store: str, how: str, seconds: float) -> None:
        self.store_outages += 1
        with getattr(self._compose[store], how)():
            time.sleep(seconds)
        self.store_outages += 1

    def _serve(self, address: str) -> ServerProcess:
        server = ServerProcess(self.variables, self._compose.folder / "servers.log", listen=address)
        self._cleanup.callback(server.kill)
        return server


class Soak:
    def __init__(self, fleet: Fleet, client: Client, store: Store, seconds: float) -> None:
        self._fleet = fleet
        self._client = client
        self._store = store
        self._deadline = time.monotonic() + seconds
        self.kills: Counter[str] = Counter()
        self.outages: list[str] = []
        self.queries: Counter[str] = Counter()
        self.acknowledged: list[str] = []

    def submit(self) -> Run:
        """Every request is sent twice, as by a caller who missed the first reply."""
        number = len(self.acknowledged)
        request = RunPipelineRequest()
        request.options.seed = number % DISTINCT
        request.options.request_id = f"soak-{number}"
        request.options.name = "" if request.options.seed else NAME  # so the name keeps moving under the queries
        if request.options.seed == DISTINCT - 1:  # in windows, and so in pieces
            for source, name in (request.states, "statuses.csv"), (request.laws, "audit.csv"):
                source.import_log.file.MergeFrom(File(name=name, content=(ROOT / "examples" / name).read_bytes()))
            request.alignment.window_events = WINDOW_EVENTS
        else:
            request.world.random.states = 8
            request.world.random.connected = True
            request.states.simulate.simulation.walks = request.laws.simulate.simulation.walks = 200
            request.alignment.method = ALIGN_METHOD_MATCHING
        first, _ = (self._patiently(lambda: self._client.run_pipeline(request, wait=False)) for _ in range(2))
        self.acknowledged.append(first.id)
        return first

    def disturb(self, pipelines: int, kills: int, outage_seconds: float, rng: random.Random) -> None:
        """Kills and outages come just after a submission, when there is work to interrupt."""
        moments = sorted(rng.choices(range(pipelines), k=kills))
        outages = dict(zip(rng.sample(range(pipelines), len(OUTAGES)), OUTAGES, strict=True))
        for number in range(pipelines):
            if not self.wait_until_unfinished(IN_FLIGHT - 1):
                return
            self.submit()
            time.sleep(rng.random() / 2)
            if number in outages:
                self._fleet.take_away(*outages[number], outage_seconds)
                self.outages.append(" ".join(outages[number]))
            while moments and moments[0] <= number and self._unfinished():
                victim = self._fleet.victims[self.kills.total() % len(self._fleet.victims)]
                if self._fleet.kill(victim):
                    self.kills[victim] += 1
                    moments.pop(0)
                elif time.monotonic() > self._deadline:
                    return
                time.sleep(0.05)
            print(f"{number + 1} submitted, {self.kills.total()} kills", file=sys.stderr, flush=True)
        self.wait_until_unfinished(0)

    def wait_until_unfinished(self, most: int) -> bool:
        while time.monotonic() < self._deadline:
            if self._unfinished() <= most:
                return True
            time.sleep(0.2)
        return False

    @contextmanager
    def querying(self) -> Iterator[None]:
        token = self._client.space(NAME)["state"].tokens[0]
        expected = list(self._client.nearest(NAME, token))
        done = threading.Event()

        def ask() -> None:
            while not done.wait(QUERY_PAUSE_SECONDS):
                outages = self._fleet.store_outages
                try:
                    outcome = "right" if list(self._client.nearest(NAME, token)) == expected else "wrong"
                except KinemapError as error:
                    print(f"a query failed: {error}", file=sys.stderr)
                    in_outage = outages % 2 or outages != self._fleet.store_outages
                    outcome = "refused in an outage" if in_outage and isinstance(error, Unavailable) else "failed"
                self.queries[outcome] += 1

        thread = threading.Thread(target=ask, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def audit(self) -> tuple[dict[str, int], dict[str, int]]:
        """What was done, and the faults. The first pipeline of each seed is the undisturbed one."""
        with self._store.database.connect() as connection:
            runs = {run.id: run for run in reading.select(connection)}
        families: dict[str, list[RunRecord]] = {run_id: [] for run_id in self.acknowledged}
        for run in reversed(runs.values()):
            families.get(run.parent_id or run.id, []).append(run)
        results = [[self._result(run) for run in family] for family in families.values()]
        self._client.collect_garbage(grace_seconds=0)
        published = {blob.key for run in runs.values() for blob in run.artifacts.values()}
        done = {
            "runs": len(runs),
            "runs attempted again": sum(run.attempt > 1 for run in runs.values()),
            "artifacts": len(published),
        }
        faults = {
            "lost": sum(run_id not in runs for run_id in self.acknowledged),
            "doubled": len(runs) - sum(map(len, families.values())),
            "stuck": sum(run.state in UNFINISHED for run in runs.values()),
            "failed": sum(run.state in (State.FAILED, State.CANCELLED) for run in runs.values()),
            "different": sum(result != results[number % DISTINCT] for number, result in enumerate(results)),
            "stray files after gc": len(self._store.objects.list("").keys() - published),
        }
        return done, faults

    def time_cancels(self) -> list[float]:
        """Seconds from asking to cancel a long training until its process has gone."""
        log = self._client.simulate(self._client.generate(), "state", walks=20_000)
        seconds = []
        for _ in range(CANCELS):
            run = self._client.train(log, training=Training(trainer=TRAINER_SKIP_GRAM, epochs=1000), wait=False)
            next(change for change in self._client.watch(run) if change.progress > 0)
            (job,) = self._fleet.processes("job")
            began = time.monotonic()
            self._client.cancel(run)
            eventually(lambda pid=job.pid: is_gone(pid))
            seconds.append(time.monotonic() - began)
        return seconds

    def _result(self, run: RunRecord) -> object:
        """Opening an artifact checks its stored bytes against the checksum that is compared."""
        for blob in run.artifacts.values():
            try:
                with self._store.objects.open(blob):
                    pass
            except Corrupt as error:
                return error
        return run.kind, run.verdict, {name: blob.sha256 for name, blob in run.artifacts.items()}

    def _unfinished(self) -> int:
        with self._store.database.connect() as connection:
            return len(reading.select(connection, table.c.parent_id.is_(None), table.c.state.in_(UNFINISHED)))

    def _patiently(self, call: Callable[[], Value]) -> Value:
        while time.monotonic() < self._deadline:
            with suppress(Unavailable):
                return call()
        return call()


def _children(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children()
    except psutil.NoSuchProcess:
        return []


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipelines", type=int, default=200)
    parser.add_argument("--kills", type=int, default=36)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--minutes", type=float, default=45, help="After this, an unfinished run counts as stuck.")
    parser.add_argument("--cluster", action="store_true")
    parser.add_argument("--outage-seconds", type=float, default=60)
    options = parser.parse_args()
    rng = random.Random(options.seed)

    with ExitStack() as cleanup:
        fleet = Fleet(cleanup.enter_context(Compose()), cleanup, rng, has_cluster=options.cluster)
        client = cleanup.enter_context(Client(server=fleet.address, token=TOKEN))
        store = cleanup.enter_context(closing(Store(settings_from(fleet.variables))))
        soak = Soak(fleet, client, store, options.minutes * 60)
        for _ in range(DISTINCT):
            soak.submit()
        soak.wait_until_unfinished(0)
        with soak.querying():
            soak.disturb(options.pipelines, options.kills, options.outage_seconds, rng)
        done, faults = soak.audit()
        cancels = [] if faults["stuck"] else soak.time_cancels()

    pipelines = len(soak.acknowledged) - DISTINCT
    faults |= {
        "pipelines not submitted": options.pipelines - pipelines,
        "kills not made": options.kills - soak.kills.total(),
        "outages not made": len(OUTAGES) - len(soak.outages),
        "queries wrong or failed": soak.queries["wrong"] + soak.queries["failed"],
        "slow cancels": sum(seconds > CANCEL_SECONDS for seconds in cancels),
    }
    report = {"pipelines": pipelines, **done, "kills": soak.kills, "outages": soak.outages}
    report |= {"queries": soak.queries, "faults": faults}
    print(json.dumps(report | {"cancel seconds": sorted(round(seconds, 2) for seconds in cancels)}, indent=2))
    return int(any(faults.values()))


if __name__ == "__main__":
    sys.exit(main())
