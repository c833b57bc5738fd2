"""The two logs that a world would leave, with the faults that real logs have."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.random import SeedSequence, default_rng

from kinemap.core.alignment import NO_LAW, NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import DAY
from kinemap.core.errors import InvalidInput
from kinemap.core.groups import offsets_of
from kinemap.core.log import Log
from kinemap.core.parallel import kernel
from kinemap.core.world import World
from kinemap.world.identities import case_ids, held_walks
from kinemap.world.settings import SimulationSettings
from kinemap.world.system import System, system_of, unused_names
from kinemap.world.timing import clock_ahead, period_of, times_of
from kinemap.world.truth import History, Planted
from kinemap.world.walks import walk

RARE_EVENTS = 2  # of each rare token


class Seeds(NamedTuple):
    """One for each kind of chance, so that one setting does not disturb another. New ones go last."""

    walks: SeedSequence
    times: SeedSequence
    state_noise: SeedSequence
    law_noise: SeedSequence
    lags: SeedSequence
    overlap: SeedSequence
    ids: SeedSequence
    state_rows: SeedSequence
    law_rows: SeedSequence


@dataclass(frozen=True, eq=False)
class Simulation:
    """Both logs of the same walks. Each is made when it is first read, since a run wants only one."""

    history: History
    settings: SimulationSettings
    state_events: Log  # the events of the history that each log watched, on its own clock
    law_events: Log
    seeds: Seeds

    @cached_property
    def states(self) -> Log:
        system, settings, rows = self.system, self.settings, self._state_rows
        log = replace(rows, tokens=system.target.take(self._steps(rows)), vocabulary=system.states)
        return _recorded(log, settings.state_noise, settings.rare_states, self.seeds.state_noise)

    @cached_property
    def laws(self) -> Log:
        system, settings, rows = self.system, self.settings, self._law_rows
        log = replace(rows, tokens=system.law.take(self._steps(rows)), vocabulary=system.laws)
        return _recorded(log, settings.noise, settings.rare_laws, self.seeds.law_noise)

    @cached_property
    def planted(self) -> Planted:
        """Which case is which, what caused each change, and the dictionary."""
        return Planted(self.history, self._state_rows, self._law_rows, self.law_events.tokens)

    @property
    def system(self) -> System:
        return self.history.system

    @property
    def taken(self) -> Ints:
        """How often the law log shows each of the system's steps."""
        return np.bincount(self._steps(self._law_rows), minlength=len(self.system.law))

    @property
    def truth(self) -> Counter[tuple[str, tuple[str | None, str]]]:
        """The law log's events before noise, by law and transition. The state before an opening action is None."""
        system, taken = self.system, self.taken
        counts: Counter[tuple[str, tuple[str | None, str]]] = Counter()
        for step in np.flatnonzero(taken).tolist():
            source = None if system.source[step] == NO_STATE else system.states[system.source[step]]
            counts[system.laws[system.law[step]], (source, system.states[system.target[step]])] += int(taken[step])
        return counts

    @cached_property
    def _state_rows(self) -> Log:
        events = self.state_events
        if self.settings.changes_only:
            events = _only(events, (self.system.source != self.system.target).take(self._steps(events)))
        return self._exported(events, self.settings.state_lost, self.seeds.state_rows, of_laws=False)

    @cached_property
    def _law_rows(self) -> Log:
        events = _only(self.law_events, (self.system.law != NO_LAW).take(self._steps(self.law_events)))
        return self._exported(events, self.settings.lost, self.seeds.law_rows, of_laws=True)

    def _steps(self, events: Log) -> Ints:
        return self.history.walks.tokens.take(events.tokens)

    def _exported(self, rows: Log, lost: float, seed: SeedSequence, of_laws: bool) -> Log:
        """Loses rows, and gives cases their ids. Cases with ids are shuffled, so that their order cannot link them."""
        rng = default_rng(seed)
        if lost:
            rows = _only(rows, rng.random(len(rows.tokens)) >= lost)
        if not self.settings.ids:
            return rows
        rows = rows.take(rng.permutation(len(rows)))
        walks = self.history.walk_of(rows.tokens[rows.offsets[:-1]])
        return replace(rows, cases=case_ids(self.settings, walks, of_laws, self.seeds.ids))


