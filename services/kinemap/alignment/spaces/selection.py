"""Choosing on held-out pairs whether to learn from unpaired vectors, and how to fit `source_to_target`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from kinemap.alignment.spaces.conversion import RECIPES, Converter, Recipe, Scores
from kinemap.alignment.spaces.maps import FOLDS
from kinemap.core.arrays import Bools, Ints

ENOUGH_HELD_OUT = 400  # sources: a share is then known to within 2.5 points, and no further fold is fitted
MOST_HELD_OUT = 1000  # in one fold
SIGNIFICANT = 1.645  # standard errors: the one-sided 5% point

# Self-learning, from the given pairs to the pairs to fit on. The rows of its second argument are held out: pairing
# them would leak the test set into the fit.
Step: TypeAlias = Callable[[Ints, Ints], Ints]


def pairs_alone(given: Ints, _: Ints) -> Ints:
    return given


@dataclass(frozen=True, eq=False)
class Selection:
    step: Step
    recipe: Recipe
    scores: Scores | None = None  # None where the pairs are of one source, so that none can be held out
    control: Scores | None = None  # with the pairs' targets shuffled
    rivals: int = 0  # how many targets a held-out source searched


def select(converter: Converter, given: Ints, steps: Sequence[Step], rng: np.random.Generator) -> Selection:
    """Cross-validation. A step is kept if a paired z-test favours it."""
    if not (folds := _folds(given, rng)):
        return Selection(pairs_alone, RECIPES[0])

    def rivals(pairs: Ints, held: Bools) -> Ints:
        return converter.rivals(pairs[~held], pairs[held])

    def scored(step: Step, held: Bools) -> list[Scores]:
        return converter.score(step(given[~held], given[held]), given[held], rivals(given, held), RECIPES)

    chosen: Step = pairs_alone
    recipe, scores = _best([scored(chosen, held) for held in folds])
    for step in steps:
        first = scored(step, folds[0])
        opening = _best([first])[1].merit
        if opening.mean() <= scores.merit[: len(opening)].mean():  # no gain on the first fold, so skip the rest
            continue
        rival_recipe, rival = _best([first, *(scored(step, held) for held in folds[1:])])
        gain = rival.merit - scores.merit
        if gain.mean() > SIGNIFICANT * gain.std() / np.sqrt(len(gain)):
            chosen, recipe, scores = step, rival_recipe, rival
    shuffled = np.column_stack([given[:, 0], rng.permutation(given[:, 1])])
    control = [converter.score(shuffled[~held], shuffled[held], rivals(shuffled, held), [recipe])[0] for held in folds]
    return Selection(chosen, recipe, scores, Scores.joined(control), len(rivals(given, folds[0])))


def _folds(given: Ints, rng: np.random.Generator) -> list[Bools]:
    """Which pairs each fold holds out. All of a source's pairs go together."""
    sources = rng.permutation(np.unique(given[:, 0]))
    if len(sources) < 2:
        return []
    parts = [part[:MOST_HELD_OUT] for part in np.array_split(sources, min(FOLDS, len(sources)))]
    return [np.isin(given[:, 0], part) for part in parts[: -(-ENOUGH_HELD_OUT // len(parts[0]))]]


def _best(by_fold: Sequence[Sequence[Scores]]) -> tuple[Recipe, Scores]:
    by_recipe = zip(RECIPES, map(Scores.joined, zip(*by_fold, strict=True)), strict=True)
    return max(by_recipe, key=lambda tried: tried[1].merit.mean())
