"""Causes where times are tied, coarse for some actions, shown twice or missing; and rare ones."""

from dataclasses import replace

import numpy as np
import pytest

from kinemap.alignment.linking import stored
from kinemap.alignment.linking.apply import apply
from kinemap.alignment.linking.files import File, Joining
from kinemap.alignment.linking.link import link
from kinemap.alignment.linking.logs import changes_of, units_of
from kinemap.alignment.linking.scoring import Sides
from kinemap.alignment.recovery.types import NO_HINTS
from kinemap.core.durations import DAY, HOUR
from kinemap.core.progress import silent
from kinemap.store.links import LINK_MODELS
from tests.alignment.desk import desk, linked, right, rows, written


def moments(cases=150, steps=4):
    rng = np.random.default_rng(0)
    return rng.uniform(0, 200 * DAY, (cases, 1)) + np.cumsum(rng.uniform(HOUR, 30 * HOUR, (cases, steps)), axis=1)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("tick", [60, DAY])
def test_of_two_actions_at_one_time_the_one_that_never_comes_alone_is_the_cause(order, tick):
    times = (moments() * (30 if tick == DAY else 1)) // tick * tick
    states = [[("New", a), ("Done", c), ("Open", d)] for a, _, c, d in times]
    laws = [
        [("open", a), ("update", b), ("close", c), *[("update", d), ("reopen", d)][::order]] for a, b, c, d in times
    ]
    dictionary = linked(written(states), written(laws)).dictionary
    assert {law for law, *step in rows(dictionary) if step == ["Done", "Open"]} == {"reopen"}


@pytest.mark.parametrize("order", [1, -1])
def test_two_actions_that_always_come_together_share_the_credit(order):
    states = [[("New", a), ("Done", b)] for a, b in moments(steps=2)]
    laws = [[("open", a), *[("sign", b), ("seal", b)][::order]] for a, b in moments(steps=2)]
    found = linked(written(states), written(laws))
    assert found.links.cause_confidence[1::2] == pytest.approx(0.5, abs=0.02)
    assert {law for law, *step in rows(found.dictionary) if step == ["New", "Done"]} == {"sign", "seal"}


def test_an_action_causes_the_changes_that_follow_it_at_once_though_most_come_by_themselves():
    times = moments(400, 5)
    times[:100, 3] = times[:100, 4] - 1
    states = [[("New", case[0]), ("Done", case[4])] for case in times]
    laws = [[("open", case[0]), *(("ask", time) for time in case[1:4])] for case in times]
    found = rows(linked(written(states), written(laws)).dictionary)
    assert (found["ask", "New", "Done"], found[None, "New", "Done"]) == (100, 300)


def test_slow_causes_do_not_pass_for_a_clock_that_is_behind():
    simulation = desk(clock={"rate": 3, "lag": 3 * DAY}, ids="shared")
    links = linked(simulation.states, simulation.laws).links
    assert links.logs[0].clock_offset == 0
    assert right(simulation, links)[1] >= 0.98


def with_ids(states, laws):
    ids = [np.random.default_rng(case).bytes(5).hex() for case in range(len(states))]
    return [replace(written(cases), cases=ids) for cases in (states, laws)]


def test_without_times_an_action_that_starts_nearly_every_case_opens_it():
    rng = np.random.default_rng(0)
    paths = [np.cumsum(rng.integers(1, 3, 4)) % 5 for _ in range(300)]
    states = [[("New", 0), *((f"S{state}", 0) for state in path)] for path in paths]
    laws = [[("open", 0)] * (case % 10 > 0) + [(f"to {s}", 0) for s in path] for case, path in enumerate(paths)]
    found = linked(*(replace(log, times=None) for log in with_ids(states, laws)))
    assert rows(found.dictionary, 0.9)["open", None, "New"] == 270


def test_by_dates_an_idle_action_on_the_day_of_an_automatic_change_is_not_its_cause():
    simulation = desk(clock={"dates_only": True, "rate": 3, "lag": DAY}, ids="shared", automatic=0.2, idle=0.4)
    assert np.array_equal(linked(simulation.states, simulation.laws).links.cause, simulation.planted.cause)


