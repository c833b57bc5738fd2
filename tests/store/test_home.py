"""Homes that cannot be used."""

import os

import pytest

from kinemap.core.errors import Corrupt, InvalidInput
from kinemap.core.settings import Settings
from kinemap.store.backup import back_up, restore
from kinemap.store.removal import collect_garbage
from kinemap.store.store import Store


@pytest.mark.parametrize("migrate", [False, True])
def test_a_damaged_database_is_named(tmp_path, migrate):
    (tmp_path / "kinemap.db").write_text("not a database" * 100)
    with pytest.raises(Corrupt, match=r"kinemap\.db is damaged.*restore a backup"):
        Store(Settings(home=tmp_path), migrate=migrate)


def test_an_unwritable_home_names_the_setting(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # permissions would not stop root
    with pytest.raises(InvalidInput, match="not writable; set KINEMAP_HOME"):
        Store(Settings(home=tmp_path))


def test_garbage_is_collected_while_scratch_folders_come_and_go(tmp_path):
    store = Store(Settings(home=tmp_path))
    (tmp_path / "scratch").mkdir(exist_ok=True)
    (tmp_path / "scratch" / "listed").symlink_to(tmp_path / "gone")
    assert collect_garbage(store, grace_seconds=0, dry_run=False) == []
    store.close()


def test_a_home_under_an_unknown_user_names_the_setting():
    with pytest.raises(InvalidInput, match=r"KINEMAP_HOME.*~no-such-user"):
        Settings.load(home="~no-such-user/kinemap")


def test_a_backup_damaged_inside_its_compressed_part_is_refused(tmp_path):
    store = Store(Settings(home=tmp_path / "home"))
    back_up(store, archive := tmp_path / "home.zip")
    content = bytearray(archive.read_bytes())
    content[content.index(b"kinemap.db") + len("kinemap.db")] = 0xFF  # no deflate block starts like this
    archive.write_bytes(content)
    with pytest.raises(InvalidInput, match=r"home\.zip is damaged"):
        restore(store, archive)
    store.close()
