"""Whether the logs share any case, and how often a link is false, from controls in which every link is false.

Cases of one system meet in time without being one: closing one opens the next, or one person works through several.
Such cases share a moment and no more, so a link counts here when its case's other changes bear it out.
"""

from bisect import bisect
from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, lgamma, log
from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.linking.cases.comparison import NEAREST, Comparison, Pairs
from kinemap.alignment.recovery.linking.cases.learning import Fit, Problem
from kinemap.alignment.recovery.linking.cases.partners import Beliefs
from kinemap.alignment.recovery.linking.cases.sides import Actions
from kinemap.alignment.recovery.linking.counts import totals
from kinemap.alignment.recovery.linking.lags import BINS, LOW, WIDTH
from kinemap.alignment.recovery.linking.timelines import DAY
from kinemap.core.arrays import Bools, Floats, Ints

CLEAR = np.log(9)  # a lead of nine to one, as a confidence of 0.9 needs
LEVELS = CLEAR * np.array([0, 1, 2, 4, 8])  # of log-odds, between which false links are counted
FOR_EACH_CONTROL = 2  # the null lets the real log beat all controls together by this factor, as each lacks something
SIGNIFICANCE = 0.01
FAR_AHEAD = 5  # winners with twice the support of any control's; all of the top five are real once in 32 by chance
FEWEST_WINNERS = 3  # one link or two can be had by choosing the clock
WEEK = 7 * DAY


@dataclass(frozen=True, eq=False)
class Leaders:
    """By state case: its best law case in one comparison."""

    odds: Floats  # the log-odds that it is the partner, if one law case in all is as likely to be as none
    is_winner: Bools  # it is likely, and clearly ahead of the next
    support: Floats  # the evidence for it apart from its strongest change

    @classmethod
    def of(cls, pairs: Pairs, law_cases: int, owner: Ints | None, rank: int = 0) -> "Leaders":
        """Where a case is one event, `owner` has its real case, whose other winners are its support."""
        best, odds = pairs.ranked(rank), pairs.ranked(rank) - np.log(law_cases)
        is_winner = (odds > CLEAR / 2) & (best > pairs.ranked(rank + 1) + CLEAR) & (pairs.unlisted == 0)
        if owner is None:
            return cls(odds, is_winner, pairs.ranked(rank, pairs.evidence - pairs.strongest) - pairs.by_path)
        won = np.where(is_winner, best, 0)
        return cls(odds, is_winner, totals(owner, won)[owner] - won)

    @property
    def grade(self) -> Ints:
        """0 for an unlikely pair; otherwise its level, and whether it has support."""
        level = np.searchsorted(LEVELS, self.odds)
        return np.where(level > 0, 2 * level + (self.support > CLEAR), 0)


class Winners(NamedTuple):
    real: int
    control: int
    needed: int


@dataclass(frozen=True, eq=False)
class Contest:
    real: Leaders
    runners_up: Leaders
    decoys: Leaders
    shifted: Leaders
    law_cases: int
    possible: float  # the most of these state cases that could have a partner

    def winners(self, support: float = -np.inf) -> tuple[int, int]:
        """In the real log, and in all controls together."""
        real, *controls = (
            int(np.count_nonzero(leaders.is_winner & (leaders.support >= support)))
            for leaders in (self.real, self.runners_up, self.decoys, self.shifted)
        )
        return real, sum(controls)

    @cached_property
    def proof(self) -> Winners | None:
        """The first count of winners that shows that cases are shared.

        They need no support if they are so many that relatives cannot explain them.
        """
        real, control = self.winners()
        counts = [
            Winners(real, control, max(FEWEST_WINNERS, int(max(self.possible / 2, FOR_EACH_CONTROL * control)) + 1))
        ]
        bars = CLEAR, CLEAR + np.log(self.law_cases)
        for real, control in map(self.winners, bars):
            counts.append(Winners(real, control, _fewest_to_beat(control, SIGNIFICANCE / len(bars))))
        controls = self.runners_up, self.decoys, self.shifted
        bar = 2 * max(leaders.support[leaders.is_winner].max(initial=bars[-1]) for leaders in controls)
        counts.append(Winners(*self.winners(bar), FAR_AHEAD))
        return next((count for count in counts if count.real >= count.needed), None)

    def corrected(self, beliefs: Beliefs, grade: Ints, unpartnered: float, sample: Ints) -> Floats:
        """By state case: a factor that leaves as much doubt in each grade as the controls' false links there imply.

        `sample` has the positions of this contest's cases, and `unpartnered` is the share with no partner to find.
        """
        size = 2 * len(LEVELS) + 2
        real, decoys, shifted = (
            np.bincount(held.grade, minlength=size) for held in (self.real, self.decoys, self.shifted)
        )
        claimed = totals(grade[sample], beliefs.linked[sample], size)
        true = np.maximum(real - unpartnered * np.maximum(decoys, shifted), 0)
        factor = np.minimum((true + 1) / (claimed + 1), 1)
        factor[0] = 1
        return np.take(factor, grade)


