"""Logs from folders, streams, databases and data frames."""

import io
import os
import sqlite3
import sys
import threading
import traceback
from contextlib import closing

import pandas
import pyarrow as pa
import pytest

from kinemap import Client, Files, Query
from kinemap.client.databases import query_batches
from kinemap.client.urls import without_password
from kinemap.core.errors import InvalidInput, WrongState
from kinemap.v1.world_pb2 import ImportLogRequest

HEADER = "case,status,action,time\n"
ROWS = [
    ("1", "New", "open", "2024-01-01 10:00:00"),
    ("2", "New", "open", "2024-01-02 10:00:00"),
    ("1", "50%: Done", "close", "2024-01-03 10:00:00"),
]
STATES = [["New", "50%: Done"], ["New"]]


def text(rows=ROWS):
    return HEADER + "".join(",".join(row) + "\n" for row in rows)


def request_of(run):
    return ImportLogRequest.FromString(run.request.value)


def states(client, source):
    return list(client.log(client.import_log(source, level="state")))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (here := tmp_path / "a [b]").mkdir()
    monkeypatch.chdir(here)
    (here / "exports/old").mkdir(parents=True)
    (here / "exports/old/1.csv").write_text(text(ROWS[:2]))
    (here / "exports/2.csv").write_text(text(ROWS[1:]))
    for litter in ".DS_Store", "_SUCCESS", "~$2.xlsx", "README.md":
        (here / "exports" / litter).write_bytes(b"\0\1")
    return here


@pytest.fixture
def desk(database):
    with closing(database.connect()) as connection:
        connection.execute('create table history ("case" integer, status text, action text, time timestamp)')
        connection.execute("insert into history values " + ",".join(map(repr, ROWS)))
        connection.commit()
    return database


@pytest.mark.parametrize("source", ["exports", "exports/**/*.csv", Files(["exports/old", "exports/2.csv"])])
def test_files_are_found_and_found_again_from_another_folder(client, folder, monkeypatch, source):
    run = client.import_log(source, level="state")
    assert sorted(client.log(run)) == sorted(STATES)
    request = request_of(run)
    assert {file.name for file in (request.file, *request.more_files)} == {"2.csv", "old/1.csv"}
    (folder / "exports/old/3.csv").write_text(text([("3", "Late", "open", "2024-01-04 10:00:00")]))
    monkeypatch.chdir("/")
    assert sorted(states(client, client._log_source(request))) == sorted([*STATES, ["Late"]])


def test_an_origin_from_another_home_or_with_a_change_is_not_followed(client, server, folder, monkeypatch):
    request = client._log_request("exports")
    monkeypatch.setenv("KINEMAP_HOME", str(folder / "other"))
    with Client(server=server.address) as other, pytest.raises(WrongState, match="another user or home"):
        other._log_source(request)
    request.origin.paths[0] = str(folder)
    with pytest.raises(WrongState, match="another user or home"):
        client._log_source(request)


def test_streams_and_frames_say_that_they_cannot_be_read_again(client, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text().encode())))
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[text()], daemon=True).start()
    for source in "-", pipe, pandas.read_csv(io.StringIO(text())):
        run = client.import_log(source, level="state")
        assert list(client.log(run)) == STATES
        with pytest.raises(WrongState, match="cannot be read again"):
            client._log_source(request_of(run))


def test_one_table_on_standard_input_gives_both_logs(kinemap, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text().encode())))
    assert kinemap("align", "-").err.count("-: 2 sequences, 3 events") == 2
    assert "only one log" in kinemap("align", "-", "-").err


def test_nothing_to_read_is_refused(client, tmp_path):
    for source, message in (tmp_path, "holds no files"), (tmp_path / "*.csv", "no file matches"), ("", "is empty"):
        with pytest.raises(InvalidInput, match=message):
            client.import_log(source)
    with pytest.raises(InvalidInput, match="there is no database"):
        client.import_log(Query(f"sqlite:///{tmp_path}/typo.db", "select 1"))
    assert not any(tmp_path.iterdir())


def test_a_query_is_read_and_read_again(client, desk, monkeypatch):
    run = client.import_log(Query(desk.url, "select * from history where status not like '%:x%';"), level="state")
    assert list(client.log(run)) == STATES
    assert client.log(run).times[0] == 1704103200
    assert desk.password.encode() not in run.SerializeToString()
    monkeypatch.setenv("PGPASSWORD", desk.password)
    assert states(client, client._log_source(request_of(run))) == STATES


def test_a_query_beside_a_folder_shows_no_password(kinemap, desk, folder):
    said = kinemap("align", desk.url, "exports", "--query", "select * from history")
    assert (said.code, said.err.count("2 sequences, 3 events")) == (0, 2)
    unasked, wrong = kinemap("align", desk.url, "exports"), kinemap("import", "log", desk.url, "--query", "select x")
    assert "--query" in unasked.err
    assert "cannot query" in wrong.err
    assert all(desk.password not in each.out + each.err for each in (said, unasked, wrong))


