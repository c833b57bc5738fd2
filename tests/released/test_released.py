"""Homes that released versions wrote still open, whole."""

import json
import subprocess
import tarfile
from contextlib import ExitStack
from pathlib import Path

import pytest
import sqlalchemy as sa

from kinemap import Client
from kinemap.cli.output import plain
from kinemap.core.settings import Settings
from kinemap.report.write import write_report
from kinemap.store.database import Database, upgrade
from kinemap.store.location import Location
from kinemap.store.objects import Objects
from kinemap.store.tables import metadata
from tests.processes import KINEMAP, ServerProcess, environment
from tests.released.answers import answers
from tests.released.freeze import kinds_missing_from
from tests.storage import settings_from
from tests.updating.exports import Exports, result, tickets

HOMES = sorted(Path(__file__).parent.glob("*.tar.gz"))
UNRELEASED_KINDS = set()


def unpacked(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    return folder


def opened(archive, folder):
    return Client(unpacked(archive, folder))


def recorded_for(archive):
    return json.loads(archive.with_name(archive.name.replace(".tar.gz", ".json")).read_text())


@pytest.mark.parametrize("archive", HOMES, ids=lambda path: path.name)
def test_a_released_home_gives_the_same_answers_and_takes_new_work(archive, tmp_path):
    with opened(archive, tmp_path / "home") as client:
        assert answers(client) == recorded_for(archive)
        for run in client.list_runs(state="succeeded", include_stages=True):
            assert plain(run)["result"] is not None
            for artifact in run.artifacts:
                client.download(run, artifact.name, tmp_path / "artifact")
        assert client.wait("unfinished").holds_name
        assert client.kb.add("family", statements=["parent(cy, di)"]).holds_name
        if any(client.list_runs(name="updated")):  # from 0.3.0
            exports = Exports(tmp_path).of(tickets(20, seed=1))
            assert [result(client.update(name, *exports)).update.new_cases for name in ("updated", "windows")] == [
                20,
                20,
            ]
        aligned = next(run for run in client.list_runs(state="succeeded", include_stages=True) if run.kind == "align")
        write_report(client, aligned, page := tmp_path / "report.html")
        assert "Can I trust this?" in page.read_text("utf-8")


def test_what_the_first_release_did_not_store_is_filled_in(tmp_path):
    with opened(HOMES[0], tmp_path) as client:
        scores = [score for run in client.list_runs(include_stages=True) for score in run.verdict.evidence]
        assert scores and all(score.title and score.better for score in scores)
        aligned = client.get_run("tickets")
        again = client.align(aligned.inputs["states"], aligned.inputs["laws"])
        log = [case[:1] + case for case in client.log(aligned.inputs["laws"])][:5]
        old, new = (
            [found.fault.reason for found in client.findings(client.check(run, log))] for run in (aligned, again)
        )
        assert old == new != []
    tables = sa.inspect(engine := Database(Settings(home=tmp_path)).engine).get_table_names()
    engine.dispose()
    assert set(tables) == {*metadata.tables, "alembic_version"}


def test_the_frozen_homes_hold_every_kind_of_run(tmp_path):
    with ExitStack() as cleanup:
        missing = kinds_missing_from(*(cleanup.enter_context(opened(home, tmp_path / home.name)) for home in HOMES))
    assert missing == UNRELEASED_KINDS, "add a new kind to freeze.py and to this set, and empty it after `make freeze`"


@pytest.mark.stack
@pytest.mark.parametrize("archive", HOMES, ids=lambda path: path.name)
def test_a_released_home_on_postgresql_is_migrated(archive, team_storage, tmp_path):
    """The rows go in under the release's own revision, as its servers would have left them."""
    home = unpacked(archive, tmp_path / "home")
    variables = team_storage.fresh()
    settings = settings_from(variables)
    laptop, team = Database(Settings(home=home)), Database(settings)
    with laptop.connect() as source, team.connect() as target:
        metadata.drop_all(target)
        target.execute(sa.text("DROP TABLE alembic_version"))
        upgrade(target, f"{laptop.version():04}")
        (released := sa.MetaData()).reflect(source, only=lambda name, _: name in metadata.tables)
        for table in released.sorted_tables:
            for row in source.execute(sa.select(table)):
                target.execute(sa.insert(table), row._asdict())
    laptop.engine.dispose(), team.engine.dispose()
    objects = Objects(Location.of(settings))
    for path in filter(Path.is_file, home.glob("artifacts/**/*")):
        objects.put(str(path.relative_to(home / "artifacts")), path)

    subprocess.run([*KINEMAP, "migrate"], env=environment(variables), check=True)
    with ExitStack() as cleanup:
        cleanup.callback((server := ServerProcess(variables, tmp_path / "log")).kill)
        client = cleanup.enter_context(Client(server=server.address))
        assert answers(client) == recorded_for(archive)
        assert client.wait("unfinished").holds_name