def contest(
    everyone: Problem,
    comparison: Comparison,
    sample: Ints,
    fit: Fit,
    real: Pairs,
    owner: Ints,
    rng: np.random.Generator,
) -> Contest:
    """`real` has the pairs of the sample, and `owner` the case that each state case is, or is an event of."""
    problem, law_cases = everyone.take(sample), len(everyone.actions)
    decoys = replace(problem.comparison(fit), actions=_decoys(comparison, rng)).pairs()
    decoys = decoys.where(owner[decoys.law] != owner[sample[decoys.state]])
    # Whole weeks keep the working hours and the nightly jobs in step.
    shift = min(float(np.ptp(everyone.span)) / 4, WEEK)
    shifted = problem.comparison(replace(fit, clock=fit.clock.moved(shift // DAY * DAY or shift))).pairs()
    owners = owner[sample] if everyone.by_event else None
    return Contest(
        real=Leaders.of(real, law_cases, owners),
        runners_up=Leaders.of(real, law_cases, owners, rank=1),
        decoys=Leaders.of(decoys, len(everyone.changes), owners),
        shifted=Leaders.of(shifted, law_cases, owners),
        law_cases=law_cases,
        possible=len(sample) * min(law_cases / len(everyone.changes), 1),
    )


def _fewest_to_beat(control: int, significance: float) -> int:
    share = FOR_EACH_CONTROL / (FOR_EACH_CONTROL + 1)
    counts = range(FOR_EACH_CONTROL * control, 2 * FOR_EACH_CONTROL * control + 100)
    return counts[bisect(counts, False, key=lambda real: binomial_tail(real, real + control, share) < significance)]


def binomial_tail(successes: int, trials: int, share: float) -> float:
    """The probability of at least so many."""
    ways, hit, miss = lgamma(trials + 1), log(share), log(1 - share)
    counts = range(successes, trials + 1)
    return sum(exp(ways - lgamma(k + 1) - lgamma(trials - k + 1) + k * hit + (trials - k) * miss) for k in counts)


def _decoys(everyone: Comparison, rng: np.random.Generator) -> Actions:
    """A law log drawn from the model for the state log's own cases. It has the real one's batches and near twins."""
    changes, model = everyone.changes, everyone.model
    cumulative = model.joint.reshape(changes.kinds, -1).cumsum(axis=1)
    draw = rng.random(len(changes.kind))
    anchored = np.flatnonzero((draw < cumulative[changes.kind, -1]) & ~np.isnan(everyone.time))
    stacked = (cumulative + np.arange(changes.kinds)[:, None]).ravel()
    kind, lag = np.divmod(np.searchsorted(stacked, (changes.kind + draw)[anchored]) % cumulative.shape[1], BINS)
    time = everyone.time[anchored] - (LOW[lag] + np.floor(WIDTH[lag] * rng.random(len(lag))) + 0.5) * everyone.tick
    case = changes.case[anchored]
    if np.diff(changes.offsets).max() > 2 * NEAREST:  # only so long a case is searched by time
        order = np.lexsort((time, case))
        kind, time, anchored = kind[order], time[order], anchored[order]
    return Actions.listed(case, kind, time, anchored, len(changes), everyone.actions.kinds)
