"""Times: some of a unit's actions are anchored to changes of its case, at lags that depend on the kinds of both.

An anchor need not be a cause. A comment that tends to follow a case's opening points to the case just as well.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.background import SCALE, UNIT, WINDOW, neighbours
from kinemap.alignment.linking.candidates import Blocks
from kinemap.alignment.linking.clock import Clock
from kinemap.alignment.linking.comparisons.time_index import LEAST_SEARCHED, NEAREST, Searches, TimeIndex
from kinemap.alignment.linking.counts import dense_shares, totals
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.lags import BINS, BLUR, DISTANCE, LOW, WIDTH, bin_of, bins_of
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import HOUR
from kinemap.core.groups import offsets_of, ranges
from kinemap.core.ordering import stable_order
from kinemap.core.parallel import kernel, together

MOST_LAWS, MOST_TRANSITIONS = 39, 63  # the rarer ones are pooled
ROLES = 3  # of an action: it opens its unit, is the unit's first of its law, or repeats one
BAND = 24  # actions on either side of a change that may be anchored to it
LAG_PRIOR = 5  # anchors, by which a cell's lags lean on its law's
SAME_TICK = 0.9  # of the lags at first, where a tick is an hour or a day
NO_ANCHOR = -1
ACTIONS_FOR_RATES = 20_000


@dataclass(frozen=True, eq=False)
class Lags:
    """The parameters. Kinds of action are laws × ROLES, and the last law and the last transition pool all others."""

    laws: Sequence[str]
    transitions: Sequence[str]
    tick: float
    single: bool
    anchored: Floats  # kinds of action × transitions: the probability that such an action has such an anchor
    lag: Floats  # and × bins: the distribution of its lag
    gain: Floats  # kinds of action × transitions: log P(s | a) / n(s), an anchor's weight before its lag
    unmet: Floats  # by transition: the probability that no action is anchored to such a change
    fewest: int = 0  # neighbours of an action that show the rate of its kind

    @cached_property
    def parameters(self) -> "_Parameters":
        # A cell's shortest lags are all as likely, so the null is taken no finer than at their lower quartile.
        by_scale = np.cumsum(self.lag @ (SCALE[:, None] == np.arange(len(WINDOW))), axis=2)
        scale = np.maximum(SCALE, np.argmax(by_scale >= 0.25, axis=2)[..., None])
        weight = np.log(self.lag * (WINDOW[scale] / WIDTH)) + self.gain[..., None]
        unanchored, unmet = np.log1p(-self.anchored.sum(axis=1) * (not self.single)), np.log(self.unmet)
        # The null has no term for a change without an anchor, so that term is centred on its mean under a link.
        credit = -self.unmet * unmet * (not self.single)
        weight += credit[:, None]
        return _Parameters(weight.astype(np.float32), scale.astype(np.uint8), unanchored, unmet + credit, self.tick)

    @cached_property
    def searches(self) -> Searches:
        kind, transition = np.nonzero(
            self.anchored >= LEAST_SEARCHED * self.anchored.sum(axis=1, keepdims=True).clip(0.25)
        )
        reached = np.cumsum(self.lag[kind, transition], axis=1)
        outer, inner = ([np.argmax(reached >= share, axis=1) for share in (q, 1 - q)] for q in (0.02, 0.2))
        edges = LOW[outer[0]], LOW[inner[0]], (LOW + WIDTH)[inner[1]], (LOW + WIDTH)[outer[1]]
        offsets = offsets_of(np.bincount(kind, minlength=len(self.lag)))
        return Searches(offsets, transition.copy(), self.tick * np.column_stack(edges), self.anchored[kind, transition])


class _Parameters(NamedTuple):
    weight: Floats  # of an anchor, before the number of its action's neighbours is known
    scale: Ints  # at which they are counted
    unanchored: Floats  # by kind of action: the log of the probability
    unmet: Floats  # and by transition
    tick: float


class _Timeline(NamedTuple):
    offsets: Ints
    kind: Ints
    time: Floats
    first: float  # of the other log's times; an event outside them could have had no anchor
    last: float


class Anchors(NamedTuple):
    """For each timed change of some pairs."""

    pair: Ints
    change: Ints  # a position in `Times.changes`
    action: Ints  # a position in `Times.actions`, or NO_ANCHOR
    lag: Floats
    weight: Floats


class Times:
    """The times of two logs, ready to be compared under any lags and any clock.

    With `single`, each case and each unit has one event, so a link is an anchor.
    """

    def __init__(self, changes: Events, actions: Events, single: bool, like: Lags | None = None) -> None:
        self.changes, self.actions, self._single = changes.timed(), actions.timed(), single
        self.tick = like.tick if like else max(changes.resolution, actions.resolution)
        self.laws = like.laws if like else actions.commonest(MOST_LAWS)
        self.transitions = like.transitions if like else changes.commonest(MOST_TRANSITIONS)
        self.shape = ROLES * (len(self.laws) + 1), len(self.transitions) + 1
        self.transition = self.changes.numbered(self.transitions)
        self._neighbours: dict[int, Ints] = {}
        self._usual: Ints | None = None
        self.index, _ = together(
            lambda: TimeIndex(self.changes, self.transition, self.shape[1]),
            lambda: self.neighbours(like.fewest if like else 0),
        )

    def neighbours(self, fewest: int) -> Ints:
        if fewest not in self._neighbours:
            ticks = (self.actions.time - self.actions.span[0]) / self.tick
            self._neighbours = {fewest: neighbours(self.kind, ticks, fewest)}
        return self._neighbours[fewest]

    def with_actions(self, actions: Events, lags: Lags) -> "Times":
        """A few other actions, each with the neighbours that are usual for its kind."""
        if self._usual is None:
            some = slice(None, None, len(self.kind) // ACTIONS_FOR_RATES + 1)
            kind, own = self.kind[some], self.neighbours(lags.fewest)[some]
            rows = [np.median(own[kind == one] if (kind == one).any() else own, axis=0) for one in range(self.shape[0])]
            self._usual = np.array(rows, own.dtype)
        other = copy(self)
        other.actions = actions.timed()
        for stale in "kind", "size":
            vars(other).pop(stale, None)
        other._neighbours = {lags.fewest: self._usual[other.kind]}
        return other

    @cached_property
    def kind(self) -> Ints:
        """By action."""
        actions, law = self.actions, self.actions.numbered(self.laws)
        order = stable_order(law)
        repeats = np.zeros(len(law), bool)
        repeats[order[1:]] = (np.diff(actions.case[order]) == 0) & (np.diff(law[order]) == 0)
        kind: Ints = ROLES * law + ~actions.opens + repeats
        return kind

    @cached_property
    def size(self) -> Ints:
        """By unit: how many laws it has beyond the first, up to three."""
        return (np.bincount(self.actions.case[self.kind % ROLES < 2], minlength=len(self.actions)) - 1).clip(0, 3)

    def first_guess(self, spread: float) -> Lags:
        """Any kinds may meet. Lags are within `spread` seconds, and beyond that ever less likely at each scale."""
        further = np.maximum(DISTANCE - DISTANCE[bins_of(np.array([spread / self.tick]))[0]], 0)
        lag = WIDTH / np.maximum(np.abs(LOW + WIDTH / 2), max(spread / self.tick, 1)) / (1 + further) ** 2
        if self.tick >= HOUR:
            lag = SAME_TICK * (DISTANCE == 0) + (1 - SAME_TICK) * lag / lag.sum()
        by_kind = np.bincount(self.kind, minlength=self.shape[0]) / len(self.actions) + 1e-9
        by_transition = np.bincount(self.transition, minlength=self.shape[1]) / len(self.changes) + 1e-9
        met = np.outer(by_kind.clip(max=1), by_transition.clip(max=1))
        met *= min(by_kind.clip(max=1).sum(), by_transition.clip(max=1).sum()) / 2 / met.sum()
        lags = np.broadcast_to(lag / lag.sum(), (*self.shape, BINS))
        unmet = np.full(self.shape[1], 0.5) if self._single else 1 - met.sum(axis=0) / by_transition
        guess = self._lags(met / by_kind[:, None], lags, by_transition, unmet)
        return guess if self._single else replace(guess, gain=np.zeros(self.shape))  # any coincidence counts in full

    def _lags(self, anchored: Floats, lag: Floats, per_case: Floats, unmet: Floats) -> Lags:
        gain = np.log(anchored / per_case)
        if self._single:  # the prior has the kinds, and an action with no anchor is a change with none
            anchored, gain = anchored / anchored.sum(axis=1, keepdims=True), 0 * gain + np.log1p(-unmet)
        return Lags(self.laws, self.transitions, self.tick, self._single, anchored, lag, gain, unmet)

    def estimated(self, on: "Compared", anchors: Anchors, unit: Ints, posterior: Floats) -> Lags:
        """The M step, from the anchors of pairs with these units and probabilities."""
        is_met, (kinds, transitions) = anchors.action != NO_ANCHOR, self.shape
        cell = self.kind[anchors.action[is_met]] * transitions + self.transition[anchors.change[is_met]]
        bin_ = cell * BINS + bins_of(anchors.lag[is_met] / self.tick)
        counts, squares = (
            totals(bin_, posterior[anchors.pair[is_met]] ** power, kinds * transitions * BINS).reshape(
                *self.shape, BINS
            )
            for power in (1, 2)
        )
        met, linked = counts.sum(axis=2), totals(unit, posterior, len(on.units))
        actions = totals(on.actions.kind, np.repeat(linked, np.diff(on.actions.offsets)) * _within(on.actions), kinds)
        is_watched = _within(on.changes._replace(time=self.changes.time[anchors.change])) | is_met
        changes = totals(self.transition[anchors.change], posterior[anchors.pair] * is_watched, transitions)

        by_law = [part.reshape(-1, ROLES * transitions, BINS).sum(axis=1) for part in (counts, squares)]
        lag = _smoothed(by_law[0].sum(axis=0), self._any_lag, 1, by_law[1].sum(axis=0))
        lag = _smoothed(by_law[0], lag, LAG_PRIOR, by_law[1])
        lag = _smoothed(counts, np.repeat(lag, ROLES, axis=0)[:, None], LAG_PRIOR, squares)
        per_case = (changes + 0.5) / (posterior.sum() + 0.5)
        usual = (met.sum() + 0.5) / (max(actions.sum(), met.sum()) + 1)
        # A pseudo-count of one anchor for each transition, shared among the kinds, so that a rare one can be learned.
        unseen = usual * np.outer(actions + 0.5, changes + 0.5) / (actions.sum() + 1) / (changes + 1.5)
        outcomes = np.column_stack([met + unseen, np.maximum(actions - met.sum(axis=1), 0)])
        own = np.column_stack([squares.sum(axis=2) * (1 + unseen / (met + 1e-12)), outcomes[:, -1] * 0])
        anchored = dense_shares(outcomes, np.r_[usual * per_case / per_case.sum(), 1 - usual], 1, own)[:, :-1]
        unmet = (changes - met.sum(axis=0) + 0.5) / (changes + 1)
        return replace(self._lags(anchored, lag, per_case, unmet), fewest=on.lags.fewest)

    @cached_property
    def _any_lag(self) -> Floats:
        """Every scale up to the logs' span is as likely."""
        span = max(self.changes.span[1], self.actions.span[1]) - min(self.changes.span[0], self.actions.span[0])
        weight = np.where(np.minimum(np.abs(LOW), np.abs(LOW + WIDTH)) <= span / self.tick + 1, 1, 1e-6)
        lag: Floats = weight / weight.sum()
        return lag

    def on(self, units: Ints, lags: Lags, clock: Clock) -> "Compared":
        return Compared(self, units, lags, clock)

    def fit_to_any_case(self, actions: Ints, time: Floats, lags: Lags) -> Floats:
        """The log-likelihood ratio of these actions' having an anchor among all changes, if they were at `time`."""
        offsets, transition, edges, _ = lags.searches
        kind = self.kind[actions]
        cell = ranges(offsets[kind], counts := np.diff(offsets)[kind])
        action, kind = np.repeat(np.arange(len(kind)), counts), np.repeat(kind, counts)
        time = time[action]
        usual = time + edges[cell, 1:3].mean(axis=1)
        before, after, low, high = self.index.around(transition[cell], usual, (-1, 0, -NEAREST, NEAREST))
        bins = (bins_of((near - time) / self.tick) for near in (before, after))
        density = np.maximum(*(lags.lag[kind, transition[cell], bin_] / WIDTH[bin_] for bin_ in bins))
        gap = np.minimum(np.abs(low - time), np.abs(high - time)) / NEAREST / self.tick + 1
        return np.log1p(totals(action, lags.anchored[kind, transition[cell]] * density * gap, len(actions)))


