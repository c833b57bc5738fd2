"""The compiled recursions of a hidden Markov model with silent arcs, scaled as in Rabiner (1989).

After each law, one sweep over the silent arcs carries probability onward, so a run of them must follow their order.
A stray event lands on any node, so no piece has probability zero. The last axis of every table is the lane.
"""

from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.decipher.lanes import LANES, load, spread, store
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.parallel import kernel

NO_EVENT = -1


class Pieces(NamedTuple):
    """See `Corpus`."""

    laws: Ints
    gaps: Ints
    offsets: Ints
    cases: Floats
    opens: Bools
    hazard: Floats  # by piece: the chance that it ends where it does, whatever the state
    stray: Floats


class Graph(NamedTuple):
    """Positions are unsigned, which spares the compiled code a test for negative ones."""

    entering: Ints  # arcs are in order of head, and those into node n are `entering[n]` up to `entering[n + 1]`
    tail: Ints
    head: Ints
    silent_tail: Ints
    silent_head: Ints
    wait_ratio: Floats
    occupancy: Floats


class Weights(NamedTuple):
    """Probabilities given a node, or the expected counts of the same arcs."""

    arcs: Floats  # laws × arcs
    silent: Floats
    start: Floats
    stop: Floats


class Tables(NamedTuple):
    reached: Floats  # steps × nodes: the forward probabilities, which sum to the step's `scale`
    settled: Floats  # the same after the silent arcs; the same array if there are none
    flows: Floats  # steps × silent arcs
    scale: Floats
    beta: Floats  # the backward probabilities of two steps, used in turn


@kernel
def forward_backward(
    pieces: Pieces, graph: Graph, weights: Weights, tables: Tables, used: Weights, likelihood: Floats
) -> None:
    """Adds up expected counts, and fills in each piece's log-likelihood."""
    laws, gaps, offsets, cases, opens, hazard, stray = pieces
    _, tail, head, silent_tail, silent_head, wait_ratio, occupancy = graph
    weight, silent, _, stop = weights
    reached, settled, flows, scale, beta = tables
    on_arcs, on_silent, on_starts, on_stops = used
    nodes, arcs, silent_arcs = len(occupancy), len(tail), len(silent_tail)
    for piece in range(len(cases)):
        first, length = offsets[piece], offsets[piece + 1] - offsets[piece]
        _forward(pieces, graph, weights, tables, piece)
        onward = spread(cases[piece]) / load(scale, length + 1)
        for step in range(length, -1, -1):
            # beta is divided by the step's scale, so that its product with a forward probability is a count.
            now, here, ahead = step * nodes, step % 2 * nodes, (1 - step % 2) * nodes
            shrink = spread(1) / load(scale, step)
            if step == length:
                anywhere = spread(hazard[piece]) * onward * shrink
                for node in range(nodes):
                    flow = load(stop, node) * spread(1 - hazard[piece]) * onward * shrink
                    store(beta, here + node, flow)
                    store(on_stops, node, load(on_stops, node) + flow * load(settled, now + node))
            else:
                cells, timing = laws[first + step] * arcs, np.uint64(gaps[first + step])
                anywhere = spread(stray[laws[first + step]]) * onward * shrink
                for node in range(nodes):
                    store(beta, here + node, spread(0))
                for arc in range(arcs):
                    start, cell = tail[np.uint64(arc)], cells + arc
                    factor = spread(wait_ratio[timing, np.uint64(arc)]) * shrink
                    flow = load(weight, cell) * factor * load(beta, ahead + head[np.uint64(arc)])
                    store(beta, here + start, load(beta, here + start) + flow)
                    store(on_arcs, cell, load(on_arcs, cell) + flow * load(settled, now + start))
            for arc in range(silent_arcs - 1, -1, -1):
                later, node = load(beta, here + silent_head[arc]), here + silent_tail[arc]
                store(on_silent, arc, load(on_silent, arc) + load(flows, step * silent_arcs + arc) * later)
                store(beta, node, load(beta, node) + load(silent, arc) * later)
            onward = spread(0)
            for node in range(nodes):
                flow = load(beta, here + node) + anywhere
                store(beta, here + node, flow)
                onward = onward + flow * spread(occupancy[node])
        for node in range(nodes if opens[piece] else 0):
            store(on_starts, node, load(on_starts, node) + load(reached, node) * load(beta, node))
        _log_likelihood(scale[: length + 2], likelihood[piece])


@kernel
def forward_only(pieces: Pieces, graph: Graph, weights: Weights, tables: Tables, likelihood: Floats) -> None:
    for piece in range(len(pieces.cases)):
        _forward(pieces, graph, weights, tables, piece)
        _log_likelihood(tables.scale[: pieces.offsets[piece + 1] - pieces.offsets[piece] + 2], likelihood[piece])


