"""Approximate automorphisms of a chain: parts whose laws could be exchanged at little cost in likelihood."""

from itertools import combinations

import numpy as np

from kinemap.alignment.recovery.decipher.chain import Chain
from kinemap.alignment.recovery.decipher.fitting import Fit
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Floats

Exchange = tuple[tuple[int, int], ...]  # disjoint pairs of rows

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
NEIGHBOURS_IN_RANK = 3  # states this close in frequency are compared
SIBLINGS_IN_RANK = 3  # and so are the targets of one state's transitions
MOST_STATES = 16  # in one exchange; larger mirror images turn up as restarts that tie
DEEP = 6  # steps along which an exchange is followed


def exchange(chain: Chain, first: int, second: int, depth: int) -> Exchange:
    """Pairs the rows of two states, and follows those that lead apart for `depth` more steps.

    Rows pair up if their other ends are the same state or exchanged states; the rest pair up by frequency.
    """
    partner = {first: second, second: first}
    frontier, paired = [(first, second)], dict[int, int]()
    for remaining in range(depth, -1, -1):
        reached = []
        for one, other in frontier:
            for near, far in (chain.source, chain.target), (chain.target, chain.source):
                mine, theirs = (_rows(chain, np.flatnonzero(near == end).tolist(), paired) for end in (one, other))
                mirror = {(far[row], chain.last[row]): row for row in theirs}
                images = [(partner.get(far[row], far[row]), chain.last[row]) for row in mine]
                pairs = [(row, mirror.pop(image)) for row, image in zip(mine, images, strict=True) if image in mirror]
                matched = {row for row, _ in pairs}
                for a, b in zip([row for row in mine if row not in matched], mirror.values(), strict=False):
                    pairs.append((a, b))
                    ends = int(far[a]), int(far[b])
                    if remaining and NO_STATE not in ends and not partner.keys() & ends:
                        partner |= {ends[0]: ends[1], ends[1]: ends[0]}
                        reached.append(ends)
                for a, b in pairs:
                    if a != b and a not in paired and b not in paired:
                        paired |= {a: b, b: a}
        frontier = reached[: max(MOST_STATES - len(partner), 0)]
    return tuple(sorted((a, b) for a, b in paired.items() if a < b))


def exchanged(emission: Floats, pairs: Exchange) -> Floats:
    order = np.arange(emission.shape[1])
    for a, b in pairs:
        order[a], order[b] = b, a
    return emission[:, order]


def near_symmetries(best: Fit, most: int) -> list[Exchange]:
    """The exchanges that change the dictionary and move the fewest events, the cheapest first."""
    chain, used = best.model.chain, best.counts.sum(axis=0)
    moves = len(chain.transitions.source)
    by_visits = np.argsort(np.bincount(chain.target, used, chain.states), kind="stable").tolist()
    states = {(a, b) for i, a in enumerate(by_visits) for b in by_visits[i + 1 : i + 1 + NEIGHBOURS_IN_RANK]}
    found: set[Exchange] = set()
    for state in range(chain.states):
        rows = _rows(chain, np.flatnonzero(chain.source[:moves] == state).tolist(), {})
        for (i, a), (j, b) in combinations(enumerate(rows), 2):
            if j - i <= SIBLINGS_IN_RANK:
                states.add((int(chain.target[a]), int(chain.target[b])))
                found.add(((min(a, b), max(a, b)),))
    found |= {exchange(chain, a, b, depth) for a, b in states for depth in (0, DEEP)}
    label = best.emission.argmax(axis=0)
    telling = [pairs for pairs in sorted(found) if any(label[a] != label[b] for a, b in pairs)]
    return sorted(telling, key=lambda pairs: _cost(best, used, pairs))[:most]


def _cost(best: Fit, used: Floats, pairs: Exchange) -> float:
    """Roughly the nats lost: by unequal counts, and by events whose next or previous row is not exchanged with them."""
    chain = best.model.chain
    a, b = np.array(pairs).T
    unequal = ((used[a] - used[b]) ** 2 / (used[a] + used[b] + 1)).sum()
    moved = np.zeros(len(used), bool)
    moved[a] = moved[b] = True
    torn = 0.0
    for near, far in (chain.target, chain.source), (chain.source, chain.target):
        left_behind = np.bincount(far[~moved] + 1, used[~moved], chain.states + 1)
        apart = near[a] != near[b]
        for rows in a[apart], b[apart]:
            torn += np.minimum(used[rows], left_behind[near[rows] + 1]).sum()
    return float(unequal + torn)


def _rows(chain: Chain, rows: list[int], paired: dict[int, int]) -> list[int]:
    """Those not yet paired, the commonest transition first."""
    count = chain.transitions.count
    return sorted((row for row in rows if row not in paired), key=lambda row: -count[row] if row < len(count) else 0)
