"""The M step for columns: each level's match weight, and which comparisons are worth having.

A weight is log(m / u), as in Fellegi and Sunter's model. m is the level's share among links. u is its share among
false pairs that the comparisons before it find as good as links are. So a column that goes with the time, or with
another column, gets only the credit that is its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.comparisons.columns import LEVELS, MISSING, NOTHING_SHARED, Comparison, Match
from kinemap.alignment.linking.comparisons.tokens import RARITY, SharedTokens
from kinemap.alignment.linking.counts import best_of, dense_shares, isotonic, totals
from kinemap.alignment.linking.em import NEGLIGIBLE, Estimate
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.parallel import in_parallel

RANDOM_PAIRS = 20_000
CLOSE = 0.05  # a false pair is a close rival if, among all cases, it would take this much of its unit's probability
FEWEST_HITS = 10  # which give a share to within a third
PERIODS = 10  # of the state log, within one of which a random pair lies
ROUNDS = 4  # of EM on one comparison, while the others stay as they are
MOST_MATCHES = 8
LEAST_GAIN = 0.1  # nats a link; two columns that merely drift with the years gain about half of that
PLAIN = {"mapped": 0.9}  # a table must gain a tenth more than equal values, which hold for new values too


class _Weighed(NamedTuple):
    match: Match
    weight: Floats  # by pair, before any overlap is taken off
    gain: float  # in log-likelihood, less the cost of its parameters


class Weigher:
    def __init__(self, estimate: Estimate, rng: np.random.Generator) -> None:
        self._estimate, sides, pairs = estimate, estimate.sides, estimate.pairs
        self._posterior, self._units = estimate.posterior.probability, len(estimate.units)
        best = best_of(pairs.unit, self._posterior, self._units)
        unit, case = rng.integers(self._units, size=RANDOM_PAIRS), rng.integers(len(sides.cases), size=RANDOM_PAIRS)
        if estimate.model.timing and len(pairs.unit):  # of the same period, as values come and go
            near = pairs.case[best[unit]] + (case - len(sides.cases) // 2) // PERIODS
            case = np.where(best[unit] < 0, case, near % len(sides.cases))
        owner = np.append(sides.owner[pairs.case], -1)[best]
        self._owner, self._seed = owner, rng.integers(1 << 62)
        is_false = sides.owner[case] != owner[unit]
        self._listed = np.sort(np.r_[pairs.unit * len(sides.cases) + pairs.case, self._units * len(sides.cases)])
        self._unit = estimate.units[np.r_[pairs.unit, unit[is_false]]]
        self._case = np.r_[pairs.case, case[is_false]]
        self._is_best = sides.owner[pairs.case] == owner[pairs.unit]

    def matches(self, untried: Sequence[Match], kept: Sequence[tuple[str, str]]) -> list[Match]:
        """The best of the model's matches and the `untried`, as far as they are worth having or are `kept`."""
        estimate, pairs, current = self._estimate, self._estimate.pairs, list(self._estimate.model.matches)
        before = pairs.weights[:, 0] + estimate.log_chance
        pool = current + [match for match in untried if match.key not in {other.key for other in current}]

        def replaced(match: Match) -> Floats:
            return np.asarray(pairs.weights[:, 1:-1] @ [float(bool(match.uses & other.uses)) for other in current])

        if len(pool) > len(current):
            weighed = in_parallel(lambda match: self._weighed(match, (), before, replaced(match)), pool)
            gains = [one.gain * PLAIN.get(one.match.kind, 1) for one in weighed]
            best_first = np.argsort(gains, kind="stable")[::-1]
            pool = [pool[at] for at in best_first if gains[at] > 0 or pool[at].key[1:] in kept]
        found: list[_Weighed] = []
        for match in pool:
            if len(found) < MOST_MATCHES and not any(match.uses & other.match.uses for other in found):
                one = self._weighed(match, found, before, replaced(match))
                if one.gain > 0 or match.key[1:] in kept:
                    before = before + one.match.net(one.weight, [other.weight for other in found])
                    found.append(one)
        return [one.match for one in found]

    def _weighed(self, match: Match, earlier: Sequence[_Weighed], before: Floats, present: Floats) -> _Weighed:
        """`before` is the log of each pair's share by the times and the `earlier`, and `present` its weight so far."""
        sides, unit, posterior = self._estimate.sides, self._estimate.pairs.unit, self._posterior
        match = sides.overlaps.following([one.match for one in earlier], match)
        gross = [one.weight for one in earlier]
        comparison, padded = sides.columns.comparison(match), np.r_[posterior, np.zeros(len(self._case) - len(unit))]
        match, levels = comparison.learned(match, self._unit, self._case, padded)
        level, at_random = levels[: len(unit)], levels[len(unit) :]

        nobody = (1 - totals(unit, posterior, self._units)).clip(1e-9)
        without = posterior * np.exp(-present)
        total = nobody + totals(unit, without, self._units)
        # Pairs are labelled false without this column, unless it is a key: one person need not mean one case.
        true = posterior if match.is_key else without / total[unit]
        false = 1 - np.where(self._is_best, totals(unit, true * self._is_best, self._units)[unit], true)
        if match.is_key and match.kind != "text" and isinstance(comparison, SharedTokens):
            # A value that names one case is taken at its word, unless the other evidence refutes it.
            named = np.r_[comparison.namesakes(sides.owner, sides.has_cases), np.iinfo(np.int64).max]
            keys = self._unit * len(sides.owner) + sides.owner[self._case]
            is_named = named[np.searchsorted(named, keys)] == keys
            false = np.where(is_named[: len(unit)] & (false <= 1 - NEGLIGIBLE), 0, false)
            at_random = at_random[~is_named[len(unit) :]]

        random = self._among_false_pairs(comparison, match, at_random, _counts(level, false))
        share = np.exp(before.clip(max=0))
        close = posterior @ (share / CLOSE).clip(max=1) / (posterior.sum() + 1)
        is_best = self._is_best
        if isinstance(comparison, SharedTokens) and not match.weights.any():
            # Among twins a new column starts at a saddle point, with m equal to u. So it starts from its rarity.
            posterior = without * np.exp(match.net(RARITY[level], gross))
            posterior *= ((1 - nobody) / totals(unit, posterior, self._units).clip(1e-300))[unit]
            owner = sides.owner[self._estimate.pairs.case]
            is_best = owner == owner[best_of(unit, posterior, self._units)[unit]]
        rival = ~is_best * totals(unit, posterior * is_best, self._units)[unit]
        of_rivals = dense_shares(_counts(level, rival * share * (share > CLOSE)), random)
        # Rivals agree at least as often as random pairs do, though they may be too few to show it.
        agrees = _counts(level, posterior) > random * posterior.sum()
        u = close * np.maximum(of_rivals, random * agrees) + (1 - close) * random
        for _ in range(ROUNDS):
            linked = _counts(level, posterior)
            m = dense_shares(linked, u, 1, _counts(level, posterior**2))
            weights = np.r_[0, isotonic(np.log(m / u)[1:], linked[1:] + 1e-3)]
            posterior = without * np.exp(match.net(weights[level], gross))
            ratio = (nobody + totals(unit, posterior, self._units)) / total
            posterior /= (ratio * total)[unit]
        if isinstance(comparison, SharedTokens):
            weights = _filled_in(weights, linked + u * linked.sum() > 1)
        cost = (np.count_nonzero(linked > 1) + 2) * np.log(posterior.sum() + 2) / 2  # as in the Bayesian criterion
        cost += LEAST_GAIN * posterior.sum()
        return _Weighed(replace(match, weights=weights), weights[level], float(np.log(ratio).sum() - cost))

    def _among_false_pairs(self, comparison: Comparison, match: Match, at_random: Ints, listed: Floats) -> Floats:
        """Each level's share, from the levels of the random pairs and the counts among the `listed` false pairs."""
        known, hits = max(int(np.count_nonzero(at_random != MISSING)), 1), _counts(at_random, 1)
        if not isinstance(comparison, SharedTokens):
            return (hits + 0.5) / known
        # Random pairs seldom share a rare token, so those levels are counted: among the candidates, and by a sample
        # among the pairs that blocking left out.
        sides, rng = self._estimate.sides, np.random.default_rng(self._seed)
        unit, case, level, weight = comparison.agreeing(self._estimate.units, rng)
        keys = unit * len(sides.cases) + case
        is_unlisted = self._listed[np.searchsorted(self._listed, keys)] != keys
        counts = listed + _counts(level, weight * (is_unlisted & (sides.owner[case] != self._owner[unit])))
        every = 1 + self._units * len(sides.cases) * known / RANDOM_PAIRS
        shares = np.maximum(np.where(hits > FEWEST_HITS, (hits + 0.5) / known, 0), (counts + 0.5) / every)
        # Sibling cases have nearly the same text. EM would take them for links, so their rate comes from the state log.
        return np.maximum(shares, comparison.among_cases(sides.owner, rng)) if match.kind == "text" else shares


def _filled_in(weights: Floats, is_seen: Bools) -> Floats:
    """Interpolates the levels that the sample lacks, as other files may have them. None gets more than its rarity."""
    seen = np.flatnonzero(is_seen)
    between = np.minimum(np.interp(np.arange(LEVELS), seen, weights[seen]), RARITY) if len(seen) else weights
    return np.where(is_seen | (np.arange(LEVELS) <= NOTHING_SHARED), weights, np.maximum(weights, between))


def _counts(level: Ints, weight: Floats | float) -> Floats:
    return totals(level, weight * (level != MISSING), LEVELS)
