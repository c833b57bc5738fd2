"""PostgreSQL as other people set it up."""

import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import psycopg
import pytest
import sqlalchemy as sa

from kinemap.core.errors import Unavailable
from kinemap.store.backup import back_up, restore
from kinemap.store.removal import collect_garbage, delete_runs
from kinemap.store.store import Store
from kinemap.store.tables import runs
from kinemap.v1.runs_pb2 import DeleteRunRequest
from tests.processes import KINEMAP, environment, eventually
from tests.rig import Rig
from tests.stack.compose import PostgreSQL, free_ports, program
from tests.storage import settings_from

pytestmark = pytest.mark.stack


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack


def submit_at_once(rig):
    with ThreadPoolExecutor(12) as pool:
        assert {run.attempt for run in pool.map(lambda _: rig.relay(rig.trick()), range(12))} == {1}


def test_submissions_at_once_on_a_database_that_defaults_to_repeatable_read(team_storage, tmp_path, cleanup):
    rig = Rig(team_storage.fresh(), tmp_path, cleanup)
    with rig.store.database.connect() as connection:
        name = rig.store.database.engine.url.database
        connection.exec_driver_sql(f"ALTER DATABASE {name} SET default_transaction_isolation = 'repeatable read'")
    rig.serve(KINEMAP_WORKER_TIMEOUT_SECONDS=10)
    submit_at_once(rig)


@contextmanager
def pgbouncer(compose, variables):
    """The variables of the same store, reached through a pool of two connections in transaction mode."""
    url, (port,) = sa.make_url(variables["KINEMAP_DATABASE_URL"]), free_ports(1)
    password = variables["KINEMAP_DATABASE_PASSWORD"]
    (users := compose.folder / "pgbouncer.txt").write_text(f'"{url.username}" "{password}"\n')
    (settings := compose.folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host={url.host} port={url.port}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = scram-sha-256\nauth_file = {users}\npool_mode = transaction\ndefault_pool_size = 2\n"
    )
    users.chmod(0o644), settings.chmod(0o644)
    pooled = str(url.set(host="127.0.0.1", port=port))

    def is_ready():
        with suppress(psycopg.OperationalError), psycopg.connect(pooled, password=password):
            return True

    with subprocess.Popen([program("pgbouncer"), "--quiet", settings], user=PostgreSQL.user) as pooler:
        try:
            eventually(is_ready)
            yield variables | {"KINEMAP_DATABASE_URL": pooled}
        finally:
            pooler.kill()


def test_everything_works_through_pgbouncer_s_transaction_mode(team_storage, tmp_path, cleanup):
    variables = cleanup.enter_context(pgbouncer(team_storage.compose, team_storage.fresh()))
    subprocess.run([*KINEMAP, "migrate"], env=environment(variables), check=True)
    rig = Rig(variables, tmp_path, cleanup)
    rig.serve(KINEMAP_WORKER_TIMEOUT_SECONDS=10)
    submit_at_once(rig)
    assert back_up(rig.store, tmp_path / "home.zip") == 24
    assert "failed" not in rig.server.log.read_text()


def test_a_url_may_list_several_hosts(team_storage):
    variables = team_storage.fresh()
    url = variables["KINEMAP_DATABASE_URL"].replace("@", f"@127.0.0.1:{free_ports(1)[0]},")
    variables["KINEMAP_DATABASE_URL"] = f"{url}?target_session_attrs=read-write"
    with closing(Store(settings_from(variables))) as store:
        assert store.database.version()


def test_a_writer_that_freezes_loses_the_lock(team_storage, tmp_path, cleanup):
    database = Rig(team_storage.fresh(), tmp_path, cleanup).store.database
    with pytest.raises(Unavailable), database.exclusive() as frozen:
        with database.exclusive():
            pass
        frozen.execute(sa.select(runs))


def test_a_backup_and_gc_may_take_their_time_and_hold_up_no_writer(team_storage, tmp_path, cleanup):
    """A slow reader stands for a large store. A limit from the URL is kinemap's own, only shorter."""
    variables = team_storage.fresh()
    rig = Rig(variables, tmp_path, cleanup)
    rig.serve()
    rig.trick()
    limited = variables["KINEMAP_DATABASE_URL"] + "?options=-c%20idle_in_transaction_session_timeout%3D1s"
    store = cleanup.enter_context(closing(Store(settings_from(variables | {"KINEMAP_DATABASE_URL": limited}))))

    @sa.event.listens_for(store.database.engine, "after_cursor_execute")
    def dawdle(_connection, _cursor, statement, *_):
        if "runs.artifacts" in statement:
            time.sleep(1.2)
            rig.trick()

    assert collect_garbage(store, grace_seconds=0, dry_run=False) == []
    assert back_up(store, tmp_path / "home.zip") == 2
    with closing(Store(settings_from(team_storage.fresh()))) as restored:
        assert restore(restored, tmp_path / "home.zip") == 2


def test_a_deletion_may_take_its_time_to_read_which_files_other_runs_share(team_storage, tmp_path, cleanup):
    variables = team_storage.fresh()
    rig = Rig(variables, tmp_path, cleanup)
    rig.serve()
    run, later = rig.trick(), []
    limited = variables["KINEMAP_DATABASE_URL"] + "?options=-c%20idle_in_transaction_session_timeout%3D1s"
    store = cleanup.enter_context(closing(Store(settings_from(variables | {"KINEMAP_DATABASE_URL": limited}))))

    @sa.event.listens_for(store.database.engine, "after_cursor_execute")
    def dawdle(_connection, _cursor, statement, *_):
        if "runs.artifacts" in statement and "runs.id" not in statement:
            time.sleep(1.2)
            later.append(rig.trick())

    assert delete_runs(store, DeleteRunRequest(run=run.id)) == [run.id]
    assert later and rig.files(run) == []
