"""Cases with one id in both logs, and whether that makes them one case. Two tools that count from 1 share every id."""

import os
import re
from collections.abc import Sequence

import numpy as np

from kinemap.alignment.recovery.linking.cases.controls import binomial_tail
from kinemap.alignment.recovery.linking.clocks.clock import SURE
from kinemap.alignment.recovery.linking.counts import totals
from kinemap.alignment.recovery.linking.timelines import Timeline
from kinemap.core.arrays import Floats, Ints
from kinemap.core.links import UNLINKED

MOST_PAIRS = 4096
COMMON_TOKENS = 12
SHIFTS = 32
SAMPLED_NAMESAKES = 1000  # so that 1% of ids in common are missed once in e¹⁰
SIGNIFICANCE = 1e-3
NUMBER = re.compile(r"\d{1,18}(?!\d)")
COUNTER_PLACES = 3


def namesakes(states: Sequence[str], laws: Sequence[str], exactly: bool, rng: np.random.Generator) -> Ints:
    """By state case: the law case with its id, or UNLINKED.

    If few ids are equal, they are compared without what all of a log's begin with, leading zeros and capitals, so
    that `INC0042` is `42`. So is `42.0`, as pandas writes a column of numbers that has a gap.
    """
    exact = _positions(states, laws)
    if exactly or np.count_nonzero(exact != UNLINKED) >= min(len(states), len(laws)) / 2:
        return exact
    if set(_stems(_some(states, rng))).isdisjoint(_stems(_some(laws, rng))):
        return exact
    loose = _positions(_stems(states), _stems(laws))
    return loose if np.count_nonzero(loose != UNLINKED) > 2 * np.count_nonzero(exact != UNLINKED) else exact


def go_together(states: Timeline, laws: Timeline, namesake: Ints, ids: Sequence[str]) -> bool:
    """Whether a case's events say more of its namesake's than of the cases a few ids further on.

    Counters that ran at the same time make neighbouring ids alike, which that control shows too.
    `ids` are the state log's, by position in the log.
    """
    named = np.flatnonzero(namesake != UNLINKED)
    names = [ids[case] for case in states.log_case[named[:MOST_PAIRS]].tolist()]
    cases = named[sorted(range(len(names)), key=lambda i: (len(names[i]), names[i]))]
    ours, theirs = _features(states.take(cases)), _features(laws.take(namesake[cases]))
    if len(cases) <= SHIFTS + 3 or not ours.size or not theirs.size:
        return False
    shifts = 0, *range(2, SHIFTS + 2)  # differences one apart have a case in common
    real, *controls = (np.linalg.norm(ours.T @ np.roll(theirs, shift, axis=0)) for shift in shifts)
    return bool(real > np.mean(controls) + 2 * SURE * np.std(controls))  # twice, as such norms have a long tail


def are_no_accident(states: Sequence[str], laws: Sequence[str]) -> bool:
    """Whether more ids are equal, as written or loosened, than would be if the state log had counted a step further."""
    return _beat_counting(states, laws) or _beat_counting(_stems(states), _stems(laws))


def can_be_tested(states: Timeline, laws: Timeline, namesake: Ints) -> bool:
    """`go_together` needs enough cases, and cases that differ."""
    cases = np.flatnonzero(namesake != UNLINKED)[:MOST_PAIRS]
    if len(cases) < (2 * SURE) ** 2:  # a perfect correlation is √n standard errors
        return False
    return bool(_features(states.take(cases)).size and _features(laws.take(namesake[cases])).size)


def _beat_counting(states: Sequence[str], laws: Sequence[str]) -> bool:
    """Any of an id's last numbers may be the counter, as in `17/2024`, so the control is the best of them."""
    theirs, ours = set(laws), states[:MOST_PAIRS]
    control = max(sum(name in theirs for name in _stepped(ours, place)) for place in range(1, COUNTER_PLACES + 1))
    equal = sum(name in theirs for name in ours)
    return binomial_tail(equal, equal + control, 0.5) < SIGNIFICANCE


def _stepped(ids: Sequence[str], place: int) -> list[str]:
    """The ids with the number at this place from the end one step further. A number that never changes gives none."""
    found = [numbers[-place] for name in ids if len(numbers := list(NUMBER.finditer(name))) >= place]
    step = int(np.gcd.reduce(np.diff(np.unique([int(one[0]) for one in found]).astype(np.int64))))
    return [
        f"{one.string[: one.start()]}{int(one[0]) + step:0{len(one[0])}}{one.string[one.end() :]}"
        for one in found
        if step
    ]


def _positions(states: Sequence[str], laws: Sequence[str]) -> Ints:
    """An id that several law cases have, once it is loosened, names none."""
    if set(laws).isdisjoint(states):
        return np.full(len(states), UNLINKED)
    position = dict(zip(laws, range(len(laws)), strict=True))
    if len(position) < len(laws):
        position.update({name: UNLINKED for case, name in enumerate(laws) if position[name] != case})
    return np.array([position.get(name, UNLINKED) for name in states], np.int64)


def _some(ids: Sequence[str], rng: np.random.Generator) -> list[str]:
    """Two such samples of logs that share all their ids have SAMPLED_NAMESAKES in common."""
    size = min(int(np.sqrt(SAMPLED_NAMESAKES * len(ids))), len(ids))
    return [ids[case] for case in rng.choice(len(ids), size, replace=False).tolist()]


def _stems(ids: Sequence[str]) -> list[str]:
    whole = [name.removesuffix(".0") for name in ids]
    start = len(os.path.commonprefix(whole).rstrip("0123456789"))  # noqa: RUF071
    return [name[start:].lstrip("0").casefold() for name in whole]


def _features(cases: Timeline) -> Floats:
    """Cases × features, as standard scores of the difference from the case before, which leaves out any trend."""
    common = np.argsort(-np.bincount(cases.token), kind="stable")[:COMMON_TOKENS]
    columns = [np.log(cases.lengths), *(np.log1p(totals(cases.case, cases.token == k)) for k in common)]
    if cases.has_times:
        first, last = (extreme.reduceat(cases.time, cases.offsets[:-1]) for extreme in (np.fmin, np.fmax))
        columns += [first, last, np.log1p(last - first)]
    steps = np.nan_to_num(np.diff(columns, axis=1))
    ranks = np.array(
        [np.searchsorted(np.sort(row), row) + np.searchsorted(np.sort(row), row, "right") for row in steps]
    )
    ranks = ranks[ranks.std(axis=1) > 0] if ranks.size else ranks
    return (
        np.transpose((ranks - ranks.mean(axis=1, keepdims=True)) / ranks.std(axis=1, keepdims=True))
        if ranks.size
        else ranks
    )
