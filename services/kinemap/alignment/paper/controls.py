"""The paper's scores beside their controls: no alignment at all, and a map fitted on the true pairs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kinemap.alignment.paper.aligner import PaperFit
from kinemap.alignment.paper.scores import Places, Regularities, Triangles, chance, places, recovery, regularities
from kinemap.alignment.paper.settings import PaperSettings
from kinemap.alignment.spaces.common_space import MapSettings, fit_map
from kinemap.alignment.spaces.maps import procrustes
from kinemap.core.arrays import Floats, unit_rows


class Scored(NamedTuple):
    name: str  # snake_case, and stable: programs read it
    places: Places
    regularities: Regularities | None = None
    recovery: float | None = None

    def figures(self) -> dict[str, float]:
        """Every percentage that applies, by name."""
        figures = self.places._asdict() | (self.regularities._asdict() if self.regularities else {})
        return figures if self.recovery is None else figures | {"recovery": self.recovery}


class Scorer:
    """Scores several embeddings of the same laws on one sample of them."""

    def __init__(self, states: Floats, triangles: Triangles, settings: PaperSettings, rng: np.random.Generator) -> None:
        self.states = unit_rows(states.astype(np.float64))
        self.triangles = triangles
        self.settings = settings
        self.sample = triangles.sample(rng)

    def places(self, laws: Floats, candidates: Floats) -> Places:
        return places(self.states, laws, candidates, self.triangles.take(self.sample), self.settings)

    def score(self, name: str, laws: Floats) -> Scored:
        placed = self.states, laws, self.triangles, self.sample, self.settings
        return Scored(name, self.places(laws, laws), regularities(*placed), recovery(*placed))


def score_paper(
    states: Floats, laws: Floats, triangles: Triangles, fit: PaperFit, settings: PaperSettings, rng: np.random.Generator
) -> Iterator[Scored]:
    """The score of `fit` on trained vectors, then each control's; nothing if no triangle is left to score.

    Removed outliers are neither scored nor candidates.
    """
    kept = fit.kept_laws[triangles.law] & fit.kept_states[triangles.source] & fit.kept_states[triangles.target]
    if not kept.any():
        return
    left = triangles.take(kept)
    renumbered = Triangles((np.cumsum(fit.kept_laws) - 1)[left.law], left.source, left.target)
    scorer = Scorer(states, renumbered, settings, rng)
    laws = unit_rows(laws[fit.kept_laws].astype(np.float64))
    mapped = fit.law_map(laws).astype(np.float64)
    yield scorer.score("paper", mapped)
    yield scorer.score("laws_shuffled", rng.permutation(mapped))
    yield Scored("candidates_shuffled", scorer.places(mapped, rng.permutation(mapped)))
    rotated = laws @ procrustes(np.eye(laws.shape[1]), rng.normal(size=fit.law_map.matrix.shape))
    yield scorer.score("random_rotation", rotated)
    yield scorer.score("random_rotation_centred", _matched_to(scorer.states[fit.kept_states], rotated))
    yield Scored("chance", chance(len(laws)))
    middles = (scorer.states[left.source] + scorer.states[left.target]) / 2
    matrix, offset = fit_map(laws[renumbered.law], middles, np.ones(len(middles)), MapSettings())
    yield scorer.score("affine_on_pairs", laws @ matrix + offset)


def _matched_to(states: Floats, laws: Floats) -> Floats:
    """The laws scaled and moved to the states' spread and centroid: the control that ends the paper's section 4."""
    about_centroid = laws - laws.mean(axis=0)
    scale = np.sqrt(states.var(axis=0).sum() / max(float(laws.var(axis=0).sum()), 1e-12))
    matched: Floats = about_centroid * scale + states.mean(axis=0)
    return matched
