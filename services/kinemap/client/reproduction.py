"""The paper's experiments."""

from kinemap.client.runs import RunCalls


class ReproductionCalls(RunCalls):
    pass
