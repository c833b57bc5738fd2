"""Whether two spaces really share a structure.

Self-learning finds some rotation between any two clouds, with neighbours that look close. A spurious one is a shallow
optimum, though: refitted on two halves of the source, it drifts two different ways.
"""

from collections.abc import Sequence

import numpy as np

from kinemap.alignment.spaces.neighbours import nearest
from kinemap.alignment.spaces.rotation import SAME_ANSWER, SEARCH_ROWS, Attempt, assess, wander
from kinemap.core.alignment import Evidence, Verdict
from kinemap.core.arrays import Floats, Ints, unit_rows

DRIFT_ROUNDS = 50
STABLE = 0.5  # docs/methods/spaces.md has what related and unrelated spaces measure
UNSTABLE = 0.3
FEWEST_TOKENS = 100  # in fewer, the groups are too few to shake a spurious rotation loose
TOKENS_TO_REFUTE = 4  # a dimension; with fewer, half of them cannot hold even a true rotation still
SPREAD_OUT = 0.4  # of the smaller space must be some source's nearest: a map that collapses is stable too
RIVAL_SHORTFALL = 1.15  # a different answer whose 1 − cosine is within this factor of the best is as good
CANDIDATES = 10
FEWEST_HELD_OUT = 10
FOUND = 0.5  # of held-out pairs

GIVE_PAIRS = "give some pairs that you know with --pairs FILE; a few dozen are often enough"


def stability(source: Floats, target: Floats, rotation: Floats, rng: np.random.Generator) -> float:
    """The share of sources that get the same target from refits on two disjoint halves of them."""
    order = rng.permutation(min(len(source), SEARCH_ROWS))
    first, second = (
        assess(source, target, wander(source[half], target[:SEARCH_ROWS], rotation, DRIFT_ROUNDS, rng))
        for half in (order[::2], order[1::2])
    )
    return first.agreement(second)


def judge_search(source: Floats, target: Floats, attempts: Sequence[Attempt], rng: np.random.Generator) -> Verdict:
    """The verdict on a rotation found from no pairs."""
    best = attempts[0]
    stable = stability(source, target, best.rotation, rng)
    # Each axis shuffled on its own keeps the target's spread and destroys its structure.
    structureless = unit_rows(rng.permuted(target[:SEARCH_ROWS], axis=0))
    control = wander(source[:SEARCH_ROWS], structureless, best.rotation, DRIFT_ROUNDS, rng)
    evidence = [
        Evidence(
            "stability",
            "share of tokens matched alike by maps refitted on two halves; the control scrambles the target",
            stable,
            stability(source, structureless, control, rng),
        ),
        Evidence(
            "neighbour_cosine",
            "mean cosine from a source token to its nearest target; the control scrambles the target",
            best.cosine,
            assess(source, structureless, control).cosine,
        ),
    ]
    halves = f"maps refitted on two halves of the source agree on {stable:.0%} of tokens"
    searched = min(len(source), len(target), SEARCH_ROWS)
    if searched < FEWEST_TOKENS:
        reason = f"with fewer than {FEWEST_TOKENS} tokens, almost any two spaces can be rotated to look alike"
        return Verdict("uncertain", reason, [GIVE_PAIRS], evidence=evidence)
    if stable < STABLE and searched < TOKENS_TO_REFUTE * source.shape[1]:
        reason = f"{halves}, and there are too few tokens for their dimension to say more"
        return Verdict("uncertain", reason, [GIVE_PAIRS], evidence=evidence)
    if stable < UNSTABLE:
        return Verdict("unrelated", f"no shared structure was found: {halves}", [GIVE_PAIRS], evidence=evidence)
    if stable < max(STABLE, 2 * (evidence[0].control or 0)):
        return Verdict("uncertain", halves, [GIVE_PAIRS], evidence=evidence)
    if len(np.unique(best.nearest)) < SPREAD_OUT * searched:
        reason = "most source tokens land on a few target tokens, so the spaces do not match token for token"
        return Verdict("uncertain", reason, [GIVE_PAIRS], evidence=evidence)
    if any(_rivals(best, other) for other in attempts[1:]):
        reason = "a quite different map fits as well, so the spaces' shape does not settle which token is which"
        return Verdict("uncertain", reason, [GIVE_PAIRS], evidence=evidence)
    return Verdict("reliable", halves, evidence=evidence)


def _rivals(best: Attempt, other: Attempt) -> bool:
    return best.agreement(other) < SAME_ANSWER / 2 and 1 - other.cosine <= RIVAL_SHORTFALL * (1 - best.cosine) + 1e-3


def judge_pairs(source: Floats, target: Floats, held_out: Ints, rng: np.random.Generator) -> Verdict:
    """The verdict on two mapped spaces, from pairs (n × 2) that their maps never saw."""
    # Among few targets, ten candidates would find a pair by chance.
    k = int(np.clip(len(target) // 50, 1, CANDIDATES))
    sources, owner = np.unique(held_out[:, 0], return_inverse=True)
    candidates = nearest(source[sources], target, k)[1][owner]

    def share(targets: Ints, first: int) -> float:
        """A source with several right targets is found when any of them is."""
        return len(np.unique(owner[(candidates[:, :first] == targets[:, None]).any(axis=1)])) / len(sources)

    right, shuffled = held_out[:, 1], rng.permutation(held_out[:, 1])
    found, by_chance = share(right, k), share(shuffled, k)
    evidence = [
        Evidence(
            "held_out_found",
            f"share of held-out sources whose target is among the {k} nearest; the control shuffles the pairs",
            found,
            by_chance,
        ),
        Evidence("held_out_first", "share whose target is the very nearest", share(right, 1), share(shuffled, 1)),
    ]
    reason = f"a map fitted without them finds {found:.0%} of {len(sources):,} held-out pairs among the {k} nearest"
    if len(sources) < FEWEST_HELD_OUT:
        return Verdict("uncertain", f"{reason}, too few to judge by", ["give more pairs"], evidence=evidence)
    if found >= FOUND + by_chance / 2:
        return Verdict("reliable", reason, evidence=evidence)
    advice = ["check that each pair is a source token, then the target token that means the same", "give more pairs"]
    expected = max(by_chance, k / len(target))
    lucky = expected + 3 * np.sqrt(expected / len(sources))
    return Verdict("unrelated" if found <= lucky else "uncertain", reason, advice, evidence=evidence)
