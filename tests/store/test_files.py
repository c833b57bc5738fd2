"""Artifacts, uploads, deletion and garbage."""

import pytest

from kinemap.core import limits
from kinemap.core.errors import Corrupt, LimitExceeded, NotFound, WrongState
from kinemap.store import uploads
from kinemap.store.products import LOG
from kinemap.v1.common_pb2 import File
from kinemap.v1.embedding_pb2 import ImportSpaceRequest
from tests.processes import eventually
from tests.rig import publisher


def test_an_artifact_comes_back_as_it_was_stored(shared, tmp_path):
    run = shared.trick()
    shared.client.download(run, "log.npz", tmp_path / "log.npz")
    assert list(LOG.read(tmp_path / "log.npz")) == [[str(publisher(run))]]


@pytest.mark.parametrize("damage", ["flipped", "truncated", "missing"])
def test_a_damaged_artifact_is_never_served(shared, tmp_path, damage):
    run = shared.trick()
    (key,) = shared.files(run)
    shared.client.download(run, "log.npz", copy := tmp_path / "copy")
    content = copy.read_bytes()
    copy.write_bytes(content[:-1] + (b"!" if damage == "flipped" else b""))
    shared.store.objects.put(key, copy)
    if damage == "missing":
        shared.store.objects.delete([key])

    with pytest.raises(Corrupt, match="checksum"):
        shared.client.download(run, "log.npz", tmp_path / "served")
    assert not (tmp_path / "served").exists()
    with pytest.raises(Corrupt, match="checksum"):
        shared.relay(run)


def test_an_upload_serves_one_run_and_then_goes(shared, tmp_path):
    (tmp_path / "data").write_bytes(b"x" * 5_000_000)
    file = shared.client.upload(tmp_path / "data")
    assert uploads.upload_key(file.upload_id) in shared.files()
    shared.client.submit(ImportSpaceRequest(file=file))
    with pytest.raises(NotFound, match="upload the file again"):
        shared.client.submit(ImportSpaceRequest(file=file))
    eventually(lambda: uploads.upload_key(file.upload_id) not in shared.files())


def test_inline_content_stays_out_of_the_stored_request(shared):
    run = shared.client.submit(ImportSpaceRequest(file=File(name="a", content=b"x" * 100_000)))
    assert run.request.ByteSize() < 1000


def test_an_upload_past_the_limit_leaves_nothing(rig, monkeypatch):
    monkeypatch.setattr(limits, "UPLOAD_BYTES", 10)
    with pytest.raises(LimitExceeded, match="size in bytes"):
        uploads.receive(rig.store, iter(lambda: b"endless", None))
    assert rig.files() == list(rig.store.settings.home.glob("scratch/*")) == []


def test_a_run_that_others_read_is_deleted_only_with_them(shared, name):
    first = shared.trick()
    second = shared.relay(first, name=name)
    third = shared.relay(second)
    with pytest.raises(WrongState, match=f"used by '{name}'.*--cascade"):
        shared.client.delete(first)
    assert shared.files(first)

    assert shared.client.delete(first, cascade=True) == sorted([first.id, second.id, third.id])
    for run in first, second, third:
        assert shared.files(run) == []
        with pytest.raises(NotFound):
            shared.client.get_run(run)


def test_garbage_is_what_no_run_needs(rig, tmp_path):
    rig.serve()
    kept, deleted, held = rig.trick(), rig.trick(), rig.hold()
    rig.client.delete(deleted)
    (tmp_path / "data").write_bytes(b"data")
    unused = uploads.upload_key(rig.client.upload(tmp_path / "data").upload_id)
    being_written = f"runs/{held.run.id}/1/log.npz"
    orphans = f"runs/{kept.id}/7/log.npz", f"runs/{deleted.id}/1/log.npz"
    needed = sorted([*rig.files(kept), being_written])
    for key in being_written, *orphans:
        rig.store.objects.put(key, tmp_path / "data")

    assert rig.client.collect_garbage(dry_run=True) == rig.client.collect_garbage() == 2
    assert rig.files() == [*needed, unused]
    eventually(lambda: rig.client.collect_garbage(grace_seconds=0))
    assert rig.files() == needed
