"""Several action logs as one law log, one file after another. They share their laws and their columns by name."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from kinemap.core import limits
from kinemap.core.errors import InvalidInput
from kinemap.core.groups import offsets_of
from kinemap.core.log import Log, case_ids
from kinemap.core.source import NO_CASE, NO_ROW, Source, distinct_names
from kinemap.formats.table.batches import BATCH_ROWS
from kinemap.formats.table.kept import CELLS_FILE, cells_writer, read_cells
from kinemap.jobs.job import Job
from kinemap.merged.aligned import side_of
from kinemap.merged.rows import Side
from kinemap.store.products import SAMPLE, SOURCE
from kinemap.store.run import StoredRun
from kinemap.v1 import world_pb2 as pb
from kinemap.world.jobs import publish_log


def combine_logs(request: pb.CombineLogsRequest, job: Job) -> pb.LogSummary:
    runs = [job.input(run) for run in request.logs]
    if all(run.record.has(SAMPLE) for run in runs):  # in buckets, which the alignment reads where they are
        job.save(SAMPLE, sample := combined_log([run.load(SAMPLE) for run in runs]))
        return pb.LogSummary(vocabulary=len(sample.vocabulary), timestamps=True)
    sides = [side_of(run) for run in runs]
    limits.at_most(
        "the number of events in the action logs", sum(len(side.log.tokens) for side in sides), limits.EVENTS
    )
    if any(side.source.parts for side in sides):
        raise InvalidInput("one of these logs combines several already; give those instead")
    source = combined_source(sides)
    job.save(SOURCE, source)
    if source.columns:
        _write_cells(job.folder / CELLS_FILE, source.columns, runs, sides)
    return publish_log(job, combined_log([side.log for side in sides]))


def combined_log(logs: Sequence[Log]) -> Log:
    numbers = {name: number for number, name in enumerate(dict.fromkeys(n for log in logs for n in log.vocabulary))}
    tokens = [np.array([numbers[name] for name in log.vocabulary], np.int32)[log.tokens] for log in logs]
    times = np.concatenate([np.full(len(log.tokens), np.nan) if log.times is None else log.times for log in logs])
    starts = offsets_of(np.array([len(part) for part in tokens]))
    gaps = [log.gaps + start for log, start in zip(logs, starts, strict=False) if log.gaps is not None]
    return Log(
        np.concatenate(tokens),
        offsets_of(np.concatenate([log.lengths for log in logs])),
        list(numbers),
        [case for log in logs for case in case_ids(log)],
        None if np.isnan(times).all() else times,
        np.concatenate(gaps) if gaps else None,
    )


def combined_source(sides: Sequence[Side]) -> Source:
    parts, event_row, other_row, other_case = [], [], [], []
    cases, rows, others = 0, 0, sum(len(side.log) for side in sides)
    for side, name in zip(sides, distinct_names([side.name for side in sides]), strict=True):
        source = side.source
        parts.append(side.parts[0]._replace(name=name, first_case=cases, first_row=rows))
        event_row.append(np.where(source.event_row == NO_ROW, NO_ROW, source.event_row + rows))
        other_row.append(source.other_row + rows)
        moved = source.other_case + np.where(source.other_case < len(side.log), cases, others - len(side.log))
        other_case.append(np.where(source.other_case == NO_CASE, NO_CASE, moved))
        cases, rows, others = cases + len(side.log), rows + source.rows, others + len(source.other_cases)
    return Source(
        rows,
        list(dict.fromkeys(name for side in sides for name in side.source.columns)),
        np.concatenate(event_row),
        np.concatenate(other_row),
        np.concatenate(other_case),
        np.concatenate([side.source.other_time for side in sides]),
        [case for side in sides for case in side.source.other_cases],
        parts=parts,
    )


def _write_cells(path: Path, columns: Sequence[str], runs: Sequence[StoredRun], sides: Sequence[Side]) -> None:
    with cells_writer(path, columns) as writer:
        for run, side in zip(runs, sides, strict=True):
            cells = {}
            if side.source.columns:
                with run.open(CELLS_FILE) as own:
                    table = read_cells(own)
                cells = {name: table[name].chunk(0) for name in side.source.columns}
            for start in range(0, side.source.rows, BATCH_ROWS):
                size = min(BATCH_ROWS, side.source.rows - start)
                arrays = [
                    cells[name].slice(start, size).cast(pa.string()) if name in cells else pa.nulls(size, pa.string())
                    for name in columns
                ]
                writer.write(pa.RecordBatch.from_arrays(arrays, names=list(columns)))
