"""Worlds and logs."""

from kinemap.client.runs import RunCalls


class WorldCalls(RunCalls):
    pass
