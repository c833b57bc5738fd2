"""The flags on how to read a file, and what is said of it, from the command line to the worker."""

from tests.formats.exports import HISTORIES


def test_an_import_of_actions_with_no_cases_says_what_becomes_of_them(kinemap, tmp_path):
    (path := tmp_path / "a.csv").write_text("time,action\n2024-01-01 10:00,open\n2024-01-01 11:00,open\n")
    said = kinemap("import", "log", path, "--level", "law")
    assert said.out.endswith(": 2 events with no cases, 1 distinct token\n")
    assert "`align` will find a case for each action" in said.err


def test_each_file_has_its_own_rows_encoding_and_gap(kinemap, tmp_path):
    text = HISTORIES["salesforce-custom.csv"].replace("Status__c", "Этап")
    (states := tmp_path / "a.csv").write_text(text, "cp1251")
    (laws := tmp_path / "b.csv").write_text(text, "utf-8")
    flags = "--encoding", "cp1251", "--encoding", "", "--gap", "", "--gap", "3600", "--where", "Field=Этап"
    flags += "--method", "matching"  # the quickest; only the reading matters here
    said = " ".join(kinemap("align", states, laws, *flags, "--where", "law:ParentId=a02").err.split())
    assert "a.csv: 2 sequences, 6 events" in said
    assert "b.csv: 2 sequences, 2 events" in said


def test_one_field_history_holds_both_logs(kinemap, tmp_path, name):
    (history := tmp_path / "jira.json").write_text(HISTORIES["jira-search.json"])
    assert kinemap("align", history, "--name", name).code == 0
    kinemap("export", "dictionary", name, "--out", tmp_path / "rows.csv")
    laws = {row.split(",")[0] for row in (tmp_path / "rows.csv").read_text().splitlines()[1:]}
    assert laws - {""} == {"assignee", "priority"}


def test_training_on_sequences_of_one_token_warns(kinemap, client, name):
    client.import_log([["a"], ["b"], ["c"]], name=name)
    assert "Every sequence has one token" in kinemap("train", name).err
