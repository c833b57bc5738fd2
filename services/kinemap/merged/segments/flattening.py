"""From logs and their links to a segment."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.blocks import by_blocks
from kinemap.core.groups import numbered, offsets_of, ranges
from kinemap.core.links import UNLINKED, LinkedLog, Links
from kinemap.core.source import NO_CASE, NO_ROW
from kinemap.formats.table.arrays import text_array, to_arrow
from kinemap.merged.names import Names
from kinemap.merged.others import law_cases_of_others
from kinemap.merged.rows import Side, picked
from kinemap.merged.segments.layout import weight_column
from kinemap.merged.segments.tables import CELL, STATE_LOG, Segment, Stretches, key_of, table_of, with_columns


def rows_of(side: Side, cells: pa.Table | None, first_log: int) -> pa.Table:
    """Its events in order, and then its other rows."""
    rows = _Rows(side, cells, first_log, _cases(side), side.ids, by_file=True)
    return rows.take(np.arange(len(rows.case)))


def segment_of(states: Side, laws: Side, links: Links, cells: Sequence[pa.Table | None]) -> Segment:
    whole = Flattened(states, laws, links, cells)
    return whole.take([np.arange(len(groups)) for groups in whole.groups])


class Flattened:
    """A segment whose rows are made only as they are taken, since its tables take far more memory than its logs.

    Groups are numbered in the order of their last events.
    """

    def __init__(
        self,
        states: Side,
        laws: Side,
        links: Links,
        cells: Sequence[pa.Table | None] = (None, None),
        groups: Sequence[Ints] | None = None,
    ) -> None:
        """`groups` are by row of each side, if they were stored."""
        unit, self._links = _joined(links.action_law_case, law_cases_of_others(laws, links)), links
        self._ours = _Rows(states, cells[0], STATE_LOG, _cases(states), states.ids, by_file=True)
        self._theirs = theirs = _Rows(laws, cells[1], STATE_LOG + 1, unit, Names(laws, links).ids, by_file=False)
        self._offsets, self._order = states.log.offsets, None
        self._state_group, self._law_group = group = groups or [own.group.repeat(own.rows) for own in self.stretches]
        if links.more_ids:  # cases from another column than was imported, whose events are not yet in order
            self._order = np.argsort(np.where(unit >= len(laws.ids), theirs.time, 0), kind="stable")
        in_order = group[1] if self._order is None else group[1][self._order]
        self.groups: Sequence[Ints] = group[0], in_order, group[1][links.repeated], group[1][links.action]

    @cached_property
    def stretches(self) -> Sequence[Stretches]:
        ours, theirs, links = self._ours, self._theirs, self._links
        acted = by_blocks(lambda rows: theirs.time[rows] - _ahead(theirs, links, rows), np.arange(len(theirs.case)))
        return _grouped(ours.stretches(ours.time), theirs.stretches(acted), links)

    def source_rows(self, side: int, positions: Ints) -> Ints:
        """Where the cells of these rows of a side's table are."""
        return self._theirs.rows(self._in_order(positions))[0] if side else self._ours.rows(positions)[0]

    def take(self, rows: Sequence[Ints]) -> Segment:
        """The rows at these positions in each table."""
        links, (changes, actions, further, edges) = self._links, rows
        actions = self._in_order(actions)
        change, action = self._ours.events(changes), self._theirs.events(actions)
        cause = picked(links.placed, picked(links.cause, change, UNLINKED), UNLINKED)
        ours = with_columns(
            self._ours.take(changes),
            group=self._state_group[changes].astype(np.int64),
            cause=self._theirs.keys(cause),
            confidence=picked(links.cause_confidence, change, np.nan).astype(np.float32),
        )
        theirs = with_columns(
            self._theirs.take(actions), ahead=_ahead(self._theirs, links, actions), **self._placed(action, actions)
        )
        repeated = links.repeated[further]
        placed = self._placed(len(links.action_law_case) + further, repeated)
        return Segment(ours, theirs, table_of(action=self._theirs.keys(repeated), **placed), self._edges(edges))

    def _in_order(self, actions: Ints) -> Ints:
        return actions if self._order is None else self._order[actions]

    def _placed(self, placements: Ints, rows: Ints) -> dict[str, NDArray[Any]]:
        links = self._links
        return {
            "group": self._law_group[rows].astype(np.int64),
            "in_case": self._case_keys(picked(links.action_case, placements, UNLINKED)),
            "after": self._ours.keys(picked(links.action_after, placements, UNLINKED)),
            "link_confidence": picked(links.link_confidence, placements, np.nan).astype(np.float32),
            "confidence": picked(links.action_confidence, placements, np.nan).astype(np.float32),
        }

    def _edges(self, edges: Ints) -> pa.Table:
        links = self._links
        case, action, first = links.state_case[edges], links.action[edges], links.first_anchor[edges].astype(np.int64)
        sizes = np.where(first == UNLINKED, 0, self._offsets[case + 1] - self._offsets[case])
        run, offsets, weights = ranges(first, sizes), to_arrow(offsets_of(sizes)), links.weights[edges]
        return table_of(
            case=self._case_keys(case),
            action=self._theirs.keys(action),
            confidence=links.confidence[edges].astype(np.float32),
            merged=links.merged[edges],
            anchors=pa.LargeListArray.from_arrays(offsets, to_arrow(self._theirs.keys(links.anchor[run]))),
            anchor_weights=pa.LargeListArray.from_arrays(
                offsets, to_arrow(links.anchor_weight[run].astype(np.float32))
            ),
            **{weight_column(one): weights[:, at].astype(np.float32) for at, one in enumerate(links.comparisons)},
            group=self._law_group[action].astype(np.int64),
        )

    def _case_keys(self, cases: Ints) -> Ints:
        """Those of their last events."""
        return self._ours.keys(self._offsets[cases + 1] - 1)


