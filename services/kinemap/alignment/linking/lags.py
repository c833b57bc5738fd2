"""Bins of lags, which count ticks of the coarser clock: one tick wide near 0, and then two bins for each doubling."""

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.parallel import kernel

ZERO = 74  # the bin of no lag. The last one either way starts at 2³⁷ ticks, which is four years of milliseconds
BINS = 2 * ZERO + 1

DISTANCE = np.abs(np.arange(BINS) - ZERO)
WIDTH = 2.0 ** np.maximum(DISTANCE // 2 - 1, 0)
_NEAR_END = np.where(DISTANCE < 4, DISTANCE, (2 + DISTANCE % 2) * WIDTH) - 0.5
LOW = np.where(np.arange(BINS) >= ZERO, _NEAR_END, -_NEAR_END - WIDTH)  # each bin is LOW to LOW + WIDTH
_LAPLACE = np.exp(-np.abs(np.subtract.outer(np.arange(BINS), np.arange(BINS))) / 2)
BLUR = _LAPLACE / _LAPLACE.sum(axis=1, keepdims=True)  # spreads each bin over about one doubling either way


@kernel
def bin_of(ticks: float) -> int:
    whole = np.floor(abs(ticks) + 0.5)
    # A float's exponent and first binary digit are its logarithm, to half a doubling.
    distance = min(max(int(np.float64(whole).view(np.int64) >> 51) - 2046, int(whole > 0)), ZERO)
    return ZERO + distance * (2 * (ticks > 0) - 1)


def bins_of(ticks: Floats) -> Ints:
    return np.maximum(np.searchsorted(LOW, ticks, side="right") - 1, 0)