@kernel
def draw_paths(
    pieces: Pieces, graph: Graph, weights: Weights, tables: Tables, used: Weights, seed: int, steps: Ints
) -> int:
    """Draws each case's path from its end to its start, in every lane, and counts what it uses.

    If `steps` has room, it gets the first lane's (piece, event, arc) rows, each piece's last step first. Silent arcs
    are numbered after the others and have NO_EVENT; a stray event has the arc -1. Returns the number of rows.
    """
    laws, gaps, offsets, cases, opens, hazard, _ = pieces
    entering, tail, _, silent_tail, silent_head, wait_ratio, _ = graph
    weight, _, _, stop = weights
    reached, settled, flows, scale, _ = tables
    on_arcs, on_silent, on_starts, on_stops = used
    nodes, state, written = len(stop), np.uint64(seed), 0
    for piece in range(len(cases)):
        first, length = offsets[piece], offsets[piece + 1] - offsets[piece]
        _forward(pieces, graph, weights, tables, piece)
        for turn in range(LANES * int(cases[piece])):
            lane, node = turn % LANES, -1
            noted = lane == 0 and len(steps) > 0
            state, left = _uniform(state)
            left *= scale[length + 1, lane] * scale[length, lane]
            for last in range(nodes):
                left -= settled[length, last, lane] * stop[last, lane] * (1 - hazard[piece])
                if left < 0:
                    node = last
                    on_stops[node, lane] += 1
                    break
            for step in range(length, -1, -1):
                if node < 0:  # what followed did not depend on the node
                    state, left = _uniform(state)
                    left *= scale[step, lane]
                    for node in range(nodes):
                        left -= reached[step, node, lane]
                        if left < 0:
                            break
                elif len(silent_tail):
                    whole = settled[step, node, lane]
                    state, left = _uniform(state)
                    left *= whole
                    for arc in range(len(silent_tail) - 1, -1, -1):
                        if left >= whole - reached[step, node, lane]:
                            break
                        if silent_head[arc] != node:
                            continue
                        left, whole = left - flows[step, arc, lane], whole - flows[step, arc, lane]
                        if left < 0:
                            node, whole = silent_tail[arc], flows[step, arc, lane] / weights.silent[arc, lane]
                            state, left = _uniform(state)
                            left *= whole
                            on_silent[arc, lane] += 1
                            if noted and written < len(steps):
                                steps[written] = piece, NO_EVENT, len(tail) + arc
                                written += 1
                if not step:
                    break
                event, taken = first + step - 1, -1
                state, left = _uniform(state)
                left *= reached[step, node, lane] * scale[step - 1, lane]
                for arc in range(entering[node], entering[node + 1]):
                    flow = weight[laws[event], arc, lane] * wait_ratio[gaps[event], arc]
                    left -= flow * settled[step - 1, tail[arc], lane]
                    if left < 0:
                        taken = int(np.int64(arc))
                        on_arcs[laws[event], arc, lane] += 1
                        break
                node = int(np.int64(tail[taken])) if taken >= 0 else -1
                if noted and written < len(steps):
                    steps[written] = piece, event, taken
                    written += 1
            on_starts[node, lane] += opens[piece]
    return written


@kernel
def _forward(pieces: Pieces, graph: Graph, weights: Weights, tables: Tables, piece: int) -> None:
    """The scale after the last step's is the chance of ending there."""
    laws, gaps, offsets, _, opens, hazard, stray = pieces
    _, tail, head, silent_tail, silent_head, wait_ratio, occupancy = graph
    weight, silent, start, stop = weights
    reached, settled, flows, scale, _ = tables
    nodes, arcs, silent_arcs = len(occupancy), len(tail), len(silent_tail)
    first, length = offsets[piece], offsets[piece + 1] - offsets[piece]
    total = spread(1)
    for node in range(nodes):
        store(reached, node, load(start, node) if opens[piece] else spread(occupancy[node]))
    for step in range(length + 1):
        now, shrink = step * nodes, spread(1) / total
        store(scale, step, total)
        for node in range(nodes if silent_arcs else 0):
            store(settled, now + node, load(reached, now + node))
        for arc in range(silent_arcs):
            flow, end = load(settled, now + silent_tail[arc]) * load(silent, arc), now + silent_head[arc]
            store(flows, step * silent_arcs + arc, flow)
            store(settled, end, load(settled, end) + flow)
        total = spread(0)
        if step == length:
            for node in range(nodes):
                total = total + load(settled, now + node) * load(stop, node)
            store(scale, step + 1, spread(hazard[piece]) + spread(1 - hazard[piece]) * total * shrink)
        else:
            cells, timing, then = laws[first + step] * arcs, np.uint64(gaps[first + step]), now + nodes
            lost = stray[laws[first + step]]
            total = spread(lost)
            for node in range(nodes):
                store(reached, then + node, spread(lost * occupancy[node]))
            for arc in range(arcs):
                end, factor = then + head[np.uint64(arc)], spread(wait_ratio[timing, np.uint64(arc)]) * shrink
                flow = load(weight, cells + arc) * factor * load(settled, now + tail[np.uint64(arc)])
                store(reached, end, load(reached, end) + flow)
                total = total + flow


@kernel
def _log_likelihood(scale: Floats, result: Floats) -> None:
    for lane in range(LANES):
        logarithm, product = 0.0, 1.0
        for step in range(len(scale)):
            product *= scale[step, lane]
            if product < 1e-250:  # one logarithm an event would cost more than a small chain's arcs
                logarithm, product = logarithm + np.log(product), 1.0
        result[lane] = logarithm + np.log(product)


@kernel
def _uniform(state: np.uint64) -> tuple[np.uint64, float]:
    """Knuth's 64-bit linear congruential generator: the next state, and a number from its best bits."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, float(np.int64(state >> np.uint64(11))) / 2.0**53


@kernel
def add_by_row(by_arc: Floats, row: Ints, by_row: Floats) -> None:
    for law in range(len(by_arc)):
        for arc in range(len(row)):
            cell = law * by_row.shape[1] + row[arc]
            store(by_row, cell, load(by_row, cell) + load(by_arc, law * len(row) + arc))
