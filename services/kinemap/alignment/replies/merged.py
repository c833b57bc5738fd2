"""The merged log and the links between cases, as files that are sent while they are made."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa

from kinemap.core import limits
from kinemap.core.arrays import Floats, Ints
from kinemap.core.log import Log
from kinemap.core.parallel import read_ahead
from kinemap.formats.logs import write_xes as xes
from kinemap.formats.output import TABLE_SUFFIXES
from kinemap.formats.table.write import table_bytes
from kinemap.merged import tables
from kinemap.merged.aligned import AlignedLogs
from kinemap.merged.partitions import CASES, EVENTS, stored_rows
from kinemap.merged.reading import MergedLog
from kinemap.rpc.exports import in_chunks, suffix_among
from kinemap.store.links import VALUE_TABLE
from kinemap.store.products import DICTIONARY, MACHINE
from kinemap.store.run import StoredRun
from kinemap.store.store import Store
from kinemap.v1 import linking_pb2 as pb


def events_file(store: Store, request: pb.ExportEventsRequest) -> Iterator[bytes]:
    suffix = suffix_among(request.file_name, [*TABLE_SUFFIXES, ".xes"])
    limits.within("min_confidence", request.min_confidence, 0, 1)
    logs = _logs(store, request.run)
    if request.min_confidence or not (stored := stored_rows(logs.run, EVENTS)):
        merged = MergedLog(logs, partial(_decode, logs.run), request.min_confidence)
        stored = merged.schema, merged.batches()
    schema, batches = stored[0], read_ahead(stored[1])
    if suffix == ".xes":
        return in_chunks(xes.xes_bytes(map(_for_xes, batches)))
    return in_chunks(table_bytes(schema, batches, suffix))


def cases_file(store: Store, request: pb.ExportCasesRequest) -> Iterator[bytes]:
    suffix = suffix_among(request.file_name, TABLE_SUFFIXES)
    logs = _logs(store, request.run)
    if stored := stored_rows(logs.run, CASES):
        return in_chunks(table_bytes(*stored, suffix))
    rows = [tables.cases_table(logs.states.log, logs.laws, logs.links)] if logs.links else []
    return in_chunks(table_bytes(tables.CASES, rows, suffix))


def values_file(store: Store, request: pb.ExportValuesRequest) -> Iterator[bytes]:
    suffix, run = suffix_among(request.file_name, TABLE_SUFFIXES), _logs(store, request.run).run
    rows = [tables.values_table(run.load(VALUE_TABLE))] if run.record.has(VALUE_TABLE) else []
    return in_chunks(table_bytes(tables.VALUES, rows, suffix))


def _logs(store: Store, reference: str) -> AlignedLogs:
    return AlignedLogs(store.resolve(reference), store.resolve)


def _decode(run: StoredRun, states: Log, laws: Log) -> tuple[Ints, Ints, Floats]:
    from kinemap.alignment.decoding.batch import decode_log

    return decode_log(run.load(DICTIONARY), run.load(MACHINE), laws, states.vocabulary)


def _for_xes(rows: pa.Table) -> pa.Table:
    standard = {"case": xes.CASE, "time": xes.TIMESTAMP}
    named = rows.add_column(0, xes.ACTIVITY, tables.activities(rows))
    return named.rename_columns([standard.get(name, name) for name in named.column_names])
