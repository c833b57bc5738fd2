"""Reduced-rank ridge regression from a moment's features to its future."""

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.groups import ranks
from kinemap.core.ordering import stable_order
from kinemap.core.parallel import in_parallel, kernel
from kinemap.moments.features import COMMON, Description, Encoder, situation
from kinemap.moments.histories import NONE, Histories, Moments
from kinemap.moments.survival import states_at

DIMENSIONS = 24
GROUPS = 48
GROUP_MOMENTS = 12_000  # more barely change a map of a few hundred features
CLASSES = COMMON + 2  # of a target: a common state or action, a rarer one, or none
# Tuned on Hospital Billing, BPI 2012 and ServiceNow.
RIDGE = 40.0
ACTION_WEIGHT = 0.25
BETWEEN_STATES = 0.1


def fit(
    log: Histories, description: Description, moments: Moments, horizons: Floats, rng: np.random.Generator
) -> Encoder:
    """A vector is the moment's expected future, on the main axes of those futures."""
    situations = situation(log, moments)
    counts = np.bincount(situations, minlength=2 * len(log.states))
    group = np.minimum(ranks(counts), GROUPS - 1)
    group = np.where(counts, group, group[np.arange(len(group)) ^ 1])  # with no moments, the state's other map
    member = group[situations]
    is_fitted = rng.random(len(member)) * np.bincount(member)[member] < GROUP_MOMENTS
    parts = [moments.take(is_fitted & (member == number)) for number in range(member.max() + 1)]
    fits = in_parallel(lambda part: _regress(log, description, part, horizons), parts)
    maps, means, spreads = map(np.array, zip(*fits, strict=True))
    share = np.sqrt(np.bincount(member))  # so that rare states keep some of the axes
    share /= share.sum()
    centre = share @ means
    # Searches stay within a state, so the axes go first to what differs there.
    spread = np.tensordot(share, spreads, 1) + BETWEEN_STATES * (share * (means - centre).T) @ (means - centre)
    axes = np.linalg.eigh(spread)[1][:, : -DIMENSIONS - 1 : -1]
    maps[:, 0] -= centre
    return Encoder(description, np.minimum(group, len(maps) - 1), (maps @ axes).astype(np.float32))


def _regress(
    log: Histories, description: Description, moments: Moments, horizons: Floats
) -> tuple[Floats, Floats, Floats]:
    """Features × targets, and the mean and covariance of the fitted targets.

    Each horizon is fitted on the moments that were followed for that long. They are nested, so one pass serves all.
    """
    follow_up = log.follow_up(moments)
    order = stable_order(len(horizons) - horizons.searchsorted(follow_up, "right"))
    moments, follow_up = moments.take(order), follow_up[order]
    index, amount = description.of(log, moments)
    targets = _targets(log, description, moments, horizons)
    size, middle = description.size, len(horizons) // 2
    gram, cross = np.zeros((size, size)), np.zeros((size, targets.shape[1] * CLASSES))
    # A case's moments share its future, so the penalty is in units of cases.
    penalty = RIDGE * len(order) / np.count_nonzero(np.bincount(log.case[moments.row]))
    weights, done = np.zeros_like(cross), 0
    for block in reversed(range(len(horizons))):
        followed = int((follow_up >= horizons[block]).sum())
        _accumulate(index[done:followed], amount[done:followed], targets[done:followed], gram, cross)
        if not (done := followed):
            continue
        blocks = [block, len(horizons)] if block == middle else [block]
        columns = (np.array(blocks)[:, None] * CLASSES + np.arange(CLASSES)).ravel()
        used = np.flatnonzero(gram.diagonal())
        penalised = gram[np.ix_(used, used)] + np.diag(penalty * (used > 0))
        weights[np.ix_(used, columns)] = np.linalg.solve(penalised, cross[np.ix_(used, columns)])
    weights[:, -CLASSES:] *= ACTION_WEIGHT
    _accumulate(index[done:], amount[done:], targets[done:], gram, cross)
    used = np.flatnonzero(gram.diagonal())
    fitted = gram[np.ix_(used, used)] @ weights[used] / gram[0, 0]  # by feature; the constant's row is the mean
    return weights, fitted[0], weights[used].T @ fitted - np.outer(fitted[0], fitted[0])


def _targets(log: Histories, description: Description, moments: Moments, horizons: Floats) -> Ints:
    """The class of each moment's state at each horizon, and of its next action by the middle one."""
    states = description.state_rank[states_at(log, moments, horizons)].T
    row = log.next_action[moments.row]
    acted = (row != NONE) & (log.time[row] <= moments.time + horizons[len(horizons) // 2])
    action = np.where(acted, np.append(description.law_rank, 0)[log.law[row]], COMMON + 1)
    return np.column_stack([kind + block * CLASSES for block, kind in enumerate([*states, action])])


@kernel
def _accumulate(index: Ints, amount: Floats, targets: Ints, gram: Floats, cross: Floats) -> None:
    for i in range(len(index)):
        active = index.shape[1]
        while not amount[i, active - 1]:
            active -= 1
        for a in range(active):
            feature, scale = index[i, a], amount[i, a]
            for b in range(active):
                gram[feature, index[i, b]] += scale * amount[i, b]
            for target in targets[i]:
                cross[feature, target] += scale
