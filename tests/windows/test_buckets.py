"""A log that is imported in buckets reads as it does whole."""

import pandas as pd
import pytest

from kinemap.client.runs import result_of
from kinemap.core.errors import InvalidInput
from kinemap.v1.world_pb2 import LogSummary


@pytest.fixture
def history():
    """Changes of two fields, with their old values."""
    steps = [("Status", "New", "Öffen"), ("Owner", "", "Zoë"), ("Status", "Öffen", "Closed")]
    start = pd.Timestamp("2024-01-01")
    rows = [
        (f"T-{n}", start + pd.Timedelta(hours=n + 40 * i), *step) for n in range(900) for i, step in enumerate(steps)
    ]
    return pd.DataFrame(rows, columns=["ticket", "time", "field", "old value", "new value"]).sort_values("time")


def imported(client, path, events):
    request = client._log_request(path, "state")
    request.bucket_events = events
    return client.submit(request)


def test_exports_that_overlap_and_number_their_rows(client, history, tmp_path):
    for name, rows in ("a", history[:1500]), ("b", history[1200:][history.columns[::-1]]):
        rows.reset_index(drop=True).to_csv(tmp_path / f"{name}.csv", encoding="cp1252", index_label="n")
    (tmp_path / "quiet.csv").touch()
    runs = [imported(client, tmp_path, events) for events in (1000, 0)]
    ours, whole = (result_of(run, LogSummary) for run in runs)
    assert sum(artifact.name.startswith("bucket-") for artifact in runs[0].artifacts) == 3
    assert (ours.sequences, ours.events, ours.columns, ours.notes) == (900, 2700, whole.columns, whole.notes)
    assert {one.reason: one.count for one in ours.skipped} == {one.reason: one.count for one in whole.skipped}


def test_a_row_with_too_many_cells_is_refused_by_its_line(client, history, tmp_path):
    lines = history.to_csv(index=False).splitlines()
    lines[2000] += ",stray"
    (tmp_path / "log.csv").write_text("\n".join(lines))
    with pytest.raises(InvalidInput, match=r"log\.csv, line 2001: 6 cells"):
        imported(client, tmp_path / "log.csv", 1000)


def test_ids_that_only_the_order_of_rows_gives_are_refused(client, history, tmp_path):
    rows = history[history["field"] == "Status"].sort_values(["ticket", "time"])[["ticket", "time", "new value"]]
    rows.loc[rows["ticket"].duplicated(), "ticket"] = ""
    rows.rename(columns={"new value": "status"}).to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InvalidInput, match="each case id on one row only"):
        imported(client, tmp_path / "log.csv", 1000)


def test_a_log_without_times_is_refused(client, history, tmp_path):
    history.drop(columns="time").to_csv(tmp_path / "log.csv", index=False)
    with pytest.raises(InvalidInput, match="windows need a time column"):
        imported(client, tmp_path / "log.csv", 1000)
