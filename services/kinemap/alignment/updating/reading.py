"""Reads a later export as its log's first one was read."""

import tempfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kinemap.core.errors import InvalidInput, NoEvents
from kinemap.core.log import Log
from kinemap.core.source import Part, Source
from kinemap.formats.cells import cleaned, heading
from kinemap.formats.logs.options import DATE_ORDERS, NO_COLUMN, Settled
from kinemap.formats.table.kept import read_cells
from kinemap.jobs.job import Job
from kinemap.merged.rows import Side
from kinemap.merged.segments.flattening import rows_of
from kinemap.merged.segments.tables import CELL, decoded, filtered, has_event, values
from kinemap.rpc.combined import logs_in
from kinemap.rpc.imports import read_uploads
from kinemap.rpc.wire import run_message, unpack
from kinemap.store.run import StoredRun
from kinemap.v1.common_pb2 import LEVEL_LAW, LEVEL_STATE
from kinemap.v1.updates_pb2 import UpdatedLog
from kinemap.v1.world_pb2 import ImportLogRequest, LogSummary

OF_ONE_EXPORT = "options", "file", "more_files", "bucket_events"
# The time formats that a short export may not show, by the note that the first export's import made of them.
NOTED_FORMATS = {f"dates were read {order}": order for order in DATE_ORDERS}
NOTED_FORMATS["times are too small to be dates, and were read as seconds from an unknown start"] = "seconds"


def first_readings(alignment: StoredRun, find: Callable[[str], StoredRun]) -> list[UpdatedLog]:
    """How each of its logs was imported."""
    states, laws = (find(alignment.record.inputs[field]).record for field in ("states", "laws"))
    logs = list[UpdatedLog]()
    for record in [states, *(find(log).record for log in logs_in(run_message(laws)))]:
        reading = unpack(record.request, ImportLogRequest) if record.kind == "import-log" else ImportLogRequest()
        reading.level = reading.level or (LEVEL_LAW if logs else LEVEL_STATE)
        summary = unpack(record.result, LogSummary)
        reading.time_format = reading.time_format or "".join(NOTED_FORMATS.get(note, "") for note in summary.notes)
        logs.append(UpdatedLog(reading=_without_files(reading), columns=summary.columns))
    return logs


def settled_by(rows: pa.Table, log: UpdatedLog, file: Part) -> Settled:
    """From some of the log's stored rows."""
    events = filtered(rows, has_event(rows) & ~values(rows, "is_old", bool))

    def cells(role: str) -> pa.ChunkedArray:
        name = CELL + "".join(file.roles.get(role, ()))
        return events[name] if name in events.column_names else pa.chunked_array([pa.nulls(len(events), pa.string())])

    fields = {cleaned(field) for field in cells("field").unique().to_pylist() if field}
    steps = {
        (activity, step.as_py())
        for step in cells("lifecycle").drop_null().unique()
        for activity in events["token"].filter(pc.equal(cells("lifecycle"), step)).unique().to_pylist()
    }
    return Settled(dict(log.columns), fields, steps, bool(pc.min(pc.binary_length(cells("case"))).as_py()))


def read_export(
    given: ImportLogRequest, log: UpdatedLog, file: Part, number: int, job: Job, settled: Settled | None = None
) -> pa.Table | None:
    """Its rows, if it has any. `log` gets its origin, its notes and any option that `given` sets."""
    if log.reading.format == "arrow":  # which the client chose, for a query or a frame
        log.reading.ClearField("format")
    request = ImportLogRequest()
    request.CopyFrom(log.reading)
    request.ClearField("origin")
    for field, _ in given.ListFields():
        request.ClearField(field.name)  # type: ignore[arg-type]
    request.MergeFrom(given)
    reading = _without_files(request)
    if _grows(log.reading) and not _grows(given):  # or else one late file would end a nightly job's reading
        reading.origin.CopyFrom(log.reading.origin)
        reading.file.name = log.reading.file.name
    log.reading.CopyFrom(reading)
    if not file.has_ids or file.case_guesses:
        request.case = given.case or "".join(file.case_guesses[:1]) or NO_COLUMN
    cells = Path(tempfile.mkdtemp(), "cells")
    try:
        events, source, summary = _by_the_same_columns(request, log, job, cells, settled)
    except NoEvents as nothing:
        log.notes.append(str(nothing))
        return None
    log.notes.extend([*summary.notes, *(f"skipped {skipped.count:,} {skipped.reason}" for skipped in summary.skipped)])
    if file.has_ids and events.cases is None:
        raise InvalidInput(f"{given.file.name} has no case ids, which {file.name} had; export them too")
    if not source or not source.columns:
        return decoded(rows_of(Side(events, source) if source else Side.without_table(events), None, number))
    known = {heading(name): name for name in file.columns if name not in source.columns}
    names = [name if name in file.columns else known.pop(heading(name), name) for name in source.columns]
    side = Side(events, replace(source, columns=names))
    return decoded(rows_of(side, read_cells(cells).rename_columns(names), number))


def _by_the_same_columns(
    request: ImportLogRequest, log: UpdatedLog, job: Job, cells: Path, settled: Settled | None
) -> tuple[Log, Source | None, LogSummary]:
    """Naming a column turns off what is read beside it, such as a zone, so it is named only if another is chosen."""
    first = {role: log.columns.get(role, "") for role in ("case", "event", "time") if not getattr(request, role)}
    with suppress(InvalidInput):
        found = read_uploads(request, job, cells, settled)
        differing = {role for role in first if heading(found[2].columns.get(role, "")) != heading(first[role])}
        if not (differing and log.columns):
            return found
        first = {role: first[role] for role in differing}
    if first.get("time") and "zone" in log.columns:
        first["time"] += f"+{log.columns['zone']}"
    for role, column in first.items() if log.columns else ():
        setattr(request, role, column or NO_COLUMN)
    return read_uploads(request, job, cells, settled)


def _grows(request: ImportLogRequest) -> bool:
    """Whether its source is a query, a folder or a glob."""
    origin = request.origin
    return bool(origin.url) or (len(origin.paths) == 1 and origin.name != request.file.name)


def _without_files(request: ImportLogRequest) -> ImportLogRequest:
    copy = ImportLogRequest()
    copy.CopyFrom(request)
    for field in OF_ONE_EXPORT:
        copy.ClearField(field)  # type: ignore[arg-type]
    copy.file.name = request.file.name
    return copy
