"""The rows of a merged log, as numbers. -1 and NaN stand for what a row lacks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from kinemap.core.alignment import NO_LAW, NO_STATE
from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.groups import latest
from kinemap.core.links import UNLINKED, Links
from kinemap.core.log import Log, case_ids
from kinemap.core.parallel import in_parallel
from kinemap.core.source import NO_ROW, Part, Source

BATCH_ROWS = 1 << 17
BATCHES_AT_ONCE = 4
DECIMALS = 6  # times are whole microseconds, so further digits of a lag are rounding error
LEAST_RIVAL = 0.01  # a rival is listed if it is at least this likely, relative to the partner


@dataclass(frozen=True, eq=False)
class Side:
    """One of the two logs, and the table that it came from."""

    log: Log
    source: Source
    name: str = ""  # of its file

    @classmethod
    def without_table(cls, log: Log, name: str = "") -> Self:
        none = np.arange(0)
        return cls(log, Source(len(log.tokens), (), np.arange(len(log.tokens)), none, none, np.zeros(0), ()), name)

    @cached_property
    def ids(self) -> Sequence[str]:
        """Of the log's cases, and then of the table's cases that have no event."""
        return [*case_ids(self.log), *self.source.other_cases]

    @property
    def parts(self) -> Sequence[Part]:
        """Its files."""
        source, has_ids = self.source, self.log.cases is not None
        return source.parts or [Part(self.name, 0, 0, has_ids, source.columns, source.case_guesses, source.roles)]

    def part_of(self, rows: Ints) -> Ints:
        """NO_ROW gives UNLINKED."""
        if len(self.parts) == 1:
            return np.minimum(rows, 0)
        return np.searchsorted([part.first_row for part in self.parts], rows, "right") - 1

    def numbers_of(self, rows: Ints) -> Ints:
        """Each row's number in its own file, from 0. The rows of later exports are numbered on."""
        if self.source.numbers is not None:
            return self.source.numbers[rows]
        return rows - np.array([part.first_row for part in self.parts], np.int64)[self.part_of(rows)]


def source_headings(states: Side, laws: Side) -> list[str]:
    return [f"{level}:{name}" for level, side in (("state", states), ("law", laws)) for name in side.source.columns]


class MergedRows(NamedTuple):
    """Consecutive rows, by column. Cases are positions in their side's `ids`."""

    state_case: Ints
    law_case: Ints
    time: Floats  # of the change, or else of the action; on the state log's clock
    law: Ints
    source: Ints
    target: Ints
    lag: Floats  # from the action to the change
    confidence: Floats
    link_confidence: Floats
    state_row: Ints
    law_row: Ints

    @classmethod
    def blank(cls, count: int) -> "MergedRows":
        none, unknown = np.full(count, UNLINKED), np.full(count, np.nan)
        return cls(none, none, unknown, none, none, none, unknown, unknown, unknown, none, none)

    def case(self, state_cases: int) -> Ints:
        """The case in the merged log, which numbers the law log's unlinked cases after all of the state log's."""
        unlinked = np.where(self.law_case == UNLINKED, UNLINKED, state_cases + self.law_case)
        return np.where(self.state_case == UNLINKED, unlinked, self.state_case)

    def take(self, rows: Ints | Bools | slice) -> "MergedRows":
        return MergedRows._make(column[rows] for column in self)


class Positions:
    """Indices, which may be UNLINKED. Finding those once serves every array that they pick from."""

    def __init__(self, at: Ints) -> None:
        self.at, self.unlinked = at.astype(np.intp, copy=False), np.nonzero(at == UNLINKED)

    def pick(self, values: Ints | Floats | Bools, missing: float) -> np.ndarray:
        if not len(values):  # as in a window that one log lacks
            return np.full(self.at.shape, missing, np.result_type(values, missing))
        found = values.take(self.at).astype(np.result_type(values, missing), copy=False)
        found[self.unlinked] = missing
        return found

    def times_in(self, log: Log) -> Floats:
        return np.full(len(self.at), np.nan) if log.times is None else self.pick(log.times, np.nan)


