"""Times that can be read, and mean something else than they seem to."""

import json
from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from kinemap.core.errors import InvalidInput
from tests.formats.samples import parquet, read, seconds, workbook

START = datetime(2024, 5, 13, 8)


def log_at(times, header="time", each=4):
    return f"case,action,{header}\n" + "".join(f"{row // each},a{row % each},{t}\n" for row, t in enumerate(times))


def stamps(moments):
    return [seconds(str(moment)) for moment in moments]


@pytest.mark.parametrize(
    ("real", "placeholder"),
    [
        *(
            ("2024-05-13 08:00:00", text)
            for text in (
                "0001-01-01 00:00:00",
                "0000-00-00 00:00:00",
                "1753-01-01",
                "1899-12-30 00:00:00",
                "1900-01-01 00:00:00",
                "1969-12-31 19:00:00",
                "1970-01-01 00:00:07",
                "2038-01-19 03:14:07",
                "2050-01-01 00:00:00",
                "9999-12-31 23:59:59.9999999",
                "infinity",
            )
        ),
        ("1715587200", "0"),
        ("1715587200", "253402300799"),
        ("1715587200000", "-62135596800000"),
        ("45425.3333333333", "0"),
        ("45425.3333333333", "2958465"),
        ("133600608000000000", "0"),
    ],
)
def test_a_placeholder_is_no_time(tmp_path, real, placeholder):
    log, _ = read(tmp_path, log_at([real, placeholder, real, placeholder]))
    assert list(log) == [["a0", "a1", "a2", "a3"]]
    np.testing.assert_array_equal(log.times, [seconds(str(START)), np.nan] * 2)


@pytest.mark.parametrize("placeholder", ["1900-01-01", "9999-12-31", ""])
def test_an_event_that_was_sorted_by_its_placeholder_gets_its_place_back(tmp_path, placeholder):
    rows = log_at(placeholder if row % 21 == 0 else START + timedelta(hours=row) for row in range(200)).splitlines()
    log, _ = read(tmp_path, "\n".join([rows[0], *sorted(rows[1:], key=lambda row: row.split(",")[2])]))
    assert list(log) == [["a0", "a1", "a2", "a3"]] * 50


def test_an_action_that_has_not_ended_is_timed_by_its_start(tmp_path):
    log, report = read(tmp_path, log_at(["2024-05-13,2050-01-01", "2024-05-14,2024-05-15"], "start,end"))
    assert log.times.tolist() == [seconds("2024-05-13"), seconds("2024-05-15")]
    assert "1 time is a placeholder (2050-01-01)" in report.notes[0]


@pytest.mark.parametrize(
    "dates",
    [
        ["1970-01-01", "1970-01-02", "1970-03-01", "1976-05-01"],
        ["1900-01-01", "1950-01-01", "2000-01-01", "2020-01-01"],
        ["1931-04-02", "1955-06-07", "1955-06-07", "1990-08-09"],
    ],
)
def test_old_and_sparse_dates_are_times(tmp_path, dates):
    assert read(tmp_path, log_at(dates))[0].times.tolist() == stamps(dates)


def test_a_twelve_hour_clock_without_am_and_pm_is_refused(tmp_path):
    office = [START + timedelta(days=day, hours=hour) for day in range(4) for hour in (0, 3, 6, 9)]
    all_day = [START + timedelta(minutes=47 * step) for step in range(300)]
    for moments, order in (office, list), (office, reversed), (all_day, sorted):
        text = log_at(order([f"{moment:%Y-%m-%d %I:%M}" for moment in moments]))
        with pytest.raises(InvalidInput, match="12-hour clock"):
            read(tmp_path, text)
        assert read(tmp_path, text, time_format="%Y-%m-%d %H:%M")[0].times is not None
        with_half = log_at(f"{moment:%Y-%m-%d %I:%M %p}" for moment in moments)
        assert read(tmp_path, with_half)[0].times.tolist() == stamps(moments)


@pytest.mark.parametrize("hours", [(8, 13), (1, 10), (4, 13)])
def test_work_that_ends_by_noon_is_no_twelve_hour_clock(tmp_path, hours):
    offsets = np.random.default_rng(0).uniform(*hours, size=400) + np.arange(400) // 4 * 24
    moments = [f"{datetime(2024, 5, 1) + timedelta(hours=offset):%Y-%m-%d %H:%M}" for offset in offsets]
    for written in moments, sorted(moments), sorted(moments)[::-1]:
        assert sorted(read(tmp_path, log_at(written))[0].times) == sorted(stamps(moments))


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
@pytest.mark.parametrize("days", [30, 400])
def test_dates_that_excel_swapped_are_swapped_back(tmp_path, form, days):
    moments = [datetime(2024, 3, 2, 15) + timedelta(days=day) for day in range(days)]
    cells = [m.replace(day=m.month, month=m.day) if m.day <= 12 else m.strftime(form) for m in moments]
    book = workbook(tmp_path, Log=[["case", "action", "time"], *([1, "a", cell] for cell in cells)])
    assert read(tmp_path, book, "a.xlsx")[0].times.tolist() == stamps(moments)


