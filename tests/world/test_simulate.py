import os
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
import pytest

from kinemap.core.durations import DAY
from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.core.world import World
from kinemap.formats.logs.read import read_log
from kinemap.world.generate import generate
from kinemap.world.settings import Clock, SimulationSettings, WorldSettings
from kinemap.world.simulate import simulate
from kinemap.world.tickets import WORKFLOW, ticket_world
from kinemap.world.timing import EPOCH

WORLD = generate(WorldSettings(20, names="paper", connected=True), 0)
EXAMPLES = Path(__file__).parents[2] / "examples"


def run(seed=0, world=WORLD, walks=3000, **fields):
    return simulate(world, SimulationSettings(walks, **fields), seed)


def events(log):
    return np.array(log.vocabulary)[log.tokens]


def fan(weights, stop=None):
    """One state with an edge of each weight to a dead end."""
    count = len(weights)
    names = [str(number) for number in range(count + 1)]
    return World(
        names, names[1:], np.zeros(count, int), np.arange(count) + 1, np.arange(count), np.array(weights), stop=stop
    )


def test_both_logs_and_the_truth_describe_the_same_walks():
    simulation = run()
    assert list(simulation.laws) == [[f"{a}s{b}" for a, b in pairwise(walk)] for walk in simulation.states]
    assert simulation.truth == Counter((f"{a}s{b}", (a, b)) for walk in simulation.states for a, b in pairwise(walk))
    assert set(simulation.laws.vocabulary) <= set(WORLD.laws)
    assert simulation.laws.vocabulary == list(dict.fromkeys(events(simulation.laws)))


def test_only_a_dead_end_or_the_drawn_length_ends_a_walk():
    dead_ends = set(WORLD.states) - {WORLD.states[state] for state in WORLD.source}
    walks = list(run(min_length=7, max_length=7).states)
    assert len(walks) == 3000
    assert all(len(walk) == 7 or walk[-1] in dead_ends for walk in walks)
    assert not any(dead_ends & set(walk[:-1]) for walk in walks)
    ring = World(["a", "b"], ["x"], np.array([0, 1]), np.array([1, 0]), np.zeros(2, int), np.ones(2))
    assert set(run(world=ring).states.lengths) == set(range(2, 21))


def test_edges_are_taken_in_proportion_to_their_weights():
    counts = Counter(events(run(world=fan([1.0, 2, 3, 4, 5]), walks=30_000).laws))
    assert [counts[law] / 2000 for law in "12345"] == pytest.approx([1, 2, 3, 4, 5], abs=0.15)


def test_a_state_can_end_a_walk():
    simulation = run(world=fan([1.0], stop=np.array([3.0, 0])))
    assert len(simulation.laws) / len(simulation.states) == pytest.approx(0.25, abs=0.03)


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="cores are counted another way")
def test_walks_depend_on_the_seed_and_not_on_the_cores(monkeypatch):
    def walked(seed, cores):
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(cores))
        return run(seed, walks=50_000).laws.tokens

    assert np.array_equal(walked(1, 1), walked(1, 4))
    assert not np.array_equal(walked(1, 1)[:100], walked(2, 1)[:100])


def test_noise_and_rare_tokens_touch_one_side():
    clean, noisy = run(), run(noise=0.2, rare_laws=3)
    assert list(noisy.states) == list(clean.states)
    assert noisy.truth == clean.truth
    assert np.mean(events(noisy.laws) != events(clean.laws)) == pytest.approx(0.2, abs=0.02)
    assert [n for law, n in Counter(events(noisy.laws)).items() if law not in WORLD.laws] == [2, 2, 2]

    noisy = run(state_noise=0.2, rare_states=1)
    assert list(noisy.laws) == list(clean.laws)
    assert np.mean(events(noisy.states) != events(clean.states)) == pytest.approx(0.19, abs=0.02)
    assert len(set(noisy.states.vocabulary) - set(WORLD.states)) == 1


def test_an_opening_action_has_no_earlier_state():
    simulation = run(opening=True)
    assert all(walk[0] == "open" and "open" not in walk[1:] for walk in simulation.laws)
    opened = {state: count for (_, (before, state)), count in simulation.truth.items() if before is None}
    assert opened == Counter(walk[0] for walk in simulation.states)


def test_added_names_never_collide_with_the_worlds():
    world = replace(fan([1.0, 1.0]), laws=["open", "idle1"])
    laws = run(world=world, opening=True, idle=0.5, idle_laws=1).laws
    assert sorted(laws.vocabulary) == ["idle1", "idle1'", "open", "open'"]


