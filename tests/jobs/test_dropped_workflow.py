"""The database can go away between recording that a worker took a workflow and telling the worker so."""

import sqlalchemy as sa

from kinemap.jobs import roster
from tests.processes import eventually


def test_a_workflow_that_a_live_worker_took_and_never_started_is_queued_again(rig):
    rig.serve(KINEMAP_JOB_SLOTS=1)
    held = rig.hold()
    held.started()
    queued = rig.trick(wait=False)
    (worker,) = roster.alive(rig.store)
    table = "workflow_status" if rig.store.database.is_sqlite else "dbos.workflow_status"
    take = sa.text(f"UPDATE {table} SET status = 'PENDING', executor_id = :worker WHERE workflow_uuid = :workflow")
    with rig.store.database.connect() as connection:
        taken = connection.execute(take, {"worker": worker, "workflow": rig.store.find(queued.id).workflow_id})
        assert taken.rowcount == 1

    eventually(lambda: "run queued again" in rig.server.log.read_text())
    held.release()
    assert rig.client.wait(queued).attempt == rig.client.wait(held.run).attempt == 1
