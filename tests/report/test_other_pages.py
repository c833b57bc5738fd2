"""The report on a knowledge base, and on a dictionary with automatic changes, in a browser."""

import csv

import numpy as np

from kinemap.core.durations import spoken
from kinemap.formats.pairs import read_known
from kinemap.v1.reasoning_pb2 import Ensemble
from tests.alignment.automatic import planted_alignment
from tests.processes import ROOT
from tests.report.awkward import CLOSER, SCRIPT


def test_a_knowledge_base_shows_rules_and_clouds(view, kinemap, client, alignment, monkeypatch):
    rule = f'forall y: not transition("{CLOSER}", y)'
    base = client.kb.create(statements=[rule], from_alignment=alignment, ensemble=Ensemble(members=2, epochs=30))
    assert "No term is vaguer than the rest" in kinemap("kb", "clouds", base.id).out  # two models cannot show it
    assert client.kb.vague_terms(base) == []
    both = type(client.kb).clouds_and_vague_terms
    monkeypatch.setattr(type(client.kb), both.__name__, lambda *given, **named: (both(*given, **named)[0], [SCRIPT]))
    report = view(base)

    assert report.texts(".verdict strong") == ["Verified"]
    assert len(report.rows("#members")) == 2
    assert set(report.texts("#members th.number")) == {"Mean distortion", "Largest distortion", "Corrections"}
    assert {"Distortion", "Corrections"} <= set(report.texts(".terms dt"))
    rows = report.rows("#statements")
    assert [row[1] for row in rows[:3]] == ["overruled"] * 3
    assert all(rule in row[5] for row in rows[:3])
    assert [rule, "holds", "2 of 2 models"] in [row[:3] for row in rows]

    clouds = client.kb.clouds(base)
    assert report.rows("#vagueness") == [[term, f"{vagueness:.3f}"] for term, vagueness, _ in clouds if term == SCRIPT]
    report.page.locator("#vagueness td button", has_text=SCRIPT).click()
    assert report.labels("#clouds")[0] == SCRIPT
    singled = report.plot("#clouds").evaluate("plot => plot.data[4].x")
    [cloud] = [cloud for cloud in clouds if cloud.term == SCRIPT]
    np.testing.assert_allclose(singled, cloud.points[:, 0], atol=1e-4)
    report.back()
    assert report.plot("#clouds").evaluate("plot => plot.data[4].x") == []
    assert report.download("#clouds", "png").startswith(b"\x89PNG")
    assert report.faults == []


def test_a_change_with_no_law_is_labelled_automatic(view, client, tmp_path):
    with planted_alignment(client) as run:
        report = view(run)
        client.export_dictionary(run, tmp_path / "rows.csv")
    rows = report.rows("#dictionary")
    assert ["automatic", "Solved", "Closed", "30", "1.000", "–", "–", "3 d"] in rows
    assert ["close", "Solved", "Closed", "10", "0.800", "-0.5 s", "0.2 s", "3 d"] in rows
    assert {row[0]: row[2] for row in rows if row[1] == "–"} == {"solve": "unknown", "drop": "unmatched"}
    assert report.texts("#machine .label [font-style=italic]") == ["automatic"] * 2
    assert report.page.locator("#machine .edge path[stroke-dasharray='1,5']").count() == 2
    assert report.texts("#unmatched button") == ["drop"]
    assert "close? · -0.5 s" in report.texts("#machine .label text")
    files = report.download("#dictionary", "csv"), (tmp_path / "rows.csv").read_bytes()
    saved, exported = ([row[:3] + row[-1:] for row in csv.reader(file.decode().splitlines())] for file in files)
    assert saved == exported
    assert {row[-1] for row in saved[1:]} == {"", "automatic", "automatic start", "unknown", "unmatched"}
    assert not [
        row for row in read_known(tmp_path / "rows.csv", "rows.csv") if row.law is None
    ]  # no remark is an answer
    report.page.fill("#state", "Automatic")
    assert report.texts("#machine .label text") == ["automatic"] * 2
    for word, laws in ("start", ["automatic"]), ("UNMATCHED", ["drop"]), ("automatic closed", ["automatic"]):
        report.page.fill("#dictionary input", word)
        assert [row[0] for row in report.rows("#dictionary")] == laws
    report.page.fill("#token", "Closed")
    assert "automatic: Solved → Closed" in report.text("#chosen")
    assert report.faults == []


def test_states_are_coloured_by_the_median_of_waits(view, client):
    run = client.align(ROOT / "examples/statuses.csv", ROOT / "examples/audit.csv")
    report = view(run)
    report.page.select_option("#machine [name=colour]", "dwell")
    read = """nodes => nodes.map(node => [[...node.querySelectorAll("text")].map(text => text.textContent),
        node.querySelector("path").getAttribute("fill")])"""
    nodes = report.page.locator("#machine [id^=state].node").evaluate_all(read)
    stays = {lines[0]: (lines[1:], int(fill[3:5], 16) if fill != "white" else None) for lines, fill in nodes}
    medians = {wait.state: wait.median for wait in client.waits(run).states if wait.HasField("median")}
    assert all(spoken(median) in stays[state][0] for state, median in medians.items())
    assert [state for state, (_, green) in stays.items() if green is None] == ["Archived"]
    assert stays["Triaged"][1] < stays["Assigned"][1] < stays["Resolved"][1]  # the longer, the redder
    waits = report.page.locator("#waits table").first
    assert waits.locator("th:not(.number)").all_inner_texts() == ["State"]
    assert waits.locator("tbody tr").first.locator("td:not(.number)").count() == 1
    saved = report.download("#case-map", "svg").decode()
    assert all(words in saved for words in ("how they ended", "Verdict: reliable", "ended in Archived", "<circle"))
    assert report.faults == []
