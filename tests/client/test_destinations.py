"""Exports to standard output and to tables."""

import io
import json
import sys
from contextlib import closing
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa
import pytest

from kinemap import Table
from kinemap.client.tables import replace_table
from kinemap.core.errors import InvalidInput, NotFound

ODD = ['a"; drop table kept; --', "%(x)s", "50% :y ?", "state:Ticket ID", "select", "é.b"]


def ask(database, sql):
    with closing(database.connect()) as connection:
        cursor = connection.execute(sql)
        rows = [tuple(column[0] for column in cursor.description), *cursor.fetchall()] if cursor.description else None
        connection.commit()
        return rows


def write(database, name, **columns):
    table = pa.table(columns)
    replace_table(database.url, name, table.schema, table.to_batches())


@pytest.fixture(scope="module")
def runs(client, linked):
    rules = {"models": client.kb.create(statements=["parent(ann, bob)"]), "world": client.generate()}
    return {"log": linked.inputs["states"]} | {export: run.id for export, run in rules.items()}


@pytest.mark.parametrize(
    ("export", "extension"),
    [
        *((export, "csv") for export in ("events", "cases", "values", "dictionary", "log", "world", "vectors")),
        *[("machine", "dot"), ("map", "npz"), ("models", "jsonl")],
    ],
)
def test_every_export_goes_to_standard_output_and_to_a_table(
    kinemap, linked, runs, database, tmp_path, monkeypatch, export, extension
):
    command = "export", export, runs.get(export, linked.id), "--out"
    file = tmp_path / f"out.{extension}"
    assert kinemap(*command, file).code == 0
    wrote = kinemap(*command, database.url, "--table", "out", "--json").json
    assert database.password not in wrote["out"]
    header, *rows = ask(database, "select * from out")
    if extension == "csv":
        lines = file.read_text("utf-8-sig").splitlines()
        assert (",".join(header), len(rows)) == (lines[0].removesuffix(",remark"), len(lines) - 1)
    elif extension == "npz":
        assert [row[3] for row in rows if row[0] == "law_matrix"] == np.load(file)["law_matrix"].ravel().tolist()
    elif extension == "dot":
        assert len(rows) == file.read_text().count(" -> ")
    else:
        assert [row[1] for row in rows] == file.read_text().splitlines()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), write_through=True))
        assert kinemap(*command, "-").code == 0
    assert out.buffer.getvalue() == file.read_bytes()


def test_standard_output_holds_only_the_rows_in_the_format_asked_for(kinemap, linked, tmp_path):
    (rules := tmp_path / "a.rules").write_text("r: never Closed")
    commands = {
        "law_case": ["export", "cases", linked.id],
        "vector": ["export", "vectors", linked.id],
        "rule": ["audit", linked.id, rules],
        "then": ["forecast", linked.id, "--within", "1d"],
    }
    for key, command in commands.items():
        lines = kinemap(*command, "--out", "-", "--format", "jsonl").out.splitlines()
        assert {key in json.loads(line) for line in lines} == {True}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-", "--json"], "leave --json out"),
        (["-", "--format", "../x"], "takes an extension"),
        (["a.csv", "--table", "t"], "needs a database URL"),
        (["a.csv", "--format", "jsonl"], "is for --out -"),
        (["postgresql://me:hunter2@127.0.0.1:1/desk"], "give --table too"),
        (["postgresql://me:hunter2@127.0.0.1:1/desk", "--table", "t"], "cannot write table 't'"),
        (["postgresql://me:hunter2@127.0.0.1:1/desk", "--table", "é" * 32], "at most 63 bytes"),
        (["mysql://me:hunter2@127.0.0.1:1/desk", "--table", "t"], "sqlite:// or postgresql://"),
        (["sqlite://", "--table", "t"], "in memory"),
    ],
)
def test_a_wrong_destination_is_refused(kinemap, linked, flags, message):
    said = kinemap("export", "cases", linked.id, "--out", *flags)
    assert (said.code, said.out, message in said.err, "hunter2" in said.err) == (1, "", True, False)


def test_odd_names_stay_text_and_values_keep_their_types(database):
    ask(database, "create table kept (a integer)")
    time = datetime(2024, 3, 1, 12, 30, 0, 5, UTC)
    values = dict(zip(ODD, ["007", "'); --\t\\N\n", 2**60, 0.1, True, time], strict=True))
    for _ in range(2):
        write(database, ODD[0] + ODD[1], **{name: [value, None] for name, value in values.items()})
    header, first, second = ask(database, '''select * from "a""; drop table kept; --%(x)s"''')
    assert (list(header), first[:5], second) == (ODD, tuple(values.values())[:5], (None,) * 6)
    assert first[5] in (time, "2024-03-01 12:30:00.000005")
    assert ask(database, "select * from kept") == [("a",)]


@pytest.mark.parametrize("column", ["a", "b"])
@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError])
def test_a_failure_midway_leaves_the_old_table(database, column, failure):
    write(database, "t", a=["old"])
    batch = pa.record_batch({column: ["new"] * 5000})

    def batches():
        yield batch
        raise failure

    for name in "t", "new":
        with pytest.raises(failure):
            replace_table(database.url, name, batch.schema, batches())
    assert ask(database, "select * from t") == [("a",), ("old",)]
    ask(database, "create table new (a integer)")  # which would fail if it were there


def test_a_refused_row_or_export_leaves_the_table_and_its_views(client, database):
    write(database, "t", a=["old"])
    ask(database, "create unique index once on t (a)")
    ask(database, "create view v as select a from t")
    with pytest.raises(InvalidInput, match=r"(?i)unique"):
        write(database, "t", a=["x", "y", "x"])
    with pytest.raises(NotFound):
        client.export_events("no such run", Table(database.url, "t"))
    with pytest.raises(InvalidInput, match="cannot write table 'v'"):
        write(database, "v", a=["through"])
    assert ask(database, "select * from v") == [("a",), ("old",)]
    write(database, "t", a=["new"])
    assert ask(database, "select * from v") == [("a",), ("new",)]


def test_a_table_with_other_columns_is_made_anew(database):
    write(database, "t", a=[1])
    write(database, "t", a=[0.5])
    assert ask(database, "select * from t") == [("a",), (0.5,)]
