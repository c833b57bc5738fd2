"""Changes that follow a caused one so soon, and so regularly, that its action caused them too."""

import numpy as np

from kinemap.alignment.linking.counts import totals
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.losses import beyond_losses
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.durations import MINUTE
from kinemap.core.groups import latest
from kinemap.core.links import UNLINKED


def with_bursts(changes: Events, cause: Ints, confidence: Floats, gap: float) -> tuple[Ints, Floats]:
    """`confidence` is that of each cause, of there being none, or NaN if that is unknown.

    A step continues a burst if most of its changes that have no cause of their own come within `gap` seconds of the
    change before, and more of them have none than lost rows explain.
    """
    if changes.resolution > MINUTE:
        return cause, confidence
    step, is_known = changes.kind, ~np.isnan(confidence)
    is_left = (cause == UNLINKED) & is_known
    follows = is_left & (changes.wait <= gap)
    taken, left, following = (totals(step, marked, step.max() + 1) for marked in (is_known, is_left, follows))
    follows &= ((2 * following > left) & (beyond_losses(left, taken) > 0.5) & (left > 1))[step]
    first = latest(~follows)
    continues: Bools = follows & (cause[first] != UNLINKED)
    return np.where(continues, cause[first], cause), np.where(continues, confidence * confidence[first], confidence)
