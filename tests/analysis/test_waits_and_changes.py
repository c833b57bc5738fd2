"""Waits and comparisons find what was planted, in exports that cut cases off."""

import random

import numpy as np
import pytest
from lxml import html
from scipy import stats

from kinemap.core.errors import InvalidInput, NotFound, WrongState
from kinemap.core.survival import OPEN, Stays
from kinemap.report.analysis_words import differences_table
from kinemap.v1.analysis_pb2 import Difference
from tests.analysis.desk import DAY, START, aligned, reviews, stamp


@pytest.fixture(scope="module")
def young(client, tmp_path_factory):
    """A month's cases, of which many are open."""
    return aligned(client, tmp_path_factory.mktemp("young"), reviews(0, 3000, 30), last=START + 30 * DAY)


@pytest.mark.parametrize("seed", range(20))
def test_percentiles_are_those_of_scipys_kaplan_meier(seed):
    rng, levels = np.random.default_rng(seed), [0.2537, 0.5011, 0.9013]  # never met exactly
    state, seconds, is_open = rng.integers(3, size=150), rng.integers(30, size=150) * 1.0, rng.random(150) < 0.4
    found = Stays(state, seconds, np.where(is_open, OPEN, state), 4, 4, 30).quantiles_by_state(levels)
    for own in range(3):
        curve = stats.ecdf(stats.CensoredData.right_censored(seconds[state == own], is_open[state == own])).cdf
        wanted = np.r_[curve.quantiles, np.nan][np.searchsorted(curve.probabilities, levels)]
        np.testing.assert_array_equal(found[:, own], wanted)
    assert np.isnan(found[:, 3]).all()


def test_each_way_out_gets_its_own_median_though_open_stays_hide_their_way():
    rng = np.random.default_rng(0)
    way, watched = rng.integers(2, size=20_000), rng.uniform(0, 30, 20_000)
    seconds = np.array([1, 15])[way] * rng.lognormal(0, 0.8, len(way))
    stays = Stays(0 * way, np.minimum(seconds, watched), np.where(seconds > watched, OPEN, way), 1, 2, 30)
    assert np.median(seconds[(way == 1) & (seconds < watched)]) < 10
    assert stays.quantiles_by_way([0.5])[0] == pytest.approx([1, 15], rel=0.06)


def test_waits_allow_for_open_cases(kinemap, young):
    found = kinemap("waits", young, "--by", "team", "--json").json
    review = {row["group"]: row for row in found["rows"] if row["state"] == "Review"}
    assert {team: row["median"] / DAY for team, row in review.items()} == pytest.approx({"quick": 3, "slow": 12}, 0.07)
    assert review["quick"]["p90"] / DAY == pytest.approx(3 * np.exp(0.6 * 1.2816), rel=0.07)
    assert (review["slow"]["open"] > 500, review["slow"]["final"]) == (True, 0)
    assert review["slow"]["share"] > 0.9 > review["quick"]["share"] > 0.7
    paid = [row for row in found["rows"] if row["state"] == "Paid"]
    assert [(row["median"], row["share"], row["final"] == row["stays"]) for row in paid] == [(None, 0, True)] * 2
    slow = {
        row["to"]: row["median"] for row in found["transitions"] if (row["from"], row["group"]) == ("Review", "slow")
    }
    assert slow == pytest.approx({"Approved": 12 * DAY, "Rejected": 12 * DAY}, rel=0.12)


def test_idle_actions_are_counted_with_who_takes_them(client, kinemap, young):
    first, *others = client.waits_frame(young, of="actions").to_dict("records")
    assert (first["law"], first["idle"]) == ("remind", first["events"])
    assert first["actors"] == [{"name": "pat", "events": first["events"], "idle": first["events"]}]
    assert {row["idle"] for row in others} == {0}
    assert "pat 100%" in kinemap("waits", young).out
    assert {actor.name for actor in client.waits(young, who="team").actions[0].actors} == {"quick", "slow"}
    with pytest.raises(NotFound, match="closest: 'team'"):
        client.waits(young, by="teem")


def test_the_dictionary_has_the_same_medians(client, young):
    dwell = {(row["from"], row["to"]): row["dwell"] for row in client.dictionary_frame(young).to_dict("records")}
    medians = {(wait.state, wait.target): wait.median for wait in client.waits(young).transitions}
    assert len(medians) == 4
    assert {step: dwell[step] for step in medians} == pytest.approx(medians, rel=1e-5)


@pytest.fixture(scope="module")
def changed(client, tmp_path_factory):
    return aligned(client, tmp_path_factory.mktemp("changed"), reviews(1, 3000, 200, START + 100 * DAY))