def linked_rows(state_side: Side, law_side: Side, links: Links) -> Iterator[MergedRows]:
    """Every event of both logs: the state log's cases with their actions, and then the actions left over."""
    states, laws, partner = state_side.log, law_side.log, sole_partners(links, len(state_side.log))
    changes, placements = _in_order(states, laws, links)
    left = states_before(states)
    case = np.repeat(np.arange(len(states), dtype=np.int32), states.lengths)

    def batch(start: int) -> MergedRows:
        change, placed = (Positions(each[start : start + BATCH_ROWS]) for each in (changes, placements))
        action = Positions(placed.pick(links.placed, UNLINKED)) if len(links.repeated) else placed
        changed_at, acted_at = change.times_in(states), links.on_state_clock(action.at, action.times_in(laws))
        rows = MergedRows(
            state_case=change.pick(case, UNLINKED),
            law_case=action.pick(links.action_law_case, UNLINKED),
            time=np.where(np.isnan(changed_at), acted_at, changed_at),
            law=action.pick(laws.tokens, NO_LAW),
            source=change.pick(left, NO_STATE),
            target=change.pick(states.tokens, NO_STATE),
            lag=links.lags(changed_at, action.at, acted_at),
            confidence=change.pick(links.cause_confidence, np.nan),
            link_confidence=placed.pick(links.link_confidence, np.nan),
            state_row=change.pick(state_side.source.event_row, NO_ROW),
            law_row=action.pick(law_side.source.event_row, NO_ROW),
        )
        # An action that changes nothing has its own case and confidence, and stays in the state that it met.
        idle, own = change.unlinked, placed.at[change.unlinked]
        rows.state_case[idle], rows.confidence[idle] = links.action_case[own], links.action_confidence[own]
        met = np.where(np.isnan(rows.confidence[idle]), UNLINKED, links.action_after[own])
        rows.source[idle] = rows.target[idle] = picked(states.tokens, met, NO_STATE)
        rows.law_case[action.unlinked] = picked(partner, rows.state_case[action.unlinked], UNLINKED)
        # A state that has no row is only the old value of the next one, whose `from` shows it.
        is_kept = (rows.state_row != NO_ROW) | (action.at != UNLINKED)
        return rows if is_kept.all() else rows.take(is_kept)

    firsts = range(0, len(changes), BATCH_ROWS)
    for at in range(0, len(firsts), BATCHES_AT_ONCE):
        yield from in_parallel(batch, firsts[at : at + BATCHES_AT_ONCE])


def _in_order(states: Log, laws: Log, links: Links) -> tuple[Ints, Ints]:
    """The state event and the placement of each row. The units left over come by law case, and single actions last."""
    order: Ints = np.arange(len(links.action_case), dtype=np.int32)
    log, *others = links.logs
    if others or len(links.reread) or log.several_units or log.case_column or not log.has_cases:
        law_case, time = links.action_law_case[links.placed], times_of(laws, links.placed)
        time = links.on_state_clock(links.placed, time)
        time = time[latest(~np.isnan(time))]
        order = np.lexsort([time, np.where(links.action_case == UNLINKED, law_case.astype(np.uint32), 0)])
    idle = idle_actions(order, links.cause)
    idle = idle[(idle < len(laws.tokens)) | (links.action_case[idle] != UNLINKED)]
    case_start = picked(states.offsets, links.action_case[idle], len(states.tokens))
    return interleaved(links.cause, idle, links.action_after[idle], case_start)


def states_before(states: Log) -> Ints:
    before = np.roll(states.tokens, 1)
    before[states.unbroken[:-1]] = NO_STATE
    return before


def sole_partners(links: Links, cases: int) -> Ints:
    """By state case: the law case that it is merged with, or UNLINKED if there is none or there are several."""
    case, partner = links.state_case[links.merged], np.full(cases, UNLINKED)
    partner[case] = links.law_case[links.merged]
    return np.where(np.bincount(case, minlength=cases) == 1, partner, UNLINKED)


