"""The page for a run whose events are ids or times: any table or picture of its names would list them."""

from kinemap.alignment.recovery.mistakes import ids_as_events
from kinemap.client.client import Client
from kinemap.client.runs import result_of
from kinemap.core.log import Log
from kinemap.report.examples import first_cases
from kinemap.report.page import Page
from kinemap.v1.alignment_pb2 import AlignResult
from kinemap.v1.common_pb2 import Run
from kinemap.v1.world_pb2 import LogSummary


def withheld_page(client: Client, run: Run) -> Page | None:
    """None if the run's logs have events that recur from case to case, as they should."""
    if run.kind == "update":
        return _of_update(client, run)
    for source in map(client.get_run, run.inputs.values()):
        if source.kind != "import-log":
            continue
        summary = result_of(source, LogSummary)
        # Ids are at least as many as the cases, so most logs need not be fetched.
        if 2 * summary.vocabulary > summary.sequences and ids_as_events(client.log(source), "log"):
            return Page("withheld.html", {"log": summary}, {}, [])
    return None


def _of_update(client: Client, run: Run) -> Page | None:
    """It has no imported logs, so the first cases of its merged log are tested."""
    result = result_of(run, AlignResult)
    for column, names, read in zip(("to", "law"), (result.states, result.laws), result.update.logs, strict=False):
        if 2 * names <= result.state_cases:
            continue
        cases = ([row[column] for row in rows if row[column]] for rows in first_cases(client, run).values())
        if (sequences := list(filter(None, cases))) and ids_as_events(Log.from_sequences(sequences), "log"):
            summary = LogSummary(vocabulary=names, sequences=result.state_cases, columns=read.columns)
            return Page("withheld.html", {"log": summary}, {}, [])
    return None
