"""What every graph reader finds, and the world that it stands for."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kinemap.core import limits
from kinemap.core.arrays import Floats
from kinemap.core.errors import InvalidInput
from kinemap.core.world import World
from kinemap.formats.cells import is_number
from kinemap.formats.text import check_names, look_alikes, shown

HEAVIEST = 1e100  # sums of weights stay finite, even after drift
DECIMAL_COMMA = re.compile(r"0,[0-9]+|[0-9]+,(?![0-9]{3}$)[0-9]+")  # not 1,250, which may be a thousand


class Edge(NamedTuple):
    source: str
    target: str
    law: str = ""
    weight: str = ""
    line: int = 0


@dataclass
class Drawing:
    """A graph file's content, still as text."""

    edges: list[Edge]
    states: Sequence[str] = ()  # those declared, which need have no edge
    start: dict[str, str] = field(default_factory=dict)
    stop: dict[str, str] = field(default_factory=dict)
    undirected: bool = False
    notes: list[str] = field(default_factory=list)


def world_of(drawing: Drawing, name: str) -> tuple[World, list[str]]:
    """Repeats of an edge add up their weights. An edge with no law gets one of its own."""
    weights: dict[tuple[str, str, str], float] = {}
    tally: Counter[str] = Counter()
    weighted = any(edge.weight for edge in drawing.edges)
    for edge in drawing.edges:
        weight = _weight(edge, name)
        tally["edges have no weight, and were given 1"] += weighted and not edge.weight
        if not weight:
            tally["edges of weight 0 were left out"] += 1
            continue
        ways = {(edge.source, edge.target): None} | ({(edge.target, edge.source): None} if drawing.undirected else {})
        repeat = False
        for source, target in ways:
            key = source, target, edge.law or f"{source}->{target}"
            repeat |= key in weights
            weights[key] = weights.get(key, 0) + weight
        tally["repeated edges were merged, and their weights added"] += repeat
    if not weights:
        raise InvalidInput(f"{name} holds no edge")

    ends = (state for edge in drawing.edges for state in (edge.source, edge.target))
    states = {state: number for number, state in enumerate(dict.fromkeys([*drawing.states, *ends]))}
    laws = {law: number for number, law in enumerate(dict.fromkeys(law for _, _, law in weights))}
    limits.at_most(f"the number of states in {name}", len(states), limits.STATES)
    limits.at_most(f"the number of laws in {name}", len(laws), limits.VOCABULARY)
    check_names([*states, *laws], name)
    source, target, law = np.array([(states[a], states[b], laws[x]) for a, b, x in weights], np.int32).T
    start, stop = (_by_state(texts, states, name) for texts in (drawing.start, drawing.stop))
    world = World(list(states), list(laws), source, target, law, np.array(list(weights.values())), start, stop)
    both_ways = ["Every edge was read as going both ways."] if drawing.undirected else []
    remarks = [f"{count:,} {what}" for what, count in tally.items() if count] + look_alikes(states) + look_alikes(laws)
    return world, [*drawing.notes, *both_ways, *(f"{remark}." for remark in remarks)]


def number_in(text: str) -> float | None:
    """Finite numbers only, since `NAN` and `INF` are names."""
    return float(text) if is_number(text) and math.isfinite(float(text)) and "_" not in text else None


def _weight(edge: Edge, name: str) -> float:
    text = edge.weight.replace(",", ".") if DECIMAL_COMMA.fullmatch(edge.weight) else edge.weight
    weight = number_in(text) if text else 1.0
    if weight is None or not 0 <= weight <= HEAVIEST:
        place = f"line {edge.line}" if edge.line else f"edge from {shown(edge.source)} to {shown(edge.target)}"
        raise InvalidInput(
            f"{name}, {place}: the weight {shown(edge.weight)} is not a number from 0 to {HEAVIEST:g}; "
            "write it like 1250.5, or give --weight none"
        )
    return weight


def _by_state(texts: dict[str, str], states: dict[str, int], name: str) -> Floats | None:
    if not texts:
        return None
    weights = np.zeros(len(states))
    for state, text in texts.items():
        if (weight := number_in(text)) is None or not 0 <= weight <= HEAVIEST:
            raise InvalidInput(
                f"{name}: state {shown(state)} starts or stops with {shown(text)}; give a weight from 0 up"
            )
        weights[states[state]] = weight
    return weights
