"""Which column is the case, and what the source says of that choice."""

import pytest

from kinemap.core.errors import InvalidInput
from kinemap.formats.logs.options import LogOptions
from kinemap.formats.logs.read import read_log_and_source
from kinemap.store.products import SOURCE
from tests.formats.samples import read, upload

CLICKS = "time,action\n2024-01-13T10:05:00Z,buy\n2024-01-13T10:00:00Z,search\n2024-01-13T10:09:00Z,pay\n"
REPAIRS = "Customer ID,Repair ID,action,date,time\n" + "".join(
    f"u,{repair},{action},2024-01-13,10:0{minute}\n" for minute, (repair, action) in enumerate(["1a", "1b", "2a", "2b"])
)


def sourced(folder, text, **options):
    return read_log_and_source(upload(folder, text), "log.csv", LogOptions(**options), folder / "cells")


def test_timed_actions_need_no_case(tmp_path):
    log, report = read(tmp_path, CLICKS, level="law")
    assert (list(log), log.cases) == ([["search", "buy", "pay"]], None)
    assert "will find a case for each action" in report.notes[0]
    for text, level in (CLICKS, "state"), (CLICKS, ""), ("action,page\nbuy,x\npay,y\n", "law"):
        with pytest.raises(InvalidInput, match="cannot tell which column holds the case"):
            read(tmp_path, text, level=level)


def test_timed_actions_take_the_likeliest_case_and_the_source_lists_its_rivals(tmp_path):
    log, report, source = sourced(tmp_path, REPAIRS, level="law")
    assert list(log) == [["a", "b"], ["a", "b"]]
    assert "'Repair ID' is a guess, and could also be 'Customer ID'" in report.notes[0]
    SOURCE.write(tmp_path / "source", source)
    source = SOURCE.read(tmp_path / "source")
    assert source.case_guesses == ["Repair ID", "Customer ID"]
    assert source.roles == {"case": ["Repair ID"], "event": ["action"], "time": ["date", "time"]}


def test_a_case_that_is_sure_or_given_is_no_guess(tmp_path):
    assert sourced(tmp_path, "user,action\nu,a\nu,b\n")[2].case_guesses == ["user"]
    assert not sourced(tmp_path, "user,action\nu,a\nu,b\n", case="user")[2].case_guesses
    assert not sourced(tmp_path, "case,action\nu,a\nu,b\n")[2].case_guesses
