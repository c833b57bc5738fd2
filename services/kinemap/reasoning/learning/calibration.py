"""From evidence to probabilities: how likely an atom that is not known is to be a missing fact.

Training only orders atoms, and says nothing of how many are true. So a regression learns to tell held-out facts from
the other unknown atoms. Those hide missing facts too, so the odds of being held out are P(true) times a ratio:
held-out facts to missing ones (Elkan and Noto, 2008).
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, log_expit

from kinemap.core.arrays import Bools, Floats
from kinemap.reasoning.learning.evidence import PATHS, Block, blocks_of
from kinemap.reasoning.learning.examples import Examples
from kinemap.reasoning.learning.geometry import Geometry
from kinemap.reasoning.models.probabilities import EVEN, FEWEST_MISSING, LEAST, MOST_MISSING, NONE, Probabilities

HELD_OUT = FEWEST_MISSING / (1 + FEWEST_MISSING)  # so that the ratio is 1 if the fewest are missing
LEAST_RATIO = FEWEST_MISSING / MOST_MISSING
LEAST_HELD = 20  # fewer say too little, and the prior stands
SURE_SHARE = 0.25  # of the held-out facts: if so many come out likelier than not, those are taken to be sure
SAMPLED = 20_000  # unknown atoms drawn evenly, and as many by each lead and each kind of path
NEVER = -12.0  # the log-odds of an atom that nothing speaks for


@dataclass(frozen=True, eq=False)
class Curve:
    """The log-odds of an atom are linear in its closeness and its block's features."""

    weights: Floats
    # By predicate, how many facts are missing beside the held-out ones. Empty for the prior.
    missing: Mapping[int, float] = field(default_factory=dict)

    @classmethod
    def prior(cls, is_table: bool) -> "Curve":
        """A tenth of each block's facts are missing, and lie where the softmax of closeness puts them."""
        return cls(np.array([1, np.log(FEWEST_MISSING), 1, *[0] * (6 + PATHS if is_table else 1)]))

    @property
    def is_calibrated(self) -> bool:
        return bool(self.missing)

    def log_odds(self, block: Block) -> Floats:
        total: Floats = np.float32(self.weights[0]) * block.closeness
        for weight, feature in zip(self.weights[1:], block.features(), strict=True):
            total += (weight * feature).astype(np.float32)
        return total

    def probabilities(self, block: Block) -> Floats:
        """Of the block's unknown atoms. NaN if they are so few that they may as well be exceptions as gaps."""
        facts, unknown = float(block.facts.sum()), np.count_nonzero(block.unknown)
        if FEWEST_MISSING * facts > EVEN * unknown:
            return np.full(unknown, np.nan, np.float32)
        log_odds = self.log_odds(block)[block.unknown].clip(2 * NEVER, -2 * NEVER)
        total = float(expit(log_odds).sum())
        # The curve shares out a block's missing facts, so once the held-out ones are learned it would find others.
        wanted = min(max(self.missing.get(block.predicate, total), LEAST), EVEN * unknown, MOST_MISSING * facts)
        if wanted != total:
            log_odds += brentq(lambda shift: np.log(expit(log_odds + shift).sum() / wanted), -60, 60, xtol=0.01)
        return np.asarray(expit(log_odds))


Curves = Sequence[Curve]  # for single rows, and for tables
UNCALIBRATED: Curves = Curve.prior(False), Curve.prior(True)


def probabilities_of(
    geometry: Geometry, examples: Examples, stated: Set[str], typical: Floats, curves: Curves
) -> Probabilities:
    """One geometry's, with keys in no order. Only a predicate with `stated` facts can have missing ones."""
    found = {name: NONE for name in examples.names if name in stated}
    for block in blocks_of(geometry, examples, typical):
        if (name := examples.names[block.predicate]) in stated and block.facts.any() and block.unknown.any():
            likely = curves[block.is_table].probabilities(block)
            kept, (keys, values) = ~(likely < LEAST), found[name]
            found[name] = np.append(keys, block.keys[block.unknown][kept]), np.append(values, likely[kept])
    return found


