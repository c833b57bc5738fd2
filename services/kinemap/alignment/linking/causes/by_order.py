"""Causes from the order of events, for logs with no times or coarse ones: a pair hidden Markov model.

A path through a case's lattice takes its changes and its actions in order. A change comes with the next action or with
none, and any other action is idle in the state of that moment.
"""

import numpy as np

from kinemap.alignment.linking.causes.laws import SPEEDS, Cells, speed_of
from kinemap.alignment.linking.causes.paired import Candidates, Paired
from kinemap.alignment.linking.causes.ties import with_ties_shared
from kinemap.alignment.linking.counts import STANDS_OUT, dense_shares, shares, totals
from kinemap.alignment.linking.lags import BINS, LOW, WIDTH, bins_of
from kinemap.core.alignment import NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import numbered, offsets_of, ranges
from kinemap.core.links import UNLINKED
from kinemap.core.parallel import kernel

BAND = 64  # actions on either side of a change's expected place
ROUNDS, TESTED_AFTER = 16, (8, 12)  # of EM; and those after which implausible causes are ruled out
OUT_OF_PLACE = 0.01  # the weight of an order that the times contradict by one tick
IMPOSSIBLE = -1e3  # finite, so that every case keeps a path


def causes_by_order(paired: Paired, rng: np.random.Generator) -> Candidates:
    """Two restarts, as EM has two local optima: a case's first action opens it, or follows an automatic opening.

    Vuong's test chooses between them. If it cannot, their posteriors are averaged, with the first just ahead.
    """
    lattice, seen, runs, scores = Lattice(paired), paired.to_learn_from(rng), [], []
    for automatic_openings in 0.99, 0.1:
        lattice.learn(seen, automatic_openings)
        found, score = lattice.causes()
        runs.append(found)
        scores.append(score)
    lead = scores[0] - scores[1]
    is_clear = abs(lead.sum()) > STANDS_OUT * np.sqrt(np.sum(lead**2))
    first = float(lead.sum() > 0) if is_clear else 0.51
    found = runs[0]._replace(probability=first * runs[0].probability + (1 - first) * runs[1].probability)
    return with_ties_shared(paired, found, lattice.allowed)


def doubted_by_order(paired: Paired, cause: Ints, confidence: Floats) -> Floats:
    """Caps the confidence at 0.5 beside a mostly automatic step: order seldom shows which change has the action."""
    changes, is_caused = paired.changes, cause != UNLINKED
    is_open = paired.is_open[changes.kind]
    is_automatic = (2 * totals(changes.kind, is_caused) < np.bincount(changes.kind))[changes.kind]
    is_automatic &= is_open & ~changes.opens
    is_tied = ~changes.opens & ~(changes.wait > paired.blur)  # with the change before
    with_last = is_tied & (is_automatic | np.roll(is_automatic, 1)) & is_open & np.roll(is_open, 1)
    is_doubtful = with_last | np.roll(with_last, -1) | (is_automatic & is_caused)
    return np.where(is_doubtful, confidence.clip(max=0.5), confidence)


