"""Random worlds."""

from itertools import chain, islice

import networkx as nx
import numpy as np

from kinemap.core.arrays import Ints
from kinemap.core.world import World
from kinemap.world.settings import WorldSettings

Edge = tuple[int, int]


def generate(settings: WorldSettings, seed: int) -> World:
    """Draws `states × density` distinct transitions evenly, with no loops and none out of a sink.

    This is the model of "Towards conceptual generalization in the embedding space", where each edge is drawn
    independently, conditioned on the number of edges that the paper states.
    """
    rng = np.random.default_rng(seed)
    source, target = np.array(sorted(_edges(settings, rng)), np.int32).T
    weight = rng.lognormal(0, settings.weight_spread, len(source))
    if settings.names == "paper":
        states = [str(state + 1) for state in range(settings.states)]
        laws = [f"{states[a]}s{states[b]}" for a, b in zip(source.tolist(), target.tolist(), strict=True)]
        return World(states, laws, source, target, np.arange(len(source), dtype=np.int32), weight)
    law_count = settings.laws or len(source)
    states = [f"S{number}" for number in rng.permutation(settings.states).tolist()]
    laws = [f"L{number}" for number in range(law_count)]
    return World(states, laws, source, target, _dealt(law_count, len(source), rng), weight)


def _edges(settings: WorldSettings, rng: np.random.Generator) -> list[Edge]:
    """Takes edges in order of need: the spanning tree, the two-way pairs, then any."""
    tree = _spanning_tree(settings, rng) if settings.connected else []
    drawn = _uniform_edges(settings, rng)
    movers = settings.states - settings.sinks
    reversible = dict.fromkeys((min(edge), max(edge)) for edge in chain(tree, drawn) if edge[1] < movers)
    pairs = islice(reversible, round(settings.two_way * settings.transitions / 2))
    both_ways = (edge for a, b in pairs for edge in ((a, b), (b, a)))
    return list(dict.fromkeys(chain(tree, both_ways, drawn)))[: settings.transitions]


def _uniform_edges(settings: WorldSettings, rng: np.random.Generator) -> list[Edge]:
    """An even sample of the allowed edges, in random order."""
    movers = settings.states - settings.sinks
    into_sinks = _count_into_sinks(settings, rng)
    graph = nx.gnm_random_graph(movers, settings.transitions - into_sinks, _seed(rng), directed=True)
    exits = rng.choice(movers * settings.sinks, into_sinks, replace=False).tolist()
    edges = [*graph.edges, *((exit % movers, movers + exit // movers) for exit in exits)]
    return [edges[i] for i in rng.permutation(len(edges)).tolist()]


def _count_into_sinks(settings: WorldSettings, rng: np.random.Generator) -> int:
    """A hypergeometric draw, made by sampling because NumPy's own stops at a billion items."""
    movers = settings.states - settings.sinks
    slots = rng.choice(movers * (settings.states - 1), settings.transitions, replace=False)
    return int((slots < movers * settings.sinks).sum())


def _spanning_tree(settings: WorldSettings, rng: np.random.Generator) -> list[Edge]:
    """A random tree with random directions, on which the sinks are leaves."""
    movers = settings.states - settings.sinks
    tree = nx.random_labeled_tree(movers, seed=_seed(rng))
    edges = [(a, b) if rng.random() < 0.5 else (b, a) for a, b in tree.edges]
    return edges + [(int(rng.integers(movers)), sink) for sink in range(movers, settings.states)]


def _dealt(laws: int, transitions: int, rng: np.random.Generator) -> Ints:
    """A random law for each transition, using every law at least once."""
    spare = rng.integers(laws, size=transitions - laws)
    return rng.permutation(np.concatenate([np.arange(laws), spare])).astype(np.int32)


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**63))
