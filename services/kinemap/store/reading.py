"""Finding runs."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from kinemap.core import limits
from kinemap.core.alignment import Evidence, Verdict
from kinemap.core.errors import InvalidInput, NotFound, unknown
from kinemap.store.objects import Blob
from kinemap.store.run import RUN_ID, UNFINISHED, RunRecord, State
from kinemap.store.tables import names, run_inputs, runs


def select(connection: sa.Connection, *conditions: sa.ColumnElement[bool], limit: int | None = None) -> list[RunRecord]:
    """The runs that meet the conditions, newest first."""
    query = sa.select(runs, names.c.name.is_not(None).label("holds_name")).outerjoin(names)
    rows = connection.execute(query.where(*conditions).order_by(runs.c.number.desc()).limit(limit)).all()
    inputs: dict[str, dict[str, str]] = defaultdict(dict)
    if rows:
        query = sa.select(run_inputs).where(run_inputs.c.run_id.in_([row.id for row in rows]))
        for run_id, field, input_id in connection.execute(query):
            inputs[run_id][field] = input_id
    return [_record(row._asdict(), inputs[row.id]) for row in rows]


def find(connection: sa.Connection, reference: str, *, prefer_unfinished: bool = False) -> RunRecord:
    """The run with this id, or the one that holds this name, or else the latest that is or was trying for the name."""
    if not reference:
        raise InvalidInput("give a run's name or id; `kinemap runs list` shows them")
    if len(reference) > limits.NAME_CHARACTERS or not reference.isprintable():
        raise NotFound(f"no run {reference[: limits.NAME_CHARACTERS]!r}")
    if RUN_ID.fullmatch(reference):
        choices = [runs.c.id == reference]
    else:
        submitted = runs.c.name == reference
        choices = [submitted & runs.c.state.in_(UNFINISHED)] if prefer_unfinished else []
        choices += [names.c.name == reference, submitted & (runs.c.state != State.SUCCEEDED)]
    for condition in choices:
        if found := select(connection, condition, limit=1):
            return found[0]
    raise unknown("run", reference, connection.scalars(sa.select(names.c.name).limit(limits.PAGE_SIZE)))


def sources(connection: sa.Connection, run: RunRecord) -> dict[str, RunRecord]:
    """By id, three inputs deep: as far as from an update to the files that its alignment's law log combines."""
    steps = [sa.select(run_inputs.c.input_id).where(run_inputs.c.run_id == run.id)]
    for _ in range(2):
        inputs = run_inputs.alias()
        steps.append(sa.select(inputs.c.input_id).where(inputs.c.run_id.in_(steps[-1])))
    return {source.id: source for source in select(connection, runs.c.id.in_(sa.union(*steps)))}


def dependents(connection: sa.Connection, run_ids: set[str]) -> set[str]:
    """The runs that read any of these."""
    return set(connection.scalars(sa.select(run_inputs.c.run_id).where(run_inputs.c.input_id.in_(run_ids))))


def stages(connection: sa.Connection, run_ids: set[str]) -> set[str]:
    return set(connection.scalars(sa.select(runs.c.id).where(runs.c.parent_id.in_(run_ids))))


def _record(row: dict[str, Any], inputs: dict[str, str]) -> RunRecord:
    if verdict := row["verdict"]:
        row["verdict"] = Verdict(**verdict | {"evidence": [Evidence(**score) for score in verdict["evidence"]]})
    row["artifacts"] = {name: Blob(**blob) for name, blob in row["artifacts"].items()}
    row["state"] = State(row["state"])
    row["holds_name"] = bool(row["holds_name"])
    return RunRecord(**row, inputs=inputs)
