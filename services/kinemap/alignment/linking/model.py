"""What `fit` learns and `apply` uses. It is keyed by names, so it applies to other files of the same systems."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from kinemap.alignment.linking.clock import Clock
from kinemap.alignment.linking.comparisons.columns import Match
from kinemap.alignment.linking.comparisons.times import Lags
from kinemap.alignment.linking.relation import Relation
from kinemap.core.arrays import Floats
from kinemap.core.links import KnownLink, ValueTable

SIZES = 4  # of units: with one law, two, three or more


@dataclass(frozen=True, eq=False)
class Timing:
    clock: Clock  # puts the sharpest lag at 0, where the bins are finest
    lags: Lags


@dataclass(frozen=True, eq=False)
class LinkModel:
    """For the state log and one action log."""

    relation: Relation
    timing: Timing | None = None
    matches: Sequence[Match] = ()
    bias: Floats = field(default_factory=lambda: np.zeros(SIZES))  # added to the weight of times, by a unit's size
    # The share of assigned pairs that only look alike, as the controls show it: by weight, and linear in between.
    weights: Floats = field(default_factory=lambda: np.zeros(1))
    look_alikes: Floats = field(default_factory=lambda: np.zeros(1))


@dataclass(frozen=True, eq=False)
class Trained:
    """A model that passed its test, with what causes need besides."""

    model: LinkModel
    test: Sequence[Any]  # the fields of its `calibrate.Test`
    actions: int  # in the log that it was fitted to
    lag: float = 0.0  # the seconds from its clock to the true one
    noise: float = 0.0  # as in `Origin`

    @property
    def clock(self) -> Clock | None:
        return self.model.timing.clock if self.model.timing else None

    def with_clock(self, clock: Clock | None) -> "Trained":
        timing = self.model.timing
        return replace(
            self, model=replace(self.model, timing=replace(timing, clock=clock) if timing and clock else None)
        )


class Learned(NamedTuple):
    """What an alignment stores besides its links."""

    # For each action log with the state log, and then for each with the other logs' actions too. None where unused.
    models: Sequence[Trained | None]
    values: ValueTable
    known: Sequence[KnownLink]  # with names that later cases cannot make ambiguous


class Earlier(NamedTuple):
    """What an update keeps of the run before."""

    known: Sequence[KnownLink] = ()  # some may be about cases that are not given
    models: Sequence[Trained | None] = ()  # as in Learned. Without any, they are fitted
    until: Sequence[float] = ()  # by action log: the time on the state log's clock up to which its own is known
    span: tuple[float, float] | None = None  # of all actions on that clock, if only some are given
