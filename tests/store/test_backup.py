"""A backup moves a home, also between kinds of storage."""

import subprocess
import zipfile
from contextlib import ExitStack

import pytest

from kinemap.core.errors import Corrupt, InvalidInput, WrongState
from kinemap.store.backup import back_up, restore
from tests.processes import KINEMAP, environment
from tests.rig import Rig, publisher


def test_a_laptop_home_moves_with_its_names_files_and_unfinished_runs(rig, tmp_path):
    with ExitStack() as cleanup:
        laptop = Rig({"KINEMAP_HOME": str(tmp_path / "laptop")}, tmp_path, cleanup)
        laptop.serve()
        done = laptop.relay(laptop.trick("judge reliable"), name="kept")
        held = laptop.hold()
        held.started()
        subprocess.run([*KINEMAP, "backup", tmp_path / "home.zip"], env=environment(laptop.variables), check=True)

    subprocess.run([*KINEMAP, "restore", tmp_path / "home.zip"], env=environment(rig.variables), check=True)
    rig.serve()
    assert rig.client.get_run("kept") == done
    assert rig.relay(done).result == done.result
    resumed = held.started(attempt=2)
    held.release()
    assert publisher(rig.client.wait(held.run)) == resumed

    assert back_up(rig.store, tmp_path / "again.zip") == 4
    with pytest.raises(WrongState, match="already holds runs"):
        restore(rig.store, tmp_path / "again.zip")

    rig.store.objects.delete(rig.files(done))
    with pytest.raises(Corrupt, match=done.id):
        back_up(rig.store, tmp_path / "damaged.zip")
    assert not (tmp_path / "damaged.zip").exists()


def test_other_files_are_not_restored(rig, tmp_path):
    (tmp_path / "text.zip").write_text("not a zip")
    with zipfile.ZipFile(tmp_path / "other.zip", "w") as archive:
        archive.writestr("a.txt", "a")
    for name in "text.zip", "other.zip":
        with pytest.raises(InvalidInput, match="not a file that `kinemap backup` wrote"):
            restore(rig.store, tmp_path / name)