def test_a_heartbeat_on_the_minute_does_not_coarsen_the_other_actions():
    times, states, laws = moments(60, 3) / 10, [], []
    for a, b, c in times + 1.7e9:
        states.append([("New", a), ("Open", b), ("Done", c)])
        beats = [("beat", minute) for minute in np.arange(a // 60 + 1, a // 60 + 600) * 60]
        laws.append(sorted([("open", a - 2), ("start", b - 2), ("finish", c - 2), *beats], key=lambda row: row[1]))
    states, laws = (replace(log, times=log.times - 1.7e9) for log in map(written, (states, laws)))
    found = rows(linked(states, laws).dictionary, 0.9)
    assert [found[row] for row in [("open", None, "New"), ("start", "New", "Open"), ("finish", "Open", "Done")]] == [
        60
    ] * 3


def test_the_hour_that_a_clock_shows_twice_is_placed_by_its_evidence():
    times = np.random.default_rng(0).uniform(0, 20 * HOUR, (300, 1)) + np.cumsum(moments(300, 3) % 900 + 60, axis=1)
    shown = times + HOUR * (times < 10 * HOUR) - 2
    states = written([list(zip(["New", "Open", "Done"], case, strict=True)) for case in times])
    laws = written(
        [sorted(zip(["open", "start", "finish"], case, strict=True), key=lambda row: row[1]) for case in shown]
    )
    found = linked(states, laws)
    assert rows(found.dictionary) == {
        ("open", None, "New"): 300,
        ("start", "New", "Open"): 300,
        ("finish", "Open", "Done"): 300,
    }
    assert len(found.links.reread)


def test_a_change_with_no_time_takes_the_action_between_its_neighbours():
    simulation = desk()
    times = np.where(
        np.random.default_rng(0).random(len(simulation.states.times)) < 0.03, np.nan, simulation.states.times
    )
    found = linked(replace(simulation.states, times=times), simulation.laws)
    assert right(simulation, found.links)[1] >= 0.995
    assert rows(found.dictionary, 0.9).keys() <= rows(simulation.planted.dictionary).keys()


def test_no_step_is_counted_across_a_gap():
    simulation = desk()
    states = simulation.states
    lost = np.random.default_rng(0).random(len(states.tokens)) < 0.2
    lost[states.offsets[:-1]] = lost[states.offsets[1:] - 1] = False
    gapped = replace(states, gaps=np.flatnonzero(lost) + 1).only(~lost)
    assert rows(linked(gapped, simulation.laws).dictionary, 0.9).keys() <= rows(simulation.planted.dictionary).keys()


def test_a_few_changes_that_surely_had_no_action_are_a_settled_row():
    times = moments(1000, 3)
    states = [[("New", a), ("Paid", b), ("Done", c)] for a, b, c in times]
    laws = [[("open", a), *[("pay", b)] * (case >= 5), ("finish", c)] for case, (a, b, c) in enumerate(times)]
    assert rows(linked(written(states), written(laws)).dictionary, 0.99)[None, "New", "Paid"] == 5


@pytest.mark.parametrize("clock", [{}, {"dates_only": True, "rate": 3}], ids=["times", "dates"])
def test_logs_in_the_right_order_are_reliable_and_swapped_ones_are_not(clock):
    simulation = desk(idle=0.4, idle_laws=2, clock=clock)
    assert linked(simulation.states, simulation.laws).verdict.level == "reliable"
    assert "swapped" in linked(simulation.laws, simulation.states).verdict.reason


def test_no_renaming_is_advised_where_the_tokens_overrule_the_headers():
    simulation = desk(300)
    verdict = linked(simulation.laws, simulation.states, headers="as given").verdict
    assert "swapped" in verdict.reason and "rename" not in verdict.advice[0]


def test_a_status_that_every_case_logs_twice_is_no_sign_of_swapped_logs():
    times = moments(200, 4)
    states = [
        list(zip(["New", "Queued", "Queued", "Running", "Done"], [*own, own[-1] + HOUR], strict=True)) for own in times
    ]
    laws = [[("submit", a), ("stage", b), ("launch", d)] for a, b, _, d in times]
    assert linked(written(states), written(laws)).verdict.level == "reliable"


def test_the_links_hardly_depend_on_the_seed():
    simulation = desk(600, overlap=0.5, clock={"dates_only": True, "rate": 4})
    counts = [linked(simulation.states, simulation.laws, seed=seed).links.linked_cases for seed in range(3)]
    assert np.ptp(counts) <= 0.03 * min(counts)


def test_a_stored_model_links_other_files_whose_tokens_are_numbered_otherwise(tmp_path):
    first, later = (desk(seed=seed, clock={"offset": HOUR}) for seed in (0, 1))
    LINK_MODELS.write(tmp_path / "models", stored.flattened(linked(first.states, first.laws).learned.models))
    model = stored.rebuilt(LINK_MODELS.read(tmp_path / "models"))[0].model
    rng = np.random.default_rng(0)
    states, laws = later.states.shuffled(rng), later.laws.shuffled(rng)
    changes, (units,) = changes_of(states, File(), rng)[0], units_of(laws, File(), len(laws), rng)
    edges = apply(model, Sides(changes, units.actions, True))
    sure = edges.confidence > 0.9
    cases = np.array(states.cases)[changes.log_case[edges.case[sure]]]
    partners = np.array(laws.cases)[units.actions.log_case[edges.unit[sure]]]
    planted = np.array(later.laws.cases)[later.planted.partner]
    assert dict(zip(cases, partners, strict=True)) == dict(zip(later.states.cases, planted, strict=True))


def test_cases_that_all_start_in_one_second_link_by_their_later_events():
    times = np.c_[np.zeros(10_000), np.cumsum(np.random.default_rng(0).uniform(60, 9 * HOUR, (10_000, 3)), axis=1)]
    states = written([list(zip("ABCD", case, strict=True)) for case in times])
    links = linked(states, written([list(zip("abcd", case - 1, strict=True)) for case in times])).links
    assert np.count_nonzero(links.merged & (links.state_case == links.law_case)) >= 9990


def test_a_long_case_with_only_dates_is_aligned_in_pieces(monkeypatch):
    monkeypatch.setattr("kinemap.alignment.linking.causes.paired.LONGEST", 50)
    rng = np.random.default_rng(0)
    steps, days = rng.integers(1, 3, 600), np.arange(600) // 5 * DAY
    states = written([list(zip(np.array(list("ABCDE"))[np.cumsum(steps) % 5], days, strict=True))])
    actions = [(law, day) for step, day in zip(steps, days, strict=True) for law in ["look"] * step + [f"by {step}"]]
    states, laws = (replace(log, cases=["pump"]) for log in (states, written([actions])))
    links = link(states, laws, Joining(), True, NO_HINTS, 0, silent).links
    is_cause = np.array([law != "look" for law, _ in actions])
    assert np.array_equal(links.cause[1:], np.flatnonzero(is_cause)[1:])
    assert np.array_equal(links.action_after[~is_cause], np.cumsum(is_cause)[~is_cause] - 1)


def scripts(kind):
    """Logs whose tokens read as well either way round."""
    rng, times = np.random.default_rng(1), moments(200, 4)
    if kind == "one action":
        tyres = rng.choice(["Soft", "Medium", "Hard"], times.shape)
        states = [list(zip(*case, strict=True)) for case in zip(tyres, times, strict=True)]
        return states, [[("stop", at) for at in case[1:]] for case in times]
    if kind == "the last steps":
        states = [[("New", a), ("Queued", b), ("Running", c), ("Done", d), ("Gone", d + HOUR)] for a, b, c, d in times]
        return states, [[("start", c), ("stop", d), ("purge", d + HOUR)] for *_, c, d in times]
    states = [list(zip(["Up", "Paused", "Resumed", "Down"], case, strict=True)) for case in times]
    acted = times - [15, 25, 20, 30] - rng.exponential(1, times.shape)
    return states, [list(zip(["create", "pause", "resume", "delete"], case, strict=True)) for case in acted]


@pytest.mark.parametrize("kind", ["one action", "the last steps", "slow effects"])
def test_where_tokens_read_either_way_precedence_shows_swapped_logs_unless_headers_name_them(kind):
    states, laws = (written(log) for log in scripts(kind))
    assert linked(states, laws).verdict.level == "reliable"
    verdict = linked(laws, states).verdict
    assert "swapped" in verdict.reason and "rename" in verdict.advice[0]
    assert "swapped" not in linked(laws, states, headers="as given").verdict.reason
