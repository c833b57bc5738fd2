"""Homes that released versions wrote still open, whole."""

import json
import tarfile
from pathlib import Path

import pytest

from kinemap import Client, __version__, app
from kinemap.cli.output import plain
from tests.released.answers import answers

HOMES = sorted(Path(__file__).parent.glob("*.tar.gz"))


def opened(archive, folder):
    with tarfile.open(archive) as packed:
        packed.extractall(folder, filter="data")
    return Client(folder)


@pytest.mark.parametrize("archive", HOMES, ids=lambda path: path.name)
def test_a_released_home_gives_the_same_answers_and_takes_new_work(archive, tmp_path):
    recorded = json.loads(archive.with_name(archive.name.replace(".tar.gz", ".json")).read_text())
    with opened(archive, tmp_path / "home") as client:
        assert answers(client) == recorded
        for run in client.list_runs(state="succeeded", include_stages=True):
            assert plain(run)["result"] is not None
            for artifact in run.artifacts:
                client.download(run, artifact.name, tmp_path / "artifact")
        assert client.wait("unfinished").holds_name
        assert client.kb.add("family", statements=["parent(cy, di)"]).holds_name


def test_the_frozen_homes_hold_every_kind_of_run(tmp_path):
    frozen = set()
    for archive in HOMES:
        with opened(archive, tmp_path / archive.name) as client:
            frozen |= {run.kind for run in client.list_runs(state="succeeded", include_stages=True)}
    kinds = {kind.name for service in app.all_services() for kind in service.kinds}
    assert frozen == kinds, f"add the new kinds to freeze.py, and freeze a version after {__version__}"
