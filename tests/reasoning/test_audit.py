"""Audits, against a plain enumeration and against planted faults."""

import json
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from unittest.mock import patch

import pytest

from kinemap.core.errors import Cancelled, InvalidInput, LimitExceeded, NotFound
from kinemap.reasoning.audit.rules import Event, read_rules, written
from tests.analysis.desk import DAY, START, aligned, reviews, stamp
from tests.processes import ROOT

STATES, LAWS = ["Open", "On hold", "Sent"], ["edit", "send"]
EVENTS = [Event("On hold"), Event("Sent"), Event("edit"), Event("send"), Event("Sent", source="Open")]


def wandering(seed):
    """Whole cases that go anywhere from New until they are Done."""
    rng, cases = random.Random(seed), {}
    for number in range(70):
        steps = [("New", "file"), *((rng.choice(STATES), rng.choice([*LAWS, ""])) for _ in range(rng.randrange(7)))]
        time, team = START + rng.randrange(50 * DAY), rng.choice("ab")
        cases[f"C{number}"] = [
            (time := time + rng.randint(1, 4) * 3600, *step, rng.choice("xyz"), team)
            for step in [*steps, ("Done", "finish")]
        ]
    return cases | {
        "last": [
            (START + 99 * DAY + i, *step, "x", "a") for i, step in enumerate([("New", "file"), ("Done", "finish")])
        ]
    }


def occurrences(rows, event):
    """Each with its place, in which an action comes before its change."""
    for i, (before, row) in enumerate(zip([None, *(row[1] for row in rows)], rows, strict=False)):
        if event.name == row[2]:
            yield (i, 0), row
        elif event.name == row[1] != before and event.source in (None, before):
            yield (i, 1), row


def is_broken(rule, rows):
    own = [(place, row) for place, row in occurrences(rows, rule.subject) if not rule.where or row[4] == rule.where[1]]
    others = list(occurrences(rows, rule.other)) if rule.other else []
    match rule.kind:
        case "only after":
            return any(not any(earlier < place for earlier, _ in others) for place, _ in own)
        case "then":
            most = rule.within or 1e18
            return any(not any(q > p and b[0] - a[0] <= most for q, b in others) for p, a in own)
        case "at most":
            return len(own) > rule.most
        case "never automatic":
            return any(not row[2] for _, row in own)
    return any(p[0] != q[0] and a[3] == b[3] for (p, a), (q, b) in product(own, others))


def statuses(client, run, rule):
    frame = client.audit_frame(run, [f"r: {rule}"])
    return {status: set(rows["case"]) for status, rows in frame.groupby("status")}


def test_every_kind_of_rule_agrees_with_enumeration(client, tmp_path):
    run = aligned(client, tmp_path, cases := wandering(0))
    forms = "{} only after {}", "{} then {}", "{} then {} within 5h", "{} and {} differ in agent"
    texts = [form.format(a, b) for form in forms for a, b in product(EVENTS, repeat=2)]
    texts += [f"{form} {event}" for form in ("never", "at most 1", "at most 2") for event in EVENTS]
    texts += [f"never automatic {event}" for event in EVENTS if event.name not in LAWS]
    lines = [f"r{i}: {text}" for i, text in enumerate([*texts, *(f"{text} where team = a" for text in texts)])]
    found = client.audit_frame(run, lines)
    rules = read_rules("\n".join(lines), "")
    wanted = {(rule.name, case) for rule in rules for case, rows in cases.items() if is_broken(rule, rows)}
    assert set(zip(found["rule"], found["case"], strict=True)) == wanted
    assert set(found["status"]) == {"broken"}
    assert len(wanted) > 2000


@pytest.fixture(scope="module")
def period(client, tmp_path_factory):
    """Forty days of a longer history. Five cases in the middle are paid with no approval."""
    cases, first, last = reviews(0, 3000, 100), START + 40 * DAY, START + 80 * DAY
    inside = [
        case for case, rows in cases.items() if first < rows[0][0] and rows[-1][0] < last and rows[-1][1] == "Paid"
    ]
    for case in (skipped := inside[:5]):
        del cases[case][-2]
    return aligned(client, tmp_path_factory.mktemp("period"), cases, first, last), cases, set(skipped), first, last