def test_idle_actions_change_nothing_and_belong_to_the_system():
    def idling(simulation):
        return {key: count for key, count in simulation.truth.items() if key[0].startswith("idle")}

    first, second = run(1, idle=0.3), run(2, idle=0.3, changes_only=True)
    assert all(before == after for _, (before, after) in idling(first))
    assert sum(idling(first).values()) / first.truth.total() == pytest.approx(0.3, abs=0.02)
    assert idling(first).keys() == idling(second).keys()
    assert list(second.states) == [[state for state, _ in groupby(walk)] for walk in run(2, idle=0.3).states]


def median_waits(log):
    waits = defaultdict(list)
    for position in log.followed().tolist():
        waits[log.vocabulary[log.tokens[position + 1]]].append(log.times[position + 1] - log.times[position])
    return {law: np.median(times) for law, times in waits.items() if len(times) > 100}


def test_each_transition_keeps_its_duration_across_seeds():
    first, second = (median_waits(run(seed, clock=Clock()).laws) for seed in (1, 2))
    assert all(first[law] == pytest.approx(second[law], rel=0.25) for law in first.keys() & second.keys())
    assert max(first.values()) > 20 * min(first.values())


def test_a_law_is_timed_with_the_state_it_enters_until_the_clock_errs():
    exact, jittered = (run(opening=True, clock=Clock(jitter=jitter)) for jitter in (0, 60))
    assert np.array_equal(exact.laws.times, exact.states.times)
    assert np.std(jittered.laws.times - jittered.states.times) == pytest.approx(60, rel=0.05)
    laws = run(clock=Clock(jitter=DAY)).laws
    assert (laws.times[laws.followed() + 1] >= laws.times[laws.followed()]).all()
    assert not (run(clock=Clock(dates_only=True)).states.times % DAY).any()
    assert run().states.times is None


def test_a_period_cuts_cases_at_both_edges():
    simulation = run(opening=True, period=2, clock=Clock(period_days=10, cut=True))
    days = (simulation.laws.times - EPOCH) / DAY
    assert 20 <= days.min() < 20.1 < 29.9 < days.max() < 30
    assert 0.1 < np.mean([walk[0] != "open" for walk in simulation.laws]) < 0.9
    assert simulation.truth.total() == len(simulation.laws.tokens)


def test_weights_drift_with_the_period_and_not_with_the_seed():
    def shares(seed, period):
        counts = Counter(events(run(seed, fan([1.0] * 20), 40_000, period=period, drift=0.5).laws))
        return np.log([counts[str(law)] for law in range(1, 21)])

    assert shares(1, 0).std() < 0.05
    assert 0.3 < shares(1, 1).std() < 0.7
    assert (shares(1, 1) - shares(2, 1)).std() < 0.1


def test_refusals():
    with pytest.raises(InvalidInput, match="dead end"):
        run(world=replace(fan([1.0]), start=np.array([0.0, 1.0])))
    with pytest.raises(InvalidInput, match="empty log"):
        len(run(world=fan([1e-9], stop=np.ones(2))).laws)
    with pytest.raises(InvalidInput, match="min_length"):
        run(min_length=30)
    with pytest.raises(LimitExceeded, match="walks"):
        run(walks=10**8)


def test_tickets_follow_the_workflow_and_rarely_leave_the_archive():
    walks = SimulationSettings(walks=700, min_length=100, max_length=100, clock=Clock())
    simulation = simulate(ticket_world(), walks, 0)
    assert set(simulation.truth) == {(law, (source, target)) for source, law, target, _ in WORKFLOW}
    assert {(walk[0], walk[-1]) for walk in simulation.states} == {("New", "Closed"), ("New", "Archived")}
    assert simulation.truth["restore", ("Archived", "Triaged")] < 0.05 * len(simulation.states)


def test_the_examples_are_independent_walks_of_the_ticket_workflow():
    states, laws = (read_log(EXAMPLES / name, name)[0] for name in ("states.csv", "actions.csv"))
    assert {pair for walk in states for pair in pairwise(walk)} == {(a, b) for a, _, b, _ in WORKFLOW}
    assert set(laws.vocabulary) == {law for _, law, _, _ in WORKFLOW}
    assert not set(states.cases) & set(laws.cases)
    assert np.isin(laws.times, states.times).mean() < 0.01
