"""Matching any two spaces: the maps into a common space, the dictionary and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kinemap.alignment.spaces import rotation
from kinemap.alignment.spaces.common_space import CommonSpace, rows_in
from kinemap.alignment.spaces.confidence import DICTIONARY_TOKENS, Matches, best_targets, beyond_chance
from kinemap.alignment.spaces.conversion import RECIPES, Converter, Recipe
from kinemap.alignment.spaces.maps import VectorMap, procrustes
from kinemap.alignment.spaces.selection import Step, select
from kinemap.alignment.spaces.verdict import (
    PAIRS_PER_DIMENSION,
    held_out_evidence,
    judge_pairs,
    judge_search,
    with_enough_pairs,
)
from kinemap.core.alignment import Verdict
from kinemap.core.arrays import Floats, Ints, unit_rows
from kinemap.core.errors import InvalidInput
from kinemap.core.plurals import counted
from kinemap.core.progress import Progress, portion, silent
from kinemap.core.space import Partition, Space

FEWEST_TOKENS = 4
MOST_PAIRS = 50_000  # the first, which are the best trained; more add nothing to a linear map
TRUST = {"reliable": 1.0, "uncertain": 0.5, "unrelated": 0.02}  # the probability that such a map is right; chosen


@dataclass(frozen=True, eq=False)
class SpaceMatch:
    common: CommonSpace  # partitions `source` and `target`
    matches: Matches
    verdict: Verdict
    pairs: int  # given or shared, and in both spaces


def match_spaces(
    source: Partition,
    target: Partition,
    pairs: Sequence[tuple[str, str]] = (),
    seed: int = 0,
    progress: Progress = silent,
) -> SpaceMatch:
    """Maps both spaces into one, from `pairs` of tokens or, given none, from their shapes alone.

    Pairs seed the map and are not copied into the dictionary, so a wrong one shows up there as a disagreement.
    """
    for side, partition in ("source", source), ("target", target):
        if len(partition.tokens) < FEWEST_TOKENS or not np.ptp(unit_rows(partition.vectors), axis=0).any():
            raise InvalidInput(f"the {side} space needs at least {FEWEST_TOKENS} tokens, not all in one direction")
    rng = np.random.default_rng(seed)
    x, y = (_centring(side.vectors)(side.vectors) for side in (source, target))
    given, converter = _numbered(source, target, pairs), Converter(source.vectors, target.vectors)
    if len(given):
        progress(0.0, "fitting the pairs")
        seeds = given[:MOST_PAIRS]
        selection = select(converter, seeds, _steps(x, y, seeds, rng), rng)
        fitted, verdict = selection.step(seeds, rotation.NO_PAIRS), judge_pairs(selection)
        # With pairs, `uncertain` concerns new vectors only, and the decoy test covers the rows.
        trust = TRUST["unrelated" if verdict.level == "unrelated" else "reliable"]
    else:
        attempts = rotation.search(x, y, seed, portion(progress, 0.0, 0.5))
        progress(0.5, "testing the rotation")
        fitted, verdict = rotation.lift(x, y, attempts[0].rotation), judge_search(x, y, attempts, rng)
        selection, trust = select(converter, fitted, [], rng), TRUST[verdict.level]
        evidence = held_out_evidence(selection, "matches that the search found")
        verdict = replace(verdict, evidence=[*verdict.evidence, *evidence])
    progress(0.7, "matching tokens")
    common = join_spaces(source, target, fitted, selection.recipe)
    best, softmax = best_targets(*(common.space[side].vectors[:DICTIONARY_TOKENS] for side in ("source", "target")))
    confidence = trust * np.minimum(softmax, beyond_chance(x, y, best, given, fitted, rng))
    learned = confidence[np.setdiff1d(fitted[:, 0], given[:, 0])].sum()
    distinct = min(len(np.unique(side)) for side in given.T)  # pairs that share a token fix only one direction
    verdict = with_enough_pairs(verdict, distinct + round(learned), distinct, min(x.shape[1], y.shape[1]))
    order = np.lexsort((-softmax, -confidence))
    matches = Matches(order, best[order], confidence[order])
    return SpaceMatch(common, matches, _annotated(verdict, source, target, len(set(pairs)), len(given)), len(given))


def shared_tokens(source: Sequence[str], target: Sequence[str]) -> list[tuple[str, str]]:
    """Pairs each token that is spelled alike on both sides with itself."""
    in_target = set(target)
    return [(token, token) for token in source if token in in_target]


def movement(
    space: Space, sources: Sequence[str], targets: Sequence[str], pairs: Sequence[tuple[str, str]]
) -> tuple[Floats, list[str]]:
    """For each match, the cosine distance from its source to its counterpart, and that token.

    The counterpart is the nearest token that `pairs` gives the source, or else its target. Without a vector, the
    distance is NaN.
    """

    def distances(firsts: Sequence[str], seconds: Sequence[str]) -> Floats:
        first, second = rows_in(space["source"], firsts), rows_in(space["target"], seconds)
        x, y = unit_rows(space["source"].vectors[first]), unit_rows(space["target"].vectors[second])
        return np.where((first >= 0) & (second >= 0), np.clip(1 - np.einsum("ij,ij->i", x, y), 0, 2), np.nan)

    apart = distances([a for a, _ in pairs], [b for _, b in pairs])
    paired = dict(pairs[i] for i in np.argsort(-apart, kind="stable").tolist() if np.isfinite(apart[i]))
    counterparts = list(map(paired.get, sources, targets))
    return distances(sources, counterparts).astype(np.float64), counterparts


def join_spaces(source: Partition, target: Partition, pairs: Ints, recipe: Recipe = RECIPES[0]) -> CommonSpace:
    """The common space in which these pairs of rows (n × 2) lie closest.

    Besides a map for each side there is `source_to_target`, into the coordinates that the target was trained in.
    """
    centre_x, centre_y = _centring(source.vectors), _centring(target.vectors)
    x, y = centre_x(source.vectors[pairs[:, 0]]), centre_y(target.vectors[pairs[:, 1]])
    matrix_x, matrix_y = _matrices(x, y)
    maps = {
        "source": VectorMap(centre_x.centre, matrix_x, np.zeros(matrix_x.shape[1])),
        "target": VectorMap(centre_y.centre, matrix_y, np.zeros(matrix_y.shape[1])),
    }
    space = {side: Partition(p.tokens, maps[side](p.vectors)) for side, p in (("source", source), ("target", target))}
    (onto_target,) = Converter(source.vectors, target.vectors).fit(pairs, [recipe])
    return CommonSpace(space, {**maps, "source_to_target": VectorMap(np.zeros(source.dimensions), *onto_target)})


def _centring(vectors: Floats) -> VectorMap:
    """Normalises, centres and normalises again."""
    centre = unit_rows(vectors).mean(axis=0, dtype=np.float64)
    return replace(VectorMap.linear(np.eye(len(centre))), centre=centre)


def _matrices(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    if len(x) >= PAIRS_PER_DIMENSION * max(x.shape[1], y.shape[1]):
        return rotation.reweight(x, y)
    return procrustes(x, y), np.eye(y.shape[1])


def _numbered(source: Partition, target: Partition, pairs: Sequence[tuple[str, str]]) -> Ints:
    rows = np.column_stack([rows_in(source, [a for a, _ in pairs]), rows_in(target, [b for _, b in pairs])])
    usable: Ints = np.unique(rows[(rows >= 0).all(axis=1)], axis=0)
    if pairs and not len(usable):
        raise InvalidInput(
            f"none of the {len(pairs):,} pairs, such as {pairs[0]!r}, is a source token and then a target token; "
            "check the order of the two columns"
        )
    # Where the sides share some spellings, a few pairs of a swapped file still fit.
    if (swapped := len({(a, b) for a, b in pairs if b in source.rows and a in target.rows})) > 2 * len(usable):
        raise InvalidInput(
            f"only {counted(len(usable), 'pair is', 'pairs are')} a source token and then a target token, "
            f"and {swapped:,} are the reverse; "
            "check the order of the two columns"
        )
    return usable


def _steps(x: Floats, y: Floats, given: Ints, rng: np.random.Generator) -> list[Step]:
    """The ways of learning more pairs that are worth a trial, the cheaper first."""

    def neighbours(pairs: Ints, barred: Ints) -> Ints:
        return rotation.refine(x, y, procrustes(x[pairs[:, 0]], y[pairs[:, 1]]), pairs, barred)

    def search(pairs: Ints, barred: Ints) -> Ints:
        sides = rotation.leading(x), rotation.leading(y)
        start = procrustes(sides[0][pairs[:, 0]], sides[1][pairs[:, 1]])
        source, target = (
            rows[np.setdiff1d(np.arange(len(rows)), barred[:, side])[: rotation.SEARCH_ROWS]]
            for side, rows in enumerate(sides)
        )
        return rotation.lift(
            x, y, rotation.self_learn(source, target, start, rotation.NOISY_ROUNDS, rng), pairs, barred
        )

    if any(
        np.isin(np.arange(len(rows[: rotation.REFINED_ROWS])), given[:, side]).all() for side, rows in enumerate((x, y))
    ):
        return []
    return [neighbours, search] if len(given) < PAIRS_PER_DIMENSION * x.shape[1] else [neighbours]


def _annotated(verdict: Verdict, source: Partition, target: Partition, offered: int, used: int) -> Verdict:
    warnings, advice = [], list(verdict.advice)
    if used < offered:
        warnings.append(f"{offered - used:,} of {offered:,} pairs name a token with no vector, and were left out")
    if max(len(source.tokens), len(target.tokens)) > DICTIONARY_TOKENS:
        warnings.append(
            f"the dictionary covers the first {DICTIONARY_TOKENS:,} tokens of each space; queries cover all"
        )
    shared = len(source.rows.keys() & target.rows.keys())
    if not offered and 2 * shared >= min(len(source.tokens), len(target.tokens)):
        advice.insert(0, f"{shared:,} tokens are spelled alike in both; if they mean the same, add --shared-tokens")
    return replace(verdict, advice=advice, warnings=warnings)