@pytest.mark.parametrize("sql", ["drop table history", "delete from history returning *"])
def test_a_query_changes_nothing(client, desk, sql):
    with pytest.raises(InvalidInput, match="cannot query"):
        client.import_log(Query(desk.url, sql))
    with closing(desk.connect()) as connection:
        assert connection.execute("select count(*) from history").fetchone() == (3,)


def test_a_query_is_streamed(database):
    endless = "with recursive n(i) as (select 1 union all select i + 1 from n) select i from n"
    with closing(query_batches(database.url, endless)) as batches:
        assert next(batches)["i"][:2].to_pylist() == ["1", "2"]


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:hunter2@127.0.0.1:1/desk",
        "postgresql://me:x@hunter2@127.0.0.1:1/desk",
        "postgresql://me@127.0.0.1:1/desk?password=hunter2&sslmode=disable",
        "postgresql://me:hunter2@127.0.0.1:port/desk",
        "postgresql:/me:hunter2@127.0.0.1/desk",
        "nosuch://me:hunter2@127.0.0.1:1/desk?odbc_connect=PWD%3Dhunter2",
    ],
)
def test_no_refusal_shows_a_password(client, url):
    for source in url, Query(url, "select 1"):
        with pytest.raises(InvalidInput) as refusal:
            client.align(source, [["open"]])
        assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
    assert "hunter2" not in repr(source)


def test_a_url_keeps_all_but_its_secrets():
    url = "postgresql://me{}@db:5432/desk?{}sslmode=require&passfile=/a"
    assert without_password(url.format(":p%40ss", "sslpassword=x&")) == url.format("", "")


def test_a_long_frame_whose_texts_repeat_gives_the_log_of_its_csv(client, tmp_path):
    """It is sent with dictionaries. Its own has another order, and a state that no row has."""
    rows = range(70_000)
    frame = pandas.DataFrame({"case": [f"c{row // 9}" if row % 500 else None for row in rows]})
    names = [None if row == 66_000 else "zyx"[row % 7 % 3] for row in rows]
    frame["status"] = pandas.Categorical(names, ["unused", "x", "y", "z"])
    frame.loc[67_000] = None
    frame.to_csv(path := tmp_path / "long.csv", index=False)
    ours, theirs = (client.log(client.import_log(source)) for source in (frame, path))
    assert (list(ours), ours.cases, ours.vocabulary) == (list(theirs), theirs.cases, theirs.vocabulary)


def test_a_stream_of_batches_is_read_on_the_thread_that_owns_its_connection(client):
    with closing(sqlite3.connect(":memory:")) as database:
        rows = database.execute("values ('a', 'New'), ('a', 'Done')")
        schema = pa.schema({"case": pa.string(), "status": pa.string()})
        batches = (pa.record_batch([[case], [status]], schema) for case, status in rows)
        log = client.log(client.import_log(pa.RecordBatchReader.from_batches(schema, batches)))
    assert list(map(list, log)) == [["New", "Done"]]


def test_a_lazy_frame_runs_its_query_once(client):
    class Relation:
        """As DuckDB's, over a stream that cannot be read twice."""

        stream = pa.table({"case": ["a", "a"], "status": ["New", "Done"]}).to_reader()
        shape = property(lambda self: self.stream.read_all().shape)
        fetchall = None

        def __arrow_c_stream__(self, requested_schema=None):
            return self.stream.__arrow_c_stream__(requested_schema)

    assert list(map(list, client.log(client.import_log(Relation())))) == [["New", "Done"]]


def test_frames_keep_their_types_and_text(client):
    import polars

    frame = pandas.DataFrame(ROWS, columns=HEADER.strip().split(","), index=[7, 3, 5]).astype({"case": int})
    frame["time"] = pandas.to_datetime(frame["time"]).dt.tz_localize("Europe/Berlin")
    frame["status"] = frame["status"].astype("category")
    table = pa.table(frame).drop_columns("__index_level_0__")
    for source in frame, frame.set_index("time"), table, table.to_reader(1), polars.from_arrow(table):
        log = client.log(client.import_log(source, level="state"))
        assert (list(log), list(log.cases), log.times[0]) == (STATES, ["1", "2"], 1704103200 - 3600)
    assert states(client, pandas.Series(STATES)) == STATES
    with pytest.raises(InvalidInput, match="column case"):
        client.import_log(frame.assign(case=[1, "a", 2.5]))
    with pytest.raises(InvalidInput, match="no events"):
        client.import_log(frame[:0])