class _Rows:
    """A side's events in order, and then its other rows. With `by_file`, a file that has no ids shows no case."""

    def __init__(
        self, side: Side, cells: pa.Table | None, first_log: int, case: Ints, ids: Sequence[str], *, by_file: bool
    ) -> None:
        log, source = side.log, side.source
        self._side, self._cells, self._first_log, self.case = side, cells, first_log, case
        self._row = _joined(source.event_row, source.other_row)
        self.time = _joined(np.full(len(log.tokens), np.nan) if log.times is None else log.times, source.other_time)
        self._is_gap = np.zeros(len(case), bool)
        self._is_gap[log.gaps if log.gaps is not None else []] = True
        self._shows_case = np.array([file.has_ids or not by_file for file in side.parts])
        self._ids, self._tokens = (text_array(["", *names]).cast(pa.large_string()) for names in (ids, log.vocabulary))

    def events(self, positions: Ints) -> Ints:
        """UNLINKED for the other rows."""
        return np.where(positions < len(self._side.log.tokens), positions, UNLINKED)

    def keys(self, positions: Ints) -> Ints:
        """UNLINKED gives UNLINKED."""
        keys, linked = np.full(len(positions), UNLINKED), np.flatnonzero(positions != UNLINKED)
        row, is_old = self.rows(positions[linked])
        keys[linked] = key_of(self._side.numbers_of(row), is_old, self._first_log + self._side.part_of(row))
        return keys

    def stretches(self, time: Floats) -> Stretches:
        """Their groups are their cases, or UNLINKED. `time` is by row."""
        side, case, events = self._side, self.case, len(self._side.log.tokens)
        is_first = case == UNLINKED
        is_first[1:] |= case[1:] != case[:-1]
        is_first[:1] = is_first[events : events + 1] = True
        starts = np.flatnonzero(is_first)
        rows = np.diff(starts, append=len(case))
        row = np.maximum(np.maximum.reduceat(self._row, starts), self.rows(starts)[0])
        part = side.part_of(row)
        return Stretches(
            group=case[starts],
            log=self._first_log + part,
            case=self._shown_cases(starts, part),
            rows=rows,
            events=rows * (starts < events),
            first=np.fmin.reduceat(time, starts),
            last=np.fmax.reduceat(time, starts),
            last_row=side.numbers_of(row),
        )

    def take(self, positions: Ints) -> pa.Table:
        side, cells, (row, is_old) = self._side, self._cells, self.rows(positions)
        part, own = side.part_of(row), cells.take(to_arrow(row)) if cells is not None and cells.num_columns else None
        return table_of(
            log=(self._first_log + part).astype(np.int8),
            case=self._shown_cases(positions, part),
            token=_named(picked(side.log.tokens, self.events(positions), UNLINKED), self._tokens),
            time=self.time[positions],
            row=side.numbers_of(row),
            is_old=is_old,
            gap=self._is_gap[positions],
            **({} if own is None else {CELL + name: own[name] for name in own.column_names}),
        )

    def _shown_cases(self, positions: Ints, part: Ints) -> pa.Array:
        return _named(np.where(self._shows_case[part], self.case[positions], NO_CASE), self._ids)

    def rows(self, positions: Ints) -> tuple[Ints, Bools]:
        """Of the source, and whether each is only an old value, which stands in the next event's row."""
        row = self._row.take(positions).astype(np.int64)
        is_old = row == NO_ROW
        row[is_old] = self._row.take(positions[is_old] + 1, mode="wrap")
        return row, is_old