def simulate(world: World, settings: SimulationSettings, seed: int) -> Simulation:
    """Walks the world. For logs of independent walks, take the states from one seed and the laws from another."""
    system, seeds = system_of(world, settings), Seeds(*SeedSequence(seed).spawn(len(Seeds._fields)))
    steps, lengths = walk(system, settings, seeds.walks)
    walks = Log(steps, offsets_of(lengths), ())
    history = History(system, walks, None)
    states = laws = replace(walks, tokens=np.arange(len(steps), dtype=np.int32))
    rng = default_rng(seeds.times)
    if clock := settings.clock:
        changed, acted = times_of(walks, system, settings.period, clock, rng, default_rng(seeds.lags))
        history = History(system, replace(walks, times=changed), acted)
        states, laws = replace(states, times=changed), replace(laws, times=acted)
    if settings.overlap < 1:
        in_states, in_laws = held_walks(settings, default_rng(seeds.overlap))
        states, laws = _only(states, in_states.repeat(lengths)), _only(laws, in_laws.repeat(lengths))
    if clock:
        if clock.cut:
            states, laws = (_within(log, *period_of(clock, settings.period)) for log in (states, laws))
        states = _rounded(states, DAY if clock.dates_only else clock.state_resolution)
        laws = _rounded(_on_own_clock(laws, settings, rng), DAY if clock.dates_only else clock.resolution)
    return Simulation(history, settings, states, laws, seeds)


def _recorded(log: Log, noise: float, rare: int, seed: SeedSequence) -> Log:
    if not len(log):
        raise InvalidInput("the walks left an empty log; ask for more walks, or a longer period")
    return _renumbered(_corrupted(log, noise, rare, default_rng(seed)))


def _on_own_clock(laws: Log, settings: SimulationSettings, rng: np.random.Generator) -> Log:
    """Jitter never reorders a case: its times are sorted again, and its events stay.

    A clock that goes back does, as the rows are then read in the order of their times.
    """
    assert laws.times is not None
    clock = settings.clock
    assert clock is not None
    times = laws.times + clock_ahead(clock, settings.period, laws.times)
    if clock.summer_time or clock.late:
        order = _in_order(laws, times)
        laws, times = replace(laws, tokens=laws.tokens[order]), times[order]
    if clock.jitter:
        times = times + rng.normal(0, clock.jitter, len(times))
        times = times[_in_order(laws, times)]
    return replace(laws, times=times)


def _in_order(log: Log, times: Floats) -> Ints:
    return np.lexsort((times, np.repeat(np.arange(len(log)), log.lengths)))


def _rounded(log: Log, tick: float) -> Log:
    assert log.times is not None
    return replace(log, times=log.times // tick * tick)


def _within(log: Log, begin: float, end: float) -> Log:
    assert log.times is not None
    return _only(log, (begin <= log.times) & (log.times < end))


def _only(log: Log, kept: Bools) -> Log:
    """The kept events, without the sequences that this empties."""
    counts = np.add.reduceat(kept, log.offsets[:-1], dtype=np.int64)
    offsets = offsets_of(counts[counts > 0])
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
    tokens, order = _number_as_seen(log.tokens, len(log.vocabulary))
    return replace(log, tokens=tokens, vocabulary=[log.vocabulary[token] for token in order.tolist()])


@kernel
def _number_as_seen(tokens: Ints, size: int) -> tuple[Ints, Ints]:
    """The new tokens, and the old number of each new one."""
    number, order = np.full(size, -1, np.int32), np.empty(size, np.int32)
    renumbered, seen = np.empty(len(tokens), np.int32), 0
    for event, token in enumerate(tokens):
        if number[token] < 0:
            number[token], order[seen] = seen, token
            seen += 1
        renumbered[event] = number[token]
    return renumbered, order[:seen]
