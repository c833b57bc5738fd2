import numpy as np
import pytest

from kinemap.core.ordering import ordering_of


@pytest.mark.parametrize("unknown", [0, 0.2, 1])
def test_each_group_has_its_known_values_in_order(unknown):
    rng = np.random.default_rng(1)
    values = np.where(rng.random(500) < unknown, np.nan, rng.normal(0, 9, 500).round())
    group = 2 * rng.integers(5, size=500)
    order, starts, known = ordering_of(values, group, 11)
    for number in range(11):
        own = values[(group == number) & ~np.isnan(values)]
        assert np.array_equal(values[order[starts[number] :][: known[number]]], np.sort(own))
