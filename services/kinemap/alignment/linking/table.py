"""Two logs that were read from one table, whose ids and rows leave nothing to guess."""

from dataclasses import replace

import numpy as np

from kinemap.alignment.linking.answers import Answered
from kinemap.alignment.linking.cases import Linked, only_answers
from kinemap.alignment.linking.causes.effects import Effects
from kinemap.alignment.linking.causes.paired import Candidates, Paired
from kinemap.alignment.linking.clock import Clock
from kinemap.alignment.linking.events import Events
from kinemap.alignment.linking.logs import Units
from kinemap.alignment.linking.origin import Origin
from kinemap.alignment.linking.scoring import Answers, Sides
from kinemap.core.arrays import Floats, Ints
from kinemap.core.links import UNLINKED
from kinemap.core.log import Log
from kinemap.core.progress import Progress
from kinemap.core.resolution import RESOLUTIONS
from kinemap.core.source import NO_ROW

ROW_SECONDS = 100


def by_ids(changes: Events, units: Units, states: Log, laws: Log, answered: Answered) -> Linked:
    """Takes equal ids on trust."""
    position = {(laws.cases or ())[case]: unit for unit, case in enumerate(units.actions.log_case.tolist())}
    unit = np.array([position.get((states.cases or ())[case], UNLINKED) for case in changes.log_case.tolist()])
    return _certain(changes, units, unit, answered)


def by_rows(changes: Events, units: Units, rows: tuple[Ints, Ints], answered: Answered) -> Linked:
    """Without a case column, a state case's partner is the law case of the nearest row that has an action."""
    actions = units.actions
    state_row, law_row = rows[0][changes.log_event[changes.offsets[1:] - 1]], rows[1][actions.log_event]
    order = np.argsort(law_row)
    unit = actions.case[order[(np.searchsorted(law_row[order], state_row, "right") - 1).clip(0)]]
    is_first = np.isin(np.arange(len(unit)), np.unique(unit, return_index=True)[1])
    return _certain(changes, units, np.where(is_first, unit, UNLINKED), answered)


def _certain(changes: Events, units: Units, unit: Ints, answered: Answered) -> Linked:
    """Each case has its `unit`, unless the user rejects that pair or gives either of the two another partner."""
    sides, case = Sides(changes, units.actions, True), np.flatnonzero(unit != UNLINKED)
    units = units._replace(has_cases=True)
    said = answered.about(sides, units)
    is_taken = np.isin(unit[case], said.unit[said.is_certain]) | np.isin(case, said.case[said.is_certain])
    given = unit[case[~is_taken]], case[~is_taken], np.ones(np.count_nonzero(~is_taken), bool)
    sides.answers = Answers._make(map(np.concatenate, zip(given, said, strict=True)))
    linked = only_answers(units, sides)
    return replace(linked, origin=Origin(Clock.steady(0, sides.units.span), 0) if sides.has_times else None)


def join_rows(
    effects: Effects, paired: Paired, rows: tuple[Ints, Ints], rng: np.random.Generator, progress: Progress
) -> None:
    """A row's action is the cause of its change. If most changes have rows of their own, causes are inferred."""
    changes, actions = paired.changes, paired.actions
    change_row, action_row = rows[0][changes.log_event], rows[1][actions.log_event]
    action_in = np.full(max(change_row.max(), action_row.max()) + 2, UNLINKED)  # NO_ROW indexes the last place
    action_in[action_row] = np.arange(len(action_row))
    cause = action_in[change_row]
    shared = np.flatnonzero((cause != UNLINKED) & (actions.case[cause] == changes.case))
    if 2 * len(shared) > np.count_nonzero(~changes.opens):
        found = Candidates(shared, cause[shared], np.ones(len(shared)))
        effects.add(_timed_by_row(paired, change_row, action_row), found, "rows")
    else:
        effects.infer(paired if changes.has_times else _timed_by_row(paired, change_row, action_row), rng, progress)


def _timed_by_row(paired: Paired, change_row: Ints, action_row: Ints) -> Paired:
    """Gives each event its rank in the table's order of time, which runs upwards in a table that is newest first.

    Rows are far apart, except that a change comes promptly after the row before it.
    """
    changes, actions = paired.changes, paired.actions
    row, time = np.r_[change_row, action_row], np.r_[changes.time, actions.time]
    moves = np.sign(np.diff(row))[~np.r_[changes.opens, actions.opens][1:]]
    is_timed = not np.isnan(time[row != NO_ROW]).any()
    time -= np.r_[np.full(len(change_row), changes.resolution), np.full(len(action_row), actions.resolution)] / 2
    rank: Floats = np.empty(len(row))
    rank[np.lexsort((row if moves.sum() >= 0 else -row, time.round(4) if is_timed else row * 0))] = np.arange(len(row))
    rank = np.where(row == NO_ROW, np.nan, rank * ROW_SECONDS)
    rank[: len(change_row)] -= ROW_SECONDS - 1
    timed = (
        replace(timeline, time=part, resolution=RESOLUTIONS[-1])
        for timeline, part in zip((changes, actions), np.split(rank, [len(change_row)]), strict=True)
    )
    return replace(paired, changes=next(timed), actions=next(timed))
