"""What the report on a map holds."""

from kinemap.client.client import Client
from kinemap.client.mapping import match_cells
from kinemap.client.runs import result_of
from kinemap.core.alignment import CONFIDENT
from kinemap.report.page import Page
from kinemap.report.spaces import Side, space_figures, trained_partition
from kinemap.report.tables import table_of
from kinemap.report.words import Doubt
from kinemap.v1.alignment_pb2 import MapSpacesResult, MatchSpacesRequest
from kinemap.v1.common_pb2 import Run

MOST_MOVED = 100


def map_page(client: Client, run: Run) -> Page:
    result, request = result_of(run, MapSpacesResult), MatchSpacesRequest.FromString(run.request.value)
    columns, rows = client._dictionary_table(run)
    table = table_of(columns, rows, total=result.rows)
    moved = [match for match in client.matches(run, by_movement=True, limit=MOST_MOVED) if match.HasField("moved")]
    moved_table = table_of(columns, map(match_cells, moved), total=len(moved))
    named = [*moved_table["rows"], *table["rows"]]
    targets = (token for row in named for token in (row[1], row[4]))
    sides = {
        "source": Side(trained_partition(client, request.source, request.source_kind), (row[0] for row in named)),
        "target": Side(trained_partition(client, request.target, request.target_kind), targets),
    }
    doubt = Doubt(sum(row[2] >= CONFIDENT for row in rows), len(rows))
    context = {"result": result, "judged": "map", "doubt": doubt}
    data = {"dictionary": table, "moved": moved_table, "spaces": space_figures(client, run, sides)}
    return Page("mapping.html", context, data, ["static/spaces.js", "static/mapping.js"])
