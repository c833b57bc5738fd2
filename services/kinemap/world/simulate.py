"""The two logs that a world would leave, with the faults that real logs have."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import numpy as np

from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.core.world import World
from kinemap.world.settings import Clock, SimulationSettings
from kinemap.world.system import NO_LAW, System, system_of, unused_names
from kinemap.world.walks import walk

DAY = 86_400
EPOCH = datetime(2024, 1, 1, tzinfo=UTC).timestamp()
WAIT_SPREAD = 0.5  # σ of the log-normal around a step's median wait
RARE_EVENTS = 2  # of each rare token


@dataclass(frozen=True, eq=False)
class Simulation:
    """Both logs of the same walks."""

    states: Log
    laws: Log
    system: System
    taken: Ints  # how often each of the system's steps was taken

    @property
    def truth(self) -> Counter[tuple[str, tuple[str | None, str]]]:
        """The law log's events before noise, by law and transition. The state before an opening action is None."""
        system = self.system
        counts: Counter[tuple[str, tuple[str | None, str]]] = Counter()
        for step in np.flatnonzero((self.taken > 0) & (system.law != NO_LAW)).tolist():
            source = None if system.source[step] == NO_STATE else system.states[system.source[step]]
            counts[system.laws[system.law[step]], (source, system.states[system.target[step]])] += int(self.taken[step])
        return counts


def simulate(world: World, settings: SimulationSettings, seed: int) -> Simulation:
    """Walks the world. For logs of independent walks, take the states from one seed and the laws from another."""
    system = system_of(world, settings)
    walk_seed, *seeds = np.random.SeedSequence(seed).spawn(4)
    time_rng, state_rng, law_rng = map(np.random.default_rng, seeds)
    steps, lengths = walk(system, settings, walk_seed)
    history = Log(steps, np.concatenate([[0], np.cumsum(lengths)]), ())
    state_history = law_history = history
    if clock := settings.clock:
        history = _timed(history, system.wait, settings.period, clock, time_rng)
        state_history = _read_off(history, replace(clock, jitter=0), time_rng)
        law_history = _read_off(history, clock, time_rng)
    if settings.changes_only:
        state_history = _only(state_history, (system.source != system.target)[state_history.tokens])
    law_history = _only(law_history, (system.law != NO_LAW)[law_history.tokens])
    if not len(state_history) or not len(law_history):
        raise InvalidInput("the walks left an empty log; ask for more walks, or a longer period")

    states = replace(state_history, tokens=system.target[state_history.tokens], vocabulary=system.states)
    laws = replace(law_history, tokens=system.law[law_history.tokens], vocabulary=system.laws)
    return Simulation(
        states=_renumbered(_corrupted(states, settings.state_noise, settings.rare_states, state_rng)),
        laws=_renumbered(_corrupted(laws, settings.noise, settings.rare_laws, law_rng)),
        system=system,
        taken=np.bincount(law_history.tokens, minlength=len(system.law)),
    )


def _timed(history: Log, wait: Floats, period: int, clock: Clock, rng: np.random.Generator) -> Log:
    """Cases open evenly through the period. For cutting they open before it too, as in a system long at work."""
    elapsed = np.cumsum(wait[history.tokens] * rng.lognormal(0, WAIT_SPREAD, len(history.tokens)))
    elapsed -= np.repeat(elapsed[history.offsets[:-1]], history.lengths)
    begin = EPOCH + period * clock.period_days * DAY
    end = begin + clock.period_days * DAY
    opened = rng.uniform(begin - elapsed.max() if clock.cut else begin, end, len(history))
    times = np.repeat(opened, history.lengths) + elapsed
    timed = replace(history, times=times)
    return _only(timed, (begin <= times) & (times < end)) if clock.cut else timed


def _read_off(history: Log, clock: Clock, rng: np.random.Generator) -> Log:
    """Times as a log records them. Jitter never reorders a case: its times are sorted again, and its events stay."""
    assert history.times is not None
    times = history.times
    if clock.jitter:
        times = times + rng.normal(0, clock.jitter, len(times))
        times = times[np.lexsort((times, np.repeat(np.arange(len(history)), history.lengths)))]
    tick = DAY if clock.dates_only else 1
    return replace(history, times=times // tick * tick)


def _only(log: Log, kept: Bools) -> Log:
    """The kept events, without the sequences that this empties."""
    counts = np.add.reduceat(kept, log.offsets[:-1], dtype=np.int64)
    offsets = np.concatenate([[0], np.cumsum(counts[counts > 0])])
    return Log(log.tokens[kept], offsets, log.vocabulary, times=None if log.times is None else log.times[kept])


def _corrupted(log: Log, noise: float, rare: int, rng: np.random.Generator) -> Log:
    """Replaces a share of events by random tokens, and a few by tokens that the world does not have."""
    if not noise and not rare:
        return log
    tokens, known = log.tokens.copy(), len(log.vocabulary)
    noisy = np.flatnonzero(rng.random(len(tokens)) < noise)
    tokens[noisy] = rng.integers(known, size=len(noisy))
    places = rng.choice(len(tokens), min(rare * RARE_EVENTS, len(tokens)), replace=False)
    tokens[places] = known + np.arange(len(places)) // RARE_EVENTS
    names = unused_names((f"rare{i + 1}" for i in range(rare)), log.vocabulary)
    return replace(log, tokens=tokens, vocabulary=[*log.vocabulary, *names])


def _renumbered(log: Log) -> Log:
    """Numbers the tokens seen by first appearance, as an import would, so that the world's order cannot leak."""
    events = len(log.tokens)
    first_seen = np.full(len(log.vocabulary), events, np.int32)
    np.minimum.at(first_seen, log.tokens, np.arange(events, dtype=np.int32))
    order = np.argsort(first_seen)
    vocabulary: Sequence[str] = [log.vocabulary[token] for token in order[: (first_seen < events).sum()].tolist()]
    return replace(log, tokens=np.argsort(order).astype(np.int32)[log.tokens], vocabulary=vocabulary)