def test_a_format_that_changed_on_the_thirteenth_is_no_swap(tmp_path):
    log, _ = read(tmp_path, log_at(["2024-03-01", "2024-03-12", "13/03/2024", "20/03/2024"]))
    assert log.times.tolist() == stamps(f"2024-03-{day:02}" for day in (1, 12, 13, 20))


def test_a_zone_in_its_own_column(tmp_path):
    rows = ["2024-01-13 10:00,Europe/Berlin", "2024-07-13 10:00,Europe/Berlin", "2024-07-13 04:00,-05:00"]
    text = log_at([*rows, "2024-07-13 10:00,"], "time,Time Zone")
    right = stamps(["2024-01-13 09:00", "2024-07-13 08:00", "2024-07-13 09:00", "2024-07-13 10:00"])
    assert (
        read(tmp_path, text)[0].times.tolist() == read(tmp_path, text, time="time+Time Zone")[0].times.tolist() == right
    )
    log, report = read(tmp_path, text, time="time")
    assert log.times[0] == seconds("2024-01-13 10:00") and "'Time Zone' was not used" in report.notes[0]
    with pytest.raises(InvalidInput, match="line 2: 'Europe/Bonn' is not a zone"):
        read(tmp_path, text.replace("Berlin", "Bonn"), time="time+Time Zone")


@pytest.mark.parametrize(
    ("header", "time"), [("time", "2024-05-13T08:00Z"), ("time", "1715587200"), ("time_utc", START)]
)
def test_a_time_that_has_its_zone_takes_no_other(tmp_path, header, time):
    assert read(tmp_path, log_at([f"{time},Asia/Tokyo"], f"{header},timezone"))[0].times.tolist() == stamps([START])


@pytest.mark.parametrize("title", ["ts_ms", "moment"])
def test_a_change_is_not_timed_by_when_its_record_was_created(tmp_path, title):
    events = [
        {"order": {"id": 7, "status": status, "created_at": "2024-05-13 08:00"}, title: 1715587200000 + 1000 * second}
        for status, second in [("paid", 60), ("sent", 90), ("new", 0)]
    ]
    log, _ = read(tmp_path, json.dumps(events), "a.json", event="order.status")
    assert (list(log), (log.times - seconds(str(START))).tolist()) == ([["new", "paid", "sent"]], [0, 60, 90])
    only_created = json.dumps([{"order": event["order"]} for event in events])
    assert "never changes within a case" in read(tmp_path, only_created, "a.json", event="order.status")[1].notes[0]


@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_a_parquet_duration_keeps_its_unit(tmp_path, unit):
    times = pa.array([timedelta(hours=8), timedelta(hours=9)], pa.duration(unit))
    content = parquet(tmp_path, {"case": [1, 1], "action": ["a", "b"], "time": times})
    assert read(tmp_path, content, "a.parquet")[0].times.tolist() == [28_800, 32_400]


def test_a_lone_time_is_a_placeholder_after_the_log_but_not_before_it(tmp_path):
    log, _ = read(tmp_path, log_at(["2015-06-30", *(f"2024-05-1{day}" for day in range(6)), "2050-06-30"]))
    assert np.flatnonzero(np.isnan(log.times)).tolist() == [7]


def test_times_are_known_under_any_header(tmp_path):
    for header in "x", "#", "":
        assert read(tmp_path, log_at(["13-05-2024:08.00"], header))[0].times.tolist() == stamps([START])
    with pytest.raises(InvalidInput, match="column 'x': '13-05-2024_08h00' is not a time"):
        read(tmp_path, log_at(["13-05-2024_08h00"], "x"))


def test_an_old_case_and_a_late_event_keep_their_times(tmp_path):
    usual = [f"2012-05-1{day} 08:00:00" for day in range(8)]
    dates = ["2003-06-17", "2003-06-17", *usual, "2019-05-14 13:22:41"]
    assert read(tmp_path, log_at(dates))[0].times.tolist() == stamps(dates)
    shared = log_at(["1858-11-17", *usual[:3], "1858-11-17", *usual[3:], "2050-06-30 23:59:59"])
    assert np.flatnonzero(np.isnan(read(tmp_path, shared)[0].times)).tolist() == [0, 4, 10]


def test_a_null_zone_is_a_blank(tmp_path):
    text = log_at(["2024-05-13 10:00,Asia/Tokyo", "2024-05-13 10:00,NULL"], "time,timezone")
    assert read(tmp_path, text)[0].times.tolist() == stamps(["2024-05-13 01:00", "2024-05-13 10:00"])
