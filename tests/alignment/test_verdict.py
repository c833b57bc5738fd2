"""The tests that every answer faces, on logs that fit in order and are still no evidence, or wrong."""

from dataclasses import replace

import numpy as np
import pytest

from kinemap.alignment.recovery.criticism import effective_variants, rates_check, variation, variety_check
from kinemap.alignment.recovery.decipher.verdict import opening_check
from kinemap.alignment.recovery.recover import recover
from kinemap.alignment.recovery.schedule import schedule_evidence
from kinemap.alignment.recovery.swapped import are_swapped
from kinemap.alignment.recovery.verdict import LEAST_DIFFERENCE, is_sound, judge
from kinemap.core.errors import NotFound
from kinemap.core.log import Log
from kinemap.core.progress import silent
from kinemap.world.generate import generate
from kinemap.world.settings import Clock, SimulationSettings, WorldSettings
from kinemap.world.simulate import simulate
from tests.alignment.planted import logs_of, random_world


def evidence_of(found):
    return {item.name: item for item in found.verdict.evidence}


def stamped(log, waits, seed):
    """Each event comes about its own wait after the one before."""
    return replace(log, times=np.cumsum(waits * np.random.default_rng(seed).lognormal(0, 0.3, len(waits))))


@pytest.mark.parametrize("method", ["matching", "decipherment"])
def test_one_script_is_no_evidence_however_often_it_is_repeated(method):
    found = recover(Log.from_sequences(["abcdef"] * 600), Log.from_sequences(["vwxyz"] * 600), method)
    assert found.verdict.level == "uncertain"
    assert evidence_of(found)["courses"].passed is False
    assert found.dictionary.confidence.max() <= 0.5


@pytest.mark.parametrize(("slower", "level"), [(1.5, "reliable"), (30, "unrelated")])
def test_times_can_refute_a_matching(slower, level):
    states, laws, _ = logs_of(random_world(10), walks=1000)
    timed = (
        stamped(states, np.full(len(states.tokens), 60), 1),
        stamped(laws, np.full(len(laws.tokens), 60 * slower), 2),
    )
    found = recover(*timed, "matching", joining=None)
    times = evidence_of(found)["times"]
    assert (found.verdict.level, times.passed) == (level, level == "reliable")
    assert f"{times.value:.0%} of changes come far sooner or later" in found.verdict.reason


def loans(level, seed, days=1.0):
    """Staff work on a case in bouts, whose order no state explains. Only the decision comes with an action."""
    rng, cases = np.random.default_rng(seed), []
    for _ in range(300):
        decided = 86_400 * days * rng.lognormal(0, 0.5)
        bouts = np.sort(rng.uniform(0, decided, (rng.integers(1, 4), 1)) + np.arange(3), axis=None)
        names = [f"{task} {part}" for task in rng.choice(list("abcd"), len(bouts) // 3) for part in "123"]
        path = ["New", *["Checked", "Held", "Checked"][: rng.integers(4)], rng.choice(["Granted", "Declined"])]
        changes = list(zip(path, [0, *np.arange(1, len(path) - 1), decided], strict=True))
        cases.append(changes if level == "state" else [("open", 0), *zip(names, bouts, strict=True), ("end", decided)])
    log = Log.from_sequences([name for name, _ in case] for case in cases)
    return replace(log, times=np.array([time for case in cases for _, time in case]))


@pytest.mark.parametrize(("days", "level"), [(1.3, "uncertain"), (8, "unrelated")])
def test_logs_that_nothing_fits_are_unrelated_only_if_their_schedules_differ(days, level):
    found = recover(loans("state", 0), loans("law", 1, days), "matching", joining=None)
    assert (found.verdict.level, evidence_of(found)["schedule"].passed) == (level, level == "uncertain")
    assert ("may still be of one system" in found.verdict.reason) == (level == "uncertain")
    assert found.dictionary.confidence.max() <= 0.5


def test_there_is_no_schedule_without_times():
    assert schedule_evidence(replace(loans("state", 0), times=None), loans("law", 1)) is None


def test_a_score_that_the_reason_quotes_against_the_logs_is_not_shown_as_passed():
    one_script = variety_check(Log.from_sequences([["a", "b"]] * 100))
    verdict = judge([rates_check(0.24), one_script], 1, None).verdict
    assert (verdict.level, verdict.evidence[0].needed, verdict.evidence[0].passed) == (
        "unrelated",
        LEAST_DIFFERENCE,
        False,
    )
    assert "24%" in verdict.reason


def test_an_unknown_method_is_refused():
    with pytest.raises(NotFound, match="closest: 'matching'"):
        recover(Log.from_sequences(["ab"]), Log.from_sequences(["x"]), "matchng")


def test_actions_that_each_give_their_state_away_do_not_pass_for_states():
    both = logs_of(random_world(8), opening=True)[0]
    cases = list(both)
    actions = Log.from_sequences(
        [f"{a} to {b}" for a, b in zip(["", *case], case, strict=False)] for case in cases[::2]
    )
    states = Log.from_sequences(cases[1::2])
    found = recover(actions, states)
    assert (found.verdict.level, "swapped" in found.verdict.reason) == ("uncertain", True)
    assert found.dictionary.confidence.max() <= 0.5


def test_of_two_orders_that_both_fit_only_the_closer_is_reliable():
    world = generate(WorldSettings(states=5, laws=8, connected=True), 4)
    how = SimulationSettings(walks=400, opening=True, clock=Clock())
    states, laws = simulate(world, how, 1).states, simulate(world, how, 2).laws
    assert recover(states, laws, joining=None).verdict.level == "reliable"
    swapped = recover(laws, states, joining=None).verdict
    assert (swapped.level, "swapped" in swapped.reason, is_sound(swapped)) == ("uncertain", True, True)


def test_few_opened_cases_are_no_sign_of_swapped_logs():
    world = generate(WorldSettings(states=5, laws=8, connected=True), 4)
    how = SimulationSettings(walks=400, opening=True, clock=Clock())
    states, laws = simulate(world, how, 1).states, simulate(world, how, 2).laws
    found = recover(states, laws, "decipherment", joining=None)
    evidence = [*found.verdict.evidence, opening_check(unopened=0.9).evidence]
    found = replace(found, verdict=replace(found.verdict, level="uncertain", evidence=evidence))
    assert not are_swapped(found, states, laws, "decipherment", 0, silent)


@pytest.mark.parametrize("name", ["row {case}.{step}", "case {case}"])
def test_a_column_of_ids_is_named_as_the_mistake(name):
    states = logs_of(random_world(10), walks=50)[0]
    ids = Log.from_sequences([name.format(case=case, step=step) for step in range(4)] for case in range(50))
    for logs, side in ((states, ids), "law log"), ((ids, states), "state log"):
        found = recover(*logs)
        assert found.verdict.level == "unrelated"
        assert "a column of ids" in found.verdict.reason
        assert side in found.verdict.advice[0]


def test_courses_are_counted_by_their_shares():
    assert effective_variants(Log.from_sequences(["ab", "ba", "abc", "a"] * 9)) == pytest.approx(4)
    assert effective_variants(Log.from_sequences(["ab"] * 997 + ["ba", "abc", "a"])) < 1.05


def test_variation_leaves_out_sampling_noise():
    rng, shares = np.random.default_rng(0), np.full(200, 1 / 200)
    assert variation(rng.multinomial(2000, shares), rng.multinomial(5000, shares)) < 0.02
    assert variation(np.array([7000, 3000]), np.array([5000, 5000])) == pytest.approx(0.2, abs=0.01)
