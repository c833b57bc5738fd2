"""Checks a rule on all cases at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.errors import InvalidInput, NotFound, WrongState
from kinemap.core.parallel import in_parallel, together
from kinemap.reasoning.audit.events import Evidence, Occurrences, position
from kinemap.reasoning.audit.rules import Rule
from kinemap.traces.cuts import is_cut
from kinemap.traces.traces import NONE

STATUSES = "broken", "pending", "unknown"
BROKEN, PENDING, UNKNOWN = range(3)


class Faults(NamedTuple):
    """The occurrences of a rule's subject at which it does not hold."""

    row: Ints
    confidence: Floats  # that the fault is real, or NaN if the logs cannot tell
    is_pending: np.ndarray | bool = False
    partner: Ints | int = NONE  # the row of the other event, where that is at fault too


@dataclass(frozen=True, eq=False)
class Findings:
    """One for each case in which the rule does not hold: the broken first, and of those the surest."""

    rule: Rule
    cases: int  # those that have the rule's subject, or may have
    case: Ints
    status: Ints
    confidence: Floats
    time: Floats
    row: Ints  # the event at fault, or NONE if it may be one that the logs lack
    partner: Ints
    faults: Ints  # how many of the case's events have this status

    @property
    def counts(self) -> list[int]:
        """By status."""
        return list(map(int, np.bincount(self.status, minlength=len(STATUSES))))


def check_all(evidence: Evidence, rules: Sequence[Rule]) -> list[Findings]:
    """On threads. Which cases have ended is slow to find, so that starts at once if a rule may ask for it."""
    may_ask = any(rule.kind == "then" and rule.within is None for rule in rules)
    checks = partial(in_parallel, partial(check, evidence), rules)
    return together(checks, lambda: evidence.has_last_state)[0] if may_ask else checks()


def check(evidence: Evidence, rule: Rule) -> Findings:
    try:
        return _check(evidence, rule)
    except (InvalidInput, NotFound, WrongState) as refusal:
        raise type(refusal)(f"{rule.source}: {refusal}") from None


def _check(evidence: Evidence, rule: Rule) -> Findings:
    traces, subject = evidence.traces, evidence.find(rule.subject)
    other = evidence.find(rule.other) if rule.other else subject
    rows, sure = _selected(evidence, rule, subject.rows)
    if subject.is_action and not other.is_action:  # an unlinked law case has no states to speak of
        has_states = traces.has_states[traces.case[rows]]
        rows, sure = rows[has_states], sure[has_states]
    sure = np.minimum(sure, evidence.presence(subject, rows))
    subject = Occurrences(rows, subject.is_action, subject.needs_link)
    match rule.kind:
        case "only after":
            faults = _only_after(evidence, subject, other)
        case "then":
            faults = _then(evidence, subject, other, rule.within)
        case "at most":
            faults = _at_most(evidence, rows, sure, rule.most)
        case "never automatic":
            faults = _automatic(evidence, subject)
        case "differ":
            faults = _alike(evidence, subject, other, rule.column or "")
    confidence = np.minimum(faults.confidence, sure[np.searchsorted(rows, faults.row)])
    status = np.where(confidence > 0.5, np.where(faults.is_pending, PENDING, BROKEN), UNKNOWN)  # more likely than not
    columns = faults.row, np.broadcast_to(faults.partner, len(status)), evidence.times(subject, faults.row)
    found = [traces.case[faults.row], status, confidence, *columns]

    # Where a case's actions are unknown, it may have the subject unseen.
    unseen = _selected(evidence, rule, evidence.without_actions)[0] if subject.needs_link else rows[:0]
    blind = np.unique(traces.case[unseen])
    blanks = blind, *(np.full(len(blind), blank) for blank in (UNKNOWN, np.nan, NONE, NONE, np.nan))
    cases = np.count_nonzero(traces.marked(np.r_[rows, unseen]))
    return _by_case(rule, int(cases), *map(np.concatenate, zip(found, blanks, strict=True)))


def _by_case(
    rule: Rule, cases: int, case: Ints, status: Ints, confidence: Floats, row: Ints, partner: Ints, time: Floats
) -> Findings:
    """Keeps each case's worst fault; of those its surest, and then its first."""
    order = np.lexsort([np.where(row == NONE, np.inf, row), -confidence, status, case])
    starts = np.diff(case[order], prepend=NONE) != 0
    worst, owner = order[starts], np.cumsum(starts) - 1
    faults = np.bincount(owner[(status[order] == status[worst][owner]) & (row[order] != NONE)], minlength=len(worst))
    ranked = np.lexsort([-confidence[worst], status[worst]])
    kept = worst[ranked]
    return Findings(
        rule, cases, case[kept], status[kept], confidence[kept], time[kept], row[kept], partner[kept], faults[ranked]
    )


