"""The parameters being learned, the margins that they give, and the gradients of those margins.

margin(p, h, t) = δ² − |A x_t − B x_h − v|², with A and B block-diagonal. Points are laid out as
(axes, terms) once mapped, so that a block is one small matrix product.
"""

from dataclasses import dataclass

import numpy as np

from kinemap.core.adam import Adam
from kinemap.core.arrays import Floats, Ints
from kinemap.reasoning.knowledge.settings import BLOCK

SPREAD = 0.1  # of the first points and vectors
# The paper's vectors have length 1. Margins double as logits here, so its model is learned this much larger.
PAPER_SCALE = 3.0


@dataclass(eq=False)
class Geometry:
    """Parameters, or their gradients. The last point stays at the origin: it is the head of every unary fact."""

    points: Floats  # (terms + 1, axes)
    head: Floats  # B: (predicates, axes / BLOCK, BLOCK, BLOCK)
    tail: Floats  # A, likewise
    vector: Floats  # v: (predicates, axes)
    reach: Floats  # δ²: (predicates,)
    subspace: Floats | None = None  # in the paper's model, 1 on each predicate's K axes: (predicates, axes)

    def restore_constraints(self) -> None:
        self.points[-1] = 0
        if self.subspace is not None:
            self.vector *= self.subspace
            self.vector *= PAPER_SCALE / np.linalg.norm(self.vector, axis=1, keepdims=True)


def first_geometry(terms: int, predicates: int, axes: int, subspace: int | None, rng: np.random.Generator) -> Geometry:
    """Small random points under identity maps, or under projections onto `subspace` random axes each."""
    kept = np.ones((predicates, axes), np.float32)
    vector = SPREAD * rng.standard_normal(kept.shape, np.float32)
    if subspace is not None:
        kept[:, subspace:] = 0
        kept = rng.permuted(kept, axis=1)
    maps = kept.reshape(predicates, axes // BLOCK, BLOCK, 1) * np.eye(BLOCK, dtype=np.float32)
    points = SPREAD * rng.standard_normal((terms + 1, axes), np.float32)
    reach = np.zeros(predicates, np.float32)
    geometry = Geometry(points, maps, maps.copy(), vector, reach, None if subspace is None else kept)
    geometry.restore_constraints()
    return geometry


class Mapped:
    """Some terms' points under some predicates' maps, with dropout: one forward pass, kept for its backward pass."""

    def __init__(
        self,
        geometry: Geometry,
        predicates: slice = slice(None),
        terms: Ints | slice = slice(None),
        noise: tuple[float, np.random.Generator] | None = None,
    ) -> None:
        points = np.ascontiguousarray(geometry.points[terms].T)
        self._maps = geometry.head[predicates], geometry.tail[predicates]
        self._masks = [_dropout_mask(points.shape, noise) for _ in self._maps]
        self._inputs = [(points * mask).reshape(-1, BLOCK, points.shape[1]) for mask in self._masks]
        shape = (len(self._maps[0]), *points.shape)
        self.heads: Floats = (self._maps[0] @ self._inputs[0]).reshape(shape)  # B x + v: (predicates, axes, terms)
        self.heads += geometry.vector[predicates, :, None]
        self.tails: Floats = (self._maps[1] @ self._inputs[1]).reshape(shape)  # A x
        self._reach = geometry.reach[predicates]

    def margins(self) -> Floats:
        """Shaped (predicates, heads, tails)."""
        margins = closeness(self.heads, self.tails)
        margins += self._reach[:, None, None]
        return margins

    def backward(self, by_margin: Floats) -> Geometry:
        """The gradient of a loss, given its gradient by `margins()`."""
        by_heads, by_tails = closeness_gradients(self.heads, self.tails, by_margin)
        return self.backward_from_points(by_heads, by_tails, by_margin.sum((1, 2)))

    def backward_from_points(self, by_heads: Floats, by_tails: Floats, by_reach: Floats) -> Geometry:
        by_points = np.zeros_like(by_heads[0])
        by_maps = []
        for by_side, maps, inputs, mask in zip(
            (by_heads, by_tails), self._maps, self._inputs, self._masks, strict=True
        ):
            blocks = by_side.reshape(len(maps), *inputs.shape)
            by_maps.append(blocks @ inputs.swapaxes(1, 2))
            by_points += (maps.swapaxes(2, 3) @ blocks).sum(0).reshape(by_points.shape) * mask
        return Geometry(by_points.T, by_maps[0], by_maps[1], by_heads.sum(2), by_reach)


def closeness(left: Floats, right: Floats) -> Floats:
    """Minus the squared distances between the columns of two stacks of (axes, points) matrices."""
    result: Floats = (2 * left).swapaxes(1, 2) @ right
    result -= np.einsum("pan,pan->pn", left, left)[:, :, None]
    result -= np.einsum("pan,pan->pn", right, right)[:, None, :]
    return result


def closeness_gradients(left: Floats, right: Floats, by_closeness: Floats) -> tuple[Floats, Floats]:
    doubled = 2 * by_closeness
    by_left = right @ doubled.swapaxes(1, 2)
    by_left -= left * np.einsum("phn->ph", doubled)[:, None, :]
    by_right = left @ doubled
    by_right -= right * np.einsum("phn->pn", doubled)[:, None, :]
    return by_left, by_right


def _dropout_mask(shape: tuple[int, ...], noise: tuple[float, np.random.Generator] | None) -> Floats:
    if noise is None:
        return np.ones(1, np.float32)
    share, rng = noise
    return (rng.random(shape, np.float32) >= share) / np.float32(1 - share)


class Optimiser:
    """Adam on every parameter of a geometry. A step touches only the rows that its gradient covers."""

    BETAS = 0.9, 0.99

    def __init__(self, geometry: Geometry, decay: float = 0.0) -> None:
        names = "points", "vector", "reach", *(("head", "tail") if geometry.subspace is None else ())
        self._geometry = geometry
        self._adams = {name: Adam(getattr(geometry, name), self.BETAS, decay * (name != "reach")) for name in names}

    def step(
        self, gradient: Geometry, rate: float, predicates: slice = slice(None), terms: Ints | slice = slice(None)
    ) -> None:
        for name, adam in self._adams.items():
            adam.step(getattr(gradient, name), rate, terms if name == "points" else predicates)
        self._geometry.restore_constraints()
