"""Which columns are taken for the time and the case."""

from itertools import permutations

import pyarrow as pa
import pytest

from kinemap.core.errors import InvalidInput
from tests.formats.samples import parquet, read, seconds

DAY = "2024-05-13"


def shuffled(header, a, b, c):
    """The events a, b and c, in an order that only their times can put right."""
    return f"case,activity,{header}\n1,b,{b}\n1,c,{c}\n1,a,{a}\n".replace("@", DAY)


@pytest.mark.parametrize(
    "columns",
    [
        ("Date,Time", "20240513,500", "20240513,231500", "20240514,081000"),
        ("Date,Time", "@,0900", "@,1000", "@,2315"),
        ("Date,Time", "@ 00:00:00,08:00", "@ 00:00:00,09:00", "@ 00:00:00,10:00"),
        ("Date,Time", "@,1899-12-30 22:00:00", "@,1899-12-30 23:00:00", "2024-05-14,1899-12-30 01:00:00"),
        ("Year,Month,Day,Time", "2024,6,30,10:00", "2024,7,1,09:00", "2024,7,1,11:00"),
        ("date,created_at", "@,@ 08:00", "@,@ 09:00", "@,@ 10:00"),
        ("time,time_ms", *(f"@ 08:00:00,1715587200{n}00" for n in "123")),
        ("timestamp,logged", ",@ 08:00", ",@ 09:00", "@ 10:00,@ 10:00"),
        ("created,edited", "@ 07:00,@ 08:00", "@ 07:00,@ 09:00", "@ 07:00,@ 10:00"),
        ("date,start,stop", "@,09:00,09:30", "@,08:00,10:00", "@,23:00,01:00"),
        ("date,from,to", "@,09:00,09:30", "@,08:00,10:00", "@,23:00,01:00"),
        ("started,finished", "@ 08:00,@ 09:00", "@ 07:00,@ 10:00", "@ 11:00,"),
        ("job_start,job_end", "@ 08:00,@ 09:00", "@ 07:00,@ 10:00", "@ 06:00,@ 11:00"),
        ("unix", "1715587200", "1715587300", "1715587400"),
        ("ts", "1715587200000000001", "1715587200000000002", "1715587200000000003"),
        ("Date", "28/06/24", "29/06/24", "30/06/24"),
    ],
    ids=str,
)
def test_the_time_that_orders_the_events_is_found(tmp_path, columns):
    assert list(read(tmp_path, shuffled(*columns))[0]) == [["a", "b", "c"]]


def test_a_date_and_a_bare_time_of_day_are_one_moment(tmp_path):
    log, _ = read(tmp_path, "case,activity,Date,Time\n1,a,20240513,231500\n")
    assert log.times.tolist() == [seconds("2024-05-13 23:15:00")]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        (("Time", "081500", "101500", "231500"), "time of day without a date"),
        (("Month,Date,Time", "Jun,30,22:10:00", "Jul,1,08:00:00", "Jul,2,09:00:00"), "'Date'.*not whole dates"),
        (("Date", "24/06/29", "24/06/30", "24/07/01"), "--time-format year-first"),
        (("Date", "24.06.29", "24.06.30", "24.07.01"), "--time-format year-first"),
        (("time", "@ 10:00:00", "@ 24:00:00", "@ 24:59:00"), "24:59:00' is not a real"),
        (("Quand", "3 février 2024", "4 mars 2024", "3 août 2024"), "column 'Quand'"),
        (("Fecha", "3 de enero de 2024", "4 de marzo de 2024", "3 de mayo de 2024"), "column 'Fecha'"),
        (("Created,Updated", "@,14/Mär/24 8:00", "@,02/Okt/24 8:00", "@,03/Dez/24 8:00"), "column 'Updated'"),
    ],
)
def test_a_time_that_cannot_be_read_is_refused(tmp_path, columns, message):
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path, shuffled(*columns))


@pytest.mark.parametrize(
    "columns",
    [
        ("Updated", "3 days ago", "2 days ago", "yesterday"),
        ("Day", "30", "1", "2"),
        ("ERDAT", "20240513", "20240514", "20240515"),
        ("hhmmss", "080000", "090000", "100000"),
    ],
)
def test_what_may_be_a_time_is_never_dropped_in_silence(tmp_path, columns):
    log, report = read(tmp_path, shuffled(*columns))
    assert log.times is None
    assert f"'{columns[0]}' may hold times" in report.notes[0]


def test_ties_run_as_the_file_does(tmp_path):
    rows = [f"1,{name},{DAY} {hour}:00\n" for name, hour in zip("abcd", (10, 11, 12, 12), strict=True)]
    for written in rows, rows[::-1]:
        assert list(read(tmp_path, "case,activity,time\n" + "".join(written))[0]) == [list("abcd")]
    two_cases = "case,activity,date\n1,a,2024-05-14\n1,b,2024-05-14\n2,c,2024-05-13\n"
    assert list(read(tmp_path, two_cases)[0]) == [["a", "b"], ["c"]]


def test_parquet_keeps_nanoseconds_and_its_bytes_are_text(tmp_path):
    times = pa.array([1715587200 * 10**9 + n for n in (2, 1)], pa.timestamp("ns"))
    content = parquet(tmp_path, {"case": [b"1"] * 2, "activity": ["é".encode(), b"a"], "time": times})
    log, _ = read(tmp_path, content, "a.parquet")
    assert (log.cases, list(log)) == (["1"], [["a", "é"]])


