"""The annealing schedule of graduated assignment: scores move from tokens' features to their neighbours' votes."""

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.matching.features import row_shares
from kinemap.alignment.recovery.matching.likelihood import CountLikelihood
from kinemap.core.arrays import Floats

# Tuned on benchmarks.recovery and benchmarks.verdicts.
TOLERANCES = (0.1, 0.3, 0.03, 0.6)  # of the difference between two logs, beyond sampling noise
RETRIED_TOKENS = 3000  # larger logs get one try: their features are more distinctive, and a try costs more
NEIGHBOURS = 8  # first candidates for each token; the votes bring in the rest
LEAST_BELIEF = 0.02  # candidates with less belief are pruned
ANNEALING_ROUNDS = 10
ROUNDS = 20
GROWING_ROUNDS = 100  # growth from known pairs spreads one step a round
CONVERGED = 0.005  # a search ends when less than this share of events changes partner
NOISE_RATE = 0.05  # the chance that a neighbour's vote is noise
MOST_VOTES = 4  # the most independent votes that a token's predecessors, or its successors, count for
EXCLUDED = -100.0  # a score that rules a choice out, and still has an exponential

# Weights in the first round. The score then moves linearly to `own + votes`, so early mistakes can be undone.
FIRST_LIKENESS = 0.5
FIRST_OWN = 0.3
FIRST_BONUS = 20.0  # nats for any match, so that every token takes a partner before there are votes


def restart_settings(tokens: int, has_pairs: bool) -> list[tuple[float, bool]]:
    """The searches to make until one fits: each one's tolerance, and whether it grows from the known pairs."""
    searches = [(tolerance, False) for tolerance in TOLERANCES]
    if has_pairs:
        searches.insert(1, (TOLERANCES[0], True))
    return searches if tokens <= RETRIED_TOKENS else searches[:1]


def schedule(grow: bool) -> list[float]:
    """Each round's stage, from 0 to 1. Seeded growth skips the features, which cannot break a symmetry."""
    return [1.0] * GROWING_ROUNDS if grow else [min(1, number / ANNEALING_ROUNDS) for number in range(ROUNDS)]


def annealed(stage: float, likeness: Floats, own: Floats, votes: Floats) -> Floats:
    """Candidates' scores at a stage from 0 to 1."""
    first = FIRST_LIKENESS * likeness + FIRST_OWN * own + FIRST_BONUS
    scores: Floats = (1 - stage) * first + stage * (own + votes)
    return scores


def slacks(likelihood: CountLikelihood) -> tuple[Floats, Floats]:
    """The scores of leaving each left token, and each right token, without a partner: low for a common one."""
    left, right = likelihood.left.events, likelihood.right.events
    alone, unused = likelihood.of_counts(left, np.zeros(len(left))), likelihood.of_counts(np.zeros(len(right)), right)
    return np.maximum(alone, EXCLUDED), np.maximum(unused, EXCLUDED)


def voters_of(bigrams: sparse.csr_array) -> sparse.csr_array:
    """Tokens × tokens: the weight that each row gives to the votes of each of its neighbours."""
    weights = bigrams.sqrt()  # so that one dominant bigram does not drown the others
    total = weights.sum(axis=1)
    return sparse.diags_array(MOST_VOTES * total / (total + MOST_VOTES - 1)) @ row_shares(weights)
