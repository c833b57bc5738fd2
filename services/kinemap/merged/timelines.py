"""A case of the state log beside the actions of some units."""

from dataclasses import dataclass

import numpy as np

from kinemap.core.arrays import Floats, Ints
from kinemap.core.links import UNLINKED, Links
from kinemap.core.log import Log
from kinemap.merged.rows import idle_actions, interleaved, picked, times_of

NO_EDGES = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Timelines:
    """The arrays are by row, with UNLINKED or NaN for what a row lacks."""

    state_case: int  # or UNLINKED
    edges: Ints  # those of the case with its units, the likeliest first
    state_event: Ints
    law_event: Ints
    state_time: Floats
    law_time: Floats  # on the state log's clock
    lag: Floats
    evidence: Floats
    confidence: Floats  # only for cases that are merged

    @property
    def has_both(self) -> bool:
        return bool((self.state_event != UNLINKED).any() and (self.law_event != UNLINKED).any())


def link_and_rival(
    states: Log, laws: Log, links: Links, state_case: int, action: int
) -> tuple[Timelines, Timelines | None]:
    """For a state case, or else the unit of an action: what it is merged with, and the likeliest other pairing."""
    if state_case == UNLINKED:
        state_case = int(links.action_case[action])
    if state_case == UNLINKED:
        own = _unit_of(links, action)
        edges = np.flatnonzero(np.isin(links.action, own))
        link = _timelines(states, laws, links, UNLINKED, NO_EDGES, own, np.empty(0, np.int64), False)
    else:
        edges, changes = np.flatnonzero(links.state_case == state_case), _events(states, state_case)
        placements, cause = np.flatnonzero(links.action_case == state_case), links.cause[changes]
        link = _timelines(states, laws, links, state_case, edges[links.merged[edges]], placements, cause, True)
        edges = np.union1d(edges, np.flatnonzero(np.isin(links.action, links.action[link.edges])))  # other claimants
    if not len(edges := edges[~links.merged[edges]]):
        return link, None
    edges = edges[[np.lexsort([-links.weights[edges].sum(axis=1), -links.confidence[edges].astype(np.float32)])[0]]]
    case, actions = int(links.state_case[edges[0]]), _unit_of(links, int(links.action[edges[0]]))
    anchor = _of_edges(links, links.anchor, edges, states.lengths[case], UNLINKED)[0]
    return link, _timelines(states, laws, links, case, edges, actions, anchor, False)


def _unit_of(links: Links, action: int) -> Ints:
    case = links.action_law_case[action]
    return np.array([action]) if case == UNLINKED else np.flatnonzero(links.action_law_case == case)


def _of_edges(links: Links, values: Ints | Floats, edges: Ints, changes: int, missing: float) -> np.ndarray:
    """Edges × changes of their case."""
    first = links.first_anchor[edges][:, None]
    return picked(values, np.where(first == UNLINKED, UNLINKED, first + np.arange(changes)), missing)


def _timelines(
    states: Log, laws: Log, links: Links, case: int, edges: Ints, placements: Ints, cause: Ints, is_merged: bool
) -> Timelines:
    changes, actions = _events(states, case), links.placed[placements]
    weights = _of_edges(links, links.anchor_weight, edges, len(changes), np.nan)
    evidence = np.fmax.reduce(weights, axis=0, initial=np.nan)

    # From here on, events are counted within the case and the units.
    cause = np.where(cause == UNLINKED, UNLINKED, np.searchsorted(placements, cause))
    state_time, law_time = times_of(states, changes), links.on_state_clock(actions, times_of(laws, actions))
    if is_merged:
        after = np.maximum(links.action_after[placements] - changes[0], UNLINKED)
    else:
        by_time = np.searchsorted(np.maximum.accumulate(np.nan_to_num(state_time, nan=-np.inf)), law_time, "right")
        by_cause = np.searchsorted(np.maximum.accumulate(cause), np.arange(len(actions)), "right")
        after = np.where(np.isnan(law_time) | np.isnan(state_time).all(), by_cause, by_time) - 1
    order = np.arange(len(actions)) if np.isnan(law_time).any() else np.argsort(law_time, kind="stable")
    change, action = interleaved(cause, idle := idle_actions(order, cause), after[idle], 0)

    state_event, law_event = picked(changes, change, UNLINKED), picked(actions, action, UNLINKED)
    of_actions, of_changes = links.action_confidence[placements], links.cause_confidence[changes]
    confidence = np.where(change == UNLINKED, picked(of_actions, action, np.nan), picked(of_changes, change, np.nan))
    state_time, law_time = picked(state_time, change, np.nan), picked(law_time, action, np.nan)
    return Timelines(
        state_case=case,
        edges=edges,
        state_event=state_event,
        law_event=law_event,
        state_time=state_time,
        law_time=law_time,
        lag=links.lags(state_time, law_event, law_time),
        evidence=picked(evidence, change, np.nan),
        confidence=np.where(is_merged, confidence, np.nan),
    )


def _events(log: Log, case: int) -> Ints:
    return np.arange(0) if case == UNLINKED else np.arange(log.offsets[case], log.offsets[case + 1])
