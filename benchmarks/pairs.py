"""Pairs of logs whose dictionary is known, kept in files so that making them counts in nobody's memory."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinemap.core.alignment import NO_STATE, Dictionary
from kinemap.core.log import Log
from kinemap.store.products import DICTIONARY, LOG

WALKS_A_STATE = 100

Triple = tuple[str, str, str]  # law, from, to


@dataclass(frozen=True)
class Pair:
    folder: Path

    @property
    def states(self) -> Log:
        return LOG.read(self.folder / "states")

    @property
    def laws(self) -> Log:
        return LOG.read(self.folder / "laws")

    @property
    def truth(self) -> Dictionary:
        return DICTIONARY.read(self.folder / "truth")

    def recovered(self, guesses: Iterable[Triple]) -> str:
        """The shares of laws and of events that the guesses get right. Laws that nothing can tell apart count too."""
        truth, guessed = self.truth, set(guesses)
        right = np.array([triple in guessed for triple in triples(truth)])
        return f"{right.mean():.3f} of laws, {truth.count[right].sum() / truth.count.sum():.3f} of events"


def triples(rows: Dictionary) -> list[Triple]:
    states = [*rows.states, ""]  # NO_STATE indexes the last place
    return [
        (rows.laws[law], states[a], states[b]) for law, a, b in zip(rows.law, rows.source, rows.target, strict=True)
    ]


def best_guesses(rows: Dictionary) -> list[Triple]:
    """Each law's row with the most events."""
    every = triples(rows)
    return list({every[i][0]: every[i] for i in np.argsort(rows.count) if rows.target[i] != NO_STATE}.values())


def simulated(scratch: Path, states: int) -> Pair:
    """A connected random world, and independent walks for each log."""
    from kinemap.world.generate import generate
    from kinemap.world.settings import SimulationSettings, WorldSettings
    from kinemap.world.simulate import simulate

    pair = Pair(scratch / f"world-{states}")
    if not pair.folder.exists():
        world = generate(WorldSettings(states=states, connected=True), seed=0)
        walks = SimulationSettings(walks=WALKS_A_STATE * states)
        _save(pair, simulate(world, walks, seed=1).states, simulate(world, walks, seed=2).states)
    return pair


def halves(scratch: Path, path: Path) -> Pair:
    """Half of a real log's cases as they are, and the other half as laws."""
    from kinemap.formats.logs.read import read_log

    pair = Pair(scratch / path.name)
    if not pair.folder.exists():
        log, _ = read_log(path, path.name)
        order = np.random.default_rng(0).permutation(len(log))
        _save(pair, log.take(order[::2]), log.take(order[1::2]))
    return pair


def _save(pair: Pair, states: Log, others: Log) -> None:
    """Gives each transition of the other cases a law with a random name."""
    before = others.followed()
    width = len(others.vocabulary)
    codes, tokens = np.unique(
        others.tokens[before].astype(np.int64) * width + others.tokens[before + 1], return_inverse=True
    )
    names = [f"L{number}" for number in np.random.default_rng(0).permutation(len(codes))]
    offsets = np.unique(others.offsets - np.arange(len(others) + 1))
    laws = Log(tokens.astype(np.int32), offsets, names)
    rows = np.arange(len(codes))
    truth = Dictionary(
        others.vocabulary, names, rows, codes // width, codes % width, laws.counts() * 1.0, np.ones(len(rows))
    )
    pair.folder.mkdir()
    LOG.write(pair.folder / "states", states)
    LOG.write(pair.folder / "laws", laws.shuffled(np.random.default_rng(1)))
    DICTIONARY.write(pair.folder / "truth", truth)
