"""Decides whether the logs share cases, and what shows which is which."""

from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from kinemap.alignment.recovery.linking.cases import ids
from kinemap.alignment.recovery.linking.cases.controls import FEWEST_WINNERS, Contest
from kinemap.alignment.recovery.linking.cases.shortlist import Shortlist, shortlisted
from kinemap.alignment.recovery.linking.cases.trial import Trial
from kinemap.alignment.recovery.linking.cases.untimed import weigh_namesakes
from kinemap.alignment.recovery.linking.clocks.offsets import REACH
from kinemap.alignment.recovery.linking.clocks.origin import Timing
from kinemap.alignment.recovery.linking.logs import Logs
from kinemap.alignment.recovery.linking.reasons import Reasons
from kinemap.alignment.recovery.linking.timelines import Timeline
from kinemap.core.arrays import Ints
from kinemap.core.links import UNLINKED, Basis
from kinemap.core.parallel import together
from kinemap.core.progress import Progress, portion


@dataclass(frozen=True, eq=False)
class Sharing:
    basis: Basis
    logs: Logs  # without their times, if those were of no use
    shortlist: Shortlist  # of events, if the basis is `events`
    timing: Timing | None = None
    reasons: Reasons | None = None
    contest: Contest | None = None
    is_shown: bool = True  # or else the ids were taken on the user's word
    better_timing: Timing | None = None  # than that of the offset which the user gave


def sharing_of(
    logs: Logs, namesake: Ints, offset: float | None, insist: bool, rng: np.random.Generator, progress: Progress
) -> Sharing | None:
    """`namesake` is by state case. With `insist`, ids that are too few to test are trusted."""
    states, laws, nobody = logs.states, logs.laws, np.full(len(namesake), UNLINKED)
    named = np.count_nonzero(namesake != UNLINKED)
    by_ids = is_untested = False
    if named and logs.state_log.cases and logs.law_log.cases:
        by_ids = ids.go_together(states, laws, namesake, logs.state_log.cases)
        is_untested = not by_ids and not ids.can_be_tested(states, laws, namesake)
        by_ids = by_ids or (is_untested and ids.are_no_accident(logs.state_log.cases, logs.law_log.cases))

    if logs.has_times and (by_ids or _spans_meet(states, laws, offset)):
        by_event = not by_ids and _lack_cases(logs)
        trial = Trial.of(states, laws, namesake if by_ids else nobody, by_event, offset, rng, portion(progress, 0, 0.6))
        if not by_ids and not by_event and (trial.agrees_with(namesake) or (insist and is_untested)):
            trial = trial.with_namesakes(namesake)
            by_ids = trial.agrees_with(namesake)
        if trial.fit.evidence < -1 and not by_ids and not insist:
            return None
        progress(0.6, "trying controls")
        # Where most of the sample found a partner the controls seldom object, so the rest need not wait for them.
        compared = cache(partial(trial.all_pairs, portion(progress, 0.7, 1)))
        contest, _ = together(partial(trial.contest, rng), lambda: trial.fit.overlap.found > 1 / 2 and compared())
        # Shared ids need no help from the times, but those must bear them out to be of use in finding causes.
        if contest.proof or (by_ids and trial.fit.evidence > np.count_nonzero(namesake[trial.sample] >= 0) / 2):
            pairs, details = compared()
            shortlist = trial.shortlist(pairs, contest)
            if by_event and len(states) == len(laws) == 1:
                return Sharing("times", logs, Shortlist.certain(np.zeros(1, np.int64)), trial.timing, None, contest)
            basis: Basis = "events" if by_event else "ids and times" if by_ids else "times"
            return Sharing(basis, logs, shortlist, trial.timing, Reasons.of(logs, trial, shortlist, details), contest)
    if by_ids or (insist and is_untested):
        return _by_ids_alone(logs.untimed(), namesake, by_ids, rng)
    return None


def _spans_meet(states: Timeline, laws: Timeline, offset: float | None) -> bool:
    first, last = np.array(laws.span) - (offset or 0)
    return bool(first <= states.span[1] + REACH and last >= states.span[0] - REACH)


def _lack_cases(logs: Logs) -> bool:
    """Too few for cases to be told apart, or the law log is one stream cut at its pauses while the cases overlap."""
    if min(len(logs.states), len(logs.laws)) < FEWEST_WINNERS:
        return True
    return logs.law_log.cases is None and _follow_each_other(logs.laws) and not _follow_each_other(logs.states)


def _follow_each_other(cases: Timeline) -> bool:
    return not np.any(np.diff(cases.time) < 0)


def _by_ids_alone(logs: Logs, namesake: Ints, is_shown: bool, rng: np.random.Generator) -> Sharing:
    state = np.flatnonzero(namesake != UNLINKED)
    state = state[np.bincount(namesake[state])[namesake[state]] == 1]
    by_events, by_id = weigh_namesakes(logs.paired(state, namesake[state], None), rng)
    probability = 1 / (1 + np.exp(-by_events - by_id))
    shortlist = shortlisted(state, namesake[state], probability, np.full(len(state), by_id), by_events, len(namesake))
    return Sharing("ids", logs, shortlist, is_shown=is_shown)
