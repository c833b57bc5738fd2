"""The commands of the main job, as a newcomer types them."""

import json
import re
import shlex

import pytest
import typer

from kinemap import __version__
from kinemap.cli.commands import app
from kinemap.world.tickets import WORKFLOW
from tests import planted


@pytest.fixture
def logs(tmp_path):
    states = planted.write_csv(tmp_path / "states.csv", "status", planted.state_log())
    return states, planted.write_csv(tmp_path / "actions.csv", "action", planted.law_log())


def test_align_reports_and_its_suggestions_work(kinemap, logs, name, tmp_path, monkeypatch):
    printed = kinemap("align", *logs, "--name", name)
    assert "600 sequences" in printed.err
    assert "Verdict: reliable" in printed.out
    assert re.search(r"assign +New +Assigned", printed.out)

    monkeypatch.chdir(tmp_path)
    suggestions = re.findall(r"^  kinemap (.*)", printed.out, re.MULTILINE)
    assert len(suggestions) >= 3
    assert [kinemap(*shlex.split(suggestion)).code for suggestion in suggestions] == [0] * len(suggestions)

    kinemap("export", "dictionary", name, "--out", "rows.jsonl")
    rows = map(json.loads, (tmp_path / "rows.jsonl").read_text().splitlines())
    assert {(row["law"], row["from"], row["to"]) for row in rows if row["confidence"] > 0.9} == planted.TRUTH
    for what in "vectors", "dictionary":  # an unknown format is refused by the name that was given
        assert "'mine.pdf'" in kinemap("export", what, name, "--out", "mine.pdf").err


def test_each_log_can_have_its_own_columns_or_be_imported_already(kinemap, tmp_path, name):
    states = planted.write_csv(tmp_path / "a.csv", "where", planted.state_log())
    laws = planted.write_csv(tmp_path / "b.csv", "what", planted.law_log())
    assert kinemap("align", states, laws, "--event", "where", "--event", "what", "--json").json["verdict"] == "reliable"
    kinemap("import", "log", states, "--name", name, "--event", "where")
    assert kinemap("align", name, laws, "--event", "what", "--json").json["verdict"] == "reliable"
    kinemap("import", "log", laws, "--name", f"{name}-laws", "--event", "what")
    assert "were not used" in kinemap("align", name, f"{name}-laws", "--time", "none").err


def test_a_worse_alignment_says_that_it_did_not_take_the_name(kinemap, client, logs, name):
    good = kinemap("align", *logs, "--name", name, "--json").json
    too_few = client.import_log(planted.law_log()[:2])
    worse = kinemap("align", logs[0], too_few.id, "--name", name, "--method", "matching", "--json")
    assert "--force" in worse.err
    assert kinemap("runs", "get", name, "--json").json["id"] == good["id"] != worse.json["id"]
    listed = kinemap("runs", "list", "--name", name, "--json").json["runs"]
    assert [(run["holds_name"], run["state"]) for run in listed] == [(False, "succeeded"), (True, "succeeded")]
    assert f"({name})" in kinemap("runs", "list").out
    assert good["id"] in kinemap("runs", "delete", name, "--json").json["deleted"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["align", "missing.csv", "missing.csv"], "no file 'missing.csv'"),
        (["align", "a", "b", "--event", "x", "--event", "y", "--event", "z"], "once for all logs, twice"),
        (["import", "log", "missing/*.csv"], "no file matches"),
        (["import", "log", "~$states.xlsx"], "cannot read ~$states.xlsx"),
        (["align", "~$states.xlsx", "b"], "no file '~$states.xlsx'"),
        (["runs", "get", "\x1b[2J"], r"no run '\x1b[2J'"),
        (["runs", "list", "--state", "sleepy"], "choose from waiting"),
        (["train", "log", "--dimensions", "99999999999"], "out of range"),
        (["serve", "everything"], "choose from world"),
        (["serve", "--listen", "50051"], "HOST:PORT"),
        (["backup", "home.zip"], "unset KINEMAP_SERVER"),
    ],
)
def test_a_refusal_is_one_message_on_standard_error(kinemap, arguments, words):
    printed = kinemap(*arguments, "--json")
    assert (printed.code, printed.out) == (1, "")
    assert words in printed.err
    assert "\x1b" not in printed.err


