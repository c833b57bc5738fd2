"""Turns a posterior into the rows of a dictionary."""

import numpy as np

from kinemap.alignment.recovery.decipher.inputs import Inputs
from kinemap.alignment.recovery.decipher.openings import false_openings
from kinemap.alignment.recovery.decipher.posterior import Posterior
from kinemap.alignment.recovery.decipher.transitions import Transitions
from kinemap.alignment.recovery.transitions import gaps_of
from kinemap.alignment.recovery.verdict import LEAST_LISTED, MOST_CONFIDENCE, doubted
from kinemap.core.alignment import NO_LAW, NO_STATE, Dictionary
from kinemap.core.arrays import Bools, Floats, Ints

# Tuned on benchmarks.deciphering and benchmarks.verdicts.
MAIN_ROLE = 2 / 3  # of a law's events
BURST_SECONDS = 60.0  # a silent change that mostly comes this soon after another is a further effect of its action


def dictionary_of(inputs: Inputs, found: Posterior, *, may_idle: bool, are_cut: bool) -> tuple[Dictionary, Floats]:
    """With counts for the whole law log; and by row, how much of the count is later changes of bursts.

    `are_cut` says that some cases have lost their start.
    """
    states, laws, events = inputs.steps.states, len(inputs.laws.vocabulary), inputs.laws.counts()
    keys = np.union1d(found.key, inputs.hinted_keys())
    source, target = keys // states - 1, keys % states
    table = np.zeros((2, laws + 1, len(keys)))
    table[:, found.law, np.searchsorted(keys, found.key)] = found.confidence, found.count
    table[1:] *= np.append(events / np.maximum(found.events, 1), events.sum() / found.events.sum())[:, None]
    _close_false_openings(table, source, target)
    opens, idles = source == NO_STATE, source == target
    loose = [*[opens] * are_cut, *[idles, ~idles & ~opens] * may_idle]
    table[0, :NO_LAW] *= np.where(_is_lesser_role(table[1, :NO_LAW], loose), doubted(), 1)
    certain = inputs.is_certain(keys)
    later = _credit_bursts(table, inputs.changes, keys) if inputs.durations else np.zeros(table.shape[1:])
    confidence, count = table

    commonest = (count == count.max(axis=0, initial=0)) & (count > 0) & (source != target)
    law, row = np.nonzero((confidence >= LEAST_LISTED) | commonest | certain)
    unmatched = np.setdiff1d(np.arange(laws), law)
    nowhere, whole = np.full(len(unmatched), NO_STATE), events[unmatched].astype(float)
    confidence = np.where(certain, 1, np.minimum(confidence, MOST_CONFIDENCE))
    dictionary = Dictionary(
        states=inputs.steps.log.vocabulary,
        laws=inputs.laws.vocabulary,
        law=np.append(np.where(law == laws, NO_LAW, law), unmatched).astype(np.int32),
        source=np.append(source[row], nowhere).astype(np.int32),
        target=np.append(target[row], nowhere).astype(np.int32),
        count=np.append(count[law, row], whole),
        confidence=np.append(confidence[law, row], 0 * whole),
    )
    return dictionary, np.append(later[law, row], 0 * whole)


def _is_lesser_role(count: Floats, roles: list[Bools]) -> Bools:
    """Laws × rows: where a law has one of these roles, each a set of rows, though it mostly does something else.

    Roles are weakly identified. A change gives the same order as an idle action beside an automatic change, and an
    opening the same as the first action of a truncated case. So only a law's main role is trusted.
    """
    is_lesser = np.zeros(count.shape, bool)
    for rows in roles:
        is_lesser[:, rows] = (count[:, rows].sum(axis=1) < MAIN_ROLE * count.sum(axis=1))[:, None]
    return is_lesser


def _close_false_openings(table: Floats, source: Ints, target: Ints) -> None:
    """Moves their counts to the law's other rows into the same state."""
    is_false = false_openings(table[1], source, target)
    for row in np.flatnonzero(source == NO_STATE).tolist():
        inner = np.flatnonzero((target == target[row]) & (source != NO_STATE))
        arriving = table[1][:, inner].sum(axis=1)
        moved = table[1, :, row] * is_false[:, row]
        table[1:, :, inner] *= (1 + moved / np.maximum(arriving, 1e-9))[:, None]
        table[:, moved > 0, row] = 0


def _credit_bursts(table: Floats, changes: Transitions, keys: Ints) -> Floats:
    """Attributes each quick silent change to the laws of the preceding changes. Returns the counts that it moved."""
    log, later = changes.log, np.zeros(table.shape[1:])
    before = log.followed()
    step_keys = changes.keys(changes.source, changes.target)
    arrival = changes.original[log.tokens]  # by event: the key of the row that led to it
    arrival[before + 1] = step_keys[changes.taken]
    dwell, silent = gaps_of(log)[before + 1], np.isin(step_keys, keys[table[1, NO_LAW] > 0]) & ~changes.automatic
    taken_keys = step_keys[changes.taken]
    by_depth = np.argsort(changes.depth[changes.source[silent]], kind="stable")
    for key in dict.fromkeys(step_keys[silent][by_depth].tolist()):
        taken = taken_keys == key
        if np.count_nonzero(dwell[taken] <= BURST_SECONDS) <= taken.sum() / 2:
            continue
        earlier, times = np.unique(arrival[before[taken]], return_counts=True)
        rows, row = np.flatnonzero(np.isin(keys, earlier)), np.searchsorted(keys, key)
        counts = table[1][:, rows]
        shares = counts / np.maximum(counts.sum(axis=0), 1e-9) * times[np.isin(earlier, keys)] / times.sum()
        share, moved = shares.sum(axis=1)[:NO_LAW], table[:, NO_LAW, row].copy()
        reached = 1 - (1 - shares) ** max(moved[1], 1)
        sure = (table[0][:, rows] * reached).max(axis=1, initial=0)
        table[0, :NO_LAW, row] = np.minimum(table[0, :NO_LAW, row] + moved[0] * sure[:NO_LAW], 1)
        table[1:, :NO_LAW, row] += moved[1:, None] * share
        table[:, NO_LAW, row] *= max(1 - share.sum(), 0)
        later[:NO_LAW, row] = moved[1] * share
    return later