def test_a_weak_case_is_called_a_guess_and_a_rival_is_asked_about(tmp_path):
    assert "'user' is a guess" in read(tmp_path, "user,action\nu,a\nu,b\n")[1].notes[0]
    with pytest.raises(InvalidInput, match="any of 'Customer ID', 'Repair ID'; give --case"):
        read(tmp_path, "Repair ID,action,Customer ID\n1,a,u\n1,b,u\n2,a,u\n2,b,u\n")
    notes = read(tmp_path, "ticket,action,Batch ID\n1,a,x\n1,b,y\n2,b,x\n2,a,y\n")[1].notes
    assert "could also be 'Batch ID'" in notes[0]


def test_bupar(tmp_path):
    rows = ["admit,7,1,start,1", "scan,7,2,start,2", "scan,7,2,complete,3", "admit,7,1,complete,4"]
    text = "\n".join(["handling,patient,handling_id,registration_type,.order", *rows])
    log, _ = read(tmp_path, text, event="handling")
    assert (log.cases, list(log)) == (["7"], [["scan", "admit"]])


def test_a_no_break_space_is_a_space(tmp_path):
    assert read(tmp_path, "Case\xa0ID,Status\n1,In\xa0review\n1,In review\n")[0].vocabulary == ["In review"]


@pytest.mark.parametrize("rows", [1, 150_000])
def test_an_encoding_is_the_same_at_any_size_and_is_reported(tmp_path, rows):
    text = "case,activity\n" + "1,plain\n" * rows
    log, report = read(tmp_path, (text + "1,Geprüft").encode("cp1252"))
    assert log.vocabulary == ["plain", "Geprüft"]
    assert "read as cp1252; --encoding" in report.notes[0]
    log, report = read(tmp_path, (text + "1,受付").encode("shift_jis"), encoding="shift_jis")
    assert (log.vocabulary, report.notes) == (["plain", "受付"], [])


@pytest.mark.parametrize("header", ["case,old status,action,new status", "case,from,action,to"])
def test_a_row_of_old_state_action_and_new_state(tmp_path, header):
    text = f"{header}\n1,New,triage,Open\n1,Open,solve,Done\n"
    assert list(read(tmp_path, text, level="state")[0]) == [["New", "Open", "Done"]]
    assert list(read(tmp_path, text, level="law")[0]) == [["triage", "solve"]]


def test_a_first_action_that_changes_nothing_does_not_open_its_case(tmp_path):
    text = "case,old status,action,new status\n1,New,comment,New\n1,New,triage,Open\n"
    assert list(read(tmp_path, text, level="state")[0]) == [["New", "New", "Open"]]


def test_the_status_of_a_whole_case_is_not_its_history(tmp_path):
    rows = "\n1,New,Done\n1,Done,Done\n2,New,New\n"
    for header in "case:concept:name,concept:name,case:status", "Case ID,Activity,(case) status":
        assert list(read(tmp_path, header + rows, level="state")[0]) == [["New", "Done"], ["New"]]
    assert "'status' never changes" in read(tmp_path, "case,activity,status" + rows, level="state")[1].notes[0]


@pytest.mark.parametrize(("last", "zoned"), [("2024-05-13T09:00:00+02:00", True), ("13 May 2024 7:00", False)])
def test_iso_times_are_read_with_the_other_forms_in_a_later_batch(tmp_path, monkeypatch, last, zoned):
    monkeypatch.setattr("kinemap.formats.text.BLOCK_BYTES", 100)
    text = "case,activity,time\n" + "1,b,2024-05-13 08:00:00\n" * 50 + f"1,a,{last}\n"
    log, report = read(tmp_path, text)
    assert log.times.tolist() == [seconds("2024-05-13 07:00")] + [seconds("2024-05-13 08:00")] * 50
    assert any("only some times have a zone" in note for note in report.notes) == zoned
    with pytest.raises(InvalidInput, match=r"line 53, column 'time': '2024-02-30 08:00:00' is not a real"):
        read(tmp_path, text + "1,c,2024-02-30 08:00:00\n")


@pytest.mark.parametrize(
    ("header", "stamp"),
    [
        ("time,seq", "2024-05-13 08:00:00,{}"),
        ("time,Sequence Number", "13.05.2024,{}"),
        ("time,seq", "2024-05-13,90000000000{}"),
        ("time,seq", "2024-05-13,900000000000000000{}"),
        ("seq", "90000000000{}"),
        ("time,nanos", "1715587200,{}"),
        ("time", "2024-05-13T08:00:00.00000000{}Z"),
        ("time", "171558720000000000{}"),
    ],
)
def test_ties_are_broken_by_a_count_or_by_nanoseconds(tmp_path, header, stamp):
    for order in permutations(range(3)):
        rows = "".join(f"1,{'abc'[step]},{stamp.format(step + 1)}\n" for step in order)
        assert list(read(tmp_path, f"case,action,{header}\n{rows}")[0]) == [["a", "b", "c"]]


@pytest.mark.parametrize(("second", "problem"), [(5, "does not follow the times"), ("x", "is not all numbers")])
def test_a_count_that_breaks_no_ties_is_pointed_out(tmp_path, second, problem):
    rows = zip("abcd", ["08:00", "09:00", "10:00", "10:00"], [9, second, 4, 1], strict=True)
    text = "case,action,time,position\n" + "".join(f"1,{law},2024-05-13 {at},{count}\n" for law, at, count in rows)
    log, report = read(tmp_path, text)
    assert list(log) == [list("abcd")] and f"'position' {problem}" in report.notes[0]
