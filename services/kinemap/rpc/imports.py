"""Reads the log that an ImportLogRequest holds, for any service's job."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from kinemap.core import limits
from kinemap.core.enums import enum_word
from kinemap.core.errors import InvalidInput
from kinemap.core.log import Log
from kinemap.core.source import Source
from kinemap.formats.logs.options import LogOptions, Reading, Settled
from kinemap.v1 import world_pb2 as pb
from kinemap.v1.common_pb2 import Level

if TYPE_CHECKING:
    from kinemap.jobs.job import Job


def log_options(request: pb.ImportLogRequest, settled: Settled | None = None) -> LogOptions:
    limits.at_most("the number of files in a log", 1 + len(request.more_files), limits.FILES)
    if request.bucket_events:
        limits.within("window_events, or bucket_events,", request.bucket_events, *limits.WINDOW_EVENTS)
        if request.gap:
            raise InvalidInput("a log in buckets takes no gap; leave one of them out")
    return LogOptions(
        format=request.format,
        case=request.case,
        event=request.event,
        time=request.time,
        level=enum_word(Level.DESCRIPTOR, request.level),
        time_format=request.time_format,
        separator=request.separator,
        sheet=request.sheet,
        gap=request.gap,
        encoding=request.encoding,
        where=tuple(request.where),
        keep=tuple(request.keep),
        settled=settled,
    )


def read_uploads(
    request: pb.ImportLogRequest, job: "Job", cells: Path, settled: Settled | None = None
) -> tuple[Log, Source | None, pb.LogSummary]:
    """The columns that are to be kept are written to the file `cells`."""
    from kinemap.formats.logs.read import read_exports, read_log_and_source

    def files() -> Iterator[tuple[Path, str]]:
        for number, file in enumerate([request.file, *request.more_files]):
            job.progress(number / (len(request.more_files) + 2), f"reading {file.name}")
            with job.open(file) as path:
                yield path, file.name

    options = log_options(request, settled)
    if request.more_files:
        log, report, source = read_exports(files(), request.origin.name or request.file.name, options, cells)
        report.notes.insert(0, f"{len(request.more_files) + 1:,} files were read as one log")
    else:
        for path, name in files():
            log, report, source = read_log_and_source(path, name, options, cells)
    return log, source, reported(log, report)


def reported(log: Log, report: Reading) -> pb.LogSummary:
    skipped = [pb.Skipped(reason=reason, count=count) for reason, count in report.skipped.items()]
    summary = summary_of(log)
    summary.MergeFrom(pb.LogSummary(format=report.format, columns=report.columns, skipped=skipped, notes=report.notes))
    return summary


def summary_of(log: Log) -> pb.LogSummary:
    return pb.LogSummary(
        sequences=len(log), events=len(log.tokens), vocabulary=len(log.vocabulary), timestamps=log.times is not None
    )