def no_links(states: Side, laws: Side) -> Links:
    """For logs that share no case, which later rows may yet show to."""
    firsts, log = np.array([part.first_case for part in laws.parts]), laws.log
    has_cases = np.array([part.has_ids for part in laws.parts]) | (np.diff(firsts, append=len(log)) > 1)
    logs = [
        LinkedLog(part.name, int(log.offsets[part.first_case]), None, bool(own), "", False, False, [], 0.0, [], [])
        for part, own in zip(laws.parts, has_cases, strict=True)
    ]
    unit = np.where(has_cases.repeat(np.diff(firsts, append=len(log))), np.arange(len(log)), UNLINKED)
    changes, actions = len(states.log.tokens), len(log.tokens)
    fields: dict[str, Any] = {
        **dict.fromkeys(
            ["reread", "state_case", "law_case", "action", "first_anchor", "anchor", "repeated"], firsts[:0]
        ),
        **dict.fromkeys(["reread_ahead", "confidence", "anchor_weight"], np.empty(0)),
        **dict.fromkeys(["action_case", "action_after"], np.full(actions, UNLINKED)),
        **dict.fromkeys(["link_confidence", "action_confidence"], np.full(actions, np.nan)),
    }
    return Links(
        logs=logs,
        comparisons=[],
        action_law_case=unit.repeat(log.lengths),
        more_ids=[],
        weights=np.empty((0, 0)),
        merged=np.empty(0, bool),
        cause=np.full(changes, UNLINKED),
        cause_confidence=np.full(changes, np.nan),
        **fields,
    )


def _grouped(ours: Stretches, theirs: Stretches, links: Links) -> list[Stretches]:
    """With groups in place of cases. A row with no case is on its own, unless it is placed in one."""
    from kinemap.core.graphs import components  # loads Numba, which an import in buckets does without

    nodes, size = [], 0
    for side in ours, theirs:
        node, alone = side.group.astype(np.int32) + np.int32(size), np.flatnonzero(side.group == UNLINKED)
        size += int(side.group.max(initial=UNLINKED)) + 1
        node[alone] = size + np.arange(len(alone))
        nodes.append(node)
        size += len(alone)
    of_action = nodes[1].repeat(theirs.rows)
    case, unit = links.action_case, _joined(of_action[: len(links.action_law_case)], of_action[links.repeated])
    is_wanted = case != UNLINKED
    is_wanted[1:] &= (case[1:] != case[:-1]) | (unit[1:] != unit[:-1])
    wanted, merged = np.flatnonzero(is_wanted), np.flatnonzero(links.merged)
    pairs = np.r_[case[wanted], links.state_case[merged]], np.r_[unit[wanted], of_action[links.action[merged]]]
    used, group = numbered(components(*pairs, size)[np.concatenate(nodes)])
    last, rank = np.full(len(used), -np.inf), np.empty(len(used), np.int32)
    np.fmax.at(last, group, np.r_[ours.last, theirs.last])
    rank[np.argsort(last, kind="stable")] = np.arange(len(last))
    ranks = np.split(rank[group], [len(ours.group)])
    return [ours._replace(group=ranks[0]), theirs._replace(group=ranks[1])]


def _ahead(laws: _Rows, links: Links, positions: Ints) -> Floats:
    """The offset of each action's clock, and 0 for the other rows."""
    shown, actions = laws.time[positions], laws.events(positions)
    return np.where(actions == UNLINKED, 0, np.nan_to_num(shown - links.on_state_clock(positions, shown)))


def _cases(side: Side) -> Ints:
    return _joined(np.arange(len(side.log), dtype=np.int32).repeat(side.log.lengths), side.source.other_case)


def _named(numbers: Ints, texts: pa.Array) -> pa.DictionaryArray:
    """The first text is blank, for -1."""
    return pa.DictionaryArray.from_arrays(to_arrow((numbers + 1).astype(np.int32)), texts)


def _joined(events: NDArray[Any], others: NDArray[Any]) -> NDArray[Any]:
    """With no copy if there are no others."""
    return np.r_[events, others] if len(others) else events
