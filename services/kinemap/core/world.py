"""A world: a directed graph whose edges carry laws."""

from collections.abc import Sequence
from dataclasses import dataclass

from kinemap.core.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class World:
    """Edge i takes state `source[i]` to `target[i]` by `law[i]`. Edges may be parallel, and may share a law."""

    states: Sequence[str]
    laws: Sequence[str]
    source: Ints
    target: Ints
    law: Ints
    weight: Floats  # positive; a walk picks among a state's edges in proportion
    start: Floats | None = None  # each state's weight as the first of a walk; None for uniform
    stop: Floats | None = None  # each state's weight of ending a walk, beside its edges' weights; None for zeros
