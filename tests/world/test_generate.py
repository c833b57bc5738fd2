import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kinemap.core.errors import InvalidInput, LimitExceeded
from kinemap.world.generate import generate
from kinemap.world.settings import WorldSettings


def edges_of(world):
    return list(zip(world.source.tolist(), world.target.tolist(), strict=True))


@settings(max_examples=60)
@given(st.data(), st.integers(2, 12), st.booleans(), st.sampled_from([0, 0.5, 1]))
def test_any_allowed_settings_give_the_stated_graph(data, states, connected, two_way):
    sinks = data.draw(st.integers(0, states - 1))
    count = data.draw(st.integers(states - 1 if connected else 1, (states - sinks) * (states - 1)))
    world = generate(WorldSettings(states, count / states, sinks, two_way, connected=connected), seed=count)
    edges = edges_of(world)
    assert len(set(edges)) == len(edges) == len(set(world.law.tolist())) == count
    assert all(a != b and a < states - sinks for a, b in edges)
    if connected:
        assert len(nx.node_connected_component(nx.Graph(edges), 0)) == states


def test_the_default_is_the_papers_world():
    world = generate(WorldSettings(names="paper"), 0)
    assert world.states == [str(number) for number in range(1, 11)]
    assert [world.laws[law] for law in world.law] == [f"{a + 1}s{b + 1}" for a, b in edges_of(world)]
    assert len(world.laws) == 21
    assert 9 not in world.source
    assert set(world.weight) == {1}


def test_every_allowed_edge_is_as_likely_as_any_other():
    seen = np.zeros((4, 4))
    for seed in range(600):
        world = generate(WorldSettings(states=4, density=1), seed)
        seen[world.source, world.target] += 1 / 600
    assert seen[:3][~np.eye(4, dtype=bool)[:3]] == pytest.approx(4 / 9, abs=0.07)


def test_a_seed_repeats_and_another_differs():
    first, again, other = (edges_of(generate(WorldSettings(50), seed)) for seed in (1, 1, 2))
    assert first == again != other


def test_opaque_names_do_not_follow_the_graph():
    world = generate(WorldSettings(500), 0)
    numbers = np.array([int(state[1:]) for state in world.states])
    for order in world.source, numbers[world.source], numbers[world.target]:
        assert abs(np.corrcoef(order, world.law)[0, 1]) < 0.1


def test_two_way_pairs_shared_laws_and_weights():
    world = generate(WorldSettings(300, two_way=0.4, laws=15, weight_spread=0.7), 0)
    edges = set(edges_of(world))
    assert np.mean([(b, a) in edges for a, b in edges]) == pytest.approx(0.4, abs=0.02)
    assert len(world.laws) == len(set(world.law.tolist())) == 15
    assert np.log(world.weight).std() == pytest.approx(0.7, abs=0.07)


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"states": 1}, InvalidInput, "states"),
        ({"states": 10**7}, LimitExceeded, "states"),
        ({"states": 10**6, "density": 100}, LimitExceeded, "density"),
        ({"density": 9}, InvalidInput, "density"),
        ({"density": float("nan")}, InvalidInput, "density"),
        ({"density": 0.5, "connected": True}, InvalidInput, "density"),
        ({"sinks": 10}, InvalidInput, "sinks"),
        ({"laws": 22}, InvalidInput, "laws"),
        ({"laws": 3, "names": "paper"}, InvalidInput, "opaque"),
    ],
)
def test_impossible_settings_are_refused(fields, error, cause):
    with pytest.raises(error, match=cause):
        WorldSettings(**fields)
