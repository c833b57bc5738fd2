"""Random walks, beside PecanPy and a networkx loop."""

import json
import random
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.harness import Measured, Row, ours, peer, stopwatch
from benchmarks.pairs import WALKS_A_STATE
from kinemap.core.world import World
from kinemap.store.products import WORLD
from kinemap.world.settings import SimulationSettings, WorldSettings

LENGTH = 20
PECANPY = Path(__file__).parents[1] / ".tools/pecanpy/bin/python"


def rows(data: Path, scratch: Path) -> Iterator[Row]:
    from kinemap.world.generate import generate

    for states in 1000, 10_000:
        walks = WALKS_A_STATE * states
        world = generate(WorldSettings(states=states, connected=True), seed=0)
        WORLD.write(path := scratch / "world", world)
        size, own = f"{states:,} states, {walks:,} walks", ours(with_kinemap, path, walks)
        stated = states == 10_000
        yield Row("Walks", size, own, "PecanPy", with_pecanpy(world, walks, scratch), 1 if stated else None)
        yield Row("Walks", size, own, "a networkx loop", peer(with_networkx, path, walks), 30 if stated else None)


def with_kinemap(path: Path, walks: int) -> Measured:
    from kinemap.world.simulate import simulate

    world = WORLD.read(path)
    for count in 100, walks:  # the first loads the compiled kernels
        with stopwatch() as seconds:
            log = simulate(world, SimulationSettings(walks=count, min_length=LENGTH, max_length=LENGTH), seed=0).states
    return Measured(seconds[0], f"{len(log.tokens) / 1e6:.1f}M events")


def with_networkx(path: Path, walks: int) -> Measured:
    import networkx as nx

    world, rng = WORLD.read(path), random.Random(0)
    graph = nx.DiGraph(zip(world.source.tolist(), world.target.tolist(), strict=True))
    with stopwatch() as seconds:
        log = [[state] for state in rng.choices(list(graph), k=walks)]
        for sequence in log:
            while len(sequence) < LENGTH and (successors := list(graph.successors(sequence[-1]))):
                sequence.append(rng.choice(successors))
    return Measured(seconds[0], f"{sum(map(len, log)) / 1e6:.1f}M events")


def with_pecanpy(world: World, walks: int, scratch: Path) -> Measured:
    edges = scratch / "world.edg"
    edges.write_text("".join(f"{a}\t{b}\n" for a, b in zip(world.source, world.target, strict=True)))
    script = Path(__file__).with_name("peers") / "pecanpy_walks.py"
    return Measured(**json.loads(subprocess.check_output([PECANPY, script, edges, str(walks), str(LENGTH)])))
