"""First guesses at the clock's offset: peaks among the differences between the two logs' times."""

from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.linking.clocks.clock import SURE
from kinemap.alignment.recovery.linking.timelines import DAY, HOUR
from kinemap.core.arrays import Floats, Ints
from kinemap.core.ordering import distinct
from kinemap.core.parallel import kernel

REACH = DAY + 2 * HOUR  # with room for summer time and drift
DIFFERENCES = 20_000_000
FEWEST_CHANGES = 256
PEAKS = 3
NORMAL_MAD = 0.6745
FLANK = 4  # widths on either side of a peak, which give the level without it


class Peak(NamedTuple):
    ahead: float
    width: float


def peaks(changes: Floats, actions: Floats, tick: float, rng: np.random.Generator) -> list[Peak]:
    """The clearest first. A time counts once however many events have it, so a batch weighs no more than one event."""
    step = max(tick, 1.0)
    half = int(REACH / step)
    changes = distinct(rng.choice(changes, min(len(changes), DIFFERENCES // FEWEST_CHANGES), replace=False))
    changes, actions = rng.permutation(changes), distinct(actions)
    total = np.r_[0, np.cumsum(_histogram(changes, actions, step, half))]

    found = []
    width = 1
    while width * step <= 4 * HOUR and (2 * FLANK + 1) * width < len(total):
        start = np.arange(0, len(total) - width, max(width // 2, 1))
        left, right = np.maximum(start - FLANK * width, 0), np.minimum(start + (FLANK + 1) * width, len(total) - 1)
        inside = total[start + width] - total[start]
        level = (total[right] - total[left] - inside + 1) * width / (right - left - width)
        surprise = 2 * (np.sqrt(inside + 3 / 8) - np.sqrt(level + 3 / 8))  # Anscombe's z for a Poisson count
        surprise /= max(np.median(np.abs(surprise)) / NORMAL_MAD, 1)  # daily rhythms make wide bins vary more
        for best in np.argsort(-surprise)[: 4 * PEAKS]:
            found.append((surprise[best], Peak((start[best] + (width - 1) / 2 - half) * step, width * step)))
        width *= 4

    clearest: list[Peak] = []
    for surprise, peak in sorted(found, reverse=True):
        if surprise > SURE and not any(_covers(other, peak) for other in clearest):
            clearest.append(peak)
    return clearest[:PEAKS]


def _covers(clearer: Peak, peak: Peak) -> bool:
    """A far sharper peak within a broad one is a guess of its own."""
    is_near = abs(peak.ahead - clearer.ahead) <= FLANK * max(peak.width, clearer.width)
    return is_near and clearer.width <= 4 * peak.width


@kernel
def _histogram(changes: Floats, actions: Floats, step: float, half: int) -> Ints:
    """Takes changes until there are DIFFERENCES."""
    counts, differences = np.zeros(2 * half + 1, np.int64), 0
    for number, time in enumerate(changes):
        low, high = np.searchsorted(actions, time - half * step), np.searchsorted(actions, time + half * step)
        differences += high - low
        if differences >= DIFFERENCES and number >= FEWEST_CHANGES:
            break
        for action in range(low, high):
            counts[int((actions[action] - time) / step + half + 0.5)] += 1
    return counts
