"""Turning requests into runs.

A pipeline is no process of its own. It is a run with stages: all are stored in one transaction, and each is queued
when its inputs have succeeded. So nothing holds a worker while it waits, and an interruption repeats only one stage.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import sqlalchemy as sa
from google.protobuf import any_pb2
from google.protobuf.message import Message

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.jobs import queues
from kinemap.jobs.engine import Engine
from kinemap.jobs.kind import Kind
from kinemap.jobs.launcher import Launcher
from kinemap.jobs.requests import check_options, check_values, files_in
from kinemap.jobs.stages import Stages
from kinemap.store import lineage, reading, uploads
from kinemap.store.products import Product
from kinemap.store.run import PREVIOUS, UNFINISHED, RunRecord, State, new_run_id
from kinemap.store.store import Store
from kinemap.store.tables import run_inputs, runs


class Submitter:
    def __init__(self, store: Store, kinds: Mapping[str, list[Kind]], worker: Engine | Launcher) -> None:
        self._store = store
        self._kinds = {kind.request: (service, kind) for service, declared in kinds.items() for kind in declared}
        self.worker = worker

    def unpack(self, packed: any_pb2.Any) -> Message:
        for request_type in self._kinds:
            if packed.TypeName() == request_type.DESCRIPTOR.full_name:
                return request_type.FromString(packed.value)
        known = ", ".join(sorted(request_type.DESCRIPTOR.full_name for request_type in self._kinds))
        raise InvalidInput(f"request must be one of {known}")

    def submit(self, request: Any, stages: Stages | None = None) -> RunRecord:
        """Stores the run, which is then certain to finish or to fail visibly. Fills ids into the requests."""
        run_id = new_run_id()
        planned = {**(stages.requests if stages else {}), run_id: request}
        for each in planned.values():
            self._check(each)
        with self._store.database.connect() as connection:
            if earlier := self._repeated(connection, request):
                return earlier
        for file in (file for each in planned.values() for file in files_in(each) if file.HasField("content")):
            file.upload_id = uploads.receive(self._store, [file.content])
        self.worker.ensure_started()
        with self._store.database.exclusive() as connection:
            if earlier := self._repeated(connection, request):
                return earlier
            backlog = connection.scalar(sa.select(sa.func.count()).where(runs.c.state.in_(UNFINISHED))) or 0
            limits.at_most("the number of unfinished runs", backlog + len(planned), limits.QUEUED_RUNS)
            for planned_id, each in planned.items():
                self._insert(connection, planned_id, each, None if planned_id == run_id else run_id)
            run = reading.find(connection, run_id)
        self.worker.expect([self._kinds[type(each)][1].work for each in planned.values()])
        return run

    def _check(self, request: Any) -> None:
        _, kind = self._kinds[type(request)]
        check_options(request.options)
        check_values(request)
        for name in filter(None, [*kind.inputs, kind.continues]):
            if not getattr(request, name):
                raise InvalidInput(f"{name} is required: give a run's name or id")
        for name in kind.files:
            if not request.HasField(name):
                raise InvalidInput(f"{name} is required: give a name, and an upload_id or content")
        kind.check(request)

    def _repeated(self, connection: sa.Connection, request: Any) -> RunRecord | None:
        if not request.options.request_id:
            return None
        for earlier in reading.select(connection, runs.c.request_id == request.options.request_id):
            if earlier.kind != self._kinds[type(request)][1].name:
                raise InvalidInput(f"request_id was already used for {earlier.id}, a run of kind {earlier.kind}")
            return earlier
        return None

    def _insert(self, connection: sa.Connection, run_id: str, request: Any, parent: str | None) -> None:
        service, kind = self._kinds[type(request)]
        inputs = dict(_pin_inputs(connection, request, {**kind.inputs, **kind.optional_inputs}))
        if kind.continues:
            inputs[PREVIOUS] = lineage.to_continue(connection, getattr(request, kind.continues), request.options)
        packed = any_pb2.Any()
        packed.Pack(request)
        queue = self.worker.duties.queue_for(service)
        connection.execute(
            sa.insert(runs).values(
                id=run_id,
                number=sa.select(sa.func.coalesce(sa.func.max(runs.c.number), 0) + 1).scalar_subquery(),
                kind=kind.name,
                service=service,
                name=request.options.name or None,
                force=request.options.force,
                request_id=None if parent else request.options.request_id or None,
                request=packed.SerializeToString(),
                seed=request.options.seed,
                parent_id=parent,
                state=State.WAITING,
                progress=0.0,
                step="",
                queue=queue,
                attempt=0,
                metrics={},
                versions={},
                artifacts={},
                created=self._store.database.now,
            )
        )
        for name, given in inputs.items():
            connection.execute(sa.insert(run_inputs).values(run_id=run_id, field=name, input_id=given.id))
        for upload_id in {file.upload_id for file in files_in(request)}:
            uploads.claim(connection, upload_id, run_id)
        if all(given.state == State.SUCCEEDED for given in inputs.values()):
            queues.dispatch(connection, run_id, queue)


def _pin_inputs(
    connection: sa.Connection, request: Message, needs: Mapping[str, Product[Any]]
) -> Iterator[tuple[str, RunRecord]]:
    """Replaces names by ids, so that a run means the same after a name has moved."""

    def find(reference: str, product: Product[Any]) -> RunRecord:
        given = reading.find(connection, reference)
        if given.state not in UNFINISHED:
            given.require_success()
            given.require(product)
        return given

    for name, product in needs.items():
        references = getattr(request, name)
        if not isinstance(references, str):
            for position, reference in enumerate(references):
                references[position] = (given := find(reference, product)).id
                yield f"{name}[{position}]", given
        elif references:
            setattr(request, name, (given := find(references, product)).id)
            yield name, given