class Lattice:
    """A node has some changes and some actions behind it. Each case has a row of nodes for each number of changes."""

    def __init__(self, paired: Paired) -> None:
        changes, actions = paired.changes, paired.actions
        self._paired, self._case_rows = paired, offsets_of(changes.lengths + 1)
        row_case = np.repeat(np.arange(len(paired)), changes.lengths + 1)
        row_change = np.arange(len(row_case)) - row_case  # the next one
        self._first, last = _bands(paired, row_case, row_change)
        self._row_nodes = offsets_of(last - self._first + 1)
        row = np.repeat(np.arange(len(row_case)), last - self._first + 1)
        case, change, action = row_case[row], row_change[row], ranges(self._first, last - self._first + 1)
        has_change, has_action = change < changes.offsets[case + 1], action < actions.offsets[case + 1]

        self._automatic = np.flatnonzero(has_change)
        self._step = changes.kind[change[has_change]]
        self._caused = np.flatnonzero(has_change & has_action)
        self._change, self._action = change[self._caused], action[self._caused]
        self._cells = Cells(paired, changes.kind[self._change] * paired.laws + actions.kind[self._action])
        self._idle = np.flatnonzero(has_action)
        change, action, case = change[self._idle], action[self._idle], case[self._idle]
        state = np.where(change > changes.offsets[case], paired.steps.target[changes.kind[change - 1]] + 1, 0)
        stays, self._stay = numbered(state.astype(np.int64) * paired.laws + actions.kind[action])
        self._stay_state, self._stay_law = np.divmod(stays, paired.laws)

        ticks = paired.lag(self._change, self._action) / paired.tick
        self._is_timed, self._lag = ~np.isnan(ticks), bins_of(np.nan_to_num(ticks))
        self._slowness = SPEEDS * self._cells.of + speed_of(paired, self._change, self._action)
        self._allowed = self._cells.allowed(())
        self._weights = np.full((3, len(row)), IMPOSSIBLE)  # of leaving each node: caused, automatic and idle
        ticks = _ticks_inside(paired, case, change, action)
        self._idle_is_timed, self._idle_lag = ~np.isnan(ticks), bins_of(np.nan_to_num(ticks).clip(0))
        self._misplaced = np.log(np.where(ticks < 0, OUT_OF_PLACE / np.abs(ticks).clip(1) ** 2, 1))

    def learn(self, seen: Bools, automatic_openings: float) -> None:
        """By EM on the cases that are `seen`, from a first guess that any law may do anything."""
        paired, cells = self._paired, self._cells
        changes, frequency = (
            paired.changes,
            np.bincount(paired.actions.kind, None, paired.laws) / len(paired.actions.kind),
        )
        taken = paired.times_taken(seen)
        visits = np.r_[seen.sum(), totals(paired.steps.target, taken)]
        states = np.arange(len(visits))
        lags: Floats = np.tile(_first_lags(), (2, paired.laws, 1))  # of causes, and of idle actions
        automatic: Floats = np.where(paired.steps.source == NO_STATE, automatic_openings, 0.01)
        law: Floats = (1 - automatic[cells.step]) * frequency[cells.law]
        stay: Floats = frequency[self._stay_law] * max(
            1 - paired.is_open[changes.kind].sum() / len(paired.actions.kind), 0.1
        )
        self._allowed = cells.allowed(())
        self._reweigh(law, automatic, stay, lags)
        for round_ in range(ROUNDS):
            caused, idle, _ = self._posterior(seen)
            if round_ in TESTED_AFTER and self._is_timed.any():
                found = Candidates(self._change, self._action, caused * self._is_timed)
                self._allowed &= cells.allowed([cells.plausible(found, cells.of, seen)])
            law, automatic = cells.emissions(totals(cells.of, caused, len(cells)), taken * paired.is_open)
            stays = totals(self._stay, idle, len(self._stay_law))
            usual = (totals(self._stay_law, stays, paired.laws) + frequency) / (stays.sum() + visits.sum() + 1)
            fallback = np.r_[usual[self._stay_law], np.full(len(states), 1 - usual.sum())]
            stay, self._leave = np.split(
                shares(np.r_[stays, visits], np.r_[self._stay_state, states], fallback), [len(stays)]
            )
            lags[0] = _lags(cells.law[cells.of], self._lag, caused * self._is_timed, paired.laws)
            lags[1] = _lags(self._stay_law[self._stay], self._idle_lag, idle * self._idle_is_timed, paired.laws)
            self._reweigh(law, automatic, stay, lags)

    @property
    def allowed(self) -> Bools:
        """By candidate."""
        return np.asarray(self._allowed[self._slowness])

    def causes(self) -> tuple[Candidates, Floats]:
        """Also, by case, the log-likelihood of its actions given its changes."""
        caused, _, by_case = self._posterior(np.ones(len(self._paired), bool))
        # All paths of a case leave the same states, so the lattice omits this term. Two models differ in it.
        changes, leave = self._paired.changes, np.log(self._leave)
        by_case += leave[0] + totals(changes.case, leave[self._paired.steps.target[changes.kind] + 1])
        return Candidates(self._change, self._action, caused), by_case

    def _reweigh(self, law: Floats, automatic: Floats, stay: Floats, lags: Floats) -> None:
        cell = self._cells.of
        lag = np.where(self._is_timed, (lags[0] / WIDTH)[self._cells.law[cell], self._lag], 1)
        idle_lag = np.where(self._idle_is_timed, (lags[1] / WIDTH)[self._stay_law[self._stay], self._idle_lag], 1)
        # An action just after an opening fits equally as its cause or as idle. A prior of 1 to 2 breaks that tie where
        # most openings are automatic; without it, a baseball inning's first play is taken to open it.
        prior = np.where((automatic > 0.5) & (self._paired.steps.source == NO_STATE), 0.5, 1)
        caused = (law * prior[self._cells.step])[cell] * lag * self.allowed
        self._weights[0, self._caused] = np.log(caused, out=np.full(len(caused), IMPOSSIBLE), where=caused > 0)
        self._weights[1, self._automatic] = np.log(automatic)[self._step]
        self._weights[2, self._idle] = np.log(stay[self._stay] * idle_lag) + self._misplaced

    def _posterior(self, cases: Bools) -> tuple[Floats, Floats, Floats]:
        moves, total = _forward_backward(cases, self._case_rows, self._row_nodes, self._first, self._weights)
        return moves[0, self._caused], moves[1, self._idle], total


