"""Logs that different systems wrote, with planted links, through the server: columns, relations and answers."""

import csv
import random
from datetime import UTC, datetime

import pandas as pd
import pytest

from kinemap.client.runs import result_of
from kinemap.core.errors import InvalidInput, NotFound
from kinemap.report.words import compared
from kinemap.v1.alignment_pb2 import AlignResult
from kinemap.v1.linking_pb2 import KnownLink
from kinemap.world.tickets import WORKFLOW
from tests.alignment.desk import desk

MINUTE, HOUR, DAY = 60, 3600, 86_400
START = 1_705_017_600


def stamp(seconds):
    return datetime.fromtimestamp(START + round(seconds), UTC).replace(tzinfo=None).isoformat(" ")


def written(path, rows, dates=False):
    """In the order of time, which is in `at`. The column `truth` names the state case, and is never compared."""
    rows = [{"time": stamp(row["at"])[: 10 if dates else None], **row} for row in sorted(rows, key=lambda r: r["at"])]
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, [name for name in rows[0] if name != "at"], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)
    return path


def bugs(count=300, days=300, seed=0):
    rng, words = random.Random(seed), ["".join(random.Random(n).choices("abcdefghij", k=6)) for n in range(400)]
    return [
        {
            "case": f"BUG-{rng.randrange(10**7)}",
            "opened": (opened := rng.uniform(0, days * DAY)),
            "fixed": opened + rng.uniform(DAY, 9 * DAY),
            "title": " ".join(rng.sample(words, 6)),
            "person": rng.randrange(12),
            "site": rng.randrange(15),
            "amount": rng.uniform(0, 5000),
        }
        for _ in range(count)
    ]


def statuses(folder, cases, dates=False, **columns):
    rows = [
        {
            "case": bug["case"],
            "at": bug[moment],
            "status": status,
            **{name: cell(bug) for name, cell in columns.items()},
        }
        for bug in cases
        for moment, status in (("opened", "Open"), ("fixed", "Fixed"))
    ]
    return written(folder / "bugs.csv", rows, dates)


def audit(cases, **columns):
    return [
        {"case": f"x{hash_of(bug)}", "at": bug[moment] - 2, "action": action, "truth": bug["case"]}
        | {name: cell(bug) for name, cell in columns.items()}
        for bug in cases
        for moment, action in (("opened", "file"), ("fixed", "fix"))
    ]


def hash_of(bug):
    return random.Random(bug["case"]).randbytes(5).hex()


def aligned(client, *files, ignore=(), **options):
    """The result, and the merged log's actions."""
    run = client.align(*files, ignore=["truth", *ignore], **options)
    return run, result_of(run, AlignResult), client.events_frame(run).dropna(subset="law:truth")


def found(actions):
    """Of the actions that have a case: the share merged with it; and of the sure links, the share that is right."""
    is_right = actions["state_case"] == actions["law:truth"]
    return is_right[actions["law:truth"] != ""].mean(), is_right[actions["link_confidence"] >= 0.9].mean()


def commits(cases, rng, message):
    """One or two for a bug, and as many for bugs that the log lacks."""
    return [
        {
            "at": bug["fixed"] - rng.choice([rng.uniform(10, 300), rng.uniform(0, 3 * DAY)]),
            "action": "commit",
            "message": message(bug),
            "truth": bug["case"] * is_logged,
        }
        for is_logged, own in ((True, cases), (False, bugs(seed=1)))
        for bug in own
        for _ in range(rng.choice([1, 1, 2]))
    ]


@pytest.mark.parametrize(
    ("message", "evidence"),
    [
        (lambda bug: "Mend " + bug["title"].rsplit(" ", 1)[0].upper(), "title = message"),
        (lambda bug: f"see https://bugs.example/browse/{bug['case'].lower()}?tab=all", "case in message"),
    ],
    ids=["shared words", "an id in a URL"],
)
@pytest.mark.parametrize("timed", [True, False], ids=["times", "no times"])
def test_actions_without_cases_link_by_their_text_several_to_a_case(client, tmp_path, message, evidence, timed):
    cases = bugs()
    files = statuses(tmp_path, cases, title=lambda bug: bug["title"]), tmp_path / "commits.csv"
    written(files[1], commits(cases, random.Random(0), message))
    _, result, actions = aligned(client, *files, law_columns={} if timed else {"time": "none", "case": "none"})
    (log,) = result.linked_logs
    assert (log.has_cases, log.several_units, log.several_cases) == (False, True, False)
    assert evidence in map(compared, log.comparisons)
    assert min(found(actions)) >= 0.97


