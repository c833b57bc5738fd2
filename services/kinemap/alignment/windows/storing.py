"""Links the cases of one window, and stores their segments, their tally and their part of the merged log."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from kinemap.alignment.decoding.precedent import Precedent
from kinemap.alignment.inputs import hints_in
from kinemap.alignment.linking.link import link
from kinemap.alignment.products import PRECEDENTS
from kinemap.alignment.recovery.types import Recovery
from kinemap.alignment.replies.links import link_fields
from kinemap.alignment.updating.tally import TALLIES, tally_of
from kinemap.alignment.windows.fitting import RESULT
from kinemap.alignment.windows.gathered import Gathered, Window, gathered
from kinemap.core.links import Links
from kinemap.formats.table.write import TEXT, joined, write_batches
from kinemap.jobs.job import Job
from kinemap.merged import tables
from kinemap.merged.names import LAW_PREFIX
from kinemap.merged.partitions import CASES, EVENTS, partition
from kinemap.merged.rows import linked_rows
from kinemap.merged.segments.flattening import Flattened
from kinemap.merged.segments.history import History


def store(window: Window, job: Job) -> None:
    if not (rows := gathered(window, job)):
        return
    rows.forget_rows()
    states, laws, links = rows.states, rows.laws, _links(rows, window, job)

    def save_segments() -> None:
        history, segment = History.empty(window.layout.linked_by(links)), Flattened(states, laws, links, rows.cells)
        history.adding(segment, job.folder, f"window{window.number}").write(job.folder)

    def save_tables() -> None:
        schema, cases = tables.events_schema(states, laws), tables.cases_table(states.log, laws, links)
        write_batches(job.folder / partition(EVENTS, window.number), schema, _events(rows, links, schema))
        write_batches(job.folder / partition(CASES, window.number), tables.CASES, [cases])

    def save_counts() -> None:
        job.save(TALLIES, tally_of(states.log, laws.log, links, window.settings))
        job.save(RESULT, link_fields(states.log, laws.log, links))
        for precedent, side in zip(PRECEDENTS.values(), (states, laws), strict=True):
            if len(side.log):
                job.save(precedent, Precedent.of(side.log))

    for save in save_segments, save_tables, save_counts:
        pa.default_memory_pool().release_unused()  # NumPy cannot reuse what Arrow's allocator holds back
        save()


def _links(rows: Gathered, window: Window, job: Job) -> Links:
    if earlier := rows.earlier():
        hints = hints_in(window.settings)
        found = link(rows.states.log, rows.laws.log, rows.joining, False, hints, job.seed, job.progress, earlier)
        if isinstance(found, Recovery) and found.links:
            return found.links
    return rows.unlinked()


def _events(rows: Gathered, links: Links, schema: pa.Schema) -> Iterator[pa.Table]:
    """An id may also be in use in another window, so that of an unlinked law case always says whose it is."""
    states, laws, cells = rows.states, rows.laws, dict(zip(("state", "law"), rows.cells, strict=True))
    for coded in tables.event_batches(states, laws, links, linked_rows(states, laws, links), cells, schema.names):
        batch = coded.cast(schema)
        file = [batch["log"], ":"] if len(laws.parts) > 1 else []
        case = pc.coalesce(batch["state_case"], joined(LAW_PREFIX, *file, batch["law_case"]).cast(TEXT))
        yield batch.set_column(0, schema.field(0), case)
