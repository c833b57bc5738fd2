"""Forecasts, their back-test and their defences against the future, through the server."""

import csv
import json
import random

import numpy as np
import pandas as pd
import pytest

from kinemap.client.runs import result_of
from kinemap.core.errors import InvalidInput
from kinemap.embedding.cases.backtest import Questions, Trial, _score, _weights
from kinemap.v1.cases_pb2 import CaseSpaceSummary
from tests.cases.claims import DAY, NOW, as_at, claims, stamp, written


def summary(client, run, **arguments):
    return result_of(client.case_space(run, **arguments), CaseSpaceSummary)


@pytest.mark.parametrize("within", ["7", "1.5"])
def test_a_horizon_without_a_unit_is_refused(kinemap, aligned, within):
    printed = kinemap("forecast", "claims", "--within", within)
    assert (printed.code, f"{within}d" in printed.err) == (1, True)


def test_each_open_case_gets_its_state_next_action_and_time(kinemap, aligned, last, tmp_path):
    out = tmp_path / "forecasts.jsonl"
    printed = kinemap("forecast", "claims", "--within", "20d", "--until", "Refused", "--out", out)
    assert "less error than a pivot table" in printed.out
    assert "probabilities were off by" in printed.out
    rows = {row["case"]: row for row in map(json.loads, out.read_text().splitlines())}
    assert set(rows) == set(last.query("status in ('New', 'Review')").index)
    assert all(sum(row["then"].values()) == pytest.approx(1, abs=1e-3) for row in rows.values())
    decided = last.loc[list(rows)].query("tier != 'C'")
    assert np.mean([rows[case]["then"].get(end, 0) for case, end in decided["end"].items()]) > 0.9

    slow = decided.query("tier == 'B' and status == 'Review'")
    assert {rows[case]["next_law"] for case in slow.index} == {"refuse"}
    assert {tier for case in slow.index for tier in last.loc[rows[case]["precedents"], "tier"]} == {"B"}
    low, median, high = np.array([[rows[c]["until"][key] for c in slow.index] for key in ("low", "median", "high")])
    waits = slow["ends"].to_numpy() - NOW
    assert np.abs(median - waits).mean() < 1.5 * DAY  # where the waits are from 0 to 12 days
    assert 0.65 < np.mean((low <= waits) & (waits <= high)) < 1
    assert {rows[case]["until"]["median"] for case in decided.query("tier == 'A'").index} == {None}


def test_files_frames_and_batches_agree(client, aligned, tmp_path):
    frame = client.forecasts_frame(aligned, within="3d")
    batch = client.forecast_batch(aligned, list(frame["case"]) * 20, within=3 * DAY).forecasts
    assert len(batch) > 1024
    assert [each.then["Review"] for each in batch] == pytest.approx(list(frame["then:Review"]) * 20, abs=0.02)
    client.export_forecasts(aligned, path := tmp_path / "forecasts.csv", within="3d")
    rows = list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))
    assert [float(row["then:Review"]) for row in rows] == list(frame["then:Review"])


def test_nothing_after_now_changes_a_forecast(client, whole, imported):
    then = NOW - 20 * DAY
    later = whole["seconds"] > then
    other = whole.assign(status=whole["status"].mask(later, "Unheard of"), tier=whole["tier"].mask(later, "A"))
    first, second = (client.forecasts_frame(imported(log), within="5d", at=stamp(then)) for log in (whole, other))
    assert len(first) > 50
    assert first.equals(second)


@pytest.mark.parametrize(("then", "actions_end"), [(NOW - 30 * DAY, NOW), (NOW, NOW - 30 * DAY)])
def test_a_log_that_ends_before_the_other_makes_no_case_look_stuck(client, whole, tmp_path, then, actions_end):
    changes = as_at(whole, then).query("action != 'call'").drop(columns="action")
    actions = as_at(whole, actions_end)[["case", "seconds", "time", "action"]]
    run = client.align(written(changes, tmp_path / "states.csv"), written(actions, tmp_path / "actions.csv"))
    assert then - DAY < summary(client, run).now.seconds <= then
    forecasts = client.forecasts_frame(run, within="14d")
    assert len(forecasts) > 40
    assert forecasts["then:Review"].mean() < 0.02
    assert forecasts.query("state == 'New'")["next_law_probability"].min() > 0.9


