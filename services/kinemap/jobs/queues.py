"""Putting runs on DBOS's queues. The `runs` table is the truth, and everything in DBOS's can be made again from it."""

import secrets

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from kinemap.store.database import Database
from kinemap.store.run import State
from kinemap.store.tables import runs

APPLICATION = "kinemap"
VERSION = "1"  # DBOS's default is a hash of the code, which would strand queued runs at each upgrade
WORKFLOW = "attempt"
_WITH_WORK = sa.select(runs.c.queue).where(runs.c.state == State.QUEUED).distinct()


class Queues:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.url = database.url.render_as_string(hide_password=False)
        with database.connect():  # explains an unreachable database in our words
            DBOS.migrate(self.url)
        self.client = DBOSClient(
            system_database_engine=database.engine,
            application_name=APPLICATION,
            serializer=DBOSPortableJSONSerializer(),
            lazy=True,
        )

    def with_work(self) -> list[str]:
        """The queues on which a run waits."""
        with self._database.connect() as connection:
            return list(connection.scalars(_WITH_WORK))

    def dispatch(self, connection: sa.Connection, run_id: str, queue: str) -> None:
        """Queues a run in the caller's transaction. Any earlier workflow of it loses the right to start an attempt."""
        workflow_id = f"{run_id}.{secrets.token_hex(4)}"
        queued = {"state": State.QUEUED, "queue": queue, "workflow_id": workflow_id, "progress": 0.0, "step": ""}
        connection.execute(sa.update(runs).where(runs.c.id == run_id).values(queued))
        options = EnqueueOptions(workflow_name=WORKFLOW, queue_name=queue, workflow_id=workflow_id, app_version=VERSION)
        self.client.enqueue_in_transaction(connection, options, workflow_id)
