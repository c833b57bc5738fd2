"""Worlds and logs."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypedDict, Unpack, cast

from kinemap.client.connection import AnyPath
from kinemap.client.destinations import Destination, save
from kinemap.client.origins import signed, source_of
from kinemap.client.runs import RunArguments, RunCalls, RunLike, reference
from kinemap.client.sources import Fetched, Files, Query, fetched, is_table, streamed
from kinemap.client.sources import LogSource as LogSource
from kinemap.core.enums import enum_number
from kinemap.core.errors import InvalidInput
from kinemap.v1 import world_pb2 as pb
from kinemap.v1.common_pb2 import File, Level, Run
from kinemap.v1.world_pb2_grpc import WorldServiceStub

if TYPE_CHECKING:
    from kinemap.core.log import Log
    from kinemap.core.world import World


class LogColumns(TypedDict, total=False):
    """How to read a log file. ImportLogRequest describes each; what is left out is decided from the file."""

    format: str
    case: str
    event: str
    time: str
    time_format: str
    separator: str
    sheet: str
    gap: float
    encoding: str
    where: Sequence[str]
    keep: Sequence[str]


class ImportLogArguments(LogColumns, RunArguments, total=False): ...


class ImportWorldArguments(RunArguments, total=False):
    """ImportWorldRequest describes each."""

    format: str
    source: str
    target: str
    law: str
    weight: str
    undirected: bool


class GenerateArguments(RunArguments, total=False):
    """RandomWorld describes each. The defaults are the paper's."""

    states: int | None
    density: float | None
    sinks: int | None
    two_way: float
    laws: int | None
    weight_spread: float
    connected: bool


class SimulateArguments(RunArguments, total=False):
    """Simulation describes each. The defaults are the paper's."""

    walks: int | None
    min_length: int | None
    max_length: int | None
    noise: float
    state_noise: float
    opening: bool
    idle: float
    idle_laws: int | None
    changes_only: bool
    rare_states: int
    rare_laws: int
    period: int
    drift: float
    clock: pb.Clock | None
    automatic: float
    automatic_laws: Sequence[str]
    bursts: float
    lost: float
    state_lost: float
    overlap: float | None
    ids: str  # opaque, shared or colliding
    renamed: float


class WorldCalls(RunCalls):
    def generate(self, *, preset: str = "", names: str = "", **arguments: Unpack[GenerateArguments]) -> Run:
        """Makes a random world, or the `tickets` preset. `names` is `opaque` or `paper`."""
        settings, run_arguments = _split(arguments, GenerateArguments)
        random = pb.RandomWorld(names=enum_number(pb.Naming.DESCRIPTOR, names), **settings)
        request = pb.GenerateWorldRequest(random=random)
        if preset:
            if given := random.ListFields():
                raise InvalidInput(f"a preset has no settings; leave out {given[0][0].name}")
            request.preset = enum_number(pb.Preset.DESCRIPTOR, preset)
        return self._start(self._worlds.GenerateWorld, request, run_arguments)

    def import_world(self, path: AnyPath, **arguments: Unpack[ImportWorldArguments]) -> Run:
        """Reads an edge list, GML, GraphML or DOT."""
        options, run_arguments = _split(arguments, ImportWorldArguments)
        request = pb.ImportWorldRequest(file=self.upload(path), **options)
        return self._start(self._worlds.ImportWorld, request, run_arguments)

    def simulate(self, world: RunLike, level: str, **arguments: Unpack[SimulateArguments]) -> Run:
        """Records the `state` or the `law` log of walks. Two calls with one seed record the same walks."""
        settings, run_arguments = _split(arguments, SimulateArguments)
        settings["ids"] = enum_number(pb.CaseIds.DESCRIPTOR, settings.get("ids", ""))
        request = pb.SimulateLogRequest(
            world=reference(world), level=enum_number(Level.DESCRIPTOR, level), simulation=pb.Simulation(**settings)
        )
        return self._start(self._worlds.SimulateLog, request, run_arguments)

    def import_log(self, source: LogSource, *, level: str = "", **arguments: Unpack[ImportLogArguments]) -> Run:
        """Reads a file, a folder, a glob, `-`, a `Query`, a data frame, or sequences of strings.

        `level` settles a table with both a status and an activity column.
        """
        columns, run_arguments = _split(arguments, ImportLogArguments)
        return self._start(self._worlds.ImportLog, self._log_request(source, level, **columns), run_arguments)

    def export_world(self, run: RunLike, path: Destination) -> None:
        """Saves a world as `.dot`, `.graphml` or `.csv`."""
        request = pb.ExportWorldRequest(run=reference(run))
        save(path, self._worlds.ExportWorld, request)

    def export_log(self, run: RunLike, path: Destination) -> None:
        """Saves a log as `.csv`, with its cases and times, or as `.jsonl`."""
        request = pb.ExportLogRequest(run=reference(run))
        save(path, self._worlds.ExportLog, request)

    def world(self, run: RunLike) -> "World":
        """A world's states, laws and edges."""
        from kinemap.store.products import WORLD

        return self._load(run, WORLD)

    def log(self, run: RunLike) -> "Log":
        """A log. Iterating over it gives its sequences as lists of strings."""
        from kinemap.store.products import LOG

        return self._load(run, LOG)

    @property
    def _worlds(self) -> WorldServiceStub:
        return self._stub(WorldServiceStub)

    def _log_request(
        self, source: LogSource | Fetched, level: str = "", *, for_windows: bool = False, **columns: Unpack[LogColumns]
    ) -> pb.ImportLogRequest:
        """Reads and uploads any source, and records where it came from."""
        for key in "where", "keep":
            if isinstance(one := columns.get(key), str):  # which would be taken for a list of letters
                columns[key] = [one]
        request = pb.ImportLogRequest(level=enum_number(Level.DESCRIPTOR, level), **columns)
        if is_table(source):  # sent while gRPC's thread encodes it, which saves a copy on disk
            origin, format, chunks = streamed(source, level)
            files = [self._upload(origin.name, chunks)]
        else:
            with fetched(source, level) as found:
                origin, format = signed(found.origin, self._home), found.format
                sent = [(name, self.upload(path, for_windows=for_windows)) for name, path in found.files]
                files = [File(name=name, upload_id=file.upload_id) for name, file in sent]
        request.MergeFrom(pb.ImportLogRequest(file=files[0], more_files=files[1:], origin=origin, format=format))
        return request

    def _log_source(self, request: pb.ImportLogRequest) -> Files | Query:
        """What an earlier request was read from, if this home sent it and it can be read again."""
        return source_of(request, self._home)


def _split(arguments: Mapping[str, Any], allowed: type) -> tuple[dict[str, Any], RunArguments]:
    """The arguments that go in the request, and those about the run."""
    if strangers := arguments.keys() - allowed.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {min(strangers)!r}")
    own = dict(arguments)
    return own, cast(RunArguments, {key: own.pop(key) for key in RunArguments.__annotations__ if key in own})
