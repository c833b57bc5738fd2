"""Mistakes in choosing the logs, which show before any search."""

from typing import NamedTuple

import numpy as np

from kinemap.alignment.recovery.verdict import Doubt
from kinemap.core.log import Log

UNIQUE_NAMES = 0.9  # the share of events whose name no other case has, from which the names are taken for ids
FEWEST_CASES = 20  # with fewer, each event counts as a case


class Mistake(NamedTuple):
    reason: str
    advice: str


ONE_LOG = Mistake(
    "The state log and the law log are the same log.",
    "Give one log of states and one of actions; if one file holds both, choose each log's event column.",
)
SWAPPED = Mistake(
    "The logs seem to be swapped: the first holds actions that fit the transitions of the second.",
    "Give the state log first and the law log second.",
)


def are_one_log(states: Log, laws: Log) -> bool:
    same_events = np.array_equal(states.offsets, laws.offsets) and np.array_equal(states.tokens, laws.tokens)
    return same_events and list(states.vocabulary) == list(laws.vocabulary)


def ids_as_events(log: Log, name: str) -> Doubt | None:
    """Notices events whose names hardly ever recur in another case, as those of a column of ids do."""
    if len(log.vocabulary) < max(len(log), FEWEST_CASES) * UNIQUE_NAMES:
        return None
    case = np.repeat(np.arange(len(log)), log.lengths) if len(log) >= FEWEST_CASES else np.arange(len(log.tokens))
    last = np.zeros(len(log.vocabulary), np.int64)
    last[log.tokens] = case
    recurs = np.bincount(log.tokens, last[log.tokens] != case, len(last)) > 0
    if (share := 1 - recurs[log.tokens].mean()) < UNIQUE_NAMES:
        return None
    example = log.vocabulary[log.tokens[0]]
    return Doubt(
        f"{share:.0%} of the {name}'s events have a name that no other case has, such as {example[:40]!r}, "
        "so a column of ids was probably read as the event",
        [f"Choose the {name}'s event column with `--event`."],
    )
