"""However short an export is, and whatever its format, it is read as its log's first one was."""

import io
import random
import sqlite3
import sys
from contextlib import closing
from itertools import pairwise

import pandas as pd
import pytest

from kinemap.client.sources import Query
from kinemap.core.errors import InvalidInput
from tests.updating.exports import DAY, HOUR, assert_alike, result, tickets, without

UNCOMPARED = ["truth", "ref"]


def added(run):
    return [log.new_rows for log in result(run).update.logs]


def test_exports_may_be_empty_and_of_any_format(client, exports, name, tmp_path):
    """Some rows have no case, and some no event."""
    logs = tickets(150)
    for rows, event in zip(logs, ("status", "action"), strict=True):
        rows += [row | {blank: "", "ref": blank + row["ref"]} for row in rows[::40] for blank in ("case", event)]
    client.align(*exports.of(logs, (-1, 30)), ignore=UNCOMPARED, name=name)
    (tmp_path / "none.csv").write_bytes(b"")
    for nothing in "[ ]", '{"result": [], "total": 0}':
        (tmp_path / "none.json").write_text(nothing)
        assert added(client.update(name, tmp_path / "none.csv", tmp_path / "none.json")) == [0, 0]

    statuses, actions = (pd.read_csv(path, parse_dates=["time"]) for path in exports.of(logs, (25, 40)))
    statuses.to_excel(tmp_path / "statuses.xlsx", index=False)
    client.update(name, tmp_path / "statuses.xlsx", actions)
    actions.to_json(tmp_path / "actions.json", orient="records", date_format="iso")
    assert added(client.update(name, statuses[:0], tmp_path / "actions.json")) == [0, 0]

    def insert(period):
        with closing(sqlite3.connect(tmp_path / "desk.db")) as database:
            for table, path in zip("sa", exports.of(logs, period), strict=True):
                pd.read_csv(path).to_sql(table, database, index=False, if_exists="append")

    insert((35, 45))
    client.update(name, *(Query(f"sqlite:///{tmp_path}/desk.db", f"select * from {table}") for table in "sa"))
    assert added(client.update(name, None, exports.write([max(logs[1], key=lambda row: row["at"])]))) == [0, 1]
    insert((45, 999))
    client.update(name)  # the one file has not taken the query's place
    assert_alike(client, name, client.align(*exports.of(logs), ignore=UNCOMPARED))


def test_the_command_takes_a_query_standard_input_and_a_renamed_column(kinemap, exports, name, tmp_path, monkeypatch):
    logs, url = tickets(150), f"sqlite:///{tmp_path}/desk.db"
    with closing(sqlite3.connect(tmp_path / "desk.db")) as database:
        for table, period in ("early", (-1, 30)), ("late", (25, 999)):
            pd.read_csv(exports.write(logs[0], period)).to_sql(table, database, index=False)
    first = exports.write(logs[1], (-1, 30))
    assert kinemap("align", url, first, "--query", "select * from early", "--query", "", "--name", name).code == 0

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(exports.write(logs[1], (25, 999)).read_bytes())))
    renamed = 'select "case", time, status as standing, ref from late'
    said = kinemap("update", name, url, "-", "--query", renamed, "--event", "standing", "--event", "")
    for source, rows in zip(("query on desk.db", "standard input"), logs, strict=True):
        assert f"{source}: {sum(row['at'] >= 30 * DAY for row in rows):,} new rows." in said.err


def test_a_short_export_does_not_guess_again(client, exports, name):
    """Which field is the status, which step of an action counts, and whether a blank id is the one above."""
    statuses, actions = tickets(150)
    changes = [
        {"case": row["case"], "at": row["at"], "attribute": "Status", "from": last["status"], "to": row["status"]}
        | {"ref": row["ref"]}
        for last, row in pairwise(statuses)
        if last["case"] == row["case"]
    ]
    others = [
        row | {"at": row["at"] + 9, "attribute": "Priority", "from": "Low", "to": "High", "ref": "p" + row["ref"]}
        for row in changes[::9]
    ]
    ends = [row | {"status": "complete"} for row in actions]
    starts = [row | {"at": row["at"] - 1, "status": "start", "ref": "b" + row["ref"]} for row in actions]
    stray = max((row for row in ends if row["action"] == "open"), key=lambda row: row["at"])
    strays = [stray, stray | {"at": stray["at"] + 5, "case": "", "action": "comment", "ref": "stray"}]
    logs = changes + others, ends + starts + strays[1:]
    client.align(*exports.of(logs, (-1, 30)), ignore=UNCOMPARED, name=name)
    run = client.update(name, *exports.of((others, starts), (25, 999)))
    assert added(run) == [sum(row["at"] >= 30 * DAY for row in rows) for rows in (others, starts)]
    assert not result(run).update.new_states
    client.update(name, None, exports.write(strays))
    client.update(name, *exports.of(logs, (28, 999)))
    assert_alike(client, name, client.align(*exports.of(logs), ignore=UNCOMPARED))


