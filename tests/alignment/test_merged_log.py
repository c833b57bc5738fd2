"""Two exports of the same tickets, from `align` to the merged log and `explain`, through the server."""

import csv
import gzip
import json
import random
import re
import shlex
from datetime import UTC, datetime
from itertools import pairwise
from xml.etree import ElementTree

import pandas as pd
import pytest

from kinemap.merged.aligned import AlignedLogs
from kinemap.merged.reading import MergedLog
from tests import planted

TICKETS = 300
ONLY_STATES, ONLY_ACTIONS = range(15), range(15, 30)
START, AHEAD, LAG = 1_705_000_000, 7200, 2
COLUMNS = ["case", "state_case", "law_case", "time", "law", "from", "to", "lag", "confidence", "link_confidence", "log"]


def history():
    """Rows of ticket, time, from, to and action. `close` is never logged, and `note` changes nothing."""
    rng, rows = random.Random(0), []
    for ticket, states in enumerate(planted.state_log(cases=TICKETS)):
        time = START + rng.randrange(30 * 86_400)
        for step in pairwise([None, *states]):
            law = planted.LAWS.get(step, ["open"])[0]
            rows.append((ticket, time := time + rng.randint(600, 9000), *step, None if law == "close" else law))
            if rng.random() < 0.2:
                rows.append((ticket, time := time + rng.randint(600, 9000), step[1], step[1], "note"))
    return dict(enumerate(rows))


EVENTS = history()
CHANGES = {ref: row for ref, row in EVENTS.items() if row[2] != row[3] and row[0] not in ONLY_ACTIONS}
ACTIONS = {ref: row for ref, row in EVENTS.items() if row[4] and row[0] not in ONLY_STATES}
LAW_ID = random.Random(1).sample(range(TICKETS), TICKETS)  # both tools count from 0, so their ids collide
PARTNERS = {str(ticket): str(LAW_ID[ticket]) for ticket in range(ONLY_ACTIONS.stop, TICKETS)}


def written(path, header, rows):
    """Each row starts with its time."""
    with path.open("w", newline="") as file:
        stamped = ([datetime.fromtimestamp(time, UTC).replace(tzinfo=None), *rest] for time, *rest in sorted(rows))
        csv.writer(file).writerows([["time", *header], *stamped])
    return path


def audit(folder, ahead=AHEAD):
    rows = [(time + ahead - LAG, ref, LAW_ID[ticket], law, "=1+1") for ref, (ticket, time, *_, law) in ACTIONS.items()]
    return written(folder / "audit.csv", ["ref", "case", "action", "note"], rows)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    rows = [(time, ref, ticket, state) for ref, (ticket, time, _, state, _) in CHANGES.items()]
    blank = next(time + 1 for ticket, time, *_ in CHANGES.values() if ticket == 40), -1, 40, ""
    return written(folder / "statuses.csv", ["ref", "case", "status"], [*rows, blank]), audit(folder)


@pytest.fixture(scope="module")
def linked(client, files):
    return client.align(*files, ignore="ref")


def exported(client, run, folder):
    client.export_events(run, folder / "events.jsonl")
    return [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]


def joins(rows):
    return sorted((row["state:ref"] or "", row["law:ref"] or "") for row in rows)


TRUE_JOINS = sorted(
    [("-1", ""), *((str(ref) * (ref in CHANGES), str(ref) * (ref in ACTIONS)) for ref in CHANGES | ACTIONS)]
)


def test_align_says_what_it_linked_and_its_suggestions_work(kinemap, files, name, tmp_path, monkeypatch):
    printed = kinemap("align", *files, "--name", name, "--method", "linking", "--ignore", "ref")
    assert f"{name}: linked 270 of 285 cases with confidence." in printed.out
    assert re.search(
        r"audit.csv: 270 of its 285 cases are linked one to one, by time; its clock is 2 h ahead", printed.out
    )
    result = kinemap("runs", "get", name, "--json").json["result"]
    assert (result["method"], result["link_basis"], result["confident_links"]) == ("linking", "times", 270)
    assert result["clock_offset"] == pytest.approx(AHEAD, abs=LAG + 0.5)
    assert result["automatic_changes"] == sum(not row[4] and row[0] not in ONLY_STATES for row in CHANGES.values())

    monkeypatch.chdir(tmp_path)
    suggestions = re.findall(r"^  kinemap (.*)", printed.out, re.MULTILINE)
    assert suggestions[0].startswith("export events")
    assert [kinemap(*shlex.split(suggestion)).code for suggestion in suggestions] == [0] * len(suggestions)


def test_a_reader_gets_only_the_columns_that_it_asks_for(server, client, linked, tmp_path):
    run = server.store.resolve(linked.id)
    merged = MergedLog(AlignedLogs(run, server.store.resolve))
    rows, columns = exported(client, linked, tmp_path), ["law:ref", "case", "state:status"]
    assert merged.schema.names == list(rows[0])
    read = [row for batch in merged.batches(columns) for row in batch.to_pylist()]
    assert read == [{column: row[column] for column in columns} for row in rows]


def test_every_row_is_kept_and_each_change_is_beside_its_action(client, linked, tmp_path):
    rows = exported(client, linked, tmp_path)
    assert list(rows[0])[: len(COLUMNS)] == COLUMNS
    assert joins(rows) == TRUE_JOINS
    for row in rows:
        if row["state:ref"] == "-1":
            assert (row["case"], row["law"], row["to"], row["state:status"]) == ("40", None, None, "")
            continue
        ticket, time, source, target, law = EVENTS[int(row["state:ref"] or row["law:ref"])]
        expected = (str(ticket), None if ticket in ONLY_STATES else law, source, target)
        if ticket in ONLY_ACTIONS:
            expected = f"law:{LAW_ID[ticket]}", law, None, None
        assert (row["case"], row["law"], row["from"], row["to"]) == expected
        assert datetime.fromisoformat(row["time"]).timestamp() == pytest.approx(time, abs=LAG + 0.5)


