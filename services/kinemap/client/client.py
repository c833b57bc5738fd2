"""The one client class."""

from kinemap.client.analysis import AnalysisCalls
from kinemap.client.cases import CaseCalls
from kinemap.client.interop import InteropCalls
from kinemap.client.pipeline import PipelineCalls
from kinemap.client.reasoning import ReasoningCalls
from kinemap.client.reproduction import ReproductionCalls
from kinemap.client.updates import UpdateCalls


class Client(PipelineCalls, UpdateCalls, InteropCalls, AnalysisCalls, ReproductionCalls, ReasoningCalls, CaseCalls):
    """Every kinemap call, on a folder or a server. Refusals are raised as `kinemap.core.errors.KinemapError`.

    >>> with Client("kinemap-home") as client:
    ...     client.align("states.csv", "actions.csv", name="tickets")
    ...     client.between("tickets", "Assigned", "Closed")
    """