def test_a_case_that_is_over_stays_though_others_moved_on_from_there(client, whole, imported):
    approved = as_at(whole, NOW - 2 * DAY).query("status == 'Approved'")
    paid = approved.iloc[::2].assign(status="Paid", time=approved["time"] + np.timedelta64(1, "D"))
    run = imported(as_at(whole).merge(paid, how="outer").sort_values("time"))
    [old] = client.forecast(run, approved.iloc[1::2].sort_values("time")["case"].iloc[0], within="7d").forecasts
    assert (old.over, dict(old.then), old.next_law) == (True, {"Approved": 1}, "")


def test_unfinished_cases_are_censored(client, imported):
    """Waits have a median of 7 days, in a log of 20. Those that have ended have one of under 4."""
    rng = np.random.default_rng(0)
    frame = claims(3000, days=20).query("status == 'New'")[["case", "seconds", "status", "action"]]
    done = frame.assign(status="Done", seconds=frame["seconds"] + rng.exponential(7 * DAY / np.log(2), 3000).round())
    log = as_at(frame.merge(done, how="outer"))
    run = imported(log.assign(time=log["seconds"].map(stamp)))
    forecasts = client.forecasts_frame(run, within="7d", until="Done")
    assert forecasts["then:Done"].mean() == pytest.approx(0.5, abs=0.04)
    assert forecasts["until:median"].median() == pytest.approx(7 * DAY, rel=0.12)
    # An exponential wait has no memory, so precedents know no more than the state does.
    assert max(test.gain for test in summary(client, run).back_tests) < 0.02
    assert forecasts["then:Done"].std() < 0.03


def test_the_back_test_finds_the_gain_that_a_column_gives(client, aligned):
    with_tier, without = summary(client, aligned), summary(client, aligned, without=["tier"])
    assert (list(with_tier.columns), list(without.columns)) == (["tier", "colour"], ["colour"])
    assert with_tier.back_tests[2].gain > without.back_tests[2].gain + 0.3
    assert with_tier.back_tests[2].calibration_error < 0.05
    assert with_tier.next_law_back_test.gain > 0.5


def test_the_pivot_table_answers_alone_where_a_blend_did_worse():
    """The precedents are right for one half of the cases, and a little wrong for the other."""
    case = np.arange(100)
    fold, truth = case < 50, np.zeros(100, int)
    near = np.where(fold[:, None], [1, 0], [0.4, 0.6])
    trial, asked = Trial(near, np.full((100, 2), 0.5), truth), Questions(None, case, fold, {})
    [weights] = _weights([trial], fold)
    score = _score(trial, weights, asked, truth)
    assert (weights[2] > 0.5, score.cases, score.trust, score.gain) == (True, 100, 0, 0)


def test_columns_that_were_filled_in_afterwards_are_named(kinemap, client, whole, last, imported):
    log = as_at(whole)
    ended = last.query("status == end")["end"]
    log = log.assign(
        resolution=log["case"].map(ended.str.lower()),  # on every row, but only once the case has ended
        verdict=log["case"].map(last["end"].str.lower()),
        ends=log["case"].map(last["ends"].map(stamp).str[:10]),
        note=log["status"].map({"Refused": "no"}),  # on the row where it became known
    )
    run = imported(log)
    assert list(summary(client, run).columns) == ["tier", "colour", "verdict", "note"]
    left_out, suspected = kinemap("forecast", run.id, "--within", "1d").err.splitlines()
    assert "'resolution' leaks the outcome, and was left out" in left_out
    assert "'verdict' all but decides how a case ends" in suspected


