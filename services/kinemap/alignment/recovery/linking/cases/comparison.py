"""Finds each state case's likely partners through its changes' times, and scores them. Nothing is cases × cases."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.linking.cases.anchoring import Anchoring, Searches
from kinemap.alignment.recovery.linking.cases.paths import path_evidence
from kinemap.alignment.recovery.linking.cases.sides import Actions, Changes
from kinemap.alignment.recovery.linking.lags import DOUBLINGS, bin_of
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import offsets_of
from kinemap.core.links import UNLINKED
from kinemap.core.parallel import in_parallel, kernel
from kinemap.core.progress import Progress, silent

BLOCK, MOST_BLOCKS = 512, 64  # cases for one thread at a time; each block also clears a vote for every law case
RIVALS = 64  # scored for one case
LONGEST_SEARCH = 2048  # actions; more in one window are too alike for it to tell anything
NEAREST = 64  # actions on either side of a change that may anchor it
HOPELESS = 15.0  # nats below a case's best pair: one in three million
TIED = 1e-3  # nats


@dataclass(frozen=True, eq=False)
class Pairs:
    """Pairs of cases, by state case and then the best first. Evidence is the log of a likelihood ratio."""

    state: Ints
    law: Ints
    evidence: Floats
    strongest: Floats  # the part of it that comes from one change
    changes: Ints  # by state case
    by_path: Floats  # by state case: the part of its pairs' evidence that comes from the rarity of its path
    unlisted: Floats  # by state case: how many more law cases looked as good as its best
    unseen: Floats  # by state case: the evidence for a partner that no search can find

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(np.bincount(self.state, minlength=len(self.unseen)))

    def ranked(self, rank: int, values: Floats | None = None) -> Floats:
        """By state case: the evidence, or else the value, of its pair of this rank; minus infinity if it has none."""
        position = self.offsets[:-1] + rank
        listed = np.append(self.evidence if values is None else values, -np.inf)
        return listed[np.where(position < self.offsets[1:], position, -1)]

    def where(self, kept: Bools) -> "Pairs":
        state, law, evidence, strongest = self.state[kept], self.law[kept], self.evidence[kept], self.strongest[kept]
        return replace(self, state=state, law=law, evidence=evidence, strongest=strongest)


@dataclass(frozen=True, eq=False)
class Anchors:
    """For each change of some pairs of cases."""

    change: Ints
    pair: Ints
    action: Ints  # a position in Actions, or UNLINKED


class Details(NamedTuple):
    """What each change says for the first few pairs of its case. A row is for the pairs of one rank."""

    law: Ints  # by state case: the law case that the row is about, or UNLINKED
    action: Ints  # by change: its anchor, as a position in Actions, or UNLINKED
    evidence: Floats

    @classmethod
    def empty(cls, ranks: int, changes: Changes) -> "Details":
        action = np.full((ranks, len(changes.kind)), UNLINKED, np.int32)
        return cls(np.full((ranks, len(changes)), UNLINKED), action, np.zeros(action.shape, np.float32))

    def of_rank(self, rank: int) -> "Details":
        row = slice(rank, rank + 1)
        return Details(self.law[row], self.action[row], self.evidence[row])


@dataclass(frozen=True, eq=False)
class Comparison:
    changes: Changes
    time: Floats  # of the changes, on the law log's clock; NaN for one that says nothing
    actions: Actions
    model: Anchoring
    tick: float

    def pairs(
        self, also: Ints | None = None, rivals: int = RIVALS, progress: Progress = silent, final: Details | None = None
    ) -> Pairs:
        """`also` has, by state case, a law case to list whatever its evidence, or UNLINKED.

        The `final` pass fills in those details, and ends a case's search once one law case is beyond doubt. The case
        then has one rival: the best so far or, if none was met, the case that did the same just before, if any.
        """
        decisive = np.log(len(self.actions)) + 2 * HOPELESS if final else np.inf
        details = final or Details.empty(0, self.changes)
        changes, cases = self.changes, len(self.changes)
        listed = np.full(cases, UNLINKED) if also is None else also
        unlisted, met, searches = np.zeros(cases), np.zeros(len(self.time)), self._searches

        def block(span: range) -> tuple[Ints, Ints, Floats, Floats]:
            progress(span.start / cases, "comparing cases")
            state, law = self._search(span, rivals, decisive, listed, unlisted, met)
            evidence, strongest = self.score(state, law, details)
            kept = _best_first(state, evidence, law == listed[state])
            return state[kept], law[kept], evidence[kept], strongest[kept]

        columns = map(np.concatenate, zip(*in_parallel(block, self._blocks), strict=True))
        state, law, evidence, strongest = columns
        missed = np.where(np.isnan(self.time), 0, np.log(searches.missed)[changes.kind])
        unseen = np.add.reduceat(missed, changes.offsets[:-1])
        # A path counts alike for all of a case's pairs, so it is weighed only where it can tell them from nobody.
        by_path, best = np.zeros(cases), np.flatnonzero(np.diff(state, prepend=-1))
        in_doubt = state[best[evidence[best] < np.log(len(self.actions)) + HOPELESS]]
        if len(changes.kind) > cases:
            by_path[in_doubt] = path_evidence(changes, self.time, in_doubt, self.actions, self.model)
        evidence += by_path[state]
        return Pairs(state, law, evidence, strongest, np.diff(changes.offsets), by_path, unlisted, unseen)

    def met(self) -> Floats:
        """By change: the likelihood ratio of its being anchored in a law case, summed over all of those."""
        cases = len(self.changes)
        nobody, unlisted, met = np.full(cases, UNLINKED), np.zeros(cases), np.zeros(len(self.time))
        in_parallel(lambda span: len(self._search(span, 0, np.inf, nobody, unlisted, met)), self._blocks)
        return met

    def anchors(self, state: Ints, law: Ints, rng: np.random.Generator | None = None) -> Anchors:
        """The likeliest anchor of each change or, given `rng`, one drawn by its probability. No state case repeats."""
        details, change = Details.empty(1, self.changes), self.changes.events_of(state)
        self.score(state, law, details, rng)
        pair = np.repeat(np.arange(len(state)), np.diff(self.changes.offsets)[state])
        return Anchors(change, pair, details.action[0, change].astype(np.int64))

    def score(
        self, state: Ints, law: Ints, details: Details, rng: np.random.Generator | None = None
    ) -> tuple[Floats, Floats]:
        """The evidence of each pair, and that of its strongest change. Fills in as many ranks as `details` has."""
        changes, actions = self.changes, self.actions
        return _score(
            state, law, np.empty(0) if rng is None else rng.random(len(changes.kind)), *details,
            changes.offsets, changes.kind, self.time, changes.rarity, self.tick,
            actions.offsets, actions.kind, actions.time, actions.share, actions.held_offsets, actions.held,
            self._weights, self._unanchored, self.model.unused,
        )  # fmt: skip

    @property
    def _blocks(self) -> list[range]:
        cases = len(self.changes)
        size = max(BLOCK, cases // MOST_BLOCKS + 1)
        return [range(first, min(first + size, cases)) for first in range(0, cases, size)]

    @cached_property
    def _searches(self) -> Searches:
        return self.model.searches(self.actions, self.tick)

    @cached_property
    def _weights(self) -> Floats:
        return self.model.weights

    @cached_property
    def _unanchored(self) -> Floats:
        return self.model.unanchored

    def _search(
        self, span: range, rivals: int, decisive: float, also: Ints, unlisted: Floats, met: Floats
    ) -> tuple[Ints, Ints]:
        changes, actions, searches = self.changes, self.actions, self._searches
        return _propose(
            span.start, span.stop, rivals, decisive, also, unlisted, met, len(actions), self.tick,
            changes.offsets, changes.kind, self.time, changes.rarity, self._weights, self._unanchored,
            actions.kind_offsets, actions.time_by_kind, actions.case_by_kind,
            searches.offsets, searches.action, searches.least, searches.most,
        )  # fmt: skip


@kernel
def _best_first(state: Ints, evidence: Floats, is_wanted: Bools) -> Ints:
    """The positions of each case's three best pairs, its wanted one, and the others that are not hopeless."""
    kept, count, start = np.empty(len(state), np.int64), 0, 0
    for end in range(1, len(state) + 1):
        if end == len(state) or state[end] != state[start]:
            order = start + np.argsort(-evidence[start:end], kind="mergesort")
            for rank, pair in enumerate(order):
                if rank < 3 or evidence[pair] > evidence[order[0]] - HOPELESS or is_wanted[pair]:
                    kept[count] = pair
                    count += 1
            start = end
    return kept[:count]


