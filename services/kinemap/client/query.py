"""Queries on a space."""

from kinemap.client.runs import RunCalls


class QueryCalls(RunCalls):
    pass
