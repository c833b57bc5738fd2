"""What the report on a map holds."""

from kinemap.client.client import Client
from kinemap.client.runs import result_of
from kinemap.core.alignment import CONFIDENT
from kinemap.report import bounds
from kinemap.report.page import Page
from kinemap.report.spaces import Side, space_figures, trained_partition
from kinemap.report.tables import table_of
from kinemap.v1.alignment_pb2 import MapSpacesResult, MatchSpacesRequest
from kinemap.v1.common_pb2 import Run

MOST_MOVED = 100


def map_page(client: Client, run: Run) -> Page:
    result, request = result_of(run, MapSpacesResult), MatchSpacesRequest.FromString(run.request.value)
    table = table_of(*client._dictionary_table(run, bounds.ROWS), total=result.rows)
    moved = [match for match in client.matches(run, by_movement=True, limit=MOST_MOVED) if match.HasField("moved")]
    source = trained_partition(client, request.source, request.source_kind)
    target = trained_partition(client, request.target, request.target_kind)
    # Read from the last row up, so that each source keeps its most confident target.
    best = {row[0]: row[1] for row in reversed(table["rows"])}
    sources = [*(match.source for match in moved), *source.tokens[: bounds.POINTS]]
    targets = [*(match.target for match in moved), *(best[token] for token in sources if token in best)]
    moved_rows = [(match.source, match.target, match.confidence, match.moved) for match in moved]
    data = {
        "confident": CONFIDENT,
        "dictionary": table,
        "moved": table_of(table["columns"], moved_rows, total=len(moved)),
        "spaces": space_figures(client, run, {"source": Side(source, sources), "target": Side(target, targets)}),
    }
    return Page("mapping.html", {"result": result}, data, ["static/spaces.js", "static/mapping.js"])