def test_every_format_holds_the_same_rows(client, linked, tmp_path):
    frame = client.events_frame(linked)
    assert str(frame["time"].dt.tz) == "UTC"
    assert frame["to"].fillna("").tolist() == [row["to"] or "" for row in exported(client, linked, tmp_path)]

    client.export_events(linked, tmp_path / "events.csv")
    table = pd.read_csv(tmp_path / "events.csv", dtype=str)
    assert set(table.pop("law:note").dropna()) == {"'=1+1"}
    assert set(frame["law:note"].dropna()) == {"=1+1"}
    assert pd.to_datetime(table["time"]).tolist() == frame["time"].tolist()

    client.export_events(linked, tmp_path / "events.xes.gz")
    traces = ElementTree.fromstring(gzip.decompress((tmp_path / "events.xes.gz").read_bytes())).findall("{*}trace")
    assert [trace[0].get("value") for trace in traces] == frame["case"].unique().tolist()
    events = [{cell.get("key"): cell.get("value") for cell in event} for trace in traces for event in trace[1:]]
    names = frame["law"].fillna("-> " + frame["to"]).fillna("(no event)")
    assert [event["concept:name"] for event in events] == names.tolist()
    assert [event["time:timestamp"] for event in events] == table["time"].tolist()


def test_the_cases_are_the_planted_pairs(client, linked):
    cases = client.cases_frame(linked).query("merged")
    assert dict(zip(cases["state_case"], cases["law_case"], strict=True)) == PARTNERS
    assert cases["confidence"].min() > 0.9


def test_explain_shows_both_timelines_from_either_id(kinemap, linked):
    reply = kinemap("explain", linked.id, "50", "--json").json
    assert reply == kinemap("explain", linked.id, PARTNERS["50"], "--level", "law", "--json").json
    assert (reply["link"]["state_case"], reply["link"]["law_case"]) == ("50", PARTNERS["50"])
    truth = [(to if to != source else None, law) for ticket, _, source, to, law in EVENTS.values() if ticket == 50]
    assert [(row["state"], row["law"]) for row in reply["link"]["rows"]] == truth
    assert re.search(r"2024\S+ \S+ +New +open +2024.* for ", kinemap("explain", linked.id, "50").out)
    assert "is not linked" in kinemap("explain", linked.id, f"law:{LAW_ID[ONLY_ACTIONS[0]]}").out
    assert "no case 'T-50' in either log" in kinemap("explain", linked.id, "T-50").err


def test_a_clock_too_far_off_to_find_can_be_given(kinemap, files, tmp_path):
    found = kinemap("align", files[0], audit(tmp_path, -400 * 86_400), "--clock-offset", "-400d", "--json").json
    assert (found["clock_offset"], found["linked_cases"]) == (-400 * 86_400, len(PARTNERS))


def test_actions_with_no_case_take_that_of_their_change(client, files, tmp_path):
    run = client.align(*files, law_columns={"case": "none"}, ignore=["ref", "law:case"])
    rows = exported(client, run, tmp_path)
    assert joins(rows) == TRUE_JOINS
    assert {row["law_case"] for row in rows} == {None}
    assert all(row["case"] == row["state:case"] for row in rows if row["state:ref"])
    assert "has 'audit.csv:" in client.explain(run, 50).summary


@pytest.mark.parametrize("repeats", [True, False], ids=["a state in every row", "a state only where it changes"])
def test_one_table_is_joined_by_its_rows(kinemap, client, tmp_path, repeats):
    """All its times are one, so nothing but the rows can say which action goes with which change."""
    rows = [
        (START, ref, case, to * (repeats or to != source), law or "")
        for ref, (case, _, source, to, law) in EVENTS.items()
    ]
    table = written(tmp_path / "history.csv", ["ref", "case", "status", "action"], [*rows, (START, 10**6, 7, "", "")])
    found = kinemap("align", table, "--json").json
    assert (found["link_basis"], found["linked_cases"], found["verdict"]) == ("rows", TICKETS, "reliable")
    merged = [
        [row[key] for key in ("case", "from", "to", "law", "state:ref", "law:ref")]
        for row in exported(client, found["id"], tmp_path)
    ]
    merged.remove(["7", None, None, None, "1000000", "1000000"])
    assert merged == [[str(case), *step, str(ref), str(ref)] for ref, (case, _, *step) in EVENTS.items()]
    assert "which has its states and its actions" in client.explain(found["id"], 7).summary


def test_two_sheets_of_one_length_are_not_joined_by_row(kinemap, client, files, tmp_path):
    statuses, actions = (pd.read_csv(path) for path in files)
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as sheets:
        statuses[:400].to_excel(sheets, sheet_name="States", index=False)
        actions[:400].to_excel(sheets, sheet_name="Actions", index=False)
    found = kinemap("align", book, "--sheet", "States", "--sheet", "Actions", "--json").json
    cases = client.cases_frame(found["id"]).query("confidence > 0.9")
    assert len(cases) > 50
    assert cases["law_case"].tolist() == [PARTNERS[case] for case in cases["state_case"]]


def test_one_file_that_lacks_a_level_is_refused(kinemap, linked, files, tmp_path):
    assert "only one level, in column 'status'" in kinemap("align", files[0]).err
    (tmp_path / "cases.jsonl").write_text('["New", "Closed"]\n' * 9)
    assert "give the law log as a second file" in kinemap("align", tmp_path / "cases.jsonl").err
    assert "give a law log too" in kinemap("align", linked.inputs["states"]).err
