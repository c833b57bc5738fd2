"""The merged log and the links between cases as tables, with names in place of numbers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Bools, Floats, Ints
from kinemap.core.links import UNLINKED, Links, ValueTable
from kinemap.core.log import Log, case_ids
from kinemap.formats.table.write import BATCH_CELLS, TEXT, TIME, joined, timestamps
from kinemap.merged.names import LAW_PREFIX, Names
from kinemap.merged.others import all_rows, other_rows
from kinemap.merged.rows import MergedRows, Side, listed_pairs, rounded, source_headings

NUMBER = pa.float64()
EVENT_COLUMNS = {
    "case": TEXT,
    "state_case": TEXT,
    "law_case": TEXT,
    "time": TIME,
    "law": TEXT,
    "from": TEXT,
    "to": TEXT,
    "lag": NUMBER,
    "confidence": NUMBER,
    "link_confidence": NUMBER,
    "log": TEXT,
}
CASES = pa.schema({"state_case": TEXT, "law_case": TEXT, "confidence": NUMBER, "merged": pa.bool_(), "log": TEXT})
VALUES = pa.schema(
    dict.fromkeys(["log", "state_column", "state_value", "law_column", "law_value"], TEXT)
    | {"cases": NUMBER, "share": NUMBER}
)


def events_schema(states: Side, laws: Side) -> pa.Schema:
    return pa.schema(EVENT_COLUMNS | dict.fromkeys(source_headings(states, laws), TEXT))


def event_batches(
    states: Side,
    laws: Side,
    links: Links | None,
    events: Iterable[MergedRows],
    cells: Mapping[str, pa.Table],
    columns: Sequence[str],
) -> Iterator[pa.Table]:
    """The rows of `events` and those with no event, a case's together. Text is dictionary-encoded where it can be.

    Source columns not in `cells` are null.
    """
    others = other_rows(states, laws, links)
    names = Names(laws, links)
    state_ids, law_ids = cache(lambda: _texts(states.ids)), cache(lambda: _texts(names.ids))
    state_names, law_names, files = map(
        _texts, (states.log.vocabulary, laws.log.vocabulary, [part.name for part in laws.parts])
    )

    ids = cache(lambda: merged_ids(states, laws, links, others))
    makers: dict[str, Callable[[MergedRows], pa.Array]] = {
        "case": lambda rows: _coded(ids(), rows.case(len(states.ids))),
        "state_case": lambda rows: _coded(state_ids(), rows.state_case),
        "law_case": lambda rows: _coded(law_ids(), rows.law_case),
        "time": lambda rows: timestamps(rows.time),
        "law": lambda rows: _coded(law_names, rows.law),
        "from": lambda rows: _coded(state_names, rows.source),
        "to": lambda rows: _coded(state_names, rows.target),
        "lag": lambda rows: _numbers(rows.lag),
        "confidence": lambda rows: _numbers(rows.confidence),
        "link_confidence": lambda rows: _numbers(rows.link_confidence),
        "log": lambda rows: _coded(files, laws.part_of(rows.law_row)),
    }

    def column(heading: str, rows: MergedRows) -> pa.Array:
        if heading in makers:
            return makers[heading](rows)
        level, _, name = heading.partition(":")
        if level not in cells:
            return pa.nulls(len(rows.time), TEXT)
        return _take(cells[level][name], rows.state_row if level == "state" else rows.law_row)

    for rows in _at_most(max(BATCH_CELLS // len(columns), 1), all_rows(states, laws, links, events, others)):
        yield pa.table([column(heading, rows) for heading in columns], names=list(columns))


def merged_ids(states: Side, laws: Side, links: Links | None, others: MergedRows) -> pa.Array:
    """By `MergedRows.case`. Law cases that are linked have no id of their own there.

    Those that are not get a prefix if one of their ids is also that of a state case with rows.
    """
    names, state_ids = Names(laws, links), _texts(states.ids)
    if links is None:
        return pa.concat_arrays([state_ids, _texts(names.distinct)])
    shown = _unlinked_cases(names, links, others)
    law_ids = _texts([names.distinct[case] for case in np.flatnonzero(shown).tolist()])
    has_rows = np.arange(len(states.ids) + 1) < len(states.log)  # UNLINKED indexes the spare last place
    has_rows[others.state_case] = True
    while len(law_ids) and pc.any(pc.is_in(state_ids.filter(has_rows[:-1]), law_ids)).as_py():
        law_ids = joined(LAW_PREFIX, law_ids)
    return pa.concat_arrays([state_ids, _take(law_ids, np.where(shown, np.cumsum(shown) - 1, UNLINKED)).fill_null("")])


def activities(rows: pa.Table) -> pa.Array:
    """A name for each row of the merged log, for formats in which every event needs one."""
    return pc.coalesce(rows["law"], joined("-> ", rows["to"]), pa.scalar("(no event)", TEXT))


def cases_table(states: Log, laws: Side, links: Links) -> pa.Table:
    pairs, names = listed_pairs(links), Names(laws, links)
    law_case, action = links.law_case[pairs], links.action[pairs]
    units = _take(_texts(names.ids), law_case)
    if (is_single := law_case == UNLINKED).any():
        units = pc.replace_with_mask(units, pa.array(is_single), _texts(names.of_actions(action[is_single])))
    files = _take(_texts([part.name for part in laws.parts]), links.log_of(action))
    state_ids = _take(_texts(case_ids(states)), links.state_case[pairs])
    return pa.table(
        [state_ids, units, _numbers(links.confidence[pairs]), pa.array(links.merged[pairs]), files], schema=CASES
    )


def values_table(values: ValueTable) -> pa.Table:
    names = [_texts(getattr(values, name)) for name in VALUES.names[:-2]]
    return pa.table([*names, _numbers(values.cases.round(1)), _numbers(values.share)], schema=VALUES)


def _at_most(size: int, batches: Iterable[MergedRows]) -> Iterator[MergedRows]:
    for rows in batches:
        for start in range(0, len(rows.time), size):
            yield rows.take(slice(start, start + size))


def _unlinked_cases(names: Names, links: Links, others: MergedRows) -> Bools:
    """By law case: the `case` column shows its id."""
    shown = np.zeros(len(names.ids) + 1, bool)  # UNLINKED indexes the spare last place
    shown[links.action_law_case[links.action_case[: len(links.action_law_case)] == UNLINKED]] = True
    shown[others.law_case[others.state_case == UNLINKED]] = True
    return shown[:-1]


def _texts(names: Sequence[str]) -> pa.Array:
    return pa.array(names, TEXT)


def _take(values: pa.Array | pa.Table, positions: Ints) -> pa.Array | pa.Table:
    return values.take(pa.array(positions, mask=positions < 0))


def _coded(values: pa.Array, positions: Ints) -> pa.Array:
    return pa.DictionaryArray.from_arrays(positions.astype(np.int32), values, mask=positions < 0, safe=False)


def _numbers(values: Floats) -> pa.Array:
    return pa.array(rounded(values), mask=np.isnan(values))
