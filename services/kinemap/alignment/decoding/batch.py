"""Translates a whole law log: the likeliest transition of each action, and its probability."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from kinemap.alignment.decoding.automaton import Automaton
from kinemap.core.alignment import NO_STATE, Dictionary, Machine
from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log
from kinemap.core.parallel import in_parallel, kernel

CHUNK = 50_000  # cases read at a time
HELD_ARCS = 1 << 20  # a case with more possible steps is decoded in parts, each continuing the one before
FALLBACK = 1e-9  # the weight of a case that begins midway, or begins again: it only counts if nothing else fits


def decode_log(dictionary: Dictionary, machine: Machine, laws: Log, states: Sequence[str]) -> tuple[Ints, Ints, Floats]:
    """By event: source, target (positions in `states`) and confidence; NO_STATE and NaN for an unmatched law.

    The machine is conditional on the dictionary, so the confidence is the step's probability under the machine,
    given its whole case, times the confidence of its row. After an impossible step, a case is read on from anywhere.
    """
    automaton = Automaton.of(machine, len(dictionary.laws), "law")
    tokens = _positions(laws.vocabulary, dictionary.laws)[laws.tokens]
    chosen, probability = np.full(len(tokens), -1, np.int64), np.zeros(len(tokens))
    first_arc = np.searchsorted(automaton.key, np.arange(len(automaton.stop) + 1) * automaton.tokens)
    arc = automaton.arc
    arcs = first_arc, automaton.key % automaton.tokens, arc.target, arc.move, arc.weight, arc.best

    def read(span: tuple[int, int]) -> None:
        _decode(tokens, laws.offsets[span[0] : span[1] + 1].astype(np.int64), arcs, HELD_ARCS, chosen, probability)

    in_parallel(read, pairwise([*range(0, len(laws), CHUNK), len(laws)]))
    rows = zip(dictionary.law.tolist(), dictionary.source.tolist(), dictionary.target.tolist(), strict=True)
    confidence = dict(zip(rows, dictionary.confidence.tolist(), strict=True))
    moves = zip(arc.law.tolist(), arc.source.tolist(), arc.target.tolist(), strict=True)
    row_confidence = np.array([*(confidence.get(move, 0.0) for move in moves), np.nan])  # -1 indexes the last place
    state = np.append(_positions(dictionary.states, states), NO_STATE).astype(np.int32)
    source, target = (state[np.append(end, NO_STATE)][chosen] for end in (arc.source, arc.target))
    return source, target, np.minimum(probability, 1) * row_confidence[chosen]


def _positions(names: Sequence[str], among: Sequence[str]) -> Ints:
    numbers = {name: number for number, name in enumerate(among)}
    return np.array([numbers.get(name, -1) for name in names], np.int32)


@kernel
def _decode(
    tokens: Ints,
    offsets: Ints,
    arcs: tuple[Ints, Ints, Ints, Ints, Floats, Floats],
    most_held: int,
    chosen: Ints,
    probability: Floats,
) -> None:
    """The forward and Viterbi passes. Each possible step is held in a lattice until `_backward` has used it."""
    first_arc, arc_token, arc_target, arc_move, arc_weight, arc_best = arcs
    nodes = len(first_arc) - 1
    start, anywhere = nodes - 2, nodes - 1
    room = most_held + len(arc_token)
    # By held step: its arc, the node that it leaves, the held step before it on the likeliest path, and its share of
    # all that arrives at its target. `layers` has each event's first held step.
    held = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room)
    held_arc, held_node, held_before, held_share = held
    layers = np.zeros(most_held + 2, np.int64)
    # By place among the live nodes.
    live, belief, best, winner = np.zeros(nodes, np.int64), np.zeros(nodes), np.zeros(nodes), np.zeros(nodes, np.int64)
    # By node, for the step being taken.
    flow, score, arrival = np.zeros(nodes), np.zeros(nodes), np.zeros(nodes, np.int64)
    reached, scratch = np.zeros(nodes, np.int64), np.zeros((2, nodes))
    for case in range(len(offsets) - 1):
        live[0], live[1], count = start, anywhere, 2
        belief[0], belief[1], best[0], best[1] = 1.0, FALLBACK, 1.0, FALLBACK
        event, steps, is_fresh = offsets[case], 0, True
        while event < offsets[case + 1]:
            used, found, total, top = layers[steps], 0, 0.0, 0.0
            for i in range(count):
                first, last = first_arc[live[i]], first_arc[live[i] + 1]
                arc = first + np.searchsorted(arc_token[first:last], tokens[event])
                while arc < last and arc_token[arc] == tokens[event]:
                    target, share, path = arc_target[arc], belief[i] * arc_weight[arc], best[i] * arc_best[arc]
                    if share > 0:
                        if flow[target] == 0:
                            reached[found], score[target] = target, -1.0
                            found += 1
                        if path > score[target]:
                            score[target], arrival[target], top = path, used, max(top, path)
                        held_arc[used], held_node[used], held_before[used] = arc, live[i], winner[i]
                        held_share[used] = share
                        flow[target] += share
                        total += share
                        used += 1
                    arc += 1
            if found:
                for step in range(layers[steps], used):
                    held_share[step] /= flow[arc_target[held_arc[step]]]
                for i in range(found):
                    node = live[i] = reached[i]
                    belief[i], best[i], winner[i] = flow[node] / total, score[node] / max(top, 1e-300), arrival[node]
                    flow[node] = 0
                count, event, steps, is_fresh = found, event + 1, steps + 1, False
                layers[steps] = used
            if steps and (not found or used >= most_held or event == offsets[case + 1]):
                for i in range(count):
                    scratch[0, live[i]] = belief[i]
                last_step, span = winner[best[:count].argmax()], slice(event - steps, event)
                _backward(
                    held, layers[: steps + 1], last_step, arc_target, arc_move, scratch, chosen[span], probability[span]
                )
                steps = 0
            if not found:
                event += is_fresh  # no state can have this law
                live[0], live[1], count, is_fresh = anywhere, start, 2, True
                belief[0], belief[1], best[0], best[1] = 1.0, FALLBACK, 1.0, FALLBACK


@kernel
def _backward(
    held: tuple[Ints, Ints, Ints, Floats],
    layers: Ints,
    step: int,
    arc_target: Ints,
    arc_move: Ints,
    scratch: Floats,
    chosen: Ints,
    probability: Floats,
) -> None:
    """The backward pass, along the path that ends in `step`. `scratch[0]` has the last belief, and is left zero."""
    held_arc, held_node, held_before, held_share = held
    later, earlier = scratch[0], scratch[1]
    for event in range(len(layers) - 2, -1, -1):
        chosen[event] = held_arc[step]
        for other in range(layers[event], layers[event + 1]):
            posterior = held_share[other] * later[arc_target[held_arc[other]]]
            if event:
                earlier[held_node[other]] += posterior
            if arc_move[held_arc[other]] == arc_move[held_arc[step]]:
                probability[event] += posterior
        for other in range(layers[event], layers[event + 1]):
            later[arc_target[held_arc[other]]] = 0
        later, earlier, step = earlier, later, held_before[step]