def test_planted_changes_are_found_and_ranked(client, kinemap, changed):
    found = kinemap("compare", changed, "--at", stamp(START + 100 * DAY), "--json").json["differences"]
    rows = {(row["measure"], row["law"], row["from"], row["to"]): (row["before"], row["after"]) for row in found}
    assert rows.pop(("dwell", "pay", "Approved", "Paid")) == pytest.approx((DAY, 3 * DAY), rel=0.05)
    assert rows.pop(("share", "robot", "Review", "Approved")) == pytest.approx((0, 0.5), abs=0.04)
    assert rows.pop(("share", "approve", "Review", "Approved")) == pytest.approx((1, 0.5), abs=0.04)
    assert rows.pop(("share", "appeal", "Rejected", "Appealed")) == pytest.approx((0, 0.1), abs=0.04)
    assert rows == {}
    assert [row["to"] for row in found] == ["Approved", "Approved", "Paid", "Appealed"]
    (paying,) = (wait.share for wait in client.waits(changed).transitions if wait.target == "Paid")
    assert found[2]["stake"] == pytest.approx(paying / 2, rel=0.15)  # two days, of one before and three after
    assert "Review -> Approved by robot new" in " ".join(kinemap("compare", changed).out.split())
    with pytest.raises(InvalidInput, match="cases begin from 2023-11-14"):
        client.compare(changed, at="2020-01-01")


def test_a_way_out_is_gone_or_taken_more_often_or_cases_stay(client, kinemap, tmp_path):
    """Later, no case is dropped, three times as many are held, and half of those are never paid."""
    runs, paid, held = [], [("Paid", "pay")], [("Held", "hold")]
    for paths in [paid, paid, [("Dropped", "drop")], held + paid], [paid] * 2 + [held + paid, held] * 3:
        rng, cases = random.Random(0), {}
        for number in range(800):
            time, steps = START + rng.uniform(0, 100 * DAY), [("New", "file"), *paths[number % len(paths)]]
            cases[f"C{number}"] = [(time + hours * 3600, *step, "u1", "quick") for hours, step in enumerate(steps)]
        runs.append(aligned(client, tmp_path, cases))
    found = {(row.source, row.target): (row.before, row.after) for row in client.compare(*runs).differences}
    wanted = {"Dropped": (0.25, 0), "Held": (0.25, 0.75), "Paid": (0.5, 0.25)}
    assert found.pop(("Held", "")) == pytest.approx((0, 0.5), abs=0.02)
    assert found == {("New", state): pytest.approx(shares, abs=0.02) for state, shares in wanted.items()}
    printed = " ".join(kinemap("compare", *runs).out.split())
    assert ("New -> Dropped gone" in printed, "New -> Held more often" in printed) == (True, True)


def test_cut_off_cases_raise_no_alarm(client, young, tmp_path):
    whole = aligned(client, tmp_path, cases := reviews(2, 6000, 120))
    period = aligned(client, tmp_path, cases, START + 60 * DAY, START + 85 * DAY)
    for pair in (young, whole), (period, young), (young,), (period,):
        reply = client.compare(*pair)
        assert (list(reply.differences), reply.tests > 5) == ([], True)


def claims(seed, count, days, wait):
    """Open for about `wait` days, in which they may be amended; then closed, and billed or reopened."""
    rng, cases = random.Random(seed), {}
    for number in range(count):
        time, steps = START + rng.uniform(0, days * DAY), [(0, "Open", "file")]
        while True:
            half = wait * rng.uniform(0.3, 0.7)
            steps += [(half, "Open", "amend"), (half, "Closed", "close")]
            if rng.random() < 0.9:
                break
            steps.append((rng.uniform(0, 2), "Open", "reopen"))
        steps.append((rng.uniform(0, 2), "Billed", "bill"))
        cases[f"C{number}"] = [(time := time + gap * DAY, *step, "u1", "quick") for gap, *step in steps]
    return cases


def test_a_first_row_that_repeats_the_state_is_no_opening(client, tmp_path):
    cases = claims(0, 3000, 300, wait=30)
    first, last = START + 100 * DAY, START + 200 * DAY
    reply = client.compare(aligned(client, tmp_path, cases), aligned(client, tmp_path, cases, first, last))
    assert list(reply.differences) == []
    assert 500 < reply.cases_after <= sum(first <= rows[0][0] <= last for rows in cases.values())


@pytest.mark.parametrize("is_plain", [False, True])
def test_a_period_in_which_no_case_begins_is_not_compared(client, tmp_path, is_plain):
    """With no amending or reopening, only the other log shows that no case begins in Closed."""
    cases = claims(1, 2000, 60, wait=200)
    if is_plain:
        cases = {case: [rows[0], *rows[2:]] for case, rows in cases.items() if len(rows) == 4}
    whole, period = (
        aligned(client, tmp_path, cases),
        aligned(client, tmp_path, cases, START + 200 * DAY, START + 330 * DAY),
    )
    with pytest.raises(WrongState, match="every case may have begun before its log"):
        client.compare(whole, period)


