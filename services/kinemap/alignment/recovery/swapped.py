"""Tries the two logs in the other order."""

from math import inf

from scipy import sparse

from kinemap.alignment.recovery.criticism import departure, variation_noise
from kinemap.alignment.recovery.matching.match import match
from kinemap.alignment.recovery.mistakes import SWAPPED
from kinemap.alignment.recovery.supply import FEWEST_LAWS, laws_per_transition
from kinemap.alignment.recovery.transitions import count_transitions, without_repeats
from kinemap.alignment.recovery.types import NO_HINTS, Method, Recovery
from kinemap.alignment.recovery.verdict import failures, is_sound
from kinemap.core.alignment import Dictionary, Verdict
from kinemap.core.errors import LimitExceeded
from kinemap.core.log import Log
from kinemap.core.progress import Progress, silent

QUICK_CELLS = 4000  # transitions × laws; with more, only matching is tried in the other order
DETERMINED = 0.9  # the share of events whose token must predict the other log's, for one log to determine the other
MOST_SILENT = 1 / 3  # of changes; with more, almost any log would fit


def are_swapped(found: Recovery, states: Log, laws: Log, method: Method, seed: int, progress: Progress) -> bool:
    """Whether the other order is the better one. It is searched only if it could win.

    Logs often fit in both orders. The other then wins if the first log's tokens determine the second's, or if it leaves
    under half the disagreement and beats its null by more.
    """
    ours = found.verdict
    if ours.reason == SWAPPED.reason:
        return False
    # That few cases open is a fact about the export, and no sign against this order.
    if any(item.name != "cases_opened" for item in failures(ours)) or _determines(found.dictionary):
        if method != "auto" and match_swapped(states, laws):  # the choice of a method has tried that already
            return True
        return method != "matching" and _deciphered(laws, states, seed, progress) is not None
    left = departure(ours.evidence)
    if found.method == "matching" or left <= variation_noise(len(states.tokens), len(laws.tokens)):
        return False
    other = _deciphered(laws, states, seed, progress)
    return other is not None and departure(other.evidence) < left / 2 and _lead(other) > _lead(ours)


def match_swapped(states: Log, laws: Log) -> bool:
    """Whether each token of the first log stands for one transition of the second."""
    if len(states.vocabulary) <= len(laws.vocabulary) or len(laws.tokens) == len(laws):
        return False
    can_match = FEWEST_LAWS <= laws_per_transition(laws, states) <= 1 / FEWEST_LAWS
    return can_match and is_sound(match(laws, states, NO_HINTS, silent).verdict)


def _determines(rows: Dictionary) -> bool:
    """Whether each token of the first log determines one of a smaller set in the second, as `close` does `Closed`."""
    changes, shape = rows.placed & (rows.source != rows.target), (len(rows.states), len(rows.laws))
    counts = sparse.csr_array((rows.count[changes], (rows.target[changes], rows.law[changes])), shape)
    return len(rows.states) > len(rows.laws) and counts.max(axis=1).sum() >= DETERMINED * counts.sum()


def _deciphered(states: Log, laws: Log, seed: int, progress: Progress) -> Verdict | None:
    """The verdict of a quick decipherment, if it passes every test."""
    has_actions = laws.lengths.mean() >= (1 - MOST_SILENT) * (without_repeats(states).lengths.mean() - 1)
    transitions = len(count_transitions(states).count)
    if not (has_actions and 0 < transitions * len(laws.vocabulary) <= QUICK_CELLS):
        return None
    from kinemap.alignment.recovery.decipher.solve import decipher  # loads numba, which matching does without

    def renamed(done: float, _: str) -> None:
        progress(done, "trying the logs in the other order")

    try:
        verdict = decipher(states, laws, NO_HINTS, seed, renamed, quick=True).verdict
    except LimitExceeded:
        return None
    return verdict if is_sound(verdict) else None


def _lead(verdict: Verdict) -> float:
    return next((item.value for item in verdict.evidence if item.name == "lead"), inf)
