"""What the report says of two logs of the same cases. All of it is in the HTML, so no browser is needed."""

import re
import shlex

import pytest
from lxml import html

from kinemap.client.runs import result_of
from kinemap.report.questions import align_again
from kinemap.report.words import signed
from kinemap.v1.alignment_pb2 import AlignResult
from tests.processes import ROOT
from tests.updating.exports import Exports, tickets


@pytest.fixture(scope="module")
def linked(client):
    return client.align(ROOT / "examples/statuses.csv", ROOT / "examples/audit.csv")


@pytest.fixture
def page(kinemap, linked, tmp_path):
    def written(*flags):
        assert kinemap("report", linked.id, "--out", tmp_path / "r.html", *flags).code == 0
        return html.fromstring((tmp_path / "r.html").read_text("utf-8"))

    return written


def text(node):
    return " ".join(" ".join(node.itertext()).split())


def test_it_gives_the_links_and_the_clock_but_no_id_or_time(page, client, linked):
    root, result = page(), result_of(linked, AlignResult)
    assert f"{result.linked_cases} of {result.state_cases}" in text(root.get_element_by_id("linked"))
    assert f"{result.confident_links} surely" in text(root.get_element_by_id("linked"))
    assert "2 h ahead" in text(root.get_element_by_id("clock"))
    assert f"Automatic changes {result.automatic_changes}" in text(root.get_element_by_id("automatic"))
    assert re.fullmatch(
        r"All \d+ rows are settled .* 4% of the actions have no known state.*", text(root.get_element_by_id("doubt"))
    )
    assert "The verdict's number of rows leaves it out." in text(root.get_element_by_id("laws"))
    held = "".join(html.tostring(node, encoding="unicode") for node in root.xpath("//header|//main|//*[@id='data']"))
    logs = [client.log(linked.inputs[field]) for field in ("states", "laws")]
    assert not {case for log in logs for case in log.cases if not case.isdigit()} & set(re.findall(r"[\w-]+", held))
    assert not re.search(r"\d{4}-\d\d-\d\d|\b1[5-9]\d{8}\b", held)


def test_it_names_the_files_and_the_columns_that_were_read(page):
    said = text(page().get_element_by_id("logs")).replace(" ,", ",")
    assert "statuses.csv : 3,987 events in 576 cases. Columns: case from ticket, event from status, time" in said
    assert "Law log audit.csv : 4,199 events in 574 cases." in said


def test_cases_are_drawn_with_each_change_beside_its_cause(page, client, linked):
    figures = {text(figure.find(".//h4")): figure for figure in page("--cases").get_element_by_id("cases")}
    assert {"A typical case", "A case with an automatic change"} <= set(figures)
    assert figures["A case with an automatic change"].find_class("automatic")[0].text == "automatic"
    typical = figures["A typical case"]
    case = text(typical.find_class("heads")[0]).rpartition("States of ")[2]
    caused = [row for row in client.explain(linked, case).link.rows if row.law and row.state]
    drawn = [
        [text(step.find_class(part)[0]) for part in ("action", "cause", "change")]
        for step in typical.find_class("joined")
    ]
    assert len(drawn) == len(caused) > 2
    for (action, lag, change), row in zip(drawn, caused, strict=True):
        assert action == f"{row.law} {row.law_time.ToDatetime():%Y-%m-%d %H:%M:%S}"
        assert (lag, change) == (signed(row.lag), f"{row.state} {row.state_time.ToDatetime():%Y-%m-%d %H:%M:%S}")


def test_a_named_case_is_drawn_and_a_refusal_names_the_cause(page, kinemap, linked, alignment, tmp_path):
    assert [text(title) for title in page("--case", "T-1002").xpath("//*[@id='cases']//h4")] == ["Case T-1002"]
    for run, flags, words in (linked, ["--case", "T-0"], "'T-0'"), (alignment, ["--cases"], "linked no cases"):
        refused = kinemap("report", run.id, "--out", tmp_path / "refused.html", *flags)
        assert (refused.code, words in refused.err) == (1, True)
    assert not (tmp_path / "refused.html").exists()


@pytest.mark.parametrize(("column", "prefix"), [("reference", "T-"), ("created", "2024-")])
def test_ids_or_times_read_as_the_event_stay_off_the_page(kinemap, client, tmp_path, column, prefix):
    rows = [f"T-{case},T-{case},2024-01-{day:02} 10:{case:02}" for case in range(30) for day in (1, 2)]
    (tmp_path / "states.csv").write_text("\n".join(["case,reference,created", *rows]))
    states = client.import_log(tmp_path / "states.csv", level="state", event=column)
    run = client.align(states, [["open", "close"]] * 30)
    assert kinemap("report", run.id, "--out", tmp_path / "r.html").code == 0
    root = html.fromstring((tmp_path / "r.html").read_text("utf-8"))
    assert f"read from the column {column}" in text(root.get_element_by_id("reason"))
    assert not re.search(rf"{prefix}\d", "".join(map(text, root.xpath("//header|//main|//*[@id='data']"))))


def test_a_table_whose_name_starts_with_a_dash_is_not_taken_for_a_flag(kinemap, client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    steps = "open,New", "assign,Assigned", "close,Closed"
    rows = [f"{case},{step}" for case in range(30) for step in steps[: 2 + case % 2]]
    (tmp_path / "-x.csv").write_text("\n".join(["case,action,status", *rows]))
    run = client.get_run(kinemap("align", "./-x.csv", "--json").json["id"])
    _, *arguments = shlex.split(align_again(client, run))
    (tmp_path / "answers.csv").write_text("law,from,to,known\nclose,Assigned,Closed,certain\n")
    assert kinemap(*arguments, "--json").json["linked_cases"] == 30


def test_an_updated_alignment_has_a_report_whose_answers_keep_the_later_rows(kinemap, client, tmp_path, name):
    exports, logs = Exports(tmp_path), tickets(150, days=20)
    client.align(*exports.of(logs, (0, 15)), ignore=["truth", "ref"], name=name)
    run = client.update(name, *exports.of(logs, (15, 99)))
    assert kinemap("report", name, "--out", tmp_path / "r.html", "--cases").code == 0
    root, merged = html.fromstring((tmp_path / "r.html").read_text("utf-8")), client.cases_frame(run).query("merged")
    assert f"{merged['state_case'].nunique()} of 150" in text(root.get_element_by_id("linked"))
    assert "export1.csv and its later exports. Columns: case from case" in text(root.get_element_by_id("logs"))
    assert len(root.get_element_by_id("cases"))
    assert align_again(client, run) == f"kinemap update {name} --known answers.csv"


def test_ids_read_as_the_event_stay_off_the_page_of_an_update(kinemap, client, tmp_path, name):
    exports, (statuses, actions) = Exports(tmp_path), tickets(60, days=20)
    logs = (
        [row | {"status": f"id-{row['case']}"} for row in statuses],
        [row | {"case": row["truth"]} for row in actions],
    )
    client.align(*exports.of(logs, (0, 15)), ignore=["truth", "ref"], method="linking", name=name)
    client.update(name, *exports.of(logs, (15, 99)), refit=True)
    assert kinemap("report", name, "--out", tmp_path / "r.html").code == 0
    assert "id-T-" not in (tmp_path / "r.html").read_text("utf-8")
