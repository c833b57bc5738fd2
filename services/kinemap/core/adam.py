"""The Adam optimiser (Kingma and Ba, 2015), with decoupled weight decay."""

import numpy as np

from kinemap.core.arrays import Floats, Ints


class Adam:
    """Updates one array in place. Each row counts its own steps, so a gradient may cover only some rows."""

    def __init__(self, values: Floats, betas: tuple[float, float], decay: float = 0.0) -> None:
        self._values, self._betas, self._decay = values, betas, decay
        self._means, self._squares = np.zeros_like(values), np.zeros_like(values)
        self._steps = np.zeros(len(values), values.dtype)

    def step(self, gradient: Floats, rate: float, rows: Ints | slice = slice(None)) -> None:
        (first, second), gradient = self._betas, np.ascontiguousarray(gradient)
        self._steps[rows] += 1
        age = self._steps[rows].reshape(-1, *[1] * (gradient.ndim - 1))
        self._means[rows] = mean = first * self._means[rows] + (1 - first) * gradient
        self._squares[rows] = square = second * self._squares[rows] + (1 - second) * gradient * gradient
        unbiased = rate * np.sqrt(1 - second**age) / (1 - first**age)
        self._values[rows] = (1 - rate * self._decay) * self._values[rows] - unbiased * mean / (np.sqrt(square) + 1e-8)
