"""Findings as a table, with names in place of numbers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.arrays import Ints
from kinemap.core.groups import numbered
from kinemap.formats.table.write import TEXT, TIME, joined, timestamps
from kinemap.reasoning.audit.checking import STATUSES, Findings
from kinemap.traces.traces import NONE, Traces

SCHEMA = pa.schema(
    dict.fromkeys(["rule", "case", "status"], TEXT)
    | {"time": TIME, "confidence": pa.float64(), "event": TEXT, "other_event": TEXT, "other_time": TIME}
    | {"faults": pa.int64()}
)


def findings_table(traces: Traces, found: Findings, most: int | None = None) -> pa.Table:
    partner, confidence = found.partner[:most], found.confidence[:most].round(6)
    columns = [
        pa.repeat(pa.scalar(found.rule.name, TEXT), len(partner)),
        traces.ids.take(found.case[:most]),
        pa.array(STATUSES, TEXT).take(found.status[:most]),
        timestamps(found.time[:most]),
        pa.array(confidence, mask=np.isnan(confidence)),
        _described(traces, found.row[:most]),
        _described(traces, partner),
        timestamps(np.where(partner == NONE, np.nan, traces.time[partner])),
        pa.array(found.faults[:most]),
    ]
    return pa.table(columns, schema=SCHEMA)


def _described(traces: Traces, rows: Ints) -> pa.Array:
    """Many rows read alike, so only one of each kind is spelled out."""
    size = len(traces.states) + 1
    keys = ((traces.law[rows] + 1).astype(np.int64) * size + traces.source[rows] + 1) * size + traces.target[rows] + 1
    kinds, kind = numbered(np.where(rows == NONE, 0, keys))
    examples = np.empty(len(kinds), np.intp)
    examples[kind] = rows
    return _spelled(traces, examples).take(kind)


def _spelled(traces: Traces, rows: Ints) -> pa.Array:
    """Such as `close: Resolved -> Closed`, without the parts that the row lacks."""

    def names(known: list[str], codes: Ints) -> pa.Array:
        return pa.array(known, TEXT).take(pa.array(codes[rows], mask=(codes[rows] == NONE) | (rows == NONE)))

    law = names(list(traces.laws), traces.law)
    source, target = (names(list(traces.states), codes) for codes in (traces.source, traces.target))
    change = pc.if_else(traces.is_change[rows], pc.coalesce(joined(source, " -> ", target), target), None)
    return pc.coalesce(joined(law, ": ", change), law, change, target)