class Compared:
    """Some units, under one set of lags and one clock. Pairs number the units from 0."""

    def __init__(self, times: Times, units: Ints, lags: Lags, clock: Clock) -> None:
        self.units, self._times, self.lags, self.size = units, times, lags, times.size[units]
        changes, actions = times.changes, times.actions
        self._events = events = actions.events_of(units)
        time = clock.on_state_clock(actions.time[events])
        if len(near := np.flatnonzero(clock.is_near_step(actions.time[events]))):
            readings = clock.readings(actions.time[events[near]])
            fit = [times.fit_to_any_case(events[near], reading, lags) for reading in readings]
            time[near] = readings[np.argmax(fit, axis=0), np.arange(len(near))]
        first, last = clock.on_state_clock(np.array(actions.span))
        self.changes = _Timeline(changes.offsets, times.transition, changes.time, first - lags.tick, last + lags.tick)
        first, last = changes.span
        offsets = offsets_of(actions.lengths[units])
        self.actions = _Timeline(offsets, times.kind[events], time, first - lags.tick, last + lags.tick)
        self._neighbours = times.neighbours(lags.fewest)[events]

    def blocks(self) -> Blocks:
        return self._times.index.blocks(self.lags.searches, *self.actions[:3])

    def weights(self, unit: Ints, case: Ints) -> Floats:
        return self._weighed(unit, case, 0)[0]

    def anchors(self, unit: Ints, case: Ints) -> Anchors:
        changes = self._times.changes
        change = changes.events_of(case)
        _, action, weight = self._weighed(unit, case, len(change))
        lag = changes.time[change] - np.append(self.actions.time, np.nan)[action]
        pair = np.repeat(np.arange(len(case)), changes.lengths[case])
        return Anchors(pair, change, np.append(self._events, NO_ANCHOR)[action], lag, weight)

    def all_anchored(self, anchors: Anchors, unit: Ints) -> Anchors:
        """For single actions, whose link to a change is an anchor at any lag."""
        own = unit[anchors.pair]
        action = np.where(np.diff(self.actions.offsets)[own] > 0, self.actions.offsets[own], NO_ANCHOR)
        lag = self._times.changes.time[anchors.change] - np.append(self.actions.time, np.nan)[action]
        return anchors._replace(action=np.append(self._events, NO_ANCHOR)[action], lag=lag)

    def _weighed(self, unit: Ints, case: Ints, listed: int) -> tuple[Floats, Ints, Floats]:
        longest = int(max(self._times.changes.lengths[case].max(initial=0), np.diff(self.actions.offsets).max()))
        found = np.empty(len(unit), np.float32), np.empty(listed, np.int64), np.empty(listed, np.float32)
        scratch, held_at, model = np.empty((3, longest), np.int64), np.empty(longest), self.lags.parameters
        _weigh(unit, case, self.actions, self.changes, self._neighbours, model, scratch, held_at, *found)
        return found


