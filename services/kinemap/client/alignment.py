"""Reading and using an alignment."""

from kinemap.client.runs import RunCalls


class AlignmentCalls(RunCalls):
    pass