@kernel
def _against_chance(rarity: Floats, change: int, lag: int) -> float:
    """One over the chance of a window as wide as this bin, from the two nearest widths."""
    widest, doublings = (
        np.uint64(rarity.shape[1] - 1),
        np.uint64(DOUBLINGS[np.uint64(lag)]),
    )  # unsigned indexes are faster
    narrow, wide = min(doublings >> np.uint64(1), widest), min(doublings + np.uint64(1) >> np.uint64(1), widest)
    return float(rarity[change, narrow] * rarity[change, wide])


@kernel
def _first_from(times: Floats, low: int, high: int, moment: float) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if times[middle] < moment else (low, middle)
    return low


@kernel
def _propose(
    first: int, end: int, rivals: int, decisive: float,
    also: Ints, unlisted: Floats, met: Floats, law_cases: int, tick: float,
    offsets: Ints, kind: Ints, time: Floats, rarity: Floats, weights: Floats, unanchored: Floats,
    kind_offsets: Ints, action_time: Floats, action_case: Ints,
    search_offsets: Ints, searched: Ints, least: Floats, most: Floats,
) -> tuple[Ints, Ints]:  # fmt: skip
    """Each change votes for the cases of the actions that its searches meet, and those with most votes are proposed."""
    state, law = np.empty((end - first) * (rivals + 1), np.int64), np.empty((end - first) * (rivals + 1), np.int64)
    votes, voter, voted = np.zeros(law_cases), np.zeros(law_cases, np.int64), np.empty(law_cases, np.int64)
    last_vote, proposed = np.zeros(law_cases), 0
    for case in range(first, end):
        count, leader, neighbour, best, runner_up = 0, UNLINKED, UNLINKED, 0.0, 0.0
        for change in range(offsets[case], offsets[case + 1]):
            k, t = kind[change], time[change]
            for search in range(search_offsets[k], search_offsets[k] if np.isnan(t) else search_offsets[k + 1]):
                stop = kind_offsets[searched[search] + 1]
                start = _first_from(action_time, kind_offsets[searched[search]], stop, t - most[search] * tick)
                for action in range(start, min(start + LONGEST_SEARCH, stop)):
                    ticks, other = (t - action_time[action]) / tick, action_case[action]
                    if ticks <= least[search]:
                        break
                    lag = bin_of(ticks)
                    ratio = weights[k, searched[search], lag] * _against_chance(rarity, change, lag)
                    met[change] += ratio
                    if not rivals or ratio <= 0:  # a vote of 0 stands for none
                        continue
                    if votes[other] == 0:
                        voted[count] = other
                        count += 1
                    vote = np.log1p(ratio / unanchored[k])
                    earlier = last_vote[other] if voter[other] == change + 1 else 0.0  # a change has one vote a case
                    votes[other] += max(vote - earlier, 0.0)
                    voter[other], last_vote[other] = change + 1, max(vote, earlier)
                    if other != leader:
                        runner_up = max(runner_up, min(best, votes[other]))
                    if votes[other] > best:
                        leader, best = other, votes[other]
                        neighbour = action_case[max(action - 1, kind_offsets[searched[search]])]
            if best - runner_up > decisive:
                break
        if count == 1 and best > decisive and neighbour != leader:
            voted[1], votes[neighbour], count = neighbour, 1.0, 2

        # The third best and those that are not hopeless are wanted, as far as there is room.
        hopeful, tied = 0, 0
        for place in range(count):
            hopeful += votes[voted[place]] > best - 2 * HOPELESS
            tied += votes[voted[place]] > best - TIED
        room = min(2 if best - runner_up > decisive else max(hopeful, 3), rivals)
        start, proposed = proposed, _list_leaders(votes, voted, count, room, law, proposed)
        unlisted[case], is_listed = max(tied - room, 0), also[case] == UNLINKED
        for pair in range(start, proposed):
            is_listed |= law[pair] == also[case]
        if not is_listed:
            law[proposed], proposed = also[case], proposed + 1
        state[start:proposed] = case
        for place in range(count):
            votes[voted[place]] = 0
    return state[:proposed], law[:proposed]


