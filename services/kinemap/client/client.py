"""The one client class."""

from kinemap.client.alignment import AlignmentCalls
from kinemap.client.embedding import EmbeddingCalls
from kinemap.client.mapping import MapCalls
from kinemap.client.pipeline import PipelineCalls
from kinemap.client.query import QueryCalls
from kinemap.client.reasoning import ReasoningCalls
from kinemap.client.reproduction import ReproductionCalls
from kinemap.client.world import WorldCalls


class Client(
    PipelineCalls, MapCalls, ReproductionCalls, ReasoningCalls, AlignmentCalls, QueryCalls, EmbeddingCalls, WorldCalls
):
    """Every kinemap call, on a folder or a server. Refusals are raised as `kinemap.core.errors.KinemapError`.

    >>> with Client("kinemap-home") as client:
    ...     client.align("states.csv", "actions.csv", name="tickets")
    ...     client.between("tickets", "Assigned", "Closed")
    """
