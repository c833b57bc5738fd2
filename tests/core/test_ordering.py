import numpy as np
import pytest

from kinemap.core.ordering import ascending, distinct, ordering_of

RNG = np.random.default_rng(0)
VALUES = {
    "seconds": 1.7e9 + RNG.integers(3e7, size=5000) + 0.5,
    "waits": RNG.exponential(1e4, 5000).round(),
    "either sign": RNG.normal(size=5000),
    "both zeros": RNG.normal(size=5000).round(),
    "equal": np.full(100, 7.0),
    "none": np.empty(0),
}


@pytest.mark.parametrize("name", VALUES)
@pytest.mark.parametrize("unknown", [0, 0.2, 1])
def test_the_order_is_that_of_numpy(name, unknown):
    rng = np.random.default_rng(1)
    values = np.where(rng.random(len(VALUES[name])) < unknown, np.nan, VALUES[name])
    group, is_known = 2 * rng.integers(5, size=len(values)), ~np.isnan(values)
    assert np.array_equal(ascending(values), np.argsort(values, kind="stable"))
    assert np.array_equal(distinct(values), np.unique(values[is_known]))
    order, starts, known = ordering_of(values, group, 11)
    assert np.array_equal(order, np.lexsort((values, group)))
    assert np.array_equal(starts, np.searchsorted(np.sort(group), np.arange(11)))
    assert np.array_equal(known, np.bincount(group[is_known], minlength=11))
