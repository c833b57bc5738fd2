"""The hidden chain that emits the law log, built from the state log for one choice of model structure."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.decipher.choices import ChoiceList, Choices
from kinemap.alignment.recovery.decipher.corpus import Corpus
from kinemap.alignment.recovery.decipher.durations import Durations, WaitModel
from kinemap.alignment.recovery.decipher.recursions import Graph
from kinemap.alignment.recovery.decipher.transitions import LEAST_HAZARD, Transitions, ending_risks
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
UNSEEN = 0.02  # the pseudo-count of a start or an end that the state log never shows
IDLE_COUNT = 2.0  # the strength of the Beta prior on each probability of idling
CUT_PRIOR = 0.1, 10.0  # the Beta prior on a case being left-truncated
# Penalties on silent arcs, so that the simpler model wins a tie. Any change could be read as silent and its action as
# idle, so a silent step beside an idle action must double the likelihood.
SILENT_PENALTY, IDLING_PENALTY = 9 / 10, 5 / 9


class Structure(NamedTuple):
    """The optional parts of the model."""

    opening: bool  # the law log has an action for a case's first state
    idle: bool  # the state log has only changes, and the law log also has actions that change nothing
    silent: bool = False  # some changes leave nothing in the law log: they are automatic, or later ones of a burst


class Arcs(NamedTuple):
    tail: Ints
    head: Ints
    row: Ints
    choices: list[Ints]  # the parameters whose product is each arc's probability
    wait_ratio: Floats  # timings × arcs; see `WaitModel`
    penalty: float = 1.0


@dataclass(frozen=True, eq=False)
class Chain:
    """An arc-emission HMM. Arcs share emissions by *row*: a transition, a state's idling or an opening, in that order.

    Nodes come in layers, with one for each state. The first layer is the state as a law has just brought it about.
    With idling, two more are the state after an idle action, on a visit that leads on and on a case's last visit.
    Each has its own row; otherwise EM would use rare states to model the actions that only come at the end.
    With silent changes, another may be the state when reached silently, as the next wait spans two dwell times.
    With an opening, one more node comes before every case.
    """

    structure: Structure
    transitions: Transitions
    source: Ints  # by row
    target: Ints
    last: Bools  # by row: it is the idling of a last visit
    row: Ints  # by arc: those that emit a law, then the silent ones
    graph: Graph
    penalty: Floats  # by arc: a factor on its probability
    hazard: Floats  # by the number of laws so far: the chance of ending there whatever the state
    choices: Choices
    factors: sparse.csr_array  # (arcs, then each node's start, then each node's stop) × the choices multiplied in it
    cut: int  # the choice that a case is left-truncated
    stop: Ints  # by state: the choice of ending there

    @property
    def occupancy(self) -> Floats:
        """By node: its share of visits, which is where a truncated case begins and a stray event lands."""
        return self.graph.occupancy

    @property
    def nodes(self) -> int:
        return len(self.occupancy)

    @property
    def states(self) -> int:
        return self.transitions.states

    @property
    def emitting(self) -> int:
        """The number of arcs that emit a law."""
        return len(self.graph.tail)

    @cached_property
    def keys(self) -> Ints:
        """By row; see `Transitions.keys`."""
        return self.transitions.keys(self.source, self.target)

    @cached_property
    def arcs_of_rows(self) -> sparse.csr_array:
        arcs = np.arange(len(self.row))
        return sparse.csr_array((np.ones(len(arcs)), (self.row, arcs)), (len(self.source), len(arcs)))

    def unpenalised(self) -> "Chain":
        """The same chain with no penalty on silent arcs."""
        return replace(self, penalty=np.ones_like(self.penalty))

    def probabilities(self, chances: Floats) -> tuple[Floats, Floats, Floats]:
        """Of each arc, of a whole case starting at each node, and of stopping at each node; by lane."""
        products = np.exp(self.factors @ np.log(chances)) * (np.diff(self.factors.indptr) > 0)[:, None]
        arcs, start, stop = np.split(products.astype(np.float32), [len(self.row), len(self.row) + self.nodes])
        return arcs, start, stop

    def endings(self, corpus: Corpus) -> tuple[Floats, Floats]:
        """By piece: the hazard at its end, which is 1 if its case goes on, and the log-chance of lasting until then."""
        age = np.minimum(corpus.position + corpus.lengths, len(self.hazard) - 1)
        lasting = np.log1p(-self.hazard)
        early = np.cumsum(lasting)[corpus.lengths - 1]
        survival = np.where(corpus.position == 0, early, lasting[-1] * corpus.lengths)
        return np.where(corpus.closes, self.hazard[age], 1).astype(np.float32), survival


def chain_of(transitions: Transitions, structure: Structure, durations: Durations | None, idling: float) -> Chain:
    """With `structure.idle`, the transitions must be of a log without repeats, and `idling` is its prior mean."""
    states, source, target = transitions.states, transitions.source, transitions.target
    every, moves = np.arange(states), np.arange(len(source))
    starts, ends, stays, hazard = _edges_of_cases(transitions, structure)
    waits = WaitModel(durations, transitions)
    listed = ChoiceList()
    begin = listed.add(np.zeros(states, np.int64), starts + UNSEEN, observed=True, bounded=True)
    way = listed.add(source, transitions.count, observed=True, bounded=True)
    stop, go = listed.add_pairs(ends + UNSEEN, stays + UNSEEN * (transitions.exits > 0) + 1e-6, observed=True)
    cut, whole = listed.add_pairs(np.array(CUT_PRIOR[:1]), np.array(CUT_PRIOR[1:]), observed=False)

    def idle_or_not() -> tuple[Ints, Ints]:
        return listed.add_pairs(*np.outer([idling, 1 - idling], np.full(states, IDLE_COUNT)), observed=False)

    idled, ending = every + states, every + 2 * states
    passing_row, last_row = len(moves) + every, len(moves) + states + every
    rows = [(source, target), *[(every, every)] * (2 * structure.idle)]
    arrivals = [every, *[every + states * len(rows)] * (structure.silent and (structure.idle or durations is not None))]
    arcs: list[Arcs] = []
    changes: list[Arcs] = []
    stops: list[tuple[Ints, list[Ints]]] = []
    for after_silent, node in enumerate(arrivals):
        leaving, stopping = [go[source], way], [stop]
        if structure.idle:
            (idle, leave), (linger, end) = idle_or_not(), idle_or_not()
            leaving, stopping = [*leaving, leave[source]], [stop, end]
            passing, last = (waits.idle(bounded=bounded, after_silent=after_silent > 0) for bounded in (True, False))
            arcs.append(Arcs(node, idled, passing_row, [go, idle], passing, IDLING_PENALTY**after_silent))
            arcs.append(Arcs(node, ending, last_row, [stop, linger], last, IDLING_PENALTY**after_silent))
        changes.append(
            Arcs(node[source], target, moves, leaving, waits.change(structure.idle, after_silent=after_silent > 0))
        )
        stops.append((node, stopping))
    entries = [(every, [whole.repeat(states), begin])]
    if structure.idle:
        (idle, leave), (linger, end) = idle_or_not(), idle_or_not()
        arcs.append(Arcs(idled, idled, passing_row, [idle], waits.idle(bounded=True)))
        arcs.append(Arcs(ending, ending, last_row, [linger], waits.idle(bounded=False)))
        changes.append(Arcs(idled[source], target, moves, [leave[source], way], waits.after_idling()))
        stops.append((ending, [end]))
        # Cases enter at the idle layer, so that an opening action cannot be modelled as a forced first idle one.
        entries = [(idled, [*entries[0][1], go]), (ending, [*entries[0][1], stop])]
    nodes = states * (len(rows) + len(arrivals) - 1) + structure.opening
    if structure.opening:
        opening_row = sum(len(row) for row, _ in rows) + every
        arcs.append(Arcs(np.full(states, nodes - 1), every, opening_row, [begin], waits.unknown()))
        rows.append((np.full(states, NO_STATE), every))
        entries = [(np.array([nodes - 1]), [whole])]

    emitting = [*changes, *arcs]
    factors = [SILENT_PENALTY] * len(arrivals) + [SILENT_PENALTY * IDLING_PENALTY] * structure.idle
    silent = [one._replace(head=arrivals[-1][target], penalty=x) for one, x in zip(changes, factors, strict=True)]
    silent *= structure.silent
    tail, head, row = (np.concatenate(column) for column in zip(*(part[:3] for part in emitting + silent), strict=True))
    count = sum(len(part.row) for part in emitting)
    penalty = np.concatenate([np.full(len(part.row), part.penalty, np.float32) for part in emitting + silent])
    penalty[count:][transitions.automatic[row[count:]]] = 1
    sweep = np.argsort(transitions.depth[source[row[count:]]], kind="stable")
    order = np.concatenate([np.argsort(head[:count], kind="stable"), count + sweep])
    places = np.split(np.argsort(order), np.cumsum([len(part.row) for part in emitting + silent]))
    products: list[tuple[Ints, list[Ints]]] = list(
        zip(places, (part.choices for part in emitting + silent), strict=False)
    )
    products += [(len(row) + node, parts) for node, parts in entries]
    products += [(len(row) + nodes + node, parts) for node, parts in stops]
    occupancy = np.zeros(nodes)
    occupancy[: states * (1 + structure.idle)] = np.tile(transitions.exits + 1, 1 + structure.idle)
    wait_ratios = np.hstack([part.wait_ratio for part in emitting])[:, order[:count]]
    choices, row_sources = listed.finished(), np.concatenate([pair[0] for pair in rows])
    return Chain(
        structure=structure,
        transitions=transitions,
        source=row_sources,
        target=np.concatenate([pair[1] for pair in rows]),
        last=np.isin(np.arange(len(row_sources)), last_row) & structure.idle,
        row=row[order],
        graph=_graph(tail[order], head[order], wait_ratios, occupancy),
        penalty=penalty[order],
        hazard=hazard,
        choices=choices,
        factors=_incidence(products, (len(row) + 2 * nodes, len(choices.group))),
        cut=int(cut[0]),
        stop=stop,
    )


def _graph(tail: Ints, head: Ints, wait_ratio: Floats, occupancy: Floats) -> Graph:
    emitting, bounds = wait_ratio.shape[1], np.arange(len(occupancy) + 1)
    positions = (
        np.searchsorted(head[:emitting], bounds),
        tail[:emitting],
        head[:emitting],
        tail[emitting:],
        head[emitting:],
    )
    shares = np.ascontiguousarray(wait_ratio, np.float32), (occupancy / occupancy.sum()).astype(np.float32)
    return Graph._make([*(part.astype(np.uint32) for part in positions), *shares])


def _edges_of_cases(transitions: Transitions, structure: Structure) -> tuple[Floats, Floats, Floats, Floats]:
    """By state: the cases that begin, the visits that end a case and those that do not. Then the hazard by age."""
    log, states = transitions.log, transitions.states
    firsts = log.tokens[log.offsets[:-1]]
    starts = np.bincount(firsts, minlength=states).astype(np.float64)
    ends, hazard = ending_risks(log, skipped=0 if structure.opening else 1)
    if structure.idle or structure.silent:  # the state log cannot tell a case's age in laws
        ends = np.bincount(log.tokens[log.offsets[1:] - 1], minlength=states).astype(np.float64)
        return starts, ends, transitions.exits, np.minimum(hazard, LEAST_HAZARD)
    if structure.opening:
        return starts, ends, transitions.exits, hazard
    # A case of one state leaves no laws, and may or may not be in the state log: condition on at least one change.
    moved = np.bincount(firsts[log.lengths > 1], minlength=states)
    stays = transitions.exits - moved + np.minimum(moved, 1)
    return moved * (stays + ends + UNSEEN) / (stays + UNSEEN), ends, stays, hazard


def _incidence(products: list[tuple[Ints, list[Ints]]], shape: tuple[int, int]) -> sparse.csr_array:
    rows = np.concatenate([places for places, parts in products for _ in parts])
    columns = np.concatenate([part for _, parts in products for part in parts])
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=shape)
