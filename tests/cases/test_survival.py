"""The estimators give back a known distribution from censored observations, where counting does not."""

import numpy as np
import pytest

from kinemap.index.cells import Cells, exact, partition
from kinemap.moments.histories import NONE
from kinemap.moments.survival import STAGES, aalen_johansen, kaplan_meier


def test_kaplan_meier_by_hand():
    masses = kaplan_meier(np.array([[2.0, 1, 2, 4, 5]]), np.array([[False, True, True, True, False]]), np.ones((1, 5)))
    assert masses.mass[0] == pytest.approx([0.2, 0.2, 0, 0.3, 0])
    assert masses.quantile(0.5)[0] == 4
    assert np.isnan(masses.quantile(0.9)[0])
    assert masses.shares(np.array([[NONE, 0, 1, 0, NONE]]), 2)[0] == pytest.approx([0.5, 0.2])


def test_aalen_johansen_undoes_censoring():
    rng, stages = np.random.default_rng(0), np.linspace(0, 1, STAGES + 1)
    first, second, seen = rng.exponential(size=(3, 20_000, 1))
    path = np.where(stages <= seen, (stages > first).astype(int) + (stages > first + second), NONE).astype(np.int16)
    poisson = [1 / np.e, 1 / np.e, 1 - 2 / np.e]
    everyone = np.arange(len(path))[None]
    assert aalen_johansen(path, everyone, np.ones(everyone.shape), 3)[0] == pytest.approx(poisson, abs=0.015)


def test_the_cells_find_the_nearest_vectors():
    rng = np.random.default_rng(0)
    vectors = (rng.standard_normal((20_000, 8)) * 0.5 ** np.arange(8)).astype(np.float32)
    centres, cell = partition(vectors, rng)
    vectors = vectors[cell.argsort(kind="stable")]
    _, found = Cells(vectors, centres, np.bincount(cell, minlength=len(centres))).search(vectors[::100], 20)
    _, truth = exact(vectors[::100], vectors, 20)
    assert len(centres) > 50
    assert np.mean([np.isin(true, each).mean() for true, each in zip(truth, found, strict=True)]) > 0.9
