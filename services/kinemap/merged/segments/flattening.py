"""From logs and their links to a segment."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from kinemap.core.arrays import Floats, Ints
from kinemap.core.graphs import components
from kinemap.core.groups import offsets_of, ranges
from kinemap.core.links import UNLINKED, LinkedLog, Links
from kinemap.core.source import NO_CASE, NO_ROW
from kinemap.formats.table.arrays import text_array, to_arrow
from kinemap.merged.names import Names
from kinemap.merged.others import law_cases_of_others
from kinemap.merged.rows import Side, picked
from kinemap.merged.segments.layout import weight_column
from kinemap.merged.segments.tables import CELL, STATE_LOG, Segment, keys_of, table_of, values, with_columns


def rows_of(side: Side, cells: pa.Table | None, first_log: int) -> pa.Table:
    """Its events in order, and then its other rows."""
    log, source = side.log, side.source
    is_old, others = source.event_row == NO_ROW, len(source.other_row)
    row = np.r_[np.where(is_old, np.roll(source.event_row, -1), source.event_row), source.other_row]
    part, is_gap = side.part_of(row), np.zeros(len(row), bool)
    is_gap[log.gaps if log.gaps is not None else []] = True
    has_ids = np.array([file.has_ids for file in side.parts])[part]
    own = cells.take(to_arrow(row)) if cells is not None and cells.num_columns else pa.table({})
    return table_of(
        log=(first_log + part).astype(np.int8),
        case=_named(np.where(has_ids, _cases(side), NO_CASE), side.ids),
        token=_named(np.r_[log.tokens, np.full(others, UNLINKED)], log.vocabulary),
        time=np.r_[np.full(len(is_old), np.nan) if log.times is None else log.times, source.other_time],
        row=side.numbers_of(row),
        is_old=np.r_[is_old, np.zeros(others, bool)],
        gap=is_gap,
        **{CELL + name: own[name] for name in own.column_names},
    )


def segment_of(states: Side, laws: Side, links: Links, cells: Sequence[pa.Table | None]) -> Segment:
    """Groups are numbered in the order of their last events."""
    ours, theirs = rows_of(states, cells[0], STATE_LOG), rows_of(laws, cells[1], STATE_LOG + 1)
    state_key, law_key = keys_of(ours), keys_of(theirs)
    case_key, actions = state_key[states.log.offsets[1:] - 1], len(laws.log.tokens)
    ids, unit = Names(laws, links).ids, np.r_[links.action_law_case, law_cases_of_others(laws, links)]
    shown, is_action = values(theirs, "time", float), np.arange(len(theirs)) < actions
    ahead = np.zeros(len(theirs))
    ahead[is_action] = np.nan_to_num(shown[is_action] - links.on_state_clock(np.arange(actions), shown[is_action]))
    state_group, law_group = _groups(states, unit, links, np.r_[values(ours, "time", float), shown - ahead])

    placed = {
        "in_case": picked(case_key, links.action_case, UNLINKED),
        "after": picked(state_key, links.action_after, UNLINKED),
        "link_confidence": links.link_confidence.astype(np.float32),
        "confidence": links.action_confidence.astype(np.float32),
    }
    ours = with_columns(
        ours,
        group=state_group,
        cause=_padded(picked(law_key[links.placed], links.cause, UNLINKED), len(ours)),
        confidence=_padded(links.cause_confidence.astype(np.float32), len(ours)),
    )
    own = {name: _padded(column[:actions], len(theirs)) for name, column in placed.items()}
    theirs = with_columns(theirs, group=law_group, case=_named(unit, ids), ahead=ahead, **own)
    if links.more_ids:  # cases from another column than was imported, whose events are not yet in order
        theirs = theirs.take(to_arrow(np.argsort(np.where(unit >= len(laws.ids), shown, 0), kind="stable")))
    further = {name: column[actions:] for name, column in placed.items()}
    edges = _edges(states.log.lengths, links, case_key, law_key)
    return Segment(
        ours,
        theirs,
        table_of(group=law_group[links.repeated], action=law_key[links.repeated], **further),
        with_columns(edges, group=law_group[links.action]),
    )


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


def _groups(states: Side, unit: Ints, links: Links, time: Floats) -> list[Ints]:
    """By row of each side. A row with no case is on its own, unless it is placed in one."""
    case = np.r_[_cases(states), np.where(unit == UNLINKED, UNLINKED, len(states.ids) + unit)]
    node = np.where(case == UNLINKED, case.max() + np.cumsum(case == UNLINKED), case)
    of_law_row, is_placed = node[len(node) - len(unit) :], links.action_case != UNLINKED
    group = components(
        np.r_[links.action_case[is_placed], links.state_case[links.merged]],
        of_law_row[np.r_[links.placed[is_placed], links.action[links.merged]]],
        node.max() + 1,
    )[node]
    last = np.full(group.max() + 1, np.inf)  # of the numbers that no row has, which then come last
    last[group] = -np.inf
    np.fmax.at(last, group, time)
    return np.split(np.argsort(np.argsort(last, kind="stable"))[group], [len(node) - len(unit)])


def _edges(lengths: Ints, links: Links, case_key: Ints, law_key: Ints) -> pa.Table:
    sizes = np.where(links.first_anchor == UNLINKED, 0, lengths[links.state_case])
    run, offsets = ranges(links.first_anchor.astype(np.int64), sizes), to_arrow(offsets_of(sizes))
    anchors, weights = picked(law_key, links.anchor[run], UNLINKED), links.anchor_weight[run].astype(np.float32)
    return table_of(
        case=case_key[links.state_case],
        action=law_key[links.action],
        confidence=links.confidence.astype(np.float32),
        merged=links.merged,
        anchors=pa.LargeListArray.from_arrays(offsets, to_arrow(anchors)),
        anchor_weights=pa.LargeListArray.from_arrays(offsets, to_arrow(weights)),
        **{weight_column(one): links.weights[:, at].astype(np.float32) for at, one in enumerate(links.comparisons)},
    )


def _cases(side: Side) -> Ints:
    return np.append(np.repeat(np.arange(len(side.log)), side.log.lengths), side.source.other_case)


def _named(numbers: Ints, names: Sequence[str]) -> pa.DictionaryArray:
    """-1 is blank."""
    texts = text_array(["", *names]).cast(pa.large_string())
    return pa.DictionaryArray.from_arrays(to_arrow((numbers + 1).astype(np.int32)), texts)


def _padded(column: NDArray[Any], rows: int) -> NDArray[Any]:
    """For the rows that hold no event."""
    return np.pad(column, (0, rows - len(column)), constant_values=UNLINKED if column.dtype.kind == "i" else np.nan)
