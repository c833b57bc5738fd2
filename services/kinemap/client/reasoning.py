"""Knowledge bases."""

from kinemap.client.runs import RunCalls


class ReasoningCalls(RunCalls):
    pass
