import sqlite3
from types import SimpleNamespace

import numpy as np
import pandas
import psycopg
import pytest

SCRIPT = "<script>alert(1)</script>"


@pytest.fixture
def database(storage, tmp_path):
    """A user's own database: its URL, the password in that, and a way to connect without kinemap."""
    variables = storage.fresh()
    if password := variables.get("KINEMAP_DATABASE_PASSWORD"):
        url = variables["KINEMAP_DATABASE_URL"].replace("@", f":{password}@")
        return SimpleNamespace(url=url, password=password, connect=lambda: psycopg.connect(url))
    (path := tmp_path / "desk.db").touch()
    return SimpleNamespace(url=f"sqlite:///{path}", password="hunter2", connect=lambda: sqlite3.connect(path))


@pytest.fixture(scope="session")
def frames():
    """300 tickets, of which the last 30 are still open, and their actions under other ids."""
    rng = np.random.default_rng(0)
    seconds = (
        np.sort(rng.integers(10**7, size=(300, 1)), axis=0) + rng.integers(600, 10**5, (300, 3)).cumsum(1)
    ).ravel()
    rows = pandas.DataFrame(
        {"case": np.arange(900) // 3, "time": pandas.to_datetime(seconds + 1.7e9, unit="s", utc=True)}
    )
    states = rows.assign(status=["New", SCRIPT, "Closed"] * 300, ref=range(900), cost=rng.integers(9, size=900) / 4)
    states = states.assign(zip=rng.choice(["007", "12"], 900), version=rng.choice(["1.1", "1.10"], 900))
    actions = rows.assign(case=1000 + rng.permutation(300)[rows["case"]], action=["open", "take", "close"] * 300)
    done = (rows["case"] < 270) | (states["status"] != "Closed")
    return states[done], actions[done]


@pytest.fixture(scope="session")
def linked(client, frames):
    return client.align(*frames, name="notebook <i>")
