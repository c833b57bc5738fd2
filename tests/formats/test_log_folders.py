"""Several exports of one log."""

from collections import Counter

import numpy as np
import pandas
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kinemap.core.errors import InvalidInput
from kinemap.formats.logs.options import LogOptions
from kinemap.formats.logs.read import read_exports, read_log
from kinemap.formats.table.overlap import there_already

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "arrow": lambda frame, path: frame.reset_index(drop=True).to_feather(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
}


def history():
    """Six cases, whose events come in pairs of one time."""
    rng, rows = np.random.default_rng(0), np.arange(120)
    times = pandas.Timestamp("2024-01-01") + pandas.to_timedelta(rows // 2 * 7, "h")
    frame = pandas.DataFrame({"case": rows // 2 % 6, "status": rng.choice(list("ABC"), 120), "time": times})
    return frame.assign(cost=rows // 2 % 5 / 2, paid=rows // 2 % 7 > 2, due=times + pandas.Timedelta("1D"))


def read(folder, files, **options):
    for name, content in files.items():
        if isinstance(content, str):
            (folder / name).write_text(content)
        else:
            WRITERS[name.partition(".")[2]](content, folder / name)
    return read_exports([(folder / name, name) for name in files], "exports", LogOptions(**options), folder / "cells")


def by_case(log):
    return dict(zip(log.cases, log, strict=True))


def truth(frame):
    return {str(case): list(rows["status"]) for case, rows in frame.groupby("case")}


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3))))
def test_a_row_counts_as_often_as_any_one_export_holds_it(rows):
    keys, exports = np.array(rows, int).reshape(-1, 2).T
    kept, union = ~there_already(keys, exports), Counter()
    for export in range(4):
        own = Counter(keys[exports == export])
        assert Counter(keys[kept & (exports == export)]) == own - union
        union |= own


@pytest.mark.parametrize("format", WRITERS)
def test_overlapping_exports_in_any_format_and_column_order_are_the_whole(tmp_path, format):
    whole = history()
    later = whole[40:][whole.columns[::-1]].rename(columns=str.title).assign(added="x")
    log, report, source = read(tmp_path, {f"a.{format}": later, "b.csv": whole[:81], "c.csv": whole[:0], "d.csv": ""})
    assert by_case(log) == truth(whole)
    assert report.skipped == {"rows that another file has too": 41, "files with no rows": 2}
    assert len(source.columns) == 7


def test_each_export_may_run_newest_first(tmp_path):
    whole = history()
    log, _, _ = read(tmp_path, {"a.csv": whole[70:][::-1], "b.csv": whole[:50][::-1], "c.csv": whole[40:80]})
    assert by_case(log) == truth(whole)


def test_what_changes_between_exports_does_not_make_a_row_new(tmp_path):
    whole = history()
    first, second = whole[:80].assign(owner="ann", n=range(80)), whole[40:].assign(owner="bob", n=range(80))
    assert by_case(read(tmp_path, {"a.csv": first, "b.csv": second})[0]) == truth(whole)
    whole["ref"] = [f"r{row}" for row in range(120)]
    edited = {"a.csv": whole[:80], "b.csv": whole[40:].assign(cost=whole["cost"] + 1)}
    assert by_case(read(tmp_path, edited)[0]) == truth(whole)


def test_rows_that_differ_in_a_column_of_their_own_all_count(tmp_path):
    files = {f"{host}.csv": f"time,action,host\n2024-01-01 10:00:00,get,{host}\n" for host in "ab"}
    log, report, _ = read(tmp_path, files, level="law")
    assert list(log) == [["get", "get"]]
    assert "differ in 'host'" in report.notes[-1]


def test_without_times_only_exports_that_hold_cases_from_their_start_overlap(tmp_path):
    first = "case,status\n1,A\n1,B\n"
    assert list(read(tmp_path, {"a.csv": first, "b.csv": first + "1,A\n"})[0]) == [list("ABA")]
    assert list(read(tmp_path, {"a.csv": first, "b.csv": "case,status\n1,C\n1,B\n"})[0]) == [list("ABCB")]


