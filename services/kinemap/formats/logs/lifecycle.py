"""The steps of one activity, from scheduled to completed or aborted, which count as one event or none."""

from collections.abc import Iterable

import numpy as np

from kinemap.core.arrays import Bools
from kinemap.formats.cells import heading
from kinemap.formats.logs.headings import words
from kinemap.formats.table.column import Column

LIFECYCLE = words("lifecycletransition lifecycle lifecycleid registrationtype")
# The steps in the XES standard, other than `complete`.
UNDER_WAY = words("start schedule assign reassign resume suspend")
ABORTED = words("withdraw autoskip manualskip ateabort piabort")
UNFINISHED = UNDER_WAY + ABORTED


def unfinished(
    steps: Column, event: Column, case: Column | None, keep: Bools, earlier: Iterable[tuple[str, str]] = ()
) -> Bools:
    """The rows that are no event. An activity that never completes counts by one of its steps, unless it is aborted.

    `earlier` has the activities and steps that counted in earlier exports.
    """
    order = "complete", *UNFINISHED
    rank = np.array([order.index(word) if word in order else -1 for word in map(heading, steps.values)])[steps.codes]
    counted = np.full(len(event.values), len(UNDER_WAY))  # by activity: the step that it counts by
    np.minimum.at(counted, event.codes[keep & (rank >= 0)], rank[keep & (rank >= 0)])
    for activity_name, step in earlier:
        if activity_name in event.values and heading(step) in order:
            at = event.values.index(activity_name)
            counted[at] = min(counted[at], order.index(heading(step)))
    dropped: Bools = (rank >= 0) & (rank != counted[event.codes])
    aborts = rank > len(UNDER_WAY)
    if len(rows := np.flatnonzero(keep & (counted[event.codes] > 0) & (aborts | ~dropped))):
        activity = event.codes[rows] + (case.codes[rows].astype(np.int64) * len(event.values) if case else 0)
        rows, activity = rows[np.argsort(activity, kind="stable")], np.sort(activity)
        dropped[rows[:-1][aborts[rows[1:]] & (activity[:-1] == activity[1:])]] = True
    return dropped
