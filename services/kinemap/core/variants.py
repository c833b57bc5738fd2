"""Trace variants: the distinct sequences of a log."""

import numpy as np

from kinemap.core.arrays import Ints


def variants_of(tokens: Ints, offsets: Ints) -> Ints:
    """By sequence: a number from 0 that equal sequences share. No token is negative, and no sequence empty."""
    rng, place = np.random.default_rng(0), np.arange(len(tokens)) - offsets[:-1].repeat(np.diff(offsets))
    by_token, by_place = (rng.integers(1 << 62, size=part.max() + 1) for part in (tokens, place))
    hashes = np.add.reduceat(by_token[tokens] * by_place[place], offsets[:-1])
    return np.unique(hashes, return_inverse=True)[1]


def perplexity(tokens: Ints, offsets: Ints) -> float:
    """The effective number of variants: e to the entropy of their shares."""
    shares = np.bincount(variants_of(tokens, offsets)) / (len(offsets) - 1)
    return float(np.exp(-shares @ np.log(shares)))
