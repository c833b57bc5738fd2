"""Causes where the law log has no cases. An action takes the case of its change, so an idle one has none."""

import numpy as np

from kinemap.alignment.recovery.linking.cases.shortlist import Shortlist
from kinemap.alignment.recovery.linking.causes.bursts import with_bursts
from kinemap.alignment.recovery.linking.causes.events import Events
from kinemap.alignment.recovery.linking.causes.laws import FEWEST_FOR_A_SPREAD, LATE, POISSON_SPREAD
from kinemap.alignment.recovery.linking.causes.paired import blur_of
from kinemap.alignment.recovery.linking.clocks.origin import Timing
from kinemap.alignment.recovery.linking.counts import quartiles
from kinemap.alignment.recovery.linking.timelines import MINUTE, Timeline
from kinemap.core.groups import numbered
from kinemap.core.links import UNLINKED

UNSOUGHT = 0.5  # a change whose action was not found among all the others is as likely to have one as not


def join_streams(events: Events, changes: Timeline, actions: Timeline, shortlist: Shortlist, timing: Timing) -> None:
    """`shortlist` pairs changes with actions. A case with no linked action may be one that the law log lacks."""
    change, action = shortlist.state, shortlist.law
    lag = changes.time[change] - timing.on_state_clock(actions.time[action])
    blur = blur_of(timing.noise, max(changes.resolution, actions.resolution))
    linked = shortlist.merged[lag[shortlist.merged] >= -LATE - blur]
    # Some other case's action comes before any automatic change, but neither promptly nor at a steady lag.
    cells, cell = numbered(changes.token[change[linked]] * (actions.token.max() + 1) + actions.token[action[linked]])
    low, middle, high = quartiles(cell, lag[linked], len(cells))
    is_steady = (2 * (high - low) < POISSON_SPREAD * middle) & (np.bincount(cell) >= FEWEST_FOR_A_SPREAD)
    linked = linked[(is_steady | (middle <= MINUTE + blur))[cell]]

    cause = np.full(len(changes.token), UNLINKED)
    cause[change[linked]] = action[linked]
    confidence = np.full(len(cause), UNSOUGHT)
    confidence[change[linked]] = shortlist.confidence[linked]
    confidence[np.isnan(changes.time) | ~np.isin(changes.case, changes.case[change[linked]])] = np.nan

    own, first = actions.log_event[action[linked]], change[linked]
    events.action_case[own] = changes.log_case[changes.case[first]]
    events.action_after[own] = np.where(changes.opens[first], UNLINKED, changes.log_event[first - 1])
    events.action_confidence[own] = confidence[first]
    cause, confidence = with_bursts(changes, cause, confidence, MINUTE + changes.resolution)
    events.cause[changes.log_event] = np.where(cause == UNLINKED, UNLINKED, actions.log_event[cause])
    events.cause_confidence[changes.log_event] = confidence