def at_least(confidence: float, links: Links, states: Log) -> Links:
    """Without the links that have less. Nothing is then known of a change that may have had its cause among those."""
    is_undone = links.link_confidence.astype(np.float32) < np.float32(confidence)
    if not is_undone.any():
        return links
    has_lost = np.bincount(links.action_case[is_undone], minlength=len(states)) > 0
    cause = np.where(picked(is_undone, links.cause, False), UNLINKED, links.cause)
    return replace(
        links,
        merged=links.merged & (links.confidence.astype(np.float32) >= np.float32(confidence)),
        cause=cause,
        cause_confidence=np.where(
            (cause == UNLINKED) & has_lost.repeat(states.lengths), np.nan, links.cause_confidence
        ),
        action_case=np.where(is_undone, UNLINKED, links.action_case),
        link_confidence=np.where(is_undone, np.nan, links.link_confidence),
        action_after=np.where(is_undone, UNLINKED, links.action_after),
        action_confidence=np.where(is_undone, np.nan, links.action_confidence),
    )


def decoded_rows(side: Side, source: Ints, target: Ints, confidence: Floats) -> Iterator[MergedRows]:
    """The law log alone, with what was decoded for each of its events."""
    laws = side.log
    for start in range(0, len(laws.tokens), BATCH_ROWS):
        action = np.arange(start, min(start + BATCH_ROWS, len(laws.tokens)))
        yield MergedRows.blank(len(action))._replace(
            law_case=case_of(laws, action),
            time=times_of(laws, action),
            law=laws.tokens[action],
            source=source[action],
            target=target[action],
            confidence=confidence[action],
            law_row=side.source.event_row[action],
        )


def idle_actions(order: Ints, cause: Ints) -> Ints:
    """Of all the actions in some order, those that cause no change."""
    is_idle = np.ones(len(order) + 1, bool)  # UNLINKED indexes the spare last place
    is_idle[cause] = False
    return order.compress(is_idle.take(order))


def interleaved(cause: Ints, idle: Ints, after: Ints, case_start: Ints | int) -> tuple[Ints, Ints]:
    """The state event and the law event of each row, in order.

    Change i has the action `cause[i]`. The action `idle[j]` follows change `after[j]`, or, if that is UNLINKED, comes
    just before change `case_start[j]`. Those in one place keep their order.
    """
    # Two places between one change and the next: after the former, and before the latter.
    place = np.where(after == UNLINKED, 2 * case_start + 1, 2 * after.astype(np.int64) + 2)
    order = np.argsort(place, kind="stable")
    rows, is_change = place[order] // 2 + np.arange(len(idle)), np.ones(len(cause) + len(idle), bool)
    is_change[rows] = False
    change, action = np.full(len(is_change), UNLINKED, np.int32), np.empty(len(is_change), cause.dtype)
    at = np.flatnonzero(is_change)
    change[at], action[at], action[rows] = np.arange(len(cause), dtype=np.int32), cause, idle[order]
    return change, action


def listed_pairs(links: Links) -> Ints:
    """The positions of the pairs of cases worth listing: each case's best, and the rivals of a case in doubt."""
    is_best = np.diff(links.state_case, prepend=UNLINKED) != 0
    best = np.flatnonzero(is_best)[np.cumsum(is_best) - 1]
    least = LEAST_RIVAL * np.where(links.merged[best], links.confidence[best], 1)
    return np.flatnonzero(links.merged | is_best & (links.confidence > 0) | (links.confidence >= least))


def picked(values: Ints | Floats | Bools, positions: Ints, missing: float) -> np.ndarray:
    """`values[positions]`, with `missing` where a position is UNLINKED."""
    return Positions(positions).pick(values, missing)


def rounded(values: Floats) -> Floats:
    return np.asarray(values.astype(float, copy=False).round(DECIMALS) + 0.0)  # adding 0 turns -0.0 into 0.0


def case_of(log: Log, events: Ints) -> Ints:
    """UNLINKED gives UNLINKED, as it lies before the first offset."""
    return np.searchsorted(log.offsets, events, "right") - 1


def times_of(log: Log, events: Ints) -> Floats:
    return Positions(events).times_in(log)
