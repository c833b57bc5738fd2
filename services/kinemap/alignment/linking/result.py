"""Puts what was found into Links, by position in the logs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from kinemap.alignment.linking.cases import Linked
from kinemap.alignment.linking.causes.effects import Effects
from kinemap.alignment.linking.comparisons.times import NO_ANCHOR
from kinemap.alignment.linking.counts import best_of, totals
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.files import File
from kinemap.alignment.linking.placements import Placements
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.blocks import over_groups
from kinemap.core.durations import MINUTE
from kinemap.core.groups import offsets_of
from kinemap.core.links import UNLINKED, Basis, Compared, LinkedLog, Links, ValueTable
from kinemap.core.log import Log

MARGIN = 0.01  # of a log's span
FEWEST_CUT_OFF = 20  # events beyond that margin; fewer may be the last doings of finished cases
LEAST_KEPT = 1e-4  # the confidence of an edge that is neither a case's nor a unit's best


class CaseLinks(NamedTuple):
    """The fields of Links that come before any cause is known."""

    logs: Sequence[LinkedLog]
    comparisons: Sequence[Compared]
    action_law_case: Ints
    more_ids: Sequence[str]
    state_case: Ints
    law_case: Ints
    action: Ints
    confidence: Floats
    weights: Floats
    merged: Bools
    first_anchor: Ints
    anchor: Ints
    anchor_weight: Floats


def case_links(
    changes: Events, found: Sequence[Linked | None], files: Sequence[File], states: Log, laws: Log, ids: int, given: str
) -> CaseLinks:
    """The law log has so many `ids`. `given` is the kind of comparison of the links that were not inferred."""
    compared = [_comparisons(linked, given) if linked else [] for linked in found]
    comparisons = list(dict.fromkeys(one for own in compared for one in own if one))
    law_case = np.repeat(np.arange(len(laws), dtype=np.int32), laws.lengths)
    logs, parts, anchors, more_ids = [], [], list[tuple[Ints, Floats]](), list[str]()
    for number, (linked, file, own) in enumerate(zip(found, files, compared, strict=True)):
        beyond = files[number + 1].first_case if number + 1 < len(files) else len(laws)
        first, places = int(laws.offsets[file.first_case]), [comparisons.index(one) for one in own if one]
        if not linked:
            has_cases = bool(file.has_ids) or beyond - file.first_case > 1
            law_case[first : laws.offsets[beyond]] = law_case[first : laws.offsets[beyond]] if has_cases else UNLINKED
            logs.append(LinkedLog(file.name, first, None, has_cases, "", False, False, [], 0.0, [], []))
            continue
        units, edges = linked.sides.units, linked.edges
        if not linked.units.has_cases:
            law_case[units.log_event] = UNLINKED
        elif linked.units.ids:
            law_case[units.log_event] = ids + len(more_ids) + units.log_case[units.case]
            more_ids += linked.units.ids
        logs.append(_described(linked, file.name, first, [one for one in own if one], places))

        rival = best_of(edges.case, np.where(linked.merged, -np.inf, _order(linked)), len(changes))
        is_shown = linked.merged | np.isin(np.arange(len(edges.case)), rival, kind="table")
        is_shown[(best := best_of(edges.unit, _order(linked), len(units)))[best >= 0]] = True
        kept = np.flatnonzero(is_shown | (edges.confidence >= LEAST_KEPT))
        weights = np.zeros((len(kept), len(comparisons)), np.float32)
        weights[:, places] = edges.weights[kept][:, [place for place, one in enumerate(own) if one]]
        first_anchor = np.full(len(kept), UNLINKED)
        if linked.model.timing:
            shown = np.flatnonzero(is_shown)
            starts = offsets_of(changes.lengths[edges.case[shown]])[:-1]
            first_anchor[is_shown[kept]] = starts + sum(len(anchor) for anchor, _ in anchors)
            anchors.append(_anchors(linked, shown, changes, states))
        action = units.log_event[units.offsets[edges.unit[kept]]]
        columns = changes.log_case[edges.case[kept]], law_case[action], action, edges.confidence[kept], weights
        parts.append((*columns, linked.merged[kept], first_anchor))
    joined = [np.concatenate(column) for column in zip(*parts, strict=True)]
    order = np.lexsort([-joined[4].sum(axis=1), -joined[3].astype(np.float32), joined[0]])
    anchor, weight = map(np.concatenate, zip((np.empty(0, np.int32), np.empty(0, np.float32)), *anchors, strict=True))
    return CaseLinks(logs, comparisons, law_case, more_ids, *(column[order] for column in joined), anchor, weight)  # type: ignore[call-arg]


def _order(linked: Linked) -> Floats:
    """By edge: the confidence, with the weight to break ties."""
    order: Floats = linked.edges.confidence.astype(np.float32) + 1e-50 * linked.edges.weights.sum(axis=1, dtype=float)
    return order


def _comparisons(linked: Linked, given: str) -> list[Compared | None]:
    """One for each column of its weights, or None if that is unused."""
    sides = linked.sides
    columns = [Compared(*match.key, all(sides.are_ids(match))) for match in linked.model.matches]
    answer = Compared(given if linked.test is None else "answer", is_of_ids=given == "values" and linked.test is None)
    return [
        Compared("time") if linked.model.timing else Compared("order") if linked.by_order else None,
        *columns,
        answer if sides.answers.is_certain.any() else None,
    ]


def _described(linked: Linked, name: str, first: int, comparisons: Sequence[Compared], places: list[int]) -> LinkedLog:
    sides, kinds = linked.sides, {one.kind for one in comparisons}
    basis: Basis
    if "row" in kinds:
        basis = "rows"
    elif not sides.has_cases:
        basis = "events"
    elif any(one.is_of_ids for one in comparisons):
        basis = "ids and times" if "time" in kinds else "ids"
    elif kinds - {"time", "answer"} or "time" not in kinds:
        basis = "columns and times" if "time" in kinds else "columns"
    else:
        basis = "times"
    times, ahead = linked.origin.clock.as_knots() if linked.origin else np.empty((2, 0))
    merged = linked.merged
    units, cases = (bool(np.bincount(side[merged]).max() > 1) for side in (linked.edges.case, linked.edges.unit))
    tick, clock = max(sides.changes.resolution, sides.units.resolution), (times.tolist(), ahead.tolist())
    return LinkedLog(name, first, basis, sides.has_cases, linked.units.column, units, cases, places, tick, *clock)


def _anchors(linked: Linked, shown: Ints, changes: Events, states: Log) -> tuple[Ints, Floats]:
    """For each event of the state case of each of these edges."""
    edges, timing = linked.edges, linked.model.timing
    assert timing
    times, offsets = linked.sides.times(timing.lags), offsets_of(changes.lengths[edges.case[shown]])
    anchor, weight = np.full(offsets[-1], UNLINKED, np.int32), np.full(offsets[-1], np.nan, np.float32)
    is_change = np.arange(len(times.changes.kinds)) < len(changes.kinds)  # the others are actions of other logs

    def fill(first: int, beyond: int) -> None:
        some = shown[first:beyond]
        units, unit = np.unique(edges.unit[some], return_inverse=True)
        found = times.on(units, timing.lags, timing.clock).anchors(unit, edges.partner[some])
        start = offsets[first:beyond] - states.offsets[changes.log_case[edges.case[some]]]
        own = np.flatnonzero(is_change[times.changes.kind[found.change]])
        place, action = start[found.pair[own]] + times.changes.log_event[found.change[own]], found.action[own]
        anchor[place] = np.where(action == NO_ANCHOR, UNLINKED, times.actions.log_event[action])
        weight[place] = found.weight[own]

    if len(shown):
        over_groups(fill, offsets, 1 << 17)
    return anchor, weight


def links_of(
    cases: CaseLinks,
    placements: Placements,
    effects: Effects,
    changes: Events,
    found: Sequence[Linked],
    laws: Log,
    whole: tuple[float, float] | None,
) -> Links:
    """Counts the doubt about each link in the confidence of its events. `whole` is as `Earlier.span`."""
    of_links, cause = placements.link_confidence, effects.cause
    # A change is automatic only if its case has the units that it is merged with, and no other.
    is_whole, is_linked = np.ones(len(changes)), np.zeros(len(changes))
    for linked in found:
        edges, relation = linked.edges, linked.model.relation
        np.maximum.at(is_linked, edges.case[linked.merged], edges.confidence[linked.merged])
        if len(found) > 1 or relation.further_units.any():
            is_whole *= np.exp(totals(edges.case, np.log1p(-edges.confidence * ~linked.merged), len(changes)))
    of_case = np.empty(len(cause))
    of_case[changes.log_event] = (is_whole * is_linked)[changes.case]
    cause_confidence = effects.cause_confidence * np.where(cause == UNLINKED, of_case, of_links[cause])
    for linked in found if len(found) > 1 else ():
        cause_confidence[_unwatched_by(linked, changes, placements, cause)] = np.nan
    action_confidence = effects.action_confidence * of_links

    if cases.logs[0].basis == "rows":  # the table would have the actions of a case that had any
        cause_confidence[changes.log_event[(is_linked == 0)[changes.case] & ~changes.opens]] = 1
    elif timed := [(linked.origin.clock, linked.sides.units) for linked in found if linked.origin]:
        span = np.concatenate([clock.on_state_clock(np.array(units.span)) for clock, units in timed])
        unwatched = changes.log_event[_cut_off(changes.time, *whole or (span.min(), span.max()))]
        cause_confidence[unwatched[cause[unwatched] == UNLINKED]] = np.nan
        actions = placements.timelines[0].actions
        unfollowed = actions.log_event[_cut_off(actions.time, *changes.span)]
        action_confidence[np.setdiff1d(unfollowed, cause) if len(unfollowed) else unfollowed] = np.nan

    reread, reread_ahead = placements.reread, -placements.reread_by
    for log in cases.logs if len(reread) and laws.times is not None else ():
        own = reread >= log.first_event
        reread_ahead[own] = log.ahead_at(laws.times[reread[own]]) - placements.reread_by[own]  # type: ignore[index]
    return Links(
        **cases._asdict(),
        reread=reread,
        reread_ahead=reread_ahead,
        cause=cause,
        cause_confidence=cause_confidence,
        repeated=placements.repeated,
        action_case=effects.action_case,
        link_confidence=of_links.astype(np.float32),
        action_after=effects.action_after,
        action_confidence=action_confidence,
    )


def _unwatched_by(linked: Linked, changes: Events, placements: Placements, cause: Ints) -> Ints:
    """The changes with no cause whose case this log lacks, though it has the cause of most such changes."""
    has_case = (np.bincount(linked.edges.case[linked.merged], minlength=len(changes)) > 0)[changes.case]
    own, cause = np.zeros(len(placements.link_confidence) + 1, bool), cause[changes.log_event]
    own[linked.sides.units.log_event] = True
    is_usual = 2 * totals(changes.kind, own[cause] & has_case) > totals(changes.kind, has_case)
    return np.asarray(changes.log_event[(cause == UNLINKED) & ~has_case & is_usual[changes.kind]])


def _cut_off(times: Floats, first: float, last: float) -> Bools:
    """The times that lie beyond an end of the other log, if that end is where its export was cut."""
    margin = max(MARGIN * (last - first), MINUTE)
    is_beyond = np.zeros(len(times), bool)
    for beyond in first - times, times - last:
        if np.count_nonzero(beyond > margin) >= FEWEST_CUT_OFF:
            is_beyond |= beyond > 0
    return is_beyond


def value_table(found: Sequence[Linked | None], files: Sequence[File]) -> ValueTable:
    """The pairs of values that two or more cases have, the commonest of each state value first."""
    rows = []
    for linked, file in zip(found, files, strict=True):
        for match in linked.model.matches if linked else ():
            _, value = np.unique(np.array(match.state_values, object), return_inverse=True)
            shares = match.counts / totals(value, match.counts)[value]
            rows += [
                (
                    file.name,
                    match.state_column,
                    match.state_values[at],
                    match.law_column,
                    match.law_values[at],
                    match.counts[at],
                    shares[at],
                )
                for at in np.lexsort([-match.counts, value]).tolist()
                if match.counts[at] > 1.5
            ]
    columns: list[Any] = [[row[place] for row in rows] for place in range(7)]
    return ValueTable(*columns[:5], *map(np.array, columns[5:]))
