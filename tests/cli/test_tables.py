"""Printed tables."""

import sys

import pytest

from kinemap.cli.output import print_table

COLUMNS, ROWS = ["state", "stays"], [["処理中", 1200], ["e\u0301tape", None], ["a state with a long name", 0.5]]


def test_columns_line_up_in_a_terminal_s_cells(capsys):
    print_table(COLUMNS, ROWS[:2])
    lines = capsys.readouterr().out.splitlines()
    assert lines == [" state    stays ", "─" * 16, " 処理中   1,200 ", " e\u0301tape        - "]


@pytest.mark.parametrize("is_terminal", [False, True])
def test_only_a_narrow_terminal_gets_folded_cells(capsys, monkeypatch, is_terminal):
    monkeypatch.setenv("COLUMNS", "24")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: is_terminal)
    print_table(COLUMNS, ROWS)
    lines = capsys.readouterr().out.splitlines()
    assert (len(lines[1]) <= 24) == is_terminal
    assert set(ROWS[2][0].split()) <= set(" ".join(lines).split())
