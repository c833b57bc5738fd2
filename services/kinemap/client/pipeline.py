"""The main job in one call."""

from kinemap.client.runs import RunCalls


class PipelineCalls(RunCalls):
    pass
