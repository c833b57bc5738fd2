"""The settings that requests stand for, and the refusal of requests that contradict themselves."""

from collections.abc import Mapping

from kinemap.alignment.paper.settings import PaperSettings
from kinemap.alignment.recovery.types import Method
from kinemap.alignment.spaces.common_space import MapSettings
from kinemap.core import limits
from kinemap.core.durations import DAY
from kinemap.core.enums import enum_word
from kinemap.core.errors import InvalidInput
from kinemap.jobs.stages import Stages
from kinemap.rpc.imports import log_options
from kinemap.rpc.wire import given_fields
from kinemap.v1 import alignment_pb2 as pb
from kinemap.v1 import reproduction_pb2
from kinemap.v1.common_pb2 import RunOptions
from kinemap.v1.embedding_pb2 import TrainSpaceRequest
from kinemap.v1.world_pb2 import ImportLogRequest

MOST_RIDGE = 1000
MOST_CLOCK_OFFSET = 36_525 * DAY  # 100 years, as an anonymised export may have all its dates shifted
LINKING = pb.ALIGN_METHOD_UNSPECIFIED, pb.ALIGN_METHOD_LINKING
METHODS: Mapping[int, Method] = {
    pb.ALIGN_METHOD_UNSPECIFIED: "auto",
    pb.ALIGN_METHOD_LINKING: "linking",
    pb.ALIGN_METHOD_MATCHING: "matching",
    pb.ALIGN_METHOD_DECIPHERMENT: "decipherment",
    pb.ALIGN_METHOD_PAPER: "auto",  # the paper's method is scored against the recovered dictionary
}


def method_of(request: pb.AlignRequest) -> Method:
    if request.method not in METHODS:
        known = ", ".join(pb.AlignMethod.DESCRIPTOR.values_by_number[number].name for number in METHODS)
        raise InvalidInput(f"this server has no AlignMethod {request.method}; use one of {known}")
    return METHODS[request.method]


def map_settings_of(message: pb.MapSettings) -> MapSettings:
    fields = given_fields(message)
    settings = MapSettings(kind="orthogonal" if fields.pop("orthogonal", False) else "affine", **fields)
    limits.within("ridge", settings.ridge, 0, MOST_RIDGE)
    if message.orthogonal and message.HasField("ridge"):
        raise InvalidInput("an orthogonal map has no ridge; leave one of them out")
    return settings


def paper_settings_of(message: reproduction_pb2.PaperSettings) -> PaperSettings:
    return PaperSettings(**given_fields(message))


def clock_offset_of(request: pb.AlignRequest) -> float | None:
    if not request.HasField("clock_offset"):
        return None
    limits.within("clock_offset", request.clock_offset, -MOST_CLOCK_OFFSET, MOST_CLOCK_OFFSET)
    if request.method not in LINKING:
        method = enum_word(pb.AlignMethod.DESCRIPTOR, request.method)
        raise InvalidInput(
            f"method `{method}` does not compare the logs' clocks; leave out clock_offset, or the method"
        )
    if request.one_table:
        raise InvalidInput("one table is joined by its rows, not by its clock; leave out clock_offset")
    return request.clock_offset


def check_align(request: pb.AlignRequest) -> None:
    method_of(request)
    clock_offset_of(request)
    map_settings_of(request.map_settings)
    if request.matches and (request.one_table or request.method not in LINKING):
        raise InvalidInput("matched columns are for linking two files; leave them out")
    if request.method != pb.ALIGN_METHOD_PAPER:
        if fields := given_fields(request.paper):
            raise InvalidInput(f"{min(fields)} is a setting of method `paper`; choose that method, or leave it out")
    elif request.known or request.HasField("known_file") or request.use_names or given_fields(request.map_settings):
        raise InvalidInput("method `paper` uses no known rows, names or map settings; leave them out, or the method")


def check_update(request: pb.UpdateRequest) -> None:
    limits.at_most("the number of logs", len(request.logs), 1 + limits.ACTION_LOGS)
    for log in request.logs:
        log_options(log)
        if log.gap or (log.more_files and not log.HasField("file")):
            raise InvalidInput("an export takes no gap, and more_files only after file")


def check_match(request: pb.MatchSpacesRequest) -> None:
    if bool(request.source_log) != bool(request.target_log):
        raise InvalidInput("give both source_log and target_log, or neither")


def plan_check(request: pb.CheckLogRequest) -> tuple[pb.CheckLogRequest, Stages]:
    """Turns a log to import into a stage."""
    stages = Stages()
    if request.HasField("import_log"):
        if request.log:
            raise InvalidInput("give log or import_log, not both")
        stage = ImportLogRequest()
        stage.CopyFrom(request.import_log)
        stage.ClearField("options")
        request.log = stages.add(stage)
        request.ClearField("import_log")
    return request, stages


def plan_map(request: pb.MapSpacesRequest) -> tuple[pb.MatchSpacesRequest, Stages]:
    """The run that matches the two sides, and the stages that make its inputs."""
    if given_fields(request.training) and not request.logs:
        raise InvalidInput("training settings are for two logs; add --logs, or leave them out")
    stages = Stages()
    match = pb.MatchSpacesRequest(
        options=request.options,
        pairing=request.pairing,
        source_kind=request.source.kind,
        target_kind=request.target.kind,
    )
    origin = "import_log" if request.logs else "import_space"
    source, target = (_input(stages, getattr(request, name), name, origin) for name in ("source", "target"))
    if request.logs:
        match.source_log, match.target_log = source, target
        seeded = RunOptions(seed=request.options.seed)
        source, target = (
            stages.add(TrainSpaceRequest(options=seeded, log=log, training=request.training))
            for log in (source, target)
        )
    match.source, match.target = source, target
    return match, stages


def _input(stages: Stages, side: pb.MapSide, name: str, origin: str) -> str:
    if side.run:
        return side.run
    if side.WhichOneof("origin") != origin:
        raise InvalidInput(f"{name} needs run or {origin}")
    stage = getattr(side, origin)
    stage.ClearField("options")
    return stages.add(stage)
