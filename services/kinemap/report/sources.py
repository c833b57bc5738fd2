"""Where a run's logs came from."""

from typing import NamedTuple

from kinemap.client.client import Client
from kinemap.client.runs import result_of
from kinemap.rpc.combined import logs_in
from kinemap.v1.alignment_pb2 import AlignResult
from kinemap.v1.common_pb2 import Run
from kinemap.v1.world_pb2 import ImportLogRequest, LogSummary


class Source(NamedTuple):
    name: str  # of the file, or else of the run that made the log; it may be empty
    summary: LogSummary


def source_of(client: Client, log: str) -> Source:
    run = client.get_run(log)
    request = ImportLogRequest.FromString(run.request.value if run.kind == "import-log" else b"")
    file = request.origin.name or request.file.name
    return Source(file or run.name, result_of(run, LogSummary))


def sources_of(client: Client, run: Run) -> dict[str, list[Source]]:
    """An alignment's logs, by level. Of an updated one, only their names and columns are known."""
    if run.kind == "update":
        states, *laws = (
            Source(log.name, LogSummary(columns=log.columns)) for log in result_of(run, AlignResult).update.logs
        )
        return {"state": [states], "law": laws}
    parts = logs_in(client.get_run(run.inputs["laws"]))
    return {"state": [source_of(client, run.inputs["states"])], "law": [source_of(client, part) for part in parts]}
