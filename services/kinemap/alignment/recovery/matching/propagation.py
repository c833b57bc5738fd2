"""Loopy belief propagation that labels the nodes of a graph with states, given candidates for its links.

There is no one-to-one constraint, as its loops would make the marginals overconfident between equal answers.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.matching.pairing import row_maxima
from kinemap.core.arrays import Floats, Ints
from kinemap.core.blocks import over_groups
from kinemap.core.parallel import in_parallel

ROUNDS = 12
STRONGEST = 20.0  # the largest message, in nats; more would be lost to rounding in the subtractions below
UNLISTED = -3.0  # the log-likelihood of each state that is not among the labels


@dataclass(frozen=True, eq=False)
class Labels:
    """Label i is that `node[i]` is some state, with log-likelihood `score[i]` from the node's own counts.

    They are in order of node.
    """

    node: Ints
    score: Floats
    states: int


@dataclass(frozen=True, eq=False)
class _Part:
    """Some nodes, numbered from 0 with their labels and their links' ends, so that their arrays stay in the cache.

    A slot holds the message from one end of one link about one label.
    """

    labels: Labels
    nodes: int
    slots: slice  # among those of all parts
    label: Ints  # by slot
    end: Ints

    def beliefs(self, message: Floats) -> tuple[Floats, Floats]:
        """The probability of each label; and by slot, the cavity probability, without its own end's messages."""
        labels, label, end = self.labels, self.label, self.end
        score = labels.score + np.bincount(label, message, len(labels.node))
        top = np.maximum(row_maxima(labels.node, score, self.nodes), UNLISTED)
        weight = np.exp(score - top[labels.node])
        whole = (np.bincount(labels.node, weight, self.nodes) + labels.states * np.exp(UNLISTED - top))[labels.node]
        listed = weight[label]
        elsewhere = np.maximum(whole[label] - np.bincount(end, listed)[end], 0)
        cavity = listed * np.exp(-message)
        return weight / whole, cavity / (np.bincount(end, cavity)[end] + elsewhere + 1e-300)


def propagate(labels: Labels, link: Ints, ends: Ints, log_odds: Floats) -> tuple[Floats, Floats]:
    """The probability of each label, and of each candidate.

    Candidate i is that `link[i]` joins the labels `ends[0, i]` and `ends[1, i]`. Its odds are against the link
    joining two states that have no transition.
    """
    if not len(labels.node):
        return np.zeros(0), np.zeros(0)
    nodes, links = int(labels.node.max()) + 1, int(link.max(initial=0)) + 1
    excess = np.maximum(row_maxima(link, log_odds, links) - STRONGEST - np.log(labels.states), 0)
    odds = np.exp(log_odds - excess[link])
    parts, slot = _parts(labels, nodes, np.concatenate([link, link + links]), ends.ravel())
    slots = sum(len(part.label) for part in parts)
    coupling = sparse.csr_array((np.tile(odds, 2), (slot, np.roll(slot, len(link)))), (slots, slots))
    couplings = [coupling[part.slots] for part in parts]

    def update(number: int) -> Floats:
        belief, following[parts[number].slots] = parts[number].beliefs(np.log1p(couplings[number] @ cavity))
        return belief

    cavity, following = np.zeros(slots), np.zeros(slots)
    for _ in range(ROUNDS):
        beliefs = in_parallel(update, range(len(parts))) if len(parts) > 1 else [update(0)]
        cavity, following = following, cavity
    joint = odds * cavity[slot[: len(link)]] * cavity[slot[len(link) :]]
    return np.concatenate(beliefs), joint / (1 + np.bincount(link, joint)[link])


def _parts(labels: Labels, nodes: int, end: Ints, label: Ints) -> tuple[list[_Part], Ints]:
    """Runs of whole nodes, and the slot of each (end, label)."""
    ends = int(end.max(initial=0)) + 1
    keys, slot = np.unique(label * ends + end, return_inverse=True)
    label, end = np.divmod(keys, ends)
    first_label = np.searchsorted(labels.node, np.arange(nodes + 1))
    first_slot = np.searchsorted(label, first_label)

    def part(first: int, beyond: int) -> _Part:
        own, slots = slice(first_label[first], first_label[beyond]), slice(first_slot[first], first_slot[beyond])
        local = Labels(labels.node[own] - first, labels.score[own], labels.states)
        return _Part(
            local, beyond - first, slots, label[slots] - own.start, np.unique(end[slots], return_inverse=True)[1]
        )

    return over_groups(part, first_slot), slot
