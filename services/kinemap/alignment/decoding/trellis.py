"""The trellis of one sequence: the forward, backward and Viterbi passes, over live arcs only."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemap.alignment.decoding.automaton import Automaton
from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import LimitExceeded

MOST_ARCS = 5_000_000  # summed over a sequence's steps; about 200 MB


@dataclass(frozen=True, eq=False)
class Layer:
    """The arcs that can read one token, with the positions of their ends among the nodes before and after."""

    arcs: Ints
    before: Ints
    after: Ints
    best: Floats  # scaled as `forward` is
    forward: Floats  # sums to 1


class Trellis:
    """Reads tokens from node `entry` until they end or one cannot be read. Its length is the number read."""

    def __init__(self, automaton: Automaton, entry: int, tokens: Sequence[int]) -> None:
        self.nodes: Ints = np.array([entry])
        self.belief: Floats = np.ones(1)
        self._layers: list[Layer] = []
        self._held = 0
        for token in tokens:
            if not self.read(automaton, token):
                break

    def read(self, automaton: Automaton, token: int) -> bool:
        """Takes one more step, if it can be taken."""
        arcs, before = automaton.arcs(self.nodes, token)
        flow = automaton.arc.weight[arcs] * self.belief[before]
        if not (total := flow.sum()) > 1e-300:
            return False
        self._held += len(arcs)
        if self._held > MOST_ARCS:
            raise LimitExceeded(f"the sequence has over {MOST_ARCS:,} possible steps in all; give a shorter one")
        self.nodes, after = np.unique(automaton.arc.target[arcs], return_inverse=True)
        self.belief = np.bincount(after, flow / total).astype(float)
        self._layers.append(Layer(arcs, before, after, automaton.arc.best[arcs] / total, flow / total))
        return True

    def __len__(self) -> int:
        return len(self._layers)

    def likeliest(self) -> tuple[list[int], float]:
        """The likeliest arc for each token, taken as one path, and that path's probability."""
        best: Floats = np.zeros(1)
        winners = []
        for layer in self._layers:
            score = best[layer.before] + np.log(layer.best)
            order = np.lexsort((-score, layer.after))
            winners.append(order[np.diff(layer.after[order], prepend=-1) > 0])
            best = score[winners[-1]]
        node, path = int(best.argmax()), []
        for layer, winner in zip(reversed(self._layers), reversed(winners), strict=True):
            path.append(int(layer.arcs[winner[node]]))
            node = layer.before[winner[node]]
        return path[::-1], min(float(np.exp(best.max())), 1.0)

    def posteriors(self) -> list[tuple[Ints, Floats]]:
        """For each token, its arcs and their probabilities given all the tokens."""
        later = self.belief
        found = []
        for layer in reversed(self._layers):
            arriving = np.bincount(layer.after, layer.forward)[layer.after]
            shares = np.divide(layer.forward, arriving, out=np.zeros(len(arriving)), where=arriving > 0)
            shares *= later[layer.after]
            found.append((layer.arcs, shares))
            later = np.bincount(layer.before, shares, self._width_before(len(self) - len(found))).astype(float)
        return found[::-1]

    def _width_before(self, step: int) -> int:
        return int(self._layers[step - 1].after.max()) + 1 if step else 1
