"""The paper's map (equations 7 to 11) and its variants. No label is used."""

from dataclasses import dataclass

import numpy as np

from kinemap.alignment.paper.adversarial import train_against_discriminator
from kinemap.alignment.paper.settings import PaperSettings
from kinemap.alignment.spaces.maps import VectorMap, procrustes
from kinemap.core.arrays import Bools, Floats, unit_rows
from kinemap.core.errors import InvalidInput

OUTLIER_DEVIATIONS = 2.5  # the usual cut for a median-based rule
DEVIATIONS_PER_MAD = 1.4826  # for normal data


@dataclass(frozen=True, eq=False)
class PaperFit:
    law_map: VectorMap
    kept_states: Bools  # false for a removed outlier
    kept_laws: Bools


def fit_paper(states: Floats, laws: Floats, settings: PaperSettings, rng: np.random.Generator) -> PaperFit:
    """Pairs the n states (n × d) row by row with the first n laws (m × d, most frequent first), and rotates the laws.

    The rotation is fitted on the vectors as trained. Variants then move the laws' directions, which is all that the
    paper's scores see.
    """
    if states.shape[1] != laws.shape[1]:
        raise InvalidInput(
            f"method `paper` rotates one space onto the other, but states have {states.shape[1]} dimensions and laws "
            f"{laws.shape[1]}; train both alike, or use the default method"
        )
    states, laws = states.astype(np.float64), laws.astype(np.float64)
    kept_states, kept_laws = (
        inliers(vectors) if settings.remove_outliers else np.ones(len(vectors), bool) for vectors in (states, laws)
    )
    states, laws = states[kept_states], laws[kept_laws]
    paired = min(len(states), len(laws))
    matrix = procrustes(laws[:paired], states[:paired])
    states, laws = unit_rows(states), unit_rows(laws)
    offset = states.mean(axis=0) - laws.mean(axis=0) @ matrix if settings.translate else np.zeros(len(matrix))
    if settings.adversarial:
        matrix, offset = train_against_discriminator(states, laws, matrix, offset, rng)
    return PaperFit(VectorMap(np.zeros(len(matrix)), matrix, offset), kept_states, kept_laws)


def inliers(vectors: Floats) -> Bools:
    """The rows whose distance from the median row passes Hampel's MAD rule. The paper picks outliers by eye."""
    distances = np.linalg.norm(vectors - np.median(vectors, axis=0), axis=1)
    usual = np.median(distances)
    deviation = DEVIATIONS_PER_MAD * np.median(np.abs(distances - usual))
    kept: Bools = distances <= usual + OUTLIER_DEVIATIONS * deviation
    return kept
