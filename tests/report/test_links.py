"""The report on three logs with planted links, in a browser, beside the exports."""

import random

import pytest

from kinemap.client.runs import result_of
from kinemap.report.words import compared
from kinemap.v1.alignment_pb2 import AlignResult
from kinemap.v1.linking_pb2 import KnownLink
from tests.alignment.test_separate_systems import DAY, audit, bugs, statuses, written

BUGS = bugs(200, days=60)
TWINS, CHATTY = BUGS[:2], BUGS[2]
TWINS[1] |= {name: TWINS[0][name] for name in ("opened", "fixed", "site")}
NOTES = 600  # more than the rows that a reply holds


@pytest.fixture(scope="module")
def run(client, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("links"), random.Random(0)
    actions = audit(BUGS, office=lambda bug: f"office {chr(97 + bug['site'])}")
    first = actions[4]
    actions += [first | {"at": first["at"] + 60 + i, "action": "note"} for i in range(NOTES)]
    commits = [
        {"at": bug["fixed"] - rng.uniform(10, DAY), "action": "commit", "message": f"mend {bug['case']} at last"}
        for bug in BUGS[2:150]
    ]
    files = [
        statuses(folder, BUGS, dates=True, site=lambda bug: f"town {chr(80 - bug['site'])}"),
        written(folder / "audit.csv", actions, dates=True),
        written(folder / "commits.csv", commits),
    ]
    return client.align(*files, ignore=["truth"])


@pytest.fixture(scope="module")
def report(view, run):
    return view(run, cases=[TWINS[0]["case"], CHATTY["case"]])


def weights(part):
    return list(zip(part.locator("dt").all_inner_texts(), part.locator("dd.number").all_inner_texts(), strict=True))


def test_each_log_has_its_relation_and_the_comparisons_that_carried_it(report, client, run):
    merged = client.cases_frame(run).query("merged")
    cards = report.page.locator("#relations .card").all()
    for card, log in zip(cards, result_of(run, AlignResult).linked_logs, strict=True):
        sure = merged.query("log == @log.name and confidence >= 0.9")
        assert card.locator("h4").inner_text().startswith(log.name)
        assert f": {sure['law_case'].nunique()} of its" in card.locator("h4").inner_text()
        assert weights(card) == [(compared(one), f"{one.weight:+z.1f}") for one in log.comparisons]
    assert "site with office" in dict(weights(cards[0]))
    assert weights(cards[1])[0][0] == "case in message"


def test_the_value_table_is_the_export(report, client, run):
    exported = client.values_frame(run)
    report.page.fill("#values input", "town P")
    best = exported.query("state_value == 'town P'").nlargest(1, "cases").iloc[0]
    assert report.rows("#values")[0][:5] == ["audit.csv", "site", "town P", "office", "office a"]
    assert report.rows("#values")[0][-1] == f"{best['share']:.3f}"
    assert f"{len(exported)} pairs of values" in report.text("#value-tables")


def test_a_link_in_doubt_is_drawn_beside_its_rival(report, client, run):
    figure = report.page.locator("#cases figure").first
    assert f"Case '{TWINS[1]['case']}' of the state log competes for" in figure.locator("figcaption").inner_text()
    assert figure.locator(".rival .joined").count() == 2
    own, unit, _, confidence = figure.locator(".weighed h5").inner_text().replace(" with ", " ").split()
    exported = client.cases_frame(run).set_index(["state_case", "law_case"])["confidence"]
    assert confidence == f"{exported[own, unit]:.3f}"


def test_a_long_case_is_folded_and_shows_all_its_partners_and_their_weights(report, kinemap, client, run):
    figure, units = report.page.locator("#cases figure").nth(1), client.explain(run, CHATTY["case"]).units
    partners = " and ".join(unit.law_case for unit in units)
    assert len(units) == 2 and f"Actions of {partners}" in figure.locator(".heads").first.inner_text()
    assert figure.locator(".timelines").first.locator(".change button").all_inner_texts() == ["Open", "Fixed"]
    assert f"note ({NOTES})" in figure.locator(".folded").first.inner_text()
    for drawn, unit in zip(figure.locator(".weighed").all(), units, strict=False):
        assert weights(drawn) == [(compared(one), f"{one.weight:+z.1f}") for one in unit.weights]
    widths = [bar.bounding_box()["width"] for bar in figure.locator(".weighed i").all()]
    sizes = [abs(one.weight) for unit in units for one in unit.weights]
    assert widths[: len(sizes)] == pytest.approx([size * widths[0] / sizes[0] for size in sizes], abs=2)
    printed = kinemap("explain", run.id, CHATTY["case"]).out
    assert f"{CHATTY['case']} beside {partners}" in printed and "Fixed" in printed
    assert report.faults == []


def test_an_answer_about_a_link_is_downloaded_and_only_then_do_pages_hold_ids(report, kinemap, client, run, tmp_path):
    case = TWINS[0]["case"]
    question = report.page.locator(".question", has_text=case).first
    unit = question.locator("h4").inner_text().split("'")[1]
    question.locator("li", has_text=case).locator("select").select_option("yes")
    (sheet := tmp_path / "answers.csv").write_bytes(report.download("#questions", "csv", "answers.csv"))
    again = client.align(run.inputs["states"], run.inputs["laws"], ignore=["truth"], known=sheet)
    assert client.answers(again) == [KnownLink(state_case=case, law_case=f"audit.csv:{unit}")]
    kinemap("review", again.id, "--out", sheet)
    third = client.align(run.inputs["states"], run.inputs["laws"], ignore=["truth"], known=sheet)
    assert client.answers(third) == client.answers(again)
    kinemap("report", again.id, "--out", page := tmp_path / "plain.html")
    assert not [text for text in (case, unit, "town P") if text in page.read_text("utf-8")]