def _smoothed(counts: Floats, broader: Floats, prior: float, squares: Floats) -> Floats:
    """Absolute discounting. Half of what it frees backs off to the `broader` lags, and half to neighbouring bins."""
    beside = dense_shares(counts, broader, prior, squares) @ BLUR
    return dense_shares(counts, (broader + beside) / 2, prior, squares)


def _within(events: _Timeline) -> Bools:
    return (events.time >= events.first) & (events.time <= events.last)


@kernel
def _weigh(
    unit: Ints, case: Ints, actions: _Timeline, changes: _Timeline, neighbours: Ints, model: _Parameters,
    scratch: Ints, held_at: Floats, weights: Floats, anchors: Ints, anchor_weights: Floats,
) -> None:  # fmt: skip
    """Gale and Shapley's deferred acceptance gives the greedy matching. If `anchors` has room, they are listed."""
    holder, anchor, centre = scratch[0], scratch[1], scratch[2]
    listed, widest = 0, neighbours.shape[1] - 1
    for pair in range(len(unit)):
        a0, a1 = actions.offsets[unit[pair]], actions.offsets[unit[pair] + 1]
        c0, c1 = changes.offsets[case[pair]], changes.offsets[case[pair] + 1]
        total = 0.0
        for i in range(a0, a1):
            holder[i - a0], held_at[i - a0] = NO_ANCHOR, 0.0
            total += model.unanchored[actions.kind[i]] * (actions.first <= actions.time[i] <= actions.last)
        low = high = a0
        tie = tie_end = c0
        for j in range(c0, c1):  # changes with one time are expected at even distances among the actions with it
            if j == tie_end and a1 - a0 > BAND:
                tie = j
                while tie_end < c1 and changes.time[tie_end] == changes.time[j]:
                    tie_end += 1
                while low < a1 and actions.time[low] < changes.time[j] - model.tick / 2:
                    low += 1
                while high < a1 and actions.time[high] <= changes.time[j] + model.tick / 2:
                    high += 1
            centre[j - c0] = low + (high - low) * (j - tie) // (tie_end - tie) if high > low else low
            asking = j
            while asking != NO_ANCHOR:
                best, most, s = NO_ANCHOR, 0.0, changes.kind[asking]
                for i in range(max(centre[asking - c0] - BAND, a0), min(centre[asking - c0] + BAND, a1)):
                    bin_, k = bin_of((changes.time[asking] - actions.time[i]) / model.tick), actions.kind[i]
                    rarity = UNIT * (
                        float(neighbours[i, widest]) - float(neighbours[i, min(model.scale[k, s, bin_], widest)])
                    )
                    gain = model.weight[k, s, bin_] + rarity - model.unanchored[k] - model.unmet[s]
                    if gain > max(most, held_at[i - a0]):
                        best, most = i, gain
                anchor[asking - c0] = best
                if best == NO_ANCHOR:
                    break
                holder[best - a0], held_at[best - a0], asking = asking, most, holder[best - a0]

        before = NO_ANCHOR
        for j in range(c0, c1):
            i, s = anchor[j - c0], changes.kind[j]
            weight = model.unmet[s] * (changes.first <= changes.time[j] <= changes.last)
            if i != NO_ANCHOR:
                bin_, k = bin_of((changes.time[j] - actions.time[i]) / model.tick), actions.kind[i]
                near, known = min(model.scale[k, s, bin_], widest), widest
                if before != NO_ANCHOR:  # the null is conditional on the time of the anchor before
                    known = max(min(SCALE[bin_of((actions.time[i] - actions.time[before]) / model.tick)], widest), near)
                found = model.weight[k, s, bin_] + UNIT * (float(neighbours[i, known]) - float(neighbours[i, near]))
                unanchored = model.unanchored[k] * (actions.first <= actions.time[i] <= actions.last)
                if found > weight + unanchored:
                    weight, before, total = found, i, total - unanchored
                else:
                    i = NO_ANCHOR
            total += weight
            if len(anchors):
                anchors[listed], anchor_weights[listed], listed = i, weight, listed + 1
        weights[pair] = total