def test_a_case_that_began_before_the_export_is_unknown(client, period):
    run, cases, skipped, first, _ = period
    cut = {case for case, rows in cases.items() if rows[-1][1] == "Paid" and rows[-2][0] < first <= rows[-1][0]}
    assert statuses(client, run, "Paid only after Approved") == {"broken": skipped, "unknown": cut}
    assert list(statuses(client, run, "Approved only after file")) == ["unknown"]


def test_a_case_that_the_end_cut_off_is_pending(client, period):
    run, cases, _, first, last = period
    seen = {case: [row for row in rows if first <= row[0] <= last] for case, rows in cases.items()}
    waiting = {case for case, rows in seen.items() if rows and rows[-1][1] == "Approved"}
    assert statuses(client, run, "Approved then Paid") == {"pending": waiting}
    assert statuses(client, run, "approve then pay within 10d") == {"pending": waiting}
    rejected = {case for case, rows in seen.items() if rows and rows[0][1] == "New" and rows[-1][1] == "Rejected"}
    assert statuses(client, run, "New then Paid")["broken"] == rejected


def test_a_closed_case_that_still_draws_comments_is_broken_and_spoils_a_suggestion(client, tmp_path):
    rng, cases = random.Random(0), {}
    for number in range(400):
        time, end = START + rng.uniform(0, 100 * DAY), ("Merged", "merge") if number % 4 else ("Closed", "close")
        steps = [(0, "Open", "file"), (1, *end)] + [(rng.uniform(0, 30), end[0], "comment") for _ in range(6)]
        steps += [(0.1, end[0], "thank")] * (number % 5 > 0)
        cases[f"P{number}"] = [(time := time + days * DAY, *step, "u1", "a") for days, *step in steps]
    run = aligned(client, tmp_path, cases, last=START + 300 * DAY)
    closed = {case for case, rows in cases.items() if rows[-1][1] == "Closed"}
    assert statuses(client, run, "Open then Merged") == {"broken": closed}
    assert list(statuses(client, run, "Open then thank")) == ["pending"]
    suggested = [rule.text for rule in client.suggest_rules(run).rules]
    assert "Merged then comment" in suggested
    assert not [text for text in suggested if text.endswith(("then Merged", "then thank"))]


def test_a_finding_names_its_events_and_fails_a_nightly_job(kinemap, period, tmp_path):
    run, cases, skipped, *_ = period
    (rules := tmp_path / "house.rules").write_text(
        "first: Paid only after Approved # why\nsoon: Approved then Paid within 2d"
    )
    assert kinemap("audit", run, rules).code == 0
    out = tmp_path / "f.jsonl"
    assert kinemap("audit", run, rules, "--fail", "--out", out).code == 3
    found = [row for row in map(json.loads, out.read_text().splitlines()) if row["status"] == "broken"]
    first, late = found[0], found[-1]
    assert (first["case"] in skipped, first["event"], first["confidence"]) == (True, "pay: Review -> Paid", 1)
    assert (late["event"], late["other_event"]) == ("approve: Review -> Approved", "pay: Approved -> Paid")
    assert [late["time"][:19], late["other_time"][:19]] == [stamp(row[0])[:19] for row in cases[late["case"]][-2:]]
    rules.write_text("open: Approved then Paid")
    [counts] = kinemap("audit", run, rules, "--fail", "--json").json["rules"]
    assert (counts["text"], counts["broken"], counts["pending"] > 0) == ("Approved then Paid", 0, True)


def test_a_command_on_a_home_answers_as_a_server_does_and_loads_no_other_service(kinemap, server, period, tmp_path):
    """It tunes its process, and reads the logs while it imports the rest."""
    (rules := tmp_path / "house.rules").write_text("a: approve and pay differ in agent\nb: New then Paid")
    words = ["audit", period[0], str(rules), "--json"]
    script = "import atexit, sys; from kinemap import cli; atexit.register(lambda: print(*sys.modules)); cli.main()"
    variables = os.environ | {"KINEMAP_HOME": str(server.store.settings.home), "KINEMAP_SERVER": ""}
    reply, modules = subprocess.check_output([sys.executable, "-c", script, *words], env=variables).splitlines()
    assert json.loads(reply) == kinemap(*words).json
    assert b"kinemap.reasoning.service" in modules.split()
    assert not {b"kinemap.world.service", b"sqlalchemy"}.intersection(modules.split())


