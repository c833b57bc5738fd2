"""The choices that the paper leaves open, and its variants."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class PaperSettings:
    state_order: Literal["appearance", "frequency"] = "appearance"  # which state meets which law in equation 7
    norm: Literal["l2", "l1"] = "l2"  # the paper says "Euclidean L1"
    ties: Literal["mean", "best", "worst"] = "mean"  # the place of a law that ties with others
    remove_outliers: bool = False
    translate: bool = False
    adversarial: bool = False