def _selected(evidence: Evidence, rule: Rule, rows: Ints) -> tuple[Ints, Floats]:
    """The rows that the rule's `where` keeps, and the probability that the value is their case's; NaN if unlinked."""
    if rule.where is None:
        return rows, np.ones(len(rows))
    traces, (name, value) = evidence.traces, rule.where
    column = traces.columns[name]
    codes, origin = traces.values_at(name, rows)
    kept = codes == position(f"{name} with the value", value, column.values.to_pylist())
    if not column.is_of_actions:
        return rows[kept], np.ones(np.count_nonzero(kept))
    is_unseen = (codes == NONE) & traces.marked(evidence.without_actions)[traces.case[rows]]
    sure = np.where(is_unseen, np.nan, np.nan_to_num(traces.link_confidence[origin], nan=1))
    return rows[kept | is_unseen], sure[kept | is_unseen]


def _only_after(evidence: Evidence, subject: Occurrences, other: Occurrences) -> Faults:
    traces = evidence.traces
    earliest = np.full(len(traces), np.iinfo(np.int64).max)
    np.minimum.at(earliest, traces.case[other.rows], other.places)
    rows = subject.rows[earliest[traces.case[subject.rows]] >= subject.places]
    first = traces.offsets[traces.case[rows]]
    if not len(rows):
        return Faults(rows, np.zeros(0))
    earlier = evidence.began_earlier[traces.case[rows]]
    # An action may be logged just before the first change, so its place is judged by that change too.
    last = np.maximum(rows, traces.in_force(traces.is_change, rows)) if subject.needs_link else rows
    is_unseen = is_cut(earlier)
    if not other.is_action:  # beyond an end of the state log
        start, end = traces.period
        is_unseen |= (traces.time[rows] < start) | (traces.time[rows] > end) & (traces.target[rows] == NONE)
    return Faults(rows, np.where(is_unseen, np.nan, evidence.absence(other, first, last) * (1 - earlier)))


def _then(evidence: Evidence, subject: Occurrences, other: Occurrences, within: float | None) -> Faults:
    traces, rows, end = evidence.traces, subject.rows, evidence.end(other)
    if within is not None and np.isnan(end):
        raise WrongState("the logs have no times; leave out `within`")
    following = np.r_[other.rows, len(traces.case)][np.searchsorted(other.places, subject.places, "right")]
    last = traces.offsets[traces.case[rows] + 1] - 1
    is_met, last = following <= last, np.minimum(following, last)
    failed = ~is_met
    if within is not None:
        failed |= ~((evidence.times(other, last) - evidence.times(subject, rows)).round(6) <= within)
    rows, last, is_met = rows[failed], last[failed], is_met[failed]
    began = evidence.times(subject, rows)
    confidence = evidence.absence(other, rows, last)
    if not other.is_action:
        confidence[began < traces.period[0]] = np.nan
    if within is not None:
        waited = np.where(is_met, evidence.times(other, last), end) - began
        confidence[np.isnan(waited)] = np.nan
        is_pending = waited <= within
    else:
        is_pending = ~evidence.has_ended(other)[traces.case[rows]] if len(rows) else is_met
    return Faults(rows, confidence, is_pending, np.where(is_met, last, NONE))


def _at_most(evidence: Evidence, rows: Ints, sure: Floats, most: int) -> Faults:
    """The events in excess are the least sure, and then the latest."""
    case = evidence.traces.case[rows]
    excess = np.lexsort([-sure, case])[np.arange(len(rows)) - np.searchsorted(case, case) >= most]
    return Faults(rows[excess], np.ones(len(excess)))


def _automatic(evidence: Evidence, subject: Occurrences) -> Faults:
    if subject.is_action:
        raise InvalidInput("only a change can be automatic; name a state or a transition")
    rows = subject.rows[evidence.traces.law[subject.rows] == NONE]
    return Faults(rows, evidence.traces.confidence[rows])


def _alike(evidence: Evidence, subject: Occurrences, other: Occurrences, name: str) -> Faults:
    traces, rows = evidence.traces, subject.rows
    column = traces.columns[name]

    def sureness(event: Occurrences, rows: Ints) -> Floats:
        is_through_cause = column.is_of_actions and not event.is_action
        return traces.confidence[rows] if is_through_cause else evidence.presence(event, rows)

    def keys(rows: Ints) -> Ints:
        return np.asarray(traces.case[rows] * (len(column.values) + 1) + column.codes[rows] + 1)

    # The surest other event with the same case and value, skipping the subject's own row.
    others = other.rows[np.lexsort([-sureness(other, other.rows), keys(other.rows)])]
    found, others, sorted_keys = (
        np.searchsorted(keys(others), keys(rows)),
        np.r_[others, NONE],
        np.r_[keys(others), NONE],
    )
    found += others[found] == rows
    is_alike = (sorted_keys[found] == keys(rows)) & (column.codes[rows] != NONE)
    partner = np.where(is_alike, others[found], NONE)

    def has_another(among: Ints) -> np.ndarray:
        return np.asarray(
            np.bincount(traces.case[among], minlength=len(traces))[traces.case[rows]] > np.isin(rows, among)
        )

    is_blank = (column.codes[rows] == NONE) & has_another(other.rows)
    is_blank |= has_another(other.rows[column.codes[other.rows] == NONE])
    if other.needs_link:
        is_blank |= traces.marked(evidence.without_actions)[traces.case[rows]]
    confidence = np.where(is_alike, np.minimum(sureness(subject, rows), sureness(other, partner)), np.nan)
    kept = is_alike | is_blank
    return Faults(rows[kept], confidence[kept], partner=partner[kept])
