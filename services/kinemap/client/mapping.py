"""Maps between two spaces."""

from kinemap.client.runs import RunCalls


class MapCalls(RunCalls):
    pass
