"""Reads a whole log with a machine: which cases are impossible or surprising, and how likely the log is."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinemap.alignment.decoding.automaton import Automaton, Level
from kinemap.alignment.decoding.decoder import Decoder, Fault
from kinemap.alignment.decoding.precedent import RARE, Precedent
from kinemap.alignment.recovery.transitions import gaps_of
from kinemap.core.alignment import Machine
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import spoken
from kinemap.core.log import Log
from kinemap.core.parallel import in_parallel, kernel
from kinemap.core.progress import Progress, silent
from kinemap.traces.cuts import may_be_cut

SURPRISE = 0.01  # a step is surprising when it is this much less likely than the usual step from the same place
NOISE_RATE = 0.02  # in a likelihood, the mixture weight of noise, so that one impossible step does not make it 0
CHUNK = 50_000  # cases read at a time

# What can be wrong with a step, the worst first.
IMPOSSIBLE, UNEXPLAINED, NEW_PAIR, UNLIKELY, UNOPENED, SLOW, FINE = range(7)


@dataclass(frozen=True, eq=False)
class Findings:
    """One row for each impossible or surprising case, worst first, about its worst step."""

    cases: int
    cut: int  # cases that seem only to have begun before the log did, which is no finding
    sequence: Ints
    position: Ints  # the case's length when the fault is that it ends
    kind: Ints
    probability: Floats
    is_piece: Bools  # the case was read as beginning in the middle
    usual_wait: Floats

    @property
    def is_impossible(self) -> Bools:
        is_impossible: Bools = self.kind == IMPOSSIBLE
        return is_impossible

    @property
    def impossible(self) -> int:
        return int(self.is_impossible.sum())

    @property
    def surprising(self) -> int:
        return len(self.kind) - self.impossible


def check_log(decoder: Decoder, log: Log, level: Level, precedent: Precedent, progress: Progress = silent) -> Findings:
    """An unknown token is impossible. An odd start or end is at most surprising, as the export may have cut the case.

    `precedent` has the steps and waits of the fitted log at this level.
    """
    progress(0, "reading every case")
    whole, log = log, replace(log, offsets=log.unbroken, cases=None, gaps=None)  # each stretch is read on its own
    is_edge = np.isin(log.offsets, whole.offsets)
    tokens = np.array([decoder.numbers[level].get(name, -1) for name in log.vocabulary], np.int32)[log.tokens]
    log = replace(log, tokens=tokens)
    probability, relative, is_piece = _read_whole_or_not(decoder.automata[level], log)
    firsts, ends = _slots(log)
    events = np.delete(np.arange(len(probability)), ends)
    kind = np.where(probability == 0, IMPOSSIBLE, np.where(relative < SURPRISE, UNLIKELY, FINE))
    began_before, is_open = may_be_cut(log, precedent.longest(), is_piece)
    began_before, is_open = began_before | ~is_edge[:-1], is_open | ~is_edge[1:]
    kind[ends] = np.where(is_open, FINE, np.maximum(kind[ends], UNLIKELY))
    opening = firsts[is_piece | ((kind[firsts] == UNLIKELY) & began_before)]
    kind[opening], relative[opening] = np.where(kind[opening] == IMPOSSIBLE, IMPOSSIBLE, FINE), 1
    unopened = firsts[is_piece & ~began_before]
    kind[unopened], probability[unopened] = np.minimum(kind[unopened], UNOPENED), 0
    usual_wait = np.full(len(kind), np.nan)
    has_triple, has_pair = precedent.shown(tokens, log.offsets)
    has_pair[log.offsets[:-1]] = True
    usual_wait[events], slow = precedent.waits(tokens, log.offsets)
    gaps = gaps_of(log)
    kind[events[has_triple & (kind[events] == IMPOSSIBLE)]] = UNEXPLAINED
    kind[events[~has_pair]] = np.minimum(kind[events[~has_pair]], NEW_PAIR)
    late = np.flatnonzero((gaps > slow) & (kind[events] == FINE))
    kind[events[late]], relative[events[late]], probability[events[late]] = SLOW, slow[late] / gaps[late], RARE

    faults = np.flatnonzero(kind != FINE)
    faults = faults[np.lexsort((relative[faults], kind[faults]))]
    stretch = np.searchsorted(ends, faults)
    case = np.cumsum(is_edge)[stretch] - 1
    worst = np.sort(np.unique(case, return_index=True)[1])
    at, stretch, case = faults[worst], stretch[worst], case[worst]
    cut, position = int(np.count_nonzero(is_piece & began_before & is_edge[:-1])), at - stretch - whole.offsets[case]
    return Findings(len(whole), cut, case, position, kind[at], probability[at], is_piece[stretch], usual_wait[at])


def fault_of(decoder: Decoder, log: Log, level: Level, found: Findings, row: int) -> Fault:
    """A finding in words."""
    position, kind, (start, end) = int(found.position[row]), found.kind[row], log.offsets[found.sequence[row] :][:2]
    tokens = [log.vocabulary[token] for token in log.tokens[start : min(start + position + 1, end)].tolist()]
    if kind == SLOW and log.times is not None:
        wait, usual = spoken(log.times[start + position] - log.times[start + position - 1]), found.usual_wait[row]
        reason = f"{tokens[-1]!r} came {wait} after {tokens[-2]!r}; the usual wait is {spoken(usual)}"
        return Fault(position, tokens[-1], reason, [])
    gaps = np.zeros(0, int) if log.gaps is None else log.gaps - start
    since = int(gaps.max(initial=0, where=gaps < len(tokens)))  # the last gap before the fault
    is_piece = bool(found.is_piece[row] and kind != UNOPENED)
    fault = replace(decoder.fault_at(tokens[since:], level, position - since, is_piece=is_piece), position=position)
    if kind == UNOPENED:
        return replace(fault, reason="the case begins in the middle of the process; its start may be missing")
    if kind == NEW_PAIR:
        return replace(fault, reason=f"{tokens[-1]!r} never followed {tokens[-2]!r} in the logs that were aligned")
    if kind == UNEXPLAINED:
        return replace(fault, reason=f"{fault.reason}, though the logs that were aligned have such a step too")
    return fault


def log_likelihood(machine: Machine, laws: Log) -> float:
    """Of a law log numbered as the machine is, in nats, with some events put down to noise."""
    automaton = Automaton.of(machine, len(laws.vocabulary), "law")
    probability = _read(automaton, laws, automaton.start)[0]
    by_chance = np.insert((laws.counts() / len(laws.tokens))[laws.tokens], laws.offsets[1:], 1)
    return float(np.log((1 - NOISE_RATE) * probability + NOISE_RATE * by_chance).sum())


def _slots(log: Log) -> tuple[Ints, Ints]:
    """Each case has a slot for each event and one for its end. These are its first and its last."""
    before = np.arange(len(log))
    return log.offsets[:-1] + before, log.offsets[1:] + before


def _read_whole_or_not(automaton: Automaton, log: Log) -> tuple[Floats, Floats, Bools]:
    """As `_read`. A case that gets further when read as a piece from the middle is read so, and marked."""
    probability, relative = _read(automaton, log, automaton.start)
    reach, is_piece = _reach(log, probability), np.zeros(len(log), bool)
    if len(stuck := np.flatnonzero(reach < log.lengths)):
        pieces = replace(log, cases=None, times=None).take(stuck)
        again = _read(automaton, pieces, automaton.anywhere)
        is_piece[stuck] = _reach(pieces, again[0]) > reach[stuck]
        old, new = np.repeat(is_piece, log.lengths + 1), np.repeat(is_piece[stuck], pieces.lengths + 1)
        probability[old], relative[old] = again[0][new], again[1][new]
    return probability, relative, is_piece


def _reach(log: Log, probability: Floats) -> Ints:
    """By case: the number of events before its first impossible one."""
    firsts, ends = _slots(log)
    stops = np.append(np.flatnonzero(probability == 0), len(probability))
    reach: Ints = np.minimum(stops[np.searchsorted(stops, firsts)], ends) - firsts
    return reach


def _read(automaton: Automaton, log: Log, entry: int) -> tuple[Floats, Floats]:
    """By slot: the probability of the step, and that over the usual probability of a step from the same place."""
    probability, relative = np.zeros((2, len(log.tokens) + len(log)))
    first_arc = np.searchsorted(automaton.key, np.arange(len(automaton.stop) + 1) * automaton.tokens)
    arcs = first_arc, automaton.key % automaton.tokens, automaton.arc.target, automaton.arc.weight.astype(float)
    stop, usual, tokens = automaton.stop.astype(float), automaton.usual().astype(float), log.tokens.astype(np.int32)

    def read(span: tuple[int, int]) -> None:
        offsets = log.offsets[span[0] : span[1] + 1].astype(np.int64)
        _forward(tokens, offsets, entry, arcs, stop, usual, probability[span[0] :], relative[span[0] :])

    in_parallel(read, pairwise([*range(0, len(log), CHUNK), len(log)]))
    return probability, relative


@kernel
def _forward(
    tokens: Ints,
    offsets: Ints,
    entry: int,
    arcs: tuple[Ints, Ints, Ints, Floats],
    stop: Floats,
    usual: Floats,
    probability: Floats,
    relative: Floats,
) -> None:
    """The forward algorithm over live nodes only. After an impossible step it restarts from `anywhere`."""
    first_arc, arc_token, arc_target, arc_weight = arcs
    anywhere = len(stop) - 1
    live, reached = np.zeros(len(stop), np.int64), np.zeros(len(stop), np.int64)
    belief, flow = np.zeros(len(stop)), np.zeros(len(stop))
    for case in range(len(offsets) - 1):
        live[0], belief[0], count = entry, 1.0, 1
        for event in range(offsets[case], offsets[case + 1] + 1):
            ended = event == offsets[case + 1]
            total, typical, found = 0.0, 1e-300, 0
            for i in range(count):
                node = live[i]
                typical += belief[i] * usual[node]
                if ended:
                    total += belief[i] * stop[node]
                    continue
                arc, beyond = first_arc[node], first_arc[node + 1]
                while arc < beyond:
                    middle = (arc + beyond) // 2
                    arc, beyond = (middle + 1, beyond) if arc_token[middle] < tokens[event] else (arc, middle)
                while arc < first_arc[node + 1] and arc_token[arc] == tokens[event]:
                    share = belief[i] * arc_weight[arc]
                    if share > 0 and flow[arc_target[arc]] == 0:
                        reached[found] = arc_target[arc]
                        found += 1
                    flow[arc_target[arc]] += share
                    total += share
                    arc += 1
            probability[event + case], relative[event + case] = total, total / typical
            live[0], belief[0], count = anywhere, 1.0, max(found, 1)
            for i in range(found):
                live[i], belief[i] = reached[i], flow[reached[i]] / total
                flow[reached[i]] = 0
