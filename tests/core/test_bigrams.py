"""Counting by blocks gives what counting one event at a time does."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from kinemap.alignment.recovery.matching.counts import Counts, Transitions
from kinemap.alignment.recovery.transitions import count_transitions
from kinemap.core import bigrams, blocks, limits
from kinemap.core.log import Log

SIZE = 40


def random_log(lengths):
    offsets = np.append(0, np.cumsum(lengths))
    tokens = np.random.default_rng(0).integers(SIZE, size=offsets[-1], dtype=np.int32)
    return Log(tokens, offsets, range(SIZE), times=np.arange(offsets[-1], dtype=float))


SHAPES = {
    "many blocks": np.random.default_rng(1).integers(1, 8, blocks.BLOCK // 2),
    "a case longer than a block": [1, blocks.BLOCK + 5, 1, 2],
    "one step": [2],
    "no step": [1, 1],
}


@pytest.fixture(params=SHAPES)
def log(request, monkeypatch):
    monkeypatch.setattr(bigrams, "SORTED_AT_ONCE", 10_000)
    return random_log(SHAPES[request.param])


def test_each_step_is_counted_and_numbered(log):
    steps, counted = [step for case in log for step in pairwise(case)], count_transitions(log)
    listed = list(zip(counted.source.tolist(), counted.target.tolist(), strict=True))
    assert list(zip(listed, counted.count.tolist(), strict=True)) == sorted(Counter(steps).items())
    assert [listed[number] for number in counted.taken] == steps


def test_transitions_are_counted_as_a_log_of_them_would_be(log):
    found, lengths = Transitions.of(log), log.lengths - 1
    expected = Counts.of(count_transitions(log).taken, np.append(0, np.cumsum(lengths[lengths > 0])), len(found))
    for part in "events", "first", "last":
        assert getattr(found.counts, part).tolist() == getattr(expected, part).tolist()
    assert (found.counts.bigrams != expected.bigrams).nnz == 0


def test_cases_are_taken_whole_with_their_times(log):
    order, cases = np.random.default_rng(2).permutation(len(log)), list(log)
    taken = log.take(order)
    assert list(taken) == [cases[i] for i in order]
    assert taken.tokens.tolist() == log.tokens[taken.times.astype(int)].tolist()


def test_three_of_the_most_states_allowed_fit_in_a_key():
    last = limits.STATES - 1
    keys, _ = bigrams.count_continued_bigrams(np.full(3, last, np.int32), np.array([0, 3]), limits.STATES)
    assert keys.tolist() == [(limits.STATES**2 - 1) * (limits.STATES + 1) + after for after in (last, limits.STATES)]


def test_a_pair_that_is_not_listed_has_no_number():
    listed = np.sort(np.random.default_rng(0).choice(500**2, 5000, replace=False))
    expected = np.full(500**2, -1)
    expected[listed] = np.arange(len(listed))
    numbering = bigrams.Numbering(*np.divmod(listed, 500), 500)
    assert np.array_equal(blocks.by_blocks(numbering.of, *np.divmod(np.arange(500**2), 500)), expected)
