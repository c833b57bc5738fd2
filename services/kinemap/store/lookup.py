"""Finding one run by its name or id. It is in plain SQL, so that a command that only reads needs no SQLAlchemy."""

import json
from dataclasses import fields
from typing import Any

from kinemap.core import limits
from kinemap.core.alignment import Evidence, Verdict
from kinemap.core.errors import InvalidInput, NotFound, unknown
from kinemap.store.database import Ask
from kinemap.store.objects import Blob
from kinemap.store.run import RUN_ID, UNFINISHED, RunRecord, State

_COLUMNS = ", ".join(f"runs.{field.name}" for field in fields(RunRecord) if field.name not in ("holds_name", "inputs"))
_RUNS = f"SELECT {_COLUMNS}, names.name IS NOT NULL AS holds_name FROM runs LEFT JOIN names ON names.run_id = runs.id"
_BY_ID, _HOLDING = "runs.id = :reference", "names.name = :reference"
_TRYING = f"runs.name = :reference AND runs.state != '{State.SUCCEEDED}'"
_UNFINISHED = f"runs.name = :reference AND runs.state IN {tuple(map(str, UNFINISHED))}"


def find(ask: Ask, reference: str, *, prefer_unfinished: bool = False) -> RunRecord:
    """The run with this id, or the one that holds this name, or else the latest that is or was trying for the name."""
    if not reference:
        raise InvalidInput("give a run's name or id; `kinemap runs list` shows them")
    if len(reference) > limits.NAME_CHARACTERS or not reference.isprintable():
        raise NotFound(f"no run {reference[: limits.NAME_CHARACTERS]!r}")
    by_name = [_UNFINISHED, _HOLDING, _TRYING] if prefer_unfinished else [_HOLDING, _TRYING]
    for condition in [_BY_ID] if RUN_ID.fullmatch(reference) else by_name:
        for row in ask(f"{_RUNS} WHERE {condition} ORDER BY runs.number DESC LIMIT 1", reference=reference):
            inputs = ask("SELECT field, input_id FROM run_inputs WHERE run_id = :id", id=row["id"])
            return record_of(row, {each["field"]: each["input_id"] for each in inputs})
    names = ask("SELECT name FROM names LIMIT :most", most=limits.PAGE_SIZE)
    raise unknown("run", reference, [row["name"] for row in names])


def record_of(row: dict[str, Any], inputs: dict[str, str]) -> RunRecord:
    for name in "verdict", "metrics", "versions", "artifacts":
        if isinstance(row[name], str):  # as SQLite's own driver gives JSON
            row[name] = json.loads(row[name])
    if verdict := row["verdict"]:
        row["verdict"] = Verdict(**verdict | {"evidence": [Evidence(**score) for score in verdict["evidence"]]})
    row["artifacts"] = {name: Blob(**blob) for name, blob in row["artifacts"].items()}
    row["state"] = State(row["state"])
    row["holds_name"], row["force"] = bool(row["holds_name"]), bool(row["force"])
    return RunRecord(**row, inputs=inputs)
