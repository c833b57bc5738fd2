"""The page for a run whose events are ids or times: any table or picture of its names would list them."""

from kinemap.alignment.recovery.mistakes import ids_as_events
from kinemap.client.client import Client
from kinemap.client.runs import result_of
from kinemap.report.page import Page
from kinemap.v1.common_pb2 import Run
from kinemap.v1.world_pb2 import LogSummary


def withheld_page(client: Client, run: Run) -> Page | None:
    """None if the run's logs have events that recur from case to case, as they should."""
    for source in map(client.get_run, run.inputs.values()):
        if source.kind != "import-log":
            continue
        summary = result_of(source, LogSummary)
        # Ids are at least as many as the cases, so most logs need not be fetched.
        if 2 * summary.vocabulary > summary.sequences and ids_as_events(client.log(source), "log"):
            return Page("withheld.html", {"log": summary}, {}, [])
    return None