def test_a_column_of_variants_is_left_out(client, tmp_path):
    rng = random.Random(0)
    paths = [["open", *rng.choices("abc", k=rng.randint(1, 3)), "done"] for _ in range(400)]
    lines = [f"{case},{step},{'-'.join(path)},{case % 39}" for case, path in enumerate(paths) for step in path]
    (file := tmp_path / "log.csv").write_text("\n".join(["case,activity,route,desk", *lines]))
    found = summary(client, client.import_log(file))
    assert (list(found.columns), "'route' leaks the outcome" in found.warnings[0]) == (["desk"], True)


def test_amounts_are_kept_where_ids_and_a_saved_index_are_not(client, tmp_path):
    rows = np.random.default_rng(0).permutation(40_000)
    frame = pd.DataFrame({"case": rows // 2, "activity": np.where(rows % 2, "a", "b")}, index=rows)
    frame.assign(amount=rows + 0.5, note=[f"n{row}" for row in rows]).to_parquet(tmp_path / "log.parquet")
    assert list(summary(client, client.import_log(tmp_path / "log.parquet")).columns) == ["amount"]


def test_a_number_counts_by_its_size_even_if_it_is_new(client, whole, imported):
    rng = random.Random(0)
    tiers = whole.groupby("case")["tier"].first()
    amount = {case: 1000 * "ABC".index(tier) + rng.randrange(900) for case, tier in tiers.items()}
    run = imported(as_at(whole).assign(amount=whole["case"].map(amount)).drop(columns="tier"))
    live = [[{"time": NOW, "state": "New", "amount": amount}] for amount in (400.5, 1500.5)]
    small, large = client.forecast_batch(run, live, within="20d").forecasts
    assert min(small.then["Approved"], large.then["Refused"]) > 0.85


def test_one_log_without_times_goes_by_steps(kinemap, client, name):
    paths = [["web", "check", "hold", "paid"], ["phone", "check", "hold", "dropped"]]
    client.import_log([*paths * 100, paths[0][:2], paths[1][:3]], name=name)
    answer = kinemap("forecast", name, "--within", 2, "--until", "paid", "--json").json
    web, phone = answer["results"]
    assert (answer["by_steps"], web["case"], phone["case"]) == (True, "201", "202")
    assert min(web["then"]["paid"], phone["then"]["dropped"]) > 0.95
    assert (web["next_law"], web["until"]["median"], phone["until"]["median"]) == ("hold", 2, None)
    assert set(client.similar_frame(name, [{"state": "phone"}, {"state": "check"}])["last_state"]) == {"dropped"}
    for arguments in {"within": "1d"}, {"at": NOW}:
        with pytest.raises(InvalidInput, match="no times"):
            client.forecast(name, 201, **arguments)


def test_a_log_too_small_to_test_goes_by_the_state_and_says_so(client, tmp_path):
    run = client.align(written(as_at(claims(12, days=20)), tmp_path / "few.csv"))
    reply = client.forecast(run, [{"time": NOW, "state": "New"}], within="2d")
    assert (reply.provenance.back_test.cases, reply.forecasts[0].then["Review"] > 0.8) == (0, True)
    assert "too few cases for a back-test" in reply.provenance.warnings[-1]


def test_a_long_log_keeps_its_cases_and_amounts_and_drops_its_ids(client, tmp_path):
    """More rows than a batch, and more amounts and ids than a column can have."""
    rng, count = np.random.default_rng(0), 45_000
    cases = pd.DataFrame({"case": range(count), "amount": rng.uniform(0, 1000, count)})
    ends = np.where(cases["amount"] < 500, "paid", "audited")
    log = pd.concat(cases.assign(activity=step) for step in ("new", "seen", ends)).sort_values("case", kind="stable")
    log.assign(receipt=[f"r{row}" for row in range(len(log))]).to_parquet(path := tmp_path / "log.parquet", index=False)
    found = summary(client, run := client.import_log(path))
    assert (found.cases, found.open_cases, list(found.columns)) == (count, 0, ["amount"])
    assert client.forecast(run, [{"state": "new", "amount": 901.2345}], steps=2).forecasts[0].then["audited"] > 0.95
    with pytest.raises(InvalidInput, match="too many values to filter by"):
        client.similar(run, 0, where={"amount": 901})