def test_by_dates_equal_rounded_and_recoded_values_link_and_the_table_is_exported(client, tmp_path):
    cases = bugs(600, days=6)
    ours = {
        "login": lambda bug: f"u{bug['person']}",
        "site": lambda b: b["site"],
        "sum": lambda b: f"{b['amount']:.3f}",
    }
    theirs = {
        "name": lambda bug: "ABCDEFGHIJKL"[bug["person"]],
        "place": ours["site"],
        "fee": lambda b: round(b["amount"], 1),
    }
    files = statuses(tmp_path, cases, True, **ours), written(tmp_path / "audit.csv", audit(cases, **theirs), True)
    run, result, actions = aligned(client, *files)
    assert set(map(compared, result.linked_logs[0].comparisons)) >= {"sum = fee", "time"}
    assert min(found(actions)) >= 0.99
    assert not result.HasField("clock_offset")
    assert set(actions["lag"].dropna()) <= {DAY}  # across midnight
    assert not any(row.HasField("lag") for row in client.dictionary(run))

    run, result, actions = aligned(client, *files, ignore=["sum"])
    assert set(map(compared, result.linked_logs[0].comparisons)) == {"login with name", "site = place", "time"}
    assert found(actions)[0] > 0.8
    table = client.values_frame(run).query("share > 0.5")
    assert dict(zip(table["state_value"], table["law_value"], strict=True)) == {
        f"u{n}": "ABCDEFGHIJKL"[n] for n in range(12)
    }
    weights = client.explain(run, actions["state_case"].dropna().iloc[0]).link.weights
    assert {compared(one): one.weight > 0 for one in weights} == dict.fromkeys(
        ["time", "login with name", "site = place"], True
    )


def test_a_column_that_few_cases_share_is_a_sign_until_the_user_matches_it(kinemap, tmp_path):
    """It may as well name a customer who has a case in each log."""
    cases = bugs()
    rows = audit([*cases[:60], *bugs(seed=1)], account=lambda bug: hash_of(bug)[::-1])
    files = (
        statuses(tmp_path, cases, customer_ref=lambda bug: hash_of(bug)[::-1]),
        written(tmp_path / "audit.csv", rows),
    )
    untimed = "align", *files, "--time", "none", "--ignore", "truth", "--ignore", "time", "--json"
    alone = kinemap(*untimed).json
    assert (alone["linked_cases"], alone["verdict"] == "unrelated") == (0, False)
    assert "signs of shared cases" in " ".join([alone["reason"], *alone["warnings"]])
    assert kinemap(*untimed, "--match", "customer_ref=account").json["confident_links"] == 60
    assert "acount" in kinemap(*untimed, "--match", "customer_ref=acount").err
    assert "both matched and ignored" in kinemap(*untimed, "--match", "customer_ref=account", "--ignore", "account").err


def test_several_logs_make_one_and_a_unit_links_through_another_log(client, tmp_path):
    cases, rng, reviews = bugs(), random.Random(0), []
    trail = audit(cases)
    for number, bug in enumerate(cases):
        asked = rng.uniform(bug["opened"], bug["fixed"])
        trail.append({"case": f"x{hash_of(bug)}", "at": asked, "action": "ask", "truth": bug["case"]})
        # A bug has two reviews. One starts when it is asked for, and the other when the bug is fixed.
        for part, began in enumerate([asked, bug["fixed"]]):
            own = {"case": f"r{number * 7919 % 1009}-{part}", "truth": bug["case"]}
            reviews += [
                own | {"at": began + HOUR + lag, "action": law}
                for lag, law in ((1, "start"), (rng.uniform(HOUR, DAY), "end"))
            ]
    files = (
        statuses(tmp_path, cases),
        written(tmp_path / "audit.csv", trail),
        written(tmp_path / "reviews.csv", reviews),
    )
    run, result, actions = aligned(client, *files)
    first, second = result.linked_logs
    assert (first.name, first.several_units, second.name, second.several_units) == (
        "audit.csv",
        False,
        "reviews.csv",
        True,
    )
    assert (first.clock_offset, second.clock_offset) == pytest.approx((0, HOUR), abs=3)
    assert min(found(actions)) >= 0.99
    assert actions["log"].value_counts().to_dict() == {"audit.csv": len(trail), "reviews.csv": len(reviews)}
    changes = client.events_frame(run).dropna(subset="state:status")
    assert (len(changes), set(changes.query("to == 'Open'")["law"])) == (2 * len(cases), {"file"})
    assert actions.groupby("state_case")["time"].is_monotonic_increasing.all()
    assert len(client.explain(run, cases[0]["case"]).units) == 3
    assert {"ask", "start", "end"} <= {found.token for found in client.nearest(run, "Open", kind="law")}