def test_a_typo_is_refused_before_the_logs_are_read_and_a_second_audit_reads_none(client, period, monkeypatch):
    first = client.audit(period[0], ["a: never Paid"])
    monkeypatch.delattr("kinemap.traces.reading.AlignedLogs")
    assert client.audit(period[0], ["a: never Paid"]) == first
    with pytest.raises(InvalidInput, match="line 2"):
        client.audit(period[0], ["a: never Paid where agent = nobody", "b: Paid only aftr Approved"])


def test_an_audit_that_the_process_s_exit_cuts_short_logs_no_fault(client, period, monkeypatch, caplog):
    def while_exiting(*arguments):
        with patch("concurrent.futures.thread._shutdown", True):
            ThreadPoolExecutor().submit(print)

    monkeypatch.setattr("kinemap.reasoning.audit_replies.check_all", while_exiting)
    with pytest.raises(Cancelled):
        client.audit(period[0], ["a: never Paid"])
    assert "call failed" not in caplog.text


def test_findings_carry_the_doubt_of_links_and_spare_unlinked_cases(client, tmp_path):
    """T-1002 gets a twin in both logs, whose actions are taken by someone else."""
    for name, case in ("statuses", "T-1002"), ("audit", "c103adfa181"):
        lines = (ROOT / f"examples/{name}.csv").read_text().splitlines(keepends=True)
        twin = [line.replace(case, f"{case}b").replace("agent-", "temp-") for line in lines if line.startswith(case)]
        (tmp_path / f"{name}.csv").write_text("".join(lines + twin))
    run = client.align(tmp_path / "statuses.csv", tmp_path / "audit.csv")
    merged = client.events_frame(run)
    unlinked = (
        set(merged["state_case"].dropna()) - set(merged.dropna(subset="law")["state_case"]) - {"T-1002", "T-1002b"}
    )
    for rule in "never automatic New", "New only after open", "New then open":
        found = statuses(client, run, rule)
        assert len(unlinked) > 20 and unlinked <= found["unknown"]
    found = client.audit_frame(run, ["r: never close"]).set_index("case")
    links = merged[merged["law"] == "close"].groupby("case")["link_confidence"].max().dropna()
    assert found["confidence"][links.index].tolist() == pytest.approx(links.tolist(), abs=1e-5)
    assert not (found["confidence"][["T-1002", "T-1002b"]] > 0.6).any()


def test_findings_need_a_known_format(client, period, tmp_path):
    with pytest.raises(InvalidInput, match=r"'f.pdf'; end it in .*\.jsonl"):
        client.audit(period[0], ["r: never Paid"], out=tmp_path / "f.pdf")


def test_check_calls_a_new_step_never_seen(kinemap, period, tmp_path):
    (log := tmp_path / "new.csv").write_text("case,status\nX,New\nX,Paid\n")
    printed = kinemap("check", period[0], log).out
    assert ("1 takes a step never seen" in printed, "impossible" in printed) == (True, False)


def test_a_burst_is_one_action(client, tmp_path):
    cases = reviews(1, 300, 60)
    rows = [(case, *row) for case, own in cases.items() for row in own]
    changes = [
        (c, t + more, state)
        for c, t, s, a, *_ in rows
        if a != "remind"
        for more, state in [(0, s), (1, "Filed away")][: 1 + (a == "pay")]
    ]
    (tmp_path / "s.csv").write_text("case,timestamp,status\n" + "".join(f"{c},{stamp(t)},{s}\n" for c, t, s in changes))
    (tmp_path / "a.csv").write_text(
        "case,timestamp,action\n" + "".join(f"{c},{stamp(t)},{a}\n" for c, t, _, a, *_ in rows)
    )
    run = client.align(tmp_path / "s.csv", tmp_path / "a.csv")
    assert (client.events_frame(run)["law"] == "pay").sum() == 2 * sum(row[3] == "pay" for row in rows)
    assert statuses(client, run, "at most 1 pay") == {}


def test_suggestions_are_the_planted_order_and_read_back(kinemap, period, tmp_path):
    found = kinemap("audit", period[0], "--suggest", "--out", out := tmp_path / "s.rules", "--json").json["rules"]
    texts = [rule["text"] for rule in found]
    assert {"Approved only after Review", "Approved then Paid"} <= set(texts)
    assert not [text for text in texts if text.endswith("only after New")]  # every case begins there
    assert "Paid only after Review" not in texts  # it follows from two others
    assert (texts[-1], found[-1]["broken"]) == ("Paid only after Approved", 5)
    assert kinemap("audit", period[0], out, "--json").json["rules"] == found
    assert f"Paid only after Approved  # holds in {found[-1]['holds']:,}, broken in 5\n" in out.read_text()


