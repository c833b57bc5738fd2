"""First guesses at the clock's offset: peaks of the cross-correlation of the two logs' times."""

from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.events import Events
from kinemap.core.arrays import Floats, Ints
from kinemap.core.durations import DAY, HOUR
from kinemap.core.groups import ranges

REACH = DAY + 2 * HOUR  # with room for summer time and drift
FAR_REACH, NEAR_REACH = 8 * REACH, REACH / 250  # each is searched in as many steps
DIFFERENCES = 2_000_000  # more are counted only to have FEWEST_TIMES
FEWEST_TIMES = 256
PEAKS = 3
SURE = 5.0  # standard errors, as 200,000 offsets are tried at several widths
NORMAL_MAD = 0.6745
WIDTHS = 10  # each four times the last: from a second to three days
EVENTS_A_SIDE = 32  # of a pair, whose lags are looked at
FLANK = 4  # widths on either side of a peak, which give the level without it


class Peak(NamedTuple):
    ahead: float
    width: float


def peaks(changes: Floats, actions: Floats, tick: float, rng: np.random.Generator, reach: float = REACH) -> list[Peak]:
    """The clearest first. A time counts once however many events have it, so a batch weighs no more than one event."""
    step = max(tick, reach / REACH)
    half = int(reach / step)
    changes, actions = rng.choice(changes, min(len(changes), DIFFERENCES // 64), replace=False), np.sort(actions)
    changes, actions = rng.permutation(np.unique(changes)), actions[np.diff(actions, prepend=-np.inf) > 0]
    return _clearest(np.r_[0, np.cumsum(_correlation(changes / step, actions / step, half))], step, half)


def lags_between(changes: Events, case: Ints, actions: Events, unit: Ints) -> tuple[Ints, Floats]:
    """Of each action from each change, in these pairs; after the pair of each."""
    sizes = changes.lengths[case].clip(max=EVENTS_A_SIDE)
    change, pair = ranges(changes.offsets[case], sizes), np.repeat(np.arange(len(unit)), sizes)
    sizes = actions.lengths[unit[pair]].clip(max=EVENTS_A_SIDE)
    acted = actions.time[ranges(actions.offsets[unit[pair]], sizes)]
    return pair.repeat(sizes), acted - changes.time[change].repeat(sizes)


def peak_among(differences: Floats, tick: float) -> Peak:
    """The clearest peak among the differences between the times of likely pairs, at any distance."""
    ordered, found = np.sort(differences), []
    for width in max(tick, 1.0) * 4.0 ** np.arange(WIDTHS):
        inside = np.searchsorted(ordered, ordered + width) - np.arange(len(ordered))
        start = inside.argmax()
        left, right = np.searchsorted(ordered, ordered[start] + width * np.array([-FLANK, FLANK + 1]))
        surprise = _surprise(inside[start], (right - left - inside[start] + 1) / (2 * FLANK))
        found.append((surprise, Peak(float(ordered[start + inside[start] // 2]), width)))
    # The sharpest that is sure, as a broad one also holds each case's other events.
    return next((peak for surprise, peak in found if surprise > 2 * SURE), max(found)[1])


def _surprise(count: Ints, level: Floats) -> Floats:
    """Anscombe's z for a Poisson count."""
    return np.asarray(2 * (np.sqrt(count + 3 / 8) - np.sqrt(level + 3 / 8)))


def _correlation(changes: Floats, actions: Floats, half: int) -> Ints:
    low, high = np.searchsorted(actions, changes - half), np.searchsorted(actions, changes + half)
    work, counts = np.cumsum(high - low), np.zeros(2 * half + 1, np.int64)
    enough = max(
        int(np.searchsorted(work, DIFFERENCES)), min(FEWEST_TIMES, int(np.searchsorted(work, 16 * DIFFERENCES))), 1
    )
    for some in np.array_split(np.arange(len(changes))[:enough], work[:enough][-1] // DIFFERENCES + 1):
        sizes = (high - low)[some]
        differences = actions[ranges(low[some], sizes)] - np.repeat(changes[some] - half - 0.5, sizes)
        counts += np.bincount(differences.astype(np.int64), minlength=len(counts))
    return counts


def _clearest(total: Ints, step: float, half: int) -> list[Peak]:
    found = []
    width = 1
    while width * step <= 4 * HOUR and (2 * FLANK + 1) * width < len(total):
        start = np.arange(0, len(total) - width, max(width // 2, 1))
        left, right = np.maximum(start - FLANK * width, 0), np.minimum(start + (FLANK + 1) * width, len(total) - 1)
        inside = total[start + width] - total[start]
        level = (total[right] - total[left] - inside + 1) * width / (right - left - width)
        surprise = _surprise(inside, level)
        surprise /= max(np.median(np.abs(surprise)) / NORMAL_MAD, 1)  # daily rhythms make wide bins vary more
        sure = np.flatnonzero(surprise > SURE)
        for best in sure[np.argsort(-surprise[sure], kind="stable")[: 4 * PEAKS]]:
            found.append((surprise[best], Peak((start[best] + (width - 1) / 2 - half) * step, width * step)))
        width *= 4

    clearest: list[Peak] = []
    for _, peak in sorted(found, reverse=True):
        if not any(_covers(other, peak) for other in clearest):
            clearest.append(peak)
    return clearest[:PEAKS]


def _covers(clearer: Peak, peak: Peak) -> bool:
    """A far sharper peak within a broad one is a guess of its own."""
    is_near = abs(peak.ahead - clearer.ahead) <= FLANK * max(peak.width, clearer.width)
    return is_near and clearer.width <= 4 * peak.width
