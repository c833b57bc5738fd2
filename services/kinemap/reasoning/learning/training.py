"""Learning one geometry, and calibrating it on held-out facts."""

from dataclasses import dataclass

import numpy as np

from kinemap.core.arrays import Floats
from kinemap.core.progress import Progress
from kinemap.reasoning.knowledge.settings import EnsembleSettings
from kinemap.reasoning.learning.calibration import HELD_OUT, LEAST_HELD, UNCALIBRATED, Curves, calibrate
from kinemap.reasoning.learning.examples import Examples
from kinemap.reasoning.learning.geometry import Geometry, Mapped, Optimiser, first_geometry
from kinemap.reasoning.learning.losses import Preference, SampledLoss, WholeLoss
from kinemap.reasoning.learning.similarity import Similarity

WHOLE_CELLS = 4_000_000  # the most atoms, or mapped coordinates, that are trained on without sampling
HELD_UNTIL = 0.5  # of the epochs; the rest learn from every example
SLACK = 1.0  # of δ² beyond the typical fact: one unit of the logits that training uses
TYPICAL_EXAMPLES = 2_000  # enough to find a predicate's median


@dataclass(frozen=True)
class Schedule:
    loss: type[WholeLoss | SampledLoss]
    epochs: int
    rate: float
    decay: float


WHOLE = Schedule(WholeLoss, epochs=150, rate=0.1, decay=0.05)
SAMPLED = Schedule(SampledLoss, epochs=30, rate=0.05, decay=0.01)


def train(
    examples: Examples,
    similarity: Similarity,
    settings: EnsembleSettings,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Geometry, Curves]:
    """A predicate's δ² is the median squared distance of its examples plus a slack, until beliefs settle it."""
    size, predicates = examples.origin + 1, len(examples.names)
    subspace = settings.subspace or settings.dimensions // 2 if settings.mode == "distance" else None
    geometry = first_geometry(examples.origin, predicates, settings.dimensions, subspace, rng)
    if not predicates:
        return geometry, UNCALIBRATED
    schedule = WHOLE if predicates * size * max(size, settings.dimensions) <= WHOLE_CELLS else SAMPLED
    epochs = settings.epochs or schedule.epochs
    preference = Preference(similarity, settings.similarity_weight, rng)
    held = (rng.random(len(examples)) < HELD_OUT) & (examples.weight == 1)
    held &= held.sum() >= LEAST_HELD and not settings.ranking_only
    learned, curves = examples.take(~held), UNCALIBRATED
    loss = schedule.loss(learned, preference, rng)
    optimiser = Optimiser(geometry, schedule.decay)
    for epoch in range(epochs):
        if held.any() and epoch == int(HELD_UNTIL * epochs):
            curves = calibrate(geometry, learned, examples.take(held), typical_distances(geometry, learned), rng)
            loss = schedule.loss(examples, preference, rng)
        for number, step in enumerate(loss.epoch(geometry)):
            done = (epoch + (number + 0.5) / loss.steps) / epochs
            optimiser.step(
                step.gradient, schedule.rate * min(30 * done, 1, 2 * (1 - done)), step.predicates, step.terms
            )
        progress((epoch + 1) / epochs, "learning")
    geometry.reach[:] = np.nan_to_num(typical_distances(geometry, examples) + SLACK)  # δ = 0 with no example
    return geometry, curves


def typical_distances(geometry: Geometry, examples: Examples) -> Floats:
    """The median of |A x_t − B x_h − v|² over each predicate's examples, or NaN."""
    medians = np.full(len(examples.names), np.nan, np.float32)
    bounds = np.searchsorted(examples.predicate, np.arange(len(medians) + 1))
    for predicate in np.unique(examples.predicate).tolist():
        start, end = bounds[predicate : predicate + 2]
        rows = slice(start, end, 1 + (end - start) // TYPICAL_EXAMPLES)
        own = slice(predicate, predicate + 1)
        gaps = Mapped(geometry, own, examples.tail[rows]).tails - Mapped(geometry, own, examples.head[rows]).heads
        medians[predicate] = np.median((gaps**2).sum(1))
    return medians
