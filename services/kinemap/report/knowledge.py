"""What the report on a knowledge base holds."""

from kinemap.client.client import Client
from kinemap.client.runs import result_of
from kinemap.core.enums import enum_word
from kinemap.core.plurals import counted
from kinemap.formats.table.write import Cell
from kinemap.report.page import Page
from kinemap.report.projection import DECIMALS, widened
from kinemap.report.tables import table_of
from kinemap.v1 import reasoning_pb2 as pb
from kinemap.v1.common_pb2 import Run

CLOUDS = 200  # each is a point for every model, so fewer fit than tokens do
STATEMENT_COLUMNS = "statement", "standing", "true in", "weight", "source", "overruled by"
WORST_FIRST = pb.STANDING_VIOLATED, pb.STANDING_OVERRULED, pb.STANDING_HAS_EXCEPTIONS


def knowledge_page(client: Client, run: Run) -> Page:
    summary = result_of(run, pb.KnowledgeSummary)
    statements = sorted(client.kb.rules(run), key=_urgency)
    clouds, marked = client.kb.clouds_and_vague_terms(run, k=CLOUDS) if summary.members and summary.terms else ([], [])
    vague = [cloud[:2] for cloud in clouds if cloud.term in marked]
    data = {
        "statements": table_of(STATEMENT_COLUMNS, map(_statement_row, statements), total=len(statements)),
        "vagueness": table_of(["term", "vagueness"], vague, total=len(vague)),
        "terms": [cloud.term for cloud in clouds],
        "clouds": [widened(cloud.points.astype(float), 2).round(DECIMALS).tolist() for cloud in clouds],
    }
    context = {"summary": summary, "status": enum_word(pb.KnowledgeStatus.DESCRIPTOR, summary.status)}
    return Page("knowledge.html", context, data, ["static/knowledge.js"])


def _urgency(listed: pb.ListStatementsResponse) -> int:
    return WORST_FIRST.index(listed.standing) if listed.standing in WORST_FIRST else len(WORST_FIRST)


def _statement_row(listed: pb.ListStatementsResponse) -> list[Cell]:
    statement = listed.statement
    return [
        "check: " * statement.check + statement.formula,
        enum_word(pb.Standing.DESCRIPTOR, listed.standing).replace("-", " "),
        f"{listed.holds_in} of {counted(listed.checked_in, 'model')}" if listed.checked_in else None,
        statement.weight if statement.HasField("weight") else None,
        statement.source,
        "; ".join(other.formula for other in listed.overruled_by) or None,
    ]
