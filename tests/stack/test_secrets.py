"""Wrong settings get an error that says what to check, and that gives no secret away."""

import subprocess

import pytest

from kinemap import Client
from kinemap.core.errors import Unavailable
from tests.processes import KINEMAP, ServerProcess, environment
from tests.stack.compose import free_ports

pytestmark = pytest.mark.stack

WRONG = "not-the-secret-7f3a"
SECRETS = "KINEMAP_DATABASE_PASSWORD", "KINEMAP_S3_SECRET_KEY"


@pytest.fixture(scope="module")
def variables(team_storage):
    return team_storage.fresh()


def assert_discreet(text, variables):
    assert [secret for secret in (WRONG, *(variables[name] for name in SECRETS)) if secret in text] == []


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"KINEMAP_DATABASE_PASSWORD": WRONG}, "password authentication failed"),
        (
            {"KINEMAP_DATABASE_URL": f"postgresql://kinemap:{WRONG}@{{postgres}}/kinemap", SECRETS[0]: ""},
            "password authentication failed",
        ),
        ({"KINEMAP_DATABASE_URL": f"postgresql://kinemap:{WRONG}@{{closed}}/kinemap"}, "database is not available"),
        ({"KINEMAP_DATABASE_URL": f"mysql://kinemap:{WRONG}@{{closed}}/kinemap"}, "must look like postgresql://"),
        ({"KINEMAP_S3_SECRET_KEY": WRONG}, "refused access"),
        ({"KINEMAP_S3_ACCESS_KEY": "unknown"}, "refused access"),
        ({"KINEMAP_S3_ENDPOINT": "http://{closed}"}, "object store is not available"),
    ],
)
def test_migrate_says_what_is_wrong(team_storage, variables, changes, words):
    places = {"postgres": team_storage.compose["postgres"].address, "closed": f"127.0.0.1:{free_ports(1)[0]}"}
    changed = variables | {name: value.format(**places) for name, value in changes.items()}
    ended = subprocess.run([*KINEMAP, "migrate"], env=environment(changed), capture_output=True, text=True)

    assert ended.returncode != 0
    assert words in " ".join(ended.stderr.split())
    assert "Traceback" not in ended.stderr
    assert_discreet(ended.stdout + ended.stderr, variables)


def test_a_server_with_the_wrong_key_tells_its_callers_and_its_log(variables, tmp_path):
    server = ServerProcess(variables | {"KINEMAP_S3_SECRET_KEY": WRONG}, tmp_path / "log", "world", "runs")
    try:
        with Client(server=server.address) as client:
            with pytest.raises(Unavailable, match="check KINEMAP_S3_ACCESS_KEY") as upload:
                client.import_log([["a", "b"]])
            with pytest.raises(Unavailable, match="check KINEMAP_S3_ACCESS_KEY") as job:
                client.generate()
    finally:
        server.kill()
    assert "refused access" in server.log.read_text()
    assert_discreet(f"{upload.value} {job.value} {server.log.read_text()}", variables)
