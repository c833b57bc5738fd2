"""Where a written file lands."""

import os
from pathlib import Path

import pytest

from kinemap.core.errors import InvalidInput
from kinemap.formats.output import replacing


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    with replacing(Path("~/rows.csv")) as file:
        file.write(b"new")
    assert (tmp_path / "rows.csv").read_bytes() == b"new"


def test_a_link_is_written_through(tmp_path):
    (link := tmp_path / "latest.csv").symlink_to(tmp_path / "rows.csv")
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert (tmp_path / "rows.csv").read_bytes() == b"new"


def test_what_is_not_a_file_is_never_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(InvalidInput, match="a pipe"), replacing(pipe):
        pass
    assert pipe.is_fifo()