def test_a_rule_on_the_first_state_is_suggested_if_cases_break_it(client, tmp_path):
    cases = reviews(3, 300, 100)
    for case in "P1", "P2":
        del cases[case][0]
        cases[case] = [(time + 50 * DAY, *rest) for time, *rest in cases[case]]
    suggested = {rule.text: rule.broken for rule in client.suggest_rules(aligned(client, tmp_path, cases)).rules}
    assert suggested["Review only after New"] == 2


@pytest.fixture(scope="module")
def tickets(client):
    return client.align(*(ROOT / "examples" / f"{name}.csv" for name in ("statuses", "audit", "commits")))


def test_a_rule_is_not_suggested_because_its_exceptions_are_in_doubt(client, tickets):
    """A fifth of the resolutions have no commit, though any of them may own one that is linked to no ticket."""
    texts = [rule.text for rule in client.suggest_rules(tickets).rules]
    assert "commit then Resolved" in texts
    assert not {"New then commit", "Resolved only after commit"} & set(texts)


def test_an_unlinked_case_may_have_the_value_that_a_rule_selects(client, tickets):
    unlinked = statuses(client, tickets, "never automatic New")["unknown"]
    escalated = statuses(client, tickets, "never Escalated")["broken"]
    assert statuses(client, tickets, "never Escalated where agent = agent-1")["unknown"] == escalated & unlinked
    assert statuses(client, tickets, "never escalate where agent = agent-1")["unknown"] == unlinked


def test_shuffled_cases_suggest_nothing(client, tmp_path):
    rng, cases = random.Random(0), reviews(2, 2000, 100)
    for case, rows in cases.items():
        cases[case] = [(row[0], *other[1:]) for row, other in zip(rows, rng.sample(rows, len(rows)), strict=True)]
    assert len(client.suggest_rules(aligned(client, tmp_path, cases)).rules) <= 1


@pytest.mark.parametrize(
    ("lines", "error", "message"),
    [
        (["# one", "r: never Payd"], NotFound, "line 2: no state or action 'Payd'; closest: .*'Paid'"),
        (["r: never Paid where teem = slow"], NotFound, "no column 'teem'; closest: 'team'"),
        (["r: never Paid where team = slo"], NotFound, "closest: 'slow'"),
        (["r: never automatic pay"], InvalidInput, "only a change can be automatic"),
        (["r: New then Paid within soon"], InvalidInput, "column 25: expected a length of time"),
        (["r: New then Paid within 7"], InvalidInput, "column 25: expected a length of time"),
        (["r: at most two Paid"], InvalidInput, "expected a whole number"),
        (["r: Paid after New"], InvalidInput, "but found 'after'"),
        (["r: never Paid", "r: never New"], InvalidInput, "has the name 'r' too"),
        (["# nothing"], InvalidInput, "holds no rule"),
        ([f"r{i}: never Paid" for i in range(1001)], LimitExceeded, "limit of 1,000"),
    ],
)
def test_a_wrong_rule_is_refused(client, period, lines, error, message):
    with pytest.raises(error, match=message):
        client.audit(period[0], lines)


@pytest.mark.parametrize(
    "name", ["then", "never", "a b", "a->b", 'x"y', "a:b", "#1", "é", "a\u00a0b", "a\nb", "a-", "3"]
)
def test_any_name_reads_back(name):
    [rule] = read_rules(f"r: {written(name)} then {written(name)} -> {written(name)} within 1h 30m", "")
    assert (rule.subject, rule.other, rule.within) == (Event(name), Event(name, source=name), 5400)


def test_a_misspelling_is_offered_both_a_state_and_an_action_that_differ_only_in_case(client, tmp_path):
    events = "NEW,Open", "BILLED,Billed"
    rows = [f"{case},{stamp(case + step)},{event}" for case in range(9) for step, event in enumerate(events)]
    (path := tmp_path / "bills.csv").write_text("\n".join(["case,timestamp,action,status", *rows]))
    with pytest.raises(NotFound, match="closest: 'Billed', 'BILLED'"):
        client.audit(client.align(path), ["r: never Biled"])