def test_one_action_may_belong_to_several_cases(client, tmp_path):
    cases, rng = bugs(), random.Random(0)
    for first in range(0, len(cases), 3):
        for bug in cases[first : first + 3]:
            bug["fixed"] = max(one["fixed"] for one in cases[first : first + 3])
    sweeps = [{"at": bug["fixed"] - rng.uniform(0, 2), "action": "close all", "truth": ""} for bug in cases[::3]]
    filed = [{"at": bug["opened"] - rng.uniform(0, 2), "action": "file", "truth": bug["case"]} for bug in cases]
    run, result, _ = aligned(client, statuses(tmp_path, cases), written(tmp_path / "audit.csv", sweeps + filed))
    assert result.linked_logs[0].several_cases
    assert client.events_frame(run).query("to == 'Fixed'")["law"].eq("close all").mean() >= 0.99


@pytest.mark.parametrize(
    ("header", "cell", "has_cases"), [("user", lambda bug: bug["person"], False), ("customer_id", hash_of, True)]
)
def test_a_guessed_case_column_is_kept_only_if_it_names_cases(client, tmp_path, header, cell, has_cases):
    cases = bugs()
    rows = [{name: row[name] for name in row if name != "case"} for row in audit(cases, **{header: cell})]
    _, result, actions = aligned(client, statuses(tmp_path, cases), written(tmp_path / "audit.csv", rows))
    assert (result.linked_logs[0].has_cases, actions["law_case"].notna().any()) == (has_cases, has_cases)
    assert min(found(actions)) >= 0.99


def test_doubtful_links_are_asked_about_and_every_answer_is_obeyed(kinemap, client, tmp_path, name):
    cases = bugs(200, days=400)
    cases[1] |= {"opened": cases[0]["opened"], "fixed": cases[0]["fixed"]}
    files = statuses(tmp_path, cases), written(tmp_path / "audit.csv", audit(cases))
    run, _, actions = aligned(client, *files)
    twins = {bug["case"] for bug in cases[:2]}
    assert set(actions.loc[actions["state_case"].isna(), "law:truth"]) == twins
    (question,) = client.review(run).link_questions
    assert {one.state_case for one in question.candidates} == twins

    kinemap("review", run.id, "--out", sheet := tmp_path / "answers.csv")
    table, truth = pd.read_csv(sheet, dtype=str), {f"x{hash_of(bug)}": bug["case"] for bug in cases}
    table["correct"] = table["correct"].mask(table["law_case"].map(truth) == table["state_case"], "yes")
    table.loc[len(table), ["state_case", "law_case", "correct"]] = cases[5]["case"], f"x{hash_of(cases[5])}", "no"
    table.to_csv(sheet, index=False)
    _, _, actions = aligned(client, *files, known=sheet)
    assert set(actions.loc[actions["state_case"] != actions["law:truth"], "law:truth"]) == {cases[5]["case"]}

    odd = KnownLink(state_case=cases[7]["case"], law_case=f"x{hash_of(cases[8])}")
    assert set(aligned(client, *files, known=[odd])[2].query("law_case == @odd.law_case")["state_case"]) == {
        odd.state_case
    }
    with pytest.raises((InvalidInput, NotFound), match="nobody"):
        client.align(*files, known=[KnownLink(state_case=odd.state_case, law_case="nobody")])
    with pytest.raises(InvalidInput, match="both certain and forbidden"):
        client.align(*files, known=[odd, KnownLink(state_case=odd.state_case, law_case=odd.law_case, forbidden=True)])


