import numpy as np
import pytest

from kinemap.core.resolution import resolution_of

DAYS = 86_400.0 * np.arange(365)
SUMMER = 3600.0 * ((np.arange(365) > 85) & (np.arange(365) < 300))


@pytest.mark.parametrize(
    ("times", "seconds"),
    [(DAYS + 7200, 86_400), (DAYS - SUMMER, 86_400), (DAYS / 24, 3600), (DAYS / 720, 60), (DAYS + DAYS / 86_400, 1)],
    ids=["dates in another zone", "dates with summer time", "hours", "minutes", "seconds"],
)
def test_the_resolution_is_the_coarsest_grid(times, seconds):
    assert resolution_of(times, np.zeros(len(times), int), np.random.default_rng(0)) == seconds