@kernel
def _list_leaders(votes: Floats, voted: Ints, count: int, room: int, listed: Ints, start: int) -> int:
    """Lists from `start` on as many of `voted[:count]` as there is room for, most votes first. Gives the list's end."""
    end = start
    for number in range(count):
        place = end
        while place > start and votes[listed[place - 1]] < votes[voted[number]]:
            place -= 1
        if place < start + room:
            end = min(end + 1, start + room)
            for later in range(end - 1, place, -1):
                listed[later] = listed[later - 1]
            listed[place] = voted[number]
    return end


@kernel
def _score(
    state: Ints, law: Ints, draws: Floats, detailed: Ints, anchor: Ints, part: Floats,
    offsets: Ints, kind: Ints, time: Floats, rarity: Floats, tick: float,
    action_offsets: Ints, action_kind: Ints, action_time: Floats, share: Floats, held_offsets: Ints, held: Ints,
    weights: Floats, unanchored: Floats, unused: Floats,
) -> tuple[Floats, Floats]:  # fmt: skip
    evidence, strongest = np.zeros(len(state)), np.zeros(len(state))
    ratio, used, per_second, rank = np.empty(2 * NEAREST), np.zeros(len(unused)), 1 / tick, 0
    for pair in range(len(state)):
        rank = rank + 1 if pair and state[pair] == state[pair - 1] else 0
        if rank < len(detailed):
            detailed[rank, state[pair]] = law[pair]
        for change in range(offsets[state[pair]], offsets[state[pair] + 1]):
            k, t = kind[change], time[change]
            if np.isnan(t):
                continue
            start, stop = action_offsets[law[pair]], action_offsets[law[pair] + 1]
            if stop - start > 2 * NEAREST:
                start = max(start, _first_from(action_time, start, stop, t) - NEAREST)
                stop = min(stop, start + 2 * NEAREST)
            total, largest, chosen = unanchored[k], unanchored[k], UNLINKED
            for action in range(start, stop):
                lag = bin_of((t - action_time[action]) * per_second)
                weight = weights[k, action_kind[action], lag] * share[action] * _against_chance(rarity, change, lag)
                ratio[action - start] = weight
                total, largest, chosen = total + weight, max(largest, weight), action if weight > largest else chosen
            scale, gain = 1 / total, np.log(total)
            for action in range(start, stop):
                used[action_kind[action]] += ratio[action - start] * scale
            evidence[pair] += gain
            strongest[pair] = max(strongest[pair], gain)
            if len(draws):
                chosen = _drawn(ratio, start, stop, draws[change] * total)
            if rank < len(detailed):
                anchor[rank, change], part[rank, change] = chosen, gain
        left_over = 1.0
        for entry in range(held_offsets[law[pair]], held_offsets[law[pair] + 1]):
            a = held[entry]
            left_over *= unused[a] + (1 - unused[a]) * min(used[a], 1.0)
            used[a] = 0
        evidence[pair] += np.log(max(left_over, 1e-300))
    return evidence, strongest


@kernel
def _drawn(weights: Floats, start: int, stop: int, drawn: float) -> int:
    """The action in whose weight `drawn` falls, when those from `start` on are laid end to end."""
    for action in range(start, stop):
        drawn -= weights[action - start]
        if drawn < 0:
            return action
    return UNLINKED
