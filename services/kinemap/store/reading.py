"""Finding runs."""

from collections import defaultdict

import sqlalchemy as sa

from kinemap.store import lookup
from kinemap.store.database import asking_on
from kinemap.store.run import RunRecord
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
    return [lookup.record_of(row._asdict(), inputs[row.id]) for row in rows]


def find(connection: sa.Connection, reference: str, *, prefer_unfinished: bool = False) -> RunRecord:
    """`lookup.find`, within a transaction."""
    return lookup.find(asking_on(connection), reference, prefer_unfinished=prefer_unfinished)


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