def _first_lags() -> Floats:
    """A log-uniform prior. One tick the wrong way is rare, and more is impossible."""
    weight = np.where(LOW > -1, WIDTH / (np.abs(LOW + 0.5) + 1), np.where(LOW > -2, OUT_OF_PLACE, 0))
    lags: Floats = weight / weight.sum()
    return lags


def _lags(law: Ints, bin_: Ints, counts: Floats, laws: int) -> Floats:
    """Laws × bins: the distribution of each law's lags, backing off to that of all laws."""
    counts = totals(law * BINS + bin_, counts, laws * BINS).reshape(laws, BINS)
    return dense_shares(counts, dense_shares(counts.sum(axis=0), _first_lags()))


def _bands(paired: Paired, case: Ints, change: Ints) -> tuple[Ints, Ints]:
    """By row: the next action at its first node and at its last. A short case has them all.

    Changes with one time, or with none, are expected at even distances among the actions with that time.
    """
    changes, actions = paired.changes, paired.actions
    start, stop, is_last = actions.offsets[case], actions.offsets[case + 1], change == changes.offsets[case + 1]
    low, high = np.where(is_last, stop, start), stop
    if changes.has_times:
        rows = (paired.changes_before(side * paired.tick / 2) + actions.case for side in (1, -1))
        low, high = (np.cumsum(np.bincount(row, minlength=len(case))) for row in rows)
    _, tie = numbered(np.cumsum(np.diff(low + high + case, prepend=-1) > 0))
    rank = np.arange(len(tie)) - np.searchsorted(tie, tie) + 1
    left = low + (high - low) * rank // np.bincount(tie)[tie]
    return (np.r_[0, left[:-1]] - BAND).clip(start), np.where(is_last, stop, left + BAND).clip(max=stop)


def _ticks_inside(paired: Paired, case: Ints, change: Ints, action: Ints) -> Floats:
    """From an idle action to the nearer end of the stay before this change. It is negative outside that stay."""
    changes, time = paired.changes, paired.actions.time[action]
    since = np.where(change > changes.offsets[case], time - changes.time[change - 1], np.nan)
    until = np.where(change < changes.offsets[case + 1], np.append(changes.time, np.nan)[change] - time, np.nan)
    return np.asarray(np.round(np.fmin(since, until) / paired.tick))


@kernel
def _forward_backward(
    cases: Bools, case_rows: Ints, row_nodes: Ints, first: Ints, weights: Floats
) -> tuple[Floats, Floats]:
    """The probabilities of leaving each node by a caused change and by an idle action, and each case's total."""
    forward, backward = np.empty(weights.shape[1]), np.empty(weights.shape[1])
    moves, totals = np.zeros((2, weights.shape[1])), np.zeros(len(cases))
    for case in np.flatnonzero(cases):
        top, bottom = case_rows[case], case_rows[case + 1] - 1
        start, end = row_nodes[top], row_nodes[bottom + 1] - 1
        forward[start : end + 1] = -np.inf
        forward[start] = 0
        for row in range(top, bottom + 1):
            for node in range(row_nodes[row], row_nodes[row + 1]):
                for move in range(3):
                    then = _after(node, move, row, bottom, row_nodes, first)
                    if then >= 0:
                        forward[then] = np.logaddexp(forward[then], forward[node] + weights[move, node])
        totals[case] = forward[end]
        for row in range(bottom, top - 1, -1):
            for node in range(row_nodes[row + 1] - 1, row_nodes[row] - 1, -1):
                backward[node] = 0 if node == end else -np.inf
                for move in range(3):
                    then = _after(node, move, row, bottom, row_nodes, first)
                    if then >= 0:
                        rest = weights[move, node] + backward[then]
                        backward[node] = np.logaddexp(backward[node], rest)
                        if move != 1:
                            moves[move // 2, node] = np.exp(forward[node] + rest - totals[case])
    return moves, totals


@kernel
def _after(node: int, move: int, row: int, bottom: int, row_nodes: Ints, first: Ints) -> int:
    """The node that a move leads to, or -1 if that is outside the lattice."""
    if move == 2:
        return node + 1 if node + 1 < row_nodes[row + 1] else -1
    if row == bottom:
        return -1
    then = row_nodes[row + 1] + node - row_nodes[row] + first[row] - first[row + 1] + (move == 0)
    return int(then) if row_nodes[row + 1] <= then < row_nodes[row + 2] else -1
