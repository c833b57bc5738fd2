"""The schedule that every search follows: from the tokens' descriptions alone to their neighbours' votes."""

import numpy as np
from scipy import sparse

from kinemap.alignment.recovery.matching.features import row_shares
from kinemap.alignment.recovery.matching.likelihood import Agreement
from kinemap.core.arrays import Floats

TOLERANCES = (0.1, 0.3, 0.03, 0.6)  # of the difference between two logs, beyond sampling noise
RETRIED_TOKENS = 3000  # larger logs get one try: their descriptions are the more telling, and a try costs more
NEIGHBOURS = 8  # first candidates for each token; the votes bring in the rest
FAINT = 0.02  # beliefs below this are dropped
WARMING_ROUNDS = 10
ROUNDS = 20
GROWING_ROUNDS = 100  # growth from known pairs spreads one step a round
STILL = 0.005  # a search ends when less than this share of events changes partner
STRAY = 0.05  # the chance that a neighbour's vote is noise
VOICES = 4  # the most independent votes that one side of a token counts for, however many bigrams it has
NEVER = -100.0  # a score that rules a choice out, and still has an exponential

# Weights in the first round. They move evenly to 0, 1 and 1, so that early mistakes can be undone.
COLD_LIKENESS = 0.5
COLD_OWN = 0.3
COLD_VOTES = 0.1
COLD_EAGERNESS = 20.0  # in nats: at first every token takes some partner, as no votes have come in yet
UNUSED = -8.0  # the most that it costs to leave a token of the right log without a partner


def tries(tokens: int, has_pairs: bool) -> list[tuple[float, bool]]:
    """The searches to make until one fits: each one's tolerance, and whether it grows from the known pairs."""
    searches = [(tolerance, False) for tolerance in TOLERANCES]
    if has_pairs:
        searches.insert(1, (TOLERANCES[0], True))
    return searches if tokens <= RETRIED_TOKENS else searches[:1]


def schedule(grow: bool) -> list[float]:
    """The warmth of each round. Growing from known pairs alone ignores the descriptions, which a symmetry blinds."""
    return [1.0] * GROWING_ROUNDS if grow else [min(1, number / WARMING_ROUNDS) for number in range(ROUNDS)]


def annealed(warmth: float, likeness: Floats, own: Floats, votes: Floats) -> Floats:
    """Candidates' scores at a warmth from 0 to 1."""
    cold = COLD_LIKENESS * likeness + COLD_OWN * own + COLD_VOTES * votes + COLD_EAGERNESS
    scores: Floats = (1 - warmth) * cold + warmth * (own + votes)
    return scores


def slacks(agreement: Agreement) -> tuple[Floats, Floats]:
    """The scores of leaving each left token, and each right token, without a partner: low for a common one."""
    left, right = agreement.left.events, agreement.right.events
    alone = agreement.of_counts(left, np.zeros(len(left)))
    return np.maximum(alone, NEVER), np.maximum(agreement.of_counts(np.zeros(len(right)), right), UNUSED)


def voters_of(bigrams: sparse.csr_array) -> sparse.csr_array:
    """Tokens × tokens: the weight that each row gives to the votes of each of its neighbours."""
    weights = bigrams.sqrt()  # or two tokens that mostly follow each other would hear nobody else
    total = weights.sum(axis=1)
    return sparse.diags_array(VOICES * total / (total + VOICES - 1)) @ row_shares(weights)
