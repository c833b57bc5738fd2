"""A model that was fitted to a short history is fitted again as the history grows, until it has had a full sample."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

import numpy as np

from kinemap.alignment.linking.learning import COARSE, FINE
from kinemap.alignment.linking.model import Trained
from kinemap.core.alignment import CONFIDENT
from kinemap.core.durations import HOUR
from kinemap.core.links import LinkedLog, Links

GROWTH = 1.25  # between two fits, so that all of them together cost five times the last
# Of the old model's confident links. One from few rows claims a few too many, and a fit by dates can lose far more.
# Tuned on TrainTicket and on BPI 2012 by dates.
LEAST_SHARE = 0.9
MOST_ROWS = 500_000  # of a history that is loaded only to be fitted again, which takes up to 1 GB


def full_sample(log: LinkedLog) -> int:
    """The most actions that a model of this log is fitted to."""
    return (COARSE if log.tick >= HOUR else FINE).sample


def need_all_rows(models: Sequence[Trained | None]) -> bool:
    """A word or a value may point to any case, and how rare it is depends on all of them."""
    return any(match.kind != "mapped" for one in models if one for match in one.model.matches)


def are_outgrown(models: Sequence[Trained | None], logs: Sequence[LinkedLog], actions: Sequence[int]) -> bool:
    """`actions` are each log's, in all of its history."""
    fitted = np.reshape([one.actions if one else 0 for one in models], (-1, len(actions))).max(axis=0)
    sizes = zip(fitted, actions, map(full_sample, logs), strict=True)
    return any(0 < then < full and now >= GROWTH * then for then, now, full in sizes)


def as_tried(models: Sequence[Trained | None], actions: Sequence[int]) -> list[Trained | None]:
    """Models that a new fit did not replace count as fitted to these logs, which must grow again before the next."""
    return [one and replace(one, actions=now) for one, now in zip(models, cycle(actions))]


def are_as_good(new: Links, old: Links) -> bool:
    """They link the same units, and nearly as many with confidence."""
    for ours, theirs in zip(new.logs, old.logs, strict=True):
        if theirs.basis and not (ours.basis and ours.has_cases == theirs.has_cases):
            return False
    sure = [np.count_nonzero(links.confidence >= CONFIDENT) for links in (new, old)]
    return bool(sure[0] >= LEAST_SHARE * sure[1])
