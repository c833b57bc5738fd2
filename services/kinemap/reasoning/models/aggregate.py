"""The aggregate model: an ensemble's members laid over each other, which makes each term a cloud of points."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from kinemap.core.arrays import Bools, Floats

ROUNDS = 5  # of generalised Procrustes, which has all but settled after two
RIGID = 1e-4  # the most that a rigid copy differs by, as a share of its size
FALSE_ALARM = 0.05  # the chance that any term stands out where all are equally vague


@dataclass(frozen=True, eq=False)
class Aggregate:
    """Lengths are in units of the root-mean-square distance of a member's terms from their centre."""

    clouds: Floats  # (members, terms, axes)

    @property
    def centres(self) -> Floats:
        return np.asarray(self.clouds.mean(0))

    @property
    def vagueness(self) -> Floats:
        """The root-mean-square radius of each term's cloud."""
        return np.asarray(np.sqrt(self._squares.mean(0)))

    @property
    def stands_out(self) -> Bools:
        """By term: it is vaguer than the median term, by a one-sided z-test with Bonferroni's correction.

        A radius from a few members is noisy. Its relative error is estimated from their spread, pooled over terms.
        """
        members, terms = self._squares.shape
        if members < 3 or terms < 3:  # two members lie equally far from their centre
            return np.zeros(terms, bool)
        mean = self._squares.mean(0) + RIGID**2
        # Distances from a shared centre are correlated by 1 / (members − 1)², which the last factor allows for.
        variance = (self._squares / mean).var(0, ddof=1).mean() / members * (members - 1) / (members - 2)
        variance *= 1 + np.pi / (2 * terms)  # the median has an error too
        bound = NormalDist().inv_cdf(1 - FALSE_ALARM / terms) * np.sqrt(variance)
        return np.asarray(np.log(mean / np.median(mean)) > bound)

    @property
    def _squares(self) -> Floats:
        return np.asarray(((self.clouds - self.centres) ** 2).sum(2))

    def projected(self, axes: int) -> Floats:
        """The clouds on the first principal axes of their centres."""
        centres = self.centres
        directions = np.linalg.eigh(centres.T @ centres)[1][:, ::-1][:, :axes]
        return np.asarray(self.clouds @ directions)


def aggregate(members: Sequence[Floats]) -> Aggregate:
    """Centres, scales and turns each member's (terms, axes) points to lie closest to the members' mean."""
    clouds = [_standardised(points) for points in members]
    target = clouds[0]
    for _ in range(ROUNDS if len(clouds) > 1 else 0):
        clouds = [_turned(points, target) for points in clouds]
        target = np.mean(clouds, axis=0)
    return Aggregate(np.array(clouds, np.float32))


def is_rigid_copy(points: Floats, other: Floats) -> bool:
    """Whether turning, mirroring, shifting and scaling take one set of points to the other."""
    target = _standardised(other)
    return bool(np.linalg.norm(_turned(_standardised(points), target) - target) <= RIGID * np.linalg.norm(target))


def _standardised(points: Floats) -> Floats:
    centred = points - points.sum(0, dtype=np.float64) / max(len(points), 1)
    return np.asarray(centred / (np.sqrt((centred**2).sum() / max(len(points), 1)) or 1))


def _turned(points: Floats, target: Floats) -> Floats:
    left, _, right = np.linalg.svd(points.T @ target)
    return np.asarray(points @ (left @ right))
