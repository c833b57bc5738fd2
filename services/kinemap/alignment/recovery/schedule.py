"""A model-free test that two logs are of one system: some action comes at the same case age as each change.

It tells a misspecified model from unrelated logs. Without it, loan applications and pull requests in benchmarks.apart
are `unrelated` to themselves. Dates are not compared, as any two exports may cover the same period.
"""

from dataclasses import replace

import numpy as np

from kinemap.alignment.recovery.criticism import head
from kinemap.alignment.recovery.transitions import tick_of, without_repeats
from kinemap.alignment.recovery.types import Recovery
from kinemap.alignment.recovery.verdict import (
    KNOWN_PAIRS,
    KOLMOGOROV_MEAN,
    MOST_UNEXPLAINED,
    PERIOD_FACTOR,
    UNRELATED_BELIEF,
    Judgement,
    doubted,
    failures,
)
from kinemap.core.alignment import Evidence
from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log

STEPS = 8  # of the grid of ages, for each PERIOD_FACTOR
GRID = PERIOD_FACTOR ** (np.arange(32 * STEPS) / STEPS)  # in ticks; a century of seconds
MOST_TOKENS = 100  # of each log, the commonest
FEWEST_CASES = 20  # that have a token, to estimate its distribution of ages
AT_ONCE = 0.05  # of the median duration of a case; tuned on the design systems of benchmarks.apart

SAME_CASES = "Export the same cases in both logs, with their ids or timestamps: linking needs no model of the process."


def with_schedule_test(found: Recovery, states: Log, laws: Log) -> Recovery:
    """Turns `unrelated` into `uncertain` if the logs pass this test. Both logs must be shuffled."""
    verdict = found.verdict
    if verdict.level != "unrelated":
        return found
    if (evidence := schedule_evidence(head(states), head(laws))) is None:
        return replace(found, verdict=replace(verdict, advice=[*verdict.advice, SAME_CASES]))
    verdict = replace(verdict, evidence=[*verdict.evidence, evidence])
    if not evidence.passed:
        return replace(found, verdict=verdict)
    reason = (
        f"No dictionary was found that fits the logs. {verdict.reason} They may still be of one system: for "
        f"{1 - evidence.value:.0%} of changes, some action tends to come about as long after the start of a case."
    )
    verdict = replace(verdict, level="uncertain", reason=reason, advice=[SAME_CASES, KNOWN_PAIRS])
    rows = Judgement(verdict, doubted(len(failures(verdict))) / UNRELATED_BELIEF).applied(found.dictionary)
    return replace(found, dictionary=rows, verdict=verdict)


def schedule_evidence(states: Log, laws: Log) -> Evidence | None:
    """None without times, or with too few cases."""
    if (tick := tick_of(states, laws)) is None or (share := _departure(without_repeats(states), laws, tick)) is None:
        return None
    meaning = (
        "In logs of one system, a change and its action come about equally long after the start of a case. This is "
        "the share of changes with no such action, within a factor of two. It does not depend on the dictionary."
    )
    return Evidence("schedule", meaning, share, None, "Changes off schedule", "lower", MOST_UNEXPLAINED)


def _departure(states: Log, laws: Log, tick: float) -> float | None:
    """The mean, over states, of the Kolmogorov–Smirnov distance to the nearest action of similar frequency.

    States reached at once are left out. They match any early action, and show only when each log notices a case.
    """
    changes, actions = _arrivals(states, tick), _arrivals(laws, tick)
    assert states.times is not None
    spans = (states.times[states.offsets[1:] - 1] - states.times[states.offsets[:-1]]) / tick
    early = np.searchsorted(GRID[:-1], AT_ONCE * np.median(spans[spans > 0])) if (spans > 0).any() else -1
    changes = changes[2 * changes[:, early] < changes[:, -1]]
    if not (len(changes) and len(actions)):
        return None
    ours, theirs = changes[:, None, -1], actions[:, -1]
    first, second = (changes / ours)[:, None], actions / theirs[:, None]
    distance = np.maximum(_ahead(first, second), _ahead(second, first))
    distance = np.maximum(distance - KOLMOGOROV_MEAN * np.sqrt(1 / ours + 1 / theirs), 0)
    is_as_common = np.abs(np.log(ours / len(states) * len(laws) / theirs)) <= np.log(PERIOD_FACTOR)
    return float(np.average(np.where(is_as_common, distance, 1).min(axis=1), weights=changes[:, -1]))


def _ahead(first: Floats, second: Floats) -> Floats:
    """The one-sided statistic max F(t) − G(PERIOD_FACTOR × t), for distribution functions on GRID."""
    lead: Floats = (first[..., :-STEPS] - second[..., STEPS:]).max(axis=-1)
    return lead


def _arrivals(log: Log, tick: float) -> Ints:
    """Common tokens × GRID: the cases that have had the token by each age."""
    assert log.times is not None
    case, size = np.repeat(np.arange(len(log)), log.lengths), len(log.vocabulary)
    events = np.unique(case * size + log.tokens, return_index=True)[1]
    age = (log.times[events] - log.times[log.offsets[case[events]]]) / tick
    tokens, age = log.tokens[events][~np.isnan(age)], age[~np.isnan(age)]
    cases = np.bincount(tokens, minlength=size)
    common = np.argsort(-cases, kind="stable")[: min(np.count_nonzero(cases >= FEWEST_CASES), MOST_TOKENS)]
    place = np.searchsorted(GRID[:-1], age)
    counts = [np.bincount(place[tokens == token], minlength=len(GRID)) for token in common.tolist()]
    return np.array(counts, np.int64).reshape(-1, len(GRID)).cumsum(axis=1)
