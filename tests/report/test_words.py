"""How a verdict, its scores and the amount in doubt are put, in the terminal and on the page."""

import re
import shlex

import pytest

from kinemap.cli.verdicts import print_next, report_alignment
from kinemap.core.plurals import counted
from kinemap.report import words
from kinemap.report.page import Page, render
from kinemap.report.scores import score_of
from kinemap.v1 import common_pb2 as pb
from kinemap.v1.linking_pb2 import LinkedLog
from tests.report import awkward

SCORES = [
    pb.Evidence(name="a", title="order", value=1.3, control=0.4, better=pb.BETTER_HIGHER, needed=0.9, passed=True),
    pb.Evidence(
        name="b", title="gap", meaning="how far apart", value=0.03, better=pb.BETTER_LOWER, needed=0.02, passed=False
    ),
    pb.Evidence(name="c", title="lead", value=-0.2, control=0),
]


def test_each_score_says_which_way_is_good_what_it_needed_and_whether_it_passed():
    run = pb.Run(verdict=pb.Verdict(trust=pb.TRUST_UNCERTAIN, reason="rewired copies fit too", evidence=SCORES))
    html = render(run, Page("verdict.html", {"judged": "align", "doubt": words.Doubt(0, 0)}, {}, []))
    text = " ".join(re.sub("<[^>]*>", " ", html).split())
    assert "1.300 higher is better 0 1.5 Passed needed at least 0.900 control 0.400" in text
    assert "0.030 lower is better 0 0.08 Failed needed at most 0.020" in text
    assert "1 of 2 passed" in text
    assert text.index("Failed") < text.index("Passed")
    assert "for information control 0" in text
    assert words.GLOSSARY["rewired"] in text


def test_a_command_in_advice_is_set_as_code_and_stays_text():
    run = pb.Run(verdict=pb.Verdict(trust=pb.TRUST_UNCERTAIN, advice=["Give `--event <b>`"]))
    html = render(run, Page("verdict.html", {"judged": "align", "doubt": words.Doubt(0, 0)}, {}, []))
    assert "<dd>Give <code>--event &lt;b&gt;</code>.</dd>" in html


@pytest.mark.parametrize("value", [0, 1e-9, 0.5, 1, 1.04, 37.5, 120_000, -0.006, -5.05])
def test_a_bar_holds_every_mark(value):
    score = score_of(pb.Evidence(value=value, control=0.25, needed=0.9))
    low, high = score.ends
    assert low <= min(value, 0) and max(value, 1) <= high <= 1.5 * max(value, 1) - low
    places = {mark: float(score.place(mark)[:-1]) for mark in (value, 0.25, 0.9)}
    assert places == pytest.approx({mark: 100 * (mark - low) / (high - low) for mark in places}, abs=0.06)


def test_a_bar_has_room_for_what_would_have_passed():
    score = score_of(pb.Evidence(value=3.8, better=pb.BETTER_HIGHER, needed=4, passed=False))
    assert float(score.place(4)[:-1]) <= 80


def test_the_amount_in_doubt_never_rounds_to_all_or_nothing():
    assert words.Doubt(58, 59, 0.9991).sentences().endswith("with over 99% of the actions. The other one is in doubt.")
    assert words.Doubt(1, 59, 0.001).sentences().endswith("with under 1% of the actions. The other 58 are in doubt.")
    assert words.Doubt(0, 59, 0).sentences().startswith("None of the 59 rows is settled")
    assert words.Doubt(59, 59, 1).sentences().startswith("All 59 rows are settled")
    assert "25% of the actions have no known state" in words.Doubt(1, 1, 0.75, 0.25).sentences()


def test_no_command_is_suggested_that_the_terminal_would_show_with_another_token(capsys):
    run = pb.Run(id="run-1", name="my\u200crun", holds_name=True)
    print_next([words.command("between", run, "a\u200cb", "c"), words.command("between", run, "$(a) b", "c")])
    assert capsys.readouterr().out.splitlines()[2:] == ["  kinemap between run-1 '$(a) b' c"]


def test_align_lists_only_settled_rows_and_counts_the_rest(kinemap, client, alignment):
    logs = alignment.inputs["states"], alignment.inputs["laws"]
    printed = kinemap("align", *logs, "--method", "matching").out
    doubtful = len(client.dictionary(alignment)) - len(awkward.SETTLED)
    assert printed.count("A law is an action") == 1
    assert "Verdict: reliable. The logs describe the same system. You can use the settled rows." in printed
    assert f"The other {doubtful} are in doubt." in printed
    assert all(law in printed for law, _, _ in awkward.SETTLED)
    assert "Twin" not in printed


def test_review_ends_with_the_command_that_takes_its_file(kinemap, client, alignment, tmp_path):
    printed = kinemap("review", alignment.id, "--out", answers := tmp_path / "my answers.csv").out
    assert "Events that an answer may correct: about " in printed and "at stake" not in printed
    logs = alignment.inputs["states"], alignment.inputs["laws"]
    again = ["kinemap", "align", *logs, "--known", str(answers), "--name", alignment.name, "--force"]
    assert shlex.split(printed.splitlines()[-1]) == [*again, "--method", "matching"]


def test_align_lists_no_row_of_unrelated_logs_and_says_which_test_failed(client, alignment, capsys):
    run = client.get_run(alignment)
    run.verdict.CopyFrom(pb.Verdict(trust=pb.TRUST_UNRELATED, reason="they differ", evidence=SCORES))
    report_alignment(client, run, as_json=False)
    printed = capsys.readouterr().out
    assert "Do not use the dictionary.\nWhy: They differ.\n" in printed
    assert "Test failed: gap (scored 0.03, needed at most 0.02).\n  How far apart.\n" in printed
    assert not [word for word in ("retry", "placed", "settled") if word in printed]


def test_an_uncertain_alignment_claims_no_placed_law_and_no_clear_answer(kinemap, client):
    run = client.align(awkward.law_log(), awkward.state_log(), method="matching")
    rows, scores = client.dictionary(run), {score.name: score for score in run.verdict.evidence}
    assert run.verdict.trust == pb.TRUST_UNCERTAIN
    assert not scores["events_settled"].passed
    assert scores["events_settled"].value <= max(row.confidence for row in rows)
    printed = kinemap("align", run.inputs["states"], run.inputs["laws"], "--method", "matching").out
    assert f"0 of {len(awkward.STATES)} laws placed among" in printed


def test_one_is_singular():
    assert [counted(count, "row was", "rows were") for count in (1, 1200)] == ["1 row was", "1,200 rows were"]
    log = LinkedLog(name="a.csv", units=1, confident_units=1, confident_cases=1)
    assert words.relation_of(log) == "a.csv has no cases: 1 of its 1 action belongs to 1 case"
    assert words.Doubt(0, 1).sentences().startswith("The only one is not settled")