def test_sequences_and_nameless_traces_are_never_merged(tmp_path):
    assert list(read(tmp_path, dict.fromkeys(["a.jsonl", "b.jsonl"], '["A", "B"]\n'))[0]) == [["A", "B"]] * 2
    trace = '<log><trace><event><string key="concept:name" value="A"/></event></trace></log>'
    assert list(read(tmp_path, dict.fromkeys(["a.xes", "b.xes"], trace))[0]) == [["A"]] * 2


@pytest.mark.parametrize(
    ("texts", "indices"),
    [
        (["B", "A", "C"], [0, 1, 0, 2, 1]),
        (["A", "C", "B"], [2, 0, 2, 1, 0]),
        (["B", "A", "unused", "C"], [0, 1, 0, 3, 1]),
        (["B", "A", "B", "C"], [0, 1, 2, 3, 1]),
    ],
)
def test_an_arrow_dictionary_gives_each_token_once_in_the_order_of_the_rows(tmp_path, texts, indices):
    table = pa.table({"case": ["1"] * 5, "status": pa.DictionaryArray.from_arrays(pa.array(indices, pa.int8()), texts)})
    with pa.ipc.new_stream(str(path := tmp_path / "a.arrow"), table.schema) as writer:
        writer.write(table)
    log = read_log(path, "a.arrow")[0]
    assert (list(log), log.vocabulary) == ([list("BABCA")], list("BAC"))


def test_a_damaged_arrow_file_is_refused(tmp_path):
    table, path = pa.table({"case": ["1", "1", "1"], "status": ["A" * 77, "B", "C"]}), tmp_path / "a.arrow"
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write(table)
    whole = path.read_bytes()
    assert list(read_log(path, "a.arrow")[0]) == [["A" * 77, "B", "C"]]
    for damaged in whole[:-40], whole.replace(np.int32([77, 78]).tobytes(), np.int32([77, 2**30]).tobytes()):
        path.write_bytes(damaged)
        with pytest.raises(InvalidInput, match="not a readable Arrow file"):
            read_log(path, "a.arrow")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("b.csv", "time,status,case\n2024-01-01,A,1\nsoon,B,1\n", "b.csv, line 3, column 'time'"),
        ("b.csv", "time,status,case\n2024-01-01,A,1\n2024-01-01,A,B,1\n", "b.csv, line 3: 4 cells under a header of 3"),
        ("b.csv", "case,time\n1,2024-01-01\n", "b.csv has no column 'status'"),
        ("notes.txt", "exported by hand\n", "a.csv is a table, and notes.txt is not"),
    ],
)
def test_a_refusal_names_the_file(tmp_path, name, content, message):
    with pytest.raises(InvalidInput, match=message):
        read(tmp_path, {"a.csv": history(), name: content})


@pytest.mark.parametrize("other", [lambda seconds: seconds, lambda seconds: seconds / 86_400 + 25_569])
@pytest.mark.parametrize("cut", [30, 90])
def test_files_whose_times_have_different_units_are_refused(tmp_path, other, cut):
    whole = history()[["case", "status"]].assign(time=1_704_067_200 + 3600 * np.arange(120))
    first, second = whole[:cut].assign(time=other(whole["time"])), whole[cut:].assign(time=whole["time"] * 1000)
    with pytest.raises(InvalidInput, match=r"\.csv, line 2, column 'time'"):
        read(tmp_path, {"a.csv": first, "b.csv": second})


def test_a_period_that_two_files_share_counts_once_though_a_column_was_respelled(tmp_path):
    whole = history()[::2]
    late = whole[20:21].assign(cost=99)  # another event, at the time of one that both have
    later = pandas.concat([late, whole[10:]]).assign(due=lambda rows: rows["due"].dt.strftime("%d %b %Y"))
    log, report, _ = read(tmp_path, {"a.csv": whole[:40], "b.csv": later}, time="time")
    assert len(log.tokens) == len(whole) + 1
    assert "though they differ in 'due'" in " ".join(report.notes)


@pytest.mark.parametrize("repeats", [1, 2, 20])
def test_events_that_were_dealt_out_among_files_all_count(tmp_path, repeats):
    rng = np.random.default_rng(0)
    whole = pandas.concat([history()[::2]] * repeats).sort_values("time").assign(amount=rng.random(60 * repeats))
    is_first = rng.random(len(whole)) < 0.5
    assert len(read(tmp_path, {"a.csv": whole[is_first], "b.csv": whole[~is_first]})[0].tokens) == len(whole)