def calibrate(
    geometry: Geometry, learned: Examples, held: Examples, typical: Floats, rng: np.random.Generator
) -> Curves:
    """For a geometry that has seen only `learned`."""
    samples: tuple[dict[int, tuple[Floats, Floats, Bools]], ...] = {}, {}
    for block in blocks_of(geometry, learned, typical):
        if block.facts.any() and block.unknown.any():
            is_held = np.isin(block.keys, held.keys[held.predicate == block.predicate]) & block.unknown
            samples[block.is_table][block.predicate] = _sample(block, is_held, SAMPLED // len(learned.names) + 1, rng)
    return [_fit(prior, each) if each else prior for prior, each in zip(UNCALIBRATED, samples, strict=True)]


def _sample(block: Block, is_held: Bools, count: int, rng: np.random.Generator) -> tuple[Floats, Floats, Bools]:
    """The held-out facts and some other unknown atoms: features, how many atoms each stands for, and which they are."""
    features = block.features()
    chance = np.full(block.keys.shape, count / block.keys.size, np.float32)
    for log_share in features[2 : len(features) - len(block.paths) : 3]:
        chance += count / log_share.size * np.exp(np.minimum(block.closeness + log_share, 0))
    for paths in block.paths if block.is_table else ():
        chance += count * paths / max(float(paths[block.unknown].sum()), 1)
    chance[is_held] = 1
    cells = np.nonzero(block.unknown & (rng.random(chance.shape, np.float32) < chance))
    columns = [np.broadcast_to(each, chance.shape)[cells] for each in (block.closeness, *features)]
    return np.column_stack(columns).astype(np.float64), 1 / np.minimum(chance[cells], 1), is_held[cells]


def _fit(prior: Curve, samples: Mapping[int, tuple[Floats, Floats, Bools]]) -> Curve:
    features, counts, is_held = map(np.concatenate, zip(*samples.values(), strict=True))
    if is_held.sum() < LEAST_HELD:
        return prior

    def loss(values: Floats) -> tuple[float, Floats]:
        """Minus the log posterior, under a unit normal prior about the prior's weights."""
        scores, shift = features @ values[1:], values[1:] - prior.weights
        log_odds = values[0] + log_expit(scores)
        slopes = counts * (expit(log_odds) - is_held)
        value = -counts @ log_expit(np.where(is_held, log_odds, -log_odds)) + shift @ shift / 2
        return float(value), np.append(slopes.sum(), (slopes * expit(-scores)) @ features + shift)

    def fitted(least_ratio: float, most_ratio: float) -> Floats:
        bounds = [(np.log(least_ratio), np.log(most_ratio)), *[(None, None)] * len(prior.weights)]
        return np.asarray(minimize(loss, np.append(0, prior.weights), jac=True, method="L-BFGS-B", bounds=bounds).x[1:])

    ratio = _ratio(features @ fitted(LEAST_RATIO, 1), counts, is_held)
    weights = fitted(ratio, ratio)
    return Curve(weights, {p: float((n * ~held) @ expit(rows @ weights)) for p, (rows, n, held) in samples.items()})


def _ratio(log_odds: Floats, counts: Floats, is_held: Bools) -> float:
    """It shows only among atoms that are sure to be true. Without many, the fewest facts are assumed missing.

    It is counted there, since the regression's own is an asymptote that no atom reaches, and runs a quarter too high.
    """
    if np.quantile(log_odds[is_held], 1 - SURE_SHARE) <= 0:
        return 1.0
    order, held = np.argsort(-log_odds, kind="stable"), max(int(SURE_SHARE * is_held.sum()), LEAST_HELD)
    others = np.cumsum((counts * ~is_held)[order])[np.flatnonzero(is_held[order])[held - 1]]
    return float(np.clip(held / (1 + others), LEAST_RATIO, 1))
