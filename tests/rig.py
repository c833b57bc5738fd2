"""Servers that run tricks on one store, and a client for the latest of them."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from kinemap import Client
from kinemap.client.runs import result_of
from kinemap.store.store import Store
from kinemap.v1.common_pb2 import Run
from kinemap.v1.embedding_pb2 import ImportSpaceRequest, SpaceSummary, TrainSpaceRequest
from tests.processes import WITH_TRICKS, ServerProcess, eventually
from tests.storage import settings_from


@dataclass
class Held:
    """A run that computes until it is released."""

    run: Run
    folder: Path

    def pids(self):
        return [int(path.stem) for path in sorted(self.folder.glob("*.pid"), key=lambda path: path.stat().st_mtime)]

    def started(self, attempt=1):
        """Waits for this attempt, and returns its process id."""
        return eventually(lambda: self.pids()[attempt - 1 :])[0]

    def release(self):
        (self.folder / "go").touch()


class Rig:
    def __init__(self, variables, folder, cleanup):
        self.variables = variables | {"KINEMAP_WORKER_TIMEOUT_SECONDS": 3}
        self.folder = folder
        self._cleanup = cleanup
        self.store = Store(settings_from(self.variables))
        cleanup.callback(self.store.close)

    def serve(self, *arguments, listen="127.0.0.1:0", command=WITH_TRICKS, **variables):
        log = self.folder / "servers.log"
        self.server = ServerProcess(self.variables | variables, log, *arguments, command=command, listen=listen)
        self._cleanup.callback(self.server.kill)
        self.client = self._cleanup.enter_context(Client(server=self.server.address))
        return self.server

    def trick(self, trick="succeed", **arguments):
        return self.client.submit(ImportSpaceRequest(format=trick), **arguments)

    def hold(self, trick="hold", **arguments):
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        return Held(self.trick(f"{trick} {folder}", wait=False, **arguments), folder)

    def spread(self, *tricks):
        """A run with a piece for each trick: the job itself, and its pieces."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        run = self.trick(f"spread {folder} {' '.join(tricks)}", wait=False)
        return Held(run, folder), [Held(run, folder / str(number)) for number in range(len(tricks))]

    def relay(self, run, **arguments):
        return self.client.submit(TrainSpaceRequest(log=run.id), **arguments)

    def files(self, run=None):
        return sorted(self.store.objects.list(f"runs/{run.id}" if run else ""))


def publisher(run):
    """The id of the process whose result a trick's run holds."""
    return result_of(run, SpaceSummary).dimensions
