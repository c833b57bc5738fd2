"""Where a run's logs came from."""

from typing import NamedTuple

from kinemap.client.client import Client
from kinemap.client.runs import result_of
from kinemap.v1.world_pb2 import CombineLogsRequest, ImportLogRequest, LogSummary


class Source(NamedTuple):
    name: str  # of the file, or else of the run that made the log; it may be empty
    summary: LogSummary


def source_of(client: Client, log: str) -> Source:
    run = client.get_run(log)
    request = ImportLogRequest.FromString(run.request.value if run.kind == "import-log" else b"")
    file = request.origin.name or request.file.name
    if run.kind == "combine-logs":
        file = ", ".join(source_of(client, part).name for part in CombineLogsRequest.FromString(run.request.value).logs)
    return Source(file or run.name, result_of(run, LogSummary))
