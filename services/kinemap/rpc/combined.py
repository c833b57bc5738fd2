"""The logs behind an alignment's law log, which may combine several."""

from collections.abc import Sequence

from kinemap.v1.common_pb2 import Run
from kinemap.v1.world_pb2 import CombineLogsRequest


def logs_in(log: Run) -> Sequence[str]:
    """The ids of the runs that it combines, or else its own."""
    return combined.logs if log.request.Unpack(combined := CombineLogsRequest()) else [log.id]
