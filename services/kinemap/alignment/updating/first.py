"""Prepares an alignment for updates: lists its history, counts its tally, and cuts its latest segments."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from kinemap.alignment.decoding.precedent import Precedent
from kinemap.alignment.linking.model import Trained
from kinemap.alignment.products import PRECEDENTS, TRAINED_VECTORS
from kinemap.alignment.updating.relearning import need_all_rows
from kinemap.alignment.updating.tally import FIRST_TALLY, tally_of
from kinemap.core.imports import without_pandas
from kinemap.core.links import Links
from kinemap.core.log import Log
from kinemap.core.parallel import together
from kinemap.core.space import Space
from kinemap.jobs.job import Job
from kinemap.merged.aligned import side_of
from kinemap.merged.rows import Side
from kinemap.merged.segments.flattening import Flattened, no_links
from kinemap.merged.segments.history import Files, History
from kinemap.merged.segments.layout import Layout
from kinemap.merged.segments.uncut import PLAN, Uncut, aligned_files, plan_of
from kinemap.store.links import HISTORY
from kinemap.store.run import StoredRun
from kinemap.v1.alignment_pb2 import AlignRequest

FIRST_HISTORY = replace(HISTORY, name="first_history")  # under another name, as readers still use the links
MOST_CUTS = 20  # of a history. Each reads all of `align`'s files, beside which a twentieth of the segments costs little
FEWEST_CUT = 4  # segments, which hold the latest events that every update reads


def has_ids(states: Side, laws: Side, links: Links | None) -> bool:
    """Whether a later export would name the cases alike."""
    logs = zip((links or no_links(states, laws)).logs, laws.parts, strict=True)
    return states.log.cases is not None and all(
        part.has_ids or part.case_guesses for log, part in logs if log.has_cases
    )


@without_pandas()
def prepare_ahead(
    job: Job,
    imports: Sequence[StoredRun],
    logs: Sequence[Log],
    links: Links,
    models: Sequence[Trained | None],
    settings: AlignRequest,
    trained: Space,
) -> None:
    """For `align`, if that can spare the first update a pass over the whole history."""
    states, laws = sides = list(map(side_of, imports, logs))
    if has_ids(states, laws, links) and not need_all_rows(models):
        files = job.stored(aligned_files(imports[0].record, imports[1].record))
        prepare(job, files, sides, links, settings, trained)[0].write(job.folder, FIRST_HISTORY)


def prepare(
    job: Job, files: Files, sides: Sequence[Side], links: Links | None, settings: AlignRequest, trained: Space
) -> tuple[History, Uncut]:
    """`files` has the `aligned_files`."""
    states, laws = sides

    def segments() -> tuple[History, Uncut]:
        rows = Flattened(states, laws, own := links or no_links(states, laws))
        history = History.empty(Layout.of(states, laws, own)).listing(rows, job.folder, "first")
        job.save(PLAN, plan_of(rows, history))
        uncut = Uncut(files, rows, history.first_group)
        cut_some(uncut, history, range(len(history.segments)), [], job.folder)
        return history, uncut

    def counts() -> None:
        job.save(TRAINED_VECTORS, trained)
        for precedent, side in zip(PRECEDENTS.values(), sides, strict=True):
            job.save(precedent, Precedent.of(side.log))
        if links:
            job.save(FIRST_TALLY, tally_of(states.log, laws.log, links, settings))

    return together(segments, counts)[0]


def cut_some(uncut: Uncut, history: History, missing: Sequence[int], wanted: Sequence[int], folder: Path) -> None:
    """Of the `missing` segments: the wanted ones and the latest, whose cases are the likeliest to go on."""
    latest = missing[-max(FEWEST_CUT, len(history.segments) // MOST_CUTS) :]
    uncut.cut([history.segments[number] for number in sorted({*missing} & {*wanted, *latest})], folder)