def test_the_demo_joins_its_logs_and_recovers_the_workflow(kinemap, client):
    printed = (done := kinemap("demo")).out
    assert "means little" not in done.err
    assert re.search(r"linked 1,9\d\d of 1,9\d\d cases with confidence.*\n.*its clock is 2 h ahead", printed)
    assert re.search(r"explain demo (.*\n)+.* Waiting +ask_customer .*\n.* Closed +- ", printed)
    assert re.search(r"between demo Assigned Closed.*\n.*\n.*\n *close ", printed)
    assert re.search(
        r"similar demo (.*\n)+.*last action ask_customer(.*\n)+.*forecast demo (.*\n)+.* reply \d+%", printed
    )
    rows = {(row.law, row.source, row.target) for row in client.dictionary("demo", min_confidence=0.9)}
    steps = {("" if law == "time_out" else law, source, target) for source, law, target, _ in WORKFLOW}
    assert rows == steps | {("open", "", "New")}
    merged = client.events_frame("demo")  # its logs have no table behind them, like those of the first release
    assert list(merged)[-1] == "log"
    assert merged["law"].count() == len(client.log(client.get_run("demo").inputs["laws"]).tokens)


def test_every_command_takes_json_and_shows_examples(kinemap):
    def commands(group, words):
        for word, command in group.commands.items():
            yield from commands(command, [*words, word]) if hasattr(command, "commands") else [[*words, word]]

    overview = kinemap("--help")
    assert overview.code == 0
    assert "..." not in overview.out.partition("Commands:")[2]  # no summary is cut short
    found = list(commands(typer.main.get_command(app), []))
    assert len(found) > 30
    for words in found:
        text = kinemap(*words, "--help").out
        assert "--json" in text, words
        assert f"kinemap {' '.join(words)}" in text.partition("Examples:")[2], words


def test_negative_numbers_are_tokens_wherever_they_stand(kinemap, client, name):
    client.align([["-100", "-.5", "-k", "end"]] * 30, [["-1", "up", "down"]] * 30, name=name)
    assert kinemap("between", name, "-100", "-k", "1", "-.5", "--json").json["results"][0]["token"] == "-1"
    assert kinemap("between", name, "--json", "--", "-.5", "-k").json["results"][0]["token"] == "up"
    assert "not -1" in kinemap("nearest", name, "-100", "-k", "-1").err
    assert "requires an argument" in kinemap("nearest", name, "-100", "-k").err
    assert "No such option" in kinemap("nearest", name, "--jsno").err


def test_a_refusal_says_how_to_give_the_flag_that_it_suggests(kinemap, logs, tmp_path):
    odd = planted.write_csv(tmp_path / "odd.csv", "what", planted.law_log())
    assert "--event '' --event" in kinemap("align", logs[0], odd).err
    assert kinemap("align", logs[0], odd, "--event", "", "--event", "what", "--json").json["verdict"] == "reliable"
    assert "For --format, read the file with `kinemap import`" in kinemap("map", odd, odd, "--logs").err
    assert "kinemap import" not in kinemap("import", "log", odd).err


def test_files_in_the_wrong_order_are_pointed_out(kinemap, logs):
    assert "'status' was read as laws" in kinemap("import", "log", logs[0], "--level", "law").err
    assert "'action' was read as states" in kinemap("import", "log", logs[1], "--level", "state").err
    assert "was read as" not in kinemap("import", "log", logs[0], "--level", "state").err


def test_the_version_is_printed(kinemap):
    assert kinemap("--version").out == f"kinemap {__version__}\n"
