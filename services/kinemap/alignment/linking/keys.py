"""Whether a column that names one case in each log names the same one. Two tools that count from 1 share every id.

Pairs with equal values are one to one whether or not they are links, so the likelihood cannot tell.
Two controls can: ids stepped by one, and a permutation test of the cases' features.
"""

import re
from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pyarrow.compute as pc

from kinemap.alignment.linking.comparisons.choice import TOKENISERS
from kinemap.alignment.linking.comparisons.columns import Match
from kinemap.alignment.linking.comparisons.tokens import SharedTokens
from kinemap.alignment.linking.counts import binomial_tail, totals
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import JOINER
from kinemap.alignment.linking.scoring import Sides
from kinemap.core.arrays import Floats, Ints
from kinemap.core.assignment import greedy_matching
from kinemap.formats.table.arrays import text_array, to_arrow, to_numpy

MOST_PAIRS = 4096
COMMON_KINDS = 12
SHIFTS = 32
CLEAR = 10.0  # standard deviations of the controls, whose norms have a long tail
FEWEST_TO_TEST = CLEAR**2  # cases, as a perfect correlation is √n standard deviations
SIGNIFICANCE = 1e-3
NUMBER = re.compile(r"\d{1,18}(?!\d)")
COUNTER_PLACES = 3
MOST_PARTS = 4  # columns, among which a composite key is sought


def is_key(sides: Sides, match: Match) -> bool | None:
    """False for what may be a mere counter of cases. None for any other column that is no key."""
    if match.kind == "text":
        return 2 * len(sides.cases.columns[match.state_column].values) > len(sides.changes) or None
    if not len(_namesakes(sides, match, sides.has_cases)):
        return None
    if _beats_counting(sides, match) or _likeness_of_namesakes(sides, match) > CLEAR:
        return True
    # In a short action log, few cases share a customer's number, though it is no counter of cases.
    return False if names_state_cases(sides, match) else None


def composite_key(sides: Sides, matches: Sequence[Match]) -> Match | None:
    """Two columns that name a case together, as an order and its line do, if the cases that share both are alike."""
    parts = [match for match in matches if match.kind == "values" and JOINER not in "".join(match.key)]
    parts.sort(key=lambda part: -len(sides.cases.columns[part.state_column].values))
    for first, second in combinations(parts[:MOST_PARTS], 2):
        if first.uses & second.uses or any(names_state_cases(sides, part) for part in (first, second)):
            continue
        state, law = first.state_column + JOINER + second.state_column, first.law_column + JOINER + second.law_column
        key = Match("values", state, law, is_key=True, is_composite=True)
        if names_state_cases(sides, key) and _likeness_of_namesakes(sides, key) > CLEAR:
            return key
    return None


def _namesakes(sides: Sides, match: Match, or_unit: bool) -> Ints:
    comparison = sides.columns.comparison(match)
    return comparison.namesakes(sides.owner, or_unit) if isinstance(comparison, SharedTokens) else np.empty(0, np.int64)


def _likeness_of_namesakes(sides: Sides, match: Match) -> float:
    return likeness(sides, *np.divmod(_namesakes(sides, match, sides.has_cases), len(sides.owner)))


def names_state_cases(sides: Sides, match: Match) -> bool:
    return len(_namesakes(sides, match, False)) > 0


def _beats_counting(sides: Sides, match: Match) -> bool:
    """Whether more values are shared than would be if the state log had counted a step further.

    Any of an id's last numbers may be the counter, as in `17/2024`, so the control is the best of them.
    """
    how, values = TOKENISERS[match.kind], sides.cases.columns[match.state_column].values
    ours = values[:: len(values) // MOST_PAIRS + 1].to_pylist()
    theirs = how.of_laws(sides.units.columns[match.law_column].values, match.detail).text

    def shared(names: Sequence[str]) -> int:
        return len(pc.unique(theirs.filter(pc.is_in(theirs, how.of_states(text_array(names), match.detail).text))))

    equal = shared(ours)
    control = max(shared(_stepped(ours, place)) for place in range(1, COUNTER_PLACES + 1))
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


def likeness(sides: Sides, unit: Ints, case: Ints) -> float:
    """How much more a case's events say of its partner's than of those a few places further on, as a standard score.

    Counters that ran at the same time make neighbours alike, which that control shows too.
    """
    own = greedy_matching(unit, case)
    unit, case = unit[own], case[own]
    order = np.argsort(case if sides.changes.has_times else sides.changes.log_case[case], kind="stable")[:MOST_PAIRS]
    if len(order) <= SHIFTS + 3:
        return 0.0
    ours, theirs = _features(sides.changes.take(case[order])), _features(sides.units.take(unit[order]))
    shifts = 0, *range(2, SHIFTS + 2)  # differences one apart have a case in common
    real, *controls = (np.linalg.norm(ours.T @ np.roll(theirs, shift, axis=0)) for shift in shifts)
    return float((real - np.mean(controls)) / (np.std(controls) + 1e-9))


def unusual(cases: Events) -> int:
    """How many of the cases have other counts of events than the commonest."""
    return len(cases) - int(np.unique(_counts(cases), axis=1, return_counts=True)[1].max(initial=0))


def _counts(cases: Events) -> Floats:
    """Features × cases: the number of events, and of each common kind."""
    common = np.argsort(-np.bincount(cases.kind), kind="stable")[:COMMON_KINDS]
    return np.array([cases.lengths - 1, *(totals(cases.case, cases.kind == kind) for kind in common)])


def _features(cases: Events) -> Floats:
    """Cases × features, as standard scores of the rank of the difference from the case before, which has no trend."""
    first, last = (extreme.reduceat(cases.time, cases.offsets[:-1]) for extreme in (np.fmin, np.fmax))
    steps = np.nan_to_num(np.diff([*np.log1p(_counts(cases)), first, last, np.log1p(last - first)], axis=1))
    # Midranks by Arrow, which is loaded already. Importing scipy.stats takes longer than linking a small log.
    ranks = np.array([to_numpy(pc.rank_quantile(to_arrow(row)), np.float64) for row in steps])
    ranks = ranks[np.ptp(ranks, axis=1) > 0]
    return np.transpose((ranks - ranks.mean(axis=1, keepdims=True)) / ranks.std(axis=1, keepdims=True))
