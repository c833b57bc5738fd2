"""WorldService."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import grpc

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.formats.graphs.options import WRITTEN_AS, GraphOptions
from kinemap.jobs.kind import Kind
from kinemap.rpc.exports import exported, suffix_among
from kinemap.rpc.imports import log_options
from kinemap.rpc.service import Backend, Service
from kinemap.rpc.wire import given_fields
from kinemap.store.products import LOG, WORLD
from kinemap.v1 import world_pb2 as pb
from kinemap.v1 import world_pb2_grpc as rpc
from kinemap.world.batch import SIMULATE_BATCH
from kinemap.world.settings import Clock, SimulationSettings, WorldSettings

LOG_EXTENSIONS = ".csv", ".jsonl", ".parquet"


class WorldServicer(rpc.WorldServiceServicer):
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def GenerateWorld(
        self, request: pb.GenerateWorldRequest, context: grpc.ServicerContext
    ) -> pb.GenerateWorldResponse:
        return pb.GenerateWorldResponse(run=self._backend.submit(request))

    def ImportWorld(self, request: pb.ImportWorldRequest, context: grpc.ServicerContext) -> pb.ImportWorldResponse:
        return pb.ImportWorldResponse(run=self._backend.submit(request))

    def SimulateLog(self, request: pb.SimulateLogRequest, context: grpc.ServicerContext) -> pb.SimulateLogResponse:
        return pb.SimulateLogResponse(run=self._backend.submit(request))

    def ImportLog(self, request: pb.ImportLogRequest, context: grpc.ServicerContext) -> pb.ImportLogResponse:
        return pb.ImportLogResponse(run=self._backend.submit(request))

    def ExportWorld(
        self, request: pb.ExportWorldRequest, context: grpc.ServicerContext
    ) -> Iterator[pb.ExportWorldResponse]:
        from kinemap.formats.graphs.write import write_world

        world = self._backend.store.resolve(request.run).load(WORLD)
        for chunk in self._written(request.file_name, [*WRITTEN_AS, ".parquet"], lambda path: write_world(path, world)):
            yield pb.ExportWorldResponse(chunk=chunk)

    def ExportLog(self, request: pb.ExportLogRequest, context: grpc.ServicerContext) -> Iterator[pb.ExportLogResponse]:
        from kinemap.formats.logs.write import write_log

        log = self._backend.store.resolve(request.run).load(LOG)
        for chunk in self._written(request.file_name, LOG_EXTENSIONS, lambda path: write_log(path, log)):
            yield pb.ExportLogResponse(chunk=chunk)

    def _written(self, file_name: str, extensions: Sequence[str], write: Callable[[Path], None]) -> Iterator[bytes]:
        suffix_among(file_name, extensions)
        return exported(self._backend.store.settings, file_name, write)


def world_settings(request: pb.GenerateWorldRequest) -> WorldSettings:
    return WorldSettings(**given_fields(request.random))


def simulation_settings(request: pb.SimulateLogRequest) -> SimulationSettings:
    if not request.level:
        raise InvalidInput("level is required: say whether to record the states or the laws")
    fields = given_fields(request.simulation)
    if "clock" in fields:
        fields["clock"] = Clock(**given_fields(fields["clock"]))
    return SimulationSettings(**fields)


def graph_options(request: pb.ImportWorldRequest) -> GraphOptions:
    return GraphOptions(request.format, request.source, request.target, request.law, request.weight, request.undirected)


KINDS = [
    Kind(
        "generate-world",
        pb.GenerateWorldRequest,
        "kinemap.world.jobs:generate_world",
        check=world_settings,
        late_imports=["kinemap.world.generate"],
    ),
    Kind(
        "import-world",
        pb.ImportWorldRequest,
        "kinemap.world.jobs:import_world",
        files=["file"],
        check=graph_options,
        late_imports=["kinemap.formats.graphs.read", "pydot.dot_parser"],
    ),
    Kind(
        "simulate-log",
        pb.SimulateLogRequest,
        "kinemap.world.jobs:simulate_log",
        inputs={"world": WORLD},
        check=simulation_settings,
        late_imports=["kinemap.world.simulate"],
    ),
    Kind(
        "import-log",
        pb.ImportLogRequest,
        "kinemap.world.jobs:import_log",
        files=["file"],
        check=log_options,
        late_imports=["kinemap.formats.logs.read", "scipy.sparse"],
    ),
    Kind(
        "combine-logs",
        pb.CombineLogsRequest,
        "kinemap.world.combining:combine_logs",
        inputs={"logs": LOG},
        check=lambda request: limits.within("the number of action logs", len(request.logs), 2, limits.ACTION_LOGS),
    ),
    SIMULATE_BATCH,
]
SERVICE = Service("world", "kinemap.v1.WorldService", WorldServicer, rpc.add_WorldServiceServicer_to_server, KINDS)
