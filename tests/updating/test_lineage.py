"""Updates at once, interrupted and deleted, on each kind of storage."""

import tarfile
from pathlib import Path

import pytest

from kinemap import Client
from kinemap.core.errors import Cancelled, InvalidInput
from kinemap.core.settings import Settings
from kinemap.store.backup import back_up, restore
from kinemap.store.store import Store
from tests.processes import KINEMAP, eventually
from tests.updating.exports import DAY, UNCOMPARED, assert_counted, merged, result, rightly_merged, tickets, without
from tests.updating.scaling import PREPARED_BY_ALIGN, python_path


def changes(client, run):
    return merged(client, run)["state:ref"].count()


def test_updates_at_once_lose_no_rows_though_one_fails_and_the_server_is_killed(rig, exports):
    server, logs = rig.serve(command=KINEMAP), tickets(200)
    rig.client.align(*exports.of(logs, (-1, 30)), name="desk", wait=False)
    given = exports.of(logs, (30, 40)), [exports.write(without(logs[0], "status")), None], exports.of(logs, (0, 0))
    first, faulty, unwanted, last = (
        rig.client.update("desk", *files, wait=False) for files in (*given, exports.of(logs, (40, 999)))
    )
    rig.client.cancel(unwanted)
    eventually(lambda: rig.store.find(first.id).attempt)
    server.kill()
    rig.serve(command=KINEMAP)
    assert result(rig.client.wait(last)).update.previous == first.id
    with pytest.raises(InvalidInput, match="no column 'status'"):
        rig.client.wait(faulty)
    with pytest.raises(InvalidInput, match="no column 'status'"):
        rig.client.update(faulty.id)
    with pytest.raises(Cancelled):
        rig.client.wait(unwanted)
    assert changes(rig.client, "desk") == len(logs[0])


def test_earlier_runs_can_be_deleted_and_a_file_goes_with_the_last_run_that_has_it(rig, exports, tmp_path):
    rig.serve(command=KINEMAP, PYTHONPATH=python_path(tmp_path, PREPARED_BY_ALIGN))
    client, logs = rig.client, tickets(200, wait=DAY / 8)
    runs = [client.align(*exports.of(logs, (-1, 55)), ignore=UNCOMPARED, name="desk")]
    runs += [client.update("desk", *exports.of(logs, period)) for period in ((55, 58), (58, 999))]
    for run in runs[:2]:
        client.delete(run)
    assert client.collect_garbage(grace_seconds=0) == 0
    assert rig.files() == sorted(blob.key for blob in rig.store.find("desk").artifacts.values())
    assert rig.files(runs[1])
    assert any(runs[0].inputs["states"] in key for key in rig.files())  # for the segments that are still uncut

    back_up(rig.store, tmp_path / "backup.zip")
    restore(copy := Store(Settings(home=tmp_path / "restored")), tmp_path / "backup.zip")
    copy.close()
    with Client(tmp_path / "restored") as restored:
        assert changes(restored, "desk") == len(logs[0])
    client.delete("desk")
    assert rig.files() == []


def test_a_first_update_that_adds_nothing_is_whole_and_undoing_it_leaves_the_alignment_whole(client, exports, name):
    logs = tickets(200)
    files = exports.of(logs, (-1, 50))
    first = client.align(*files, name=name)
    found = client.check(name, files[0]).result
    idle = client.update(name, *files)
    assert client.check(name, files[0]).result == found
    client.delete(idle, cascade=True)
    assert client.get_run(name).id == first.id
    assert client.check(name, files[0]).result == found
    assert changes(client, client.update(name, *exports.of(logs, (50, 999)))) == len(logs[0])


def test_an_alignment_of_format_2_gets_its_model_and_keeps_its_links(exports, tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "released/0.2.0.tar.gz") as packed:
        packed.extractall(tmp_path / "home", filter="data")
    with Client(tmp_path / "home") as client:
        before = client.events_frame("linked")
        days = (before["time"].max().timestamp() - 1_705_017_600) / DAY + 1
        statuses, actions = ([row | {"at": row["at"] + days * DAY} for row in rows] for rows in tickets(100, days=10))
        ahead = result(client.get_run("linked")).clock_offset
        columns = [{"case": "case", "event": event, "time": "time"} for event in ("status", "action")]
        files = exports.write(statuses), exports.write(actions, clock=lambda at: at + ahead)
        run = client.update("linked", *files, columns=columns)
        assert result(run).update.refitted
        assert rightly_merged(client, run) > 0.98
        told = ["state_case", "law_case", "time", "law", "from", "to"]
        after = client.events_frame(run)[told].merge(before[told].drop_duplicates())
        assert len(after) >= 0.995 * len(before)
        assert_counted(client, run)
        assert not result(
            client.update("linked", exports.write([statuses[0] | {"case": "one more"}]), None)
        ).update.refitted
