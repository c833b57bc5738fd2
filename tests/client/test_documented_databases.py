"""The manual's commands that need a database, as written but for its address and the path of a folder."""

import json
import sqlite3
from contextlib import closing

import pandas as pd
import pytest
from sqlalchemy import NullPool, create_engine

from kinemap import Client
from tests.processes import ROOT
from tests.test_docs import blocks, in_a_shell


@pytest.mark.parametrize("storage", [pytest.param("postgresql", marks=pytest.mark.stack)], indirect=True)
def test_the_sources_and_the_nightly_job_run(database, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KINEMAP_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PGPASSWORD", database.password)
    statuses, actions = (
        pd.read_csv(ROOT / f"examples/{log}.csv", parse_dates=["timestamp"]) for log in ("statuses", "audit")
    )
    lately = pd.Timestamp.now().normalize() - statuses["timestamp"].max().tz_localize(None).normalize()
    statuses["changed"] = statuses.pop("timestamp") + lately
    (tmp_path / "audit").mkdir()
    actions.assign(timestamp=actions["timestamp"] + lately).to_csv("audit/1.csv", index=False)
    (tmp_path / "desk.rules").write_text("closing: New then Closed\n")
    with closing(sqlite3.connect("desk.db")) as file:
        statuses.to_sql("history", file, index=False)
    engine = create_engine(database.url.replace("postgresql:", "postgresql+psycopg:"), poolclass=NullPool)
    statuses[:-100].to_sql("history", engine, index=False)

    def run(block):
        for name in "desk", "reports":
            block = block.replace(f"postgresql://me@db/{name}", database.url.replace(f":{database.password}@", "@"))
        in_a_shell(block.replace("/srv/audit/", f"{tmp_path}/audit/"))

    ((_, sources),), ((_, once), (_, nightly)) = (
        blocks(ROOT / f"docs/{page}.md", "sh") for page in ("sources", "updating")
    )
    run(sources)
    with Client() as client:
        assert len(client.log("statuses").tokens) == len(statuses)
        client.delete("tickets")
    run(once)
    statuses[-100:].to_sql("history", engine, index=False, if_exists="append")
    run(nightly)
    assert json.loads((tmp_path / "update.json").read_text())["linked_cases"] > 540
    assert pd.read_sql_table("merged_log", engine)["state:priority"].notna().sum() == len(statuses)
