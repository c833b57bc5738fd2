import numpy as np
import pytest

from kinemap.alignment.updating.histogram import Histogram, duration_bins
from kinemap.core.blocks import BLOCK


@pytest.mark.parametrize("size", [0, 2 * BLOCK + 1])
def test_counting_by_blocks_gives_the_histogram_of_the_whole(size):
    def count(rows, seconds):
        return Histogram.of([rows, duration_bins(seconds)], seconds)

    columns = np.arange(size) // 50_000, np.random.default_rng(0).exponential(60, size)
    for ours, whole in zip(Histogram.by_blocks(count, *columns), count(*columns), strict=True):
        np.testing.assert_allclose(ours, whole)
