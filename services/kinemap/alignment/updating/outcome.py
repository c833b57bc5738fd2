"""What an update tells its user: the links that it overturned, and whether the model still fits."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kinemap.alignment.linking.counts import STANDS_OUT
from kinemap.core.alignment import CONFIDENT
from kinemap.core.arrays import Ints
from kinemap.core.links import UNLINKED, Links
from kinemap.merged.names import Names
from kinemap.merged.rows import Side, case_of
from kinemap.merged.segments.resolving import Resolved
from kinemap.merged.segments.tables import Segment, filtered, keys_of, positions, values

# Cases at the end of an export are still too short to link as well as whole ones. Tuned on monthly exports of
# Hospital Billing, BPI 2012 and the pull requests.
LEAST_FIT = 0.75


class Overturned(NamedTuple):
    state_case: str
    law_case: str
    before: float
    after: float
    new_state_case: str


def overturned(old: Segment, new: Segment, sides: Sequence[Resolved], links: Links) -> Iterator[Overturned]:
    """The confident links of `old` that `new` does not merge. The other two are `new` resolved."""
    states, laws = (one.side for one in sides)
    edges = filtered(
        old.edges, values(old.edges, "merged", bool) & (values(old.edges, "confidence", np.float32) >= CONFIDENT)
    )
    (change,) = positions(keys_of(new.states)[sides[0].events], values(edges, "case"))
    (action,) = positions(keys_of(new.laws)[sides[1].events], values(edges, "action"))

    def unit(actions: Ints) -> Ints:
        law_case = links.action_law_case[actions]
        return np.where(law_case == UNLINKED, len(laws.ids) + actions, law_case)

    case, size = case_of(states.log, change), len(states.log)
    (edge,) = positions(unit(links.action) * size + links.state_case, unit(action) * size + case)
    names, before = Names(laws, links), values(edges, "confidence", float)
    for lost in np.flatnonzero((edge == UNLINKED) | ~links.merged[edge]).tolist():
        now = links.action_case[action[lost]]
        yield Overturned(
            states.ids[case[lost]],
            names.of_unit(int(links.action_law_case[action[lost]]), int(action[lost])),
            before[lost],
            0.0 if edge[lost] == UNLINKED else links.confidence[edge[lost]],
            "" if now == UNLINKED else states.ids[now],
        )


def misfit(laws: Side, links: Links, number: int, period: tuple[float, float], usual: float) -> tuple[int, int] | None:
    """How many of an action log's units that began in a period are merged, and of how many, if that is far too few.

    `usual` is the share that were before. In logs without times, every unit began in any period.
    """
    first = np.flatnonzero((np.diff(links.action_law_case, prepend=-2) != 0) | (links.action_law_case == UNLINKED))
    first = first[links.log_of(first) == number]
    if laws.log.times is not None:
        began = links.on_state_clock(first, laws.log.times[first])
        first = first[~((began <= period[0]) | (began > period[1]))]
    merged = int(np.count_nonzero(links.action_case[first] != UNLINKED))
    return (merged, len(first)) if is_far_below(merged, len(first), usual) else None


def is_far_below(merged: int, units: int, usual: float) -> bool:
    expected = LEAST_FIT * usual * units
    return bool(merged < expected - STANDS_OUT * np.sqrt(expected * (1 - LEAST_FIT * usual)))
