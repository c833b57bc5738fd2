"""A machine as a weighted automaton that reads one level, with silent (ε) steps removed by their closure."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, TypeAlias

import numpy as np

from kinemap.alignment.decoding.silence import SilentClosure, refuse_past_limit
from kinemap.core.alignment import NO_LAW, NO_STATE, Machine
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import ranges

Level: TypeAlias = Literal["state", "law"]

OCCUPANCY_STEPS = 30  # of the power iteration that finds each state's share of visits
ROUNDING = 1e-12  # what a sum of probabilities may miss 1 by


class Arcs(NamedTuple):
    """By column. An arc is one move of the machine. When laws are read, it includes the silent steps before that."""

    node: Ints  # that it leaves
    origin: Ints  # the state where those silent steps begin; `source` if there can be none
    source: Ints  # the state that the move leaves, or NO_STATE
    target: Ints
    law: Ints  # NO_LAW for a silent move, a start with no action, and a transition with no known law
    silent: Bools
    move: Ints  # the same for arcs that differ only in what comes before the move
    weight: Floats  # over all silent paths
    best: Floats  # by the likeliest one

    def take(self, rows: Ints | Bools) -> "Arcs":
        return Arcs._make(column[rows] for column in self)

    def entered(self, node: int, share: Floats) -> "Arcs":
        """The same arcs from an entry node, which stands for each state with its share."""
        scale = np.append(share, 0)[self.origin]
        return self._replace(node=np.full(len(scale), node), weight=self.weight * scale, best=self.best * scale)


@dataclass(frozen=True, eq=False)
class Automaton:
    """The nodes are the states, then `start` and `anywhere`. Arcs are sorted by `key`: node × tokens + token.

    A whole case is read from `start`, and a piece of one from `anywhere`. Each arc leads to the node `target`.
    """

    states: int
    tokens: int
    key: Ints
    arc: Arcs
    stop: Floats  # by node, after any silent steps
    silence: SilentClosure | None = None  # only for reading laws

    @classmethod
    def of(cls, machine: Machine, laws: int, level: Level) -> Self:
        moves, start = _moves(machine)
        return cls._of_states(machine, moves, start) if level == "state" else cls._of_laws(machine, moves, start, laws)

    @classmethod
    def _of_states(cls, machine: Machine, moves: Arcs, start: Floats) -> Self:
        states, stop = len(start), np.append(machine.stop, [0, 0])
        if machine.changes_only:
            # The state log skips the loops, so each way out of a state is as likely as its share of the ways out.
            loop = moves.source == moves.target
            leaving = np.maximum(1 - np.bincount(moves.source[loop], moves.weight[loop], states + 2), 1e-12)
            weight = np.where(loop, moves.weight, moves.weight / leaving[moves.node])
            moves, stop = moves._replace(weight=weight, best=weight), stop / leaving
        state, nowhere = np.arange(states), np.full(states, NO_STATE)
        entries = [
            _lawless(np.full(states, node), nowhere, nowhere, state, share, share)
            for node, share in ((states, start), (states + 1, _occupancy(machine)))
        ]
        arcs = _joined(moves, *entries)
        return cls._sorted(states, states, arcs.target, arcs, stop)

    @classmethod
    def _of_laws(cls, machine: Machine, moves: Arcs, start: Floats, laws: int) -> Self:
        states = len(start)
        silent = moves.take(moves.silent)
        silence = SilentClosure.of(states, silent.source, silent.target, silent.weight)
        opening = moves.take((moves.law != NO_LAW) & (moves.source == NO_STATE))
        logged = moves.take((moves.law != NO_LAW) & (moves.source != NO_STATE))
        logged = logged.take(np.argsort(logged.source, kind="stable"))
        first = np.searchsorted(logged.source, np.arange(states + 1))
        sizes = np.diff(first)[silence.end]
        refuse_past_limit(int(sizes[silence.origin != silence.end].sum()))
        row, pair = _ranges(first[silence.end], sizes)
        onward = logged.take(row)._replace(
            node=silence.origin[pair],
            origin=silence.origin[pair],
            weight=silence.visits[pair] * logged.weight[row],
            best=silence.best[pair] * logged.weight[row],
        )
        # A law log never shows the first state, so it is read together with the first law.
        arcs = _joined(opening, onward, onward.entered(states, start), logged.entered(states + 1, _occupancy(machine)))
        stop = np.bincount(silence.origin, silence.visits * machine.stop[silence.end]).astype(float)
        return cls._sorted(states, laws, arcs.law, arcs, np.append(stop, [start @ stop, 0]), silence)

    @classmethod
    def _sorted(
        cls, states: int, tokens: int, token: Ints, arcs: Arcs, stop: Floats, silence: SilentClosure | None = None
    ) -> Self:
        key = arcs.node.astype(np.int64) * tokens + token
        kept = np.flatnonzero(arcs.best > 0)
        kept = kept[np.argsort(key[kept], kind="stable")]
        return cls(states, tokens, key[kept], arcs.take(kept), stop, silence)

    def trailing(self) -> Self | None:
        """Reads one token, 0, as the silent steps up to the next action or the end. None if there are none."""
        if (silence := self.silence) is None or not silence.steps.nnz:
            return None
        rests = (1 - silence.steps.sum(axis=1))[silence.end]
        rests[rests < ROUNDING] = 0
        origin, end = silence.origin, silence.end
        arcs = _lawless(origin, origin, end, end, silence.visits * rests, silence.best * rests)
        return self._sorted(self.states, 1, np.zeros(len(end), np.int64), arcs, self.stop)

    @property
    def start(self) -> int:
        return self.states

    @property
    def anywhere(self) -> int:
        return self.states + 1

    def arcs(self, nodes: Ints, token: int | None = None) -> tuple[Ints, Ints]:
        """The arcs that leave the nodes reading `token`, or any token; and each one's position in `nodes`."""
        lowest = nodes * self.tokens + (token or 0)
        first = np.searchsorted(self.key, lowest)
        sizes = np.searchsorted(self.key, lowest + (self.tokens if token is None else 1)) - first
        return _ranges(first, sizes)

    def usual(self) -> Floats:
        """By node: the collision probability Σp² of the next token, against which a step is judged surprising."""
        keys, group = np.unique(self.key, return_inverse=True)
        squares = np.bincount(keys // self.tokens, np.bincount(group, self.arc.weight) ** 2, len(self.stop))
        ends: Floats = np.append(self.stop[: self.states], [0, 0]) ** 2  # a log holds no empty case
        return squares + ends


def _moves(machine: Machine) -> tuple[Arcs, Floats]:
    """An arc for each law on each transition; and by state, the probability of starting there with no action."""
    states = len(machine.start)
    unknown = np.setdiff1d(np.arange(len(machine.source)), machine.emitter)
    transition = np.concatenate([machine.emitter, unknown])
    law = np.concatenate([machine.law, np.full(len(unknown), NO_LAW)])
    silent = np.concatenate([machine.law == NO_LAW, np.zeros(len(unknown), bool)])
    source, target = machine.source[transition].astype(np.int64), machine.target[transition].astype(np.int64)
    weight = machine.probability[transition] * np.concatenate([machine.emission, np.ones(len(unknown))])
    node = np.where(source == NO_STATE, states, source)
    moves = Arcs(node, source, source, target, law, silent, np.arange(len(law)), weight, weight)
    opens = silent & (source == NO_STATE)
    return moves.take(~opens & (weight > 0)), machine.start + np.bincount(target[opens], weight[opens], states)


def _lawless(node: Ints, origin: Ints, source: Ints, target: Ints, weight: Floats, best: Floats) -> Arcs:
    """Arcs that are no move of the machine, and so are numbered below 0."""
    no_law, not_silent = np.full(len(node), NO_LAW), np.zeros(len(node), bool)
    return Arcs(node, origin, source, target, no_law, not_silent, -1 - target, weight, best)


def _joined(*parts: Arcs) -> Arcs:
    return Arcs._make(np.concatenate(column) for column in zip(*parts, strict=True))


def _ranges(first: Ints, sizes: Ints) -> tuple[Ints, Ints]:
    """The ranges' members, end to end, and the range that each belongs to."""
    return ranges(first, sizes), np.repeat(np.arange(len(first)), sizes)


def _occupancy(machine: Machine) -> Floats:
    """Roughly each state's share of all visits, and never 0."""
    states = len(machine.start)
    here = np.append(machine.start, 1)  # NO_STATE indexes the last place
    visits = machine.start + 1e-6
    for _ in range(OCCUPANCY_STEPS):
        here = np.bincount(machine.target, here[machine.source] * machine.probability, states + 1)
        visits += here[:-1]
    shares: Floats = visits / visits.sum()
    return shares