def test_rows_are_known_again_though_a_column_has_changed_and_another_looks_like_the_time(client, exports, name):
    statuses, actions = tickets(150)
    statuses = [row | {"timezone": "+05:00", "age": -int(row["at"])} for row in without(statuses, "ref")]

    def files(rows, period):
        return exports.write(rows, period, clock=lambda at: at + 5 * HOUR), exports.write(actions, period)

    client.align(*files(statuses, (-1, 30)), ignore=UNCOMPARED, name=name)
    later = [{"timestamp": "2030-01-01 00:00:00", **row, "age": row["age"] + DAY} for row in statuses]
    assert added(run := client.update(name, *files(later, (20, 30)))) == [0, 0]
    assert "differ in 'age'" in " ".join(result(run).update.logs[0].notes)


@pytest.mark.parametrize("has_steps", [False, True])
def test_logs_without_times_lose_and_double_nothing(client, exports, name, has_steps):
    """A user may do the same twice in a case. With step numbers, exports may also overlap and come late."""
    rng, logs = random.Random(0), tickets(150)
    logs[1][:] = [row | {"case": row["truth"]} for row in logs[1]]

    def files(period):
        for rows, event in zip(logs, ("status", "action"), strict=True):
            frame = pd.DataFrame(rows).sort_values("at")
            frame["step"] = frame.groupby("case").cumcount() + 1
            frame["user"] = frame[event].str[0]
            frame = frame[(frame["at"] / DAY).between(*period)]
            yield frame[["case", event, "user", *["step"] * has_steps]]

    for rows in logs:  # so that every case is cut
        starts = {row["case"]: row["at"] for row in reversed(rows)}
        rows[:] = [row | {"at": row["at"] - starts[row["case"]] + rng.random()} for row in rows]
    periods = [(-1, 2), (4, 999), (1, 5)] if has_steps else [(-1, 2), (2, 4), (4, 999)]
    client.align(*files(periods[0]), ignore=["user"], name=name)
    for period in periods[1:]:
        client.update(name, *files(period))
    assert added(client.update(name, *files(periods[-1]))) == [0, 0]
    rows = client.events_frame(name)
    ours = rows.dropna(subset="state:status").groupby("state_case")["state:status"].agg(list)
    assert ours.to_dict() == next(files((-1, 999))).groupby("case")["status"].agg(list).to_dict()
    assert rows["law:action"].count() == len(logs[1])


def test_a_mistaken_export_is_refused_and_any_update_can_be_undone(client, exports, name):
    logs = [
        [{"case": row["case"], "at": row["at"], "event": row[event]} for row in rows]
        for rows, event in zip(tickets(150), ("status", "action"), strict=True)
    ]
    first = client.align(*exports.of(logs, (-1, 30)), name=name)
    foreign = exports.write([row | {"event": row["event"].upper()} for row in logs[1]], (30, 40))
    for files, problem in [
        (exports.of(logs[::-1], (30, 40)), "mostly has states that"),
        ([exports.write(logs[1][:1]), None], "mostly has states that"),
        ([None, foreign], "mostly has actions that"),
        ([exports.write(logs[0], clock=lambda at: at / 1000 - 1.7e9), None], "over 5 years"),
    ]:
        with pytest.raises(InvalidInput, match=problem):
            client.update(name, *files)
    run = client.update(name, None, foreign, refit=True)
    assert "OPEN" in result(run).update.new_laws
    assert client.between(name, "New", "Assigned")
    client.delete(run)
    assert client.get_run(name).id == first.id
    assert result(client.update(name, *exports.of(logs, (0, 0)))).update.previous == first.id
