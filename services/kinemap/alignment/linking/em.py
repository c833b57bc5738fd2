"""Expectation-maximisation of a model on a sample of the units."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinemap.alignment.linking.assignment import Posterior
from kinemap.alignment.linking.clock import SEASONS, Clock, centre_and_spread
from kinemap.alignment.linking.comparisons.times import NO_ANCHOR, Anchors, Times
from kinemap.alignment.linking.counts import quartiles, totals
from kinemap.alignment.linking.model import LinkModel, Timing
from kinemap.alignment.linking.relation import Prior, Relation
from kinemap.alignment.linking.scoring import STRONG, Pairs, Scorer, Sides
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.parallel import in_parallel

NEGLIGIBLE_ODDS = 7.0  # nats against a pair, beyond which the E step drops it
ANCHOR_BONUS = 1.0  # nats, in the warm-up by dates; tuned on BPI 2012 by dates
NEGLIGIBLE = 0.01  # the probability below which a pair is left out of the M step
FEWEST_ANCHORS = 8  # of a cell, to show its usual lag
ACTIONS_FOR_SEASONS = 30_000


@dataclass(frozen=True, eq=False)
class Estimate:
    """A model, and its E step on these units."""

    sides: Sides
    units: Ints
    model: LinkModel
    # The first lags are too vague to link any unit, so a warm-up raises its odds of having a case to the prior's.
    is_warming_up: bool = False

    @cached_property
    def prior(self) -> Prior:
        return self.sides.prior(self.model.relation, self.units)

    @cached_property
    def pairs(self) -> Pairs:
        scorer = Scorer(self.sides, self.model)

        def scored(some: Ints) -> Pairs:
            pairs = self._pruned(scorer.pairs(self.units[some]), some)
            return pairs._replace(unit=some[pairs.unit])

        return Pairs.joined(in_parallel(scored, np.array_split(np.arange(len(self.units)), min(2, len(self.units)))))

    def _pruned(self, pairs: Pairs, units: Ints) -> Pairs:
        """Keeps a unit's two best, and those that matter with or without the columns."""
        if self.is_warming_up:
            return pairs
        unit, weight = units[pairs.unit], pairs.weight
        odds = np.maximum(self.prior.log_chance(unit, pairs.case), self.prior.log_odds(unit, pairs.case))
        return pairs.take(
            pairs.leading(self.sides.owner)[0]
            | (np.maximum(weight, pairs.weights[:, 0]) + odds > -NEGLIGIBLE_ODDS)
            | (weight - pairs.weights[:, 0] > NEGLIGIBLE_ODDS / 2)
        )

    @cached_property
    def posterior(self) -> Posterior:
        unit, case, weight = self.pairs.unit, self.pairs.case, self.pairs.weight
        if self.is_warming_up and len(unit):
            odds, linked = np.full(len(self.units), -np.inf), self.model.relation.linked[0]
            np.logaddexp.at(odds, unit, weight + self.prior.log_odds(unit, case))
            weight = weight + (np.log(linked / (1 - linked)) - odds[unit]).clip(0)
        return self.prior.posterior(unit, case, weight)

    @cached_property
    def likelihood(self) -> float:
        """Of the logs alone: the user's answers are no evidence for a model."""
        unit, case, weights = self.pairs
        return self.prior.likelihood(unit, case, weights[:, :-1].sum(axis=1, dtype=float))

    @cached_property
    def log_chance(self) -> Floats:
        """By pair: the prior probability of its case, if its unit has one."""
        return self.prior.log_chance(self.pairs.unit, self.pairs.case)

    @property
    def shares(self) -> Floats:
        """By pair: its term in the likelihood ratio of its unit, as a logarithm."""
        return self.pairs.weight + self.log_chance

    @property
    def linked(self) -> Floats:
        """By unit: the probability that it has a case."""
        return totals(self.pairs.unit, self.posterior.probability, len(self.units)).clip(max=1)

    @property
    def probable(self) -> Pairs:
        return self.pairs.take(self.posterior.probability > 0.5)

    @property
    def links(self) -> float:
        """The expected number."""
        return float(self.posterior.probability.sum())

    @property
    def is_diffuse(self) -> bool:
        """Most links are spread over many cases, as when all cases keep one schedule."""
        return 2 * len(self.probable.unit) < self.links

    @property
    def is_decisive(self) -> bool:
        """The typical unit is so much likelier with its case that no other start or bias could matter."""
        return bool(self.likelihood > len(self.units) * np.log(len(self.sides.cases) + 1))

    def relation_and_timing(self, move_clock: bool) -> LinkModel:
        """The M step, but for the columns."""
        model, timing = self.model, self.model.timing
        if not self.is_warming_up:
            model = replace(model, relation=self._relation())
        if not timing:
            return model
        times, (unit, case, probability) = self.sides.times(), self._likely
        on, clock = times.on(self.units, timing.lags, timing.clock), timing.clock
        anchors = on.anchors(unit, case)
        steady = self.steady_lags(anchors) if move_clock and not self.sides.is_coarse else None
        if self.sides.single and model.matches:  # or a long lag that the columns vouch for would never be learned
            anchors, probability = on.all_anchored(anchors, unit), probability * self._tells_a_lag()
        if steady and len(steady[0]):
            clock = clock.refitted(times.actions.time[steady[0]], steady[1], times.tick)
            acted = times.actions.time[anchors.action]
            anchors = anchors._replace(lag=anchors.lag + clock.drifted(acted) - timing.clock.drifted(acted))
        lags = times.estimated(on, anchors, unit, probability)
        if self.is_warming_up and self.sides.is_coarse:  # free lags would fit any two similar cases of one week
            lags = replace(lags, lag=timing.lags.lag, gain=lags.gain + ANCHOR_BONUS)
        return replace(model, timing=Timing(clock, lags))

    def _tells_a_lag(self) -> Bools:
        """By likely pair: its times speak for it, or its columns alone link its case.

        A customer's other cases are at every lag. Links at every lag would fit them no worse than chance does.
        """
        (unit, case, weights), sides = self.pairs.take(self.posterior.probability > NEGLIGIBLE), self.sides
        changes = sides.changes.lengths[sides.owner[case]]
        odds = weights[:, 1:].sum(axis=1) + self.prior.log_odds_of_joining(unit, case) + np.log(changes)
        return np.asarray((weights[:, 0] > 0) | (odds > STRONG))

    def _relation(self) -> Relation:
        """The rate of further partners rests on times and keys alone, as a person's column fits all their units."""
        (unit, case, weights), model = self.pairs, self.model
        relation = self.prior.estimated(unit, case, self.posterior)
        counted = np.array([True, *(match.is_key for match in model.matches), True])
        if counted.all() or not (model.timing and relation.further_units.any()):
            return relation
        other = self.prior.estimated(unit, case, self.prior.posterior(unit, case, weights @ counted.astype(float)))
        return replace(relation, further_units=np.minimum(relation.further_units, other.further_units))

    @cached_property
    def _likely(self) -> tuple[Ints, Ints, Floats]:
        likely = self.posterior.probability > NEGLIGIBLE
        return self.pairs.unit[likely], self.pairs.case[likely], self.posterior.probability[likely]

    def lags_by_cell(self, anchors: Anchors | None = None) -> list[tuple[Ints, Floats]]:
        """The actions and lags of the anchors of probable pairs, for each common cell. The sharpest comes first."""
        assert self.model.timing
        times, timing, (unit, case, probability) = self.sides.times(), self.model.timing, self._likely
        anchors = anchors or times.on(self.units, timing.lags, timing.clock).anchors(unit, case)
        kept = (anchors.action != NO_ANCHOR) & (probability[anchors.pair] > 0.5)
        action, lag = anchors.action[kept], anchors.lag[kept]
        cell = times.kind[action] * times.shape[1] + times.transition[anchors.change[kept]]
        counts = np.bincount(cell, minlength=1)
        common = np.flatnonzero(counts >= max(FEWEST_ANCHORS, counts.max() / 10))
        low, _, high = quartiles(cell, lag, len(counts))
        spread = (high - low + times.tick)[common] / np.sqrt(counts[common])
        return [(action[cell == one], lag[cell == one]) for one in common[np.argsort(spread, kind="stable")]]

    def steady_lags(self, anchors: Anchors | None = None) -> tuple[Ints, Floats]:
        """The actions of the sharpest cell and of those about as sharp, with their lags as if they were in it."""
        cells, tick = self.lags_by_cell(anchors), self.sides.times().tick
        if not cells:
            return np.empty(0, np.int64), np.empty(0)
        centre, spread = np.transpose([centre_and_spread(lags, tick) for _, lags in cells])
        sharp = np.flatnonzero(spread <= 2 * spread[0] + tick)
        lags = [cells[cell][1] - centre[cell] + centre[0] for cell in sharp]
        return np.concatenate([cells[cell][0] for cell in sharp]), np.concatenate(lags)


def with_seasons(times: Times, timing: Timing) -> Clock:
    """Steps of an hour, wherever actions then meet changes far better."""
    actions = np.arange(0, len(times.kind), len(times.kind) // ACTIONS_FOR_SEASONS + 1)
    actions = actions[np.argsort(times.actions.time[actions], kind="stable")]
    shown = times.actions.time[actions]
    clock = timing.clock.folded()
    moved = shown - clock.drifted(shown)
    fit = np.column_stack([times.fit_to_any_case(actions, moved - level, timing.lags) for level in SEASONS])
    return clock.with_seasons(shown, fit)