def test_an_export_can_leave_out_the_doubtful_links(kinemap, client, tmp_path):
    cases = bugs()
    rows = commits(cases, random.Random(0), lambda bug: "")
    run, _, every = aligned(client, statuses(tmp_path, cases), written(tmp_path / "commits.csv", rows))
    assert 0.5 < every["link_confidence"].min() < 0.95
    kinemap("export", "events", run.id, "--out", path := tmp_path / "sure.parquet", "--min-confidence", "0.95")
    sure = pd.read_parquet(path).dropna(subset="law:truth")
    assert (len(sure), sure["state_case"].count()) == (len(rows), (every["link_confidence"] >= 0.95).sum())
    assert "min_confidence" in kinemap("export", "events", run.id, "--out", path, "--min-confidence", "95").err.replace(
        "-", "_"
    )


def desk_rows(log, column):
    tokens, ids = [log.vocabulary[token] for token in log.tokens], pd.Series(log.cases).repeat(log.lengths)
    return pd.DataFrame({"case": ids.to_numpy(), column: tokens, "time": pd.to_datetime(log.times, unit="s")})


def saved(folder, **tables):
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return [folder / f"{name}.csv" for name in tables]


@pytest.mark.parametrize("dropped", [[], ["time"]])
def test_one_customer_in_each_log_is_no_shared_case(client, tmp_path, dropped):
    """Last year's renewals and this year's: most customers have one case in each."""
    rng, tables = random.Random(0), {}
    customers = [f"{rng.randbytes(5).hex()}@example.org" for _ in range(360)]
    for column, log in ("status", desk(seed=1).states), ("action", desk(seed=2).laws):
        own = dict(zip(log.cases, rng.sample(customers, len(log)), strict=True))
        tables[column] = desk_rows(log, column).assign(customer=lambda rows, own=own: rows["case"].map(own))
    run = client.align(*saved(tmp_path, **{name: rows.drop(columns=dropped) for name, rows in tables.items()}))
    assert result_of(run, AlignResult).linked_cases == 0
    assert ("signs of shared cases" in " ".join(run.verdict.warnings)) == bool(dropped)  # times refute the links


def test_one_wrong_answer_costs_only_its_own_cases(client, tmp_path):
    simulation = desk()
    states, laws, partner = simulation.states, simulation.laws, simulation.planted.partner
    files = saved(tmp_path, states=desk_rows(states, "status"), laws=desk_rows(laws, "action"))
    run = client.align(*files, known=[KnownLink(state_case=states.cases[1], law_case=laws.cases[partner[2]])])
    assert result_of(run, AlignResult).confident_links == len(states) - 1


def test_a_log_without_times_beside_one_with_them_has_its_own_order(client, tmp_path):
    simulation = desk(ids="shared")
    actions = desk_rows(simulation.laws, "action")
    is_untimed = actions["action"].isin(["start_work", "resolve", "ask_customer"])
    parts = {"timed": actions[~is_untimed], "untimed": actions[is_untimed].drop(columns="time")}
    run = client.align(*saved(tmp_path, states=desk_rows(simulation.states, "status"), **parts))
    rows = {(row.law, row.source, row.target) for row in client.dictionary(run)}
    steps = {(law, source, target) for source, law, target, _ in WORKFLOW} | {("open", "", "New")}
    assert {row for row in rows if row[0] != "idle1"} <= steps
    assert {row.law for row in client.dictionary(run) if row.confidence >= 0.9} >= set(parts["untimed"]["action"])


def test_answers_are_obeyed_where_ids_are_taken_on_trust(client, tmp_path):
    simulation = desk(20, ids="shared")
    sides = {"status": simulation.states, "action": simulation.laws}
    files = saved(tmp_path, **{name: desk_rows(log, name).drop(columns="time") for name, log in sides.items()})
    case = simulation.states.cases[0]
    for forbidden, links in (False, 20), (True, 19):
        known = [KnownLink(state_case=case, law_case=case, forbidden=forbidden)]
        assert result_of(client.align(*files, method="linking", known=known), AlignResult).linked_cases == links


def test_swapped_logs_are_doubted_where_only_their_headers_show_it(client, tmp_path):
    cases = bugs()
    files = statuses(tmp_path, cases), written(tmp_path / "audit.csv", audit(cases))
    verdict = client.align(*files[::-1], ignore=["truth"]).verdict
    assert "swapped" in verdict.reason
