"""Whether a case has several units, or a unit several cases.

A claim is a pair's likelihood ratio. Under one-to-one assignment, further partners are left over, with strong claims
on partners that are taken. Twins have such claims too, so a binomial test compares those left over with those assigned.
"""

from dataclasses import replace

import numpy as np

from kinemap.alignment.linking.counts import binomial_tail, totals
from kinemap.alignment.linking.em import NEGLIGIBLE, Estimate
from kinemap.alignment.linking.relation import FIRST_RATE, Relation
from kinemap.alignment.linking.scoring import STRONG
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.assignment import greedy_matching

SIGNIFICANCE = 1e-3


def with_further_partners(estimate: Estimate) -> Relation | None:
    """The model's relation with what the claims show, or None if they show nothing more."""
    sides, pairs, relation = estimate.sides, estimate.pairs, estimate.model.relation
    probability, claim = estimate.posterior.probability, estimate.shares
    likely = np.flatnonzero(probability > NEGLIGIBLE)
    likely = likely[np.argsort(-probability[likely], kind="stable")]
    room, owner = estimate.prior.rooms(pairs.unit, pairs.case), sides.owner[pairs.case]
    is_full = np.maximum(totals(pairs.unit, probability)[pairs.unit], totals(room, probability)[room]) > 0.5
    likely = likely[is_full[likely]]
    taken = likely[greedy_matching(pairs.unit[likely], room[likely]) | (probability[likely] > 0.5)]
    case_of, has_unit = np.full(len(estimate.units), -1), np.zeros(len(sides.cases), bool)
    case_of[pairs.unit[taken]], has_unit[pairs.case[taken]] = owner[taken], True
    has_case, is_other = case_of >= 0, owner != case_of[pairs.unit]
    found = relation
    if sides.has_cases and _claim_more(pairs.unit, has_case, claim, is_other & has_unit[pairs.case]):
        found = replace(found, further_units=found.further_units + FIRST_RATE)
    if _claim_more(pairs.case, has_unit, claim, is_other & has_case[pairs.unit]):
        found = replace(found, further_cases=found.further_cases + FIRST_RATE)
    return None if found is relation else found


def _claim_more(side: Ints, is_taken: Bools, claim: Floats, is_on_taken: Bools) -> bool:
    """Whether those left over make strong claims over twice as often as the others, and more than a few do."""
    strongest = np.full(len(is_taken), -np.inf)
    np.maximum.at(strongest, side[is_on_taken], claim[is_on_taken])
    if is_taken.all() or not is_taken.any():
        return False
    strong = max(STRONG, np.quantile(strongest[is_taken], 0.9, method="higher"))
    control = (np.count_nonzero(strongest[is_taken] > strong) + 1) / (np.count_nonzero(is_taken) + 1)
    left = strongest[~is_taken]
    return binomial_tail(int(np.count_nonzero(left > strong)), len(left), min(3 * control, 1)) < SIGNIFICANCE
