"""Picks the few questions about a dictionary whose answers would settle the most."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from kinemap.core.alignment import NO_LAW, NO_STATE, Dictionary
from kinemap.core.arrays import Bools, Ints

SETTLED = 0.95  # rows this confident are not worth a question
ONE_TRUE = 1.05  # when a law's confidences add up to no more, its rows exclude each other
MOST_CANDIDATES = 8


class Candidate(NamedTuple):
    law: str | None  # None if the change is automatic
    source: str | None
    target: str
    confidence: float


@dataclass(frozen=True)
class Question:
    """Asks where a law happens, or what causes a change. It stands for a group of dependent uncertain rows."""

    text: str
    row: Candidate  # the one whose answer matters most
    candidates: Sequence[Candidate]
    events: float  # of its own law, or change, that are expected to be on a wrong row
    laws: int  # in the group
    rival: Candidate | None  # what is likeliest if `row` is wrong


def review(dictionary: Dictionary, k: int) -> list[Question]:
    """Up to `k` questions, one for each group of uncertain rows, by the group's expected errors. No law gets two.

    Groups are connected components: rows are joined if they compete for a law or a transition, or confuse two states.
    """
    rows = np.flatnonzero((dictionary.confidence < SETTLED) & (dictionary.target != NO_STATE))
    if not len(rows):
        return []
    rows = rows[np.argsort(-dictionary.count[rows], kind="stable")]
    law, sure, count = dictionary.law[rows], dictionary.confidence[rows], dictionary.count[rows]
    ends = np.stack([dictionary.source[rows], dictionary.target[rows]]).astype(np.int64) + 1
    size, placed = len(dictionary.states) + 1, dictionary.placed
    claimed = np.bincount(dictionary.law[placed], dictionary.confidence[placed], len(dictionary.laws))
    same_law = np.where((claimed[law] <= ONE_TRUE) & (law != NO_LAW), _strongest_other(law), np.arange(len(rows)))
    group = _groups(same_law, _strongest_other(ends[0] * size + ends[1]), ends, size)

    at_stake = np.bincount(group, count * (1 - sure))
    members = np.unique(np.column_stack([group, law]), axis=0)
    laws = np.bincount(members[:, 0], members[:, 1] != NO_LAW)
    order = np.lexsort((-count * sure * (1 - sure), group))
    asked = order[np.diff(group[order], prepend=-1) > 0]
    questions: dict[str, Question] = {}
    for chosen in np.argsort(-at_stake, kind="stable").tolist():
        row, other = rows[asked[chosen]], rows[same_law[asked[chosen]]]
        if (text := _text(_candidate(dictionary, row))) not in questions:
            rival = _candidate(dictionary, other) if other != row else _other_law(dictionary, row)
            own = _alternatives(dictionary, row)
            stake = float(dictionary.count[own] @ (1 - dictionary.confidence[own])), int(laws[chosen])
            questions[text] = Question(text, _candidate(dictionary, row), _candidates(dictionary, row), *stake, rival)
        if len(questions) == k:
            break
    return list(questions.values())


def _strongest_other(key: Ints) -> Ints:
    """For rows sorted strongest first: the first other row with the same key, or the row itself."""
    _, first, group = np.unique(key, return_index=True, return_inverse=True)
    other = first[group]
    later = np.flatnonzero(other != np.arange(len(key)))
    leaders, second = np.unique(other[later], return_index=True)
    other[leaders] = later[second]
    return other


def _groups(same_law: Ints, same_transition: Ints, ends: Ints, size: int) -> Ints:
    rows = np.arange(len(same_law))
    side, row = np.nonzero(ends != ends[:, same_law])
    one, other = ends[side, row], ends[side, same_law[row]]
    mistaken = _strongest_other(np.minimum(one, other) * size + np.maximum(one, other))
    links = np.concatenate([rows, rows, row]), np.concatenate([same_law, same_transition, row[mistaken]])
    graph = sparse.csr_array((np.ones(len(links[0])), links), shape=(len(rows), len(rows)))
    return np.asarray(connected_components(graph, directed=False)[1])


def _text(row: Candidate) -> str:
    if row.law is not None:
        return f"Where does {row.law} happen?"
    change = f"opens a case in {row.target}" if row.source is None else f"changes {row.source} to {row.target}"
    return f"Which action {change}, if any?"


def _candidate(dictionary: Dictionary, row: int) -> Candidate:
    law, source, _ = dictionary.named(row)
    return Candidate(law, source, dictionary.states[dictionary.target[row]], float(dictionary.confidence[row]))


def _alternatives(dictionary: Dictionary, row: int) -> Ints:
    """The row and the others of its law, or of its transition if it has no law."""
    is_alike = (dictionary.law == dictionary.law[row]) & dictionary.placed
    return np.flatnonzero(_same_transition(dictionary, row) if dictionary.law[row] == NO_LAW else is_alike)


def _candidates(dictionary: Dictionary, row: int) -> list[Candidate]:
    rows = _alternatives(dictionary, row)
    rows = rows[np.argsort(-dictionary.count[rows], kind="stable")]
    kept = (np.cumsum(rows != row) < MOST_CANDIDATES) | (rows == row)
    return [_candidate(dictionary, each) for each in rows[kept].tolist()]


def _other_law(dictionary: Dictionary, row: int) -> Candidate | None:
    """The likeliest other law on the row's transition."""
    is_other = _same_transition(dictionary, row) & (dictionary.law != dictionary.law[row])
    others = np.flatnonzero(is_other & (dictionary.count > 0))
    return _candidate(dictionary, others[dictionary.count[others].argmax()]) if len(others) else None


def _same_transition(dictionary: Dictionary, row: int) -> Bools:
    same: Bools = (dictionary.source == dictionary.source[row]) & (dictionary.target == dictionary.target[row])
    return same
