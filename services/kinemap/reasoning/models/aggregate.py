"""The aggregate model: an ensemble's members laid over each other, which makes each term a cloud of points."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinemap.core.arrays import Floats

ROUNDS = 5  # of generalised Procrustes, which has all but settled after two
RIGID = 1e-4  # the most that a rigid copy differs by, as a share of its size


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
        return np.asarray(np.sqrt(((self.clouds - self.centres) ** 2).sum(2).mean(0)))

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
