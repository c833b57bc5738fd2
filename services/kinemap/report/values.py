"""The learned tables of values that go together in two columns."""

import json
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kinemap.client.client import Client
from kinemap.report.words import kind_of
from kinemap.v1.alignment_pb2 import AlignResult
from kinemap.v1.common_pb2 import Run

VALUE_COLUMNS = "log", "state_column", "state_value", "law_column", "law_value", "cases", "share"


def value_table(client: Client, run: Run, result: AlignResult) -> list[list[Any]]:
    """The rows of `kinemap export values`, those with the most cases first."""
    if not any(kind_of(one) == "mapped" for log in result.linked_logs for one in log.comparisons):
        return []
    with tempfile.TemporaryDirectory() as folder:
        client.export_values(run, path := Path(folder, "values.jsonl"))
        rows = sorted(map(json.loads, path.read_bytes().splitlines()), key=lambda row: -row["cases"])
    return [[row[name] for name in VALUE_COLUMNS] for row in rows]


def tables_in(rows: Iterable[list[Any]]) -> Counter[tuple[str, str, str]]:
    """The number of rows, by log and pair of columns."""
    return Counter((log, state_column, law_column) for log, state_column, _, law_column, *_ in rows)
