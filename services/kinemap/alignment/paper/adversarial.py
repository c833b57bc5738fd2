"""The paper's adversarial variant: move the laws until a discriminator cannot tell them from the states."""

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from kinemap.alignment.spaces.maps import procrustes
from kinemap.core.adam import Adam
from kinemap.core.arrays import Floats

HIDDEN_UNITS = 32
LEAK = 0.2
BATCH = 32
LEARNING_RATE = 0.01
BETAS = 0.5, 0.999  # of Adam: the short momentum usual in adversarial training
STEPS_PER_CHECK = 20
PATIENCE = 5  # checks without a better energy distance
MOST_CHECKS = 100
CHECKED_ROWS = 256  # of each side; the energy distance is quadratic in them


class Discriminator:
    """One hidden layer of leaky rectifiers, and a logistic output: 1 for a state, 0 for a law."""

    def __init__(self, dimensions: int, rng: np.random.Generator) -> None:
        self.parameters: list[Floats] = [
            rng.normal(size=(dimensions, HIDDEN_UNITS)),
            np.zeros(HIDDEN_UNITS),
            rng.normal(scale=HIDDEN_UNITS**-0.5, size=HIDDEN_UNITS),
            np.zeros(1),
        ]

    def gradients(self, points: Floats, labels: Floats) -> tuple[list[Floats], Floats]:
        """The gradients of the mean cross-entropy, by each parameter and by the points."""
        first, first_bias, second, second_bias = self.parameters
        drive = points @ first + first_bias
        slope = np.where(drive > 0, 1.0, LEAK)
        hidden = drive * slope
        by_output = (expit(hidden @ second + second_bias) - labels) / len(points)
        by_drive = by_output[:, None] * second * slope
        by_parameter = [points.T @ by_drive, by_drive.sum(axis=0), by_output @ hidden, by_output.sum(keepdims=True)]
        return by_parameter, by_drive @ first.T


def train_against_discriminator(
    states: Floats, laws: Floats, matrix: Floats, offset: Floats, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Trains a rotation and an offset from the given ones.

    The adversarial losses do not say when to stop, so the energy distance between the two clouds does: it needs no
    labels, and is zero only for equal distributions. The map with the lowest one is returned.
    """
    matrix, offset = matrix.copy(), offset.copy()
    discriminator = Discriminator(states.shape[1], rng)
    of_discriminator = [Adam(values, BETAS) for values in discriminator.parameters]
    of_matrix, of_offset = Adam(matrix, BETAS), Adam(offset, BETAS)
    labels = np.repeat([1.0, 0.0], BATCH)
    some_states, some_laws = rng.permutation(states)[:CHECKED_ROWS], rng.permutation(laws)[:CHECKED_ROWS]
    best, lowest, best_check = (matrix.copy(), offset.copy()), np.inf, 0
    for check in range(MOST_CHECKS):
        distance = energy_distance(some_states, some_laws @ matrix + offset)
        if distance < lowest:
            best, lowest, best_check = (matrix.copy(), offset.copy()), distance, check
        elif check - best_check >= PATIENCE:
            break
        for _ in range(STEPS_PER_CHECK):
            real, batch = states[rng.integers(len(states), size=BATCH)], laws[rng.integers(len(laws), size=BATCH)]
            moved = batch @ matrix + offset
            gradients = discriminator.gradients(np.vstack([real, moved]), labels)[0]
            for adam, gradient in zip(of_discriminator, gradients, strict=True):
                adam.step(gradient, LEARNING_RATE)
            by_point = discriminator.gradients(moved, labels[:BATCH])[1]
            of_matrix.step(batch.T @ by_point, LEARNING_RATE)
            of_offset.step(by_point.sum(axis=0), LEARNING_RATE)
            # Projecting onto the rotations prevents the mode collapse that the paper reports.
            matrix[:] = procrustes(np.eye(len(matrix)), matrix)
    return best


def energy_distance(first: Floats, second: Floats) -> float:
    """2 E|x − y| − E|x − x'| − E|y − y'| (Székely and Rizzo, 2013)."""
    return float(2 * cdist(first, second).mean() - cdist(first, first).mean() - cdist(second, second).mean())
