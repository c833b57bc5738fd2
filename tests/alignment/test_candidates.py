"""Blocking by votes."""

import numpy as np

from kinemap.alignment.linking.candidates import Blocks, Index


def test_an_index_that_has_been_used_proposes_what_a_new_one_does():
    rng = np.random.default_rng(0)
    postings = [rng.integers(300, size=1000)]
    used = Index(postings, 300, False)
    for _ in range(20):
        start = rng.integers(950, size=30)
        blocks = [Blocks(rng.integers(5, size=30), start, start + rng.integers(1, 50, size=30), rng.random(30))]
        expected = Index(postings, 300, False).candidates(blocks, 5)
        assert len(expected[0]) > 5
        assert np.array_equal(used.candidates(blocks, 5), expected)
