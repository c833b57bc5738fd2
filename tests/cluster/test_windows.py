"""One alignment on the whole cluster."""

import subprocess

import pytest

from kinemap import Client
from tests.processes import KINEMAP, environment, eventually
from tests.updating.exports import Exports, result, tickets, without

pytestmark = pytest.mark.cluster


def test_it_outlives_a_worker_that_is_killed_in_a_shuffle_and_equals_a_laptop_s(rig, cluster, tmp_path):
    (statuses, actions), exports = tickets(900, days=90), Exports(tmp_path)
    for name, rows in ("states", statuses), ("actions", without(actions, "truth")):
        for start, end in (0, 45), (44, 1e9):
            exports.write(rows, (start, end), f"{name}/{start}.csv")
    words = ["align", tmp_path / "states", tmp_path / "actions", "--name", "large", "--window-events", "5000"]
    with subprocess.Popen([*KINEMAP, *words], env=environment(rig.variables), stdout=subprocess.DEVNULL) as command:
        eventually(lambda: "cutting windows" in [run.step for run in rig.client.list_runs()], 200)
        cluster.workers[0].kill()
        cluster.restore()
    assert command.returncode == 0

    stored = rig.store.find("large")
    eventually(lambda: rig.files(stored) == sorted(blob.key for blob in stored.artifacts.values()))
    with Client(tmp_path / "home") as laptop:
        run = laptop.align(tmp_path / "states", tmp_path / "actions", window_events=5000)
        pairs = laptop.cases_frame(run)
    assert result(run).windows == 3
    assert set(zip(pairs["state_case"], pairs["law_case"], strict=True)) == {(a["truth"], a["case"]) for a in actions}
    ours, theirs = ({each.name: each.sha256 for each in own.artifacts} for own in (rig.client.get_run("large"), run))
    assert ours == theirs
