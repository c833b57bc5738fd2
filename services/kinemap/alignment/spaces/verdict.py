"""Whether two spaces really share a structure.

With pairs, the test is cross-validated precision against a permutation control. Without, it is split-half stability:
self-learning finds close neighbours between any two spaces, but a spurious rotation differs between refits.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinemap.alignment.spaces.conversion import TOP
from kinemap.alignment.spaces.rotation import (
    REFINED_ROWS,
    SAME_ANSWER,
    SEARCH_ROWS,
    Attempt,
    assess,
    leading,
    self_learn,
)
from kinemap.alignment.spaces.selection import Selection, pairs_alone
from kinemap.core.alignment import Evidence, Verdict
from kinemap.core.arrays import Floats, unit_rows

DRIFT_ROUNDS = 50
STABLE = 0.5  # docs/methods/spaces.md has what related and unrelated spaces measure
UNSTABLE = 0.3
TOKENS_TO_DRIFT = 100  # with fewer, there are too few mini-batches for a spurious rotation to drift
DIMENSIONS_TO_DRIFT = 3  # in a plane it has one angle, and so a few stable optima
TOKENS_TO_REFUTE = 4  # for each dimension; with fewer, even a true rotation is unstable on half of them
LEAST_COVERAGE = 0.4  # the share of targets that are some source's nearest; a collapsed map is stable too
RIVAL_FACTOR = 1.15  # a different answer whose 1 − cosine is within this factor of the best is as good
FEWEST_HELD_OUT = 10
PAIRS_TO_REFUTE = 30  # by the rule of three, no hit in 30 puts the hit rate under 10%
LEAST_PRECISION = 0.5  # at rank 1, on held-out pairs: right more often than not
STANDARD_ERRORS = 3  # by which `held_out_found` must beat its control
PAIRS_PER_DIMENSION = 4  # with this many, pairs determine a map on their own

GIVE_PAIRS = "give some pairs that you know with --pairs FILE; a few dozen are often enough"
MORE_PAIRS = "give more pairs"


def stability(source: Floats, target: Floats, rotation: Floats, rng: np.random.Generator) -> float:
    """The share of sources that get the same target from refits on two disjoint halves of them."""
    order = rng.permutation(min(len(source), SEARCH_ROWS))
    first, second = (
        assess(source, target, self_learn(source[half], target[:SEARCH_ROWS], rotation, DRIFT_ROUNDS, rng))
        for half in (order[::2], order[1::2])
    )
    return first.agreement(second)


def judge_search(source: Floats, target: Floats, attempts: Sequence[Attempt], rng: np.random.Generator) -> Verdict:
    """The verdict on a rotation found from no pairs."""
    best, source, target = attempts[0], leading(source[:REFINED_ROWS]), leading(target[:REFINED_ROWS])
    stable = stability(source, target, best.rotation, rng)
    # Each axis shuffled on its own keeps the target's spread and destroys its structure.
    structureless = unit_rows(rng.permuted(target[:SEARCH_ROWS], axis=0))
    control = self_learn(source[:SEARCH_ROWS], structureless, best.rotation, DRIFT_ROUNDS, rng)
    by_chance = stability(source, structureless, control, rng)
    evidence = [
        Evidence(
            "stability",
            "share of tokens matched alike by maps refitted on two halves; the control scrambles the target",
            stable,
            by_chance,
            "Two halves agree",
            "higher",
            STABLE,
        ),
        Evidence(
            "neighbour_cosine",
            "mean cosine from a source token to its nearest target; the control scrambles the target",
            best.cosine,
            assess(source, structureless, control).cosine,
            "Closeness of the matches",
            "higher",
        ),
    ]
    halves = f"maps refitted on two halves of the source agree on {stable:.0%} of tokens"
    searched = min(len(source), len(target), SEARCH_ROWS)
    if searched < TOKENS_TO_DRIFT or min(source.shape[1], target.shape[1]) < DIMENSIONS_TO_DRIFT:
        few = f"{TOKENS_TO_DRIFT} tokens" if searched < TOKENS_TO_DRIFT else f"{DIMENSIONS_TO_DRIFT} dimensions"
        reason = f"with fewer than {few}, almost any two spaces can be rotated to look alike"
        return Verdict("uncertain", reason, [GIVE_PAIRS], evidence=evidence)
    if stable < STABLE and searched < TOKENS_TO_REFUTE * source.shape[1]:
        reason = f"{halves}, and there are too few tokens for their dimension to say more"
        return Verdict("uncertain", reason, [GIVE_PAIRS], evidence=evidence)
    if stable < UNSTABLE:
        return Verdict("unrelated", f"no shared structure was found: {halves}", [GIVE_PAIRS], evidence=evidence)
    if stable < STABLE:
        return Verdict("uncertain", halves, [GIVE_PAIRS], evidence=evidence)
    if len(np.unique(best.nearest)) < LEAST_COVERAGE * searched:
        reason = "most source tokens land on a few target tokens, so the spaces do not match token for token"
        return Verdict("uncertain", reason, [GIVE_PAIRS], evidence=evidence)
    if any(_rivals(best, other) for other in attempts[1:]):
        reason = "a quite different map fits as well, so the spaces' shape does not settle which token is which"
        return Verdict("uncertain", reason, [GIVE_PAIRS], evidence=evidence)
    return Verdict("reliable", halves, evidence=evidence)


def _rivals(best: Attempt, other: Attempt) -> bool:
    return best.agreement(other) < SAME_ANSWER / 2 and 1 - other.cosine <= RIVAL_FACTOR * (1 - best.cosine) + 1e-3


def held_out_evidence(selection: Selection, pairs: str = "pairs") -> list[Evidence]:
    """How `source_to_target` does on pairs that it never saw: among the nearest few, first, and by overlap."""
    scores, control, k = selection.scores, selection.control, _candidates(selection.rivals)
    if not (scores and control):
        return []
    return [
        Evidence(
            "held_out_found",
            f"share of held-out {pairs} whose target is among the {k} nearest to what the map gives, of "
            f"{selection.rivals:,} targets; the control shuffles the pairs",
            float(np.mean(scores.rank <= k)),
            float(np.mean(control.rank <= k)),
            "Right target among the nearest",
            "higher",
        ),
        Evidence(
            "held_out_first",
            "share whose target is the very nearest",
            float(np.mean(scores.rank == 1)),
            float(np.mean(control.rank == 1)),
            "Right target first",
            "higher",
        ),
        Evidence(
            "held_out_overlap",
            f"share of the target's own {TOP} nearest that the converted vector finds too",
            float(scores.overlap.mean()),
            float(control.overlap.mean()),
            "Neighbours kept",
            "higher",
        ),
    ]


def judge_pairs(selection: Selection) -> Verdict:
    """The verdict on `source_to_target`, from pairs that it never saw."""
    if not (selection.scores and selection.control):
        return Verdict("uncertain", "one token's pairs are too few to test a map", [MORE_PAIRS])
    found, first, overlap = held_out_evidence(selection)
    held = len(selection.scores.rank)
    expected = max(found.control or 0, _candidates(selection.rivals) / selection.rivals)
    found, first, overlap = evidence = [
        replace(found, needed=expected + STANDARD_ERRORS * float(np.sqrt(expected / held))),
        replace(first, needed=LEAST_PRECISION + (first.control or 0) / 2),  # as many pairs may share one target
        overlap,
    ]
    reason = (
        f"for {held:,} held-out pairs, the map puts the right target first of {selection.rivals:,} in {first.value:.0%}"
    )
    if selection.rivals > 2 * TOP:  # among fewer, any vector finds half
        reason += f", and finds {overlap.value:.0%} of its {TOP} nearest"
    if selection.step is not pairs_alone:
        reason += ", having learned from unpaired tokens too"
    if held < FEWEST_HELD_OUT:
        return Verdict("uncertain", f"{reason}; these are too few to judge by", [MORE_PAIRS], evidence=evidence)
    if first.passed:
        return Verdict("reliable", reason, evidence=evidence)
    advice = ["check that each pair is a source token, then the target token that means the same", MORE_PAIRS]
    return Verdict("uncertain" if found.passed else "unrelated", reason, advice, evidence=evidence)


def with_enough_pairs(verdict: Verdict, sound: int, given: int, dimensions: int) -> Verdict:
    """A map fitted on no more pairs than dimensions is underdetermined, however well it tests.

    `sound` counts the given pairs, and the learned ones that are expected to be right.
    """
    plenty = PAIRS_PER_DIMENSION * dimensions
    is_underdetermined = sound <= dimensions
    meaning = "given pairs, and learned ones that are expected to be right; a map needs more than it has dimensions"
    enough = Evidence("sound_pairs", meaning, sound, None, "Enough pairs", "higher", dimensions + 1)
    verdict = replace(verdict, evidence=[*verdict.evidence, enough])
    if is_underdetermined and (
        verdict.level == "reliable" or (verdict.level == "unrelated" and 0 < given < PAIRS_TO_REFUTE)
    ):
        reason = f"{verdict.reason}, but {sound:,} pairs cannot determine a map in {dimensions:,} dimensions"
        verdict = replace(verdict, level="uncertain", reason=reason, advice=[MORE_PAIRS])
    if given >= plenty:
        return verdict
    least = f"at least {dimensions + 1:,} pairs, and for the best map " if is_underdetermined else ""
    bring = f"bring {least}about {plenty:,} pairs in all ({PAIRS_PER_DIMENSION} a dimension)"
    return replace(verdict, advice=[bring if line == MORE_PAIRS else line for line in verdict.advice])


def _candidates(rivals: int) -> int:
    """The k of recall at k: about 2% of the targets, so that chance stays low."""
    return int(np.clip(rivals // 50, 1, TOP))