def test_a_wait_is_shown_with_medians_that_moved(client, tmp_path):
    """The quick cases became quicker. They are under half of all, but most of those that end in the later log."""
    runs = []
    for quick, days in (2, 400), (1, 20):
        rng, cases = random.Random(quick), {}
        for number in range(1500):
            start, wait = START + rng.uniform(0, days * DAY), DAY * rng.choice([quick, quick, 12, 12, 12])
            rows = (start, "New", "file"), (start + wait * rng.uniform(0.99, 1.01), "Done", "decide")
            cases[f"C{number}"] = [(*row, "u1", "quick") for row in rows]
        runs.append(aligned(client, tmp_path, cases, last=START + days * DAY))
    [found] = client.compare(*runs).differences
    assert (found.before, found.after) == pytest.approx((2 * DAY, DAY), rel=0.05)


def test_a_step_that_cases_repeat_has_all_its_stays_at_stake(client, tmp_path):
    """Each case is held five times, for an hour before and three after, and is otherwise busy for five hours."""
    runs = []
    for held in 1, 3:
        rng, cases = random.Random(held), {}
        for number in range(200):
            time, steps = START + rng.uniform(0, 100 * DAY), [(0, "New", "file")]
            steps += [(1, "Held", "hold"), (held, "Open", "resume")] * 5
            cases[f"C{number}"] = [
                (time := time + hours * 3600 * rng.uniform(0.9, 1.1), *step, "u1", "quick") for hours, *step in steps
            ]
        runs.append(aligned(client, tmp_path, cases))
    assert client.compare(*runs).differences[0].stake == pytest.approx(10 / 30, rel=0.1)


def test_one_restless_case_is_no_difference(client, young, tmp_path):
    cases = reviews(3, 600, 30)
    loops = [(START + i, *step, "u1", "quick") for i, step in enumerate([("New", "file"), ("Held", "hold")] * 200)]
    assert client.compare_frame(young, aligned(client, tmp_path, cases | {"loop": loops})).empty


def test_a_lag_that_moves_is_found_whatever_the_clocks(client, tmp_path):
    runs = []
    for seed, ahead, lag in (4, 0, 2), (5, 7200, 40):
        rng, rows = random.Random(seed), [(case, *row) for case, own in reviews(seed, 400, 60).items() for row in own]
        statuses = "".join(f"{c},{stamp(t)},{state}\n" for c, t, state, action, *_ in rows if action != "remind")
        acted = [(c, t + ahead - rng.uniform(0.5, 1.5) * (lag if a == "pay" else 2), a) for c, t, _, a, *_ in rows]
        (tmp_path / "s.csv").write_text("case,timestamp,status\n" + statuses)
        (tmp_path / "a.csv").write_text(
            "case,timestamp,action\n" + "".join(f"{c},{stamp(t)},{a}\n" for c, t, a in acted)
        )
        runs.append(client.align(tmp_path / "s.csv", tmp_path / "a.csv"))
    [found] = client.compare_frame(*runs).to_dict("records")
    assert (found["measure"], found["law"]) == ("lag", "pay")
    assert found["after"] - found["before"] == pytest.approx(38, abs=4)


def test_the_report_has_all_three_and_names_no_case_or_actor(kinemap, changed, tmp_path):
    (rules := tmp_path / "house.rules").write_text('"<b>no robots": never robot\n')
    assert kinemap("report", changed, "--out", tmp_path / "r.html", "--rules", rules).code == 0
    page = html.fromstring((tmp_path / "r.html").read_text("utf-8"))
    texts = {
        part: " ".join(page.get_element_by_id(part).text_content().split()) for part in ("waits", "audit", "changes")
    }
    assert "Review 3,000 0 0" in texts["waits"]
    assert "<b>no robots never robot 0 " in texts["audit"]
    assert "Review -> Approved by robot new" in texts["changes"]
    assert not [word for word in ("pat", "P1", "2024-", "2023-") if f" {word}" in " ".join(texts.values())]


def test_values_that_round_alike_are_shown_with_more_digits():
    found = [
        Difference(measure=measure, source="A", target="B", before=before, after=after)
        for measure, before, after in [("MEASURE_DWELL", 0.275, 0.286), ("MEASURE_SHARE", 0.001, 0.004)]
    ]
    assert [row[2:4] for row in differences_table(found)[1]] == [["0.275 s", "0.286 s"], ["0.10%", "0.40%"]]
