"""Tells what a system does from what lost rows make it seem to do."""

from math import lgamma

import numpy as np

from kinemap.core.arrays import Floats

LEAST_LOST, MOST_LOST = 0.01, 0.9  # wrong links and ties leave some events alone even where no row is lost


def loss_rate(alone: Floats, events: Floats) -> float:
    """The share of events that are `alone`, with no row in the other log, in the kinds like the typical one."""
    rate = alone / np.maximum(events, 1)
    order = np.argsort(rate)
    weight = np.cumsum(np.where(rate < MOST_LOST, events, 0)[order])
    typical = rate[order[np.searchsorted(weight, weight[-1] / 2)]] if weight[-1] else 0.0
    # The median alone is too low where most kinds have few events.
    are_alike = (rate < MOST_LOST) & (_above(max(typical, LEAST_LOST), alone, events, np.count_nonzero(events)) < 0.5)
    return float(alone[are_alike].sum() / max(events[are_alike].sum(), 1))


def beyond_losses(alone: Floats, events: Floats) -> Floats:
    """For each kind of event: the probability that those `alone` are not just lost rows.

    Rows are lost at one rate. The odds before the counts are those of one kind against all the others.
    """
    return _above(max(loss_rate(alone, events), LEAST_LOST), alone, events, np.count_nonzero(events))


def beyond_gaps(count: Floats, exposed: Floats, lost: float) -> Floats:
    """For each row of a dictionary: the probability that it is not made of events whose state was misread.

    `exposed` counts the events that it would gain if the change before each were lost.
    """
    return np.where(exposed > 0, _above(lost, count, count + exposed, 1), 1)


def _above(lost: float, alone: Floats, events: Floats, odds_against: int | np.intp) -> Floats:
    """The probability of a rate above `lost`, against which any rate is as likely as any other."""
    log_gamma, matched = np.vectorize(lgamma), events - alone
    any_rate = log_gamma(alone + 1) + log_gamma(matched + 1) - log_gamma(events + 2)
    log_odds = any_rate - alone * np.log(lost) - matched * np.log1p(-lost)
    probability: Floats = 1 / (1 + odds_against * np.exp(-log_odds.clip(-50, 50)))
    return np.where(alone > lost * events, probability, 0)
