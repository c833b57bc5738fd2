"""Systems that run cases in bulk or to a schedule, so that different cases have many times in common."""

import numpy as np
import pytest

from kinemap.merged.rows import sole_partners
from tests.alignment.desk import linked, written


def queue(count, rng):
    """Tasks that were submitted together. Whenever one ends, up to three start."""
    states, laws, free = [], [], 50.0
    while len(states) < count:
        start = free + rng.uniform(0.09, 0.2)
        for turn in range(rng.choice([1, 1, 2, 3])):
            acted = start + np.cumsum(rng.gamma(6, 0.0025, 4) + np.array([0, 0, rng.integers(1, 11), 0]))
            end = acted[-1] + rng.uniform(0, 0.1)
            states.append([("New", len(states) / 1000), ("Ready", start), ("Running", start + 0.003), ("Done", end)])
            laws.append(list(zip(["launch", "submit", "collect", "stop"], acted, strict=True)))
            free = free if turn else end
    return states, laws


def schedule(count, rng):
    """One starts every ten seconds, so each fits many others at some offset."""
    starts = 10 * np.arange(count) + rng.uniform(0, 2.5, count)
    times = starts[:, None] + rng.normal([0, 20, 5, 60], [0, 1, 0.5, 2], (count, 4)).cumsum(axis=1)
    sides = ("ABCD", times), ("abcd", times - rng.uniform(0, 0.05, times.shape))
    return ([list(zip(names, case, strict=True)) for case in own] for names, own in sides)


def recall_and_precision(system, count, shared, ahead=0):
    """None if no case links."""
    rng = np.random.default_rng(0)
    states, laws = system(count, rng)
    is_shared, side = rng.random(len(states)) < shared, rng.random(len(states)) < 0.5
    ours, theirs = np.flatnonzero(is_shared | side), np.flatnonzero(is_shared | ~side)
    laws = [[(law, at + ahead) for law, at in laws[case]] for case in theirs]
    if not (found := linked(written([states[case] for case in ours], 4), written(laws, 4))):
        return None
    partner = sole_partners(found.links, len(ours))
    right = np.count_nonzero((theirs[partner] == ours)[partner >= 0])
    return right / max(is_shared.sum(), 1), right / np.count_nonzero(partner >= 0)


def test_cases_that_keep_one_schedule_link_only_where_they_are_shared():
    assert recall_and_precision(schedule, 800, 0.3) == (1, 1)


def test_a_time_that_all_cases_share_does_not_hide_the_links_of_a_few():
    recall, precision = recall_and_precision(queue, 500, 0.3)
    assert recall > 0.9
    assert precision > 0.8  # tasks that start together are twins


@pytest.mark.parametrize("system", [queue, schedule])
def test_neighbours_in_bulk_are_not_one_case(system):
    assert recall_and_precision(system, 500, 0) is None


def test_a_clock_that_fits_every_case_a_little_does_not_hide_the_true_one():
    assert min(recall_and_precision(queue, 500, 1, ahead=555.5)) > 0.9
