import sqlite3
from types import SimpleNamespace

import psycopg
import pytest


@pytest.fixture
def database(storage, tmp_path):
    """A user's own database: its URL, the password in that, and a way to connect without kinemap."""
    variables = storage.fresh()
    if password := variables.get("KINEMAP_DATABASE_PASSWORD"):
        url = variables["KINEMAP_DATABASE_URL"].replace("@", f":{password}@")
        return SimpleNamespace(url=url, password=password, connect=lambda: psycopg.connect(url))
    (path := tmp_path / "desk.db").touch()
    return SimpleNamespace(url=f"sqlite:///{path}", password="hunter2", connect=lambda: sqlite3.connect(path))
