"""The work behind an import in buckets."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from kinemap.core import limits
from kinemap.core.errors import InvalidInput, NoEvents
from kinemap.core.progress import portion
from kinemap.core.survival import extent
from kinemap.formats.logs.columns import choose_columns
from kinemap.formats.logs.events import FILLED_DOWN, NO_CASE_ROWS
from kinemap.formats.logs.exports import require_columns
from kinemap.formats.logs.headings import Headings
from kinemap.formats.logs.options import DATE_ORDERS, Reading
from kinemap.formats.logs.read import joint_reading
from kinemap.formats.table.batches import SAMPLE_ROWS, Table
from kinemap.formats.table.ipc import read_table
from kinemap.formats.table.stacked import stacked
from kinemap.jobs.job import Files, Job
from kinemap.merged.segments.buckets import BUCKETS, WHOLE, Buckets, bucket_file
from kinemap.merged.segments.layout import extended
from kinemap.rpc.imports import log_options
from kinemap.store.products import SAMPLE
from kinemap.v1 import world_pb2 as pb
from kinemap.world.buckets.chunks import CHUNKED, Chunked, batch_from, chunk_file, cut
from kinemap.world.buckets.reading import SUMMARY, Bucket, Chunk, by_case, read_bucket
from kinemap.world.combining import combined_log


def import_in_buckets(request: pb.ImportLogRequest, job: Job) -> pb.LogSummary:
    files, options, most = [request.file, *request.more_files], log_options(request), request.bucket_events
    name = request.origin.name or request.file.name
    items = [(file.SerializeToString(), Reading(file.name, options, len(files) > 1), most) for file in files]
    stored = job.spread("reading files", cut, items, portion(job.progress, 0, 0.3))
    chunked = [job.stored(own).load(CHUNKED) for own in stored]
    filled = [(one, own) for one, own in zip(chunked, stored, strict=True) if one.rows]
    reading = joint_reading(name, [one.reading for one, _ in filled], len(files) - len(filled))
    reading.notes = reading.notes if len(files) > 1 else chunked[0].reading.notes
    rows = sum(sum(one.rows) for one in chunked)
    limits.at_most(f"the number of events in {name}", rows, limits.WINDOWED_EVENTS)

    table = _table(filled, job)
    key, count, chunks, first = _key(table, reading), math.ceil(sum(one.load for one in chunked) / most), [], 0
    for number, (one, own) in enumerate(filled):
        for at, place in enumerate(accumulate(one.rows[:-1], initial=0)):
            columns = table.exports[number].columns
            chunks.append(Chunk(own[chunk_file(at)], number, columns, first + place, place, key, count))
        first += sum(one.rows)
    gathered = job.shuffle("bringing cases together", by_case, chunks, count, portion(job.progress, 0.3, 0.6))
    buckets = [Bucket(number, count, own, table, reading) for number, own in enumerate(gathered)]
    summary = _published(job.spread("reading cases", read_bucket, buckets, portion(job.progress, 0.6, 1)), reading, job)
    if len(files) > 1:
        summary.notes.insert(0, f"{len(files):,} files were read as one log")
    return summary


def _table(files: Sequence[tuple[Chunked, Files]], job: Job) -> Table:
    """All the files' columns, and the first rows as its sample."""
    tables, rows = [], 0
    for one, own in files:
        first = []
        if rows < SAMPLE_ROWS:
            with job.stored(own).open(chunk_file(0)) as path:
                first = [batch_from(read_table(path)[:SAMPLE_ROWS], len(one.table.header))]
        tables.append((one.reading.name, one.table._replace(batches=first)))
        rows += one.rows[0]
    return stacked(tables)._replace(batches=[], is_ordered=len(files) == 1 and files[0][0].table.is_ordered)


def _key(table: Table, reading: Reading) -> list[int]:
    choose_columns(headings := Headings(table, replace(reading, notes=[])))
    require_columns(headings)
    if "time" not in headings.roles:
        raise headings.refusal("windows need a time column", "--time", f", or {WHOLE}")
    if headings.case_guesses or ("case" not in headings.roles and reading.options.level == "state"):
        unless = ", or `none`" * (reading.options.level != "state")
        raise headings.refusal("windows need to be sure which column holds the case", "--case", unless)
    return headings.roles.get("case") or headings.roles["time"]


def _published(stored: Sequence[Files], reading: Reading, job: Job) -> pb.LogSummary:
    summaries = [job.stored(own).load(SUMMARY) for own in stored if own]
    filled = [(number, own) for number, own in enumerate(stored) if BUCKETS.file in own]
    if not filled:
        raise NoEvents(summaries[0].notes[0])
    each = [job.stored(own).load(BUCKETS) for _, own in filled]
    vocabulary = extended((), (token for one in each for token in one.vocabulary))
    limits.at_most(f"the number of distinct tokens in {reading.name}", len(vocabulary), limits.VOCABULARY)
    summary = _summary(summaries, reading)
    summary.vocabulary = len(vocabulary)
    first, last, weight = (np.concatenate([getattr(one, name) for one in each]) for name in ("first", "last", "weight"))
    span = extent(np.ravel([one.span for one in each]))
    job.save(BUCKETS, Buckets(each[0].file, vocabulary, [one.rows[0] for one in each], span, first, last, weight))
    job.save(SAMPLE, combined_log([job.stored(own).load(SAMPLE) for _, own in filled]))
    job.kept |= {bucket_file(at): own[bucket_file(number)] for at, (number, own) in enumerate(filled)}
    return summary


def _summary(each: Sequence[pb.LogSummary], reading: Reading) -> pb.LogSummary:
    """Refuses a log that its buckets would read differently, or that only its order can explain."""
    read, skipped = [one for one in each if one.events], reading.skipped.copy()
    for skip in (skip for one in each for skip in one.skipped):
        skipped[skip.reason or "rows of cases with no event"] += skip.count
    alike: dict[str, list[str]] = {}
    for note in (note for one in read for note in one.notes):
        alike.setdefault(re.sub(r"\d[\d,]*|'[^']*'", "", note), []).append(note)
    notes = [
        own[0] if Counter(own)[own[0]] == len(read) else f"in a part of the log, {own[0]}" for own in alike.values()
    ]
    events, cases = sum(one.events for one in read), sum(one.sequences for one in read)
    if sum(any(f"dates were read {order}" in note for note in notes) for order in DATE_ORDERS) > 1:
        raise InvalidInput(f"{reading.name}: its dates could be day-first or month-first; give --time-format")
    if FILLED_DOWN in alike or (events == cases and skipped[NO_CASE_ROWS]):
        raise InvalidInput(f"{reading.name} has each case id on one row only; fill in the others, or {WHOLE}")
    return pb.LogSummary(
        sequences=cases if "case" in read[0].columns else 1,
        events=events,
        timestamps=True,
        format=reading.format,
        columns=read[0].columns,
        skipped=[pb.Skipped(reason=reason, count=count) for reason, count in skipped.items() if count],
        notes=[*reading.notes, *notes],
    )
