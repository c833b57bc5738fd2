"""Runs as users see them: in filtered pages, and with their stages' progress counted in."""

from dataclasses import replace

import sqlalchemy as sa

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.jobs.requests import check_values
from kinemap.rpc.wire import run_message
from kinemap.store import reading
from kinemap.store.lifecycle import storable
from kinemap.store.run import UNFINISHED, RunRecord, State
from kinemap.store.store import Store
from kinemap.store.tables import runs
from kinemap.v1 import runs_pb2 as pb
from kinemap.v1.common_pb2 import Run, RunState

PAGE_SIZE = 50


def list_page(store: Store, request: pb.ListRunsRequest) -> pb.ListRunsResponse:
    """A page's token is its last run's number, so runs submitted meanwhile shift nothing."""
    check_values(request)
    size = request.page_size or PAGE_SIZE
    limits.within("page_size", size, 1, limits.PAGE_SIZE)
    conditions = _filters(store, request)
    with store.database.connect() as connection:
        found = reading.select(connection, *conditions, limit=size + 1)
    page: list[Run] = []
    room = limits.REPLY_BYTES
    for message in map(run_message, found[:size]):
        room -= message.ByteSize()
        if page and room < 0:
            break
        page.append(message)
    token = str(found[len(page) - 1].number) if len(page) < len(found) else ""
    return pb.ListRunsResponse(runs=page, next_page_token=token)


def with_stage_progress(store: Store, run: RunRecord) -> RunRecord:
    """The stages together count for half of a run that has any."""
    if run.state not in UNFINISHED:
        return run
    with store.database.connect() as connection:
        query = sa.select(runs.c.state, runs.c.progress, runs.c.step).where(runs.c.parent_id == run.id)
        stages = connection.execute(query.order_by(runs.c.number)).all()
    if not stages:
        return run
    progress = (sum(stage.progress for stage in stages) / len(stages) + run.progress) / 2
    step = run.step or next((stage.step for stage in stages if stage.state == State.RUNNING and stage.step), "")
    return replace(run, progress=progress, step=step)


def _filters(store: Store, request: pb.ListRunsRequest) -> list[sa.ColumnElement[bool]]:
    conditions = [
        runs.c[column] == storable(text) for column, text in (("kind", request.kind), ("name", request.name)) if text
    ]
    if request.state:
        conditions.append(runs.c.state == State[RunState.Name(request.state).removeprefix("RUN_STATE_")])
    if request.parent:
        conditions.append(runs.c.parent_id == store.find(request.parent).id)
    elif not request.include_stages:
        conditions.append(runs.c.parent_id.is_(None))
    if token := request.page_token:
        if not (token.isascii() and token.isdigit() and len(token) < 18):
            raise InvalidInput("page_token is not one that ListRuns gave")
        conditions.append(runs.c.number < int(token))
    return conditions
