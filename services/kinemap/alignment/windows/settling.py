"""Gives each case one window to be stored in, which it shares with all that it is likely to be linked with."""

from collections.abc import Sequence

import numpy as np

from kinemap.alignment.linking.link import likely_pairs
from kinemap.alignment.updating.scope import LIKELY
from kinemap.alignment.windows.gathered import Window, gathered
from kinemap.alignment.windows.routes import BUCKET_BITS, FIRST_WINDOW, HOME, moves
from kinemap.core.arrays import Ints
from kinemap.core.graphs import components
from kinemap.jobs.job import Files, Job
from kinemap.merged.segments.buckets import OWNER
from kinemap.store.products import Product

# `cases` and `homes` each have a row for the state log and one for the action logs, and a column for each pair.
PAIRS: Product[dict[str, Ints]] = Product("pairs", dict, dict)


def compare(window: Window, job: Job) -> None:
    """Stores the likely pairs that meet here for the first time."""
    if not (rows := gathered(window, job)) or not (earlier := rows.earlier()):
        return
    events = likely_pairs(rows.states.log, rows.laws.log, rows.joining, earlier, job.seed, LIKELY)
    cases, homes, met = (
        np.array([rows.by_event(side, column)[own] for side, own in enumerate(events)])
        for column in (OWNER, HOME, FIRST_WINDOW)
    )
    is_new = met.max(axis=0) == window.number
    job.save(PAIRS, {"cases": cases[:, is_new], "homes": homes[:, is_new].astype(np.int32)})


def settle(item: tuple[Sequence[Files], int], job: Job) -> None:
    """Each connected component of the pairs goes where its earliest case begins. Stores the moves of each bucket."""
    compared, buckets = item
    pairs = [job.stored(own).load(PAIRS) for own in compared if own]
    cases, homes = (
        np.hstack([np.empty((2, 0), np.int32), *(own.pop(name) for own in pairs)]) for name in ("cases", "homes")
    )
    cases, first, node = np.unique(cases.astype(np.int64, copy=False).ravel(), return_index=True, return_inverse=True)
    home, component = homes.ravel()[first], components(node[: homes.shape[1]], node[homes.shape[1] :], len(cases))
    earliest = np.full(len(cases), np.iinfo(np.int32).max)
    np.minimum.at(earliest, component, home)
    moved = np.flatnonzero(earliest[component] != home)
    bucket, case = np.divmod(cases[moved], 1 << BUCKET_BITS)
    for number, own in enumerate(np.split(np.arange(len(moved)), np.searchsorted(bucket, np.arange(1, buckets)))):
        job.save(moves(number), {"cases": case[own], "homes": earliest[component[moved[own]]]})
